package hashing

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// LookUp returns, for each row of values, the first row of keys that equals it, as
// the signed type index, which must hold it. Both columns are flat and of one type,
// and keys has no nulls. A row that is null or not found is null if nullable, and
// otherwise -1.
func LookUp(s *cuda.Stream, values, keys *column.Column, index types.ID, nullable bool) (*column.Column, error) {
	built, probe := layout.MatchingKey(keys), layout.MatchingKey(values)
	slotBytes := built.Bytes() + 4
	t := tableFor(built, keys.Len()).searchable(s, slotBytes)
	// Copying the table for each block pays only when a block has many rows to look up.
	t.inShared = t.inShared && values.Len() > Tuning.DirectRows
	memory, err := rows.Filled(s, t.bytes(), 0)
	if err != nil {
		return nil, err
	}
	defer memory.Release()
	out, err := rows.NewColumn(s, types.Of(index), values.Len(), nullable)
	if err != nil {
		return nil, err
	}
	defer out.Release()

	scan := kernels.New("Scan").With(keys.Len(), false, 0)
	inserter := kernels.New("Inserter", built.Term(tableSeed)).With(scan, 0, keys.Len(), t.at(memory.Ptr()), 0, 0, 0)
	if err := insertKeys(s, inserter, keys.Len()); err != nil {
		return nil, err
	}
	all := rows.All(s, values.Len())
	validity, _ := out.Bitmap()
	job := kernels.New("LookUp", probe.Term(tableSeed), built.Term(tableSeed), layout.CType(index), t.inShared, probe.Batch()).
		With(all.Term, t.at(memory.Ptr()), out.Data(), validity)
	if err := kernels.Launch(s, job, t.searchShape(all.Tiling.Shape().Blocks*kernels.DefaultThreads, slotBytes)); err != nil {
		return nil, err
	}
	return out.Retain(), nil
}
