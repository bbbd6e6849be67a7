// Package layout says how kernels read columns: it names the C++ view of each
// (columns.cuh), and packs key columns into words (keys.cuh).
package layout

import (
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// CType returns the C++ type that stores a value of a fixed-width type.
func CType(id types.ID) string {
	switch id {
	case types.Bool8, types.Uint8:
		return "u8"
	case types.Uint16:
		return "u16"
	case types.Uint32:
		return "u32"
	case types.Uint64:
		return "u64"
	case types.Float32:
		return "f32"
	case types.Float64:
		return "f64"
	default:
		return [...]string{1: "i8", 2: "i16", 4: "i32", 8: "i64", 16: "i128"}[id.Width()]
	}
}

// Purpose is what a view must be good for. Views that promise less are shared by
// more types, and so compile fewer kernels.
type Purpose int

const (
	// Values reads each value as its own type, and dictionaries through their keys.
	Values Purpose = iota
	// Matching compares and hashes rows of different columns of one type.
	Matching
	// Grouping compares and hashes rows of the same column.
	Grouping
	// Pairing is Matching for a nested column, whose view must have the shape of another's whatever their bitmaps.
	Pairing
)

// View returns the view of c.
func View(c *column.Column, purpose Purpose) kernels.Term {
	view, _ := describe(c, purpose)
	return view
}

// describe returns the view of c, and whether that view can have nulls.
func describe(c *column.Column, purpose Purpose) (kernels.Term, bool) {
	words, bit := c.Validity()
	nullable := words != 0
	view := func(name string, params ...any) kernels.Term {
		t := kernels.New(name, append(params, nullable)...)
		t.Words = slices.Insert(t.Words, 0, uint64(words), uint64(bit))
		return t
	}
	switch id := storedAs(c, purpose); id {
	case types.Empty:
		return kernels.New("BlankView", false).With(0), true
	case types.Bool8:
		return view("BoolView").With(c.Data()), nullable
	case types.String:
		return view("StringView").With(c.Data(), c.Bytes()), nullable
	case types.Dictionary32:
		return view("DictionaryView", View(c.Children()[0], purpose), CType(c.Type().Index)).With(c.Data()), nullable
	case types.List:
		return view("ListView", View(c.Children()[0], purpose)).With(c.Data()), nullable
	case types.Struct:
		return view("StructView", Group(c.Children(), purpose)), nullable
	default:
		return view("FixedView", CType(id)).With(c.Data()), nullable
	}
}

// storedAs returns the simplest type that c can be read as for the purpose.
func storedAs(c *column.Column, purpose Purpose) types.ID {
	t := c.Type()
	id := t.ID
	if purpose == Grouping && id == types.Dictionary32 && c.DistinctKeys() {
		id = t.Index
	}
	if purpose != Values && id >= types.Uint8 && id <= types.Uint64 {
		id -= types.Uint8 - types.Int8
	}
	return id
}

// Group returns one view of all the columns. For Grouping, it may reorder them.
func Group(columns []*column.Column, purpose Purpose) kernels.Term {
	if len(columns) == 0 {
		return kernels.New("BlankView", true).With(0)
	}
	views := make([]kernels.Term, len(columns))
	for i, c := range columns {
		views[i] = View(c, purpose)
	}
	if purpose == Pairing {
		return Tree("ViewPair", views)
	}
	var groups []kernels.Term
	for _, run := range runs(views, purpose == Grouping) {
		array := kernels.New("ViewArray", run[0].Type, len(run))
		for _, view := range run {
			array = array.With(view)
		}
		if len(run) == 1 {
			array = run[0]
		}
		groups = append(groups, array)
	}
	return Tree("ViewPair", groups)
}

// ByType sorts views into sets of one type.
func ByType(views []kernels.Term) [][]kernels.Term { return runs(views, true) }

// runs puts together the views of one type that are adjacent, or all if it may reorder.
func runs(views []kernels.Term, reorder bool) [][]kernels.Term {
	var sets [][]kernels.Term
	setOf := map[string]int{}
	for _, view := range views {
		i, seen := setOf[view.Type]
		if !seen || (!reorder && i != len(sets)-1) {
			i = len(sets)
			setOf[view.Type], sets = i, append(sets, nil)
		}
		sets[i] = append(sets[i], view)
	}
	return sets
}

// Tree joins the terms in a balanced tree of the template named pair.
func Tree(pair string, terms []kernels.Term) kernels.Term {
	if len(terms) == 1 {
		return terms[0]
	}
	half := len(terms) / 2
	return kernels.New(pair, Tree(pair, terms[:half]), Tree(pair, terms[half:]))
}
