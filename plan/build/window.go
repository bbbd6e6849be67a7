package build

import (
	"fmt"
	"slices"

	"warpflight/plan/ir"
)

// window adds a column to input for each call of w, as its last ones.
func (b *Builder) window(input ir.Rel, w *ir.Window) (ir.Rel, error) {
	input, w, err := attach(b, input, w)
	if err != nil {
		return nil, err
	}
	return ir.NewWindow(input, w.Partition, w.Order, w.Calls)
}

// Windows returns input's columns and then one for each call of each window,
// in any order that a sort had given it. Like windows share one relation.
func (b *Builder) Windows(input ir.Rel, windows []*ir.Window) (ir.Rel, error) {
	if len(windows) == 0 {
		return input, nil
	}
	var merged []*ir.Window
	type place struct{ window, call int }
	var places []place
	known := map[string]int{}
	for _, w := range windows {
		key := fmt.Sprint(len(w.Partition), w.Partition, w.Order)
		if _, ok := known[key]; !ok {
			known[key], merged = len(merged), append(merged, &ir.Window{Partition: w.Partition, Order: w.Order})
		}
		for _, call := range w.Calls {
			m := merged[known[key]]
			places, m.Calls = append(places, place{known[key], len(m.Calls)}), append(m.Calls, call)
		}
	}
	firsts := make([]int, len(merged))
	rel, err := keepingOrder(input, func(r ir.Rel) (_ ir.Rel, err error) {
		for i, w := range merged {
			if r, err = b.window(r, w); err != nil {
				return nil, err
			}
			if firsts[i] = len(r.Fields()) - len(w.Calls); i > 0 {
				if err := b.Count(len(r.Fields())); err != nil {
					return nil, err
				}
			}
		}
		return r, nil
	})
	if err != nil {
		return nil, err
	}
	columns := ir.Positions(len(input.Fields()))
	for _, p := range places {
		columns = append(columns, firsts[p.window]+p.call)
	}
	if slices.Equal(columns, ir.Positions(len(rel.Fields()))) {
		return rel, nil
	}
	return ir.Pick(rel, columns), nil
}
