package ir

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// JoinKind says which rows and columns a Join returns.
type JoinKind uint8

// The kinds of join.
const (
	// Inner, Left, Right and Full return the left and then the right columns.
	Inner JoinKind = iota
	Left
	Right
	Full
	// LeftSemi and LeftAnti return the left rows that have a match, or have none.
	LeftSemi
	LeftAnti
	// RightSemi and RightAnti do the same for the right rows.
	RightSemi
	RightAnti
	// LeftSingle is Left, but fails if a left row has a second match.
	LeftSingle
	// LeftMark returns each left row, and then whether it has a match.
	LeftMark
)

// Join pairs the rows whose keys are equal and whose Residual is true. Right is
// the side that is built into a table, and Left streams past it. With no keys
// it tries every pair. The order of its rows is unspecified.
type Join struct {
	Left, Right Rel
	Kind        JoinKind
	// LeftKeys and RightKeys each read their own side. A pair has one type, but
	// either may be a dictionary of it.
	LeftKeys, RightKeys []expr.Expr
	// NullsMatch says for each key whether null equals null.
	NullsMatch []bool
	// Residual reads the left and then the right columns. It may be nil.
	Residual expr.Expr
	// NullAware makes the last key of a LeftMark or LeftAnti an IN comparison.
	// With no match the mark is then null, and LeftAnti drops the row, if some
	// right row meets the other keys and Residual while its last key or that of
	// the left row is null.
	NullAware bool

	// A chain of joins would otherwise list its columns again at every level.
	shape  joinShape
	fields []types.Field
}

// joinShape is all that a join's fields depend on.
type joinShape struct {
	left, right Rel
	kind        JoinKind
	nullAware   bool
}

func (r *Join) currentShape() joinShape { return joinShape{r.Left, r.Right, r.Kind, r.NullAware} }

// remember keeps the fields of a join that is being built.
func (r *Join) remember() *Join {
	r.fields = slices.Clip(r.Fields())
	r.shape = r.currentShape()
	return r
}

// NewJoin splits a condition over the left and then the right columns into keys
// and a residual. It may be nil, and may call no whole-column function.
func NewJoin(left, right Rel, kind JoinKind, condition expr.Expr) (*Join, error) {
	j := (&Join{Left: left, Right: right, Kind: kind}).remember()
	if condition == nil {
		return j, nil
	}
	if expr.NeedsWholeColumn(condition) {
		return nil, fmt.Errorf("%w: a whole-column function in the join condition %.200s", types.ErrUnsupported, condition)
	}
	condition, err := AsCondition(condition)
	if err != nil {
		return nil, err
	}
	var rest []expr.Expr
	width := len(left.Fields())
	for _, c := range expr.Conjuncts(condition) {
		if literal, ok := c.(*expr.Literal); (!ok || !literal.Bool()) && !j.addKey(c, width) {
			rest = append(rest, c)
		}
	}
	j.Residual, err = expr.And(rest...)
	return j, err
}

// addKey takes an equality between the two sides for a key, and reports whether it did.
func (r *Join) addKey(condition expr.Expr, width int) bool {
	x, y, nullsMatch, ok := Equated(condition)
	if !ok {
		return false
	}
	a, b := expr.Columns(x), expr.Columns(y)
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	if a[0] >= width {
		x, y, a, b = y, x, b, a
	}
	if a[len(a)-1] >= width || b[0] < width {
		return false
	}
	y, err := expr.Shift(y, -width)
	if err != nil {
		return false
	}
	// A value that the common type cannot hold equals nothing on the other side.
	left, right, err := SameTyped(x, y, expr.CastNull)
	if err != nil || nullsMatch && (makesNulls(x, left) || makesNulls(y, right)) {
		return false
	}
	r.LeftKeys, r.RightKeys, r.NullsMatch = append(r.LeftKeys, left), append(r.RightKeys, right), append(r.NullsMatch, nullsMatch)
	return true
}

func makesNulls(before, after expr.Expr) bool {
	cast, ok := after.(*expr.Call)
	return ok && after != before && cast.NullableWhen(func(int) bool { return false })
}

