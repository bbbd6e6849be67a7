// Package gputest gives tests a host model of a column: plain Go values, random
// generators for them, the operators' rules of equality and order, and transfers that
// lay a column out as awkwardly as the rules allow.
//
// The transfers read and write raw device buffers and share no code with the Arrow
// import and export, so each can check the other. Nothing here runs a kernel.
package gputest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
)

// Values is a column on the host. A row is nil (null), bool, float32, float64,
// string, uint64 (unsigned), decimal128.Num, int64 (any other fixed-width type) or
// []any (a list's elements or a struct's fields). A dictionary's rows are its values.
type Values struct {
	Type types.DataType
	Rows []any
	// Keys holds a dictionary's keys. If nil, they are the values that occur.
	Keys []any
}

// Col returns a column of the given rows, in which an int or a float64 stands for
// a number of whatever type is wanted.
func Col(t types.DataType, rows ...any) Values {
	v := Values{Type: t, Rows: make([]any, len(rows))}
	for i, row := range rows {
		v.Rows[i] = normal(t, row)
	}
	return v
}

func normal(t types.DataType, value any) any {
	if t.IsDictionary() {
		t = t.Elem()
	}
	switch v := value.(type) {
	case int:
		if t.IsFloatingPoint() {
			return normal(t, float64(v))
		}
		return decode(t, encode(nil, t, decimal128.FromI64(int64(v))))
	case float64:
		if t.ID == types.Float32 {
			return float32(v)
		}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = normal(childType(t, i), item)
		}
		return items
	}
	return value
}

// childType returns the type of item i of a list or a struct.
func childType(t types.DataType, i int) types.DataType {
	if t.ID == types.List {
		return t.Elem()
	}
	return t.Fields[i].Type
}

// Take returns the given rows; a position outside the column gives a null.
func (v Values) Take(rows []int) Values {
	out := Values{Type: v.Type, Rows: make([]any, len(rows)), Keys: v.Keys}
	for i, row := range rows {
		if row >= 0 && row < len(v.Rows) {
			out.Rows[i] = v.Rows[row]
		}
	}
	return out
}

// bitsOf returns the stored bits of a fixed-width value.
func bitsOf(value any) (low, high uint64) {
	switch v := value.(type) {
	case int64:
		return uint64(v), uint64(v >> 63)
	case uint64:
		return v, 0
	case float32:
		return uint64(math.Float32bits(v)), 0
	case float64:
		return math.Float64bits(v), 0
	case decimal128.Num:
		return v.LowBits(), uint64(v.HighBits())
	case bool:
		if v {
			return 1, 0
		}
		return 0, 0
	}
	panic(fmt.Sprintf("gputest: %T is not a fixed-width value", value))
}

// encode appends the stored bytes of a fixed-width value.
func encode(dst []byte, t types.DataType, value any) []byte {
	low, high := bitsOf(value)
	end := len(dst) + t.Width()
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, low), high)[:end]
}

// decode reads the fixed-width value that stored starts with.
func decode(t types.DataType, stored []byte) any {
	var padded [16]byte
	copy(padded[:], stored[:t.Width()])
	low := binary.LittleEndian.Uint64(padded[:])
	switch {
	case t.IsBoolean():
		return low != 0
	case t.IsUnsigned():
		return low
	case t.ID == types.Float32:
		return math.Float32frombits(uint32(low))
	case t.ID == types.Float64:
		return math.Float64frombits(low)
	case t.ID == types.Decimal128:
		return decimal128.New(int64(binary.LittleEndian.Uint64(padded[8:])), low)
	}
	spare := 64 - 8*t.Width()
	return int64(low) << spare >> spare
}

// float returns a value as a float64, if it is a float.
func float(value any) (float64, bool) {
	if f, ok := value.(float32); ok {
		return float64(f), true
	}
	f, ok := value.(float64)
	return f, ok
}

