package hashing

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
)

const (
	// splitTile is how many entries a block sorts by bin, and leafCapacity how many it resolves.
	splitTile, leafCapacity = 4096, 2048
	// partitionWords is the widest key that is carried along; a wider one is hashed.
	partitionWords = 2
)

// partitionShapes returns the launches that split and resolve. They fill a
// multiprocessor with threads unless the key needs more registers than that leaves.
func partitionShapes(key layout.Key) (split, resolve kernels.Shape) {
	split = kernels.Shape{Threads: 1024, MinBlocks: 2}
	resolve = kernels.Shape{Threads: 512, MinBlocks: 4, SharedBytes: leafCapacity * (key.Bytes() + 12)}
	if !key.IsOneWord() {
		split.Threads, resolve.MinBlocks = 512, 3
	}
	return split, resolve
}

// partition is Earliest for many keys.
func (q search) partition(in subset, keys int) (*cuda.Buffer, error) {
	s, bitmapBytes := q.stream, column.ValidityBytes(q.rows)
	presumed := byte(0)
	if 2*keys > in.count {
		presumed = 0xFF
	}
	earliest, err := rows.Filled(s, bitmapBytes, presumed)
	if err != nil {
		return nil, err
	}
	defer earliest.Release()
	undecided, err := rows.Filled(s, bitmapBytes, 0)
	if err != nil {
		return nil, err
	}
	defer undecided.Release()
	if err := q.splitAndResolve(in, kernels.New("Verdicts").With(q.scan(in.only), earliest, presumed != 0, undecided)); err != nil {
		return nil, err
	}
	rest, err := rows.FromBitmap(s, undecided.Retain(), q.rows, nil, nil)
	if err != nil {
		return nil, err
	}
	defer rest.Release()
	if count, err := rest.Count(); err != nil {
		return nil, err
	} else if count == 0 {
		return earliest.Retain(), nil
	}
	found, err := q.among(rest, false)
	if err != nil {
		return nil, err
	}
	defer found.Release()
	words := int(bitmapBytes / 4)
	if err := kernels.Launch(s, kernels.New("AddBits").With(earliest, found, words), kernels.PerThread(words)); err != nil {
		return nil, err
	}
	return earliest.Retain(), nil
}

func (q search) splitAndResolve(in subset, verdicts kernels.Term) error {
	key := layout.GroupingKey(q.columns, partitionWords)
	split, resolve := partitionShapes(key)
	p := Splitter{
		Stream: q.stream, Words: key.WordsType(), WordBytes: key.Bytes(), Numbered: true,
		Shape: split, Tile: splitTile, Leaf: leafCapacity, Fanout: Fanout(kernels.Ceil(in.count, Tuning.LeafRows)),
	}
	defer p.Release()
	if err := p.Add(kernels.New("RowEntries", key.Term(p.Seed())).With(q.scan(in.only)), verdicts, q.rows, in.count); err != nil {
		return err
	}
	return p.Resolve(Tuning.LeafRows, verdicts, func(leaves kernels.Term, count int) error {
		resolve.Blocks = count
		return kernels.Launch(q.stream, kernels.New("ResolveLeaves", key.Term(p.Seed()), leafCapacity).With(leaves, verdicts), resolve)
	})
}
