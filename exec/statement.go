package exec

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"warpflight/exec/catalog"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/sql"
	"warpflight/plan/substrait"
)

var (
	countSchema   = types.Schema{Fields: new(ir.Write).Fields()}
	explainSchema = types.Schema{Fields: []types.Field{{Name: "QUERY PLAN", Type: types.Of(types.String)}}}
)

// target is a table that a statement changes.
type target struct {
	tables *catalog.Catalog
	name   string
}

// bind reads the request's statement, with its parameters unless it is only described.
func (q *Query) bind(ctx context.Context, describe bool) (*sql.Statement, error) {
	r, tables := q.request, tablesOf{q, ctx}
	options := sql.Options{Parameters: r.Parameters, Describe: describe, Live: q.live}
	switch {
	case r.Plan != nil && r.Batch:
		return nil, ErrRowByRow
	case r.Plan != nil:
		return q.lower(tables, describe)
	case r.Into == "" && !r.Batch:
		return sql.Bind(r.SQL, tables, options)
	}
	input, _, err := tables.Table(inputName)
	if err != nil {
		return nil, err
	}
	if options.Batch = input; r.Batch {
		return sql.Bind(r.SQL, tables, options)
	}
	name := sql.Name{Schema: sql.PublicSchema, Table: r.Into}
	if r.Temporary != nil {
		name.Schema = sql.TemporarySchema
	}
	return sql.Insert(name, input, tables)
}

// lower reads a Substrait plan as the statement that it amounts to.
func (q *Query) lower(tables tablesOf, describe bool) (_ *sql.Statement, err error) {
	find := func(name string) (ir.Table, error) {
		table, _, err := tables.Table(sql.Name{Table: name})
		return table, err
	}
	s := new(sql.Statement)
	if describe {
		s.Rel, s.Schema, s.Parameters, err = substrait.Bind(q.request.Plan, find, nil)
	} else {
		s.Rel, s.Schema, err = substrait.Lower(q.request.Plan, find, q.request.Parameters...)
	}
	if w, ok := s.Rel.(*ir.Write); ok && err == nil {
		name := sql.Name{Schema: sql.PublicSchema, Table: w.Name}
		if writeModes[w.Mode] != catalog.Create && writeModes[w.Mode] != catalog.Replace && q.pinned[sql.Name{Table: w.Name}].schema == sql.TemporarySchema {
			name.Schema = sql.TemporarySchema
		}
		s.Action, s.Targets = sql.Write, []sql.Name{name}
	}
	return s, err
}

func writes(s *sql.Statement) bool { return s.Action != sql.Query && !s.Explain }

// announced returns the schema of a statement's result.
func (q *Query) announced(s *sql.Statement) types.Schema {
	switch {
	case s.Explain:
		return explainSchema
	case s.Action != sql.Query:
		return countSchema
	case q.request.Decode:
		return decodedSchema(s.Rel, s.Schema, q.request.Classic)
	}
	return s.Schema
}

// compile makes the steps of a statement.
func (q *Query) compile(ctx context.Context, s *sql.Statement) (err error) {
	q.schema, q.writes, q.volatile = q.announced(s), writes(s), q.volatile || s.Volatile
	if s.Explain {
		explained, plain := q.engine.newQuery(q.request), *s
		plain.Explain, explained.pinned = false, q.pinned // It borrows them.
		q.root = explaining(explained, s.Analyze)
		return explained.compile(ctx, &plain)
	}
	if s.Action == sql.Write || s.Action == sql.Delete {
		q.target.name = s.Targets[0].Table
		if q.target.tables, err = q.catalogOf(s.Targets[0].Schema); err != nil {
			return err
		}
	}
	var root *step
	if s.Rel != nil {
		if root, err = q.engine.steps(ctx, s.Rel); err != nil {
			return err
		}
	}
	switch s.Action {
	case sql.Query:
		q.root = decoding(root, s.Schema, q.schema)
		q.reading = q.root
	case sql.Write:
		q.reading = root.inputs[0]
		q.root = &step{root.label, root.inputs, func(r *run, out sink) error {
			r.tables = q.target.tables
			if err := q.engine.CheckHiding(q.request, r.tables, q.target.name); err != nil {
				return err
			}
			return root.produce(r, out)
		}}
	case sql.Delete:
		q.reading = root
		q.root = counting("delete from "+q.target.name, func(r *run) (int64, error) { return r.delete(q, s.Targets[0]) }, root)
	case sql.Truncate:
		q.root = counting("truncate", func(r *run) (int64, error) { return r.truncate(q, s.Targets) })
	case sql.Drop:
		q.root = counting("drop", func(r *run) (int64, error) { return 0, q.drop(r.ctx, s.Targets, s.IfExists) })
	case sql.Nothing:
		q.root = counting("nothing", func(*run) (int64, error) { return 0, nil })
	}
	return nil
}

