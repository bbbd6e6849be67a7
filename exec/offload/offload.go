// Package offload keeps columns off the device: in pinned host memory up to a
// budget, and beyond that in a scratch file.
//
// An Image holds the columns' bytes as they lay on the device, so neither way
// runs a kernel, and storing takes no device memory. A Space and an Image are safe
// for concurrent use. The package does not decide what leaves the device, and
// must not be given the stream of a rehearsal to store from.
package offload

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/exec/store"
	"warpflight/gpu/column"
)

// ErrNoRoom means that the host budget does not hold an image that may not go to disk.
var ErrNoRoom = errors.New("no room in host memory")

// blockBytes go to and from the disk at once, under one checksum.
const blockBytes = 1 << 20

var (
	blocks     = sync.Pool{New: func() any { return new([blockBytes]byte) }}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Space is the host budget and the disk behind it.
type Space struct {
	host *arena
	disk scratch
}

// Usage is what a Space holds.
type Usage struct {
	// HostBytes are in use, of the PinnedBytes that have been taken from the system. Neither passes HostLimit.
	HostBytes, PinnedBytes, HostLimit int64
	DiskBytes                         int64
}

// New returns a space that takes up to hostBytes of memory, and makes its file in dir. It takes neither until it must.
func New(device *cuda.Device, hostBytes int64, dir string) *Space {
	return &Space{host: newArena(device, hostBytes), disk: scratch{dir: dir}}
}

// Usage returns the present sizes.
func (p *Space) Usage() Usage {
	inUse, pinned := p.host.usage()
	return Usage{HostBytes: inUse, PinnedBytes: pinned, HostLimit: p.host.limit, DiskBytes: p.disk.usage()}
}

// Close frees the memory and the file. Every image is released first, and the device closed afterwards.
func (p *Space) Close() {
	p.host.trim.Stop()
	p.host.unpinEmpty()
	p.disk.close()
}

// Image is some columns off the device. It is immutable and reference counted.
type Image struct {
	space    *Space
	outlines []column.Outline
	bytes    int64
	pieces   []piece // On the host.
	extent   extent  // On disk, if it has a size.
	sums     []uint32
	refs     atomic.Int64
}

// Place is where an image may lie.
type Place int

// Anywhere is the host if it has room, and otherwise the disk.
const (
	Anywhere Place = iota
	Host
	Disk
)

// Store copies columns, which it borrows, after the work queued on s, and waits. The caller releases the image.
func (p *Space) Store(s *cuda.Stream, columns ...*column.Column) (*Image, error) {
	return p.StoreIn(Anywhere, s, columns...)
}

// StoreIn is Store in a given place.
func (p *Space) StoreIn(place Place, s *cuda.Stream, columns ...*column.Column) (_ *Image, err error) {
	m := &Image{space: p, outlines: make([]column.Outline, len(columns))}
	m.refs.Store(1)
	var spans []column.Span
	for i, c := range columns {
		if m.outlines[i], spans, err = c.Outline(s, spans); err != nil {
			return nil, err
		}
	}
	for _, span := range spans {
		m.bytes += aligned(span.Bytes)
	}
	onHost := m.bytes == 0
	if place != Disk {
		m.pieces, onHost = p.host.take(m.bytes)
	}
	switch {
	case onHost:
		err = m.download(s, spans)
	case place == Host:
		err = ErrNoRoom
	default:
		err = m.write(s, spans)
	}
	if err != nil {
		m.Release()
		return nil, err
	}
	return m, nil
}

// Bytes returns the size of the image.
func (m *Image) Bytes() int64 { return m.bytes }

// OnDisk reports whether the image lies in the scratch file.
func (m *Image) OnDisk() bool { return m.extent.size > 0 }

// Retain adds a reference and returns m, which may be nil.
func (m *Image) Retain() *Image {
	if m != nil {
		m.refs.Add(1)
	}
	return m
}

// Release drops a reference; the last one frees the room. A nil m is ignored.
func (m *Image) Release() {
	if m == nil || m.refs.Add(-1) != 0 {
		return
	}
	if m.space.host.put(m.pieces); m.OnDisk() {
		m.space.disk.put(m.extent)
	}
}

// Load returns the columns, for the caller to release, and waits for s.
func (m *Image) Load(s *cuda.Stream) ([]*column.Column, error) {
	columns, spans, err := m.Allocate(s)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(m.Fill(s, spans), s.Sync()); err != nil {
		column.ReleaseAll(columns)
		return nil, err
	}
	return columns, nil
}

// Allocate is the first half of Load. The columns hold nothing until their spans are filled.
func (m *Image) Allocate(s *cuda.Stream) (columns []*column.Column, spans []column.Span, err error) {
	columns = make([]*column.Column, len(m.outlines))
	for i, outline := range m.outlines {
		if columns[i], spans, err = outline.Allocate(s, spans); err != nil {
			column.ReleaseAll(columns)
			return nil, nil, err
		}
	}
	return columns, spans, nil
}

// Fill queues the copies to the spans that Allocate gave. The caller holds m until they are done, even after an error.
func (m *Image) Fill(s *cuda.Stream, spans []column.Span) error {
	if !m.OnDisk() {
		return m.eachOnHost(spans, func(part column.Span, host []byte) error { return s.UploadPinned(part.Ptr, host) })
	}
	sums := m.sums
	return m.eachOnDisk(spans, func(part column.Span, block []byte, at int64) error {
		if _, err := m.space.disk.file.ReadAt(block, at); err != nil {
			return fmt.Errorf("read the scratch file in %s: %w", m.space.disk.dir, err)
		}
		if crc32.Checksum(block, castagnoli) != sums[0] {
			return fmt.Errorf("%w: a checksum of the scratch file in %s does not match", store.ErrDamaged, m.space.disk.dir)
		}
		sums = sums[1:]
		return s.Upload(part.Ptr, block)
	})
}

// MoveToDisk returns a copy in the scratch file of an image on the host, for the caller to release.
func (m *Image) MoveToDisk() (*Image, error) {
	moved := &Image{space: m.space, outlines: m.outlines, bytes: m.bytes}
	moved.refs.Store(1)
	var spans []column.Span
	for _, outline := range m.outlines {
		spans = outline.Spans(spans)
	}
	from := cursor{pieces: m.pieces}
	err := moved.writeFrom(spans, func(_ column.Span, block []byte) error {
		for rest := block; len(rest) > 0; {
			rest = rest[copy(rest, from.next(int64(len(rest)))):]
		}
		return nil
	})
	if err != nil {
		moved.Release()
		return nil, err
	}
	return moved, nil
}

func (m *Image) download(s *cuda.Stream, spans []column.Span) error {
	err := m.eachOnHost(spans, func(part column.Span, host []byte) error { return s.DownloadPinned(host, part.Ptr) })
	if err := cmp.Or(err, s.Sync()); err != nil {
		return err
	}
	return m.eachOnHost(spans, func(part column.Span, host []byte) error {
		rebase(host, part.Base)
		return nil
	})
}

func (m *Image) write(s *cuda.Stream, spans []column.Span) error {
	return m.writeFrom(spans, func(part column.Span, block []byte) error {
		err := s.Download(block, part.Ptr)
		rebase(block, part.Base)
		return err
	})
}

// writeFrom puts the image on disk, in blocks that fill provides.
func (m *Image) writeFrom(spans []column.Span, fill func(part column.Span, block []byte) error) (err error) {
	disk := &m.space.disk
	if m.extent, err = disk.take(m.bytes); err != nil {
		return err
	}
	return m.eachOnDisk(spans, func(part column.Span, block []byte, at int64) error {
		if err := fill(part, block); err != nil {
			return err
		}
		m.sums = append(m.sums, crc32.Checksum(block, castagnoli))
		if _, err := disk.file.WriteAt(block, at); err != nil {
			return disk.writeError(err)
		}
		return nil
	})
}

func rebase(offsets []byte, base int32) {
	for ; base != 0 && len(offsets) > 0; offsets = offsets[4:] {
		binary.LittleEndian.PutUint32(offsets, binary.LittleEndian.Uint32(offsets)-uint32(base))
	}
}

// cursor walks the pieces of an image.
type cursor struct {
	pieces []piece
	rest   []byte
}

// next returns up to size bytes, and then skips to the alignment.
func (c *cursor) next(size int64) []byte {
	if len(c.rest) == 0 {
		c.pieces, c.rest = c.pieces[1:], c.pieces[0].bytes()
	}
	part := c.rest[:min(size, int64(len(c.rest)))]
	c.rest = c.rest[aligned(int64(len(part))):]
	return part
}

// eachOnHost visits the parts of the spans, each with its place in a piece.
func (m *Image) eachOnHost(spans []column.Span, visit func(part column.Span, host []byte) error) error {
	at := cursor{pieces: m.pieces}
	for _, span := range spans {
		for span.Bytes > 0 {
			host := at.next(span.Bytes)
			if err := visit(span, host); err != nil {
				return err
			}
			span.Ptr, span.Bytes = span.Ptr+cuda.Ptr(len(host)), span.Bytes-int64(len(host))
		}
	}
	return nil
}

// eachOnDisk visits the parts of the spans, each with a buffer of its size and its place in the file.
func (m *Image) eachOnDisk(spans []column.Span, visit func(part column.Span, block []byte, at int64) error) error {
	buffer, _ := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(buffer)
	at := m.extent.start
	for _, span := range spans {
		for span.Bytes > 0 {
			size := min(span.Bytes, blockBytes)
			if err := visit(span, buffer[:size], at); err != nil {
				return err
			}
			span.Ptr, span.Bytes, at = span.Ptr+cuda.Ptr(size), span.Bytes-size, at+aligned(size)
		}
	}
	return nil
}
