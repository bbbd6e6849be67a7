package layout

import (
	"cmp"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// MaxKeyWords is the most 64-bit words that a key is ever packed into.
const MaxKeyWords = 4

// Key is the key columns of a row, packed into words or else hashed into one.
type Key struct {
	fields      kernels.Term
	word        string
	count       int
	hasStrings  bool
	digestsOnly bool
}

// GroupingKey returns a key of at most maxWords that tells apart the rows of the columns.
func GroupingKey(columns []*column.Column, maxWords int) Key {
	type field struct {
		view     kernels.Term
		bits     int
		nullable bool
	}
	var key Key
	var fields []field
	total := 0
	for _, c := range flatten(columns) {
		bits, isString := valueBits(c, Grouping)
		view, nullable := describe(c, Grouping)
		if nullable && bits < 32 {
			bits *= 2
		}
		if total += bits; bits == 0 || total > 64*maxWords {
			return Key{fields: kernels.New("KeyDigest", Group(columns, Grouping)), word: "u64", count: 1, digestsOnly: true}
		}
		fields, key.hasStrings = append(fields, field{view, bits, nullable}), key.hasStrings || isString
	}
	// Widths are powers of two, so with the widest first no field straddles a word.
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Compare(b.bits, a.bits) })
	placed := make([]kernels.Term, len(fields))
	at := 0
	for i, f := range fields {
		placed[i] = kernels.New("KeyField", f.view, at, f.bits, f.nullable)
		at += f.bits
	}
	key.fields = Tree("KeyPair", placed)
	return key.holding(total)
}

// flatten replaces each struct that has fields and no nulls by its fields.
func flatten(columns []*column.Column) []*column.Column {
	flat := make([]*column.Column, 0, len(columns))
	for _, c := range columns {
		if c.Type().ID == types.Struct && c.KnownNullCount() == 0 && len(c.Children()) > 0 {
			flat = append(flat, flatten(c.Children())...)
		} else {
			flat = append(flat, c)
		}
	}
	return flat
}

// MatchingKey returns a key for the valid rows of a flat column. Its words agree
// with those of any other column of the type.
func MatchingKey(c *column.Column) Key {
	bits, isString := valueBits(c, Matching)
	return Key{fields: kernels.New("KeyField", View(c, Matching), 0, bits, false), hasStrings: isString}.holding(bits)
}

// valueBits returns the bits that a packed value of c takes, or 0 if it is nested.
func valueBits(c *column.Column, purpose Purpose) (bits int, isString bool) {
	switch id := storedAs(c, purpose); id {
	case types.Dictionary32:
		return valueBits(c.Children()[0], purpose)
	case types.String:
		return 128, true
	case types.Empty:
		return 8, false
	default:
		return 8 * id.Width(), false
	}
}

func (k Key) holding(bits int) Key {
	k.word, k.count = "u64", kernels.Ceil(bits, 64)
	if bits <= 32 {
		k.word = "u32"
	} else if k.count == 3 {
		k.count = 4
	}
	return k
}

// Term returns the C++ Key, which hashes with the seed.
func (k Key) Term(seed uint64) kernels.Term {
	return kernels.New("Key", k.fields, k.word, k.count).With(seed)
}

// WordsType returns the C++ type of the key's words.
func (k Key) WordsType() string { return kernels.New("KeyWords", k.word, k.count).Type }

// Bytes returns the size of the key's words.
func (k Key) Bytes() int {
	if k.word == "u32" {
		return 4
	}
	return 8 * k.count
}

// IsOneWord reports whether the key is a single word that needs no hashing.
func (k Key) IsOneWord() bool { return k.count == 1 && !k.digestsOnly }

// Batch returns how many keys a lane should read at a time: enough to keep memory
// busy, and few enough to stay in registers.
func (k Key) Batch() int {
	switch {
	case k.digestsOnly:
		return 1
	case k.count > 2 || k.hasStrings:
		return 2
	default:
		return 4
	}
}

// RunEdge returns a Test for the rows, of n, that begin a run of equal keys, or
// end one, or do both.
func (k Key) RunEdge(begins, ends bool, n int) kernels.Term {
	return kernels.New("RunEdge", k.Term(0), begins, ends, 2*k.Batch()).With(n)
}

// Validity returns a view of nothing but the validity of c.
func Validity(c *column.Column) kernels.Term {
	if c.Type().ID == types.Empty {
		return View(c, Values)
	}
	words, bit := c.Validity()
	return kernels.New("Validity", words != 0).With(words, bit)
}
