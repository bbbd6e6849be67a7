package substrait

import (
	"math"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

func (s scope) sortKeys(sorts []*pb.SortField) ([]expr.SortKey, error) {
	return each("sorts", sorts, func(f *pb.SortField) (key expr.SortKey, err error) {
		switch f.GetDirection() {
		case pb.SortField_SORT_DIRECTION_ASC_NULLS_LAST, pb.SortField_SORT_DIRECTION_CLUSTERED:
		case pb.SortField_SORT_DIRECTION_ASC_NULLS_FIRST:
			key.NullsFirst = true
		case pb.SortField_SORT_DIRECTION_DESC_NULLS_LAST:
			key.Descending = true
		case pb.SortField_SORT_DIRECTION_DESC_NULLS_FIRST:
			key.Descending, key.NullsFirst = true, true
		default:
			if chosen(f, "sort_kind") == "comparison_function_reference" {
				return key, unsupported("a sort by a comparison function")
			}
			return key, invalid("the sort has no direction")
		}
		key.Expr, err = s.field("expr", f.GetExpr())
		return key, err
	})
}

func (s scope) sort(input ir.Rel, r *pb.SortRel) (ir.Rel, error) {
	if len(r.ProtoReflect().GetUnknown()) > 0 {
		return nil, invalid("a sort with the fields of a top_n")
	}
	keys, err := s.sortKeys(r.GetSorts())
	if err != nil {
		return nil, err
	}
	return s.sorted(input, keys)
}

func (l *lowerer) sorted(input ir.Rel, keys []expr.SortKey) (ir.Rel, error) {
	if len(keys) == 0 {
		return input, nil
	}
	wider, sort, err := attach(l, input, &ir.Sort{Keys: keys})
	if err == nil {
		wider, err = ir.NewSort(wider, sort.Keys, ir.NoLimit)
	}
	if err != nil {
		return nil, err
	}
	return ir.Leading(wider, len(input.Fields())), nil
}

func (s scope) topN(input ir.Rel, r *pb.SortRel) (ir.Rel, error) {
	keys, err := s.sortKeys(r.GetSorts())
	if err != nil {
		return nil, err
	}
	limits := [2]expr.Expr{}
	for i, f := range []foreignField{topNOffset, topNCount} {
		e, err := s.foreignExpression(r, f)
		if err == nil {
			limits[i], err = s.rowCount(f.name, e)
		}
		if err != nil {
			return nil, err
		}
	}
	mode, _ := topNMode.integer(r)
	if mode >= uint64(len(fetchModes)) {
		return nil, invalid("unknown value %d of FetchMode", mode)
	}
	if fetchModes[mode] == withTies {
		return s.numberedFetch(input, keys, limits[0], limits[1], true)
	}
	if input, err = s.sorted(input, keys); err != nil {
		return nil, err
	}
	return s.limited(input, limits[0], limits[1])
}

//nolint:staticcheck // The deprecated offset and count are what most producers write.
func (s scope) fetch(input ir.Rel, r *pb.FetchRel) (_ ir.Rel, err error) {
	if r.GetOffset() < 0 || r.GetCount() < ir.NoLimit {
		return nil, invalid("offset %d and count %d", r.GetOffset(), r.GetCount())
	}
	var offset, count expr.Expr = expr.Int64(r.GetOffset()), expr.Int64(r.GetCount())
	if e := r.GetOffsetExpr(); e != nil {
		if offset, err = s.rowCount("offset_expr", e); err != nil {
			return nil, err
		}
	}
	if e := r.GetCountExpr(); e != nil || r.GetCount() == ir.NoLimit || r.GetCountMode() == nil && !s.quirks.has(absentCountIsZero) {
		if count, err = s.rowCount("count_expr", e); err != nil {
			return nil, err
		}
	}
	return s.limited(input, offset, count)
}

// rowCount lowers an offset or a count, which reads no column. If absent it is null.
func (l *lowerer) rowCount(field string, e *pb.Expression) (expr.Expr, error) {
	if e == nil {
		return expr.Null(types.Of(types.Int64)), nil
	}
	n, err := scope{lowerer: l}.field(field, e)
	if err != nil {
		return nil, err
	}
	literal, isLiteral := n.(*expr.Literal)
	if isLiteral && literal.IsNull() || n.Type().IsIntegralNotBool() && (!isLiteral || literal.Int().IsInt64() && literal.Int().Sign() >= 0) {
		return n, nil
	}
	return nil, at(field, invalid("%.200s is not a number of rows", n))
}

// limited skips offset rows of input, or none for null, and keeps count, or all for null.
func (l *lowerer) limited(input ir.Rel, offset, count expr.Expr) (ir.Rel, error) {
	skipped, knownOffset := offset.(*expr.Literal)
	kept, knownCount := count.(*expr.Literal)
	if !knownOffset || !knownCount {
		wider, keys, err := decorrelate.Ordering(input)
		if err == nil {
			wider, err = l.numberedFetch(wider, keys, offset, count, false)
		}
		if err != nil {
			return nil, err
		}
		return ir.Leading(wider, len(input.Fields())), nil
	}
	fetch := &ir.Fetch{Input: input, Count: ir.NoLimit}
	if !skipped.IsNull() {
		fetch.Offset = skipped.Int().Int64()
	}
	if !kept.IsNull() {
		fetch.Count = kept.Int().Int64()
	}
	return fetch, nil
}

// numberedFetch is a sort and a fetch as a filter on the rows' numbers. That
// serves for limits that are known only at run time, and can keep the rows
// that tie with the last.
func (l *lowerer) numberedFetch(input ir.Rel, keys []expr.SortKey, offset, count expr.Expr, ties bool) (ir.Rel, error) {
	last := "row_number"
	if ties {
		last = "rank"
	}
	calls, err := each("mode", []string{"row_number", last}, func(name string) (*expr.Window, error) { return expr.NewWindow(name, nil, expr.Frame{}) })
	if err != nil {
		return nil, err
	}
	rel, err := l.window(input, &ir.Window{Order: keys, Calls: calls})
	if err != nil {
		return nil, err
	}
	numbers := ir.Columns(rel)[len(rel.Fields())-len(calls):]
	call := func(name string, args ...expr.Expr) (e expr.Expr) {
		if err == nil {
			e, err = expr.NewCall(name, args)
		}
		return e
	}
	rows := func(n expr.Expr, ifNull int64) expr.Expr {
		for _, id := range []types.ID{types.Uint64, types.Int64} { // The first cast fails on a negative number.
			if err == nil {
				n, err = expr.NewCast(n, types.Of(id), expr.CastError)
			}
		}
		return call("coalesce", n, expr.Int64(ifNull))
	}
	offset, count = rows(offset, 0), rows(count, math.MaxInt64)
	condition := call("and", call("gt", count, expr.Int64(0)), call("gt", numbers[0], offset), call("lte", call("subtract", numbers[1], offset), count))
	if err == nil {
		rel, err = l.unnester.Filter(rel, condition)
	}
	if err != nil {
		return nil, err
	}
	return ir.Leading(&ir.Sort{Input: rel, Keys: []expr.SortKey{{Expr: numbers[0]}}, Limit: ir.NoLimit}, len(input.Fields())), nil
}
