package offload

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"warpflight/exec/store"
)

// scratch is one file without a name, so that it is gone with the process however that ends.
type scratch struct {
	dir string

	mu    sync.Mutex
	file  *os.File // Nil until it is needed.
	free  freeList
	inUse int64
}

func (d *scratch) take(size int64) (extent, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		file, err := store.Unnamed(d.dir)
		if err != nil {
			return extent{}, d.writeError(err)
		}
		d.file, d.free = file, freeList{{0, math.MaxInt64}}
	}
	d.inUse += size
	return d.free.take(size, size), nil
}

func (d *scratch) put(e extent) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse -= e.size
	// If the file system refuses either, the room stays taken until it is used again.
	if free := d.free.put(e); free.start+free.size == math.MaxInt64 {
		_ = d.file.Truncate(free.start)
	} else {
		_ = unix.Fallocate(int(d.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, free.start, free.size)
	}
}

func (d *scratch) usage() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inUse
}

func (d *scratch) close() {
	if d.file != nil {
		_ = d.file.Close() // Its content no longer matters.
	}
}

func (d *scratch) writeError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("%w: %s is full (%w); free some space or raise --host-memory", store.ErrFull, d.dir, err)
	}
	return fmt.Errorf("write to a scratch file in %s: %w", d.dir, err)
}
