package sql

import (
	"errors"
	"fmt"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// insertion is the table of an INSERT, and the positions of the columns that it gives values for.
type insertion struct {
	name    Name
	stored  []types.Field
	columns []int
	listed  bool
}

func (b *binder) insertion(name Name, columns []string) insertion {
	stored, name := b.stored(writable(name), nil)
	in := insertion{name, stored.Stored(), ir.Positions(len(stored.Stored())), len(columns) > 0}
	if !in.listed {
		return in
	}
	all := relationOf(&ir.Values{Output: in.stored}).columns
	finder, seen := newFinder(all), map[int]bool{}
	in.columns = ir.Each(columns, func(column string) int {
		position := finder.need(column, all, fmt.Sprintf("table %.200q", name.Table)).position
		if seen[position] {
			invalid("column %.200q is given twice", column)
		}
		seen[position] = true
		return position
	})
	return in
}

// take checks that the statement has a value for each column that it lists. With no list it fills the first ones.
func (in *insertion) take(values int) {
	if values > len(in.columns) || in.listed && values < len(in.columns) {
		fail(types.ErrSizeMismatch, "INSERT has %d values for %d columns", values, len(in.columns))
	}
	in.columns = in.columns[:values]
}

func (b *binder) insert(n *pg.InsertStmt) {
	b.place = n.GetRelation().GetLocation()
	only(n, "relation", "cols", "select_stmt", "with_clause", "override") // With no identity column there is nothing to override.
	env := b.withClause(n.GetWithClause(), environment{})
	in := b.insertion(b.nameOf(n.GetRelation()), ir.Each(n.GetCols(), func(item *pg.Node) string {
		only(item.GetResTarget(), "name")
		return item.GetResTarget().GetName()
	}))
	query := n.GetSelectStmt().GetSelectStmt()
	switch {
	case query == nil:
		in.take(0)
		b.store(in, oneRow().rel)
	case !isPlainValues(query):
		r := b.query(query, env)
		b.place = n.GetRelation().GetLocation()
		b.insertRows(in, r)
	default:
		in.take(len(query.GetValuesLists()[0].GetList().GetItems()))
		s := b.scope(oneRow(), env, "VALUES")
		rows := cells(b, query.GetValuesLists(), func(cell *pg.Node, i int) expr.Expr {
			if cell.GetSetToDefault() != nil {
				return b.assign(b.null(), in.stored[in.columns[i]])
			}
			return b.assign(s.expression(cell), in.stored[in.columns[i]])
		})
		if b.Batch != nil {
			b.store(in, must(ir.NewProject(scan("", b.Batch), rows[0])))
			return
		}
		b.store(in, b.table(ir.Each(ir.At(in.stored, in.columns), func(f types.Field) types.Field { return types.Field{Name: f.Name, Type: plain(f.Type)} }), rows))
	}
}

func isPlainValues(n *pg.SelectStmt) bool {
	return len(n.GetValuesLists()) > 0 && isBare(n) && n.GetWithClause() == nil && len(n.GetLockingClause()) == 0
}

func (b *binder) insertRows(in insertion, rows relation) {
	in.take(len(rows.columns))
	values := outputsOf(rows)
	b.store(in, projected(rows.rel, ir.Each(ir.Positions(len(values)), func(i int) expr.Expr {
		f := in.stored[in.columns[i]]
		if values[i].open == nil && build.Storable(f.Type, values[i].Type()) {
			return values[i].Expr
		}
		return b.assign(values[i], f)
	})))
}

// store appends input, which has the insertion's columns, with nulls for the others.
func (b *binder) store(in insertion, input ir.Rel) {
	exprs := ir.Each(in.stored, func(f types.Field) expr.Expr { return expr.Null(f.Type) })
	for i, c := range ir.Columns(input) {
		exprs[in.columns[i]] = c
	}
	b.writes(in.name, &ir.Write{Input: must(build.Convert(projected(input, exprs), in.stored, build.Storable)), Mode: ir.Append, Stored: in.stored})
}

// assign converts v for a column. Anything becomes text, but only a constant or a parameter is read from text.
func (b *binder) assign(v value, f types.Field) expr.Expr {
	to := plain(f.Type)
	if to.ID == types.Empty && isNull(v.Expr) {
		return expr.Null(to)
	}
	if to.ID == types.Empty && v.Type().ID != types.Empty {
		fail(types.ErrTypeMismatch, "column %.200q was made of nulls without a type, and holds nothing else; create the table with a type for it", f.Name)
	}
	e := b.as(b.exactly(v, to), to)
	from := valueType(e)
	unknown := from.ID == types.Empty || b.Batch != nil && from.IsText()
	if !to.IsText() && !unknown && family(from) != family(to) {
		fail(types.ErrTypeMismatch, "column %.200q is %s, and the value is %s; cast it", f.Name, TypeName(to), TypeName(from))
	}
	if l, ok := e.(*expr.Literal); ok && to.IsNested() && !l.IsNull() {
		if e = b.cast(e, to); !build.Storable(to, e.Type()) {
			unsupported("a constant for column %.200q of type %s", f.Name, to.Arrow())
		}
		return e
	}
	if b.exact && family(from) == family(to) {
		e = must(expr.NewCast(e, to, expr.CastExact))
	}
	e = b.cast(e, to)
	length := build.LengthOf(f)
	if l, ok := e.(*expr.Literal); ok && length > 0 && utf8.RuneCountInString(l.Text()) > int(length) {
		fail(types.ErrOverflow, "the value is too long for column %.200q, which takes %d characters", f.Name, length)
	}
	return e
}

// family names the types among which an assignment converts.
func family(t types.DataType) string {
	switch {
	case t.IsNumber():
		return "number"
	case t.IsTimestamp():
		return "timestamp"
	case t.ID == types.List:
		return "array"
	}
	return TypeName(t)
}

func (b *binder) delete(n *pg.DeleteStmt) {
	b.place = n.GetRelation().GetLocation()
	only(n, "relation", "using_clause", "where_clause", "with_clause")
	env := b.withClause(n.GetWithClause(), environment{})
	_, name := b.stored(writable(b.nameOf(n.GetRelation())), nil)
	b.Statement.Action, b.Statement.Targets = Delete, []Name{name}
	if n.GetWhereClause() == nil && len(n.GetUsingClause()) == 0 {
		b.Statement.Action = Truncate
		return
	}
	s := b.scope(aliased(b.named(name, environment{}), n.GetRelation().GetAlias()), env, "WHERE")
	var doomed expr.Expr
	if len(n.GetUsingClause()) == 0 && b.Batch == nil {
		doomed = s.condition(n.GetWhereClause())
	} else {
		doomed = s.meetsAny(n.GetUsingClause(), n.GetWhereClause())
	}
	rel, stays := s.input.rel, call("is_not_true", doomed)
	if b.Holds(doomed) { // A join loses the order of the rows, and a sort by their numbers makes it come back.
		rel = must(ir.Numbered(rel, nil, nil))
		rel = must(b.Project(rel, []expr.Expr{stays, ir.Columns(rel)[len(s.fields)]}))
		columns := ir.Columns(rel)
		rel, stays = must(b.Sort(rel, []expr.SortKey{{Expr: columns[1]}})), columns[0]
	}
	b.Statement.Rel = must(ir.NewProject(rel, []expr.Expr{stays}))
}

// meetsAny is whether a row of s meets a condition, which may be nil, with any row of other tables or of the batch.
func (s *scope) meetsAny(others []*pg.Node, condition *pg.Node) expr.Expr {
	env := s.inside()
	input := s.from(others, env)
	if s.Batch != nil {
		input.rel = scan("", s.Batch)
	}
	inner := s.scope(input, env, "WHERE")
	// The tables are of one level, so a name that both have is ambiguous.
	inner.finders[Name{}] = newFinder(input.columns)
	for _, c := range s.input.columns {
		if matches := inner.finders[Name{}].all(c.name); len(matches) > 0 {
			inner.finders[Name{}].add(matches[0])
		}
	}
	if condition != nil {
		input.rel = must(s.Where(input.rel, inner.condition(condition)))
	}
	return must(s.Exists(decorrelate.Query{Rel: input.rel, Outer: env.outer.bindings}))
}

// batch binds an INSERT of one row, or a DELETE, for all rows of parameters at once.
// A subquery could see what the earlier rows did, and a function may need a parameter as a constant.
func (b *binder) batch(n *pg.Node) (_ *Statement, err error) {
	defer func() {
		if err != nil && !errors.Is(err, ErrRowByRow) {
			err = fmt.Errorf("%w: %w", ErrRowByRow, err)
		}
	}()
	defer b.catch(&err)
	values, deletion := n.GetInsertStmt().GetSelectStmt().GetSelectStmt(), n.GetDeleteStmt()
	inserts := isPlainValues(values) && len(values.GetValuesLists()) == 1 && n.GetInsertStmt().GetWithClause() == nil
	deletes := deletion.GetWhereClause() != nil && len(deletion.GetUsingClause()) == 0 && deletion.GetWithClause() == nil
	if !inserts && !deletes || len(b.Batch.Schema().Fields) != len(b.inferred) {
		return nil, ErrRowByRow
	}
	b.statement(n)
	return b.finish(), nil
}
