package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"warpflight/gpu/types"
)

// Function is an entry of the function table.
type Function struct {
	Name      string
	Aliases   []string // What other producers of plans call it.
	Signature string   // For people: bind decides.
	Doc       string
	Nulls     NullRule
	Fallible  bool     // Some calls can end in an error; Code.Raises tells which.
	Options   []Option // The values that it honours.

	// WholeColumn marks an operator on whole columns, which has no row code.
	// A planner lifts its calls out of a pipeline.
	WholeColumn bool
	// Aggregate marks a function of a group's rows, which NewAggregate calls.
	Aggregate bool
	// Windowed marks a function of the rows around a row, which NewWindow calls.
	Windowed bool

	arity arity
	// bind checks a call's arguments, casts them as needed, and sets its type
	// and code.
	bind func(c *Call) error
}

// NullRule says when a function's result is null.
type NullRule int

// The null rules.
const (
	NullIfAny     NullRule = iota // When any argument is null.
	NullIfAll                     // When every argument is null.
	NullIfUnknown                 // When the arguments that are not null do not settle it.
	NullIfChosen                  // When the chosen value of a CASE is null.
	NeverNull
	MayBeNull // By a rule of the function's own.
)

// Family is a group of related functions.
type Family struct {
	Name      string
	Functions []*Function
}

// Families returns the whole table. Do not modify it.
func Families() []Family { return families }

var families = []Family{
	{"Comparison", comparisonFunctions},
	{"Boolean", booleanFunctions},
	{"Conditional", conditionalFunctions},
	{"Arithmetic", arithmeticFunctions},
	{"Mathematics", mathematicalFunctions},
	{"Logarithms", logarithmicFunctions},
	{"Rounding", roundingFunctions},
	{"Strings", stringFunctions},
	{"Searches", searchFunctions},
	{"Regular expressions", regexpFunctions},
	{"Dates and times", datetimeFunctions},
	{"Conversion", []*Function{castFunction}},
	{"Aggregates", aggregateFunctions},
	{"Windows", windowFunctions},
	{"Whole columns", wholeColumnFunctions},
}

var byName = func() map[string]*Function {
	index := map[string]*Function{}
	for _, family := range families {
		for _, f := range family.Functions {
			index[f.Name] = f
			for _, alias := range f.Aliases {
				index[alias] = f
			}
		}
	}
	return index
}()

// Lookup finds a function as NewCall does.
func Lookup(name string) (*Function, error) {
	base, _, _ := strings.Cut(name, ":")
	f, ok := byName[strings.ToLower(base)]
	if !ok {
		return nil, fmt.Errorf("%w: function %q", types.ErrUnsupported, base)
	}
	return f, nil
}

// arity is how many arguments a function takes.
type arity struct{ least, most int }

func exactly(n int) arity { return arity{n, n} }
func atLeast(n int) arity { return arity{n, math.MaxInt} }

func (a arity) check(n int) error {
	switch {
	case a.least <= n && n <= a.most:
		return nil
	case a.least == a.most:
		return fmt.Errorf("%w: %d arguments, where it takes %d", types.ErrInvalidArgument, n, a.least)
	case n > a.most:
		return fmt.Errorf("%w: %d arguments, where it takes at most %d", types.ErrInvalidArgument, n, a.most)
	default:
		return fmt.Errorf("%w: %d arguments, where it takes at least %d", types.ErrInvalidArgument, n, a.least)
	}
}

// choose picks, for each given option, the first value that f honours.
func (f *Function) choose(given []Option) ([]Option, error) {
	if len(given) == 0 {
		return nil, nil
	}
	chosen := make([]Option, len(f.Options))
	for _, o := range given {
		i := slices.IndexFunc(f.Options, func(known Option) bool { return strings.EqualFold(known.Name, o.Name) })
		if i < 0 {
			return nil, fmt.Errorf("%w: option %q", types.ErrUnsupported, o.Name)
		}
		known := f.Options[i]
		if chosen[i].Name != "" {
			return nil, fmt.Errorf("%w: option %s is given twice", types.ErrInvalidArgument, known.Name)
		}
		best := slices.IndexFunc(o.Values, func(v string) bool { return slices.Contains(known.Values, strings.ToUpper(v)) })
		if best < 0 {
			return nil, fmt.Errorf("%w: option %s = %q; it may be one of %v", types.ErrUnsupported, known.Name, o.Values, known.Values)
		}
		chosen[i] = Option{known.Name, []string{strings.ToUpper(o.Values[best])}}
	}
	return slices.DeleteFunc(chosen, func(o Option) bool { return o.Name == "" }), nil
}

// refuseOption is the error for a value that the function honours, but not on
// these argument types.
func (c *Call) refuseOption(name string) error {
	return fmt.Errorf("%w: option %s = %s for %s", types.ErrUnsupported, name, c.Option(name), c.argumentTypes())
}

// refuseTypes is the error for arguments that the function does not take.
func (c *Call) refuseTypes() error {
	return fmt.Errorf("%w: it takes %s, not %s", types.ErrInvalidType, c.function.Signature, c.argumentTypes())
}

func (c *Call) argumentTypes() string {
	names := make([]string, len(c.args))
	for i, arg := range c.args {
		names[i] = arg.Type().String()
	}
	return "(" + strings.Join(slices.Compact(names), ", ") + ")"
}
