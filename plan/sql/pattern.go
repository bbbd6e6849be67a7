package sql

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"warpflight/gpu/expr"
)

// dotAll makes a dot match a newline, as it does in PostgreSQL.
var dotAll = option("dotall", "DOTALL_ENABLED")

func matches(operator string, x, pattern expr.Expr) expr.Expr {
	function := "regexp_like"
	if strings.HasSuffix(operator, "*") {
		function = "regex_imatch"
	}
	return negatedIf(operator, callWith(function, []expr.Expr{x, regexpPattern(pattern, false)}, dotAll))
}

// regexpPattern rewrites a pattern, if it is a literal, in Go's syntax.
func regexpPattern(pattern expr.Expr, byLine bool) expr.Expr {
	l, ok := pattern.(*expr.Literal)
	if !ok || l.IsNull() || !l.Type().IsText() {
		return pattern
	}
	return textLiteral(patternToken.ReplaceAllStringFunc(l.Text(), func(token string) string {
		if len(token) == 1 || token[0] != '[' {
			return goEscape(token, "[%s]")
		}
		members, negated := strings.CutPrefix(token[1:], "^")
		members = escapeToken.ReplaceAllStringFunc(members, func(escape string) string { return goEscape(escape, "%s") })
		switch {
		case !negated:
			return "[" + members
		case !byLine:
			return "[^" + members
		case members[0] == ']' || members[0] == '-':
			return `[^\n\` + members
		}
		return `[^\n` + members
	}))
}

const escapeSyntax = `\\(?:x[[:xdigit:]]+|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`

var (
	escapeToken = regexp.MustCompile(`(?s)` + escapeSyntax)
	// patternToken is an escape, a bracket expression, the start of a group, a quantifier, or else a character.
	patternToken = regexp.MustCompile(`(?s)` + escapeSyntax + `|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\??|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.`)
	goEscapes    = map[string]string{`\y`: `\b`, `\Y`: `\B`, `\b`: `\x08`, `\B`: `\\`, `\Z`: `\z`, `\e`: `\x1b`}
)

// goEscape rewrites a token if it is an escape that means something else in Go. A class is put in the frame.
func goEscape(token, frame string) string {
	switch {
	case goEscapes[token] != "":
		return goEscapes[token]
	case token == `\s`: // Go's lacks the vertical tab.
		return fmt.Sprintf(frame, "[:space:]")
	case token == `\S`:
		return fmt.Sprintf(frame, "[:^space:]")
	case len(token) > 2 && token[0] == '\\' && strings.ContainsAny(token[1:2], "xuU"):
		return `\x{` + token[2:] + "}"
	}
	return token
}

// preferredMatch returns the match that PostgreSQL takes of those that begin leftmost. Alternatives prefer the
// longest, and a sequence what its first part does that has a preference. A quantifier outranks the group before it.
func preferredMatch(pattern string) expr.Option {
	open, closed := []string{""}, "" // The preferences of the open groups, and of one that has just ended.
	for _, token := range patternToken.FindAllString(pattern, -1) {
		if strings.ContainsAny(token[:1], "*+?") || token[0] == '{' && strings.Contains(token, ",") {
			if closed = "LONGEST"; strings.HasSuffix(token[1:], "?") {
				closed = "SHORTEST"
			}
		}
		last := len(open) - 1
		switch open[last], closed = cmp.Or(open[last], closed), ""; {
		case token[0] == '(':
			open = append(open, "")
		case token == ")" && last > 0:
			open, closed = open[:last], open[last]
		case token == "|":
			open[last] = "LONGEST"
		}
	}
	return option("match", cmp.Or(open[0], closed, "LONGEST"))
}

// similar is SIMILAR TO, whose arguments are the pattern and perhaps an escape character.
func (s *scope) similar(operator string, x value, args []value) expr.Expr {
	subject, pattern, escape := s.as(x, textType), s.constant(args[0], "a pattern", textLiteral("")), textLiteral(`\`)
	if len(args) > 1 {
		escape = s.constant(args[1], "an escape character", escape)
	}
	if pattern.IsNull() || escape.IsNull() {
		return expr.Null(booleanType)
	}
	var out strings.Builder
	escaped, inClass := false, false
	for _, r := range pattern.Text() {
		switch c := string(r); {
		case escaped:
			escaped = false
			out.WriteString(`\` + c)
		case c == escape.Text():
			escaped = true
		case c == `\` || !inClass && (r == '.' || r == '^' || r == '$'):
			out.WriteString(`\` + c)
		case r == '%' && !inClass:
			out.WriteString(".*")
		case r == '_' && !inClass:
			out.WriteString(".")
		default:
			inClass = r == '[' || inClass && r != ']'
			out.WriteString(c)
		}
	}
	return negatedIf(operator, callWith("regexp_full_match", []expr.Expr{subject, regexpPattern(textLiteral(out.String()), false)}, dotAll))
}

// regexpCall calls a function on a string and a pattern. The argument at flagsAt, if there is one, becomes options.
func regexpCall(name string, args []expr.Expr, flagsAt int) expr.Expr {
	args = slices.Clone(args)
	var flags string
	if flagsAt < len(args) {
		if flags = textOf(args[flagsAt], "a list of flags", ""); isNull(args[flagsAt]) {
			args[0] = expr.Null(textType)
		}
		args = slices.Delete(args, flagsAt, flagsAt+1)
	}
	if strings.Trim(flags, "icnms") != "" {
		unsupported("the flags %.100q", flags)
	}
	options := []expr.Option{dotAll}
	byLine := strings.LastIndexAny(flags, "nm") > strings.LastIndex(flags, "s")
	if byLine {
		options[0] = option("multiline", "MULTILINE_ENABLED")
	}
	if l, ok := args[1].(*expr.Literal); ok && name != "regexp_like" {
		options = append(options, preferredMatch(l.Text()))
	}
	args[1] = regexpPattern(args[1], byLine)
	if strings.LastIndex(flags, "i") > strings.LastIndex(flags, "c") {
		options = append(options, option("case_sensitivity", "CASE_INSENSITIVE"))
	}
	return callWith(name, args, options...)
}

// replacementEscapes leaves a backslash that starts no escape as it is.
var replacementEscapes = func() *strings.Replacer {
	pairs := []string{`\\`, `\\`, `\&`, `\0`}
	for group := '1'; group <= '9'; group++ {
		pairs = append(pairs, `\`+string(group), `\`+string(group))
	}
	return strings.NewReplacer(append(pairs, `\`, `\\`)...)
}()

// regexpReplace takes a start, an occurrence and flags, any of which may be left out.
func regexpReplace(_ *scope, args []expr.Expr) expr.Expr {
	var flags expr.Expr = textLiteral("")
	if last := len(args) - 1; last > 2 && valueType(args[last]).IsText() {
		flags, args = args[last], args[:last]
	}
	letters, occurrence := textOf(flags, "a list of flags", ""), expr.Int32(1)
	if strings.Contains(letters, "g") {
		flags, occurrence = textLiteral(strings.ReplaceAll(letters, "g", "")), expr.Int32(0)
	}
	if !isNull(args[2]) {
		args[2] = textLiteral(replacementEscapes.Replace(textOf(args[2], "a replacement", "")))
	}
	if len(args) > 5 {
		invalid("the last argument of regexp_replace is its flags")
	}
	return regexpCall("regexp_replace", slices.Concat(args, []expr.Expr{expr.Int32(1), occurrence}[len(args)-3:], []expr.Expr{flags}), 5)
}
