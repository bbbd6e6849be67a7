package types

import (
	"errors"
	"fmt"
)

// The kinds of error, for errors.Is. Anything that allocates may also return
// cuda.ErrOutOfMemory.
var (
	// ErrInvalidType means that a type is not accepted here.
	ErrInvalidType = errors.New("invalid type")
	// ErrTypeMismatch means that two types had to be equal.
	ErrTypeMismatch = errors.New("type mismatch")
	// ErrSizeMismatch means that two lengths had to be equal.
	ErrSizeMismatch = errors.New("size mismatch")
	// ErrHasNulls means that an input may hold no null.
	ErrHasNulls = errors.New("has nulls")
	// ErrOutOfRange means that there is no such column or row.
	ErrOutOfRange = errors.New("out of range")
	// ErrInvalidArgument means that an argument is malformed.
	ErrInvalidArgument = errors.New("invalid argument")
	// ErrOverflow means that a result does not fit its type or a column.
	ErrOverflow = errors.New("overflow")
	// ErrTooLarge is the ErrOverflow of an input that would do in smaller parts.
	ErrTooLarge = fmt.Errorf("%w", ErrOverflow)
	// ErrUnsupported means that a request is valid, but cannot be run.
	ErrUnsupported = errors.New("unsupported")
)

// Invalidf returns an ErrInvalidArgument with a message.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidArgument, fmt.Sprintf(format, args...))
}

// Unsupportedf returns an ErrUnsupported that names what cannot be run.
func Unsupportedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}
