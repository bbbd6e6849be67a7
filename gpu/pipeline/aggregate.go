package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Aggregator is the sink that groups the rows of any number of flows. It keeps
// nothing of a flow's, whose inputs may be released once it has been added. It
// serves one stream, and is of no use after an error.
type Aggregator struct {
	stream  *cuda.Stream
	keys    keyLayout
	table   groupTable
	results []result
	facts   GroupFacts
	// firstRows is the size of the first flow that had any, before its stages.
	firstRows int

	// While there is a lister, rows go to the lists instead of the table.
	lister  lister
	lists   groupLists
	mayList bool
	// verdicts are those of the kernels that nothing has had to wait for.
	verdicts []verdict

	// feeds[0] takes the flows. Each of the others takes, at the end, the
	// distinct arguments of some measures.
	feeds []*feed
	err   error
}

// Streams reports whether an Aggregator can compute the measure. The others need
// all of a group's values at once, or take nested ones.
func Streams(m *expr.Aggregate) bool {
	switch m.Name {
	case expr.Median, expr.Quantile, expr.Mode, expr.StringAgg:
		return false
	case expr.Count:
		if !m.Distinct {
			return true
		}
	}
	return !slices.ContainsFunc(m.Args, IsNested)
}

// IsNested reports whether e gives lists or structs, which an Aggregator cannot group by.
func IsNested(e expr.Expr) bool { return expr.ValueType(e.Type()).IsNested() }

// NewAggregator groups by keys, which are not nested. Nulls are one group, as are
// all NaNs and both zeros. Without keys there is one group, even of no rows.
func NewAggregator(s *cuda.Stream, keys []expr.Expr, measures []*expr.Aggregate) (*Aggregator, error) {
	return GroupFacts{}.NewAggregator(s, keys, measures)
}

