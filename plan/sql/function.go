package sql

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// function is a scalar function whose name, types or meaning in PostgreSQL are not those of the function table.
type function struct {
	// kinds has a letter for each argument, which says what it asks of an open value:
	// text, integer, number, a number to round, a float (to which any number is cast),
	// date or time, an interval (v), a position or a pattern, or any.
	// Those that must be given are in upper case, and after a + the last one repeats.
	kinds string
	bind  func(s *scope, args []expr.Expr) expr.Expr
	// numeric says that PostgreSQL has no form of it that gives an integer, and passes that its result is numeric if an argument is.
	numeric, passes bool
	// overloaded says that its float stands for a numeric, if an argument is one or a decimal.
	overloaded bool
}

// as calls a function of the table with the same arguments.
func as(name, kinds string, options ...expr.Option) function {
	return function{kinds: kinds, bind: func(_ *scope, args []expr.Expr) expr.Expr { return callWith(name, args, options...) }}
}

func (f function) asNumeric() function {
	f.numeric = true
	return f
}

func (f function) passing() function {
	f.passes = true
	return f
}

func fixed(l *expr.Literal) function {
	return function{bind: func(*scope, []expr.Expr) expr.Expr { return l }}
}

var (
	inDomain = option("on_domain_error", "ERROR")
	notZero  = option("on_log_zero", "ERROR")
)

var functions = func() map[string]function {
	all := map[string]function{
		"version": fixed(textLiteral(Version)), "current_schema": fixed(textLiteral(PublicSchema)), "current_database": fixed(textLiteral(Database)),
		"current_setting": {kinds: "T", bind: func(_ *scope, args []expr.Expr) expr.Expr { return setting(textOf(args[0], "a setting", "timezone")) }},
		"pg_typeof":       {kinds: "A", bind: func(_ *scope, args []expr.Expr) expr.Expr { return textLiteral(TypeName(args[0].Type())) }},

		"pi": fixed(expr.Float64(math.Pi)), "abs": as("abs", "N").passing(), "mod": {kinds: "II", bind: remainder, passes: true},
		"sign": as("sign", "N").asNumeric(), "ceil": as("ceil", "N").asNumeric(), "ceiling": as("ceil", "N").asNumeric(), "floor": as("floor", "N").asNumeric(),
		"round": rounding("round"), "trunc": rounding("trunc"), "div": {kinds: "NN", bind: wholeQuotient, numeric: true},
		"power": {kinds: "FF", bind: power}, "pow": {kinds: "FF", bind: power}, "factorial": {kinds: "I", bind: factorial},
		"sqrt": as("sqrt", "F", inDomain), "asin": as("asin", "F", inDomain), "acos": as("acos", "F", inDomain),
		"acosh": as("acosh", "F", inDomain), "atanh": as("atanh", "F", inDomain), "atan2": as("atan2", "FF"),
		"ln": as("ln", "F", inDomain, notZero), "log": as("log", "Ff", inDomain, notZero),
		"log10": as("log10", "F", inDomain, notZero), "log2": as("log2", "F", inDomain, notZero),
		"cot": {kinds: "F", bind: func(_ *scope, args []expr.Expr) expr.Expr {
			return call("divide", expr.Float64(1), call("tan", args[0]))
		}},
		"bitwise_and": as("bitwise_and", "II"), "bitwise_or": as("bitwise_or", "II"), "bitwise_xor": as("bitwise_xor", "II"),
		"shift_left": as("shift_left", "II"), "shift_right": as("shift_right", "II"),
		"num_nulls": counting("is_null"), "num_nonnulls": counting("is_not_null"),
	}
	for name := range strings.FieldsSeq("cbrt exp sin cos tan sinh cosh tanh atan asinh radians degrees") {
		all[name] = as(name, "F")
	}
	for name := range strings.FieldsSeq("power pow sqrt exp ln log log10") {
		f := all[name]
		f.overloaded = true
		all[name] = f
	}
	maps.Copy(all, stringFunctions)
	maps.Copy(all, timeFunctions)
	return all
}()

// missingFunctions have a name that the function table gives another meaning, or are often asked for.
var missingFunctions = map[string]string{
	"regexp_matches": "use regexp_like, regexp_substr or regexp_match_substring_all",
	"regexp_match":   "use regexp_substr", "string_to_array": "use split_part or regexp_split_to_array", "array_agg": "use string_agg",
	"age":    "subtract the times, which gives days and time",
	"unnest": "use a subscript or extract_list_element",
}

