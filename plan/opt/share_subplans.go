package opt

import (
	"encoding/binary"
	"reflect"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

const (
	// maxCompared bounds the relations over equal inputs that a new one is compared with.
	maxCompared = 64
	// keptShare is the part of the rows that it streams up to which a join is
	// cheaper to keep than to run again.
	keptShare = 0.25
)

// shareSubplans makes equal subplans one, if worth says so of them. That saves
// work, and gives every reader the same bits: two runs of a float sum may differ.
func shareSubplans(worth func(*pass, ir.Rel) bool) func(*pass, ir.Rel) ir.Rel {
	return func(p *pass, plan ir.Rel) ir.Rel {
		forms := forms{numbers: make(map[ir.Rel]int, ir.UsualRelations), alike: make(map[outline][]ir.Rel, ir.UsualRelations)}
		forms.number(plan)
		rewritten := map[int]ir.Rel{}
		var visit func(ir.Rel) ir.Rel
		visit = func(r ir.Rel) ir.Rel {
			rewrite := func() ir.Rel { return p.once(r, func() ir.Rel { return mapInputs(r, visit) }) }
			form := forms.numbers[r]
			if forms.copies[form] == 1 || !worth(p, r) {
				return rewrite()
			}
			if rewritten[form] == nil {
				rewritten[form] = rewrite()
			}
			return rewritten[form]
		}
		return visit(plan)
	}
}

// summarises reports whether r reads all of its input before it gives a row.
func summarises(_ *pass, r ir.Rel) bool {
	switch r := r.(type) {
	case *ir.Aggregate, *ir.Window, *ir.Summary:
		return true
	case *ir.Compact:
		return isDistinct(r)
	}
	return false
}

func isWorthKeeping(p *pass, r ir.Rel) bool {
	switch r.(type) {
	case *ir.Sort:
		return true
	case *ir.Join:
		streamed := r
		for len(streamed.Inputs()) > 0 {
			streamed = streamed.Inputs()[0]
		}
		return p.rows(r) <= keptShare*p.rows(streamed)
	}
	return summarises(p, r)
}

// forms gives equal subplans one number.
type forms struct {
	numbers map[ir.Rel]int
	copies  []int // by number
	alike   map[outline][]ir.Rel
}

// outline is what equal relations have in common, and is cheap to find.
type outline struct {
	kind   reflect.Type
	inputs string // Their numbers, or the name of a table.
}

func (f *forms) number(r ir.Rel) int {
	if n, ok := f.numbers[r]; ok {
		return n
	}
	var inputs []byte
	for _, input := range ir.AppendInputs(make([]ir.Rel, 0, 2), r) {
		inputs = binary.AppendUvarint(inputs, uint64(f.number(input)))
	}
	if scan, ok := r.(*ir.Scan); ok {
		inputs = []byte(scan.Name)
	}
	key := outline{reflect.TypeOf(r), string(inputs)}
	alike, n := f.alike[key], len(f.copies)
	if i := slices.IndexFunc(alike, func(other ir.Rel) bool { return sameStep(r, other) }); i >= 0 {
		n = f.numbers[alike[i]]
	} else if f.copies = append(f.copies, 0); len(alike) < maxCompared {
		f.alike[key] = append(alike, r)
	}
	f.copies[n]++
	f.numbers[r] = n
	return n
}

// sameStep reports whether two relations of one outline do the same.
func sameStep(a, b ir.Rel) bool {
	if !slices.EqualFunc(ir.Exprs(a), ir.Exprs(b), expr.Same) {
		return false
	}
	switch x := a.(type) {
	case *ir.Filter:
		return true
	case *ir.Project:
		return sameTypes(x.Output, b.Fields())
	case *ir.Scan:
		y, _ := b.(*ir.Scan)
		return slices.Equal(x.Columns, y.Columns) && sameTypes(x.Output, y.Output)
	case *ir.Values:
		y, _ := b.(*ir.Values)
		return x.Rows == y.Rows && sameTypes(x.Output, y.Output) && slices.EqualFunc(x.Columns, y.Columns, func(p, q []*expr.Literal) bool {
			return slices.EqualFunc(p, q, func(v, w *expr.Literal) bool { return expr.Same(v, w) })
		})
	}
	return a.String() == b.String() && sameTypes(a.Fields(), b.Fields())
}
