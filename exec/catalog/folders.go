package catalog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"warpflight/exec/store"
	"warpflight/gpu/types"
)

// tableSource is the files of one table, at least one, in order.
type tableSource struct {
	name, path string
	files      []sourceFile
	optional   bool // it lies in a folder of tables, and may be some other file
}

type sourceFile struct {
	path    string
	folders []string // between the table's folder and the file
}

func findTables(path string) ([]tableSource, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := stat(absolute)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return findTable(path, info)
	}
	entries, err := listFolder(path)
	if err != nil {
		return nil, err
	}
	if isOneTable(entries) {
		return findTable(path, info)
	}
	var sources []tableSource
	for _, entry := range entries {
		found, err := findTable(filepath.Join(path, entry.Name()), entry)
		if err != nil {
			return nil, err
		}
		for _, source := range found {
			source.optional = !entry.IsDir()
			sources = append(sources, source)
		}
	}
	return sources, nil
}

// isOneTable reports whether a folder is what Spark, Hive, Dask or pyarrow write for one table.
func isOneTable(entries []fs.FileInfo) bool {
	partition := func(e fs.FileInfo) bool { return e.IsDir() && strings.Contains(e.Name(), "=") }
	notPart := func(e fs.FileInfo) bool { return e.IsDir() || !partFile.MatchString(e.Name()) }
	return slices.ContainsFunc(entries, partition) || !slices.ContainsFunc(entries, notPart)
}

var partFile = regexp.MustCompile(`^part[-.]([mr]-)?[0-9]`)

// findTable returns the table at path, or none for a folder without files.
func findTable(path string, info fs.FileInfo) ([]tableSource, error) {
	source := tableSource{name: strings.TrimSuffix(info.Name(), ".parquet"), path: path}
	if !info.IsDir() {
		source.name = strings.TrimSuffix(info.Name(), filepath.Ext(info.Name()))
		source.files = []sourceFile{{path: path}}
	} else if err := source.addFolder(path, nil); err != nil || len(source.files) == 0 {
		return nil, err
	}
	return []tableSource{source}, nil
}

func (t *tableSource) addFolder(path string, folders []string) error {
	entries, err := listFolder(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if !entry.IsDir() {
			t.files = append(t.files, sourceFile{path: child, folders: folders})
		} else if err := t.addFolder(child, append(slices.Clip(folders), entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// listFolder follows links, and leaves out what writers keep beside the data,
// such as _SUCCESS and .crc files. A server's data directory lists as empty.
func listFolder(path string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		name := entry.Name()
		if name == "_delta_log" || name == ".hoodie" {
			return nil, fmt.Errorf("%w: %s is a Delta Lake or Hudi table, whose files may hold deleted rows; "+
				"export it as plain Parquet", types.ErrUnsupported, path)
		}
		if name == store.FormatName {
			return nil, nil
		}
		if strings.HasPrefix(name, ".") || (strings.HasPrefix(name, "_") && !strings.Contains(name, "=")) {
			continue
		}
		info, err := stat(filepath.Join(path, name))
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: %s is neither a file nor a folder", types.ErrInvalidArgument, path)
	}
	return info, err
}