func (s *scope) function(n *pg.FuncCall) value {
	name := strings.ToLower(builtIn(n.GetFuncname()))
	if advice, ok := missingFunctions[name]; ok {
		unsupported("the function %s; %s", name, advice)
	}
	if name == "make_interval" {
		return value{Expr: s.makeInterval(n).Expr, name: name}
	}
	entry, err := expr.Lookup(cmp.Or(map[string]string{percentileDisc: expr.Quantile}[name], name))
	if _, ok := functions[name]; !ok && (err != nil || strings.Contains(name, ":")) {
		if _, ok := tableOperators[name]; ok || name == "generate_series" {
			invalid("%s gives a table, and belongs in FROM", name)
		}
		unsupported("the function %.200q%s", name, suggest(name, functionNames()))
	}
	var v value
	switch overRows := err == nil && (entry.Aggregate || entry.Windowed); {
	case name == percentileDisc && n.GetOver() != nil:
		unsupported("%s with OVER", name)
	case overRows && n.GetOver() != nil:
		v = s.window(entry, n)
	case overRows && entry.Windowed:
		invalid("%s needs an OVER clause", name)
	case overRows:
		v = s.aggregate(name, n)
	default:
		only(n, "funcname", "args", "funcformat")
		args, options := s.arguments(n)
		v = s.apply(name, args, options...)
	}
	v.name = name
	return v
}

func functionNames() []string {
	names := slices.Sorted(maps.Keys(functions))
	for _, family := range expr.Families() {
		names = append(names, ir.Each(family.Functions, func(f *expr.Function) string { return f.Name })...)
	}
	return names
}

// apply calls a scalar function. With options it is that of the table, whatever PostgreSQL means by the name.
func (s *scope) apply(name string, args []value, options ...expr.Option) value {
	f, ok := functions[name]
	if !ok || len(options) > 0 {
		entry := must(expr.Lookup(name))
		return s.counted(value{Expr: callWith(name, s.tableArguments(entry, args), options...), numeric: entry.Name == "coalesce" && anyNumeric(args...)})
	}
	kinds, repeats := strings.CutSuffix(f.kinds, "+")
	if least := len(strings.TrimRight(kinds, "tinfda")); len(args) < least || len(args) > len(kinds) && !repeats {
		invalid("%s does not take %d arguments", name, len(args))
	}
	exprs := make([]expr.Expr, len(args))
	for i, arg := range args {
		exprs[i] = s.argument(arg, strings.ToLower(kinds)[min(i, len(kinds)-1)])
	}
	v := value{Expr: f.bind(s, exprs), numeric: f.passes && anyNumeric(args...)}
	if f.numeric && len(args) == 1 && valueType(exprs[0]).IsInteger() && !args[0].numeric {
		v.Expr = s.cast(v.Expr, float64Type) // PostgreSQL rounds no integers, and takes them for floats.
	} else if f.numeric {
		v.numeric = !valueType(v).IsFloatingPoint() || anyNumeric(args...) || name == "extract"
	}
	if f.overloaded {
		v.numeric = anyNumeric(ir.Each(args, func(arg value) value {
			arg.numeric = arg.numeric || valueType(arg).IsFixedPoint()
			return arg
		})...)
	}
	return s.counted(v)
}

// counters are the functions of the table that give a length or a position.
var counters = []string{"char_length", "octet_length", "bit_length", "strpos", "regexp_strpos", "regexp_count_substring"}

// counted makes an integer of a length or a position.
func (s *scope) counted(v value) value {
	if c, ok := v.Expr.(*expr.Call); ok && slices.Contains(counters, c.Function().Name) {
		return s.narrowed(c)
	}
	return v
}

var kindTypes = map[byte]types.DataType{'t': textType, 'i': int32Type, 'n': float64Type, 'r': float64Type, 'f': float64Type, 'd': timestampType, 'v': durationType}

func (s *scope) argument(v value, kind byte) expr.Expr {
	if kind == 'p' && s.Describe && v.open != nil && v.open.parameter > 0 {
		kind = 'i'
	}
	if kind == 'r' {
		v = s.exactly(v, freeNumericType)
	}
	e := s.as(v, kindTypes[kind])
	if kind == 'f' && valueType(e).IsNumber() {
		return s.cast(e, float64Type)
	}
	return e
}

