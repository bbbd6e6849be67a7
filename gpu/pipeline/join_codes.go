package pipeline

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

const (
	joinHeader = "fn_join.cuh"
	noCode     = math.MaxUint64
	// maxDigits is the most keys that are measured in the hope of an exact code.
	maxDigits = 8
)

// joinSeed is random so that no data set is slow on every run. No result depends on it.
var joinSeed = rand.Uint64() >> 1

// coding turns the keys of a row into one word, the same on both sides of a join.
//
// If the build side's keys are numbers whose ranges together fit a word, each is a
// digit of the code, which is then exact. Otherwise the code is a hash, and a match
// is confirmed on the keys.
type coding struct {
	nullsMatch []bool
	exact      bool
	digits     []digit
	span       uint64 // Every code is below it.
}

// digit is a C++ fn::CodeDigit.
type digit struct{ low, values, weight, ofNull uint64 }

// size is how many values the digit can have.
func (d digit) size() uint64 {
	if d.ofNull == noCode {
		return d.values
	}
	return d.values + 1
}

// widest returns the position of the digit with the most values.
func (c coding) widest() (at int) {
	for i, d := range c.digits {
		if d.values > c.digits[at].values {
			at = i
		}
	}
	return at
}

// ordinalOf is fn::ordinal for a value of a type that is stored as an integer.
func ordinalOf(t types.DataType, value int64) uint64 {
	if t.IsUnsigned() {
		return uint64(value)
	}
	return uint64(value) ^ 1<<63
}

// member passes the digit as an argument.
func (d digit) member(p *program) string { return p.member("digit", d.term()) }

func (d digit) term() kernels.Term {
	return kernels.New("fn::CodeDigit").With(d.low, d.values, d.weight, d.ofNull)
}

// chooseCoding measures the keys of a build side, which are the flow's columns.
func chooseCoding(s *cuda.Stream, keys Flow, nullsMatch []bool) (coding, error) {
	hashed := coding{nullsMatch: nullsMatch, span: noCode}
	for i, t := range keys.types {
		if t = expr.ValueType(t); i == maxDigits || !t.IsFixedWidth() && t.ID != types.Empty {
			return hashed, nil
		}
	}
	ranges, err := measureOrdinals(s, keys)
	if err != nil {
		return coding{}, err
	}
	c := coding{nullsMatch: nullsMatch, exact: true, span: 1}
	for i, key := range keys.columns {
		low, high := ^ranges[2*i], ranges[2*i+1]
		d := digit{low: low, weight: c.span, ofNull: noCode}
		if low <= high {
			if high-low >= noCode-1 {
				return hashed, nil
			}
			d.values = high - low + 1
		}
		if nullsMatch[i] && key.nullable {
			d.ofNull = d.values
		}
		var carry uint64
		if carry, c.span = bits.Mul64(c.span, d.size()); carry != 0 {
			return hashed, nil
		}
		c.digits = append(c.digits, d)
	}
	return c, nil
}

// measureOrdinals returns the two words of an fn::OrdinalRange for each column.
func measureOrdinals(s *cuda.Stream, keys Flow) ([]uint64, error) {
	words := 2 * len(keys.columns)
	if keys.n == 0 || words == 0 {
		return make([]uint64, words), nil
	}
	guess := slices.Repeat([]uint64{^uint64(0), 2 * uint64(keys.n)}, len(keys.columns))
	if view, ok := loneView(keys); ok {
		const rowsPerThread = 4
		shape := kernels.PerThread(kernels.Ceil(keys.n, rowsPerThread))
		shape.Resident = true
		return ask(s, kernels.New("MeasureColumn", view).With(keys.n), shape, guess...)
	}
	p := keys.program(s)
	defer p.release()
	p.headers[joinHeader] = true
	counters := p.address("counters", "u64*", s.Counters())
	var before, after strings.Builder
	for i, key := range keys.columns {
		name := p.name("range")
		fmt.Fprintf(&before, "    fn::OrdinalRange %s;\n", name)
		fmt.Fprintf(&p.body, "      %s.add(live[j], %s);\n", name, p.result(key))
		fmt.Fprintf(&after, "    %s.merge_into(%s + %d);\n", name, counters, 1+2*i)
	}
	reply, err := s.Reply(words)
	if err != nil {
		return nil, err
	}
	reply.Guess(guess...)
	fmt.Fprintf(&after, "    reply_with_counters(%s, %d, %s);\n", counters, words, p.address("reply", "u64*", reply.Ptr()))
	source := rows.All(s, keys.n)
	outcome, err := p.launch(p.job("MeasureKeys", source, before.String(), "", after.String()), resident(source.Tiling))
	if err == nil {
		err = outcome.wait()
	}
	if err != nil {
		return nil, err
	}
	return reply.Wait()
}

