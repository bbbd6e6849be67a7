package column

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/gpu/types"
)

// maxRuns bounds the host memory for list views, which may repeat the same
// elements any number of times, at every level.
const maxRuns = 1 << 24

// extents says which bytes or elements the rows of a run of strings or lists hold.
// Either they are adjacent, from first up to end, or the rows are views.
type extents struct {
	first, end int
	offsets    ints                           // If the run has offsets.
	size       int                            // If all rows are of one size.
	view       func(row int) (at, length int) // If the rows are views; a null one is empty.
}

func (r run) extents() extents {
	switch t := r.storage().(type) {
	case *arrow.FixedSizeBinaryType:
		return r.fixedExtents(t.ByteWidth)
	case *arrow.FixedSizeListType:
		return r.fixedExtents(int(t.Len()))
	case arrow.BinaryViewDataType:
		return r.viewExtents(func(row int) (int, int) {
			_, length, _, offset := r.view(row)
			return offset, length
		})
	case *arrow.ListViewType, *arrow.LargeListViewType:
		starts, sizes := r.listViews()
		return r.viewExtents(func(row int) (int, int) { return starts.at(row), sizes.at(row) })
	}
	offsets := r.offsets()
	return extents{first: offsets.at(0), end: offsets.at(r.rows), offsets: offsets}
}

func (r run) fixedExtents(size int) extents {
	return extents{first: r.first * size, end: (r.first + r.rows) * size, size: size}
}

func (r run) viewExtents(view func(row int) (int, int)) extents {
	return extents{view: func(row int) (int, int) {
		if !r.valid(row) {
			return 0, 0
		}
		return view(row)
	}}
}

// totalExtent returns how many bytes or elements the runs hold, or more than MaxLen.
func totalExtent(runs []run) int {
	total := 0
	add := func(n int) { total = min(total+n, MaxLen+1) }
	eachRun(runs, func(r run) {
		e := r.extents()
		add(e.end - e.first)
		for row := 0; e.view != nil && row < r.rows; row++ {
			_, length := e.view(row)
			add(length)
		}
	})
	return total
}

// offsets uploads int32 offsets that start at 0, and returns the last of them.
func (u *uploader) offsets(p *Parts, runs []run, what string) (int, error) {
	total := totalExtent(runs)
	if err := checkLimit(total, what); err != nil {
		return 0, err
	}
	p.Data = u.fill((p.Len+1)*offsetBytes, func() {
		clear(u.room(offsetBytes))
		base := 0
		eachRun(runs, func(r run) { base = u.ends(r, base) })
	})
	return total, u.err
}

// ends writes where each row ends if the first starts at base, and returns the last.
func (u *uploader) ends(r run, base int) int {
	e := r.extents()
	if e.offsets.width == offsetBytes && e.first == base {
		u.write(e.offsets.bytes[offsetBytes:])
		return e.end
	}
	u.generate(r.rows, offsetBytes, func(part ints, first, length int) {
		ends := arrow.GetData[int32](part.bytes)[:length]
		switch {
		case e.view != nil:
			for i := range ends {
				_, size := e.view(first + i)
				base += size
				ends[i] = int32(base)
			}
		case e.offsets.width > 0:
			for i := range ends {
				ends[i] = int32(base + e.offsets.at(first+i+1) - e.first)
			}
		default:
			for i := range ends {
				ends[i] = int32(base + (first+i+1)*e.size)
			}
		}
	})
	return base + e.end - e.first
}

func (u *uploader) strings(p *Parts, runs []run) error {
	total, err := u.offsets(p, runs, "string bytes")
	if err != nil {
		return err
	}
	p.Bytes = u.fill(total, func() { eachRun(runs, u.stringBytes) })
	return nil
}

func (u *uploader) stringBytes(r run) {
	switch e := r.extents(); {
	case e.view != nil:
		for row := range r.rows {
			if r.valid(row) {
				u.write(r.viewed(row))
			}
		}
	case e.offsets.width > 0:
		u.write(r.buffer(2)[e.first:e.end])
	default:
		u.write(r.values())
	}
}

func (u *uploader) lists(p *Parts, runs []run) error {
	if _, err := u.offsets(p, runs, "list elements"); err != nil {
		return err
	}
	var elements []run
	for _, r := range runs {
		var e extents
		if r.rows > 0 {
			e = r.extents()
		}
		elements = appendRun(elements, r.child(0, e.first, e.end-e.first))
		for row := 0; e.view != nil && row < r.rows; row++ {
			if at, length := e.view(row); length > 0 {
				elements = appendRun(elements, r.child(0, at, length))
			}
			if len(elements) > maxRuns {
				return fmt.Errorf("%w: more than %d scattered list views", types.ErrOverflow, maxRuns)
			}
		}
	}
	child, err := u.column(p.Type.Elem(), elements)
	p.Children = []*Column{child}
	return err
}

// appendRun adds r to runs, as part of the last one if it continues it.
func appendRun(runs []run, r run) []run {
	if n := len(runs); n > 0 && runs[n-1].data == r.data && runs[n-1].first+runs[n-1].rows == r.first {
		runs[n-1].rows += r.rows
		return runs
	}
	return append(runs, r)
}
