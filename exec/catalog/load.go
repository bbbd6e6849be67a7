package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/rs/zerolog"

	"warpflight/cuda"
	"warpflight/exec/arrowio"
	"warpflight/exec/parquetio"
	"warpflight/gpu/types"
)

// errNotATable marks a file that neither is nor claims to be Parquet or Arrow.
var errNotATable = fmt.Errorf("%w: not a Parquet or Arrow IPC file", types.ErrUnsupported)

const csvAdvice = `; the server reads no CSV, so parse it in a client and upload it:
    import pyarrow.csv, pyarrow.flight
    table = pyarrow.csv.read_csv("FILE.csv")
    client = pyarrow.flight.connect("grpc://127.0.0.1:31337")
    writer, _ = client.do_put(pyarrow.flight.FlightDescriptor.for_path("NAME"), table.schema)
    writer.write_table(table)
    writer.close()`

// Load adds read-only tables from Parquet and Arrow IPC files, and reports them
// to the logger in ctx. A file is a table named after it. In a folder each file
// is a table, and each subfolder is one table of all the files below it. A
// folder of key=value subfolders is itself one table.
func (c *Catalog) Load(ctx context.Context, s *cuda.Stream, path string, chunkRows int) error {
	sources, err := findTables(path)
	if err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	log, loaded := zerolog.Ctx(ctx), 0
	for _, source := range sources {
		rows, err := c.load(ctx, s, source, chunkRows)
		switch {
		case errors.Is(err, errNotATable) && source.optional:
			log.Warn().Msgf("skipped %v", err)
		case err != nil:
			return fmt.Errorf("load %w", err)
		default:
			log.Info().Str("table", source.name).Int64("rows", rows).Int("files", len(source.files)).Msg("loaded")
			loaded++
		}
	}
	if loaded == 0 {
		return fmt.Errorf("load %s: %w: the folder has no Parquet or Arrow IPC files", path, types.ErrInvalidArgument)
	}
	return nil
}

func (c *Catalog) load(ctx context.Context, s *cuda.Stream, source tableSource, chunkRows int) (int64, error) {
	partitions, err := newPartitions(source.files)
	if err != nil {
		return 0, err
	}
	var b *Builder
	for i, file := range source.files {
		err := readFile(file.path, func(r fileReader) (err error) {
			schema, extend := partitions.extend(r.Schema(), i)
			if b == nil {
				b, err = NewBuilder(s, schema, chunkRows)
			} else {
				err = checkAppendable(b.schema, schema)
			}
			if err != nil {
				return err
			}
			if err := r.Each(func(batch arrow.Record) error { return b.Append(ctx, extend(batch)) }); err != nil {
				return err
			}
			return b.uploadStaged() // So that a bad value is blamed on its own file.
		})
		if i == 0 && b != nil {
			defer b.Release()
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", file.path, err)
		}
	}
	t, err := b.Finish(ctx)
	if err == nil {
		defer t.Release()
		err = c.put(binding{Name: source.name, Table: t, ReadOnly: true}, Create)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", source.path, err)
	}
	return t.NumRows(), nil
}

type fileReader interface {
	Schema() types.Schema
	Each(use func(arrow.Record) error) error
}

func readFile(path string, use func(fileReader) error) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	r, err := openReader(f)
	if err != nil {
		return err
	}
	return use(r)
}

// openReader tells the format by the file's first bytes.
func openReader(f *os.File) (fileReader, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.NewSectionReader(f, 0, 8))
	if err != nil {
		return nil, err
	}
	switch magic := string(head); {
	case strings.HasPrefix(magic, parquetio.Magic):
		return parquetio.Open(f)
	case strings.HasPrefix(magic, arrowio.FileMagic):
		return arrowio.OpenFile(f, info.Size())
	case strings.HasPrefix(magic, arrowio.StreamMagic):
		return arrowio.OpenStream(f, info.Size())
	case strings.HasPrefix(magic, "PARE"):
		return nil, fmt.Errorf("%w: encrypted Parquet", types.ErrUnsupported)
	case strings.HasPrefix(magic, "FEA1"):
		return nil, fmt.Errorf("%w: Feather version 1; write it again as version 2", types.ErrUnsupported)
	}
	switch strings.ToLower(filepath.Ext(strings.TrimSuffix(f.Name(), ".gz"))) {
	case ".csv", ".tsv", ".tbl":
		return nil, fmt.Errorf("%w%s", errNotATable, csvAdvice)
	case ".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc":
		return nil, fmt.Errorf("%w: the file is empty or damaged: it does not start as Parquet or Arrow IPC does", types.ErrInvalidArgument)
	}
	return nil, errNotATable
}
