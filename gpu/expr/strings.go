package expr

import (
	"cmp"

	"warpflight/gpu/types"
)

const (
	textHeader   = "fn_text.cuh"
	searchHeader = "fn_search.cuh"
	stringHeader = "fn_string.cuh"
)

var (
	negativeStartOption = Option{"negative_start", []string{"WRAP_FROM_END", "LEFT_OF_BEGINNING", "ERROR"}}
	nullHandlingOption  = Option{"null_handling", []string{"ACCEPT_NULLS", "IGNORE_NULLS"}}
	paddingOption       = Option{"padding", []string{"RIGHT", "LEFT"}}
	// The specification has this option only in its test vectors.
	spacesOnlyOption = Option{"spaces_only", []string{"FALSE"}}
)

var stringFunctions = []*Function{
	{
		Name: "char_length", Aliases: []string{"character_length", "length", "utf8_length"}, Signature: "(string)", arity: exactly(1),
		Doc: "The number of characters.",
		bind: func(c *Call) error {
			c.typ, c.code.Header = int64Type, textHeader
			c.strict("fn::char_length(%s)", bare(0))
			return c.takes(aString)
		},
	},
	sizeFunction("octet_length", "The number of bytes.", 1, "strlen", "binary_length"),
	sizeFunction("bit_length", "The number of bits.", 8),
	{
		Name: "ascii", Signature: "(string)", Doc: "The code point of the first character, or 0.", arity: exactly(1),
		bind: func(c *Call) error {
			c.typ, c.code.Header = types.Of(types.Int32), textHeader
			c.strict("fn::first_rune(%s)", bare(0))
			return c.takes(aString)
		},
	},
	{
		Name: "substring", Aliases: []string{"substr"}, Signature: "(string, integer[, integer])", arity: arity{2, 3},
		Doc:      "z characters, or all, from position y. Position 0 lies before the first character. A negative z is an error.",
		Fallible: true, Options: []Option{negativeStartOption}, bind: bindSubstring,
	},
	endFunction("left", "The first y characters, or all but the last -y."),
	endFunction("right", "The last y characters, or all but the first -y."),
	trimFunction("trim", "x without the characters of y, or spaces, at its ends.", true, true, "btrim"),
	trimFunction("ltrim", "`trim` at the start only.", true, false),
	trimFunction("rtrim", "`trim` at the end only.", false, true),
	{
		Name: "split_part", Signature: "(string, string, integer)", arity: exactly(3),
		Doc: "Field z of x cut at each y, from 1 or from -1 at the end; else the empty string.",
		bind: func(c *Call) error {
			c.typ, c.code.Header = stringType, searchHeader
			c.strict("fn::split_part(%s, %s, %s)", bare(0), bare(1), bare(2))
			return c.takes(aString, aString, aCount)
		},
	},
	{
		Name: "concat", Signature: "(string...)", arity: atLeast(1),
		Doc:   "The arguments one after another. Null if one is, unless nulls are ignored.",
		Nulls: NullIfUnknown, Fallible: true, Options: []Option{nullHandlingOption}, bind: bindConcat,
	},
	{
		Name: "str_concat", Aliases: []string{"||"}, Signature: "(string...)", Doc: "`concat`, as SQL's operator.",
		arity: atLeast(1), Fallible: true, bind: bindConcat,
	},
	{
		Name: "concat_ws", Signature: "(string, string...)", arity: atLeast(2), Nulls: NullIfUnknown, Fallible: true,
		Doc: "The later arguments that are not null, with x between them. Null if x is.",
		bind: func(c *Call) error {
			err := c.takes(aString)
			c.build(stringHeader, outcome{}, "fn::join(${out}, %s, %s)", bare(0), c.argsFrom(1))
			c.nullOnlyWith(1)
			return err
		},
	},
	{
		Name: "repeat", Signature: "(string, integer)", Doc: "x, y times.", arity: exactly(2), Fallible: true,
		bind: func(c *Call) error {
			c.code.Grows = true
			c.build(stringHeader, outcome{}, "fn::repeat(${out}, %s, %s)", bare(0), bare(1))
			return c.takes(aString, aCount)
		},
	},
	{
		Name: "reverse", Aliases: []string{"utf8_reverse"}, Signature: "(string)", Doc: "The characters in reverse order.",
		arity: exactly(1), Fallible: true,
		bind: func(c *Call) error {
			c.build(stringHeader, outcome{}, "fn::reverse(${out}, %s)", bare(0))
			return c.takes(aString)
		},
	},
	{
		Name: "replace", Signature: "(string, string, string)", Doc: "x with z in place of each y. An empty y changes nothing.",
		arity: exactly(3), Fallible: true, Options: []Option{caseOption},
		bind: func(c *Call) error {
			c.code.Grows = true
			c.build(stringHeader, outcome{}, "fn::replace(${out}, %s, %s, %s, %s)", c.comparison(), bare(0), bare(1), bare(2))
			return c.takes(aString)
		},
	},
	{
		Name: "replace_slice", Signature: "(string, integer, integer, string)", arity: exactly(4), Nulls: MayBeNull, Fallible: true,
		Doc: "x with the last argument in place of z characters from position y. Null also if x has no such position or z is negative.",
		bind: func(c *Call) error {
			c.build(stringHeader, outcome{null: FaultDomain}, "fn::replace_slice(${out}, %s, %s, %s, %s)", bare(0), bare(1), bare(2), bare(3))
			return c.takes(aString, aCount, aCount, aString)
		},
	},
	padFunction("lpad", "x made y characters long: cut on the right, or led by repeats of z or of a space.", "LEFT"),
	padFunction("rpad", "`lpad` with the padding on the right.", "RIGHT"),
	padFunction("center", "x padded on both sides with the one character z. The option places an odd one. Nothing is cut.", "CENTER_", paddingOption),
	casingFunction("upper", "x in upper case.", "ucase", "utf8_upper"),
	casingFunction("lower", "x in lower case.", "lcase", "utf8_lower"),
	casingFunction("swapcase", "x with each letter in the other case.", "utf8_swapcase"),
	casingFunction("capitalize", "x in lower case but for its first character.", "utf8_capitalize"),
	casingFunction("initcap", "x in lower case but for the start of each run of letters and digits."),
	casingFunction("title", "`initcap`, except for a, an and the after the first word."),
	{
		Name: "string_split", Aliases: []string{"str_split"}, Signature: "(string, string)", arity: exactly(2), Nulls: NullIfUnknown, Fallible: true,
		Doc: "The list of the parts of x between the occurrences of y. A null or empty y leaves x whole.",
		bind: func(c *Call) error {
			err := c.takes(aString)
			c.build(stringHeader, outcome{}, "fn::split(${out}, %s, %s)", bare(0), arg(1))
			c.nullOnlyWith(1)
			c.typ = listOf(stringType)
			return err
		},
	},
}

