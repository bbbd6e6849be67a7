// Package opt rewrites a plan into a cheaper one with the same answer.
//
// A rule is one file, and the list in this file is their only order. No rule
// lets an expression fail on a row that it would not have met, so none adds an
// error. One may remove an error: from a value that nobody reads, from a row that
// is now dropped sooner, or from an equality that becomes the key of a join.
//
// Every rule visits a shared subplan once and leaves it shared, except the one
// that copies scans. Statistics are asked for only in plans with joins, and no
// estimate decides an answer. One rule relies on a column being Increasing, so a
// plan is good only for the versions of the tables that it was optimised for.
// The package knows only the IR.
package opt

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Evaluator computes an expression that reads no column. It returns nil if the
// expression fails, or if it cannot tell.
type Evaluator func(expr.Expr) *expr.Literal

type rule struct {
	name  string
	apply func(*pass, ir.Rel) ir.Rel
}

var shareSummaries = rule{"share-subplans", shareSubplans(summarises)}

var rules = []rule{
	{"copy-scans", copyScans},
	shareSummaries, // Before other rules make the copies differ.
	{"prune-columns", pruneColumns},
	{"fold-constants", bottomUp(foldConstants)},
	{"search-lists", bottomUp(searchLists)},
	{"simplify-conditions", bottomUp(simplifyConditions)},
	{"drop-single-checks", bottomUp(dropSingleCheck)},
	{"simplify-outer-joins", simplifyOuterJoins},
	{"push-filters", pushFilters},
	{"drop-sorts", dropSorts},
	{"group-early", bottomUp(groupEarly)},
	{"distinct-first", bottomUp(distinctFirst)},
	{"order-joins", orderJoins},
	{"pass-keys", passKeys},
	{"share-lookups", shareLookups},
	{"push-fetches", bottomUp(pushFetch)},
	{"top-n", bottomUp(topN)},
	{"defer-keys", deferKeys},
	{"prune-columns", pruneColumns},
	{"merge-projects", bottomUp(mergeProjects)},
	{"share-subplans", shareSubplans(isWorthKeeping)},
	{"split-measures", bottomUp(splitMeasures)},
}

// Optimize applies every rule. evaluate may be nil.
func Optimize(plan ir.Rel, evaluate Evaluator) (ir.Rel, error) {
	return apply(rules, plan, evaluate)
}

// Share applies only the rule that an answer can depend on: a float sum that a
// plan writes twice, and compares with itself, is computed once.
func Share(plan ir.Rel) (ir.Rel, error) { return apply([]rule{shareSummaries}, plan, nil) }

// apply validates the last plan alone, which saves a tenth of the time, unless it must find the rule that is at fault.
func apply(rules []rule, plan ir.Rel, evaluate Evaluator) (ir.Rel, error) {
	result := plan.Fields()
	validate := func(next ir.Rel) error { return make(validator, ir.UsualRelations).plan(next, result) }
	if last, err := applyEach(rules, plan, evaluate, func(ir.Rel) error { return nil }); err != nil || validate(last) == nil {
		return last, err
	}
	return applyEach(rules, plan, evaluate, validate)
}

func applyEach(rules []rule, plan ir.Rel, evaluate Evaluator, validate func(ir.Rel) error) (ir.Rel, error) {
	readers := sharedIn(plan)
	for _, r := range rules {
		p := &pass{evaluate: evaluate, readers: readers, done: map[ir.Rel]ir.Rel{}}
		next := r.apply(p, plan)
		if p.err == nil && next == plan || errors.Is(p.err, types.ErrUnsupported) {
			continue // The latter would have passed the limits of an expression.
		}
		if p.err == nil {
			p.err = validate(next)
		}
		if p.err != nil {
			return nil, fmt.Errorf("rule %s: %w", r.name, p.err)
		}
		plan, readers = next, sharedIn(next)
	}
	return plan, nil
}

// sharedIn counts the readers of the shared subplans alone, as most plans have none to look up.
func sharedIn(plan ir.Rel) map[ir.Rel]int {
	readers := ir.Readers(plan)
	maps.DeleteFunc(readers, func(_ ir.Rel, n int) bool { return n == 1 })
	return readers
}

// pass is the state of one rule on its way over a plan.
type pass struct {
	evaluate Evaluator
	readers  map[ir.Rel]int
	done     map[ir.Rel]ir.Rel // What each shared subplan has become.
	estimates
	// err is the first failure. The rule goes on, and its result is thrown away.
	err error
}

func (p *pass) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *pass) isShared(r ir.Rel) bool { return p.readers[r] > 1 }

// once returns what rewrite makes of r, and the same to every reader of r.
func (p *pass) once(r ir.Rel, rewrite func() ir.Rel) ir.Rel {
	if !p.isShared(r) {
		return rewrite()
	}
	out, ok := p.done[r]
	if !ok {
		out = rewrite()
		p.done[r], p.readers[out] = out, max(p.readers[out], p.readers[r])
	}
	return out
}

// mapInputs returns r over what rewrite makes of each input: r itself if none changes.
func mapInputs(r ir.Rel, rewrite func(ir.Rel) ir.Rel) ir.Rel {
	inputs, changed := ir.AppendInputs(make([]ir.Rel, 0, 2), r), false
	for i, input := range inputs {
		inputs[i] = rewrite(input)
		changed = changed || inputs[i] != input
	}
	if !changed {
		return r
	}
	return r.WithInputs(slices.Clone(inputs))
}

func withInputs(r ir.Rel, inputs ...ir.Rel) ir.Rel {
	if slices.Equal(inputs, ir.AppendInputs(make([]ir.Rel, 0, 2), r)) {
		return r
	}
	return r.WithInputs(inputs)
}

// bottomUp applies a rewrite of one relation to each, inputs first. A rewrite
// does not take apart an input that is shared.
func bottomUp(rewrite func(*pass, ir.Rel) ir.Rel) func(*pass, ir.Rel) ir.Rel {
	return func(p *pass, plan ir.Rel) ir.Rel {
		var visit func(ir.Rel) ir.Rel
		visit = func(r ir.Rel) ir.Rel {
			return p.once(r, func() ir.Rel { return rewrite(p, mapInputs(r, visit)) })
		}
		return visit(plan)
	}
}
