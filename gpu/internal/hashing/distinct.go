// Package hashing finds equal rows: the earliest of each key in some columns, and
// the place of each value of one column in another.
//
// The way is chosen from a sample of the data. Few rows go into one table. Few
// keys are learnt from the first rows, so that the rest only read a table, which
// is in shared memory or the L2 cache. Many keys are partitioned. A wrong guess
// costs time and never changes a result. Aggregation partitions with the same Splitter.
package hashing

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
)

// prefixPerKey is how many rows for each key go into the first table. Of keys that
// are equally common, it then lacks one in three thousand.
const prefixPerKey = 8

// Earliest returns a bitmap with the first row of each key, or the last if
// backward, among the rows in only (all, if it is nil). Nulls are equal, and so
// are NaNs. The bits of other rows, and those past the end, are arbitrary.
func Earliest(s *cuda.Stream, keys []*column.Column, only *rows.Selection, backward bool) (*cuda.Buffer, error) {
	key := layout.GroupingKey(keys, layout.MaxKeyWords)
	return search{stream: s, columns: keys, key: key, rows: keys[0].Len(), backward: backward}.among(only, true)
}

type search struct {
	stream   *cuda.Stream
	columns  []*column.Column
	key      layout.Key
	rows     int
	backward bool
}

// subset is the rows that take part in a search.
type subset struct {
	only  *rows.Selection
	count int
}

func (q search) scan(only *rows.Selection) kernels.Term {
	return kernels.New("Scan").With(q.rows, q.backward, only.Bitmap())
}

// among is Earliest. Without mayPartition, the bits outside only are clear.
func (q search) among(only *rows.Selection, mayPartition bool) (*cuda.Buffer, error) {
	in := subset{only: only, count: q.rows}
	if only != nil && q.rows > Tuning.DirectRows {
		var err error
		if in.count, err = only.Count(); err != nil {
			return nil, err
		}
	}
	if in.count <= Tuning.DirectRows {
		return q.insert(in, table{}, 0, tableFor(q.key, in.count))
	}
	guess, err := q.estimate(in)
	if err != nil {
		return nil, err
	}
	if guess.repeats && only == nil {
		return q.amongRunStarts()
	}
	if guess.keys <= Tuning.CachedKeys {
		if bitmap, err := q.insertGuessing(in, guess); bitmap != nil || err != nil {
			return bitmap, err
		}
		guess.keys = in.count
	}
	if mayPartition {
		return q.partition(in, guess.keys)
	}
	return q.insert(in, table{}, 0, tableFor(q.key, in.count))
}

// amongRunStarts first drops each row that repeats the one before it.
func (q search) amongRunStarts() (*cuda.Buffer, error) {
	starts, err := rows.Select(q.stream, q.key.RunEdge(!q.backward, q.backward, q.rows), q.rows)
	if err != nil {
		return nil, err
	}
	defer starts.Release()
	bitmap, err := q.among(starts, true)
	if err != nil {
		return nil, err
	}
	found, err := rows.FromBitmap(q.stream, bitmap, q.rows, starts, nil)
	if err != nil {
		return nil, err
	}
	defer found.Release()
	return found.Bitmap().Retain(), nil
}

// insertGuessing uses tables sized from an estimate. It returns nil if they are too small.
func (q search) insertGuessing(in subset, guess estimate) (*cuda.Buffer, error) {
	prefix := max(prefixPerKey*guess.keys, Tuning.Samples)
	late := tableFor(q.key, min(max(guess.unseen, Tuning.MinSlots/2), Tuning.MaxSlots/2, in.count))
	late.guessed = true
	if 2*prefix > in.count {
		late.slots = max(late.slots, tableFor(q.key, min(guess.keys, Tuning.MaxSlots/2)).slots)
		return q.insert(in, table{}, 0, late)
	}
	early := tableFor(q.key, max(guess.keys, Tuning.MinSlots/128)).searchable(q.stream, q.key.Bytes())
	early.guessed = true
	return q.insert(in, early, int(int64(prefix)*int64(q.rows)/int64(in.count)), late)
}

// insert puts the first prefix positions in the early table, and the keys that it
// lacks in the late one. It returns nil if either is too small.
func (q search) insert(in subset, early table, prefix int, late table) (*cuda.Buffer, error) {
	s := q.stream
	// One allocation, and so one fill, holds the bitmap, the overflow flag and the tables.
	flagAt := cuda.Ptr(kernels.Ceil(int(column.ValidityBytes(q.rows)), 32) * 32)
	earlyAt := flagAt + 32
	lateAt := earlyAt + cuda.Ptr(early.bytes())
	memory, err := rows.Filled(s, int64(lateAt)+late.bytes(), 0)
	if err != nil {
		return nil, err
	}
	defer memory.Release()
	reply, err := s.Reply(1)
	if err != nil {
		return nil, err
	}
	base := memory.Ptr()
	inserter := func(begin, end int, into kernels.Term) kernels.Term {
		return kernels.New("Inserter", q.key.Term(tableSeed)).
			With(q.scan(in.only), begin, end, into, base, base+flagAt, reply.Ptr())
	}
	if prefix == 0 {
		err = insertKeys(s, inserter(0, q.rows, late.at(base+lateAt)), q.rows)
	} else if err = insertKeys(s, inserter(0, prefix, early.at(base+earlyAt)), prefix); err == nil {
		batch := q.key.Batch()
		job := kernels.New("InsertNewKeys", inserter(prefix, q.rows, late.at(base+lateAt)), early.inShared, batch)
		err = kernels.Launch(s, job.With(early.at(base+earlyAt)), early.searchShape(kernels.Ceil(q.rows-prefix, batch), q.key.Bytes()))
	}
	if err != nil {
		return nil, err
	}
	if late.guessed {
		if overflow, err := reply.Wait(); err != nil || overflow[0] != 0 {
			return nil, err
		}
	}
	return memory.Retain(), nil
}
