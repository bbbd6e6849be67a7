package automaton

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// The first words of a table, as in fn::Automaton. From rangeStarts on, each is the offset of a part.
const (
	classCount = iota
	stateCount
	isAnchored
	matchChoice
	rangeCount
	rangeStarts  // The first character of each range.
	rangeClasses // Its class.
	classKinds
	accepts  // For each state, a bitmap of the classes that it takes.
	contexts // For each pair of kinds, the offset of a list of where each state's edges begin.
	edgeList // Two words each.
	steps    // The DFA.
	asciiClasses
)

type table []int32

func (t *table) add(field int, words []int32) {
	(*t)[field] = int32(len(*t))
	*t = append(*t, words...)
}

// Words returns int32 words as device code reads them.
func Words(words []int32) string {
	bytes := make([]byte, 0, 4*len(words))
	for _, w := range words {
		bytes = binary.LittleEndian.AppendUint32(bytes, uint32(w))
	}
	return string(bytes)
}

// classTable is the part that both kinds of table have.
func (a *Automaton) classTable() table {
	t := make(table, asciiClasses+utf8.RuneSelf)
	t[classCount], t[stateCount], t[rangeCount] = int32(len(a.classes)), int32(a.States), int32(len(a.starts))
	t[matchChoice] = int32(a.choice)
	if a.anchored() {
		t[isAnchored] = 1
	}
	for r := range rune(utf8.RuneSelf) {
		next, _ := slices.BinarySearch(a.starts, r+1)
		t[asciiClasses+int(r)] = a.rangeClasses[next-1]
	}
	t.add(rangeStarts, a.starts)
	t.add(rangeClasses, a.rangeClasses)
	return t
}

// NFA returns the table of the states and their edges.
func (a *Automaton) NFA() string {
	t, width := a.classTable(), (len(a.classes)+31)/32
	kindOf, bitmaps := make([]int32, len(a.classes)), make([]int32, a.States*width)
	for i, c := range a.classes {
		kindOf[i] = c.kind
		for state, takes := range c.takenBy {
			if takes {
				bitmaps[state*width+i/32] |= 1 << (i % 32)
			}
		}
	}
	t.add(classKinds, kindOf)
	t.add(accepts, bitmaps)
	var offsets, edges []int32
	offsetOf := map[syntax.EmptyOp]int32{}
	for i := range len(kinds) * len(kinds) {
		context := a.context(i/len(kinds), i%len(kinds))
		if offsetOf[context] == 0 {
			offsetOf[context] = int32(len(t))
			for _, from := range a.edges[context] {
				t = append(t, int32(len(edges)/2))
				for _, e := range from {
					edges = append(edges, int32(e.target), int32(e.captures))
				}
			}
			t = append(t, int32(len(edges)/2))
		}
		offsets = append(offsets, offsetOf[context])
	}
	t.add(contexts, offsets)
	t.add(edgeList, edges)
	return Words(t)
}