// tableArguments types the arguments of a function of the table, by the words of its signature.
func (s *scope) tableArguments(f *expr.Function, args []value) []expr.Expr {
	signature := strings.Split(f.Signature, ",")
	if strings.Contains(signature[0], "any") {
		return s.alike(args)
	}
	exprs := make([]expr.Expr, len(args))
	for i, arg := range args {
		switch word := signature[min(i, len(signature)-1)]; {
		case strings.Contains(word, "list literal") && i > 0:
			keys := must(expr.NewList(plain(exprs[0].Type()), nil))
			exprs[i] = s.constant(arg, "a list of keys", keys)
		case strings.Contains(word, "boolean"):
			exprs[i] = s.as(arg, booleanType)
		case strings.Contains(word, "integer"):
			exprs[i] = s.argument(arg, 'i')
		case strings.Contains(word, "number"):
			exprs[i] = s.argument(arg, 'n')
		case strings.Contains(word, "time"):
			exprs[i] = s.argument(arg, 'd')
		default:
			exprs[i] = s.typed(arg)
		}
	}
	return exprs
}

// textOf returns the text of an argument that must be a literal, or for a null the given one.
func textOf(e expr.Expr, what, ifNull string) string {
	l, ok := e.(*expr.Literal)
	if !ok || !l.Type().IsText() {
		unsupported("%s that is not a constant string", what)
	}
	if l.IsNull() {
		return ifNull
	}
	return l.Text()
}

func isNull(e expr.Expr) bool { return ir.IsLiteral(e) && e.Nullable() }

func remainder(_ *scope, args []expr.Expr) expr.Expr {
	return arithmetic("%", "modulus", args[0], args[1])
}

// rounding gives a decimal the scale that it was rounded to. A float's halves go to the even number.
func rounding(name string) function {
	return function{kinds: "Ri", numeric: true, bind: func(s *scope, args []expr.Expr) expr.Expr {
		t := valueType(args[0])
		if t.IsFloatingPoint() && name == "round" && len(args) == 1 {
			return callWith(name, args, option("rounding", "TIE_TO_EVEN"))
		}
		if t.IsInteger() && len(args) == 2 {
			t = must(expr.CommonType(t, decimalType(1, 0)))
			args[0] = s.cast(args[0], t)
		}
		e := call(name, args...)
		places, known := append(args, expr.Int32(0))[1].(*expr.Literal)
		if !t.IsFixedPoint() || !known || !places.Int().IsInt64() {
			return e
		}
		whole := max(e.Type().Precision-e.Type().Scale, 1)
		scale := int32(min(max(places.Int().Int64(), 0), int64(max(maxDigits-whole, e.Type().Scale))))
		return s.cast(e, decimalType(min(whole+scale, maxDigits), scale))
	}}
}

func wholeQuotient(_ *scope, args []expr.Expr) expr.Expr {
	if valueType(args[0]).IsInteger() && valueType(args[1]).IsInteger() {
		return call("divide", args...)
	}
	return call("floor", call("divide", call("subtract", args[0], call("modulus", args...)), args[1]))
}

func power(_ *scope, args []expr.Expr) expr.Expr {
	e := callWith("power", args, option("complex_number_result", "ERROR"))
	if l, ok := args[1].(*expr.Literal); ok && l.Float() >= 0 {
		return e
	}
	// Zero to a negative power divides by zero.
	return when(call("and", call("equal", args[0], expr.Float64(0)), call("lt", args[1], expr.Float64(0))), call("divide", e, args[0]), e)
}

func factorial(s *scope, args []expr.Expr) expr.Expr {
	if valueType(args[0]).IsInteger() {
		args[0] = s.cast(args[0], decimalType(maxDigits, 0))
	}
	return call("factorial", args...)
}

// counting counts the arguments that pass a test.
func counting(test string) function {
	return function{kinds: "A+", bind: func(s *scope, args []expr.Expr) expr.Expr {
		var total expr.Expr = expr.Int32(0)
		for _, arg := range args {
			total = call("add", total, s.cast(call(test, arg), int32Type))
		}
		return total
	}}
}

// keywordFunction binds those that are written without brackets, such as CURRENT_DATE.
func (s *scope) keywordFunction(n *pg.SQLValueFunction) value {
	name, hasPrecision := strings.CutSuffix(strings.ToLower(strings.TrimPrefix(n.GetOp().String(), "SVFOP_")), "_n")
	v := value{name: name}
	d := declared{name: "timestamp"}
	switch name {
	case "current_schema":
		v.Expr = textLiteral(PublicSchema)
		return v
	case "current_date":
		d.DataType = dateType
	case "current_timestamp":
		d.DataType = instantType
	case "localtimestamp":
		d.DataType = timestampType
	case "localtime", "current_time":
		d.DataType = timeType
	default: // The catalog, and the one role that every client has.
		v.Expr = textLiteral(Database)
		return v
	}
	if v.Expr = timeLiteral(s.clock(), d.DataType); hasPrecision {
		d.modify([]int32{n.GetTypmod()})
		v.Expr = s.cast(v.Expr, d.DataType)
	}
	return v
}
