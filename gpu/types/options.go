package types

// Order is the direction of a sort.
type Order uint8

// The directions.
const (
	Ascending Order = iota
	Descending
)

// NullOrder places nulls among the values; Descending reverses it.
type NullOrder uint8

// A null compares above, or below, every value.
const (
	NullsAfter NullOrder = iota
	NullsBefore
)

// NullPolicy says whether nulls are counted.
type NullPolicy uint8

// The null policies.
const (
	ExcludeNulls NullPolicy = iota
	IncludeNulls
)

// NaNPolicy says whether a NaN counts as a null.
type NaNPolicy uint8

// The NaN policies.
const (
	NaNIsNull NaNPolicy = iota
	NaNIsValid
)

// NaNEquality says whether a NaN equals a NaN.
type NaNEquality uint8

// All NaNs are equal, or a NaN equals nothing.
const (
	NaNsEqual NaNEquality = iota
	NaNsUnequal
)

// NullEquality says whether a null equals a null.
type NullEquality uint8

// All nulls are equal, or a null equals nothing.
const (
	NullsEqual NullEquality = iota
	NullsUnequal
)

// Sorted says whether a column is known to be sorted.
type Sorted uint8

// The answers.
const (
	SortedNo Sorted = iota
	SortedYes
)

// OrderInfo is what is known of a column's order.
type OrderInfo struct {
	IsSorted     Sorted
	Ordering     Order
	NullOrdering NullOrder
}

// MaskState is the validity that a new column starts with.
type MaskState uint8

// The mask states.
const (
	Unallocated   MaskState = iota // No bitmap and no nulls.
	Uninitialized                  // A bitmap of arbitrary bits; the null count reads 0 until it is set.
	AllValid
	AllNull
)

// Keep chooses which row of a group of duplicates survives.
type Keep uint8

// The choices.
const (
	KeepAny   Keep = iota // Any one, not always the same.
	KeepFirst             // The lowest position.
	KeepLast              // The highest position.
	KeepNone              // Only rows that have no duplicate.
)

// Interpolation defines a quantile that falls between two sorted values.
type Interpolation uint8

// The interpolations.
const (
	Linear Interpolation = iota
	Lower
	Higher
	Midpoint
	Nearest // A tie goes to the even position.
)
