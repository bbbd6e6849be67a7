package expr

import (
	"fmt"
	"slices"
	"strings"

	"warpflight/gpu/types"
)

// Aggregate applies an aggregate function of the table to the rows of a group.
// It is immutable, and only its constructor and methods make one.
type Aggregate struct {
	Name string // That of the table's entry, never an alias.
	Args []Expr // With any implicit casts. A row counts only if none is null.
	// Distinct makes rows with equal arguments count once.
	Distinct bool
	// Filter keeps the rows on which it is true; nil keeps all. The arguments
	// cannot fail on a row that it drops.
	Filter Expr

	call *Call
}

// NewAggregate calls the aggregate function with the given name or alias, as
// NewCall does. An option without a name is one of Substrait's enum arguments,
// and sets the option that has its value.
func NewAggregate(name string, args []Expr, options ...Option) (*Aggregate, error) {
	f, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if !f.Aggregate {
		return nil, fmt.Errorf("%s: %w: it is not an aggregate function", f.Name, types.ErrInvalidArgument)
	}
	options = slices.Clone(options)
	for i, o := range options {
		for _, known := range f.Options {
			if o.Name == "" && len(o.Values) == 1 && slices.Contains(known.Values, strings.ToUpper(o.Values[0])) {
				options[i].Name = known.Name
			}
		}
		if options[i].Name == "" {
			return nil, fmt.Errorf("%s: %w: enum argument %q", f.Name, types.ErrUnsupported, o.Values)
		}
	}
	return Aggregate{}.bound(f, args, options)
}

func (a Aggregate) bound(f *Function, args []Expr, options []Option) (*Aggregate, error) {
	a.call = &Call{function: f, args: slices.Clone(args)}
	if err := a.call.bind(options); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	a.Name, a.Args = f.Name, a.call.args
	return &a, nil
}

// WithArgs resolves the same aggregate for other arguments.
func (a *Aggregate) WithArgs(args []Expr) (*Aggregate, error) {
	return a.bound(a.call.function, args, a.call.options)
}

// WithDistinct is the aggregate over distinct arguments, or over all. Distinct
// stays false for a function that repeated values do not affect.
func (a *Aggregate) WithDistinct(distinct bool) *Aggregate {
	b := *a
	b.Distinct = distinct && len(a.Args) > 0 && !slices.Contains(ignoreRepeats, a.Name)
	return &b
}

// WithFilter is the aggregate with another filter, or with none if that is nil.
func (a *Aggregate) WithFilter(filter Expr) (_ *Aggregate, err error) {
	b := *a
	if b.Filter = filter; filter == nil {
		return &b, nil
	}
	if t := ValueType(filter.Type()); !t.IsBoolean() && t.ID != types.Empty {
		return nil, fmt.Errorf("%s: %w: the filter is %s, not boolean", a.Name, types.ErrInvalidType, t)
	}
	if b.Filter, err = NewCast(filter, boolean, CastError); err != nil {
		return nil, err
	}
	return &b, nil
}

// Declared adapts the aggregate to the result type that a plan declares.
// Substrait's mean and median of integers are integers. A producer that
// declares a float or a decimal for one means the fraction to be kept.
func (a *Aggregate) Declared(t types.DataType) (*Aggregate, error) {
	if a.Name != Avg && a.Name != Median || !a.Type().IsInteger() || !t.IsFloatingPoint() && !t.IsFixedPoint() {
		return a, nil
	}
	to := float64Type
	if t.IsFixedPoint() && a.Name == Avg {
		to = shapeOf(a.Type()).decimal()
	}
	x, err := NewCast(a.Args[0], to, CastError)
	if err != nil {
		return nil, err
	}
	return a.WithArgs([]Expr{x})
}

// Exprs returns the arguments and then the filter, if there is one.
func (a *Aggregate) Exprs() []Expr {
	if a.Filter == nil {
		return slices.Clone(a.Args)
	}
	return append(slices.Clone(a.Args), a.Filter)
}

// Map resolves the aggregate again, with each of Exprs replaced by what replace
// returns for it.
func (a *Aggregate) Map(replace func(Expr) (Expr, error)) (b *Aggregate, err error) {
	exprs := a.Exprs()
	for i, e := range exprs {
		if exprs[i], err = replace(e); err != nil {
			return nil, err
		}
	}
	if slices.Equal(exprs, a.Exprs()) {
		return a, nil
	}
	if b, err = a.WithArgs(exprs[:len(a.Args)]); err != nil || a.Filter == nil {
		return b, err
	}
	return b.WithFilter(exprs[len(a.Args)])
}

// Function is the entry that the aggregate resolved to.
func (a *Aggregate) Function() *Function { return a.call.function }

// Type is the type of the result.
func (a *Aggregate) Type() types.DataType { return a.call.typ }

// Nullable reports whether the result may be null. If not, it is 0 for no rows.
func (a *Aggregate) Nullable() bool { return a.call.function.Nulls != NeverNull }

// Option returns the value chosen for an option, or "" if it was not given.
func (a *Aggregate) Option(name string) string { return a.call.Option(name) }

// Population reports whether a variance, deviation or covariance is that of a
// whole population, and not of a sample.
func (a *Aggregate) Population() bool {
	return strings.HasSuffix(a.Name, "_pop") || a.Option(distributionOption.Name) == "POPULATION"
}

// Overflow is what an exact result that does not fit becomes: ERROR, SATURATE or SILENT.
func (a *Aggregate) Overflow() string {
	if chosen := a.Option(overflowOption.Name); chosen != "" {
		return chosen
	}
	return "ERROR"
}

// String prints the aggregate as name(arguments)[options], and then its filter.
func (a *Aggregate) String() string {
	text := a.call.String()
	if a.Distinct {
		text = strings.Replace(text, "(", "(distinct ", 1)
	}
	if a.Filter != nil {
		text += " filter " + a.Filter.String()
	}
	return text
}
