package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// FS is one folder, and the place where tests inject faults. Names have no separators.
type FS interface {
	// Path returns what messages call the file.
	Path(name string) string
	List() ([]string, error)
	// Create makes an empty file, or empties one.
	Create(name string) (Output, error)
	Open(name string) (Input, error)
	ReadFile(name string) ([]byte, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the folder's list of files survive a loss of power.
	Sync() error
	Close() error
}

// Output is a file being written. Sync may run beside Write.
type Output interface {
	io.WriteCloser
	Sync() error
}

// Input is a file being read.
type Input interface {
	io.ReaderAt
	io.Closer
	io.Seeker
}

type folder struct {
	path string
	lock *os.File
}

// Lock creates the folder if need be, and keeps others from locking it until
// Close or the end of the process.
func Lock(path string) (FS, error) {
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	if err := makeFolder(filepath.Clean(path)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return folder{path, lock}, nil
}

func makeFolder(path string) error {
	_, err := os.Stat(path)
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return folder{path: parent}.Sync()
}

func (f folder) Path(name string) string              { return filepath.Join(f.path, name) }
func (f folder) Open(name string) (Input, error)      { return os.Open(f.Path(name)) }
func (f folder) ReadFile(name string) ([]byte, error) { return os.ReadFile(f.Path(name)) }
func (f folder) Rename(from, to string) error         { return os.Rename(f.Path(from), f.Path(to)) }
func (f folder) Remove(name string) error             { return os.Remove(f.Path(name)) }
func (f folder) Close() error                         { return f.lock.Close() }

func (f folder) Create(name string) (Output, error) {
	return os.OpenFile(f.Path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

func (f folder) List() ([]string, error) {
	entries, err := os.ReadDir(f.path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (f folder) Sync() error {
	dir, err := os.Open(f.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// writeError gives the error of a write its kind.
func writeError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("%w (%w); free some space or drop a table", ErrFull, err)
	}
	return err
}

// Unnamed returns a new file in dir that is gone once it is closed. If the process ends
// before it has lost its name, Open deletes it from a data directory.
func Unnamed(dir string) (*os.File, error) {
	path := filepath.Join(dir, newID()+draftSuffix)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
