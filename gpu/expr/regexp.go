package expr

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"warpflight/gpu/expr/internal/automaton"
	"warpflight/gpu/types"
)

const regexpHeader = "fn_regexp.cuh"

// The sizes of Pike machine. Its threads live in a lane's own memory, which a GPU sets aside for every lane.
const fewStates, mostStates = 32, 256

var regexpOptions = []Option{
	{caseOption.Name, []string{"CASE_SENSITIVE", "CASE_INSENSITIVE"}},
	{"multiline", []string{"MULTILINE_DISABLED", "MULTILINE_ENABLED"}},
	{"dotall", []string{"DOTALL_DISABLED", "DOTALL_ENABLED"}},
}

var (
	matchOption = Option{"match", []string{"FIRST", "LONGEST", "SHORTEST"}} // In the order of automaton.Choice.
	// machineOptions are those of the functions to which it matters where a match ends.
	machineOptions = append(slices.Clip(regexpOptions), matchOption)
)

var regexpFunctions = []*Function{
	regexpTest("regexp_like", "Whether x has a match.", "%s", "", "regexp_matches", "regex_match", "is_match"),
	regexpTest("regex_imatch", "Whether x has a match in any case.", "(?i)%s", ""),
	regexpTest("regex_not_match", "Whether x has no match.", "%s", "!"),
	regexpTest("regex_not_imatch", "Whether x has no match in any case.", "(?i)%s", "!"),
	regexpTest("regexp_full_match", "Whether all of x matches.", `\A(?:%s)\z`, ""),
	{
		Name: "regexp_match_substring", Signature: "(string, pattern[, position, occurrence, group])", arity: arity{2, 5},
		Doc: "A match, by default the first, or a group of it. Null also if there is none.", Nulls: MayBeNull,
		Fallible: true, Options: machineOptions,
		bind: withMachine(4, func(c *Call, machine, group string) {
			c.typ = stringType
			c.checked(outcome{null: FaultDomain}, "%s.substring(%s, %s, %s, %s)", machine, bare(0), c.bareOr(2, "1"), c.bareOr(3, "1"), group)
		}),
	},
	{
		Name: "regexp_extract", Signature: "(string, pattern[, group])", arity: arity{2, 3}, Options: machineOptions,
		Doc: "The first match or a group of it, or else the empty string.",
		bind: withMachine(2, func(c *Call, machine, group string) {
			c.typ = stringType
			c.strict("%s.substring(%s, 1, 1, %s).value", machine, bare(0), group)
		}),
	},
	{
		Name: "regexp_match_substring_all", Signature: "(string, pattern[, position, group])", arity: arity{2, 4},
		Doc: "The list of all matches, or of a group of each. A group that took no part is empty.", Fallible: true, Options: machineOptions,
		bind: withMachine(3, func(c *Call, machine, group string) {
			c.build(regexpHeader, outcome{}, "%s.all(${out}, %s, %s, %s)", machine, bare(0), c.bareOr(2, "1"), group)
			c.typ = listOf(stringType)
		}),
	},
	{
		Name: "regexp_strpos", Signature: "(string, pattern[, position, occurrence])", arity: arity{2, 4},
		Doc: "The position of a match, or 0.", Fallible: true, Options: machineOptions,
		bind: withMachine(4, func(c *Call, machine, _ string) {
			c.typ = int64Type
			c.strict("%s.strpos(%s, %s, %s)", machine, bare(0), c.bareOr(2, "1"), c.bareOr(3, "1"))
		}),
	},
	{
		Name: "regexp_count_substring", Aliases: []string{"regexp_count"}, Signature: "(string, pattern[, position])", arity: arity{2, 3},
		Doc: "The number of matches.", Fallible: true, Options: machineOptions,
		bind: withMachine(3, func(c *Call, machine, _ string) {
			c.typ = int64Type
			c.strict("%s.count(%s, %s)", machine, bare(0), c.bareOr(2, "1"))
		}),
	},
	{
		Name: "regexp_replace", Signature: "(string, pattern, string literal[, position, occurrence]) or (..., flags)", arity: arity{3, 5},
		Doc: "x with z in place of a match, or for occurrence 0, the default, of all. In z, `\\0` to `\\9` are groups and `\\\\` is a backslash. " +
			"With flags only the first match is replaced, unless they have g.",
		Fallible: true, Options: machineOptions, bind: bindRegexpReplace,
	},
	{
		Name: "regexp_string_split", Aliases: []string{"string_split_regex"}, Signature: "(string, pattern)", arity: exactly(2),
		Doc: "The list of the parts of x between the matches.", Fallible: true, Options: machineOptions,
		bind: withMachine(2, func(c *Call, machine, _ string) {
			c.build(regexpHeader, outcome{}, "%s.split(${out}, %s)", machine, bare(0))
			c.typ = listOf(stringType)
		}),
	},
}

