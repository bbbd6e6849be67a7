package ir

import (
	"fmt"
	"slices"
	"strconv"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// NewFilter keeps the rows of input whose condition is true. Whole-column
// functions in it move to an Extend beneath.
func NewFilter(input Rel, condition expr.Expr) (Rel, error) {
	condition, err := AsCondition(condition)
	if err != nil {
		return nil, err
	}
	if !expr.NeedsWholeColumn(condition) {
		return &Filter{input, condition}, nil
	}
	extend := NewExtend(input)
	if condition, err = extend.lift(condition, unguarded); err != nil {
		return nil, err
	}
	return Pick(&Filter{extend, condition}, Positions(len(input.Fields()))), nil
}

// NewProject computes a column from each expression. Whole-column functions in
// them move to an Extend beneath.
func NewProject(input Rel, exprs []expr.Expr) (*Project, error) {
	extend := NewExtend(input)
	p := &Project{Input: input, Exprs: make([]expr.Expr, len(exprs)), Output: make([]types.Field, len(exprs))}
	for i, e := range exprs {
		e, err := extend.lift(e, unguarded)
		if err != nil {
			return nil, err
		}
		p.Exprs[i], p.Output[i] = e, fieldOf(e, "e", i, true)
	}
	p.Input = extend.orInput()
	return p, nil
}

// fieldOf describes the values of e. Unless e is a column, their name is a prefix and a position.
func fieldOf(e expr.Expr, prefix string, position int, nullable bool) types.Field {
	if column, ok := e.(*expr.Column); ok {
		return column.Field()
	}
	return types.Field{Name: prefix + strconv.Itoa(position), Type: e.Type(), Nullable: nullable}
}

var boolean = types.Of(types.Bool8)

// AsCondition returns e as a plain boolean, if it is one of any form.
func AsCondition(e expr.Expr) (expr.Expr, error) {
	if t := expr.ValueType(e.Type()); !t.IsBoolean() && t.ID != types.Empty {
		return nil, fmt.Errorf("%w: the condition is %s, not boolean", types.ErrInvalidType, t)
	}
	return expr.NewCast(e, boolean, expr.CastError)
}

// orInput returns r, or its input if it has no calls.
func (r *Extend) orInput() Rel {
	if len(r.Calls) == 0 {
		return r.Input
	}
	return r
}

func (r *Extend) liftAll(exprs []expr.Expr) (_ []expr.Expr, err error) {
	exprs = slices.Clone(exprs)
	for i := 0; i < len(exprs) && err == nil; i++ {
		exprs[i], err = r.lift(exprs[i], unguarded)
	}
	return exprs, err
}

// A guard makes an expression null on the rows that would never have reached
// the place that it was lifted from, so that it cannot fail on them.
type guard func(expr.Expr) (expr.Expr, error)

func unguarded(e expr.Expr) (expr.Expr, error) { return e, nil }

// lift adds the whole-column calls in e to r, and returns e with references to
// their outputs in their place.
func (r *Extend) lift(e expr.Expr, outer guard) (expr.Expr, error) {
	call, ok := e.(*expr.Call)
	if !ok || !expr.NeedsWholeColumn(e) {
		return e, nil
	}
	args := slices.Clone(call.Args())
	for i := range args {
		var err error
		if args[i], err = r.lift(args[i], guardAfter(call, args[:i], outer)); err != nil {
			return nil, err
		}
		if call.Function().WholeColumn && expr.CanFail(args[i]) {
			if args[i], err = outer(args[i]); err != nil {
				return nil, err
			}
		}
	}
	if !call.Function().WholeColumn {
		return call.WithArgs(args)
	}
	if len(r.Calls) == MaxCalls {
		return nil, errTooManyCalls
	}
	lifted, err := r.describe(call, args)
	if err != nil {
		return nil, err
	}
	return expr.NewColumn(r.Add(lifted), lifted.Output[0]), nil
}

// guardAfter is the guard of the argument of call that follows before.
func guardAfter(call *expr.Call, before []expr.Expr, outer guard) guard {
	return func(e expr.Expr) (expr.Expr, error) {
		var branches []expr.When
		skip := func(test string, arg expr.Expr) error {
			condition, err := expr.NewCall(test, []expr.Expr{arg})
			branches = append(branches, expr.When{If: condition, Then: expr.Null(e.Type())})
			return err
		}
		for i, arg := range before {
			var err error
			switch name := call.Function().Name; {
			case name == "case" && i%2 == 0 && i == len(before)-1:
				err = skip("is_not_true", arg)
			case name == "case" && i%2 == 0, name == "or":
				err = skip("is_true", arg)
			case name == "and":
				err = skip("is_false", arg)
			case name == "coalesce":
				err = skip("is_not_null", arg)
			}
			if err != nil {
				return nil, err
			}
		}
		if len(branches) == 0 {
			return outer(e)
		}
		guarded, err := expr.NewCase(branches, e)
		if err != nil {
			return nil, err
		}
		return outer(guarded)
	}
}

// describe returns the Call for a whole-column function with lifted arguments.
func (r *Extend) describe(call *expr.Call, args []expr.Expr) (Call, error) {
	name := call.Function().Name
	out := Call{Name: name, Args: args, maxKeys: anyKeys}
	field := types.Field{Name: name, Type: call.Type(), Nullable: true}
	listed := 0
	if keys, ok := args[len(args)-1].(*expr.Literal); ok {
		listed = len(keys.Elements())
	}
	switch name {
	case expr.DictionaryEncode:
		out.maxKeys = min(field.Type.Index.MaxIndex()+1, anyKeys)
	case expr.SetKeys:
		out.maxKeys = listed
		field.Type = holding(args[0].Type(), listed)
	case expr.AddKeys, expr.RemoveKeys, expr.RemoveUnusedKeys:
		keys, err := maxKeys(r, args[0])
		if err != nil {
			return Call{}, err
		}
		if name == expr.AddKeys {
			keys = min(keys+listed, anyKeys)
		}
		out.maxKeys, field.Type = keys, holding(args[0].Type(), keys)
	case expr.ExtractListElement:
		field.Metadata = args[0].Type().Fields[0].Metadata
	case expr.StructField:
		field.Metadata = args[0].Type().Fields[Constant(args[1])].Metadata
	}
	out.Output = []types.Field{field}
	return out, nil
}

// Constant returns the value of e, which is an integer literal that fits an int.
func Constant(e expr.Expr) int {
	literal, _ := e.(*expr.Literal)
	return int(literal.Int().Int64())
}

// IsLiteral reports whether e is a literal.
func IsLiteral(e expr.Expr) bool {
	_, ok := e.(*expr.Literal)
	return ok
}
