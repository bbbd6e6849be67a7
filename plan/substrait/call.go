package substrait

import (
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// invocation is what the calls of all kinds of function have.
type invocation interface {
	GetFunctionReference() uint32
	GetArguments() []*pb.FunctionArgument
	GetOptions() []*pb.FunctionOption
}

type callParts struct {
	declared string // The base name in the plan.
	function *expr.Function
	args     []expr.Expr
	options  []expr.Option
}

func (l *lowerer) functionName(anchor uint32) (string, error) {
	name, ok := l.functions[anchor]
	if !ok {
		return "", types.Invalidf("function anchor %d is not declared", anchor)
	}
	return name, nil
}

// callParts finds a function by its base name, and lowers its arguments. The
// declared signature is not read: producers get it wrong.
func (s scope) callParts(f invocation) (c callParts, err error) {
	name, err := s.functionName(f.GetFunctionReference())
	if err != nil {
		return c, err
	}
	if c.function, err = expr.Lookup(name); err != nil {
		return c, err
	}
	c.declared, _, _ = strings.Cut(strings.ToLower(name), ":")
	if old, ok := f.(interface{ GetArgs() []*pb.Expression }); ok && len(f.GetArguments()) == 0 {
		if c.args, err = each("args", old.GetArgs(), s.expression); err != nil {
			return c, err
		}
	}
	for i, argument := range f.GetArguments() {
		if err := s.argument(&c, argument); err != nil {
			return c, atItem("arguments", i, err)
		}
	}
	for _, option := range f.GetOptions() {
		c.options = append(c.options, expr.Option{Name: option.GetName(), Values: option.GetPreference()})
	}
	return c, nil
}

// argument adds a value to c's arguments. The nth enum or type is its nth
// option, except that an aggregate finds the option by the value.
func (s scope) argument(c *callParts, argument *pb.FunctionArgument) error {
	if argument.GetValue() != nil {
		arg, err := s.field("value", argument.GetValue())
		c.args = append(c.args, arg)
		return err
	}
	if argument.GetArgType() == nil || len(c.options) >= len(c.function.Options) {
		return refuse("argument of "+c.function.Name, argument, "arg_type")
	}
	option := expr.Option{Values: []string{argument.GetEnum()}}
	if argument.GetType() != nil {
		t, err := s.dataType(argument.GetType(), 0)
		if err != nil {
			return at("type", err)
		}
		option.Values[0] = strings.ToUpper(t.String())
	}
	if !c.function.Aggregate {
		option.Name = c.function.Options[len(c.options)].Name
	}
	c.options = append(c.options, option)
	return nil
}

// call resolves a scalar function by its actual argument types, and not by the
// output type that is declared.
func (s scope) call(f *pb.Expression_ScalarFunction) (expr.Expr, error) {
	if split := s.splitInterval(f); split != nil {
		return s.call(split)
	}
	if access, ok := accessors[s.functions[f.GetFunctionReference()]]; ok && s.quirks.has(callsAccessors) && len(f.GetOptions()) == 0 {
		args, err := each("arguments", f.GetArguments(), func(a *pb.FunctionArgument) (expr.Expr, error) { return s.field("value", a.GetValue()) })
		if err != nil {
			return nil, err
		}
		return access(args)
	}
	c, err := s.callParts(f)
	if err != nil {
		return nil, err
	}
	if c.function.Name == expr.DictionaryEncode && len(c.args) == 2 {
		if index, ok := c.args[1].(*expr.Literal); ok && index.Type().ID == types.String {
			c.args, c.options = c.args[:1], append(c.options, expr.Option{Name: c.function.Options[0].Name, Values: []string{index.Text()}})
		}
	}
	name, err := s.quirks.adapt(&c)
	if err != nil {
		return nil, err
	}
	return expr.NewCall(name, c.args, c.options...)
}

// splitInterval rewrites the sum or difference of a time and a compound
// interval as two calls, months first. It returns nil for any other call.
func (l *lowerer) splitInterval(f *pb.Expression_ScalarFunction) *pb.Expression_ScalarFunction {
	arguments := f.GetArguments()
	i := slices.IndexFunc(arguments, func(a *pb.FunctionArgument) bool { return isMixed(a.GetValue().GetLiteral().GetIntervalCompound()) })
	if i < 0 || i > 1 || len(arguments) < 2 {
		return nil
	}
	function, err := expr.Lookup(l.functions[f.GetFunctionReference()])
	if err != nil || function.Name != "add" && (function.Name != "subtract" || i == 0) {
		return nil
	}
	compound := arguments[i].GetValue().GetLiteral().GetIntervalCompound()
	value := func(e *pb.Expression) *pb.FunctionArgument {
		return &pb.FunctionArgument{ArgType: &pb.FunctionArgument_Value{Value: e}}
	}
	step := func(time *pb.FunctionArgument, part *pb.Expression_Literal_IntervalCompound, rest []*pb.FunctionArgument) *pb.Expression_ScalarFunction {
		literal := &pb.Expression_Literal{LiteralType: &pb.Expression_Literal_IntervalCompound_{IntervalCompound: part}}
		return &pb.Expression_ScalarFunction{
			FunctionReference: f.GetFunctionReference(), Options: f.GetOptions(),
			Arguments: append([]*pb.FunctionArgument{time, value(&pb.Expression{RexType: &pb.Expression_Literal_{Literal: literal}})}, rest...),
		}
	}
	months := step(arguments[1-i], &pb.Expression_Literal_IntervalCompound{IntervalYearToMonth: compound.GetIntervalYearToMonth()}, arguments[2:])
	return step(value(&pb.Expression{RexType: &pb.Expression_ScalarFunction_{ScalarFunction: months}}),
		&pb.Expression_Literal_IntervalCompound{IntervalDayToSecond: compound.GetIntervalDayToSecond()}, nil)
}
