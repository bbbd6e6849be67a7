package pipeline

import (
	"fmt"
	"math"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// keyLayout packs the keys of a group into the words of a GroupKey (group_table.cuh).
// It depends on their types and facts alone, so it holds for every chunk.
type keyLayout struct {
	fields         []keyField
	strings, words int
	lone           bool // There is one key, and it fits a word.
	// codes, unless it is 0, is how many numbers have the keys as their digits. The one word is such a code.
	codes uint64
}

type keyField struct {
	typ types.DataType
	// at is the number of a string, or else the first bit. A key of only nulls has no place.
	at, bits int
	nullable bool // In some chunk so far.
	// In a code, the key's digit is its value less low, has radix values, and weighs stride.
	low, radix, stride uint64
}

// codedKeyLayout returns the layout with codes, if the keys' bounds are known and leave few enough.
func codedKeyLayout(keys []expr.Expr, facts []KeyFacts) (l keyLayout, ok bool) {
	const mostCodes = 1 << 62
	l = keyLayout{fields: make([]keyField, len(keys)), words: 1, codes: 1}
	for i, known := range slices.Backward(facts) {
		b := known.Bounds
		span := uint64(b.High - b.Low)
		if !b.Known || span >= mostCodes || span+2 > mostCodes/l.codes {
			return l, false
		}
		l.fields[i] = keyField{typ: expr.ValueType(keys[i].Type()), low: uint64(b.Low) - 1, radix: span + 2, stride: l.codes}
		l.codes *= span + 2
	}
	return l, len(facts) > 0
}

func newKeyLayout(keys []expr.Expr, facts []KeyFacts) keyLayout {
	const wordBits = 63
	if l, ok := codedKeyLayout(keys, facts); ok {
		return l
	}
	var l keyLayout
	bits := 0
	for _, key := range keys {
		f := keyField{typ: expr.ValueType(key.Type())}
		switch f.typ.ID {
		case types.String:
			f.at = l.strings
			l.strings++
		case types.Empty:
			bits++
		default:
			f.at, f.bits = bits, valueBits(f.typ)
			bits += f.bits + 1
		}
		l.fields = append(l.fields, f)
	}
	l.words = 2*l.strings + (bits+wordBits-1)/wordBits
	if l.lone = len(keys) == 1 && l.fields[0].bits > 0 && l.fields[0].bits <= 64; l.lone {
		l.words = 1
	}
	return l
}

// valueBits is the bits that a fixed-width value needs, with its sign.
func valueBits(t types.DataType) int {
	if t.IsFixedPoint() && t.Precision > 0 {
		return min(8*t.Width(), int(math.Ceil(float64(t.Precision)*math.Log2(10)))+1)
	}
	return 8 * t.Width()
}

// class is the C++ type of the packed keys.
func (l *keyLayout) class() string { return fmt.Sprintf("GroupKey<%d, %d>", l.strings, l.words) }

func (l *keyLayout) noteNulls(keys []*node) {
	for i := range l.fields {
		l.fields[i].nullable = l.fields[i].nullable || keys[i].nullable
	}
}

// pack prints the code that sets keys[j].
func (l *keyLayout) pack(p *program, keys []*node) {
	fmt.Fprintf(&p.reads, "    %s keys[ROWS];\n", l.class())
	fmt.Fprintf(&p.body, "      keys[j] = %s::blank();\n", l.class())
	if l.codes > 0 {
		l.packCode(p, keys)
		return
	}
	for i, f := range l.fields {
		switch value := p.result(keys[i]); {
		case l.lone:
			fmt.Fprintf(&p.body, "      keys[j].put_lone(%s);\n", value)
		case f.typ.ID == types.String:
			fmt.Fprintf(&p.body, "      keys[j].put_text<%d>(%s, live[j]);\n", f.at, value)
			p.steps += 4
		case f.bits > 0:
			fmt.Fprintf(&p.body, "      keys[j].put<%d, %d>(%s);\n", f.at, f.bits, value)
		}
	}
}

func (l *keyLayout) packCode(p *program, keys []*node) {
	var code string
	for i, f := range l.fields {
		digit := fmt.Sprintf("%s::digit(%s, %s)", l.class(), p.result(keys[i]), p.literals.word(f.low))
		if i > 0 {
			digit = fmt.Sprintf("(%s) * %s + %s", code, p.literals.word(f.radix), digit)
		}
		code = digit
	}
	fmt.Fprintf(&p.body, "      keys[j].put_code(%s);\n", code)
}

// digit prints key i of a code.
func (l *keyLayout) digit(p *program, i int, code string) string {
	f := l.fields[i]
	if i < len(l.fields)-1 {
		code += " / " + p.literals.word(f.stride)
	}
	if i > 0 {
		code += " % " + p.literals.word(f.radix)
	}
	return fmt.Sprintf("%s::of_digit<%s>(%s, %s)", l.class(), expr.DeviceType(f.typ), code, p.literals.word(f.low))
}

// shortKeyBytes is the room for a string that a key holds whole.
const shortKeyBytes = 16

// unpack returns the result that reads key i back.
func (l *keyLayout) unpack(i int) result {
	f := l.fields[i]
	r := result{typ: f.typ, nullable: f.nullable || f.typ.ID == types.Empty}
	if f.typ.ID == types.String {
		r.scratch = shortKeyBytes
	}
	r.print = func(g *group) string {
		key, t := fmt.Sprintf("%s.key<%s>(%s)", g.table, l.class(), g.slot), expr.DeviceType(f.typ)
		switch {
		case g.dense:
			return l.digit(g.program, i, g.slot)
		case l.codes > 0:
			return l.digit(g.program, i, key+".code()")
		case l.lone:
			return fmt.Sprintf("%s.lone<%s>()", key, t)
		case f.typ.ID == types.String:
			room := g.name("scratch")
			fmt.Fprintf(&g.body, "      u8 %s[%d];\n", room, shortKeyBytes)
			return fmt.Sprintf("%s.text<%d>(%s)", key, f.at, room)
		case f.bits > 0:
			return fmt.Sprintf("%s.get<%d, %d, %s>()", key, f.at, f.bits, t)
		default:
			return fmt.Sprintf("fn::null<%s>()", t)
		}
	}
	return r
}
