package pipeline

import "warpflight/gpu/expr"

// GroupFacts is what is known of all the rows that an Aggregator will be given. The zero value knows nothing.
type GroupFacts struct {
	// Keys, unless it is nil, describes each key.
	Keys []KeyFacts
	// Columns may describe, by position, the columns that are the arguments of distinct measures.
	Columns map[int]KeyFacts
	// Rows is about how many rows the flows have together, before any stage.
	Rows int
	// Wanted, unless it is nil, is a condition on the result's columns that the caller is going to
	// test. Groups on which it is not true may then be left out.
	Wanted expr.Expr
}

// KeyFacts describes a key. Only Distinct is an estimate: results are wrong if the others are.
type KeyFacts struct {
	Bounds expr.Bounds
	// Distinct is the number of values before any stage.
	Distinct int64
	// Ascending says that the rows come in the order of this key, which is never null.
	Ascending bool
}

// ofSet returns the facts of the distinct rows of so many keys and some arguments.
func (f GroupFacts) ofSet(keys int, args []expr.Expr) GroupFacts {
	set := GroupFacts{Keys: make([]KeyFacts, keys+len(args)), Rows: f.Rows}
	copy(set.Keys, f.Keys)
	for i, arg := range args {
		if bare, ok := arg.(*expr.Column); ok {
			set.Keys[keys+i] = f.Columns[bare.Index()]
		}
	}
	return set
}

// mostGroups is the number of groups if the keys come in every combination.
func (f GroupFacts) mostGroups() float64 {
	groups := 1.0
	for _, key := range f.Keys {
		groups *= float64(key.Distinct + 1)
	}
	return groups
}

func (f GroupFacts) ascend() bool { return len(f.Keys) == 1 && f.Keys[0].Ascending }

// begin chooses, as the first flow comes, a way that needs no look at the rows.
func (a *Aggregator) begin(first Flow) error {
	a.firstRows = first.n
	rows := max(a.facts.Rows, first.n)
	dense := a.suitsDense(rows)
	if a.mayList && a.keys.words == 1 && a.facts.ascend() && len(first.stages) == 0 &&
		a.facts.Keys[0].Distinct >= int64(GroupTuning.RunGroups) && (!dense || a.dropsRuns()) {
		a.lister = a.newRunLister(float64(a.facts.Keys[0].Distinct) / float64(rows))
	} else if dense {
		return a.makeDense()
	}
	return nil
}
