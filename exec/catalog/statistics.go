package catalog

import (
	"context"
	"errors"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/pipeline"
)

// Statistics describes one column of a table version.
type Statistics struct {
	gpu.Description
	// Distinct is what the description estimates.
	Distinct int64
}

// Statistics describes a column of t, and gives it a Form in every chunk. Only the first call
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
	undescribed := func(chunk *Chunk) bool { return chunk.columns[column].described.Load() == nil }
	rest := slices.DeleteFunc(slices.Clone(t.chunks), func(chunk *Chunk) bool { return !undescribed(chunk) && chunk.Form(column) != nil })
	err = Each(ctx, s, rest, []int{column}, func(chunk *Chunk, columns []pipeline.Packed) error {
		if !undescribed(chunk) { // It was packed on its way from the disk.
			return nil
		}
		d, err := gpu.Describe(ctx, s, columns[0].Data)
		if err == nil {
			chunk.columns[column].described.Store(d)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all := new(Statistics)
	for _, chunk := range t.chunks {
		all.Add(chunk.columns[column].described.Load())
	}
	all.Distinct = all.Description.Distinct()
	t.statistics[column].Store(all)
	return all, nil
}

// Count returns a statistic of t that find computes, and calls it only until it has once succeeded.
func (t *Table) Count(name string, find func() (int, error)) (int, error) {
	if known, ok := t.counts.Load(name); ok {
		return known.(int), nil
	}
	count, err := find()
	if err == nil {
		t.counts.Store(name, count)
	}
	return count, err
}
