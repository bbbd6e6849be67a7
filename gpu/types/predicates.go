package types

import "fmt"

func (t DataType) within(first, last ID) bool { return first <= t.ID && t.ID <= last }

// Width returns the bytes of one value of a fixed-width type, and otherwise 0.
func (t DataType) Width() int { return t.ID.Width() }

// SizeOf is Width, with ErrInvalidType for a type that has no fixed width.
func (t DataType) SizeOf() (int, error) {
	if !t.IsFixedWidth() {
		return 0, fmt.Errorf("%w: %s has no fixed width", ErrInvalidType, t)
	}
	return t.Width(), nil
}

// IsNumeric is true for integers, floats and booleans.
func (t DataType) IsNumeric() bool { return t.within(Int8, Bool8) }

// IsNumericNotBool is true for integers and floats.
func (t DataType) IsNumericNotBool() bool { return t.within(Int8, Float64) }

// IsIntegral is true for integers and booleans.
func (t DataType) IsIntegral() bool { return t.IsIntegralNotBool() || t.IsBoolean() }

// IsInteger is true for signed and unsigned integers.
func (t DataType) IsInteger() bool { return t.within(Int8, Uint64) && !t.IsMonthInterval() }

// IsIntegralNotBool is libcudf's name for IsInteger.
func (t DataType) IsIntegralNotBool() bool { return t.IsInteger() }

// IsExact is true for integers and decimals.
func (t DataType) IsExact() bool { return t.IsInteger() || t.IsFixedPoint() }

// IsNumber is true for integers, decimals and floats.
func (t DataType) IsNumber() bool { return t.IsExact() || t.IsFloatingPoint() }

// IsText is true for strings that are not binary.
func (t DataType) IsText() bool { return t.ID == String && !t.Binary }

// IsDate is true for dates of either width.
func (t DataType) IsDate() bool { return t.ID == TimestampDays || t.Form == Date64 }

// IsInterval is true for year-month intervals, and for durations that are not times of day.
func (t DataType) IsInterval() bool { return t.IsMonthInterval() || t.IsDuration() && !t.TimeOfDay }

// IsMonthInterval is true for year-month intervals.
func (t DataType) IsMonthInterval() bool { return t.Form == Months }

// IsIndexType is true for integers.
func (t DataType) IsIndexType() bool { return t.IsIntegralNotBool() }

// IsSignedInteger is true for Int8 to Int64.
func (t DataType) IsSignedInteger() bool { return t.within(Int8, Int64) }

// IsSigned is true for signed integers and floats.
func (t DataType) IsSigned() bool { return t.IsSignedInteger() || t.IsFloatingPoint() }

// IsUnsigned is true for unsigned integers and booleans.
func (t DataType) IsUnsigned() bool { return t.within(Uint8, Uint64) || t.IsBoolean() }

// IsFloatingPoint is true for floats.
func (t DataType) IsFloatingPoint() bool { return t.within(Float32, Float64) }

// IsBoolean is true for Bool8.
func (t DataType) IsBoolean() bool { return t.ID == Bool8 }

// IsTimestamp is true for timestamps, dates among them.
func (t DataType) IsTimestamp() bool { return t.within(TimestampDays, TimestampNanoseconds) }

// IsDuration is true for durations, times of day among them.
func (t DataType) IsDuration() bool { return t.within(DurationDays, DurationNanoseconds) }

// IsChrono is true for timestamps and durations.
func (t DataType) IsChrono() bool { return t.IsTimestamp() || t.IsDuration() }

// IsFixedPoint is true for decimals.
func (t DataType) IsFixedPoint() bool { return t.within(Decimal32, Decimal128) }

// IsFixedWidth is true for numeric, chrono and decimal types.
func (t DataType) IsFixedWidth() bool { return t.Width() > 0 }

// IsDictionary is true for Dictionary32.
func (t DataType) IsDictionary() bool { return t.ID == Dictionary32 }

// IsCompound is true for dictionaries, strings, lists and structs.
func (t DataType) IsCompound() bool { return t.IsDictionary() || t.ID == String || t.IsNested() }

// IsNested is true for lists and structs.
func (t DataType) IsNested() bool { return t.ID == List || t.ID == Struct }

// IsEqualityComparable is true for fixed-width types, strings and dictionaries.
// Lists and structs are valid keys of the operators all the same.
func (t DataType) IsEqualityComparable() bool {
	return t.IsFixedWidth() || t.ID == String || t.IsDictionary()
}

// IsRelationallyComparable is true for the same types as IsEqualityComparable.
func (t DataType) IsRelationallyComparable() bool { return t.IsEqualityComparable() }

// HasAtomicSupport reports whether libcudf's element type fits eight bytes. It
// says nothing about which kernels can run.
func (t DataType) HasAtomicSupport() bool {
	return t.IsRepLayoutCompatible() || t.ID == Decimal32 || t.IsDictionary() || t.IsNested()
}

// IsRepLayoutCompatible is true for numeric and chrono types.
func (t DataType) IsRepLayoutCompatible() bool { return t.IsNumeric() || t.IsChrono() }

// IsBitCastable reports whether t and to have the same fixed width.
func (t DataType) IsBitCastable(to DataType) bool { return t.IsFixedWidth() && t.Width() == to.Width() }
