package ir

import (
	"fmt"
	"math"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// MatchDictionaries names the call that has one output for each argument.
const MatchDictionaries = "match_dictionaries"

// MaxCalls bounds the whole-column calls of a plan. Each one costs a run as much
// as its relation is wide.
const MaxCalls = 4096

var errTooManyCalls = fmt.Errorf("%w: more than %d calls of whole-column functions", types.ErrInvalidArgument, MaxCalls)

// CheckLimits refuses a plan that has more than MaxCalls in all.
func CheckLimits(plan Rel) error {
	calls := 0
	for r := range Readers(plan) {
		if extend, ok := r.(*Extend); ok {
			calls += len(extend.Calls)
		}
	}
	if calls > MaxCalls {
		return errTooManyCalls
	}
	return nil
}

// Call is one use of a function that takes whole columns.
type Call struct {
	// Name is MatchDictionaries or a whole-column function of gpu/expr.
	Name string
	// Args read the input's columns and the outputs of earlier calls.
	Args   []expr.Expr
	Output []types.Field
	// maxKeys bounds the number of keys of a dictionary output.
	maxKeys int
}

// Extend returns its input's columns, followed by the outputs of each call. It
// is the only relation that holds whole-column functions.
type Extend struct {
	Input  Rel
	Calls  []Call
	Output []types.Field
}

// NewExtend returns an Extend that has no calls yet.
func NewExtend(input Rel) *Extend { return &Extend{Input: input, Output: slices.Clip(input.Fields())} }

// Add appends a call while r is being built, and returns the position of its
// first output.
func (r *Extend) Add(call Call) int {
	r.Calls = append(r.Calls, call)
	r.Output = append(r.Output, call.Output...)
	return len(r.Output) - len(call.Output)
}

// Fields implements Rel.
func (r *Extend) Fields() []types.Field { return r.Output }

// Inputs implements Rel.
func (r *Extend) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Extend) WithInputs(in []Rel) Rel { return &Extend{in[0], r.Calls, r.Output} }

// NewMatch returns input with one set of keys shared by the given dictionary columns.
func NewMatch(input Rel, columns []int) (Rel, error) {
	if len(columns) == 0 {
		return nil, fmt.Errorf("%s: %w: no columns", MatchDictionaries, types.ErrInvalidArgument)
	}
	picked := Pick(input, slices.Compact(slices.Sorted(slices.Values(columns))))
	call := Call{Name: MatchDictionaries, Args: picked.Exprs, Output: picked.Output}
	for i, f := range call.Output {
		if !f.Type.IsDictionary() {
			return nil, fmt.Errorf("%s: %w: column %q is %s, not a dictionary", call.Name, types.ErrInvalidType, f.Name, f.Type)
		}
		if first := call.Output[0]; !f.Type.Equal(first.Type) {
			return nil, fmt.Errorf("%s: %w: column %q is %s and column %q is %s",
				call.Name, types.ErrTypeMismatch, first.Name, first.Type, f.Name, f.Type)
		}
		keys, err := maxKeys(input, call.Args[i])
		if err != nil {
			return nil, err
		}
		call.maxKeys = min(call.maxKeys+keys, anyKeys)
	}
	outputs, extend := Positions(len(input.Fields())), NewExtend(input)
	for i, c := range expr.Columns(call.Args...) {
		call.Output[i].Type = holding(call.Output[i].Type, call.maxKeys)
		outputs[c] = len(outputs) + i
	}
	extend.Add(call)
	return Pick(extend, outputs), nil
}

// anyKeys is the most keys that a column can have.
const anyKeys = math.MaxInt32

// holding returns the type of a key operator's result on a dictionary of type
// t: unordered, with t's indices unless that many keys need wider ones.
func holding(t types.DataType, keys int) types.DataType {
	return types.DictionaryOf(types.IndexFor(t.Index, keys), t.Elem())
}

// maxKeys bounds the number of keys of the dictionary e, which reads the
// columns of r. A result's index type is announced before the plan runs, so it
// is chosen to hold this many.
func maxKeys(r Rel, e expr.Expr) (int, error) {
	column, ok := e.(*expr.Column)
	if !ok {
		return anyKeys, nil
	}
	switch r := r.(type) {
	case *Scan:
		return r.Table.KeyCount(r.Columns[column.Index()])
	case *Project:
		return maxKeys(r.Input, r.Exprs[column.Index()])
	case *Extend:
		first := len(r.Output)
		for _, call := range slices.Backward(r.Calls) {
			if first -= len(call.Output); column.Index() >= first {
				return call.maxKeys, nil
			}
		}
		return maxKeys(r.Input, e)
	case *Filter, *Fetch, *Compact, *Sort:
		return maxKeys(r.Inputs()[0], e)
	}
	return anyKeys, nil
}
