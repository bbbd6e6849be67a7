// Package build makes the relations that both front ends need from those of the IR.
//
// Expressions may hold the stand-ins of plan/decorrelate, and what a Builder
// returns has their subqueries joined in. A Builder serves one plan, and counts
// its size. The package knows nothing of Substrait or SQL.
package build

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// The limits of a plan's relations: their number, and the sum of their widths.
const (
	MaxRelations = 1 << 14
	MaxColumns   = 1 << 20
)

// Builder builds the relations of one plan. The zero value is ready for use.
type Builder struct {
	decorrelate.Unnester
	relations, columns int // so far, against the limits
}

// Count charges a relation of some width to the limits.
func (b *Builder) Count(columns int) error {
	if b.relations++; b.relations > MaxRelations {
		return types.Invalidf("the plan has more than %d relations", MaxRelations)
	}
	if b.columns += columns; b.columns > MaxColumns {
		return types.Invalidf("the plan's relations have more than %d columns in all", MaxColumns)
	}
	return nil
}

// attach joins the subqueries in the expressions of r to input. It returns
// that, and r with expressions that read it.
func attach[R ir.Rel](b *Builder, input ir.Rel, r R) (ir.Rel, R, error) {
	input, exprs, err := b.Attach(input, ir.Exprs(r))
	if err != nil {
		return nil, r, err
	}
	out, err := ir.MapExprs(r, func(expr.Expr) (next expr.Expr, _ error) {
		next, exprs = exprs[0], exprs[1:]
		return next, nil
	})
	r, _ = out.(R)
	return input, r, err
}

// keepingOrder applies change, which may reorder the rows and add columns
// after its input's, and then restores any order that a sort had given them.
// Further columns may lie between the input's own and the new ones.
func keepingOrder(input ir.Rel, change func(ir.Rel) (ir.Rel, error)) (ir.Rel, error) {
	input, keys, err := decorrelate.Ordering(input)
	if err == nil {
		input, err = change(input)
	}
	if err != nil || len(keys) == 0 {
		return input, err
	}
	return ir.NewSort(input, keys, ir.NoLimit)
}

// Where keeps the rows of input that meet a condition, in any order that a sort had given them.
func (b *Builder) Where(input ir.Rel, condition expr.Expr) (ir.Rel, error) {
	if !b.Holds(condition) {
		return ir.NewFilter(input, condition)
	}
	rel, err := keepingOrder(input, func(r ir.Rel) (ir.Rel, error) { return b.Filter(r, condition) })
	if err != nil {
		return nil, err
	}
	return ir.Leading(rel, len(input.Fields())), nil
}

// Project computes a column from each expression, in any order that a sort had given the rows.
func (b *Builder) Project(input ir.Rel, exprs []expr.Expr) (_ *ir.Project, err error) {
	if slices.ContainsFunc(exprs, b.Holds) {
		input, err = keepingOrder(input, func(r ir.Rel) (_ ir.Rel, err error) {
			r, exprs, err = b.Attach(r, exprs)
			return r, err
		})
	}
	if err != nil {
		return nil, err
	}
	return ir.NewProject(input, exprs)
}
