package offload

import (
	"cmp"
	"slices"
)

const (
	// alignment is that of every extent, and of every span in an image.
	alignment = 256
	// leastPiece is the smallest part that an image is cut into, since each part costs a copy of its own.
	leastPiece = 256 << 10
)

func aligned(bytes int64) int64 { return (bytes + alignment - 1) &^ (alignment - 1) }

// extent is a range of a slab or of the scratch file.
type extent struct{ start, size int64 }

// freeList is extents in order, no two of which touch.
type freeList []extent

// take removes up to size bytes from the first extent that is worth it. It returns no bytes if there is none.
func (f *freeList) take(size, least int64) extent {
	i := slices.IndexFunc(*f, func(e extent) bool { return e.size >= min(size, least) })
	if i < 0 {
		return extent{}
	}
	e := &(*f)[i]
	taken := extent{e.start, min(size, e.size)}
	if e.start, e.size = e.start+taken.size, e.size-taken.size; e.size == 0 {
		*f = slices.Delete(*f, i, i+1)
	}
	return taken
}

// put adds e, and returns the free extent that it is now part of.
func (f *freeList) put(e extent) extent {
	list := *f
	from, _ := slices.BinarySearchFunc(list, e.start, func(other extent, start int64) int { return cmp.Compare(other.start, start) })
	to := from
	if to < len(list) && list[to].start == e.start+e.size {
		e.size, to = e.size+list[to].size, to+1
	}
	if from > 0 && list[from-1].start+list[from-1].size == e.start {
		from--
		e = extent{list[from].start, list[from].size + e.size}
	}
	*f = slices.Replace(list, from, to, e)
	return e
}
