package pipeline

import (
	"context"
	"fmt"
	"math"
	"strings"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/hashing"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

const (
	partitionThreads = 512
	// An entry has at most mostEntryWords, and a place in a leaf mostLeafWords.
	mostEntryWords, mostLeafWords = 8, 18
	// Leaves differ too much in size if a group has more rows.
	mostRowsPerGroup = 64
	// The entries may take this part of the memory that is free. Leaves and lists take about twice as much again.
	entryShare = 5
	// rowsPerSpill sizes the spill. An input that needs more is split again.
	rowsPerSpill = 32
)

// partitionLister splits the rows of all flows by hash, and totals them leaf by leaf at the end (group_partition.cuh).
type partitionLister struct {
	*Aggregator
	splitter   hashing.Splitter
	placeWords int
	mostRows   int
	sample     groupSample
	// groupsPerRow is what the sample suggests for a flow like the first.
	groupsPerRow float64
	finished     bool
}

// entry returns the C++ GroupEntry for the input's rows, and its words.
func (in groupInput) entry(s state) (class string, words int) {
	var carried, ones uint64
	words = in.to.keys.words
	for _, c := range s.placed {
		count := c.words
		switch {
		case c.class == countCell:
			count, ones = 0, ones|1<<c.at
		case strings.HasPrefix(c.class, sumCell) && expr.ValueType(in.operands[c.operands[0]].Type()).ID != types.Uint64:
			count-- // Its last word takes only carries.
		}
		carried, words = carried|(1<<count-1)<<c.at, words+count
	}
	return fmt.Sprintf("GroupEntry<%s, %s, %d, %dull, %dull>", in.to.keys.class(), s.class, words, carried, ones), words
}

// newPartitionLister returns nil unless partitioning suits the input, of which this is a sample.
func newPartitionLister(in groupInput, sample groupSample) lister {
	a, s, device := in.to, in.state(), in.to.stream.Device()
	entry, entryWords := in.entry(s)
	p := &partitionLister{Aggregator: a, sample: sample, placeWords: a.keys.words + s.words + 1}
	free := device.Memory().Limit() - device.Memory().InUse()
	p.mostRows = int(min(free/entryShare/int64(entryWords*wordBytes), column.MaxLen/2))
	flowRows := sample.liveRows(in.flow.n)
	allRows := int(float64(flowRows) * max(1, float64(a.facts.Rows)/float64(a.firstRows)))
	groups := sample.groupsIn(allRows)
	switch {
	case groups*a.table.hotWords*wordBytes < GroupTuning.CachedBytes, allRows > mostRowsPerGroup*groups, allRows > p.mostRows,
		entryWords > mostEntryWords, p.placeWords > mostLeafWords,
		// Common or clustered keys find their slots in the cache.
		float64(sample.fresh) < GroupTuning.PartitionShare*float64(sample.live),
		// Long strings do not outlast their flow.
		sample.lends && allRows > flowRows:
		return nil
	}
	p.groupsPerRow = float64(sample.groupsIn(flowRows)) / float64(max(flowRows, 1))
	p.splitter = hashing.Splitter{
		Stream: a.stream, Words: entry, WordBytes: entryWords * wordBytes,
		Shape: kernels.Shape{Threads: partitionThreads, MinBlocks: 2}, Tile: fitting(entryWords, 4096, 8192), Leaf: fitting(p.placeWords, 2048, 9216),
	}
	p.splitter.Fanout = hashing.Fanout(allRows / p.leafRows(allRows))
	return p
}

// fitting returns as many items of a size as fit the limit, by halving most.
func fitting(size, most, limit int) int {
	for most*size > limit {
		most /= 2
	}
	return most
}

// leafRows is the mean size at which few leaves overflow, given that the rows of a group stay together.
func (p *partitionLister) leafRows(rows int) int {
	const deviations = 4
	capacity := float64(p.splitter.Leaf)
	together := min(float64(rows)/float64(max(p.sample.groupsIn(rows), 1)), mostRowsPerGroup) + 1
	spread := deviations * math.Sqrt(together) / 2
	root := math.Sqrt(spread*spread+capacity) - spread
	return int(min(root*root, capacity*7/8) * GroupTuning.LeafFill)
}

func (p *partitionLister) add(ctx context.Context, in groupInput) (added bool, err error) {
	s, n := in.state(), in.flow.n
	if entry, _ := in.entry(s); p.finished || entry != p.splitter.Words || p.splitter.Entries()+n > p.mostRows {
		return false, nil
	}
	p.lists.anyKeys()
	return true, in.withRows(s, p.splitter.Tile/partitionThreads, func(rows kernels.Term) error {
		before := p.splitter.Entries()
		d, err := p.lists.collect(0, n/rowsPerSpill, func(lists kernels.Term) error {
			if p.splitter.Entries() > before {
				p.splitter.Undo()
			}
			return p.splitter.Add(kernels.New("GroupEntries", rows, p.splitter.Words).With(lists, n), spillEntries(lists), n, n)
		})
		defer func() { d.release() }()
		if err == nil {
			err = p.lists.keep(&d)
		}
		if err != nil || !d.flagged {
			return err
		}
		// Some keys point into the flow.
		if err := p.finish(); err != nil {
			return err
		}
		return p.lists.addSpill(ctx, in.feed, false)
	})
}

func spillEntries(lists kernels.Term) kernels.Term { return kernels.New("SpillEntries").With(lists) }

func (p *partitionLister) finish() error {
	rows := p.splitter.Entries()
	if p.finished = true; rows == 0 {
		return nil
	}
	defer p.splitter.Release()
	shape := kernels.Shape{Threads: partitionThreads, MinBlocks: 2, SharedBytes: p.splitter.Leaf * p.placeWords * wordBytes}
	if p.splitter.WordBytes <= 2*wordBytes && p.placeWords <= 4 {
		shape.MinBlocks = 3
	}
	d, err := p.lists.collect(min(int(1.25*p.groupsPerRow*float64(rows)), rows), rows/rowsPerSpill, func(lists kernels.Term) error {
		return p.splitter.Resolve(p.leafRows(rows), spillEntries(lists), func(leaves kernels.Term, count int) error {
			shape.Blocks = count
			return kernels.Launch(p.stream, kernels.New("TotalLeaves", p.splitter.Words, p.splitter.Leaf).With(leaves, lists, p.splitter.Seed()), shape)
		})
	})
	defer func() { d.release() }()
	if err != nil {
		return err
	}
	return p.lists.keep(&d)
}

func (p *partitionLister) release() { p.splitter.Release() }
