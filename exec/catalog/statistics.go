package catalog

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/gpu"
)

// Statistics describes one column of a table version.
type Statistics struct {
	gpu.Description
	// Distinct is what the description estimates.
	Distinct int64
}

// Statistics describes a column of t, which lies on device. Only the first call
// for a column does any work. The caller does not modify the result.
func (t *Table) Statistics(ctx context.Context, device *cuda.Device, column int) (_ *Statistics, err error) {
	if known := t.statistics[column].Load(); known != nil {
		return known, nil
	}
	s, err := device.NewStream()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.Serve(ctx, nil)
	all := new(Statistics)
	for _, chunk := range t.chunks {
		d := chunk.described[column].Load()
		if d == nil { // So the column is plain.
			if d, err = gpu.Describe(ctx, s, chunk.Column(column).Data); err != nil {
				return nil, err
			}
			chunk.described[column].Store(d)
		}
		all.Add(d)
	}
	all.Distinct = all.Description.Distinct()
	t.statistics[column].Store(all)
	return all, nil
}
