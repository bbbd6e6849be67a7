package gpu

import (
	"context"
	"encoding/binary"
	"math"

	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

const (
	// sketchBits gives a distinct count a standard error of sketchError.
	sketchBits  = 11
	sketchError = 0.023
	// describeBlockRows is the fewest rows that repay a block's own sketch.
	describeBlockRows = 1 << 14
)

// The worst step from one row to the next, as DescribeColumn reports it.
const stepLevel, stepDown = 1, 2

// Description sums up the values of a column, or of several that follow each
// other. The zero value describes no rows.
type Description struct {
	Rows, Nulls int64
	// Min and Max are the exact extremes of a type that is stored as an integer.
	// They hold only if Ranged: there is a value, and all fit an int64.
	Min, Max int64
	Ranged   bool
	// Ascending says that the column is Ranged, has no null, and no value below the one
	// before it. Increasing says that none equals it either. Both are exact.
	Ascending, Increasing bool

	sketch [1 << sketchBits]uint8
}

// Describe reads c once, and waits for the device.
func Describe(ctx context.Context, s *Stream, c *Column) (*Description, error) {
	return operator(ctx, "describe", func() (*Description, error) {
		const totalBytes = 5 * 8
		d, t := &Description{Rows: int64(c.Len())}, c.Type()
		host := make([]byte, totalBytes+4*len(d.sketch))
		memory, err := rows.Filled(s, int64(len(host)), 0)
		if err != nil {
			return nil, err
		}
		defer memory.Release()
		if t.ID == types.Dictionary32 {
			t = t.Elem()
		}
		ranged := t.IsIndexType() || t.IsFixedPoint() || t.IsChrono()
		job := kernels.New("DescribeColumn", layout.View(c, layout.Values), ranged, sketchBits).With(c.Len(), memory, memory.Ptr()+totalBytes)
		if err := kernels.Launch(s, job, kernels.Shape{Blocks: kernels.Ceil(c.Len(), describeBlockRows), Resident: true}); err != nil {
			return nil, err
		}
		if err := s.Download(host, memory.Ptr()); err != nil {
			return nil, err
		}
		total := func(i int) int64 { return int64(binary.LittleEndian.Uint64(host[8*i:])) }
		if d.Nulls = total(0); ranged && d.Nulls < d.Rows && total(3) == 0 {
			d.Min, d.Max, d.Ranged = ^total(1)^math.MinInt64, total(2)^math.MinInt64, true
			d.Ascending = d.Nulls == 0 && total(4) < stepDown
			d.Increasing = d.Ascending && total(4) < stepLevel
		}
		for i := range d.sketch {
			d.sketch[i] = host[totalBytes+4*i]
		}
		return d, nil
	}, c)
}

// Add makes d describe the rows of other too, which follow its own and are of the same type.
func (d *Description) Add(other *Description) {
	switch {
	case d.Rows == 0:
		d.Ascending, d.Increasing = other.Ascending, other.Increasing
	case other.Rows > 0:
		d.Ascending = d.Ascending && other.Ascending && d.Max <= other.Min
		d.Increasing = d.Increasing && other.Increasing && d.Max < other.Min
	}
	switch {
	case d.Nulls == d.Rows:
		d.Min, d.Max, d.Ranged = other.Min, other.Max, other.Ranged
	case other.Nulls < other.Rows:
		d.Min, d.Max, d.Ranged = min(d.Min, other.Min), max(d.Max, other.Max), d.Ranged && other.Ranged
	}
	d.Rows, d.Nulls = d.Rows+other.Rows, d.Nulls+other.Nulls
	for i, rank := range other.sketch {
		d.sketch[i] = max(d.sketch[i], rank)
	}
}

// Distinct estimates the number of different values that are not null. An
// estimate that cannot be told from all values being different, or from all of
// the range being taken, is rounded to that.
func (d *Description) Distinct() int64 {
	const registers = float64(len(d.sketch))
	var harmonic, unused float64
	for _, rank := range d.sketch {
		if harmonic += math.Ldexp(1, -int(rank)); rank == 0 {
			unused++
		}
	}
	estimate := 0.7213 / (1 + 1.079/registers) * registers * registers / harmonic
	if unused > 0 && estimate < 2.5*registers {
		estimate = registers * math.Log(registers/unused)
	}
	most := float64(d.Rows - d.Nulls)
	if d.Ranged {
		most = min(most, float64(uint64(d.Max-d.Min))+1)
	}
	if estimate > most*(1-3*sketchError) {
		estimate = most
	}
	return int64(math.Round(estimate))
}
