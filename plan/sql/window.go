package sql

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// The bits of a WindowDef's FrameOptions, from PostgreSQL's parsenodes.h. Each of the end is twice that of the start.
const (
	frameGiven          = 0x1
	frameRange          = 0x2
	frameGroups         = 0x8
	frameStartCurrent   = 0x200
	frameStartPreceding = 0x800
	frameStartFollowing = 0x2000
	frameExcludes       = 0x8000 | 0x10000 | 0x20000
)

func (s *scope) defineWindows(definitions []*pg.Node) {
	for _, item := range definitions {
		s.enter(item)
		name := item.GetWindowDef().GetName()
		if s.level.windows[name] != nil {
			invalid("window %.200q is defined twice", name)
		}
		s.level.windows[name] = s.extended(item.GetWindowDef())
	}
}

func (s *scope) namedWindow(name string) *pg.WindowDef {
	w := s.level.windows[name]
	if w == nil {
		invalid("window %.200q does not exist%s", name, suggest(name, slices.Sorted(maps.Keys(s.level.windows))))
	}
	return w
}

// extended returns w with what it takes from the window that it names.
func (s *scope) extended(w *pg.WindowDef) *pg.WindowDef {
	if w.GetRefname() == "" {
		return w
	}
	base := s.namedWindow(w.GetRefname())
	if len(w.GetPartitionClause()) > 0 || len(w.GetOrderClause()) > 0 && len(base.GetOrderClause()) > 0 || base.GetFrameOptions()&frameGiven != 0 {
		invalid("a window that builds on %.200q cannot replace its partition, order or frame", w.GetRefname())
	}
	return &pg.WindowDef{
		PartitionClause: base.GetPartitionClause(), OrderClause: slices.Concat(base.GetOrderClause(), w.GetOrderClause()),
		FrameOptions: w.GetFrameOptions(), StartOffset: w.GetStartOffset(), EndOffset: w.GetEndOffset(),
	}
}

// window binds a call with OVER to the column that it will be.
func (s *scope) window(f *expr.Function, n *pg.FuncCall) value {
	if !s.allowsWindows {
		invalid("a window function is not allowed in %s", s.clause)
	}
	definition := s.extended(n.GetOver())
	if name := n.GetOver().GetName(); name != "" {
		definition = s.namedWindow(name)
	}
	inner := s.in("a window")
	inner.allowsAggregates = true
	w := &ir.Window{Partition: ir.Each(inner.expressions(definition.GetPartitionClause()), s.typed), Order: inner.sortKeys(definition.GetOrderClause())}
	frame := inner.frame(definition, w.Order)
	var numeric bool
	if f.Windowed {
		only(n, "funcname", "args", "over", "funcformat")
		args, options := inner.arguments(n)
		w.Calls, numeric = []*expr.Window{must(expr.NewWindow(f.Name, s.windowArguments(f.Name, args), frame, options...))}, anyNumeric(args...)
	} else {
		only(n, "funcname", "args", "over", "funcformat", "agg_star", "agg_filter", "agg_distinct")
		var a *expr.Aggregate
		a, _, numeric = inner.measure(f.Name, n)
		w.Calls = []*expr.Window{must(expr.NewAggregateWindow(a, frame))}
	}
	result := s.pend(pending{window: w}, windowField(w.Calls[0]))
	if f.Name == "ntile" { // PostgreSQL takes the count from a partition's first row, and the engine from each.
		if !s.isFixedIn(w.Partition, w.Calls[0].Args[0]) {
			unsupported("ntile of a count that may vary within a partition")
		}
		return s.narrowed(result)
	}
	return value{Expr: result, numeric: numeric}
}

// isFixedIn reports whether e reads only columns that are among the keys.
func (s *scope) isFixedIn(keys []expr.Expr, e expr.Expr) bool {
	return !slices.ContainsFunc(s.Reads(e), func(position int) bool {
		return !slices.ContainsFunc(keys, func(key expr.Expr) bool {
			c, ok := key.(*expr.Column)
			return ok && c.Index() == position
		})
	})
}

func windowField(call *expr.Window) types.Field {
	return types.Field{Name: call.Name, Type: call.Type(), Nullable: call.Nullable()}
}

// windowArguments types the value, a count of rows, and a default that shares its type with the value.
func (s *scope) windowArguments(name string, args []value) []expr.Expr {
	exprs := make([]expr.Expr, len(args))
	for i, arg := range args {
		switch {
		case i == 1 || name == "ntile":
			exprs[i] = s.as(arg, int64Type)
		case i == 2:
			pair := s.merged([]value{args[0], arg})
			exprs[0], exprs[2] = s.cast(pair[0], commonType(pair)), pair[1]
		default:
			exprs[i] = s.typed(arg)
		}
	}
	return exprs
}

func (s *scope) frame(w *pg.WindowDef, order []expr.SortKey) expr.Frame {
	options := w.GetFrameOptions()
	switch {
	case options&frameGroups != 0:
		unsupported("a GROUPS frame")
	case options&frameExcludes != 0:
		unsupported("EXCLUDE in a frame")
	case options&frameGiven == 0 && len(order) == 0:
		return expr.Frame{}
	}
	frame, sample := expr.Frame{Range: options&frameRange != 0}, expr.Int64(0)
	if frame.Range && len(order) == 1 {
		if t := valueType(order[0].Expr); t.IsChrono() {
			sample = must(expr.NewInt(durationType, 0))
		} else if t.IsFloatingPoint() || t.IsFixedPoint() {
			sample, _ = s.cast(sample, t).(*expr.Literal)
		}
	}
	bound := func(options int32, offset *pg.Node) (b expr.Bound) {
		switch {
		case options&frameStartCurrent != 0:
			b.Kind = expr.CurrentRow
		case options&frameStartPreceding != 0:
			b.Kind = expr.Preceding
		case options&frameStartFollowing != 0:
			b.Kind = expr.Following
		}
		if b.HasOffset() {
			b.Offset = s.constant(s.in("a frame").expression(offset), "a frame offset", sample)
		}
		return b
	}
	frame.Start, frame.End = bound(options, w.GetStartOffset()), bound(options>>1, w.GetEndOffset())
	return frame
}
