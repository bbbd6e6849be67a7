package render

import (
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/gpu/types"
)

// leaf holds a record's values of one Parquet column.
type leaf struct {
	physical                 parquet.Type
	definitions, repetitions []int16
	add                      func(column arrow.Array, row int) error
	write                    func(file.ColumnChunkWriter) error
}

// leafOf returns a leaf that takes each value from read.
func leafOf[T parquet.ColumnTypes](read func(column arrow.Array, row int) (T, error)) *leaf {
	var values []T
	l := &leaf{physical: parquet.GetColumnType[T]()}
	l.add = func(column arrow.Array, row int) error {
		value, err := read(column, row)
		values = append(values, value)
		return err
	}
	l.write = func(to file.ColumnChunkWriter) error {
		_, err := to.(interface {
			WriteBatch([]T, []int16, []int16) (int64, error)
		}).WriteBatch(values, l.definitions, l.repetitions)
		values = values[:0]
		return err
	}
	return l
}

// same reads a value that Parquet stores as Arrow does.
func same[T any](column arrow.Array, row int) (T, error) {
	return column.(interface{ Value(int) T }).Value(row), nil
}

// integer reads the bits of any value that Arrow stores as an integer.
func integer[T int32 | int64](t types.DataType) func(arrow.Array, int) (T, error) {
	width, unsigned := t.Arrow().(arrow.FixedWidthDataType).Bytes(), t.IsUnsigned()
	return func(column arrow.Array, row int) (T, error) {
		data := column.Data()
		var bits uint64
		for i, b := range data.Buffers()[1].Bytes()[(data.Offset()+row)*width:][:width] {
			bits |= uint64(b) << (8 * i)
		}
		if unsigned {
			return T(bits), nil
		}
		return T(int64(bits<<(64-8*width)) >> (64 - 8*width)), nil
	}
}

var timeUnits = map[arrow.TimeUnit]schema.TimeUnitType{
	arrow.Second: schema.TimeUnitMillis, arrow.Millisecond: schema.TimeUnitMillis,
	arrow.Microsecond: schema.TimeUnitMicros, arrow.Nanosecond: schema.TimeUnitNanos,
}

// newLeaf returns the leaf and the schema of a field that has no children. It
// changes the field's type where Parquet has only a wider one.
func newLeaf(field *types.Field, repetition parquet.Repetition) (*leaf, schema.Node, error) {
	var l *leaf
	var logical schema.LogicalType = schema.NoLogicalType{}
	t, length := field.Type, -1
	switch kind := t.Arrow().(type) {
	case *arrow.NullType:
		l, logical = leafOf(same[int32]), schema.NullLogicalType{}
	case *arrow.BooleanType:
		l = leafOf(same[bool])
	case *arrow.Float32Type:
		l = leafOf(same[float32])
	case *arrow.Float64Type:
		l = leafOf(same[float64])
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType:
		l, logical = leafOf(bytesOf[parquet.ByteArray]), schema.StringLogicalType{}
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.BinaryViewType:
		l = leafOf(bytesOf[parquet.ByteArray])
	case *arrow.FixedSizeBinaryType:
		l, length = leafOf(bytesOf[parquet.FixedLenByteArray]), kind.ByteWidth
		if length == 0 {
			l, length, field.Type = leafOf(bytesOf[parquet.ByteArray]), -1, types.Binary()
		}
	case *arrow.Decimal128Type, *types.NarrowDecimal:
		// A scale lies between 0 and the precision in Parquet.
		scale := max(t.Scale, 0)
		digits := max(int64(t.Precision)+int64(scale)-int64(t.Scale), int64(scale))
		if digits > int64(types.Decimal128.MaxPrecision()) {
			return nil, nil, fmt.Errorf("%w: %s needs %d digits in Parquet", types.ErrUnsupported, t, digits)
		}
		if int32(digits) != t.Precision {
			field.Type = types.Decimal(types.Decimal128, int32(digits), scale)
		}
		length, logical = field.Type.ID.Width(), schema.NewDecimalLogicalType(int32(digits), scale)
		l = leafOf(bigEndian(length, scale-t.Scale))
	case *arrow.Date32Type:
		l, logical = leafOf(integer[int32](t)), schema.DateLogicalType{}
	case *arrow.Date64Type:
		l, logical = leafOf(days), schema.DateLogicalType{}
	case *arrow.TimestampType:
		l, logical = leafOf(integer[int64](t)), schema.NewTimestampLogicalType(kind.TimeZone != "", timeUnits[kind.Unit])
		if kind.Unit == arrow.Second {
			l = leafOf(milliseconds(integer[int64](t)))
		}
	case *arrow.Time32Type:
		l, logical = leafOf(integer[int32](t)), schema.NewTimeLogicalType(false, timeUnits[kind.Unit])
		if kind.Unit == arrow.Second {
			l = leafOf(milliseconds(integer[int32](t)))
		}
	case *arrow.Time64Type:
		l, logical = leafOf(integer[int64](t)), schema.NewTimeLogicalType(false, timeUnits[kind.Unit])
	default: // Integers, durations and month intervals.
		l = leafOf(integer[int32](t))
		if t.Width() == 8 {
			l = leafOf(integer[int64](t))
		}
		if t.IsIntegralNotBool() {
			logical = schema.NewIntLogicalType(int8(8*t.Width()), t.IsSigned())
		}
	}
	node, err := schema.NewPrimitiveNodeLogical(field.Name, repetition, logical, l.physical, length, noFieldID)
	return l, node, err
}

func bytesOf[T ~[]byte](column arrow.Array, row int) (T, error) {
	if text, ok := column.(interface{ Value(int) string }); ok {
		return T(text.Value(row)), nil
	}
	return same[[]byte](column, row)
}

// bigEndian reads a decimal, adds zeros to its digits, and gives their two's complement.
func bigEndian(width int, zeros int32) func(arrow.Array, int) (parquet.FixedLenByteArray, error) {
	factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil)
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*width))
	return func(column arrow.Array, row int) (parquet.FixedLenByteArray, error) {
		n := unscaled(column, row)
		return n.Mod(n.Mul(n, factor), modulus).FillBytes(make([]byte, width)), nil
	}
}

// milliseconds converts seconds, which Parquet lacks.
func milliseconds[T int32 | int64](read func(arrow.Array, int) (T, error)) func(arrow.Array, int) (T, error) {
	return func(column arrow.Array, row int) (T, error) {
		seconds, err := read(column, row)
		if seconds*1000/1000 != seconds {
			return 0, misfit(column, row)
		}
		return seconds * 1000, err
	}
}

func days(column arrow.Array, row int) (int32, error) {
	const perDay = secondsPerDay * 1000
	ms := column.(*array.Date64).Value(row)
	if ms%perDay != 0 || ms/perDay > math.MaxInt32 || ms/perDay < math.MinInt32 {
		return 0, misfit(column, row)
	}
	return int32(ms / perDay), nil
}

func misfit(column arrow.Array, row int) error {
	text, _ := scalar(column, row)
	return fmt.Errorf("%w: Parquet cannot hold the %s %s", types.ErrOutOfRange, column.DataType().Name(), text)
}
