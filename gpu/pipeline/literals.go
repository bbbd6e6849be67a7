package pipeline

import (
	"fmt"
	"slices"
	"strconv"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/types"
)

// literals are the constants of one kernel.
type literals struct {
	words  []uint64          // Part of the kernel's argument.
	texts  []byte            // The bytes of all strings.
	tables map[string]uint64 // The place in texts of each table.
	buffer *cuda.Buffer
	lists  []*column.Column
	// uploads fills buffer and lists. It is flushed only if the program has not failed.
	uploads uploads
}

func (l *literals) release() {
	l.buffer.Release()
	column.ReleaseAll(l.lists)
}

func (l *literals) word(v uint64) string {
	l.words = append(l.words, v)
	return "literal_words[" + strconv.Itoa(len(l.words)-1) + "]"
}

// text stores bytes and returns their place, for fn::text_literal.
func (l *literals) text(bytes string) uint64 {
	place := uint64(len(bytes))<<32 | uint64(len(l.texts))
	l.texts = append(l.texts, bytes...)
	return place
}

// table returns a C++ fn::Text of bytes that are aligned for any word.
func (l *literals) table(bytes string) string {
	const alignment = 16
	if l.tables == nil {
		l.tables = map[string]uint64{}
	}
	if _, ok := l.tables[bytes]; !ok {
		l.texts = append(l.texts, make([]byte, -len(l.texts)&(alignment-1))...)
		l.tables[bytes] = l.text(bytes)
	}
	return fmt.Sprintf("fn::text_literal(literal_texts, %s).value", l.word(l.tables[bytes]))
}

// literal returns a C++ fn::Value whose text depends only on the literal's
// type and on whether it is null.
func (p *program) literal(e *expr.Literal) string {
	t, l := e.Type(), &p.literals
	lo, hi := e.Words()
	switch {
	case e.IsNull():
		return fmt.Sprintf("fn::null<%s>()", expr.DeviceType(t))
	case t.ID == types.List:
		return p.list(e)
	case t.ID == types.String:
		return "fn::text_literal(literal_texts, " + l.word(l.text(e.Text())) + ")"
	case t.Precision > types.Decimal64.MaxPrecision():
		return fmt.Sprintf("fn::wide_literal(%s, %s)", l.word(lo), l.word(hi))
	default:
		return "fn::literal<" + expr.DeviceType(t) + ">(" + l.word(lo) + ")"
	}
}

// list puts a list's elements on the device, without its nulls.
func (p *program) list(e *expr.Literal) string {
	element := e.Type().Elem()
	elements := slices.DeleteFunc(slices.Clone(e.Elements()), (*expr.Literal).IsNull)
	c, err := p.literals.uploads.constants(p.stream, element, elements)
	if err != nil {
		p.err = err
		return ""
	}
	p.literals.lists = append(p.literals.lists, c)
	list := kernels.New("fn::LiteralList", expr.DeviceType(element), layout.View(c, layout.Values)).With(c.Len())
	return fmt.Sprintf("fn::valid(%s)", p.member("list", list))
}

func (p *program) declareLiterals() (err error) {
	l := &p.literals
	if len(l.texts) > 0 {
		if l.buffer, err = l.uploads.add(p.stream, l.texts); err != nil {
			return err
		}
	}
	l.word(0) // C++ has no empty arrays.
	p.members.add("  const u8* literal_texts;\n  u64 literal_words[", strconv.Itoa(len(l.words)), "];\n")
	p.words = append(append(p.words, uint64(l.buffer.Ptr())), l.words...)
	return l.uploads.flush(p.stream)
}