// compile reads the pattern, which it puts in a frame, the options and the letters of any flags.
func (c *Call) compile(frame, letters string) (*automaton.Automaton, error) {
	pattern, err := c.constant(1, "pattern")
	if err != nil {
		return nil, err
	}
	if strings.Trim(letters, "cims") != "" {
		return nil, fmt.Errorf("%w: the flags %q", types.ErrUnsupported, letters)
	}
	flags := syntax.Perl
	if c.ignoresCase() || strings.LastIndex(letters, "i") > strings.LastIndex(letters, "c") {
		flags |= syntax.FoldCase
	}
	if c.Option("multiline") == "MULTILINE_ENABLED" || strings.Contains(letters, "m") {
		flags &^= syntax.OneLine
	}
	if c.Option("dotall") == "DOTALL_ENABLED" || strings.Contains(letters, "s") {
		flags |= syntax.DotNL
	}
	c.code.Header = regexpHeader
	choice := automaton.Choice(max(slices.Index(matchOption.Values, c.Option(matchOption.Name)), 0))
	a, err := automaton.New(pattern.text, flags, choice)
	if err != nil || frame == "%s" { // A frame could close what a bad pattern leaves open.
		return a, err
	}
	return automaton.New(fmt.Sprintf(frame, pattern.text), flags, choice)
}

// textOr returns a string argument that is a literal or left out.
func (c *Call) textOr(i int, role, otherwise string) (string, error) {
	if i >= len(c.args) {
		return otherwise, nil
	}
	l, err := c.constant(i, role)
	if err != nil || l.null {
		return otherwise, err
	}
	return l.text, nil
}

func regexpTest(name, doc, frame, not string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(string, pattern[, flags])", Doc: doc, arity: arity{2, 3}, Options: regexpOptions,
		bind: func(c *Call) error {
			if err := c.takes(aString); err != nil {
				return err
			}
			letters, err := c.textOr(2, "list of flags", "")
			if err != nil {
				return err
			}
			a, err := c.compile(frame, letters)
			if err != nil {
				return err
			}
			c.typ = boolean
			if dfa, ok := a.DFA(); ok {
				c.strict("%sfn::matches_by_dfa(%s, %s)", not, c.data(dfa), bare(0))
			} else {
				c.strict("%sfn::matches_by_nfa<%d>(%s, %s)", not, automaton.MaxStates, c.data(a.NFA()), bare(0))
			}
			return nil
		},
	}
}

// machine returns a C++ fn::Regexp for the pattern, which must have the given group.
func (c *Call) machine(letters string, group int64) (string, error) {
	a, err := c.compile("%s", letters)
	switch {
	case err != nil:
		return "", err
	case a.States > mostStates:
		return "", fmt.Errorf("%w: a pattern of %d states; it may have %d", types.ErrUnsupported, a.States, mostStates)
	case group > automaton.MaxGroup:
		return "", fmt.Errorf("%w: a group after number %d", types.ErrUnsupported, automaton.MaxGroup)
	case group < 0 || group > int64(a.Groups) && !c.args[1].Nullable():
		return "", fmt.Errorf("%w: the pattern has no group %d", types.ErrInvalidArgument, group)
	}
	size := fewStates
	if a.States > fewStates {
		size = mostStates
	}
	return fmt.Sprintf("fn::Regexp<%d>{%s}", size, c.data(a.NFA())), nil
}

// withMachine binds a function of a string, a pattern and integers: those that count from 1, and then a group at groupAt.
func withMachine(groupAt int, write func(c *Call, machine, group string)) func(*Call) error {
	return func(c *Call) error {
		if err := c.takes(aString, aString, aCount); err != nil {
			return err
		}
		group := Int64(0)
		if groupAt < len(c.args) {
			var err error
			if group, err = c.constant(groupAt, "group"); err != nil {
				return err
			}
		}
		machine, err := c.machine("", group.Int().Int64())
		if err != nil {
			return err
		}
		write(c, machine, c.bareOr(groupAt, "0"))
		for i := 2; i < groupAt; i++ {
			c.demandAtLeast(i, 1)
		}
		return nil
	}
}

func bindRegexpReplace(c *Call) error {
	flagged := len(c.args) == 4 && c.argType(3).IsText()
	fourth, letters := aCount, "g"
	if flagged {
		fourth = aString
	}
	err := c.takes(aString, aString, aString, fourth)
	if err == nil && flagged {
		letters, err = c.textOr(3, "list of flags", "")
	}
	if err != nil {
		return err
	}
	replacement, err := c.textOr(2, "replacement", "")
	if err != nil {
		return err
	}
	group, err := lastGroupOf(replacement)
	if err != nil {
		return err
	}
	machine, err := c.machine(strings.ReplaceAll(letters, "g", ""), group)
	if err != nil {
		return err
	}
	position, occurrence := c.bareOr(3, "1"), c.bareOr(4, "0")
	if flagged {
		position = "1"
	}
	if !strings.Contains(letters, "g") {
		occurrence = "1"
	}
	c.code.Grows = true
	c.build(regexpHeader, outcome{}, "%s.replace(${out}, %s, %s, %s, %s)", machine, bare(0), bare(2), position, occurrence)
	if !flagged {
		c.demandAtLeast(3, 1)
		c.demandAtLeast(4, 0)
	}
	return nil
}

// lastGroupOf checks a replacement and returns the highest group that it names.
func lastGroupOf(replacement string) (highest int64, err error) {
	padded := replacement + " "
	for i := 0; i < len(replacement); i++ {
		next := padded[i+1]
		isDigit := '0' <= next && next <= '9'
		switch {
		case padded[i] == '$' && (isDigit || next == '{'): // Some engines read a group here, and others do not.
			return 0, fmt.Errorf(`%w: $%c in a replacement; a group is written \1`, types.ErrUnsupported, next)
		case padded[i] != '\\':
			continue
		case isDigit:
			highest = max(highest, int64(next-'0'))
		case next != '\\':
			return 0, fmt.Errorf("%w: a backslash in a replacement needs a digit or another after it", types.ErrInvalidArgument)
		}
		i++
	}
	return highest, nil
}