// NewAggregator is the function of that name, for rows of which these facts hold.
func (facts GroupFacts) NewAggregator(s *cuda.Stream, keys []expr.Expr, measures []*expr.Aggregate) (*Aggregator, error) {
	if facts.Keys != nil && len(facts.Keys) != len(keys) {
		return nil, fmt.Errorf("aggregate: %w: facts of %d keys, and %d keys", types.ErrSizeMismatch, len(facts.Keys), len(keys))
	}
	if slices.Contains(keys, nil) || slices.Contains(measures, nil) {
		return nil, fmt.Errorf("aggregate: %w: a key or a measure is nil", types.ErrInvalidArgument)
	}
	if i := slices.IndexFunc(keys, IsNested); i >= 0 {
		return nil, fmt.Errorf("aggregate: %w: a key of type %s", types.ErrUnsupported, keys[i].Type())
	}
	a := &Aggregator{stream: s, keys: newKeyLayout(keys, facts.Keys), facts: facts}
	a.table = groupTable{stream: s, keys: &a.keys, hotWords: a.keys.words}
	a.feeds = []*feed{newFeed(a, keys)}
	for _, m := range measures {
		if !Streams(m) {
			return nil, fmt.Errorf("aggregate: %w: %s in a pipeline", types.ErrUnsupported, m)
		}
		r, err := a.plan(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		a.results = append(a.results, r)
	}
	if a.table.hotWords == 3 {
		a.table.hotWords++ // So that a slot lies in one sector of memory.
	}
	cells := a.feeds[0].cells
	a.lists.table = &a.table
	a.mayList = len(keys) > 0 && len(a.feeds) == 1 && len(cells) <= cellsPerKernel && !slices.ContainsFunc(cells, func(c *cell) bool { return c.record })
	return a, nil
}

// plan gives the measure its cells, in the feed that brings its rows.
func (a *Aggregator) plan(m *expr.Aggregate) (result, error) {
	args, err := counted(m)
	if err != nil {
		return result{}, err
	}
	from := a.feeds[0]
	if m.Distinct || m.Name == expr.ApproxCountDistinct {
		if from, err = a.distinctFeed(args); err != nil {
			return result{}, err
		}
		args = byValue(from.set.feeds[0].keys)[len(from.keys):]
	}
	return from.plan(m, args), nil
}

// counted returns a measure's arguments, each null on the rows that do not count:
// those that the filter drops, or where another argument is null.
func counted(m *expr.Aggregate) (args []expr.Expr, err error) {
	var conditions []expr.Expr
	args = slices.Clone(m.Args)
	// Such a count needs no value, only a condition.
	conditional := m.Name == expr.Count && !m.Distinct && (len(args) > 1 || m.Filter != nil || slices.ContainsFunc(args, IsNested))
	if conditional || len(args) > 1 {
		for _, arg := range args {
			present, err := expr.NewCall("is_not_null", []expr.Expr{arg})
			if err != nil {
				return nil, err
			}
			conditions = append(conditions, present)
		}
	}
	if conditional {
		args = []expr.Expr{expr.Bool(true)}
	}
	if m.Filter != nil {
		conditions = append(conditions, m.Filter)
	}
	for i := range args {
		for _, condition := range conditions {
			if args[i], err = expr.NewCase([]expr.When{{If: condition, Then: args[i]}}, nil); err != nil {
				return nil, err
			}
		}
	}
	return args, nil
}

// distinctFeed returns the feed of the distinct rows of the keys and args.
func (a *Aggregator) distinctFeed(args []expr.Expr) (*feed, error) {
	main := a.feeds[0]
	all := slices.Concat(main.keys, args)
	for _, f := range a.feeds[1:] {
		if slices.EqualFunc(f.set.feeds[0].keys, all, func(x, y expr.Expr) bool { return main.identify(x) == main.identify(y) }) {
			return f, nil
		}
	}
	set, err := a.facts.ofSet(len(main.keys), args).NewAggregator(a.stream, all, nil)
	if err != nil {
		return nil, err
	}
	f := newFeed(a, byValue(all)[:len(main.keys)])
	f.set, a.feeds = set, append(a.feeds, f)
	return f, nil
}

// byValue refers to the columns of an Aggregator's result that hold these keys.
func byValue(keys []expr.Expr) []expr.Expr {
	columns := make([]expr.Expr, len(keys))
	for i, key := range keys {
		columns[i] = expr.NewColumn(i, types.Field{Type: expr.ValueType(key.Type()), Nullable: key.Nullable()})
	}
	return columns
}

// Add runs the flow and adds its rows to the groups. The error of a row may come only from Result.
func (a *Aggregator) Add(ctx context.Context, f Flow) error {
	if a.err == nil && a.firstRows == 0 && f.err == nil && f.n > 0 {
		a.err = a.begin(f)
	}
	switch {
	case a.err != nil:
	case a.sievesItself(f):
		a.err = a.add(ctx, f)
	default:
		a.err = f.compacted(ctx, a.stream, func(f Flow) error { return a.add(ctx, f) })
	}
	return a.err
}

// sievesItself reports whether one kernel, with no need to know how many rows it will get, takes the flow behind a sieve.
func (a *Aggregator) sievesItself(f Flow) bool {
	if a.table.searches() || len(a.feeds) > 1 || len(a.feeds[0].cells) > cellsPerKernel {
		return false
	}
	v, _ := f.sieved()
	return v != nil
}

func (a *Aggregator) add(ctx context.Context, f Flow) error {
	for _, fd := range a.feeds {
		switch {
		case a.err != nil:
		case fd.set != nil:
			a.err = fd.set.Add(ctx, f)
		case len(fd.cells) > 0 || len(a.feeds) == 1: // Any feed brings every group.
			a.err = fd.add(ctx, f)
		}
	}
	return a.err
}

// Result returns the keys, with dictionaries as their values, and then the measures
// of each group, in no set order. A measure that overflows fails where it is used.
// They come as at least one flow. The flows are good until Release, and no more may be added.
func (a *Aggregator) Result(ctx context.Context) ([]Flow, error) {
	for _, fd := range a.feeds[1:] {
		var flows []Flow
		if a.err == nil {
			flows, a.err = fd.set.Result(ctx)
		}
		for _, rows := range flows {
			if a.err == nil {
				a.err = fd.add(ctx, rows)
			}
		}
		fd.set.Release()
	}
	if a.err == nil {
		a.err = a.finish(ctx)
	}
	if a.err != nil {
		return nil, a.err
	}
	a.err = fmt.Errorf("aggregate: %w: its result has been taken", types.ErrInvalidArgument)
	var flows []Flow
	for _, list := range a.lists.lists {
		flows = append(flows, a.groups(list))
	}
	if len(flows) == 0 || a.table.groups > 0 {
		flows = append(flows, a.groups(&a.table))
	}
	return flows, nil
}

// finish completes the groups of the flows that have been added.
func (a *Aggregator) finish(ctx context.Context) error {
	if a.keys.words == 0 {
		if err := a.table.reserve(1); err != nil {
			return err
		}
	}
	if err := errors.Join(a.table.addByteCounts(), a.endLists(ctx, false)); err != nil {
		return err
	}
	for _, v := range a.verdicts {
		if err := v.wait(); err != nil {
			return err
		}
	}
	return nil
}

// Release frees the groups. A nil Aggregator is ignored.
func (a *Aggregator) Release() {
	if a == nil {
		return
	}
	a.table.release()
	a.lists.release()
	if a.lister != nil {
		a.lister.release()
	}
	for _, v := range a.verdicts {
		v.reply.Discard()
	}
	for _, f := range a.feeds {
		f.set.Release()
	}
}
