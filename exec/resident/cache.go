// Package resident decides which stored columns lie in device memory.
//
// A Cell is one column of one chunk, wherever it is. The Cache of a device evicts
// idle cells when an allocation would pass the budget, and a Reader brings them
// back, to stay or just for one look. Whoever holds a cell's column keeps it on the
// device. Everything but a Reader is safe for concurrent use, and a nil Cache
// evicts nothing. The package knows nothing of tables, packing or data files.
package resident

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"warpflight/cuda"
	"warpflight/exec/offload"
)

const (
	// A column comes to stay only if that leaves one part in workShare of the device budget for queries.
	workShare = 8
	// An eviction waits for the whole device, so it frees at least one part in evictionShare, or evictionBytes.
	evictionShare, evictionBytes = 64, 128 << 20
	// One part in spillShare of the host budget is left to queries that spill.
	spillShare = 4
	// One part in intakeShare of the device budget may be rows on their way into tables.
	intakeShare = 4
)

// Budgets bound the memory of a server.
type Budgets struct {
	DeviceBytes, HostBytes int64
	// ScratchDir takes what fits neither.
	ScratchDir string
}

// Cache is the stored columns of one device.
type Cache struct {
	device        *cuda.Device
	space         *offload.Space
	mostHostBytes int64
	intake        *semaphore.Weighted
	clock         atomic.Int64

	evicting sync.Mutex

	mu               sync.Mutex // Taken after that of a cell.
	onDevice, onHost map[*Cell]struct{}

	deviceBytes, hostBytes                      atomic.Int64
	evictions, evictedBytes, loads, loadedBytes atomic.Int64
}

// Stats are a cache's sizes now, and its totals so far.
type Stats struct {
	// DeviceBytes is the stored columns alone. The usage includes what queries have spilled.
	DeviceBytes int64
	offload.Usage
	Evictions, EvictedBytes int64
	Loads, LoadedBytes      int64
}

// Attach gives a device its budgets, before it is used. The cache is closed after its cells are released, and before the device.
func Attach(device *cuda.Device, b Budgets) (*Cache, error) {
	c := &Cache{
		device: device, mostHostBytes: b.HostBytes - b.HostBytes/spillShare, intake: semaphore.NewWeighted(b.DeviceBytes / intakeShare),
		onDevice: map[*Cell]struct{}{}, onHost: map[*Cell]struct{}{},
	}
	if err := device.Memory().SetBudget(cuda.Budget{Bytes: b.DeviceBytes, Setting: "--device-memory", Reclaimer: c}); err != nil {
		return nil, err
	}
	c.space = offload.New(device, b.HostBytes, b.ScratchDir)
	return c, nil
}

// Of returns the cache that is attached to a device, or nil.
func Of(device *cuda.Device) *Cache {
	c, _ := device.Memory().Reclaimer().(*Cache)
	return c
}

// Close frees the host memory and the scratch file.
func (c *Cache) Close() { c.space.Close() }

// Space returns the host budget and the disk behind it, or nil.
func (c *Cache) Space() *offload.Space {
	if c == nil {
		return nil
	}
	return c.space
}

// Stats returns the present figures.
func (c *Cache) Stats() Stats {
	if c == nil {
		return Stats{}
	}
	return Stats{
		DeviceBytes: c.deviceBytes.Load(), Usage: c.space.Usage(),
		Evictions: c.evictions.Load(), EvictedBytes: c.evictedBytes.Load(), Loads: c.loads.Load(), LoadedBytes: c.loadedBytes.Load(),
	}
}

// Intake runs work, which holds about that many bytes of new rows, once few enough others do. Calls do not nest.
func (c *Cache) Intake(ctx context.Context, bytes int64, work func() error) error {
	if c != nil {
		all := c.device.Memory().Limit() / intakeShare
		bytes = min(bytes, all-all/intakeShare) // Small work goes on beside the largest.
		if err := c.intake.Acquire(ctx, bytes); err != nil {
			return err
		}
		defer c.intake.Release(bytes)
	}
	return work()
}

