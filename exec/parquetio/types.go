package parquetio

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"warpflight/gpu/types"
)

// leafField returns the field that pyarrow reads a Parquet column as.
func leafField(n *schema.PrimitiveNode) (types.Field, error) {
	field := types.Field{Name: n.Name(), Type: physicalType(n)}
	t := &field.Type
	switch logical := n.LogicalType().(type) {
	case schema.NoLogicalType, schema.EnumLogicalType, schema.BSONLogicalType, schema.IntervalLogicalType,
		schema.GeometryLogicalType, schema.GeographyLogicalType:
	case schema.NullLogicalType:
		*t = types.Of(types.Empty)
	case schema.StringLogicalType:
		t.Binary = false
	case schema.JSONLogicalType:
		t.Binary, field.Metadata = false, extension("arrow.json")
	case schema.UUIDLogicalType:
		field.Metadata = extension("arrow.uuid")
	case schema.DateLogicalType:
		t.ID = types.TimestampDays
	case schema.IntLogicalType:
		t.ID = types.Uint8
		if logical.IsSigned() {
			t.ID = types.Int8
		}
		t.ID += types.ID(bits.TrailingZeros8(uint8(logical.BitWidth() / 8)))
	case schema.TimeLogicalType:
		*t = types.DataType{ID: types.DurationMilliseconds + types.ID(logical.TimeUnit()), TimeOfDay: true}
	case schema.TimestampLogicalType:
		t.ID = types.TimestampMilliseconds + types.ID(logical.TimeUnit())
		if logical.IsAdjustedToUTC() {
			t.TimeZone = "UTC"
		}
	case schema.DecimalLogicalType:
		if logical.Precision() > types.Decimal128.MaxPrecision() {
			return field, unsupported(n)
		}
		*t = types.Decimal(types.Decimal128, logical.Precision(), logical.Scale())
	default:
		return field, unsupported(n)
	}
	return field, nil
}

func unsupported(n *schema.PrimitiveNode) error {
	return fmt.Errorf("column %q: %w: type %s", n.Path(), types.ErrUnsupported, n.LogicalType())
}

func extension(name string) arrow.Metadata {
	return arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{name, ""})
}

func physicalType(n *schema.PrimitiveNode) types.DataType {
	switch n.PhysicalType() {
	case parquet.Types.Boolean:
		return types.Of(types.Bool8)
	case parquet.Types.Int32:
		return types.Of(types.Int32)
	case parquet.Types.Int64:
		return types.Of(types.Int64)
	case parquet.Types.Int96:
		return types.Of(types.TimestampNanoseconds)
	case parquet.Types.Float:
		return types.Of(types.Float32)
	case parquet.Types.Double:
		return types.Of(types.Float64)
	case parquet.Types.FixedLenByteArray:
		return types.DataType{ID: types.String, Binary: true, Form: types.FixedSize, Size: int32(n.TypeLength())}
	default:
		return types.Binary()
	}
}

// converter returns the function that turns a stored value into one of type t,
// or nil if their bytes are the same.
func converter(stored parquet.Type, t types.DataType, storedWidth, width int) func(dst, src []byte) error {
	switch {
	case stored == parquet.Types.Int96:
		return fromInt96
	case t.IsFixedPoint() && (stored == parquet.Types.ByteArray || stored == parquet.Types.FixedLenByteArray):
		return func(dst, bigEndian []byte) error {
			slices.Reverse(bigEndian)
			return resizeSigned(dst, bigEndian)
		}
	case storedWidth == width:
		return nil
	case t.IsUnsigned():
		return func(dst, src []byte) error { return resize(dst, src, 0) }
	}
	return resizeSigned
}

var errDoesNotFit = fmt.Errorf("%w: a value does not fit the column's type", types.ErrOverflow)

func resizeSigned(dst, src []byte) error {
	var fill byte
	if kept := min(len(dst), len(src)); kept > 0 && src[kept-1] >= 0x80 {
		fill = 0xFF
	}
	return resize(dst, src, fill)
}

// resize copies a little-endian integer whose high bytes are all fill.
func resize(dst, src []byte, fill byte) error {
	kept := copy(dst, src)
	for i := kept; i < len(dst); i++ {
		dst[i] = fill
	}
	for _, dropped := range src[kept:] {
		if dropped != fill {
			return errDoesNotFit
		}
	}
	return nil
}

// fromInt96 converts a Julian day and its nanoseconds. pyarrow wraps around
// outside the years 1677 to 2262; that is an error here.
func fromInt96(dst, src []byte) error {
	const epochDay, dayNanos = 2440588, 86400e9
	nanos := int64(binary.LittleEndian.Uint64(src))
	days := int64(int32(binary.LittleEndian.Uint32(src[8:]))) - epochDay
	if exact := float64(days)*dayNanos + float64(nanos); math.Abs(exact) >= math.MaxInt64 {
		return fmt.Errorf("%w: an INT96 timestamp lies outside the years 1677 to 2262; "+
			"write the file with microsecond timestamps", types.ErrOverflow)
	}
	binary.LittleEndian.PutUint64(dst, uint64(days*dayNanos+nanos))
	return nil
}
