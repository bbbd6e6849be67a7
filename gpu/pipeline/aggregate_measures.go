package pipeline

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// cell is an accumulator of group_cells.cuh, and its place in a slot of the table.
type cell struct {
	class       string
	words       int
	operands    []int // Of its feed.
	record      bool  // It is a RecordCell.
	first, rest int   // As GroupTable::spot takes them.
	// reach bounds the magnitude of a sum over the flows so far. It is infinite unless the values fit 64 bits.
	reach float64
}

const (
	countCell, sumCell = "CountCell", "SumCell"
	// nullCountCell counts the rows without a value. Counting those costs nothing in
	// a chunk that has none, and lets all measures share one count of rows.
	nullCountCell = "NullCountCell"
)

// reachIn is the most that a flow of n rows can add to the magnitude of a sum, given its feed's operands.
func (c *cell) reachIn(operands []*node, n int) float64 {
	if !strings.HasPrefix(c.class, sumCell) || !operands[c.operands[0]].bounds.Known {
		return math.Inf(1)
	}
	b := operands[c.operands[0]].bounds
	return max(-float64(b.Low), float64(b.High)) * float64(n)
}

// wordReach is a magnitude that fits a word, with room for rounding.
const wordReach = 0.99 * (1 << 63)

// in returns the class and the words that a kernel keeps for the cell, given its feed's operands
// in a flow of n rows. All flows are expected to have so many rows together.
func (c *cell) in(operands []*node, n, all int) (class string, words int) {
	// Flows of up to a stored chunk's rows share a kernel.
	if c.reachIn(operands, max(n, 1<<26)) >= wordReach {
		return c.class, c.words
	}
	carries := c.reach+c.reachIn(operands, max(n, 1<<26, all)) >= wordReach
	return "Small" + strings.TrimSuffix(c.class, ">") + ", " + strconv.FormatBool(carries) + ">", 1
}

// cell returns the feed's cell of a class over the operands, which equal measures share.
func (f *feed) cell(class string, words int, operands ...expr.Expr) *cell {
	c := &cell{class: class, words: words}
	for _, e := range operands {
		c.operands = append(c.operands, f.operand(e))
	}
	if i := slices.IndexFunc(f.cells, func(d *cell) bool { return d.class == class && slices.Equal(d.operands, c.operands) }); i >= 0 {
		return f.cells[i]
	}
	t := &f.to.table
	if class == nullCountCell {
		c.first = ^t.coldWords
		t.coldWords++
	} else {
		c.first, c.rest = t.hotWords, t.coldWords
		t.hotWords, t.coldWords = t.hotWords+1, t.coldWords+words-1
	}
	f.cells = append(f.cells, c)
	return c
}

// code is a C++ expression about a finished group.
type code func(g *group) string

// count returns the number of rows where x, unless it is nil, has a value.
func (f *feed) count(x expr.Expr) code {
	all := f.cell(countCell, 1)
	if x == nil {
		return func(g *group) string { return g.at(all) + "[0]" }
	}
	nulls := f.cell(nullCountCell, 1, x)
	return func(g *group) string { return fmt.Sprintf("(%s[0] - %s[0])", g.at(all), g.at(nulls)) }
}

// plan makes the cells of a measure over args, which are null where a row does not count.
func (f *feed) plan(m *expr.Aggregate, args []expr.Expr) result {
	var x expr.Expr
	if len(args) > 0 {
		x = args[0]
	}
	r := result{typ: m.Type()}
	switch m.Name {
	case expr.Count, expr.ApproxCountDistinct:
		count := f.count(x)
		r.print = func(g *group) string { return fmt.Sprintf("fn::valid(i64(%s))", count(g)) }
	case expr.Sum, expr.Sum0, expr.Avg:
		r = f.ofValues(m, x, f.total(m, x))
	case expr.Product:
		r = f.ofValues(m, x, f.product(m, x))
	case expr.Min, expr.Max, expr.AnyValue, expr.BoolAnd, expr.BoolOr:
		r = f.extreme(m, x)
	default:
		r = f.statistic(m, x, args[len(args)-1])
	}
	return r
}

