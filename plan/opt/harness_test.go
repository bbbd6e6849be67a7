package opt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/plantest"
)

var int64Type = types.Of(types.Int64)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stored is a table that has statistics, and rows if a test interprets plans.
type stored struct {
	fields     []types.Field
	count      int64
	statistics []ir.Statistics
	rows       []plantest.Row
	asked      []string
}

func (t *stored) Schema() types.Schema    { return types.Schema{Fields: t.fields} }
func (t *stored) Stored() []types.Field   { return t.Schema().Fields }
func (*stored) KeyCount(int) (int, error) { return 0, nil }
func (t *stored) Rows() []plantest.Row    { return t.rows }
func (t *stored) NumRows() int64          { return t.count }

func (t *stored) Statistics(c int) (ir.Statistics, error) {
	t.asked = append(t.asked, t.fields[c].Name)
	return t.statistics[c], nil
}

// with adds a column of that many values, which are consecutive from first on if they are integers.
func (t *stored) with(name string, typ types.DataType, first, distinct int64) *stored {
	t.fields = append(t.fields, types.Field{Name: name, Type: typ, Nullable: true})
	t.statistics = append(t.statistics, ir.Statistics{Distinct: distinct, Min: first, Max: first + distinct - 1, Ranged: expr.Unit(typ) > 0})
	return t
}

// rel builds a plan from expressions that are written as text, with columns by name.
type rel struct{ ir.Rel }

// scan reads a table whose columns are listed as name:distinct. One that starts with f holds
// floats, and one that ends in name strings. The rows are in the order of one that is followed by ^.
func scan(name string, rows int64, columns string) rel {
	t := &stored{count: rows}
	for _, c := range strings.Fields(columns) {
		c, ascends := strings.CutSuffix(c, "^")
		column, distinct, _ := strings.Cut(c, ":")
		typ := int64Type
		if column[0] == 'f' {
			typ = types.Of(types.Float64)
		} else if strings.HasSuffix(column, "name") {
			typ = types.Of(types.String)
		}
		t.with(column, typ, 1, int64(must(strconv.ParseFloat(distinct, 64))))
		last := &t.statistics[len(t.statistics)-1]
		last.Ascending, last.Increasing = ascends, ascends && last.Distinct == rows
	}
	return rel{&ir.Scan{Name: name, Table: t, Columns: ir.Positions(len(t.fields)), Output: t.fields}}
}

// parse reads a list of calls, such as "lt(a, 5), b". A literal is an integer, 'text', true or null.
func parse(text string, fields []types.Field) []expr.Expr {
	tokens := strings.Fields(strings.NewReplacer("(", "( ", ")", " )", ",", " ").Replace(text))
	var list func() []expr.Expr
	list = func() (exprs []expr.Expr) {
		for len(tokens) > 0 {
			token := tokens[0]
			if tokens = tokens[1:]; token == ")" {
				break
			}
			if name, ok := strings.CutSuffix(token, "("); ok {
				exprs = append(exprs, parseCall(name, list()))
			} else {
				exprs = append(exprs, parseLeaf(token, fields))
			}
		}
		return exprs
	}
	return list()
}

func parseCall(name string, args []expr.Expr) expr.Expr {
	switch name {
	case "date":
		return must(expr.NewCast(args[0], types.Of(types.TimestampDays), expr.CastError))
	case "months":
		return expr.Months(int32(ir.Constant(args[0])))
	case "days":
		return must(expr.NewInt(types.Of(types.DurationDays), int64(ir.Constant(args[0]))))
	case "in":
		return must(expr.NewIn(args[0], args[1:]))
	}
	return must(expr.NewCall(name, args))
}

func parseLeaf(token string, fields []types.Field) expr.Expr {
	if n, err := strconv.ParseInt(token, 10, 64); err == nil {
		return expr.Int64(n)
	}
	switch {
	case token[0] == '\'':
		return must(expr.NewString(strings.Trim(token, "'")))
	case token == "true":
		return expr.Bool(true)
	case token == "null":
		return expr.Null(types.DataType{})
	}
	i := slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == token })
	if i < 0 {
		panic(fmt.Sprintf("no column %s in %s", token, ir.FormatFields(fields)))
	}
	return expr.NewColumn(i, fields[i])
}

func (r rel) exprs(text string) []expr.Expr { return parse(text, r.Fields()) }

func (r rel) where(conditions string) rel {
	return rel{must(ir.NewFilter(r.Rel, must(expr.And(r.exprs(conditions)...))))}
}

// project names its computed columns e0, e1 and so on, by their position.
func (r rel) project(exprs string) rel { return rel{must(ir.NewProject(r.Rel, r.exprs(exprs)))} }

func (r rel) join(kind ir.JoinKind, other rel, conditions string) rel {
	condition := must(expr.And(parse(conditions, slices.Concat(r.Fields(), other.Fields()))...))
	return rel{must(ir.NewJoin(r.Rel, other.Rel, kind, condition))}
}

func (r rel) cross(other rel) rel { return r.join(ir.Inner, other, "") }

// isIn marks the rows whose value is among the other's candidates.
func (r rel) isIn(value string, other rel, candidate string) rel {
	return rel{must(must(ir.NewJoin(r.Rel, other.Rel, ir.LeftMark, nil)).WithIn(r.exprs(value)[0], other.exprs(candidate)[0]))}
}

// group takes measures as pairs of a function and its argument.
func (r rel) group(keys string, measures ...string) rel {
	var calls []*expr.Aggregate
	for pair := range slices.Chunk(measures, 2) {
		calls = append(calls, must(expr.NewAggregate(pair[0], r.exprs(pair[1]))))
	}
	return rel{must(ir.NewAggregate(r.Rel, r.exprs(keys), calls))}
}

// ofDistinct makes each measure of an aggregate take distinct values.
func (r rel) ofDistinct() rel {
	a, _ := r.Rel.(*ir.Aggregate)
	for i, m := range a.Measures {
		a.Measures[i] = m.WithDistinct(true)
	}
	return r
}

func (r rel) sortKeys(exprs string) (keys []expr.SortKey) {
	for _, e := range r.exprs(exprs) {
		keys = append(keys, expr.SortKey{Expr: e})
	}
	return keys
}

func (r rel) sort(keys string) rel { return rel{must(ir.NewSort(r.Rel, r.sortKeys(keys), ir.NoLimit))} }

func (r rel) numbered(partition, order string) rel {
	return rel{must(ir.Numbered(r.Rel, r.exprs(partition), r.sortKeys(order)))}
}

func (r rel) distinct(keep types.Keep, keys string) rel {
	return rel{&ir.Compact{Input: r.Rel, Op: ir.Distinct, Keep: keep, Keys: bareColumns(r.exprs(keys))}}
}

func (r rel) fetch(offset, count int64) rel {
	return rel{&ir.Fetch{Input: r.Rel, Offset: offset, Count: count}}
}

func (r rel) union(other rel) rel { return rel{must(ir.NewUnion([]ir.Rel{r.Rel, other.Rel}))} }
