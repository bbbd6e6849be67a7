package column

import (
	_ "embed"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

//go:embed null_count.cuh
var nullCountSource string

const (
	nullCountThreads   = 256
	nullCountBlockRows = 1 << 16
)

// SetNullCount records the number of nulls, or UnknownNullCount, after the bitmap
// of a new column has been filled in. The count is trusted.
func (c *Column) SetNullCount(n int) {
	switch {
	case c.typ.ID == types.Empty:
		n = c.length
	case c.validity == nil || c.length == 0:
		n = 0
	}
	c.nulls.Store(int64(n))
}

// KnownNullCount returns the number of nulls, or UnknownNullCount, without
// touching the device.
func (c *Column) KnownNullCount() int { return int(c.nulls.Load()) }

// NullCount returns the number of null rows. If that is not known yet, it counts
// them on s, waits and remembers.
func (c *Column) NullCount(s *cuda.Stream) (int, error) {
	if known := c.KnownNullCount(); known != UnknownNullCount {
		return known, nil
	}
	kernel, err := s.Kernel("null_count", func() cuda.Source {
		return cuda.Source{Name: "null_count", Text: nullCountSource, Threads: nullCountThreads}
	})
	if err != nil {
		return 0, err
	}
	reply, err := s.Reply(1)
	if err != nil {
		return 0, err
	}
	words, bit := c.Bitmap()
	args := []uint64{uint64(words), uint64(bit), uint64(bit + c.length), uint64(s.Counters()), uint64(reply.Ptr())}
	if err := s.Launch(kernel, min(c.length/nullCountBlockRows+1, kernel.Resident(0)), 0, args); err != nil {
		return 0, err
	}
	count, err := reply.Wait()
	if err != nil {
		return 0, err
	}
	if !s.Rehearsing() {
		c.SetNullCount(int(count[0]))
	}
	return int(count[0]), nil
}
