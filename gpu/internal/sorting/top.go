package sorting

import (
	"math"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// serialTopRows is TopRows where sorting a row costs more than launches do.
const serialTopRows = 1 << 12

// top returns the first limit rows of the input in order. It sorts only those that survive a few thresholds.
func (st *sorter) top(in input, limit int) (*column.Column, error) {
	survivors, err := st.prune(in, limit)
	if err != nil {
		return nil, err
	}
	if survivors != nil {
		defer survivors.Release()
		return st.top(listed(survivors), limit)
	}
	order, err := st.positions(in)
	if err != nil {
		return nil, err
	}
	defer order.Release()
	return order.Slice(0, limit)
}

// prune returns the rows up to a threshold that a sample suggests. It returns nil unless those
// include the first limit rows and are far fewer than the input. Ties are cut by position.
func (st *sorter) prune(in input, limit int) (*column.Column, error) {
	samples := Tuning.Samples
	expected := float64(limit) * float64(samples) / float64(in.count)
	rank := max(int(expected+Tuning.Margin*(math.Sqrt(expected)+0.5)), 0)
	whole := Tuning.TopRows
	if st.serial() {
		whole = min(whole, serialTopRows)
	}
	if in.count <= whole || rank >= samples/2 || len(st.fields) == 0 {
		return nil, nil
	}
	sample, err := rows.Map(st.s, rows.All(st.s, samples), kernels.New("SortSample").With(in.term(), samples), types.Int32)
	if err != nil {
		return nil, err
	}
	defer sample.Release()
	sorted, err := st.mergeSort(listed(sample))
	if err != nil {
		return nil, err
	}
	defer sorted.Release()
	kept, err := rows.Select(st.s, kernels.New("SortNotAfter", st.keys).With(in.term(), sorted.Data()+cuda.Ptr(4*rank)), in.count)
	if err != nil {
		return nil, err
	}
	defer kept.Release()
	if count, err := kept.Count(); err != nil || count < limit || count > in.count*3/4 {
		return nil, err
	}
	return in.at(st.s, kept.Source())
}
