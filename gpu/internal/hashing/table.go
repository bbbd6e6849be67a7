package hashing

import (
	"math"
	"math/rand/v2"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
)

const (
	bucketBytes = 16
	// maxProbes is where a table whose size is a guess gives up. A half-full one all but never gets there.
	maxProbes = 128
	// Blocks that copy a table into shared memory are large, so that few copies are made.
	sharedThreads = 512
)

// The seeds are random so that no data set is slow on every run. Tables and
// partitions differ, as a table may be given the keys of a single partition.
var tableSeed, partitionSeed = rand.Uint64(), rand.Uint64()

// table is the shape of a KeyTable.
type table struct {
	key   layout.Key
	slots int
	// searched says that the table is read after it is built.
	searched bool
	// guessed says that the table may turn out too small.
	guessed  bool
	inShared bool
}

// tableFor returns a table with room for that many keys.
func tableFor(key layout.Key, keys int) table {
	return table{key: key, slots: min(kernels.Ceil(max(2*keys, 1), 16)*16, math.MaxUint32-15)}
}

// searchable returns t made for searches that read slotBytes of a slot. It is in
// shared memory if it fits, and then as empty as it can be, which shortens them.
func (t table) searchable(s *cuda.Stream, slotBytes int) table {
	room := min(Tuning.SharedBytes, s.Device().Info().MaxSharedBytes) / slotBytes &^ 15
	if t.searched, t.inShared = true, t.slots <= room; t.inShared {
		t.slots = min(t.slots*4, room)
	}
	return t
}

func (t table) bytes() int64 { return int64(t.slots) * int64(t.key.Bytes()+4) }

// at returns the KeyTable in zeroed memory.
func (t table) at(memory cuda.Ptr) kernels.Term {
	homeMask, probes := -1, t.slots
	if t.searched {
		homeMask = -max(bucketBytes/t.key.Bytes(), 1)
	}
	if t.guessed {
		probes = min(probes, maxProbes)
	}
	return kernels.New("KeyTable").With(memory, memory+cuda.Ptr(t.slots*t.key.Bytes()), t.slots, homeMask, probes)
}

// searchShape is the launch of a job that searches t, with a thread for each of n items.
func (t table) searchShape(n, slotBytes int) kernels.Shape {
	shape := kernels.Shape{Threads: kernels.DefaultThreads, MinBlocks: 4, Resident: true}
	if t.inShared {
		shape.Threads, shape.MinBlocks, shape.SharedBytes = sharedThreads, 2, t.slots*slotBytes
	}
	shape.Blocks = kernels.Ceil(n, shape.Threads)
	return shape
}

// insertKeys runs an Inserter of n positions. Its blocks all run at once, so earlier positions tend to go in first.
func insertKeys(s *cuda.Stream, inserter kernels.Term, n int) error {
	shape := kernels.PerThread(n)
	shape.Resident = true
	return kernels.Launch(s, kernels.New("InsertKeys", inserter), shape)
}
