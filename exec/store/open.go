package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/rs/zerolog"
)

// Open reads the manifests in folder, which it takes over, and deletes what
// unfinished writes left. It returns every table, damaged ones too, but reads no
// rows. Their files are borrowed from the Dir until the table is next written.
func Open(folder FS, log zerolog.Logger) (*Dir, []Table, error) {
	r := recovery{Dir: &Dir{fs: folder, log: log, tables: map[string]*entry{}}, files: map[string]*File{}}
	if err := r.run(); err != nil {
		return nil, nil, errors.Join(writeError(err), folder.Close())
	}
	return r.Dir, r.found, nil
}

type recovery struct {
	*Dir
	files      map[string]*File
	found      []Table
	unreadable []*entry
}

func (r *recovery) run() error {
	marked := r.read(FormatName, func(content []byte) error { return unseal(content, &struct{}{}) })
	if errors.Is(marked, ErrNewerFormat) {
		return marked
	}
	names, err := r.fs.List()
	if err != nil {
		return err
	}
	ids := map[string]bool{}
	for _, name := range names {
		if id, suffix := splitName(name); suffix == manifestSuffix || suffix == nameSuffix {
			ids[id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if err := r.readTable(id); err != nil {
			return err
		}
	}
	if marked != nil { // The directory is new, or its manifests have shown its format.
		if err := r.mark(); err != nil {
			return err
		}
	}
	// A process that was killed may have renamed a manifest, and not yet synced it.
	if err := r.fs.Sync(); err != nil {
		return err
	}
	r.sweep(names)
	for name, e := range r.tables {
		r.writeName(name, e)
	}
	return nil
}

func (r *recovery) mark() error {
	content, err := seal(struct{}{})
	if err != nil {
		return err
	}
	return r.replace(FormatName, content)
}

// read passes a small file to decode. An error names the file.
func (r *recovery) read(name string, decode func(content []byte) error) error {
	content, err := r.fs.ReadFile(name)
	if err != nil {
		return r.readError(name, err)
	}
	switch err := decode(content); {
	case errors.Is(err, ErrNewerFormat):
		return fmt.Errorf("%s was %w", r.fs.Path(name), err)
	case err != nil:
		return r.damaged(name, err)
	}
	return nil
}

// readError tells a lost file from one that may be readable later.
func (d *Dir) readError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return d.damaged(name, errors.New("it is missing"))
	}
	return err
}

func (r *recovery) readTable(id string) error {
	var (
		t     Table
		m     manifest
		spare string
	)
	t.Err = r.read(id+manifestSuffix, func(content []byte) (err error) {
		m, t.Schema, err = decodeManifest(content)
		return err
	})
	if errors.Is(t.Err, ErrNewerFormat) {
		return t.Err
	}
	if err := r.read(id+nameSuffix, func(content []byte) error { return unseal(content, &spare) }); err != nil {
		spare = ""
	}
	e := &entry{id: id, named: true}
	if t.Err == nil {
		t.Name, e.named = m.Name, spare == m.Name
		for _, c := range m.Chunks {
			t.Segments = append(t.Segments, Segment{r.hold(e, c.fileInfo), c.First, c.Rows})
		}
	} else {
		t.Name, r.unreadable = spare, append(r.unreadable, e)
	}
	if t.Name == "" {
		t.Name = id
	}
	if other := r.tables[t.Name]; other != nil {
		return fmt.Errorf("%s and %s both belong to the table %q; move the files of one elsewhere",
			r.fs.Path(other.id+".*"), r.fs.Path(id+".*"), t.Name)
	}
	r.tables[t.Name], r.found = e, append(r.found, t)
	return nil
}

// hold gives e a reference to a file.
func (r *recovery) hold(e *entry, info fileInfo) *File {
	f := r.files[info.Name]
	if f == nil {
		f = &File{dir: r.Dir, info: info}
		r.files[info.Name] = f
	}
	e.files = append(e.files, f.Retain())
	return f
}

// sweep deletes drafts, and data files that no manifest lists. Any of the latter may
// belong to a manifest that is unreadable, and then stays until that one is gone.
func (r *recovery) sweep(names []string) {
	for _, name := range names {
		_, suffix := splitName(name)
		unlisted := suffix == dataSuffix && r.files[name] == nil
		if suffix == draftSuffix || (unlisted && len(r.unreadable) == 0) {
			r.discard(name)
		} else if unlisted {
			for _, e := range r.unreadable {
				r.hold(e, fileInfo{Name: name})
			}
		}
	}
	r.emptyTrash()
}