// IsNaN reports whether a value is a NaN.
func IsNaN(value any) bool {
	f, _ := float(value)
	return math.IsNaN(f)
}

// Equality says which values are equal. The zero value has nulls and NaNs equal.
type Equality struct {
	Nulls types.NullEquality
	NaNs  types.NaNEquality
	// Exact compares floats by their bits.
	Exact bool
}

// Append adds to key bytes that are the same for equal values and differ for
// unequal ones. It also reports whether the value can equal any at all.
func (e Equality) Append(key []byte, t types.DataType, value any) ([]byte, bool) {
	if value == nil {
		return append(key, 0), e.Nulls == types.NullsEqual
	}
	key = append(key, 1)
	if t.IsDictionary() {
		t, e.NaNs = t.Elem(), types.NaNsEqual
	}
	switch v := value.(type) {
	case string:
		return append(binary.AppendUvarint(key, uint64(len(v))), v...), true
	case []any:
		key = binary.AppendUvarint(key, uint64(len(v)))
		all := true
		for i, item := range v {
			var ok bool
			key, ok = e.Append(key, childType(t, i), item)
			all = all && ok
		}
		return key, all
	}
	if f, ok := float(value); ok && !e.Exact {
		if math.IsNaN(f) {
			return encode(key, t, int64(-1)), e.NaNs == types.NaNsEqual
		} else if f == 0 {
			value = int64(0)
		}
	}
	return encode(key, t, value), true
}

// Key is Append for one value alone.
func (e Equality) Key(t types.DataType, value any) string {
	key, _ := e.Append(nil, t, value)
	return string(key)
}

// Compare orders two non-null values of one flat type in key order.
func Compare(a, b any) int {
	if x, ok := float(a); ok {
		y, _ := float(b)
		return cmp.Compare(-y, -x) // Which puts NaN last instead of first.
	}
	if x, ok := a.(string); ok {
		y, _ := b.(string)
		return cmp.Compare(x, y)
	}
	aLow, aHigh := bitsOf(a)
	bLow, bHigh := bitsOf(b)
	return cmp.Or(cmp.Compare(int64(aHigh), int64(bHigh)), cmp.Compare(aLow, bLow))
}

// SortedKeys returns the distinct non-null values in key order.
func (e Equality) SortedKeys(t types.DataType, values []any) []any {
	keys, seen := []any{}, map[string]bool{}
	for _, value := range values {
		if key := e.Key(t, value); value != nil && !seen[key] {
			keys, seen[key] = append(keys, value), true
		}
	}
	slices.SortStableFunc(keys, Compare)
	return keys
}

// Require fails the test unless got has want's type and, row by row, equal values.
// A dictionary's keys are compared too, if want has them.
func (e Equality) Require(t testing.TB, want, got Values) {
	t.Helper()
	require.True(t, want.Type.Equal(got.Type), "want type %s, got %s", want.Type, got.Type)
	e.requireValues(t, "row", want.Type, want.Rows, got.Rows)
	if want.Keys != nil {
		e.requireValues(t, "key", want.Type.Elem(), want.Keys, got.Keys)
	}
}

func (e Equality) requireValues(t testing.TB, what string, typ types.DataType, want, got []any) {
	t.Helper()
	if len(want) != len(got) {
		t.Fatalf("%s: want %d %ss, got %d", typ, len(want), what, len(got))
	}
	var a, b []byte
	for i := range want {
		a, _ = e.Append(a[:0], typ, want[i])
		b, _ = e.Append(b[:0], typ, got[i])
		if !slices.Equal(a, b) || reflect.TypeOf(want[i]) != reflect.TypeOf(got[i]) {
			t.Fatalf("%s: %s %d of %d: want %#v, got %#v", typ, what, i, len(want), want[i], got[i])
		}
	}
}

// RequireSame is Equality.Require bit for bit.
func RequireSame(t testing.TB, want, got Values) {
	t.Helper()
	Equality{Exact: true}.Require(t, want, got)
}
