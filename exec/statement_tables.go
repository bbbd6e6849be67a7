package exec

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"warpflight/exec/catalog"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/sql"
)

// pin is a version of a table, and the schema that has it. The request's input is in none.
type pin struct {
	table  *catalog.Table
	schema string
}

// inputName is what the request's input is pinned under when no name in the statement can reach it.
var inputName = sql.Name{Schema: InputTable}

var errHiding = fmt.Errorf("%w: ambiguous name", types.ErrInvalidArgument)

// find pins the current version of a table. The caller releases it.
func (q *Query) find(name sql.Name) (pin, error) {
	r := q.request
	if name == inputName || r.Input != nil && !r.Batch && r.Into == "" && name.Schema == "" && strings.EqualFold(name.Table, InputTable) {
		return pin{table: r.Input.Retain()}, nil
	}
	if name.Schema != sql.PublicSchema && r.Temporary != nil {
		if table, err := r.Temporary.Pin(name.Table); !errors.Is(err, catalog.ErrNotFound) {
			if reason := r.noHiding(); reason != nil && name.Schema == "" && has(q.engine.tables, name.Table) {
				table.Release()
				return pin{}, fmt.Errorf("%w: %.200q is both a temporary and a public table, so write %s. or %s. before it: %w",
					errHiding, name.Table, sql.TemporarySchema, sql.PublicSchema, reason)
			}
			return pin{table, sql.TemporarySchema}, err
		}
	}
	if name.Schema == sql.TemporarySchema {
		return pin{schema: name.Schema}, fmt.Errorf("%w: %.200q", catalog.ErrNotFound, name.Schema+"."+name.Table)
	}
	table, err := q.engine.tables.Pin(name.Table)
	return pin{table, sql.PublicSchema}, err
}

func (r Request) noHiding() error {
	if r.NoHiding == nil {
		return nil
	}
	return r.NoHiding()
}

func has(tables *catalog.Catalog, name string) bool {
	table, err := tables.Pin(name)
	table.Release()
	return !errors.Is(err, catalog.ErrNotFound)
}

// CheckHiding refuses a write to one of tables that would make a temporary table shadow another against r.NoHiding.
func (e *Engine) CheckHiding(r Request, tables *catalog.Catalog, name string) error {
	other := e.tables
	if tables == other {
		other = r.Temporary
	}
	if reason := r.noHiding(); reason != nil && !has(tables, name) && has(other, name) {
		return fmt.Errorf("%w: %.200q would be both a temporary and a public table, so choose another name: %w", errHiding, name, reason)
	}
	return nil
}

// catalogOf returns the tables of a schema.
func (q *Query) catalogOf(schema string) (*catalog.Catalog, error) {
	switch {
	case schema == sql.PublicSchema:
		return q.engine.tables, nil
	case schema != sql.TemporarySchema:
		return nil, fmt.Errorf("%w: %q is the uploaded stream", catalog.ErrReadOnly, InputTable)
	case q.request.Temporary == nil:
		return nil, ErrNoSession
	}
	return q.request.Temporary, nil
}

// tablesOf is the tables as the front ends see them while a query is prepared.
type tablesOf struct {
	*Query
	ctx context.Context
}

// Table implements sql.Catalog. Every read of one table gets the same version, however its name is written.
func (t tablesOf) Table(name sql.Name) (ir.Table, string, error) {
	pinned, ok := t.pinned[name]
	if !ok {
		var err error
		if pinned, err = t.find(name); err != nil {
			t.volatile = true
			return nil, "", err
		}
		if same, ok := t.pinnedAs(name, pinned.schema); ok {
			pinned.table.Release()
			pinned.table = same.Retain()
		}
		t.pinned[name] = pinned
	}
	schema, err := t.engine.planSchema(t.ctx, pinned.table)
	return &storedTable{pinned.table, schema, t.ctx, t.engine}, pinned.schema, err
}

// pinnedAs returns the version that the query has of a schema's table, if it has one.
func (q *Query) pinnedAs(name sql.Name, schema string) (*catalog.Table, bool) {
	for _, written := range []string{"", schema} {
		if pinned, ok := q.pinned[sql.Name{Schema: written, Table: name.Table}]; ok && pinned.schema == schema {
			return pinned.table, true
		}
	}
	return nil, false
}

// List implements sql.Catalog.
func (t tablesOf) List() (all []sql.Listing) {
	for _, schema := range []string{sql.TemporarySchema, sql.PublicSchema} {
		if tables, err := t.catalogOf(schema); err == nil {
			for _, summary := range tables.List() {
				all = append(all, sql.Listing{Name: sql.Name{Schema: schema, Table: summary.Name}, Fields: summary.Schema.Fields})
			}
		}
	}
	return all
}