// drain runs the flow into a sink that is only the row code which body prints.
func (f Flow) drain(s *cuda.Stream, name string, body func(p *program)) error {
	if f.err != nil {
		return f.err
	}
	p, sieve := f.behindSieve(s)
	defer p.release()
	p.headers[joinHeader] = true
	body(p)
	source := sievedSource(s, sieve, f.n)
	outcome, err := p.launch(p.job(name, source, "", "", ""), source.Tiling.Shape())
	if err != nil {
		return err
	}
	return outcome.wait()
}

// loneView returns the view of the keys of a build side, if they are one stored column of integers or times.
func loneView(keys Flow) (kernels.Term, bool) {
	c := keys.columns[0].column
	if len(keys.columns) > 1 || c == nil || !c.Type().IsIndexType() && !c.Type().IsChrono() {
		return kernels.Term{}, false
	}
	return layout.View(c, layout.Values), true
}

// codes returns the C++ function from a row of keys to its code. The caller releases the buffer, which may be nil.
func (c coding) codes(s *cuda.Stream, keys Flow) (kernels.Term, *cuda.Buffer, error) {
	if view, ok := loneView(keys); ok && c.exact {
		return kernels.New("ColumnCodes", view).With(c.digits[0].term()), nil, nil
	}
	written, err := s.Alloc(8 * int64(keys.n))
	if err == nil {
		err = keys.drain(s, "CodeKeys", func(p *program) {
			code := c.print(p, "live[j]", keys.columns)
			fmt.Fprintf(&p.body, "      if (live[j]) %s[rows[j]] = %s;\n", p.address("codes", "u64*", written.Ptr()), code)
		})
	}
	return kernels.New("WrittenCodes").With(written), written, err
}

// print returns the code of row j, which is NO_CODE unless the row is wanted.
func (c coding) print(p *program, wanted string, keys []*node) string {
	if c.exact && len(keys) == 1 {
		return p.line(c.digits[0].member(p), ".alone(", wanted, ", ", p.result(keys[0]), ")")
	}
	start := "0"
	if !c.exact {
		start = p.literals.word(joinSeed)
	}
	code := p.line(fmt.Sprintf("%s ? u64(%s) : NO_CODE", wanted, start))
	for i, key := range keys {
		value := p.result(key)
		if c.exact {
			code = p.line(fmt.Sprintf("%s.add(%s, %s)", c.digits[i].member(p), code, value))
		} else {
			code = p.line(fmt.Sprintf("fn::hashed_code(%s, %s, %s)", code, p.flag(c.nullsMatch[i]), p.comparable(key, "live[j]", value)))
		}
	}
	return code
}

// comparable returns the value of a key in a form that can be hashed and compared,
// which for a list or a struct is a row of its column.
func (p *program) comparable(key *node, wanted, value string) string {
	t := expr.ValueType(key.expr.Type())
	if !t.IsNested() {
		return value
	}
	c, row := key.column, "0"
	if literal, ok := key.expr.(*expr.Literal); ok {
		var err error
		if c, err = Constants(p.stream, t, []*expr.Literal{literal}); err != nil {
			p.err = err
			return ""
		}
		p.literals.lists = append(p.literals.lists, c)
	} else if c != nil {
		row = p.rowsOf(key.side) + "[j]"
	} else {
		p.err = fmt.Errorf("%w: a computed join key of type %s", types.ErrUnsupported, t)
		return ""
	}
	return fmt.Sprintf("fn::nested_key(%s, %s, %s, %s)", p.member("view", layout.View(c, layout.Pairing)), row, wanted, value)
}
