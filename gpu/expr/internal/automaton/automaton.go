// Package automaton turns a regular expression into a table that fn_regexp.cuh runs.
//
// Characters that the expression cannot tell apart form a class. The NFA has a state
// for each instruction of regexp/syntax that takes a character, and one more that is
// the start as a source and the match as a target. Empty moves are followed here, for
// each context of assertions, so the device needs no stack. The package matches nothing.
package automaton

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"

	"warpflight/gpu/types"
)

// Limits on an expression.
const (
	MaxPatternBytes = 16 << 10
	MaxStates       = 1024
	// MaxGroup is the last group whose bounds an edge can record.
	MaxGroup = 15

	maxInstructions = 8 * MaxStates
	maxEdges        = 1 << 18
)

// Choice says which of the matches that begin leftmost wins. The values are those of fn::Automaton.
type Choice int32

// The choices. Under the last two, groups are those of the first path to the match's end.
const (
	First Choice = iota // That which a backtracking search finds first.
	Longest
	Shortest
)

// Automaton is an NFA without empty moves.
type Automaton struct {
	// States counts the states that take a character, and Groups the capture groups.
	States, Groups int

	choice       Choice
	program      *syntax.Prog
	instructions []*syntax.Inst // Of each state.
	assertions   syntax.EmptyOp // All that the program makes.

	starts, rangeClasses []int32 // The first character and the class of each range.
	classes              []class
	edges                map[syntax.EmptyOp][][]edge // For each context, those from each state, best first.
}

// class is characters that the same states take. Class 0 is the end of the text.
type class struct {
	kind    int32
	takenBy []bool
}

// kinds has a character of each kind that assertions tell apart.
var kinds = [...]rune{-1, '\n', 'a', ' '}

type edge struct {
	target   int
	captures uint32 // Bits 2g and 2g+1: the edge passes the start, or the end, of group g.
}

// New compiles a pattern in the syntax of Go's regexp package.
func New(pattern string, flags syntax.Flags, choice Choice) (*Automaton, error) {
	if len(pattern) > MaxPatternBytes {
		return nil, fmt.Errorf("%w: a pattern of more than %d bytes", types.ErrUnsupported, MaxPatternBytes)
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return nil, refusal(err)
	}
	a := &Automaton{Groups: tree.MaxCap(), choice: choice, edges: map[syntax.EmptyOp][][]edge{}}
	if a.program, err = syntax.Compile(tree.Simplify()); err != nil {
		return nil, refusal(err)
	}
	stateAt := map[uint32]int{}
	for pc := range a.program.Inst {
		inst := &a.program.Inst[pc]
		if inst.Op == syntax.InstEmptyWidth {
			a.assertions |= syntax.EmptyOp(inst.Arg)
		} else if inst.Op >= syntax.InstRune {
			stateAt[uint32(pc)], a.instructions = len(a.instructions), append(a.instructions, inst)
		}
	}
	if a.States = len(a.instructions); a.States > MaxStates || len(a.program.Inst) > maxInstructions || !a.connect(stateAt) {
		return nil, fmt.Errorf("%w: the pattern is too large: it may have %d states", types.ErrUnsupported, MaxStates)
	}
	a.classify()
	return a, nil
}

func refusal(err error) error {
	var e *syntax.Error
	if errors.As(err, &e) && slices.Contains([]syntax.ErrorCode{syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape}, e.Code) {
		return fmt.Errorf("%w: %w; there are no lookarounds or backreferences", types.ErrUnsupported, err)
	}
	return fmt.Errorf("%w: %w", types.ErrInvalidArgument, err)
}

// context is the assertions that hold between characters of two kinds.
func (a *Automaton) context(previous, next int) syntax.EmptyOp {
	return syntax.EmptyOpContext(kinds[previous], kinds[next]) & a.assertions
}

// connect finds the edges, and reports whether they are few enough.
func (a *Automaton) connect(stateAt map[uint32]int) bool {
	total := 0
	for i := range len(kinds) * len(kinds) {
		context := a.context(i/len(kinds), i%len(kinds))
		for state := len(a.edges[context]); state <= a.States; state++ {
			pc := uint32(a.program.Start)
			if state < a.States {
				pc = a.instructions[state].Out
			}
			edges := a.follow(pc, context, stateAt)
			if total += len(edges); total > maxEdges {
				return false
			}
			a.edges[context] = append(a.edges[context], edges)
		}
	}
	return true
}

// follow lists where empty moves lead from an instruction. Only a longer match could win over an earlier edge's.
func (a *Automaton) follow(from uint32, context syntax.EmptyOp, stateAt map[uint32]int) (edges []edge) {
	seen := make([]bool, len(a.program.Inst))
	var matches func(pc, captures uint32) bool
	matches = func(pc, captures uint32) bool {
		if seen[pc] {
			return false
		}
		seen[pc] = true
		switch inst := a.program.Inst[pc]; inst.Op {
		case syntax.InstFail:
			return false
		case syntax.InstAlt, syntax.InstAltMatch:
			return matches(inst.Out, captures) || matches(inst.Arg, captures)
		case syntax.InstEmptyWidth:
			return syntax.EmptyOp(inst.Arg)&^context == 0 && matches(inst.Out, captures)
		case syntax.InstNop:
			return matches(inst.Out, captures)
		case syntax.InstCapture:
			return matches(inst.Out, captures|1<<inst.Arg)
		case syntax.InstMatch:
			edges = append(edges, edge{a.States, captures})
			return a.choice != Longest
		default:
			edges = append(edges, edge{stateAt[pc], captures})
			return false
		}
	}
	matches(from, 0)
	return edges
}

// bounds returns the first character of each range within which nothing differs.
func (a *Automaton) bounds() []rune {
	bounds := []rune{0, '\n', '\n' + 1, '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1}
	for _, inst := range a.instructions {
		for i, r := range inst.Rune {
			bounds = append(bounds, r+rune(i%2))
		}
		if len(inst.Rune) == 1 { // It may stand for all its cases.
			first := inst.Rune[0]
			for r := unicode.SimpleFold(first); r != first; r = unicode.SimpleFold(r) {
				bounds = append(bounds, r, r+1)
			}
			bounds = append(bounds, first+1)
		}
	}
	slices.Sort(bounds)
	return slices.Compact(bounds)
}

func (a *Automaton) classify() {
	a.starts, a.classes = a.bounds(), []class{{takenBy: make([]bool, a.States)}}
	byKey := map[string]int32{}
	for _, r := range a.starts {
		c := class{kind: 3, takenBy: make([]bool, a.States)}
		if r == '\n' {
			c.kind = 1
		} else if syntax.IsWordChar(r) {
			c.kind = 2
		}
		key := []byte{byte(c.kind)}
		for state, inst := range a.instructions {
			if c.takenBy[state] = inst.MatchRune(r); c.takenBy[state] {
				key = binary.AppendUvarint(key, uint64(state))
			}
		}
		if _, ok := byKey[string(key)]; !ok {
			byKey[string(key)], a.classes = int32(len(a.classes)), append(a.classes, c)
		}
		a.rangeClasses = append(a.rangeClasses, byKey[string(key)])
	}
}

func (a *Automaton) anchored() bool { return a.program.StartCond()&syntax.EmptyBeginText != 0 }
