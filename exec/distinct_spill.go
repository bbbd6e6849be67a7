package exec

import (
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// distinctSpilling gives the rows of in that survive, in no set order. Each piece is first reduced
// to its candidates, so a very common key leaves only a row or two of each.
func (r *run) distinctSpilling(in source, keys []int, options gpu.DistinctOptions, out sink) error {
	settled := r.newQueue()
	defer settled.Release()
	p := partitioning{run: r, what: "one key of a distinct", keys: make([][]expr.Expr, 1)}
	p.work = func(a *attempt, in []source) error { return r.distinctAtOnce(in[0], keys, options, false, a.to(out)) }
	in = in.tee(func(c chunk) error {
		if p.keys[0] == nil {
			for _, key := range keys {
				p.keys[0] = append(p.keys[0], reference(c.table, key))
			}
		}
		if c.rows == 0 && hasDictionary(c.table) {
			return settled.push(c)
		}
		return nil
	})
	err := p.over(func(candidates sink) error {
		return r.pieces(in)(func(c chunk) error { return r.reduce(c.table, keys, options, candidates, settled.push) })
	})
	if err != nil {
		return err
	}
	return settled.each(out)
}

// reduce passes on the candidates of one piece, and those of its other rows that survive.
//
// A group's candidates are the rows that the keep option could choose, or for
// KeepNone its first and last, which are enough to show a duplicate. Groups are
// formed here with all nulls and NaNs equal: rows that equal nothing would
// otherwise all stay, under one hash that no partition could split. Another row
// survives only if it is such a row, which the piece alone can tell.
func (r *run) reduce(t *column.Table, columns []int, exact gpu.DistinctOptions, candidates, settled sink) error {
	var held owner
	defer held.release()
	keys, err := held.table(t.Select(columns))
	if err != nil {
		return err
	}
	if exact.Keep == types.KeepAny {
		exact.Keep = types.KeepFirst
	}
	choices := []gpu.DistinctOptions{exact, {Keep: exact.Keep}, {Keep: exact.Keep}}
	if exact.Keep == types.KeepNone {
		choices[1].Keep, choices[2].Keep = types.KeepFirst, types.KeepLast
	}
	masks := map[gpu.DistinctOptions]*column.Column{}
	for _, choice := range choices {
		if masks[choice] == nil {
			if masks[choice], err = held.column(gpu.DistinctMask(r.ctx, r.s, keys, choice)); err != nil {
				return err
			}
		}
	}
	if len(masks) == 1 {
		return candidates.emit(gpu.ApplyBooleanMask(r.ctx, r.s, t, masks[exact]))
	}
	flags, err := held.table(tableOf(masks[choices[0]], masks[choices[1]], masks[choices[2]]))
	if err != nil {
		return err
	}
	isCandidate, err := expr.NewCall("or", []expr.Expr{reference(flags, 1), reference(flags, 2)})
	if err != nil {
		return err
	}
	isSettled, err := expr.NewCall("and_not", []expr.Expr{reference(flags, 0), isCandidate})
	if err != nil {
		return err
	}
	split, err := held.chunk(r.project(whole(flags), nil, isCandidate, isSettled))
	for i, to := range []sink{candidates, settled} {
		if err == nil {
			err = to.emit(gpu.ApplyBooleanMask(r.ctx, r.s, t, split.table.Column(i)))
		}
	}
	return err
}
