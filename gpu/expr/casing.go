package expr

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"warpflight/gpu/expr/internal/automaton"
)

var (
	caseOption    = Option{"case_sensitivity", []string{"CASE_SENSITIVE", "CASE_INSENSITIVE", "CASE_INSENSITIVE_ASCII"}}
	charSetOption = Option{"char_set", []string{"UTF8", "ASCII_ONLY"}}
	// The specification has this option only in its test vectors.
	fullUnicodeOption = Option{"full_unicode", []string{"TRUE"}}
)

// caseTable is what fn::Cases reads.
var caseTable = sync.OnceValue(func() string {
	var words []int32
	for _, r := range unicode.CaseRanges {
		words = append(words, int32(r.Lo), int32(r.Hi), r.Delta[unicode.UpperCase], r.Delta[unicode.LowerCase], r.Delta[unicode.TitleCase])
	}
	return automaton.Words(words)
})

// wordTable is what fn::in_word reads.
var wordTable = sync.OnceValue(func() string {
	var bounds []int32
	for r := rune(utf8.RuneSelf); r <= unicode.MaxRune; r++ {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) != (len(bounds)%2 == 1) {
			bounds = append(bounds, r)
		}
	}
	return automaton.Words(bounds)
})

// cases is a C++ fn::Cases.
func (c *Call) cases(onlyASCII bool) string {
	if onlyASCII {
		return "fn::Cases{}"
	}
	return "fn::Cases{" + c.data(caseTable()) + "}"
}

const exactComparison = "fn::Exact{}"

// comparison is the C++ object that compares characters as the call's option says.
func (c *Call) comparison() string {
	if !c.ignoresCase() {
		return exactComparison
	}
	return c.cases(c.Option(caseOption.Name) == "CASE_INSENSITIVE_ASCII")
}

func (c *Call) ignoresCase() bool {
	return strings.HasPrefix(c.Option(caseOption.Name), "CASE_INSENSITIVE")
}

func casingFunction(name, doc string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(string)", Doc: doc, arity: exactly(1),
		Fallible: true, Options: []Option{charSetOption, fullUnicodeOption},
		bind: func(c *Call) error {
			letters := "fn::Text{}"
			if name == "initcap" || name == "title" {
				letters = c.data(wordTable())
			}
			c.build(stringHeader, outcome{}, "fn::change_case<fn::Casing::%s>(${out}, %s, %s, %s)",
				strings.ToUpper(name), c.cases(c.Option(charSetOption.Name) == "ASCII_ONLY"), letters, bare(0))
			return c.takes(aString)
		},
	}
}