func sizeFunction(name, doc string, perByte int, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(string) or (binary)", Doc: doc, arity: exactly(1),
		bind: func(c *Call) error {
			c.typ = int64Type
			c.strict("i64(%s.size) * %d", bare(0), perByte)
			return c.takes(parameter{func(t types.DataType) bool { return t.ID == types.String }, stringType})
		},
	}
}

func bindSubstring(c *Call) error {
	if err := c.takes(aString, aCount); err != nil {
		return err
	}
	negative := cmp.Or(c.Option(negativeStartOption.Name), "WRAP_FROM_END")
	c.typ, c.code.Header = stringType, textHeader
	c.strict("fn::substring<%t>(%s, %s, %s)", negative == "WRAP_FROM_END", bare(0), bare(1), c.bareOr(2, "fn::HIGHEST<i64>"))
	if c.demandAtLeast(2, 0); negative == "ERROR" {
		c.demandAtLeast(1, 0)
	}
	return nil
}

func endFunction(name, doc string) *Function {
	return &Function{
		Name: name, Signature: "(string, integer)", Doc: doc, arity: exactly(2),
		bind: func(c *Call) error {
			c.typ, c.code.Header = stringType, textHeader
			c.strict("fn::%s(%s, %s)", name, bare(0), bare(1))
			return c.takes(aString, aCount)
		},
	}
}

// bareOrSpace is the value of a string argument that may be left out.
func (c *Call) bareOrSpace(i int) string {
	if i < len(c.args) {
		return bare(i)
	}
	return c.data(" ")
}

func trimFunction(name, doc string, front, back bool, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(string[, string])", Doc: doc, arity: arity{1, 2}, Options: []Option{spacesOnlyOption},
		bind: func(c *Call) error {
			c.typ, c.code.Header = stringType, textHeader
			c.strict("fn::trim(%s, %s, %t, %t)", bare(0), c.bareOrSpace(1), front, back)
			return c.takes(aString)
		},
	}
}

func bindConcat(c *Call) error {
	c.build(stringHeader, outcome{}, "fn::join(${out}, fn::Text{}, %s)", c.allArgs())
	if c.Option(nullHandlingOption.Name) == "IGNORE_NULLS" {
		c.nullOnlyWith(0)
	}
	return c.takes(aString)
}

// nullOnlyWith adds a step after which a built value is null only if one of the first n arguments is.
func (c *Call) nullOnlyWith(n int) {
	needed := ""
	for i := range n {
		needed += ", " + arg(i)
	}
	c.step("fn::checked<%d, 0>(${site}, ${out}.done(), fn::known(0, %s)%s)", FaultOverflow, c.allArgs(), needed)
}

func padFunction(name, doc, side string, options ...Option) *Function {
	return &Function{
		Name: name, Signature: "(string, integer[, string])", Doc: doc, arity: arity{2, 3}, Fallible: true, Options: options,
		bind: func(c *Call) error {
			where := side
			if len(options) > 0 {
				where += cmp.Or(c.Option(paddingOption.Name), "RIGHT")
			}
			c.code.Grows = true
			c.build(stringHeader, outcome{raise: FaultDomain}, "fn::pad(${out}, fn::Pad::%s, %s, %s, %s)", where, bare(0), bare(1), c.bareOrSpace(2))
			return c.takes(aString, aCount, aString)
		},
	}
}
