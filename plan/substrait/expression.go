package substrait

import (
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// scope lowers the expressions that read one relation's columns.
type scope struct {
	*lowerer
	columns []types.Field
}

func (l *lowerer) scope(input ir.Rel) scope { return scope{l, input.Fields()} }

// constant lowers an expression that must come to a literal.
func (l *lowerer) constant(e *pb.Expression) (*expr.Literal, error) {
	lowered, err := scope{lowerer: l}.expression(e)
	if err != nil {
		return nil, err
	}
	literal, ok := lowered.(*expr.Literal)
	if !ok {
		return nil, unsupported("%.200s where only a literal may stand", lowered)
	}
	return literal, nil
}

func (s scope) expression(e *pb.Expression) (out expr.Expr, err error) {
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
	default:
		return nil, refuse("root", r, "root_type")
	}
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

func (s scope) column(f *pb.Expression_ReferenceSegment_StructField) (expr.Expr, error) {
	if f == nil {
		return nil, invalid("a reference to a column starts with a struct_field")
	}
	i, err := position(f.GetField(), len(s.columns))
	if err != nil {
		return nil, err
	}
	return expr.NewColumn(i, s.columns[i]), nil
}

// call resolves a function by base name and actual argument types. The declared
// signature and output type are not read: producers get both wrong.
func (s scope) call(f *pb.Expression_ScalarFunction) (expr.Expr, error) {
	name, ok := s.functions[f.GetFunctionReference()]
	if !ok {
		return nil, invalid("function anchor %d is not declared", f.GetFunctionReference())
	}
	function, err := expr.Lookup(name)
	if err != nil {
		return nil, err
	}
	if name = function.Name; s.quirks.has(extremesSkipNulls) && (name == "least" || name == "greatest") {
		name += "_skip_null"
	}
	args, err := each("args", f.GetArgs(), s.expression) //nolint:staticcheck // The old form of the arguments.
	if err != nil {
		return nil, err
	}
	if len(f.GetArguments()) > 0 {
		args = nil
	}
	var options []expr.Option
	for i, argument := range f.GetArguments() {
		if argument.GetValue() == nil {
			option, err := s.optionArgument(function, argument, len(options))
			if err != nil {
				return nil, atItem("arguments", i, err)
			}
			options = append(options, option)
			continue
		}
		arg, err := s.field("value", argument.GetValue())
		if err != nil {
			return nil, atItem("arguments", i, err)
		}
		args = append(args, arg)
	}
	if name == expr.DictionaryEncode && len(args) == 2 {
		if index, ok := args[1].(*expr.Literal); ok && index.Type().ID == types.String {
			args, options = args[:1], append(options, expr.Option{Name: function.Options[0].Name, Values: []string{index.Text()}})
		}
	}
	if s.quirks.has(timesAsText) {
		if err := parseTimes(args); err != nil {
			return nil, err
		}
	}
	for _, option := range f.GetOptions() {
		options = append(options, expr.Option{Name: option.GetName(), Values: option.GetPreference()})
	}
	return expr.NewCall(name, args, options...)
}

// parseTimes casts the string literals among args to the type of a timestamp among them.
func parseTimes(args []expr.Expr) (err error) {
	time := slices.IndexFunc(args, func(e expr.Expr) bool { return e.Type().IsTimestamp() })
	for i, arg := range args {
		if _, ok := arg.(*expr.Literal); ok && time >= 0 && arg.Type().ID == types.String && err == nil {
			args[i], err = expr.NewCast(arg, args[time].Type(), expr.CastError)
		}
	}
	return err
}

// optionArgument reads a function's nth enum or type argument as its nth option.
func (s scope) optionArgument(f *expr.Function, argument *pb.FunctionArgument, n int) (expr.Option, error) {
	if argument.GetArgType() == nil || n >= len(f.Options) {
		return expr.Option{}, refuse("argument of "+f.Name, argument, "arg_type")
	}
	value := argument.GetEnum()
	if argument.GetType() != nil {
		t, err := s.dataType(argument.GetType(), 0)
		if err != nil {
			return expr.Option{}, at("type", err)
		}
		value = strings.ToUpper(t.String())
	}
	return expr.Option{Name: f.Options[n].Name, Values: []string{value}}, nil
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
	}
	if c.GetFailureBehavior() == pb.Expression_Cast_FAILURE_BEHAVIOR_RETURN_NULL {
		return expr.NewCast(input, to, expr.CastNull)
	}
	return expr.NewCast(input, to, expr.CastError)
}

func (s scope) ifThen(e *pb.Expression_IfThen) (expr.Expr, error) {
	branches, err := each("ifs", e.GetIfs(), func(clause *pb.Expression_IfThen_IfClause) (w expr.When, err error) {
		if w.If, err = s.field("if", clause.GetIf()); err == nil {
			w.Then, err = s.field("then", clause.GetThen())
		}
		return w, err
	})
	if err != nil {
		return nil, err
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
