package sql

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// allPatterns are PostgreSQL's, each before those that it begins with. Any other letter stands for itself.
const allPatterns = `A\.[DM]\.|A[DM]|B\.C\.|BC|CC|DAY|DY|D{1,3}|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IY{0,3}|J|MI|MM|MONTH|MON|MS|` +
	`OF|P\.M\.|PM|Q|RM|S{4,5}|SS|TZ[HM]?|US|WW?|Y,YYY|Y{1,4}|FM|TM`

var (
	// formatToken is quoted text, a pattern with its prefix and suffix, or a character.
	formatToken = regexp.MustCompile(`(?s)"((?:\\.|[^"])*)"?|\\(")|(FM|fm)?(Day|Dy|Month|Mon|` +
		allPatterns + "|" + strings.ToLower(allPatterns) + `)(TH|th|SP)?|(.)`)

	numberCodes = map[string]string{
		"IYYY": "%G", "YYYY": "%Y", "YY": "%y", "MM": "%m", "DDD": "%j", "DD": "%d", "IW": "%V", "ID": "%u",
		"HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S",
	}
	otherCodes = map[string]string{"MONTH": "%B", "DAY": "%A", "MON": "%b", "DY": "%a", "AM": "%p", "PM": "%p", "US": "%f", "MS": "%f"}
)

// formatPart is a pattern of a template of to_char, or text.
type formatPart struct {
	// pattern is as it was written, and code is the nearest of strftime, if there is one.
	pattern, code string
	// bare is the prefix FM, which takes away padding.
	bare bool
}

func formatParts(template expr.Expr) (parts []formatPart) {
	text := textOf(template, "a format", "")
	for _, token := range formatToken.FindAllStringSubmatch(text, -1) {
		name := strings.ToUpper(token[4])
		part := formatPart{token[4], numberCodes[name] + otherCodes[name], token[3] != ""}
		switch {
		case name == "":
			part.code = strings.ReplaceAll(escapePattern.ReplaceAllString(token[1], "$1")+token[2]+token[6], "%", "%%")
		case token[5] != "" || part.code == "" && name != "Q" && name != "D":
			unsupported("the pattern %q in the format %.100q; plain text goes in double quotes", token[0], text)
		}
		parts = append(parts, part)
	}
	return parts
}

// toChar prints each run of parts that strftime has with one call of it.
func toChar(s *scope, args []expr.Expr) expr.Expr {
	if t := valueType(args[0]); !t.IsTimestamp() && !t.TimeOfDay {
		unsupported("to_char of %s", TypeName(t))
	}
	parts := formatParts(args[1])
	if len(parts) == 0 {
		return expr.Null(textType)
	}
	var pieces []expr.Expr
	var run strings.Builder
	endRun := func() {
		if run.Len() > 0 {
			pieces = append(pieces, call("strftime", args[0], textLiteral(run.String())))
		}
		run.Reset()
	}
	for _, part := range parts {
		if piece := s.printedApart(args[0], part); piece == nil {
			run.WriteString(part.code)
		} else {
			endRun()
			pieces = append(pieces, piece)
		}
	}
	if endRun(); len(pieces) == 0 {
		return call("strftime", args[0], textLiteral(""))
	}
	return connect("str_concat", pieces)
}

// printedApart prints a part of x, or returns nil if its code does that.
func (s *scope) printedApart(x expr.Expr, part formatPart) (piece expr.Expr) {
	const longestName = 9
	name := strings.ToUpper(part.pattern)
	coded := func() expr.Expr { return call("strftime", x, textLiteral(part.code)) }
	switch {
	case name == "Q":
		return s.cast(call("quarter", x), textType)
	case name == "D":
		return s.cast(call("add", call("date_part", textLiteral("dow"), x), expr.Int32(1)), textType)
	case name == "MS":
		return call("left", coded(), expr.Int32(3))
	case numberCodes[name] != "" && part.bare:
		return s.cast(s.cast(coded(), int64Type), textType)
	case otherCodes[name] == "" || name == "US":
		return nil
	case part.pattern == strings.ToLower(name):
		piece = call("lower", coded())
	case part.pattern == name && part.code != "%p":
		piece = call("upper", coded())
	}
	if (name == "MONTH" || name == "DAY") && !part.bare {
		return call("rpad", cmp.Or(piece, coded()), expr.Int32(longestName))
	}
	return piece
}

// readTime reads text by a template. Where strptime differs, the result is moved: a year of
// two digits lies from 1970 to 2069, and a missing one is 1 BC.
func (s *scope) readTime(function string, args []expr.Expr) expr.Expr {
	parts := formatParts(args[1])
	has := func(code string) bool {
		return slices.ContainsFunc(parts, func(p formatPart) bool { return p.code == code })
	}
	var format strings.Builder
	twelveHours := has("%p")
	for _, part := range parts {
		if part.pattern != "" && slices.Contains([]string{"", "%G", "%V", "%u"}, part.code) {
			unsupported("the pattern %q for reading a time", part.pattern)
		} else if part.code == "%H" && twelveHours {
			part.code = "%I"
		}
		format.WriteString(part.code)
	}
	if isNull(args[1]) {
		return call(function, args...)
	}
	read := call(function, args[0], textLiteral(format.String()))
	moved := func(years int64) expr.Expr {
		return call("add", read, must(expr.NewInt(types.MonthInterval(), years*12)))
	}
	switch {
	case has("%y"):
		return when(call("equal", call("year", read), expr.Int64(1969)), moved(100), read)
	case !has("%Y"):
		return moved(-1900)
	}
	return read
}
