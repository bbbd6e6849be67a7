package expr

import (
	"fmt"
	"strconv"
	"strings"

	"warpflight/gpu/types"
)

// Code is the device code of one call. No name and no literal's value is
// part of its text.
//
// On the device every node is an fn::Value: a value, whether it is valid, and
// the first error met in computing it. An error is data until it reaches a
// result, so one in a branch that is not taken has no effect, and the code has
// no control flow. In return every device function must be safe on any input.
type Code struct {
	// Steps are C++ expressions of type fn::Value, and the last is the result.
	// In them ${0}, ${1}... are the arguments, ${last} is the step before,
	// ${site} is a number for the call, and ${scratch} points to Scratch bytes
	// that belong to the call and the row.
	Steps []string
	// Header declares what the steps call, if fn_value.cuh does not.
	Header string
	// Scratch is the room that a computed string needs.
	Scratch int
	// Data is tables that the call has made of its literals and options, or that
	// it needs. They are arguments of the kernel: ${data0}... are each an fn::Text.
	Data []string
	// Builds marks a call whose result is a string of any length, or a list of
	// strings. Its steps write that to the fn::Output ${out}, and yield no value.
	Builds bool
	// Grows marks one whose result can be far longer than its arguments.
	Grows bool
	// Raises reports whether the call itself can end in an error.
	Raises bool

	makesNulls bool // The result can be null although no argument is.
}

// Fault is a set of ways in which a function can fail on a row. The values are
// those of fn_value.cuh.
type Fault uint8

// The faults.
const (
	FaultOverflow Fault = 1 << iota
	FaultZeroDivisor
	FaultDomain

	// FaultBits is the width of a Fault in an error word, below the site.
	FaultBits = 3
	anyFault  = FaultOverflow | FaultZeroDivisor | FaultDomain
)

// Err describes a fault that a row met in c.
func (c *Call) Err(fault Fault) error {
	name := c.function.Name
	if c.function == varcharFunction {
		return fmt.Errorf("%w: a string is too long for its column", types.ErrOverflow)
	}
	if c.function == castFunction {
		name = fmt.Sprintf("cast from %s to %s", c.argType(0), c.typ)
	}
	switch fault {
	case FaultOverflow:
		return fmt.Errorf("%s: %w: a result does not fit %s", name, types.ErrOverflow, c.typ)
	case FaultZeroDivisor:
		if c.Option(logZeroOption.Name) != "" {
			return fmt.Errorf("%s: %w: the logarithm of zero", name, types.ErrInvalidArgument)
		}
		return fmt.Errorf("%s: %w: division by zero", name, types.ErrInvalidArgument)
	default:
		return fmt.Errorf("%s: %w: a value has no result of type %s", name, types.ErrInvalidArgument, c.typ)
	}
}

// DeviceType is the C++ type in which row code holds a value of type t. A
// dictionary is read by value, and of a list or struct only the validity.
func DeviceType(t types.DataType) string {
	t = ValueType(t)
	switch {
	case t.IsBoolean():
		return "bool"
	case t.ID == types.String:
		return "fn::Text"
	case !t.IsFixedWidth():
		return "fn::Opaque"
	case t.IsFloatingPoint():
		return [...]string{4: "f32", 8: "f64"}[t.Width()]
	case t.IsUnsigned():
		return [...]string{1: "u8", 2: "u16", 4: "u32", 8: "u64"}[t.Width()]
	default:
		return [...]string{1: "i8", 2: "i16", 4: "i32", 8: "i64", 16: "i128"}[t.Width()]
	}
}

// The headers of gpu/internal/kernels that row code calls.
const (
	compareHeader    = "fn_compare.cuh"
	arithmeticHeader = "fn_arithmetic.cuh"
	decimalHeader    = "fn_decimal.cuh"
	floatHeader      = "fn_float.cuh"
	formatHeader     = "fn_format.cuh"
	lookUpHeader     = "fn_lookup.cuh"
	parseHeader      = "fn_parse.cuh"
	floatTextHeader  = "fn_float_text.cuh"
)

const last = "${last}"

// arg is an argument as an fn::Value, and bare its value alone.
func arg(i int) string  { return "${" + strconv.Itoa(i) + "}" }
func bare(i int) string { return arg(i) + ".value" }

// step adds a step that deals with nulls and errors itself.
func (c *Call) step(format string, a ...any) {
	c.code.Steps = append(c.code.Steps, fmt.Sprintf(format, a...))
}

// strict adds a step that computes a plain value, which is null if any
// argument is.
func (c *Call) strict(format string, a ...any) {
	c.step("fn::strict(%s, %s)", fmt.Sprintf(format, a...), c.allArgs())
}

// outcome says what becomes of each fault. One that is neither raised nor made
// null leaves the value that the device function returned.
type outcome struct{ raise, null Fault }

// checked is strict for code that returns an fn::Checked.
func (c *Call) checked(o outcome, format string, a ...any) {
	c.code.Raises = c.code.Raises || o.raise != 0
	c.code.makesNulls = c.code.makesNulls || o.null != 0
	c.step("fn::checked<%d, %d>(${site}, %s, %s)", o.raise, o.null, fmt.Sprintf(format, a...), c.allArgs())
}

// fold combines the arguments from left to right with a binary function.
func (c *Call) fold(function string) {
	c.step("%s", arg(0))
	for i := 1; i < len(c.args); i++ {
		c.step("%s(%s, %s)", function, last, arg(i))
	}
}

func (c *Call) allArgs() string { return c.argsFrom(0) }

func (c *Call) argsFrom(first int) string {
	var args []string
	for i := first; i < len(c.args); i++ {
		args = append(args, arg(i))
	}
	return strings.Join(args, ", ")
}
