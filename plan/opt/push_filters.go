package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	// maxPushed bounds the nodes of the conditions that move together, which
	// leaves them room to grow within the limit of an expression.
	maxPushed = expr.MaxSize / 2
	// maxGrowth bounds the nodes that a condition gains by passing one relation.
	maxGrowth = 200
)

// pushFilters moves each conjunct as far down as it can go. A conjunct that can
// fail passes a relation only together with all the others, which may be what
// guards it, and only if it then meets the same values as before.
func pushFilters(p *pass, plan ir.Rel) ir.Rel { return p.push(plan, nil) }

// push returns the rows of r that meet the conditions.
func (p *pass) push(r ir.Rel, conditions []expr.Expr) ir.Rel {
	if p.isShared(r) || totalSize(conditions) > maxPushed {
		return p.filter(p.once(r, func() ir.Rel { return p.pushInto(r, nil) }), conditions)
	}
	return p.pushInto(r, conditions)
}

func (p *pass) pushInto(r ir.Rel, conditions []expr.Expr) ir.Rel {
	// passes is the test of a column that a condition may read to get beneath r.
	passes := func(int) bool { return true }
	var values []expr.Expr // What the columns of r are beneath it, if they differ.
	switch r := r.(type) {
	case *ir.Filter:
		own := expr.Conjuncts(r.Condition)
		if totalSize(own)+totalSize(conditions) > maxPushed {
			return p.filter(p.push(r.Input, own), conditions)
		}
		return p.push(r.Input, including(own, conditions...))
	case *ir.Join:
		return p.pushIntoJoin(r, conditions)
	case *ir.Project:
		values = r.Exprs
	case *ir.Aggregate:
		values, passes = r.Keys, amongKeys(r, ir.Positions(len(r.Keys)))
	case *ir.Window:
		passes = amongKeys(r, bareColumns(r.Partition))
	case *ir.Compact:
		if passes = nil; isDistinct(r) && r.Keep != types.KeepNone {
			passes = amongKeys(r, r.Keys)
		}
	case *ir.Extend:
		inputWidth := width(r.Input)
		if passes = nil; all(r.Calls, worksOnRows) {
			passes = func(c int) bool { return c < inputWidth }
		}
	case *ir.Sort:
		if r.Limit != ir.NoLimit {
			passes = nil
		}
	case *ir.Union:
	default:
		passes = nil
	}
	beneath, above := divide(conditions, func(c expr.Expr) (expr.Expr, bool) {
		if passes == nil || !readsOnly(c, passes) {
			return c, false
		}
		if values == nil {
			return c, true
		}
		moved, ok := inline(c, values)
		return fold(moved, nil), ok && expr.Size(moved) <= expr.Size(c)+maxGrowth
	})
	return p.filter(mapInputs(r, func(input ir.Rel) ir.Rel { return p.push(input, beneath) }), above)
}

// divide returns the conjuncts of what move makes of the conditions that may move, and the other conditions.
func divide(conditions []expr.Expr, move func(expr.Expr) (expr.Expr, bool)) (moved, stay []expr.Expr) {
	forms, can := make([]expr.Expr, len(conditions)), make([]bool, len(conditions))
	for i, c := range conditions {
		forms[i], can[i] = move(c)
	}
	together := !slices.Contains(can, false)
	for i, c := range conditions {
		switch {
		case !can[i] || !together && expr.CanFail(c):
			stay = append(stay, c)
		case !isTruth(forms[i], true):
			moved = append(moved, expr.Conjuncts(forms[i])...)
		}
	}
	return moved, stay
}

// amongKeys returns the test of a column on which a condition keeps or drops
// whole groups of r, or nil if there are no keys. Floats will not do: a
// condition can tell 0 from -0, which are one key.
func amongKeys(r ir.Rel, keys []int) func(int) bool {
	if len(keys) == 0 {
		return nil
	}
	return func(c int) bool { return slices.Contains(keys, c) && !holdsFloats(r.Fields()[c].Type) }
}

func holdsFloats(t types.DataType) bool {
	return t.IsFloatingPoint() || slices.ContainsFunc(t.Fields, func(f types.Field) bool { return holdsFloats(f.Type) })
}

// worksOnRows reports whether a call's value on one row is the same whatever the other rows are.
func worksOnRows(call ir.Call) bool {
	return call.Name == expr.DictionaryDecode || call.Name == expr.StructField || call.Name == expr.ExtractListElement
}
