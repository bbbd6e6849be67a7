package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// scope lowers the expressions that read one relation's columns.
type scope struct {
	*lowerer
	columns []types.Field
	anchors []anchor
	// pending collects the window functions of a project. It is nil elsewhere.
	pending *[]*ir.Window
}

// scope returns the scope of input's columns, which go by the anchor of each of commons.
func (l *lowerer) scope(input ir.Rel, commons ...*pb.RelCommon) scope {
	s := scope{lowerer: l, columns: input.Fields()}
	for _, common := range commons {
		s = s.anchored(common, 0, len(s.columns))
	}
	return s
}

// constant lowers an expression that must come to a literal.
func (l *lowerer) constant(e *pb.Expression) (*expr.Literal, error) {
	lowered, err := scope{lowerer: l}.expression(e)
	if err != nil {
		return nil, err
	}
	literal, ok := lowered.(*expr.Literal)
	if !ok {
		return nil, types.Unsupportedf("%.200s where only a literal may stand", lowered)
	}
	return literal, nil
}

func (s scope) expression(e *pb.Expression) (out expr.Expr, err error) {
	defer s.ascend()
	if err := s.descend(); err != nil {
		return nil, err
	}
	switch x := e.GetRexType().(type) {
	case *pb.Expression_Literal_:
		out, err = s.literal(x.Literal)
	case *pb.Expression_Selection:
		out, err = s.reference(x.Selection)
	case *pb.Expression_ScalarFunction_:
		out, err = s.call(x.ScalarFunction)
	case *pb.Expression_Cast_:
		out, err = s.cast(x.Cast)
	case *pb.Expression_IfThen_:
		out, err = s.ifThen(x.IfThen)
	case *pb.Expression_SwitchExpression_:
		out, err = s.switchOn(x.SwitchExpression)
	case *pb.Expression_SingularOrList_:
		out, err = s.in(x.SingularOrList)
	case *pb.Expression_Nested_:
		out, err = s.nested(x.Nested)
	case *pb.Expression_MultiOrList_:
		out, err = s.multiIn(x.MultiOrList)
	case *pb.Expression_WindowFunction_:
		out, err = s.windowFunction(x.WindowFunction)
	case *pb.Expression_Subquery_:
		out, err = s.subquery(x.Subquery)
	case *pb.Expression_DynamicParameter:
		out, err = s.parameter(x.DynamicParameter)
	default:
		return nil, refuse("expression", e, "rex_type")
	}
	if err != nil {
		return nil, at(chosen(e, "rex_type"), err)
	}
	return out, nil
}

// field lowers the expression in the named field of a message.
func (s scope) field(name string, e *pb.Expression) (expr.Expr, error) {
	out, err := s.expression(e)
	return out, at(name, err)
}

func (s scope) reference(r *pb.Expression_FieldReference) (e expr.Expr, err error) {
	segment := r.GetDirectReference()
	if segment == nil {
		return nil, refuse("field reference", r, "reference_type")
	}
	switch root := r.GetRootType().(type) {
	case *pb.Expression_FieldReference_Expression:
		e, err = s.field("expression", root.Expression)
	case *pb.Expression_FieldReference_RootReference_, nil:
		e, err = s.column(segment.GetStructField())
		segment = segment.GetStructField().GetChild()
	case *pb.Expression_FieldReference_OuterReference_:
		return s.outerValue(root.OuterReference, segment.GetStructField())
	default:
		return nil, refuse("root", r, "root_type")
	}
	if err != nil {
		return nil, err
	}
	return inside(e, segment)
}

// inside follows a path into structs and lists.
func inside(e expr.Expr, segment *pb.Expression_ReferenceSegment) (_ expr.Expr, err error) {
	for segment != nil && err == nil {
		switch step := segment.GetReferenceType().(type) {
		case *pb.Expression_ReferenceSegment_StructField_:
			e, err = expr.NewField(e, int(step.StructField.GetField()))
			segment = step.StructField.GetChild()
		case *pb.Expression_ReferenceSegment_ListElement_:
			e, err = expr.NewCall(expr.ExtractListElement, []expr.Expr{e, expr.Int32(step.ListElement.GetOffset())})
			segment = step.ListElement.GetChild()
		default:
			err = refuse("reference segment", segment, "reference_type")
		}
	}
	return e, err
}

func columnPosition(f *pb.Expression_ReferenceSegment_StructField, n int) (int, error) {
	if f == nil {
		return 0, types.Invalidf("a reference to a column starts with a struct_field")
	}
	return build.Position(f.GetField(), n)
}

func (s scope) column(f *pb.Expression_ReferenceSegment_StructField) (expr.Expr, error) {
	i, err := columnPosition(f, len(s.columns))
	if err != nil {
		return nil, err
	}
	if s.reading&wideMarks != 0 && s.columns[i].Name == absentColumn {
		return nil, types.Invalidf("a mark join does not return column %d", i)
	}
	return expr.NewColumn(i, s.columns[i]), nil
}

