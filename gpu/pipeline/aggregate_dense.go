package pipeline

import (
	"fmt"
	"slices"

	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

const (
	// A dense table of up to so many slots costs next to nothing, whatever its rows are.
	fewDenseSlots = 1 << 10
	// A larger one must have a likely key for every so many slots.
	denseSlotsPerKey = 16
	mostDenseBytes   = 1 << 30
)

// suitsDense reports whether every possible key should have a slot, if the flows have about so many rows.
func (a *Aggregator) suitsDense(rows int) bool {
	t, codes := &a.table, a.keys.codes
	if codes == 0 || codes > uint64(GroupTuning.DenseSlots) {
		return false
	}
	slots := int(codes)
	bytes := slots * (t.hotWords + t.coldWords) * wordBytes
	repaid := 2*slots <= rows && bytes <= mostDenseBytes || slots <= 2*rows && bytes <= GroupTuning.RoomyBytes
	return slots <= fewDenseSlots || repaid && float64(slots) <= denseSlotsPerKey*a.facts.mostGroups()
}

// makeDense makes the table, in which a count of rows takes the place of the key.
func (a *Aggregator) makeDense() error {
	t, f := &a.table, a.feeds[0]
	if len(f.cells) == 0 {
		f = a.feeds[len(a.feeds)-1] // Any feed brings every group.
	}
	count := f.cell(countCell, 1)
	count.first, t.hotWords = 0, 1
	// The count comes last, as the first cell is the one whose atomics overlap.
	f.cells = append(slices.DeleteFunc(f.cells, func(c *cell) bool { return c == count }), count)
	for _, f := range a.feeds {
		for _, c := range f.cells {
			if c != count && c.first >= 0 {
				c.first = t.hotWords
				t.hotWords++
			}
		}
	}
	t.dense = true
	// Byte counts come in whole words.
	return t.reshape(tableShape{capacity: kernels.Ceil(int(a.keys.codes), 4) * 4})
}

// denseSink returns the C++ sink for a dense table, and fills in what it needs of the launch.
// The choice does not depend on the number of rows, so that other literals compile nothing.
func (u *updater) denseSink(l *groupLaunch) (class string, err error) {
	t := u.table
	u.headers["group_dense.cuh"] = true
	if u.fitCopies(l, 0, t.capacity+1) {
		return fmt.Sprintf("SharedDenseSink<State, %t>", 1<<l.copyShift == u.stream.Device().Info().WarpSize), nil
	}
	countsOnly := len(u.state.placed) == 1 && u.state.placed[0].class == countCell
	if !countsOnly || t.capacity*t.hotWords*wordBytes <= GroupTuning.CachedBytes {
		return "DenseSink<State>", nil
	}
	if u.mostRows = min(u.mostRows, 4); t.byteCounts == nil {
		t.byteCounts, err = rows.Filled(u.stream, int64(t.capacity), 0)
	}
	return "ByteCountSink<State>", err
}

// addByteCounts completes the counts of a dense table.
func (t *groupTable) addByteCounts() error {
	if t.byteCounts == nil {
		return nil
	}
	return kernels.Launch(t.stream, kernels.New("AddByteCounts").With(t.term(), t.byteCounts), kernels.PerThread(kernels.Ceil(t.capacity, 4)))
}
