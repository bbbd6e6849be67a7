package pipeline

import "math"

const (
	sampleRun     = 32 // The adjacent rows of a SpacedRow.
	rowsPerSample = 32
	fewTaken      = 16
	guessedGroups = 16 // How many a rehearsal finds.
)

// groupSample is what some of a flow's rows have shown.
type groupSample struct {
	// Of so many rows, live passed the stages, taken differed from their neighbours, and fresh had a new key.
	rows, live, taken, fresh int
	ascends                  bool
	lends                    bool // Some keys are long strings.
}

// liveRows is how many of so many rows are likely to pass the stages.
func (s groupSample) liveRows(rows int) int {
	return int(float64(rows) * float64(s.live) / float64(s.rows))
}

// groupsIn is the likely number of new keys in so many live rows.
func (s groupSample) groupsIn(live int) int {
	taken := float64(s.taken)
	return likelyGroups(float64(s.fresh), taken, taken*float64(live)/float64(max(s.live, 1)))
}

// prepare fits the table to what is likely of all rows, unless it returns a lister for them.
func (u *updater) prepare(in groupInput) (lister, error) {
	t, a := u.table, in.to
	if t.trend.rows > 0 && u.n <= 2*t.trend.rows && (t.span == 0 || t.trend.made == 0) {
		return nil, t.reserve(t.groups + int(float64(t.trend.made)*float64(u.n)/float64(t.trend.rows)))
	}
	before := t.groups
	s, enlarged, err := u.sample()
	if err != nil {
		return nil, err
	}
	// A sample that few rows got through says little, so each of its keys stands for many.
	scale := float64(u.n) / float64(s.rows)
	more := int(float64(s.fresh) * scale)
	if s.taken < fewTaken && 2*s.fresh >= s.taken {
		more = int(min(2*float64(s.taken+2)*scale, float64(u.n)))
	} else if before <= GroupTuning.Samples {
		more = s.groupsIn(s.liveRows(u.n))
	}
	expected := max(before+more, t.groups)
	if a.mayList && before == 0 && s.taken >= fewTaken {
		if s.ascends && a.keys.words == 1 && expected >= GroupTuning.RunGroups {
			return a.newRunLister(float64(expected) / float64(s.liveRows(u.n))), nil
		}
		if l := newPartitionLister(in, s); l != nil {
			return l, nil
		}
	}
	if shape := t.shapeFor(expected); !enlarged {
		err = t.reserve(expected)
	} else if shape != t.tableShape {
		err = t.reshape(shape)
	}
	return nil, err
}

// sample makes the groups of some of the rows. It reports whether it has enlarged the table for them.
func (u *updater) sample() (s groupSample, enlarged bool, err error) {
	t := u.table
	l := groupLaunch{sampleRuns: max(min(GroupTuning.Samples, u.n/rowsPerSample)/sampleRun, 1), probes: GroupTuning.Probes}
	s.rows = l.sampleRuns * sampleRun
	before := t.groups
	var done tally
	if t.memory != nil {
		if done, err = u.run(l); err != nil {
			return s, false, err
		}
	}
	// A small table is cheap to move, and without room in it the sample cannot tell few new keys from many.
	if enlarged = t.memory == nil || done.left > 0 && before <= 4*GroupTuning.Samples; enlarged {
		if err := t.reshape(hashed(t.groups + s.rows)); err != nil {
			return s, false, err
		}
		if done, err = u.run(l); err != nil {
			return s, false, err
		}
	}
	s.live, s.taken, s.fresh, s.lends = done.sampled, done.taken, t.groups-before+done.left, done.loans > 0
	// A sieve may put rows from far apart side by side.
	s.ascends = done.descents*sampleRun <= done.sampled
	return s, enlarged, nil
}

// likelyGroups is the number of keys in all rows, if some of them had seen keys
// and all keys are equally common.
func likelyGroups(seen, some, all float64) int {
	among := func(draws, keys float64) float64 { return -keys * math.Expm1(-draws/keys) }
	low, high := max(seen, 1), max(64*all, 1)
	for high > 1.01*low {
		if middle := math.Sqrt(low * high); among(some, middle) < seen {
			low = middle
		} else {
			high = middle
		}
	}
	return int(math.Ceil(max(among(all, low), seen)))
}
