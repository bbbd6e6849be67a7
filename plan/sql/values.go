package sql

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// cells binds each cell of VALUES, with the number of its column.
func cells[T any](b *binder, lists []*pg.Node, bind func(cell *pg.Node, column int) T) [][]T {
	width := len(lists[0].GetList().GetItems())
	return ir.Each(lists, func(list *pg.Node) []T {
		items := list.GetList().GetItems()
		if b.enter(items[0]); len(items) != width {
			invalid("the rows of VALUES have %d and %d values", width, len(items))
		}
		row := make([]T, width)
		for i, cell := range items {
			b.enter(cell)
			row[i] = bind(cell, i)
		}
		return row
	})
}

func (s *scope) values(lists []*pg.Node) relation {
	return s.rowsOf(cells(s.binder, lists, func(cell *pg.Node, _ int) value { return s.expression(cell) }))
}

// rowsOf gives each column of some rows its common type.
func (s *scope) rowsOf(rows [][]value) relation {
	fields, numeric := make([]types.Field, len(rows[0])), make([]bool, len(rows[0]))
	exprs := ir.Each(rows, exprsOf)
	for c := range fields {
		values := ir.Each(rows, func(row []value) value { return row[c] })
		typed := s.merged(values)
		fields[c], numeric[c] = types.Field{Name: "column" + strconv.Itoa(c+1), Type: commonType(typed)}, anyNumeric(values...)
		for r, e := range typed {
			exprs[r][c] = s.cast(e, fields[c].Type)
		}
	}
	r := relationOf(s.table(fields, exprs))
	for c := range r.columns {
		r.columns[c].name, r.columns[c].numeric = fields[c].Name, numeric[c]
	}
	return r
}

// table makes a relation of rows that have the types of fields. Neighbouring
// rows of literals are one ir.Values, and any other row is computed by itself.
func (b *binder) table(fields []types.Field, rows [][]expr.Expr) ir.Rel {
	var parts []ir.Rel
	var run *ir.Values
	start := func() {
		check(b.Count(len(fields)))
		run = &ir.Values{Columns: make([][]*expr.Literal, len(fields)), Output: append([]types.Field(nil), fields...)}
		parts = append(parts, run)
	}
	for _, row := range rows {
		if !allLiterals(row) {
			check(b.Count(len(row)))
			parts, run = append(parts, must(b.Project(oneRow().rel, row))), nil
			continue
		}
		if run == nil {
			start()
		}
		for c, e := range row {
			l, _ := e.(*expr.Literal)
			run.Columns[c], run.Output[c].Nullable = append(run.Columns[c], l), run.Output[c].Nullable || l.IsNull()
		}
		run.Rows++
	}
	if len(parts) == 0 {
		start()
	}
	return build.UnionAll(parts)
}
