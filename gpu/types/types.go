// Package types describes what a column holds: the type ids, their predicates,
// the options and error kinds of the operators, and the mapping to Arrow.
//
// A DataType has a storage part (id, scale, children), which operators act on,
// and a descriptive part (names, precision, time zone, Arrow form), which they
// only carry along. Values are immutable by convention and may be shared. The
// package knows nothing of devices.
package types

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// MaxDepth is how many levels of lists and structs a type may have.
const MaxDepth = 64

// Form says which Arrow layout a type came as, and so which it leaves as. All
// forms of a type are stored alike on the device.
type Form uint8

// The forms, each with the ids that may have it.
const (
	Plain     Form = iota
	Large          // String, List: 64-bit offsets.
	View           // String, List.
	LargeView      // List.
	FixedSize      // binary String, List: every value has DataType.Size bytes or elements.
	Map            // List of a struct of a key and a value.
	Date64         // TimestampMilliseconds.
	Months         // Int32: a year-month interval, which is no integer.
)

// DataType is the type of a column. The zero value is Empty.
type DataType struct {
	ID ID
	// Scale and Precision describe a decimal, with Arrow's sign: 1234 at scale 2 is 12.34.
	Scale, Precision int32
	// Index is the integer type of a dictionary's indices.
	Index ID
	// Fields holds a list's element, a struct's fields or a dictionary's keys.
	Fields []Field
	// TimeZone is a timestamp's zone; ticks count from the UTC epoch if it is set.
	TimeZone string
	// Ordered marks a dictionary whose key order has meaning, or a map with sorted keys.
	Ordered bool
	// Binary marks a String whose bytes need not be UTF-8.
	Binary bool
	// TimeOfDay marks a duration that counts from midnight.
	TimeOfDay bool
	Form      Form
	// Size is the length of every value of the FixedSize form.
	Size int32
}

// Field is a named column or child.
type Field struct {
	Name     string
	Type     DataType
	Nullable bool
	Metadata arrow.Metadata
}

// Schema describes the columns of a table.
type Schema struct {
	Fields   []Field
	Metadata arrow.Metadata
}

// Of returns the type with the given id and no parameters. A decimal gets scale
// 0 and the greatest precision that it can hold.
func Of(id ID) DataType { return DataType{ID: id, Precision: id.MaxPrecision()} }

// Binary returns the type of byte strings.
func Binary() DataType { return DataType{ID: String, Binary: true} }

// MonthInterval returns the type of year-month intervals, which count months.
func MonthInterval() DataType { return DataType{ID: Int32, Form: Months} }

// Decimal returns a decimal type; id is Decimal32, Decimal64 or Decimal128.
func Decimal(id ID, precision, scale int32) DataType {
	return DataType{ID: id, Precision: precision, Scale: scale}
}

// Item returns a list's element field as Arrow writes it by default.
func Item(t DataType) Field { return Field{Name: "item", Type: t, Nullable: true} }

// ListOf returns the type of lists of elem.
func ListOf(elem Field) DataType { return DataType{ID: List, Fields: []Field{elem}} }

// StructOf returns the type of structs with the given fields.
func StructOf(fields ...Field) DataType { return DataType{ID: Struct, Fields: fields} }

// DictionaryOf returns the type of dictionaries with the given indices and keys.
func DictionaryOf(index ID, keys DataType) DataType {
	return DataType{ID: Dictionary32, Index: index, Fields: []Field{{Type: keys, Nullable: true}}}
}

// Elem returns the type of a list's elements or a dictionary's keys, and Empty
// for any other type.
func (t DataType) Elem() DataType {
	if t.ID == Struct || len(t.Fields) == 0 {
		return DataType{}
	}
	return t.Fields[0].Type
}

// Equal reports whether values of the two types mean the same: ids, scales and
// children agree. Binary differs from text, a time of day from a duration, and months from an integer.
// Names, precisions, time zones, other forms and index types do not count.
func (t DataType) Equal(u DataType) bool {
	return t.ID == u.ID && t.Scale == u.Scale && t.Binary == u.Binary && t.TimeOfDay == u.TimeOfDay &&
		t.IsMonthInterval() == u.IsMonthInterval() && slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Type.Equal(b.Type) })
}

// Identical reports whether the two types agree in everything but metadata.
func (t DataType) Identical(u DataType) bool {
	return t.ID == u.ID && t.Scale == u.Scale && t.Precision == u.Precision && t.Index == u.Index &&
		t.TimeZone == u.TimeZone && t.Ordered == u.Ordered && t.Binary == u.Binary &&
		t.TimeOfDay == u.TimeOfDay && t.Form == u.Form && t.Size == u.Size &&
		slices.EqualFunc(t.Fields, u.Fields, Field.Identical)
}

// Identical reports whether the two fields agree in everything but metadata.
func (f Field) Identical(g Field) bool {
	return f.Name == g.Name && f.Nullable == g.Nullable && f.Type.Identical(g.Type)
}

// Depth returns how many levels of lists and structs the type has.
func (t DataType) Depth() int {
	if !t.IsNested() {
		return 0
	}
	deepest := 0
	for _, f := range t.Fields {
		deepest = max(deepest, f.Type.Depth())
	}
	return deepest + 1
}

// String prints the type as in "list<decimal(9,2)>" or "struct<a:int32,b:string>".
func (t DataType) String() string {
	switch {
	case t.IsFixedPoint():
		name := t.ID.String()
		if t.ID == Decimal128 {
			name = "decimal"
		}
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.ID == List, t.ID == Dictionary32:
		return fmt.Sprintf("%s<%s>", t.ID, t.Elem())
	case t.ID == Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f.Name + ":" + f.Type.String()
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case t.Binary:
		return "binary"
	case t.TimeOfDay:
		return "time" + strings.TrimPrefix(t.ID.String(), "duration")
	case t.Form == Date64:
		return "date64"
	case t.IsMonthInterval():
		return "interval[months]"
	case t.TimeZone != "":
		return strings.TrimSuffix(t.ID.String(), "]") + "," + t.TimeZone + "]"
	}
	return t.ID.String()
}