func (s scope) cast(c *pb.Expression_Cast) (expr.Expr, error) {
	input, err := s.field("input", c.GetInput())
	if err != nil {
		return nil, err
	}
	to, err := s.dataType(c.GetType(), 0)
	if err != nil {
		return nil, at("type", err)
	}
	from := expr.ValueType(input.Type())
	switch {
	case from.IsNested() && standsFor(to, from) && to.Equal(from):
		return input, nil
	case to.TimeZone != "" && from.TimeZone != "":
		to.TimeZone = from.TimeZone // Substrait cannot name a zone.
	case s.quirks.has(castsTruncate) && to.IsIntegralNotBool() && (from.IsFloatingPoint() || from.IsFixedPoint()):
		if input, err = expr.NewCall("trunc", []expr.Expr{input}); err != nil {
			return nil, err
		}
	}
	if c.GetFailureBehavior() == pb.Expression_Cast_FAILURE_BEHAVIOR_RETURN_NULL {
		return expr.NewCast(input, to, expr.CastNull)
	}
	return expr.NewCast(input, to, expr.CastError)
}

// ifThen also reads DataFusion's CASE x WHEN y, whose first clause has x and no result.
func (s scope) ifThen(e *pb.Expression_IfThen) (expr.Expr, error) {
	var match expr.Expr
	branches, err := each("ifs", e.GetIfs(), func(clause *pb.Expression_IfThen_IfClause) (w expr.When, err error) {
		if w.If, err = s.field("if", clause.GetIf()); err != nil {
			return w, err
		}
		if match != nil {
			w.If, err = expr.NewCall("equal", []expr.Expr{match, w.If})
		} else if clause == e.GetIfs()[0] && clause.GetThen() == nil && len(e.GetIfs()) > 1 {
			match = w.If
			return w, nil
		}
		if err == nil {
			w.Then, err = s.field("then", clause.GetThen())
		}
		return w, err
	})
	if err != nil {
		return nil, err
	}
	if match != nil {
		branches = branches[1:]
	}
	return s.newCase(branches, e.GetElse())
}

func (s scope) switchOn(e *pb.Expression_SwitchExpression) (expr.Expr, error) {
	match, err := s.field("match", e.GetMatch())
	if err != nil {
		return nil, err
	}
	branches, err := each("ifs", e.GetIfs(), func(clause *pb.Expression_SwitchExpression_IfValue) (w expr.When, err error) {
		value, err := s.literal(clause.GetIf())
		if err != nil {
			return w, at("if", err)
		}
		if w.If, err = expr.NewCall("equal", []expr.Expr{match, value}); err == nil {
			w.Then, err = s.field("then", clause.GetThen())
		}
		return w, err
	})
	if err != nil {
		return nil, err
	}
	return s.newCase(branches, e.GetElse())
}

func (s scope) newCase(branches []expr.When, e *pb.Expression) (expr.Expr, error) {
	if e == nil {
		return expr.NewCase(branches, nil)
	}
	otherwise, err := s.field("else", e)
	if err != nil {
		return nil, err
	}
	return expr.NewCase(branches, otherwise)
}

func (s scope) in(e *pb.Expression_SingularOrList) (expr.Expr, error) {
	value, err := s.field("value", e.GetValue())
	if err != nil {
		return nil, err
	}
	options, err := each("options", e.GetOptions(), s.expression)
	if err != nil {
		return nil, err
	}
	return expr.NewIn(value, options)
}

// multiIn is an "or" of the options, each an "and" of equalities.
func (s scope) multiIn(e *pb.Expression_MultiOrList) (expr.Expr, error) {
	values, err := each("value", e.GetValue(), s.expression)
	if err != nil {
		return nil, err
	}
	options, err := each("options", e.GetOptions(), func(record *pb.Expression_MultiOrList_Record) (expr.Expr, error) {
		if len(record.GetFields()) != len(values) {
			return nil, types.Invalidf("%d fields for %d values", len(record.GetFields()), len(values))
		}
		equalities, err := each("fields", ir.Positions(len(values)), func(i int) (expr.Expr, error) {
			field, err := s.expression(record.GetFields()[i])
			if err != nil {
				return nil, err
			}
			return ir.Equate(values[i], field, false)
		})
		if err != nil {
			return nil, err
		}
		return expr.NewCall("and", equalities)
	})
	if err != nil {
		return nil, err
	}
	return expr.NewCall("or", options)
}

// nested lowers a list of literals, which is how some producers write a list literal.
func (s scope) nested(e *pb.Expression_Nested) (expr.Expr, error) {
	if e.GetList() == nil {
		return nil, refuse("constructor", e, "nested_type")
	}
	elements, err := each("list.values", e.GetList().GetValues(), s.constant)
	if err != nil {
		return nil, err
	}
	return listOf(elements)
}