// Equated returns the operands of a call of equal or is_not_distinct_from.
func Equated(e expr.Expr) (x, y expr.Expr, nullsMatch, ok bool) {
	call, ok := e.(*expr.Call)
	if !ok {
		return nil, nil, false, false
	}
	if nullsMatch = call.Function().Name == "is_not_distinct_from"; !nullsMatch && call.Function().Name != "equal" {
		return nil, nil, false, false
	}
	return call.Args()[0], call.Args()[1], nullsMatch, true
}

// SameTyped brings x and y to their common type, as the two sides of a key. The
// mode applies only where that type cannot hold every value.
func SameTyped(x, y expr.Expr, mode expr.CastMode) (_, _ expr.Expr, err error) {
	t, err := expr.CommonType(x.Type(), y.Type())
	if err != nil {
		return nil, nil, err
	}
	if t.ID == types.Empty {
		t = boolean
	}
	pair := []expr.Expr{x, y}
	for i, e := range pair {
		if pair[i], err = expr.Coerce(e, t, expr.CastError); err == nil && pair[i] != e {
			if cast, ok := pair[i].(*expr.Call); ok && cast.Code().Raises {
				pair[i], err = expr.Coerce(e, t, mode)
			}
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return pair[0], pair[1], nil
}

// WithIn returns a LeftMark or LeftAnti with one more key, the comparison of an
// IN. value reads the left side, and candidate the right.
func (r *Join) WithIn(value, candidate expr.Expr) (*Join, error) {
	value, candidate, err := SameTyped(value, candidate, expr.CastError)
	if err != nil {
		return nil, err
	}
	out := *r
	out.LeftKeys, out.RightKeys = append(slices.Clip(r.LeftKeys), value), append(slices.Clip(r.RightKeys), candidate)
	out.NullsMatch = append(slices.Clip(r.NullsMatch), false)
	out.NullAware = value.Nullable() || candidate.Nullable()
	return out.remember(), nil
}

// Condition returns the keys and the residual as one condition over the left
// and then the right columns, or nil if there is none. It leaves out the last
// key of a NullAware join.
func (r *Join) Condition() (expr.Expr, error) {
	var conjuncts []expr.Expr
	width := len(r.Left.Fields())
	for i, left := range r.LeftKeys {
		if r.NullAware && i == len(r.LeftKeys)-1 {
			break
		}
		right, err := expr.Shift(r.RightKeys[i], width)
		if err != nil {
			return nil, err
		}
		equality, err := Equate(left, right, r.NullsMatch[i])
		if err != nil {
			return nil, err
		}
		conjuncts = append(conjuncts, equality)
	}
	if r.Residual != nil {
		conjuncts = append(conjuncts, expr.Conjuncts(r.Residual)...)
	}
	return expr.And(conjuncts...)
}

// Equate is the reverse of Equated.
func Equate(x, y expr.Expr, nullsMatch bool) (expr.Expr, error) {
	if nullsMatch {
		return expr.NewCall("is_not_distinct_from", []expr.Expr{x, y})
	}
	return expr.NewCall("equal", []expr.Expr{x, y})
}

// Nullable returns fields as the side of an outer join that may be missing has them.
func Nullable(fields []types.Field) []types.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Nullable = true
	}
	return fields
}

// Fields implements Rel.
func (r *Join) Fields() []types.Field {
	if r.shape == r.currentShape() {
		return r.fields
	}
	switch r.Kind {
	case LeftSemi, LeftAnti:
		return r.Left.Fields()
	case RightSemi, RightAnti:
		return r.Right.Fields()
	case LeftMark:
		return append(slices.Clip(r.Left.Fields()), types.Field{Name: "mark", Type: boolean, Nullable: r.NullAware})
	case Left, LeftSingle:
		return slices.Concat(r.Left.Fields(), Nullable(r.Right.Fields()))
	case Right:
		return slices.Concat(Nullable(r.Left.Fields()), r.Right.Fields())
	case Full:
		return Nullable(slices.Concat(r.Left.Fields(), r.Right.Fields()))
	default:
		return slices.Concat(r.Left.Fields(), r.Right.Fields())
	}
}

// Inputs implements Rel.
func (r *Join) Inputs() []Rel { return []Rel{r.Left, r.Right} }

// WithInputs implements Rel.
func (r *Join) WithInputs(in []Rel) Rel {
	out := *r
	out.Left, out.Right = in[0], in[1]
	return out.remember()
}
