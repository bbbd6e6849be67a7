package types

import (
	"fmt"
	"reflect"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// NarrowDecimalName is the extension name of NarrowDecimal. Its extension
// metadata is "precision,scale", as in "9,2".
const NarrowDecimalName = "warpflight.decimal"

// NarrowDecimal stands in for Arrow's decimal32 and decimal64, which Arrow Go
// v17 lacks. Its storage is fixed-size binary of 4 or 8 bytes, with the same
// buffers as the real type. IPC attaches an extension to a whole field, so the
// storage of one that was read from IPC may also be a dictionary of those.
type NarrowDecimal struct {
	arrow.ExtensionBase
	Precision, Scale int32
}

// NarrowDecimalArray is an array of NarrowDecimal.
type NarrowDecimalArray struct{ array.ExtensionArrayBase }

func init() {
	if err := arrow.RegisterExtensionType(NewNarrowDecimal(4, 9, 0)); err != nil {
		panic(err)
	}
}

// NewNarrowDecimal returns the stand-in for a decimal of 4 or 8 bytes.
func NewNarrowDecimal(bytes int, precision, scale int32) *NarrowDecimal {
	storage := &arrow.FixedSizeBinaryType{ByteWidth: bytes}
	return &NarrowDecimal{ExtensionBase: arrow.ExtensionBase{Storage: storage}, Precision: precision, Scale: scale}
}

// ByteWidth returns the bytes of a value, or 0 if the storage is of a wrong type.
func (d *NarrowDecimal) ByteWidth() int {
	storage := d.Storage
	if dict, ok := storage.(*arrow.DictionaryType); ok {
		storage = dict.ValueType
	}
	if fixed, ok := storage.(*arrow.FixedSizeBinaryType); ok {
		return fixed.ByteWidth
	}
	return 0
}

// ArrayType implements arrow.ExtensionType.
func (*NarrowDecimal) ArrayType() reflect.Type { return reflect.TypeFor[NarrowDecimalArray]() }

// ExtensionName implements arrow.ExtensionType.
func (*NarrowDecimal) ExtensionName() string { return NarrowDecimalName }

// ExtensionEquals implements arrow.ExtensionType.
func (d *NarrowDecimal) ExtensionEquals(other arrow.ExtensionType) bool {
	o, ok := other.(*NarrowDecimal)
	return ok && d.Precision == o.Precision && d.Scale == o.Scale && arrow.TypeEqual(d.Storage, o.Storage)
}

// Serialize implements arrow.ExtensionType.
func (d *NarrowDecimal) Serialize() string { return fmt.Sprintf("%d,%d", d.Precision, d.Scale) }

// Deserialize implements arrow.ExtensionType.
func (*NarrowDecimal) Deserialize(storage arrow.DataType, data string) (arrow.ExtensionType, error) {
	d := &NarrowDecimal{ExtensionBase: arrow.ExtensionBase{Storage: storage}}
	if _, err := fmt.Sscanf(data, "%d,%d", &d.Precision, &d.Scale); err != nil {
		return nil, fmt.Errorf("%w: %s metadata %q: %w", ErrInvalidArgument, NarrowDecimalName, data, err)
	}
	return d, nil
}

func (d *NarrowDecimal) String() string {
	return fmt.Sprintf("decimal%d(%d, %d)", 8*d.ByteWidth(), d.Precision, d.Scale)
}
