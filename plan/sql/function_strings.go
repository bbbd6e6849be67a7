package sql

import (
	regexpsyntax "regexp/syntax"
	"strings"
	"unicode/utf8"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

var stringFunctions = map[string]function{
	"length": {kinds: "T", bind: func(_ *scope, args []expr.Expr) expr.Expr {
		if valueType(args[0]).Binary {
			return call("octet_length", args...)
		}
		return call("char_length", args...)
	}},
	"substring": {kinds: "TPi", bind: substring}, "substr": {kinds: "TIi", bind: substring},
	"position": as("strpos", "TT"), "overlay": {kinds: "TTIi", bind: overlay},
	"concat": {kinds: "A+", bind: func(s *scope, args []expr.Expr) expr.Expr {
		return callWith("concat", ir.Each(args, s.printed), option("null_handling", "IGNORE_NULLS"))
	}},
	"concat_ws":  {kinds: "TA+", bind: func(s *scope, args []expr.Expr) expr.Expr { return call("concat_ws", ir.Each(args, s.printed)...) }},
	"chr":        {kinds: "I", bind: character},
	"convert_to": recoding(types.Binary()), "convert_from": recoding(textType),

	"regexp_like":  {kinds: "TTt", bind: func(_ *scope, args []expr.Expr) expr.Expr { return regexpCall("regexp_like", args, 2) }},
	"regexp_count": {kinds: "TTit", bind: func(_ *scope, args []expr.Expr) expr.Expr { return regexpCall("regexp_count_substring", args, 3) }},
	"regexp_instr": {kinds: "TTii", bind: func(_ *scope, args []expr.Expr) expr.Expr { return regexpCall("regexp_strpos", args, 4) }},
	"regexp_substr": {kinds: "TTiiti", bind: func(_ *scope, args []expr.Expr) expr.Expr {
		return regexpCall("regexp_match_substring", args, 4)
	}},
	"regexp_split_to_array": {kinds: "TTt", bind: func(_ *scope, args []expr.Expr) expr.Expr { return regexpCall("regexp_string_split", args, 2) }},
	"regexp_replace":        {kinds: "TTTait", bind: regexpReplace},
}

// printed is a value as text, in which a boolean is one letter.
func (s *scope) printed(e expr.Expr) expr.Expr {
	if valueType(e).IsBoolean() {
		return call("left", s.cast(e, textType), expr.Int32(1))
	}
	return s.cast(e, textType)
}

func substring(s *scope, args []expr.Expr) expr.Expr {
	if len(args) == 2 && valueType(args[1]).IsText() && !isNull(args[1]) {
		var group int32
		if parsed, err := regexpsyntax.Parse(textOf(regexpPattern(args[1], false), "a pattern", ""), regexpsyntax.Perl); err == nil && parsed.MaxCap() > 0 {
			group = 1
		}
		return regexpCall("regexp_match_substring", append(args, expr.Int32(1), expr.Int32(1), textLiteral(""), expr.Int32(group)), 4)
	}
	if ir.IsLiteral(args[1]) && valueType(args[1]).IsText() {
		args[1] = s.cast(args[1], int32Type)
	}
	if l, ok := args[1].(*expr.Literal); ok && l.Int().Sign() > 0 {
		return call("substring", args...)
	}
	return callWith("substring", args, option("negative_start", "LEFT_OF_BEGINNING"))
}

func character(_ *scope, args []expr.Expr) expr.Expr {
	code, ok := args[0].(*expr.Literal)
	switch {
	case !ok || !code.Type().IsInteger():
		unsupported("chr of other than a constant integer")
	case code.IsNull():
		return expr.Null(textType)
	case code.Int().Sign() <= 0 || code.Int().BitLen() > 31 || !utf8.ValidRune(rune(code.Int().Int64())):
		invalid("there is no character %s", code.Int())
	}
	return textLiteral(string(rune(code.Int().Int64())))
}

func overlay(s *scope, args []expr.Expr) expr.Expr {
	length := append(args, call("char_length", args[1]))[3]
	head := substring(s, []expr.Expr{args[0], expr.Int32(1), call("subtract", args[2], expr.Int32(1))})
	return call("str_concat", head, args[1], substring(s, []expr.Expr{args[0], call("add", args[2], length)}))
}

func recoding(to types.DataType) function {
	return function{kinds: "AT", bind: func(s *scope, args []expr.Expr) expr.Expr {
		if name := strings.ToUpper(textOf(args[1], "an encoding", "UTF8")); name != "UTF8" && name != "UTF-8" {
			unsupported("the encoding %.100q", name)
		}
		if ir.IsLiteral(args[0]) && !to.Binary {
			args[0] = s.cast(args[0], types.Binary())
		}
		if valueType(args[0]).ID != types.String {
			fail(types.ErrInvalidType, "%s has no encoding", TypeName(args[0].Type()))
		}
		return castOnDevice(args[0], to)
	}}
}
