package substrait

import (
	"fmt"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// relation lowers r with its emit.
func (l *lowerer) relation(r *pb.Rel) (ir.Rel, error) {
	var (
		rel    ir.Rel
		common *pb.RelCommon
		err    error
	)
	switch r := r.GetRelType().(type) {
	case *pb.Rel_Read:
		common = r.Read.GetCommon()
		rel, err = l.read(r.Read)
	case *pb.Rel_Filter:
		common = r.Filter.GetCommon()
		rel, err = over(l, r.Filter, l.filter)
	case *pb.Rel_Project:
		common = r.Project.GetCommon()
		rel, err = over(l, r.Project, l.project)
	case *pb.Rel_Fetch:
		common = r.Fetch.GetCommon()
		rel, err = over(l, r.Fetch, l.fetch)
	case *pb.Rel_Aggregate:
		common = r.Aggregate.GetCommon()
		rel, err = over(l, r.Aggregate, l.aggregate)
	case *pb.Rel_ExtensionSingle:
		common = r.ExtensionSingle.GetCommon()
		rel, err = over(l, r.ExtensionSingle, tableOperator)
	}
	if rel == nil && err == nil {
		return nil, refuse("relation", r, "rel_type")
	}
	if err == nil {
		rel, err = l.emit(rel, common.GetEmit())
	}
	return rel, at(chosen(r, "rel_type"), err)
}

type hasInput interface{ GetInput() *pb.Rel }

func (l *lowerer) input(r hasInput) (ir.Rel, error) {
	input, err := l.relation(r.GetInput())
	return input, at("input", err)
}

// over lowers the one input of r, and then r over it.
func over[R hasInput](l *lowerer, r R, lower func(ir.Rel, R) (ir.Rel, error)) (ir.Rel, error) {
	input, err := l.input(r)
	if err != nil {
		return nil, err
	}
	return lower(input, r)
}

func (l *lowerer) emit(rel ir.Rel, emit *pb.RelCommon_Emit) (ir.Rel, error) {
	if l.columns += len(rel.Fields()) + len(emit.GetOutputMapping()); l.columns > MaxColumns {
		return nil, invalid("the plan's relations have more than %d columns in all", MaxColumns)
	}
	if emit == nil {
		return rel, nil
	}
	columns, err := positions("common.emit.output_mapping", emit.GetOutputMapping(), len(rel.Fields()))
	if err != nil {
		return nil, err
	}
	return ir.Pick(rel, columns), nil
}

// position checks a reference to one of n columns.
func position[T int32 | uint32](p T, n int) (int, error) {
	if p < 0 || int(p) >= n {
		return 0, fmt.Errorf("%w: %w: column %d of %d", types.ErrInvalidArgument, types.ErrOutOfRange, p, n)
	}
	return int(p), nil
}

func positions[T int32 | uint32](field string, list []T, n int) ([]int, error) {
	return each(field, list, func(p T) (int, error) { return position(p, n) })
}

func (l *lowerer) filter(input ir.Rel, r *pb.FilterRel) (ir.Rel, error) {
	rel, err := l.where(input, r.GetCondition())
	return rel, at("condition", err)
}

func (l *lowerer) where(input ir.Rel, e *pb.Expression) (ir.Rel, error) {
	condition, err := l.scope(input).expression(e)
	if err != nil {
		return nil, err
	}
	return ir.NewFilter(input, condition)
}

func (l *lowerer) project(input ir.Rel, r *pb.ProjectRel) (ir.Rel, error) {
	exprs, err := each("expressions", r.GetExpressions(), l.scope(input).expression)
	if err != nil {
		return nil, err
	}
	if r.GetCommon().GetEmit() != nil || !l.quirks.has(projectReplaces) {
		exprs = append(ir.Pick(input, ir.Positions(len(input.Fields()))).Exprs, exprs...)
	}
	return ir.NewProject(input, exprs)
}

//nolint:staticcheck // The deprecated offset and count are what most producers write.
func (l *lowerer) fetch(input ir.Rel, r *pb.FetchRel) (ir.Rel, error) {
	fetch := &ir.Fetch{Input: input, Offset: r.GetOffset(), Count: r.GetCount()}
	var err error
	if e := r.GetOffsetExpr(); e != nil {
		if fetch.Offset, err = l.rowCount(e, 0); err != nil {
			return nil, at("offset_expr", err)
		}
	}
	if e := r.GetCountExpr(); e != nil {
		if fetch.Count, err = l.rowCount(e, ir.NoLimit); err != nil {
			return nil, at("count_expr", err)
		}
	}
	if r.GetCountMode() == nil && !l.quirks.has(absentCountIsZero) {
		fetch.Count = ir.NoLimit
	}
	if fetch.Offset < 0 || fetch.Count < ir.NoLimit {
		return nil, invalid("offset %d and count %d", fetch.Offset, fetch.Count)
	}
	return fetch, nil
}

func (l *lowerer) rowCount(e *pb.Expression, ifNull int64) (int64, error) {
	n, err := l.constant(e)
	switch {
	case err != nil:
		return 0, err
	case n.IsNull():
		return ifNull, nil
	case !n.Type().IsIntegralNotBool() || !n.Int().IsInt64() || n.Int().Sign() < 0:
		return 0, invalid("%s is not a number of rows", n)
	}
	return n.Int().Int64(), nil
}

// aggregate lowers a grouping with no measures, which is a distinct.
func (l *lowerer) aggregate(input ir.Rel, r *pb.AggregateRel) (ir.Rel, error) {
	switch n := len(r.GetGroupings()); {
	case len(r.GetMeasures()) > 0:
		return nil, unsupported("aggregate relation with measures")
	case n > 1:
		return nil, unsupported("aggregate relation with %d grouping sets", n)
	case n == 0:
		return nil, invalid("an aggregate needs a grouping or a measure")
	}
	keys, err := l.groupingKeys(input, r)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return &ir.Values{Rows: 1}, nil // The empty grouping has one group, whatever the input.
	}
	project, err := ir.NewProject(input, keys)
	if err != nil {
		return nil, err
	}
	return &ir.Compact{Input: project, Op: ir.Distinct, Keys: ir.Positions(len(keys))}, nil
}

// groupingKeys reads the keys of the only grouping: from the relation's list,
// which the grouping refers to, or in the old form from the grouping itself.
func (l *lowerer) groupingKeys(input ir.Rel, r *pb.AggregateRel) ([]expr.Expr, error) {
	grouping, listed := r.GetGroupings()[0], r.GetGroupingExpressions()
	used, err := positions("expression_references", grouping.GetExpressionReferences(), len(listed))
	if err != nil {
		return nil, atItem("groupings", 0, err)
	}
	old := grouping.GetGroupingExpressions() //nolint:staticcheck // Most producers still write it.
	if len(used) == 0 && len(old) > 0 {
		keys, err := each("grouping_expressions", old, l.scope(input).expression)
		return keys, atItem("groupings", 0, err)
	}
	if slices.Sort(used); len(slices.Compact(used)) != len(listed) {
		return nil, invalid("a grouping expression is in no grouping")
	}
	return each("grouping_expressions", listed, l.scope(input).expression)
}
