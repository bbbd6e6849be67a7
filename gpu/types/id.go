package types

import "fmt"

// ID names how a column's values are stored. The numbers are libcudf's.
type ID uint8

// The type ids.
const (
	Empty ID = iota
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Bool8
	TimestampDays
	TimestampSeconds
	TimestampMilliseconds
	TimestampMicroseconds
	TimestampNanoseconds
	DurationDays
	DurationSeconds
	DurationMilliseconds
	DurationMicroseconds
	DurationNanoseconds
	Dictionary32
	String
	List
	Decimal32
	Decimal64
	Decimal128
	Struct
	// NumTypeIDs counts the ids and is not a type.
	NumTypeIDs
)

type (
	// SizeType holds a row count or a row position.
	SizeType = int32
	// BitmaskType is a word of a validity bitmap.
	BitmaskType = uint32
	// ValidType is a validity flag on the host.
	ValidType = uint8
	// ThreadIndexType numbers the threads of a kernel.
	ThreadIndexType = int64
	// CharUTF8 holds the one to four bytes of a character.
	CharUTF8 = uint32
)

var ids = [NumTypeIDs]struct {
	name      string
	width     int
	precision int32
}{
	Empty:                 {name: "null"},
	Int8:                  {name: "int8", width: 1},
	Int16:                 {name: "int16", width: 2},
	Int32:                 {name: "int32", width: 4},
	Int64:                 {name: "int64", width: 8},
	Uint8:                 {name: "uint8", width: 1},
	Uint16:                {name: "uint16", width: 2},
	Uint32:                {name: "uint32", width: 4},
	Uint64:                {name: "uint64", width: 8},
	Float32:               {name: "float32", width: 4},
	Float64:               {name: "float64", width: 8},
	Bool8:                 {name: "bool", width: 1},
	TimestampDays:         {name: "date", width: 4},
	TimestampSeconds:      {name: "timestamp[s]", width: 8},
	TimestampMilliseconds: {name: "timestamp[ms]", width: 8},
	TimestampMicroseconds: {name: "timestamp[us]", width: 8},
	TimestampNanoseconds:  {name: "timestamp[ns]", width: 8},
	DurationDays:          {name: "duration[d]", width: 4},
	DurationSeconds:       {name: "duration[s]", width: 8},
	DurationMilliseconds:  {name: "duration[ms]", width: 8},
	DurationMicroseconds:  {name: "duration[us]", width: 8},
	DurationNanoseconds:   {name: "duration[ns]", width: 8},
	Dictionary32:          {name: "dictionary"},
	String:                {name: "string"},
	List:                  {name: "list"},
	Decimal32:             {name: "decimal32", width: 4, precision: 9},
	Decimal64:             {name: "decimal64", width: 8, precision: 18},
	Decimal128:            {name: "decimal128", width: 16, precision: 38},
	Struct:                {name: "struct"},
}

func (id ID) String() string {
	if id >= NumTypeIDs {
		return fmt.Sprintf("type(%d)", uint8(id))
	}
	return ids[id].name
}

// Width returns the bytes of one value of a fixed-width id, and otherwise 0.
func (id ID) Width() int {
	if id >= NumTypeIDs {
		return 0
	}
	return ids[id].width
}

// MaxPrecision returns the most digits that a decimal id holds, and otherwise 0.
func (id ID) MaxPrecision() int32 {
	if id >= NumTypeIDs {
		return 0
	}
	return ids[id].precision
}

// MaxIndex returns the greatest row position that an integer id holds.
func (id ID) MaxIndex() int {
	bits := 8 * id.Width()
	if !Of(id).IsUnsigned() {
		bits--
	}
	return 1<<min(max(bits, 0), 31) - 1
}

// IndexFor returns id if it can number that many keys, and otherwise the next
// signed integer id that can.
func IndexFor(id ID, keys int) ID {
	for _, wider := range []ID{id, Int16} {
		if keys-1 <= wider.MaxIndex() {
			return wider
		}
	}
	return Int32
}
