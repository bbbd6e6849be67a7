// Package sql binds statements in PostgreSQL's dialect to the IR.
//
// PostgreSQL's own parser reads the text. Nothing in its tree is passed over:
// what we cannot run is types.ErrUnsupported, what is wrong is
// types.ErrInvalidArgument or a more exact kind, and an error shows its place in
// the text. Binding has no effect, and the package knows tables only through a Catalog.
package sql

import (
	"errors"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// The one catalog, and its schemas.
const (
	Database          = "warpflight"
	PublicSchema      = "public"
	TemporarySchema   = "pg_temp"
	InformationSchema = "information_schema"
)

// ErrRowByRow says that a statement cannot take the rows of a batch all at once.
var ErrRowByRow = errors.New("the statement must be run for each row of parameters")

// Name names a stored table. With no schema, a temporary table shadows a public one.
type Name struct{ Schema, Table string }

// Listing describes a table.
type Listing struct {
	Name
	Fields []types.Field
}

// Catalog holds the public and the temporary tables.
type Catalog interface {
	// Table finds a table, and says which schema has it.
	Table(name Name) (_ ir.Table, schema string, _ error)
	List() []Listing
}

// Options are what a statement is bound with.
type Options struct {
	// Parameters holds a value for each parameter. A string or a null takes the
	// type that its place needs, as one in the text does; any other keeps its own.
	Parameters []*expr.Literal
	// Describe binds with no values, for a Statement that is not to be run.
	Describe bool
	// Batch, if not nil, has a column for each parameter, and the statement does
	// at once what it would do for each row. Most give ErrRowByRow.
	Batch ir.Table
	// Live, if set, gives the rows of RunningQueries and TableMemory. A value is a string or an int64.
	Live func(table string) [][]any
}

// Action is what a statement does.
type Action uint8

// The actions.
const (
	// Query returns the rows of Rel.
	Query Action = iota
	// Write runs Rel, an *ir.Write, on the schema of the one target.
	Write
	// Delete removes rows of the one target. Rel has a row for each of them, in
	// their order, with one boolean that is true if the row stays.
	Delete
	// Truncate and Drop have no Rel, and may have several targets.
	Truncate
	Drop
	// Nothing asks for what is so already, and is answered as a write of no rows.
	Nothing
)

// Statement is a bound statement.
type Statement struct {
	Action Action
	Rel    ir.Rel
	// Schema describes the result of a Query.
	Schema     types.Schema
	Targets    []Name
	Parameters []types.Field
	// IfExists lets a Drop pass over targets that are missing.
	IfExists bool
	// Explain asks for the statement's steps in place of its effect, and Analyze for their measurements.
	Explain, Analyze bool
	// Volatile says that Rel holds the time or the list of tables.
	Volatile bool
}

// binder holds what the parts of one statement share. Its methods fail by
// panicking with a failure, as nearly every step can.
type binder struct {
	build.Builder
	Options
	Statement Statement
	catalog   Catalog
	text      *text
	now       time.Time
	// exact makes it an error that a value is rounded for its column.
	exact bool
	// place is the offset of the innermost node that is being bound.
	place int32
	// inferred has each parameter's type, which is Empty until a place has asked for one.
	inferred []types.DataType
	// digests has those of the subqueries that have been asked for.
	digests map[*pg.SubLink]digest
}

// Bind checks one statement against the tables of a catalog.
func Bind(source string, catalog Catalog, options Options) (_ *Statement, err error) {
	b := &binder{Options: options, catalog: catalog, text: &text{source: source}, place: nowhere, digests: map[*pg.SubLink]digest{}}
	defer b.catch(&err)
	node := b.parse()
	if b.Batch != nil {
		return b.batch(node)
	}
	b.place = nowhere
	if !b.Describe && len(b.Parameters) != len(b.inferred) {
		invalid("the statement has %d parameters, and %d values are bound", len(b.inferred), len(b.Parameters))
	}
	b.statement(node)
	return b.finish(), nil
}

// Insert is INSERT INTO target (the names of input's columns) SELECT * FROM input,
// except that it rounds no value.
func Insert(target Name, input ir.Table, catalog Catalog) (_ *Statement, err error) {
	b := &binder{catalog: catalog, place: nowhere, exact: true}
	defer b.catch(&err)
	rows := relationOf(scan("", input))
	names := ir.Each(rows.columns, func(c column) string { return c.name })
	b.insertRows(b.insertion(target, names), rows)
	return b.finish(), nil
}

func (b *binder) finish() *Statement {
	if b.place = nowhere; b.Statement.Rel != nil {
		check(ir.CheckLimits(b.Statement.Rel))
	}
	for i, t := range b.inferred {
		if t.ID == types.Empty {
			t = textType
		} else if t.IsFixedPoint() {
			t.ID = types.Decimal128 // The one that every client knows.
		}
		b.Statement.Parameters = append(b.Statement.Parameters, types.Field{Name: parameterName(i + 1), Type: t, Nullable: true})
	}
	return &b.Statement
}
