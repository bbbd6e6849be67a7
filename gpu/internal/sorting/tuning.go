package sorting

// Thresholds choose among the ways to sort. No value of them changes a result.
type Thresholds struct {
	// RunRows is the size of the runs that a merge sort starts from: a power of two from mergeRows to blockCapacity.
	RunRows int
	// TopRows is the most rows that top-N sorts whole, at least Samples.
	TopRows int
	// MergeRows is the most rows that are merged, and not sorted by radix.
	MergeRows int
	// TiedRows is how many rows may be expected to tie on the leading bits that a radix sort stops at.
	TiedRows float64
	// Rounds is how often long runs of ties are refined by radix before the rest is merged.
	Rounds int
	// Samples is how many rows top-N looks at for a threshold.
	Samples int
	// Margin is how many standard deviations that threshold lies past the expected one.
	Margin float64
}

// Tuning holds the thresholds in force. Only tests change it, while no operator runs.
var Tuning = Thresholds{RunRows: blockCapacity, TopRows: 1 << 16, MergeRows: 1 << 16, TiedRows: 6, Rounds: 32, Samples: blockCapacity, Margin: 4}

// Presets are thresholds that send inputs of a few hundred rows down each path, for tests.
var Presets = map[string]Thresholds{
	"default":   Tuning,
	"merge":     {RunRows: 32, TopRows: 64, MergeRows: 1 << 30, Samples: 64, Margin: 4},
	"radix":     {RunRows: 32, TopRows: 64, MergeRows: 1, TiedRows: 6, Rounds: 32, Samples: 64, Margin: 4},
	"long runs": {RunRows: 32, TopRows: 64, MergeRows: 1, TiedRows: 1 << 30, Rounds: 1, Samples: 32, Margin: -1},
}
