package resident

import (
	"errors"
	"sync"
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/exec/offload"
	"warpflight/gpu/column"
)

// Cell is an immutable column that is on the device, in an image, in both, or, if its owner can
// make it again, in neither. It is reference counted.
type Cell struct {
	cache *Cache
	refs  atomic.Int64
	used  atomic.Int64 // By the cache's clock.

	mu          sync.Mutex // Never held over a copy.
	data        *column.Column
	image       *offload.Image
	recoverable bool
}

// Add returns a cell of data, which it borrows. The work that fills it must have been queued. The caller releases the cell.
func (c *Cache) Add(data *column.Column) *Cell {
	cell := &Cell{cache: c}
	cell.refs.Store(1)
	cell.used.Store(c.tick())
	cell.mu.Lock()
	defer cell.mu.Unlock()
	cell.setData(data.Retain())
	return cell
}

// Absent returns a recoverable cell that holds nothing yet. The caller releases it.
func (c *Cache) Absent() *Cell {
	cell := &Cell{cache: c, recoverable: true}
	cell.refs.Store(1)
	return cell
}

// SetRecoverable says that the owner can make the column again, so that it need not go to the scratch file.
func (c *Cell) SetRecoverable() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recoverable = true; c.image != nil && c.image.OnDisk() {
		c.setImage(nil)
	}
}

// Retain adds a reference and returns c, which may be nil.
func (c *Cell) Retain() *Cell {
	if c != nil {
		c.refs.Add(1)
	}
	return c
}

// Shared reports whether the cell has several owners.
func (c *Cell) Shared() bool { return c.refs.Load() > 1 }

// Release drops a reference. Before the last one, every stream that read the column is waited for. A nil c is ignored.
func (c *Cell) Release() {
	if c == nil || c.refs.Add(-1) != 0 {
		return
	}
	c.mu.Lock()
	data := c.setData(nil)
	c.setImage(nil)
	c.mu.Unlock()
	data.Release()
}

// Bytes returns what the cell takes on the device, on the host and in the scratch file. A nil c takes nothing.
func (c *Cell) Bytes() (device, host, disk int64) {
	if c == nil {
		return 0, 0, 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data != nil {
		device = c.data.DeviceBytes()
	}
	if c.image != nil && c.image.OnDisk() {
		disk = c.image.Bytes()
	} else if c.image != nil {
		host = c.image.Bytes()
	}
	return device, host, disk
}

// look returns a reference to the column if it is on the device, and else to the image if there is one.
func (c *Cell) look() (*column.Column, *offload.Image) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data != nil {
		return c.data.Retain(), nil
	}
	return nil, c.image.Retain()
}

// setData takes over data, which may be nil, and returns what the cell had. The lock is held.
func (c *Cell) setData(data *column.Column) *column.Column {
	old := c.data
	if c.data = data; c.cache == nil {
		return old
	}
	if old != nil {
		c.cache.deviceBytes.Add(-old.DeviceBytes())
	}
	if data != nil {
		c.cache.deviceBytes.Add(data.DeviceBytes())
	}
	c.cache.note(c.cache.onDevice, c, data != nil)
	return old
}

// setImage takes over image, which may be nil, and releases what the cell had. The lock is held.
func (c *Cell) setImage(image *offload.Image) {
	if image != nil && c.refs.Load() == 0 {
		image.Release()
		return
	}
	if old := c.image; old != nil && !old.OnDisk() {
		c.cache.hostBytes.Add(-old.Bytes())
		c.cache.note(c.cache.onHost, c, false)
	}
	if image != nil && !image.OnDisk() {
		c.cache.hostBytes.Add(image.Bytes())
		c.cache.note(c.cache.onHost, c, true)
	}
	c.image.Release()
	c.image = image
}

// install takes over data, which is complete, and returns a reference to the cell's column: another, if that came first.
func (c *Cell) install(data *column.Column) *column.Column {
	c.mu.Lock()
	if c.data == nil {
		c.setData(data)
		data = nil
	}
	installed := c.data.Retain()
	c.mu.Unlock()
	data.Release()
	return installed
}

func (c *Cell) idleBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data == nil || c.data.Held() {
		return 0
	}
	return c.data.DeviceBytes()
}

// evict hands over the column, unless someone holds it or it has nowhere to go.
func (c *Cell) evict(s *cuda.Stream, useDisk bool) (*column.Column, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data == nil || c.data.Held() {
		return nil, nil
	}
	if c.image == nil {
		data, useDisk := c.data.Retain(), useDisk && !c.recoverable
		c.mu.Unlock()
		image, err := c.cache.store(s, data, useDisk)
		data.Release()
		if c.mu.Lock(); err != nil {
			return nil, err
		}
		if image != nil {
			c.setImage(image)
		}
	}
	if c.data == nil || c.data.Held() || c.image == nil && !c.recoverable {
		return nil, nil
	}
	return c.setData(nil), nil
}

// store returns an image on the host if there is room, and else one on disk or none.
func (c *Cache) store(s *cuda.Stream, data *column.Column, useDisk bool) (*offload.Image, error) {
	if c.fitsHost(data.DeviceBytes()) {
		if image, err := c.space.StoreIn(offload.Host, s, data); !errors.Is(err, offload.ErrNoRoom) {
			return image, err
		}
	}
	if !useDisk {
		return nil, nil
	}
	return c.space.StoreIn(offload.Disk, s, data)
}

// keepOnHost gives the cell an image of data, which came from a disk, if the host admits it.
func (c *Cell) keepOnHost(s *cuda.Stream, data *column.Column, lastUse int64) error {
	if !c.cache.makeHostRoom(data.DeviceBytes(), lastUse) {
		return nil
	}
	image, err := c.cache.store(s, data, false)
	if image != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.setImage(image)
	}
	return err
}

// leaveHost frees the cell's host memory. An only copy goes to the scratch file.
func (c *Cell) leaveHost() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.image == nil || c.image.OnDisk() {
		return nil
	}
	if c.recoverable || c.data != nil {
		c.setImage(nil)
		return nil
	}
	image := c.image.Retain()
	defer image.Release()
	c.mu.Unlock()
	moved, err := image.MoveToDisk()
	if c.mu.Lock(); err == nil {
		c.setImage(moved)
	}
	return err
}
