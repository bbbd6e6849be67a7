package column

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

func (u *uploader) dictionary(p *Parts, runs []run, validity *[]byte) error {
	merged := newKeyMerger()
	for _, r := range runs {
		if keys, ok := r.keys(); ok {
			if err := merged.merge(p.Type, keys, r.indexType() != p.Type.Index); err != nil {
				return err
			}
		}
	}
	keys, err := u.column(p.Type.Elem(), merged.runs)
	if err != nil {
		return err
	}
	p.Children, p.DistinctKeys = []*Column{keys}, merged.distinct(p.Type.Elem())
	width := p.Type.Index.Width()
	p.Data = u.fill(p.Len*width, func() {
		eachRun(runs, func(r run) { u.indices(r, width, merged.moved[r.data.Dictionary()]) })
	})
	if keys.KnownNullCount() > 0 {
		if *validity == nil {
			*validity = allValid(p.Len)
		}
		markNullKeys(*validity, runs)
	}
	return nil
}

// indices writes a run's indices at the given width, renumbered if moved is set.
func (u *uploader) indices(r run, width int, moved []int32) {
	source := ints{r.values(), r.width()}
	if moved == nil && source.width == width {
		u.write(source.bytes)
		return
	}
	u.generate(r.rows, width, func(part ints, first, length int) {
		for i := range length {
			index := source.unsigned(first + i)
			if index < uint64(len(moved)) { // Under a null it may be anything.
				index = uint64(moved[index])
			}
			part.set(i, int(index))
		}
	})
}

// markNullKeys makes null every row whose key is null.
func markNullKeys(validity []byte, runs []run) {
	base := 0
	eachRun(runs, func(r run) {
		keys, indices := whole(r.data.Dictionary()), ints{r.values(), r.width()}
		nulls := keys.storage().ID() == arrow.NULL
		for row := range r.rows {
			if r.valid(row) && (nulls || !keys.valid(int(indices.unsigned(row)))) {
				bitutil.ClearBit(validity, base+row)
			}
		}
		base += r.rows
	})
}