// ofValues is the result of a measure that is null if the group has no x. value is an fn::Checked.
func (f *feed) ofValues(m *expr.Aggregate, x expr.Expr, value code) result {
	// A group has a row, so a key and a value in every row spare the count.
	if !m.Nullable() || len(f.keys) > 0 && !x.Nullable() {
		return checkedResult(m, value, nil)
	}
	count := f.count(x)
	return checkedResult(m, value, func(g *group) string { return count(g) + " != 0" })
}

// checkedResult is the result of the fn::Checked value, which is null unless valid, if that is given.
func checkedResult(m *expr.Aggregate, value, valid code) result {
	return result{typ: m.Type(), nullable: valid != nil, print: func(g *group) string {
		isValid, raised := "true", expr.Fault(0)
		if valid != nil {
			isValid = valid(g)
		}
		checked := value(g)
		if m.Function().Fallible && m.Overflow() == "ERROR" && !g.fits {
			raised, g.raises = expr.FaultOverflow, true
		}
		g.sites = append(g.sites, measureSite{m})
		return fmt.Sprintf("fn::checked<%d, 0>(%d, %s, fn::Value<bool>{true, %s, 0})", raised, len(g.sites), checked, isValid)
	}}
}

// measureSite is a measure whose result does not fit.
type measureSite struct{ *expr.Aggregate }

func (m measureSite) Err(expr.Fault) error {
	return fmt.Errorf("%s: %w: a result does not fit %s", m.Name, types.ErrOverflow, m.Type())
}

// sure makes an fn::Checked of a value that cannot fail.
func sure(t types.DataType, value string) string {
	return fmt.Sprintf("fn::Checked<%s>{%[1]s(%s), 0}", expr.DeviceType(t), value)
}

func isWide(t types.DataType) bool {
	return t.ID == types.Decimal128 && t.Precision > types.Decimal64.MaxPrecision()
}

func (f *feed) total(m *expr.Aggregate, x expr.Expr) code {
	from, to := expr.ValueType(x.Type()), m.Type()
	count := func(*group) string { return "1" }
	if m.Name == expr.Avg {
		count = f.count(x)
	}
	if from.IsFloatingPoint() {
		sum := f.cell("FloatSumCell", 1, x)
		return func(g *group) string {
			return sure(to, fmt.Sprintf("bit_cast<f64>(%s[0]) / f64(%s)", g.at(sum), count(g)))
		}
	}
	words := 2
	if isWide(from) {
		words++
	}
	sum := f.cell(fmt.Sprintf("%s<%d>", sumCell, words), words, x)
	return func(g *group) string {
		total, short := fmt.Sprintf("ExactTotal::of<%d>(%s)", words, g.at(sum)), words == 2 || g.isSmall(sum)
		// A decimal holds the total of any number of 64-bit values, and their mean with some more places.
		g.fits = short && to.IsFixedPoint() && to.Scale-from.Scale <= types.Decimal64.MaxPrecision()
		switch {
		case m.Name == expr.Avg && to.IsFixedPoint():
			return fmt.Sprintf("%s.decimal_mean<%d>(%s)", total, to.Scale-from.Scale, count(g))
		case m.Name == expr.Avg:
			return fmt.Sprintf("%s.integer_mean<%s>(%s)", total, expr.DeviceType(to), count(g))
		case !to.IsFixedPoint():
			return fmt.Sprintf("fn::narrow<%s, %t>(short_total(%s))", expr.DeviceType(to), m.Overflow() == "SILENT", g.at(sum))
		case short:
			return fmt.Sprintf("fn::Checked<i128>{short_total(%s), 0}", g.at(sum))
		default:
			return total + ".decimal()"
		}
	}
}