// counting is a step that gives one row, with the count that change returns.
func counting(name string, change func(*run) (int64, error), inputs ...*step) *step {
	return &step{label{name}, inputs, func(r *run, out sink) error {
		rows, err := change(r)
		if err != nil {
			return err
		}
		r.commit()
		return r.values(&ir.Values{Rows: 1, Columns: [][]*expr.Literal{{expr.Int64(rows)}}, Output: countSchema.Fields}, out)
	}}
}

// explaining is a step that gives the lines of a query's explanation.
func explaining(q *Query, analyze bool) *step {
	return &step{label: label{"explain"}, produce: func(r *run, out sink) (err error) {
		text := q.Explain()
		if analyze {
			if text, err = q.Analyze(r.ctx); err != nil {
				return err
			}
		}
		var lines []*expr.Literal
		for line := range strings.Lines(text) {
			l, err := expr.NewString(strings.ToValidUTF8(strings.TrimSuffix(line, "\n"), "?"))
			if err != nil {
				return err
			}
			lines = append(lines, l)
		}
		return r.values(&ir.Values{Rows: len(lines), Columns: [][]*expr.Literal{lines}, Output: explainSchema.Fields}, out)
	}}
}

// targets finds tables that are about to be changed, so that one which cannot be leaves the others as they are.
func (q *Query) targets(names []sql.Name, mayBeMissing bool) (all []target, _ error) {
	for _, name := range names {
		found, err := q.find(name)
		found.table.Release()
		if missing := errors.Is(err, catalog.ErrNotFound); missing && mayBeMissing {
			continue
		} else if missing {
			return nil, fmt.Errorf("%w%s", err, sql.Suggestion(name.Table, tablesOf{Query: q}.List()))
		} else if errors.Is(err, errHiding) {
			return nil, err
		}
		tables, err := q.catalogOf(found.schema) // Any other error is that of a damaged table, which may go.
		if err == nil {
			err = tables.Check(name.Table, catalog.Replace, types.Schema{})
		}
		if err != nil {
			return nil, err
		}
		all = append(all, target{tables, name.Table})
	}
	return all, nil
}

func (q *Query) drop(ctx context.Context, names []sql.Name, ifExists bool) error {
	targets, err := q.targets(names, ifExists)
	for i := 0; i < len(targets) && err == nil; i++ {
		if err = targets[i].tables.Drop(ctx, targets[i].name); errors.Is(err, catalog.ErrNotFound) && (ifExists || i > 0) {
			err = nil // Another statement has dropped it meanwhile, or this one named it twice.
		}
		ctx = context.WithoutCancel(ctx) // A cancel must not leave the statement half done.
	}
	return err
}

func (r *run) truncate(q *Query, names []sql.Name) (rows int64, _ error) {
	targets, err := q.targets(names, false)
	ctx := r.ctx
	for i := 0; i < len(targets) && err == nil; i++ {
		err = targets[i].tables.Update(ctx, targets[i].name, func(current *catalog.Table) (*catalog.Table, error) {
			if rows += current.NumRows(); r.profile != nil { // An analysis changes nothing.
				return nil, nil //nolint:nilnil // No new version.
			}
			return catalog.TableOf(current.Schema()), nil
		})
		ctx = context.WithoutCancel(ctx) // As in drop.
	}
	return rows, err
}
