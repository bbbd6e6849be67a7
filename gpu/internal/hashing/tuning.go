package hashing

// Thresholds choose among the ways to find distinct rows. No value of them changes a result.
type Thresholds struct {
	// DirectRows is the most rows that go straight into a table with room for all of them.
	DirectRows int
	// Samples is how many rows an estimate looks at, and the least in the first table.
	Samples int
	// CachedKeys is the most keys for which a table stays in the L2 cache. Above it, rows are partitioned.
	CachedKeys int
	// SharedBytes is the largest table that each block copies into shared memory.
	SharedBytes int
	// MinSlots and MaxSlots bound a table whose size is a guess.
	MinSlots, MaxSlots int
	// LeafRows is the mean size of a partition that is resolved in shared memory.
	LeafRows int
}

// Tuning holds the thresholds in force. Only tests change it, while no operator runs.
var Tuning = Thresholds{
	DirectRows:  2 << 20,
	Samples:     1 << 15,
	CachedKeys:  2_500_000,
	SharedBytes: 100 << 10,
	MinSlots:    1 << 16,
	MaxSlots:    1 << 23,
	LeafRows:    leafCapacity * 3 / 4,
}

// Presets are thresholds that send inputs of a few thousand rows down each path, for tests.
var Presets = map[string]Thresholds{
	"default":      Tuning,
	"shared table": {Samples: 64, CachedKeys: 1 << 30, SharedBytes: 48 << 10, MinSlots: 1 << 12, MaxSlots: 1 << 20, LeafRows: 64},
	"cached table": {Samples: 64, CachedKeys: 1 << 30, MinSlots: 1 << 12, MaxSlots: 1 << 20, LeafRows: 64},
	"full table":   {Samples: 16, CachedKeys: 1 << 30, MinSlots: 16, MaxSlots: 16, LeafRows: 512},
	"partitions":   {Samples: 64, MinSlots: 64, MaxSlots: 1 << 20, LeafRows: 256},
	"full leaves":  {Samples: 64, MinSlots: 64, MaxSlots: 1 << 20, LeafRows: leafCapacity * 3 / 2},
}