func (f *feed) product(m *expr.Aggregate, x expr.Expr) code {
	if m.Type().IsFloatingPoint() {
		c := f.cell("FloatProductCell", 1, x)
		return func(g *group) string { return sure(m.Type(), fmt.Sprintf("FloatProductCell::value(%s[0])", g.at(c))) }
	}
	c := f.cell("ProductCell", 2, x)
	return func(g *group) string {
		return fmt.Sprintf("exact_product<%s, %t>(%s)", expr.DeviceType(m.Type()), m.Overflow() == "SILENT", g.at(c))
	}
}

func (f *feed) extremeCell(greatest bool, x expr.Expr) *cell {
	return f.cell(fmt.Sprintf("ExtremeCell<%t>", greatest), 1, x)
}

func (f *feed) extreme(m *expr.Aggregate, x expr.Expr) result {
	t := m.Type()
	order := map[string]int{expr.Min: -1, expr.BoolAnd: -1, expr.Max: 1, expr.BoolOr: 1}[m.Name]
	switch {
	case t.ID == types.Empty:
		return result{typ: t, nullable: true, print: func(*group) string { return "fn::null<fn::Opaque>()" }}
	case t.ID != types.String && !isWide(t):
		c := f.extremeCell(order >= 0, x)
		return f.ofValues(m, x, func(g *group) string {
			return sure(t, fmt.Sprintf("%s::value<%s>(%s)", c.class, expr.DeviceType(t), g.at(c)))
		})
	}
	kind := "LENT_NUMBER"
	if t.ID == types.String {
		kind = "LENT_TEXT"
	}
	c := f.cell(fmt.Sprintf("RecordCell<%s, %d>", kind, order), 1, x)
	c.record = true
	return result{typ: t, nullable: true, print: func(g *group) string {
		return fmt.Sprintf("%s::value(%s, %s{})", c.class, g.at(c), expr.DeviceType(t))
	}}
}

// statistic plans a variance of x, for which y is x too, or a covariance or correlation.
func (f *feed) statistic(m *expr.Aggregate, x, y expr.Expr) result {
	count, t := f.count(x), expr.DeviceType(m.Type())
	variate := func(e expr.Expr) code {
		sum, least, greatest := f.cell("TwinSumCell", 2, e), f.extremeCell(false, e), f.extremeCell(true, e)
		return func(g *group) string {
			return fmt.Sprintf("Variate{%s, %s, %s}", g.at(sum), g.at(least), g.at(greatest))
		}
	}
	comoment := func(a, b expr.Expr) code {
		first, second, products := variate(a), variate(b), f.cell("TwinSumCell", 2, a, b)
		return func(g *group) string {
			return fmt.Sprintf("comoment(%s, %s, %s, %s)", count(g), first(g), second(g), g.at(products))
		}
	}
	xy := comoment(x, y)
	if m.Name == expr.Corr {
		xx, yy := comoment(x, x), comoment(y, y)
		return checkedResult(m,
			func(g *group) string { return fmt.Sprintf("correlation<%s>(%s, %s, %s)", t, xy(g), xx(g), yy(g)) },
			func(g *group) string {
				return fmt.Sprintf("%s > 1 && !(%s.value <= 0) && !(%s.value <= 0)", count(g), xx(g), yy(g))
			})
	}
	lost, function := 1, fmt.Sprintf("variance<%s, %t>", t, m.Name == expr.StdDev || m.Name == expr.StdDevPop)
	if m.Population() {
		lost = 0
	}
	if len(m.Args) == 2 {
		function = fmt.Sprintf("covariance<%s>", t)
	}
	return checkedResult(m,
		func(g *group) string { return fmt.Sprintf("%s(%s, %s - %d)", function, xy(g), count(g), lost) },
		func(g *group) string { return fmt.Sprintf("%s > %d", count(g), lost) })
}
