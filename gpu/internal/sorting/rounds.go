package sorting

import (
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// over returns a column of the first n values in b.
func over(b *cuda.Buffer, t types.DataType, n int) *column.Column {
	return column.New(column.Parts{Type: t, Len: n, Data: b.Retain()})
}

// sortExact is sort for keys that fit one word. It spares the gather where it can: integer keys
// are rebuilt from their sorted bits, and a lone other column travels with the words.
func (st *sorter) sortExact(r *round, columns []*column.Column) ([]*column.Column, error) {
	var others []*column.Column
	rebuilt := map[int]piece{}
	x := &radix{sorter: st, r: r, source: dataOf(r.list)}
	defer x.release()
	inPlace := false
	for i, c := range columns {
		at := slices.IndexFunc(r.pieces, func(p piece) bool { return c != nil && st.fields[p.field].integers == c })
		if at < 0 {
			others, x.valueBytes = append(others, c), 4
			continue
		}
		p := r.pieces[at]
		if st.fields[p.field].kind == kindSigned {
			p.base += 1 << (8*c.Type().Width() - 1)
		}
		rebuilt[i], x.keepWords = p, true
		if inPlace = len(r.pieces) == 1 && c.Type().Width() == r.wordBytes(); inPlace {
			x.flip, x.base = p.flip()&p.mask(), p.base
		}
	}
	carried := len(others) == 1 && r.list == nil && canCarry(others[0])
	if carried {
		x.source, x.valueBytes = others[0].Data(), others[0].Type().Width()
	}
	_, err := x.run()
	switch {
	case err != nil:
	case carried:
		others[0] = over(x.values[x.side], others[0].Type(), r.count)
	case len(others) > 0:
		order := over(x.values[x.side], types.Of(types.Int32), r.count)
		defer order.Release()
		others, err = gatherAll(st.s, order, others)
	}
	if err != nil {
		return nil, err
	}
	out := make([]*column.Column, len(columns))
	for i, c := range columns {
		switch p, ok := rebuilt[i]; {
		case !ok:
			out[i], others = others[0], others[1:]
		case inPlace:
			out[i] = over(x.words[x.side], c.Type(), r.count)
		case err == nil:
			out[i], err = x.unpack(p, c.Type())
		}
	}
	if err != nil {
		column.ReleaseAll(out)
		return nil, err
	}
	return out, nil
}

func canCarry(c *column.Column) bool {
	if c == nil {
		return false
	}
	validity, _ := c.Validity()
	return validity == 0 && (c.Type().Width() == 4 || c.Type().Width() == 8)
}

func (x *radix) unpack(p piece, t types.DataType) (*column.Column, error) {
	f := kernels.New("SortUnpack").With(x.words[x.side], x.wordBytes == 8, p.place, p.mask(), p.flip()&p.mask(), p.base)
	stored := [...]types.ID{1: types.Int8, 2: types.Int16, 4: types.Int32, 8: types.Int64}[t.Width()]
	c, err := rows.Map(x.s, rows.All(x.s, x.r.count), f, stored)
	if err != nil {
		return nil, err
	}
	defer c.Release()
	return c.WithType(t), nil
}

// leftover is the rows that a round left out of order, and their slots in the whole order. It owns its columns.
type leftover struct {
	round
	slots *column.Column
}

func (l *leftover) release() {
	if l != nil {
		l.round.release()
		l.list.Release()
		l.slots.Release()
	}
}

// sortInRounds returns the rows of a prepared round in order.
func (st *sorter) sortInRounds(first *round) (*column.Column, error) {
	order, left, err := st.sortRound(first, input{count: first.count})
	for done := 0; left != nil; done++ {
		left, err = st.refine(left, order, done >= Tuning.Rounds)
	}
	if err != nil {
		order.Release()
		return nil, err
	}
	return order, nil
}

// refine sorts leftover rows further, puts them back into order and releases them. If last, it leaves none over.
func (st *sorter) refine(l *leftover, order *column.Column, last bool) (left *leftover, err error) {
	defer l.release()
	if err := st.ctx.Err(); err != nil {
		return nil, err
	}
	var sorted *column.Column
	if last || l.count <= Tuning.MergeRows {
		sorted, err = st.mergeSort(l.input)
	} else if err = st.prepare(&l.round); err == nil {
		sorted, left, err = st.sortRound(&l.round, listed(l.slots))
	}
	if err != nil {
		return nil, err
	}
	defer sorted.Release()
	job := kernels.New("SortScatter").With(listed(sorted).term(), listed(l.slots).term(), order.Data())
	if err := kernels.Launch(st.s, job, kernels.PerThread(l.count)); err != nil {
		left.release()
		return nil, err
	}
	return left, nil
}

// sortRound sorts the rows of a prepared round, which belong in the slots, and returns what is left over, if anything.
func (st *sorter) sortRound(r *round, slots input) (*column.Column, *leftover, error) {
	x := &radix{sorter: st, r: r, source: dataOf(r.list), valueBytes: 4}
	defer x.release()
	shift, err := x.run()
	if err != nil {
		return nil, nil, err
	}
	sorted := over(x.values[x.side], types.Of(types.Int32), r.count)
	if shift < 0 {
		return sorted, nil, nil
	}
	left := &leftover{round: round{from: st.advance(r.from, r.bits-r.segmentBits()-shift)}}
	if err := x.collect(left, shift, listed(sorted), slots); err != nil {
		left.release()
		sorted.Release()
		return nil, nil, err
	}
	return sorted, left, nil
}

func (x *radix) collect(left *leftover, shift int, sorted, slots input) error {
	chosen, err := x.disorderedRuns(shift)
	if err != nil {
		return err
	}
	defer chosen.Release()
	if left.list, err = sorted.at(x.s, chosen.Source()); err != nil {
		return err
	}
	if left.slots, err = slots.at(x.s, chosen.Source()); err != nil {
		return err
	}
	positions, err := input{}.at(x.s, chosen.Source())
	if err != nil {
		return err
	}
	defer positions.Release()
	segments, err := x.wordRuns(listed(positions), shift)
	if err != nil {
		return err
	}
	defer segments.Release()
	left.count, left.lastSegment = positions.Len(), segments.Count()-1
	left.segments, err = segments.Numbers(x.s)
	return err
}