// idleBytes sums the idle cells on the device that were last used before a time.
func (c *Cache) idleBytes(before int64) (total int64) {
	for _, v := range c.oldest(c.onDevice, before) {
		total += v.cell.idleBytes()
	}
	return total
}

type victim struct {
	cell *Cell
	used int64
}

// oldest lists the cells of a set that were last used before a time, in that order. They may be released meanwhile.
func (c *Cache) oldest(set map[*Cell]struct{}, before int64) (victims []victim) {
	c.mu.Lock()
	for cell := range set {
		if used := cell.used.Load(); used < before {
			victims = append(victims, victim{cell, used})
		}
	}
	c.mu.Unlock()
	slices.SortFunc(victims, func(a, b victim) int { return cmp.Compare(a.used, b.used) })
	return victims
}

// Reclaim implements cuda.Reclaimer. It evicts the cells that have been idle longest.
func (c *Cache) Reclaim(bytes int64) (_ bool, err error) {
	before := c.evictions.Load()
	c.evicting.Lock()
	defer c.evicting.Unlock()
	if c.evictions.Load() != before { // Someone else has made room meanwhile.
		return true, nil
	}
	victims := c.oldest(c.onDevice, c.clock.Load()+1)
	if len(victims) == 0 {
		return false, nil
	}
	s, err := c.device.NewStream()
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := c.device.Sync(); err != nil { // A new cell may still be being filled.
		return false, err
	}
	var buffers []*cuda.Buffer
	var failed error
	bytes = max(bytes, min(c.device.Memory().Limit()/evictionShare, evictionBytes))
	for i := 0; i < len(victims) && bytes > 0; i++ {
		data, err := victims[i].cell.evict(s, failed == nil)
		if failed = cmp.Or(failed, err); data != nil {
			bytes, buffers = bytes-data.DeviceBytes(), data.RetainBuffers(buffers)
			c.evictedBytes.Add(data.DeviceBytes())
			c.evictions.Add(1)
			data.Release()
		}
	}
	if c.device.Abandon(buffers); c.evictions.Load() == before {
		return false, failed
	}
	return true, nil
}

// admits reports whether a cell whose last use was at a time should stay on the device. It takes free memory, or
// that of cells which nobody has used since then. So a scan that is too large keeps one part of its table there,
// where least-recently-used would keep each part just until before it is needed.
func (c *Cache) admits(bytes, lastUse int64, known *staleness) bool {
	if c == nil {
		return true
	}
	pool := c.device.Memory()
	lacking := pool.InUse() + bytes - (pool.Limit() - pool.Limit()/workShare)
	if lacking > 0 && known.before != lastUse {
		*known = staleness{lastUse, c.idleBytes(lastUse)}
	}
	return lacking <= known.bytes
}

// staleness is a result of idleBytes, which serves all the columns of a chunk.
type staleness struct{ before, bytes int64 }

// crowded reports whether queries hold so much of the device that nothing should be copied ahead.
func (c *Cache) crowded() bool {
	return c != nil && c.device.Memory().InUse()-c.deviceBytes.Load() > c.device.Memory().Limit()/2
}

func (c *Cache) fitsHost(bytes int64) bool { return c.hostBytes.Load()+bytes <= c.mostHostBytes }

// makeHostRoom is admits for host memory, from which it moves the cells that must go.
func (c *Cache) makeHostRoom(bytes, lastUse int64) bool {
	if c.fitsHost(bytes) || bytes > c.mostHostBytes {
		return c.fitsHost(bytes)
	}
	for _, v := range c.oldest(c.onHost, lastUse) {
		if v.cell.leaveHost() != nil || c.fitsHost(bytes) {
			break
		}
	}
	return c.fitsHost(bytes)
}

// note records that a cell has entered a set or left it.
func (c *Cache) note(set map[*Cell]struct{}, cell *Cell, in bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if in {
		set[cell] = struct{}{}
	} else {
		delete(set, cell)
	}
}

func (c *Cache) tick() int64 {
	if c == nil {
		return 0
	}
	return c.clock.Add(1)
}
