package automaton

import "encoding/binary"

const (
	// The DFA is given up beyond so many steps, which still fit a GPU's cache, or so much work in finding them.
	maxSteps = 1 << 14
	maxWork  = 1 << 22

	// The steps that end a search.
	matched, failed = -1, -2
)

// subset is a state of the DFA: the kind of the last character, and the NFA's states that took it.
type subset struct {
	kind   int
	states []int
}

// DFA returns a table that tells whether a text has a match in one step for each
// character, unless that would be too large.
func (a *Automaton) DFA() (string, bool) {
	subsets, rowOf, anchored := []subset{{}}, map[string]int32{}, a.anchored()
	var rows []int32
	for i, work := 0, 0; i < len(subsets); i++ {
		reached, cost := a.reach(subsets[i])
		if work += cost + a.States*len(a.classes); work > maxWork || len(subsets)*len(a.classes) > maxSteps {
			return "", false
		}
		for _, c := range a.classes {
			next, key := a.advance(reached[c.kind], c)
			switch {
			case reached[c.kind][a.States]:
				rows = append(rows, matched)
			case c.kind == 0 || anchored && len(next.states) == 0:
				rows = append(rows, failed)
			default:
				if _, ok := rowOf[key]; !ok {
					rowOf[key], subsets = int32(len(subsets)*len(a.classes)), append(subsets, next)
				}
				rows = append(rows, rowOf[key])
			}
		}
	}
	t := a.classTable()
	t.add(steps, rows)
	return Words(t), true
}

// reach marks, for each kind of next character, the targets of the edges from a subset and from the start.
func (a *Automaton) reach(from subset) (reached [len(kinds)][]bool, work int) {
	for kind := range reached {
		reached[kind] = make([]bool, a.States+1)
		edges := a.edges[a.context(from.kind, kind)]
		for _, state := range append([]int{a.States}, from.states...) {
			for _, e := range edges[state] {
				reached[kind][e.target] = true
			}
			work += len(edges[state])
		}
	}
	return reached, work
}

// advance returns the subset after a character of class c, and a key that tells it from others.
func (a *Automaton) advance(reached []bool, c class) (subset, string) {
	var next subset
	if a.assertions != 0 {
		next.kind = int(c.kind)
	}
	key := []byte{byte(next.kind)}
	for state, takes := range c.takenBy {
		if takes && reached[state] {
			next.states, key = append(next.states, state), binary.AppendUvarint(key, uint64(state))
		}
	}
	return next, string(key)
}
