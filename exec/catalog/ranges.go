package catalog

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
)

// Range is the rows of a table from Start up to End.
type Range struct{ Start, End int64 }

// UnpackRanges is Unpack for the rows of some ranges, which ascend and do not overlap. It reads only their chunks.
func (t *Table) UnpackRanges(ctx context.Context, s *cuda.Stream, ranges []Range, sliceRows int, out func(t *column.Table, n int) error) error {
	var (
		chunks []*Chunk
		within [][]Range // for each of chunks, counted from its first row
		first  int64
	)
	for _, chunk := range t.chunks {
		var found []Range
		end := first + int64(chunk.rows)
		for ; len(ranges) > 0 && ranges[0].Start < end; ranges = ranges[1:] {
			if r := (Range{max(ranges[0].Start, first) - first, min(ranges[0].End, end) - first}); r.Start < r.End {
				found = append(found, r)
			}
			if ranges[0].End > end {
				break
			}
		}
		if first = end; found != nil {
			chunks, within = append(chunks, chunk), append(within, found)
		}
	}
	return Each(ctx, s, chunks, allColumns(len(t.schema.Fields)), func(_ *Chunk, columns []pipeline.Packed) error {
		for _, r := range within[0] {
			for start := int(r.Start); start < int(r.End); start += sliceRows {
				if err := unpackSlice(ctx, s, columns, start, min(sliceRows, int(r.End)-start), out); err != nil {
					return err
				}
			}
		}
		within = within[1:]
		return nil
	})
}
