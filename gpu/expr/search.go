package expr

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"warpflight/gpu/expr/internal/automaton"
	"warpflight/gpu/types"
)

var searchFunctions = []*Function{
	searchFunction("starts_with", "starts_with", "Whether x begins with y.", boolean, "prefix"),
	searchFunction("ends_with", "ends_with", "Whether x ends with y.", boolean, "suffix"),
	searchFunction("contains", "contains_text", "Whether y occurs in x.", boolean),
	searchFunction("strpos", "strpos", "The position of the first y in x, or 0.", int64Type, "instr"),
	searchFunction("count_substring", "count_substring", "How often y occurs without overlapping; 0 if it is empty.", int64Type),
	{
		Name: "like", Aliases: []string{"~~", "like_match", "like_escape"}, Signature: "(string, string[, string literal])", arity: arity{2, 3},
		Doc: "Whether x fits the pattern y, in which % is any text and _ any character. " +
			"The character z takes away the meaning of the next. There is none without z, and a null z is a backslash.",
		Options: []Option{caseOption}, bind: func(c *Call) error { return c.likeStep(c.comparison()) },
	},
	{
		Name: "ilike", Aliases: []string{"~~*", "like_imatch", "ilike_escape"}, Signature: "(string, string[, string literal])", arity: arity{2, 3},
		Doc: "`like` in any case.", bind: func(c *Call) error { return c.likeStep(c.cases(false)) },
	},
}

func searchFunction(name, device, doc string, result types.DataType, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(string, string)", Doc: doc, arity: exactly(2), Options: []Option{caseOption},
		bind: func(c *Call) error {
			c.typ, c.code.Header = result, searchHeader
			c.strict("fn::%s(%s, %s, %s)", device, c.comparison(), bare(0), bare(1))
			return c.takes(aString)
		},
	}
}

const noEscape = -1

func (c *Call) likeStep(comparison string) error {
	if err := c.takes(aString); err != nil {
		return err
	}
	escape, err := c.likeEscape()
	if err != nil {
		return err
	}
	c.typ, c.code.Header = boolean, searchHeader
	if pattern, ok := c.args[1].(*Literal); ok && comparison == exactComparison {
		if segments, ok := likeSegments(pattern.text, escape); ok {
			c.strict("fn::like_segments(%s, %s)", bare(0), c.data(segmentTable(segments)))
			return nil
		}
	}
	escapeValue := fmt.Sprint(noEscape)
	if escape != noEscape {
		escapeValue = "fn::first_rune(" + bare(2) + ")"
	}
	c.strict("fn::like(%s, %s, %s, %s)", comparison, bare(0), bare(1), escapeValue)
	return nil
}

// likeEscape returns the escape character. DataFusion writes a null for its default, the backslash.
func (c *Call) likeEscape() (rune, error) {
	if len(c.args) < 3 {
		return noEscape, nil
	}
	l, err := c.constant(2, "escape")
	switch {
	case err != nil:
		return 0, err
	case l.null:
		c.args[2] = &Literal{typ: stringType, text: `\`}
		return '\\', nil
	case l.text == "":
		return noEscape, nil
	case utf8.RuneCountInString(l.text) > 1:
		return 0, fmt.Errorf("%w: the escape %q is not one character", types.ErrInvalidArgument, l.text)
	}
	escape, _ := utf8.DecodeRuneInString(l.text)
	return escape, nil
}

// likeSegments cuts a pattern at each %, unless it has a _. An escape at the very end stands for itself.
func likeSegments(pattern string, escape rune) (segments []string, ok bool) {
	var segment strings.Builder
	runes := []rune(pattern)
	for i := 0; i < len(runes); i++ {
		switch runes[i] {
		case escape:
			i = min(i+1, len(runes)-1)
			segment.WriteRune(runes[i])
		case '_':
			return nil, false
		case '%':
			segments = append(segments, segment.String())
			segment.Reset()
		default:
			segment.WriteRune(runes[i])
		}
	}
	return append(segments, segment.String()), true
}

// segmentTable is what fn::like_segments reads.
func segmentTable(segments []string) string {
	words := []int32{int32(len(segments)), int32(4 * (len(segments) + 2))}
	for i, segment := range segments {
		words = append(words, words[i+1]+int32(len(segment)))
	}
	return automaton.Words(words) + strings.Join(segments, "")
}
