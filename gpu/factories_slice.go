package gpu

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Native lists the Go types that are a column's type as they stand. Any other comes
// and goes through Arrow: see column.FromArrow and Column.ToArrow.
type Native interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64 | bool | string
}

// FromSlice copies Go values to the device. Row i is null if valid[i] is false; a nil
// valid means no nulls.
func FromSlice[T Native](s *Stream, values []T, valid []bool) (*Column, error) {
	if valid != nil && len(valid) != len(values) {
		return nil, fmt.Errorf("%w: %d values and %d validity flags", ErrSizeMismatch, len(values), len(valid))
	}
	if texts, ok := any(values).([]string); ok {
		total := 0
		for _, text := range texts {
			total += len(text)
		}
		if err := checkLen(total, "string bytes"); err != nil {
			return nil, err
		}
	}
	builder, _ := array.NewBuilder(memory.DefaultAllocator, arrow.GetDataType[T]()).(interface {
		AppendValues(values []T, valid []bool)
		NewArray() arrow.Array
	})
	builder.AppendValues(values, valid)
	return column.FromArrow(s, builder.NewArray())
}

// ToSlice copies a column of type T to the host. A null row is false in valid, and
// its value is zero.
func ToSlice[T Native](s *Stream, c *Column) (values []T, valid []bool, err error) {
	want, _ := types.FromArrow(arrow.GetDataType[T]())
	if !c.Type().Equal(want) {
		return nil, nil, fmt.Errorf("%w: the column is %s, not %s", ErrTypeMismatch, c.Type(), want)
	}
	host, err := c.ToArrow(s, memory.DefaultAllocator)
	if err != nil {
		return nil, nil, err
	}
	typed, _ := host.(interface{ Value(row int) T })
	values, valid = make([]T, c.Len()), make([]bool, c.Len())
	for row := range values {
		values[row], valid[row] = typed.Value(row), host.IsValid(row)
	}
	return values, valid, nil
}
