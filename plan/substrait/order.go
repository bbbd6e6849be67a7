package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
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
				return key, types.Unsupportedf("a sort by a comparison function")
			}
			return key, types.Invalidf("the sort has no direction")
		}
		key.Expr, err = s.field("expr", f.GetExpr())
		return key, err
	})
}

func (s scope) sort(input ir.Rel, r *pb.SortRel) (ir.Rel, error) {
	if len(r.ProtoReflect().GetUnknown()) > 0 {
		return nil, types.Invalidf("a sort with the fields of a top_n")
	}
	keys, err := s.sortKeys(r.GetSorts())
	if err != nil {
		return nil, err
	}
	return s.builder.Sort(input, keys)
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
		return nil, types.Invalidf("unknown value %d of FetchMode", mode)
	}
	if fetchModes[mode] == withTies {
		return s.builder.NumberedFetch(input, keys, limits[0], limits[1], true)
	}
	if input, err = s.builder.Sort(input, keys); err != nil {
		return nil, err
	}
	return s.builder.Limit(input, limits[0], limits[1])
}

//nolint:staticcheck // The deprecated offset and count are what most producers write.
func (s scope) fetch(input ir.Rel, r *pb.FetchRel) (_ ir.Rel, err error) {
	if r.GetOffset() < 0 || r.GetCount() < ir.NoLimit {
		return nil, types.Invalidf("offset %d and count %d", r.GetOffset(), r.GetCount())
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
	return s.builder.Limit(input, offset, count)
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
	return nil, at(field, types.Invalidf("%.200s is not a number of rows", n))
}
