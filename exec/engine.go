// Package exec runs plans and SQL over the tables of a catalog.
//
// An Engine prepares a statement into a Query, which pins its tables and knows its
// result's schema. Each run of a Query has a stream of its own and a share of the memory
// budget, and yields the result chunk by chunk, doing no more work than has been asked
// for. An answer never depends on how a table is cut into chunks.
//
// An Engine and a Query are safe for concurrent use; a Result serves one
// goroutine. The package prints no kernel source and knows nothing of Flight.
package exec

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/exec/admission"
	"warpflight/exec/catalog"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/opt"
	"warpflight/plan/sql"
)

// InputTable is the name under which a plan reads the table passed to Prepare.
const InputTable = "input"

// defaultMaxColumnRows keeps the hash table of one distinct within a GPU.
const defaultMaxColumnRows = 1 << 30

// Options tune an Engine, and never change an answer. The zero value suits a server.
type Options struct {
	// MaxColumnRows and MaxColumnBytes bound the column that distinct or sort makes
	// of chunks; larger inputs spill. Zero means 2^30 rows, and
	// as many bytes as a column can hold.
	MaxColumnRows  int
	MaxColumnBytes int64
	// SpillBytes, unless it is 0, makes operators spill as if a run's share of memory were no larger.
	SpillBytes int64
	// Unoptimized runs a plan as it was written, but for sharing equal aggregates.
	Unoptimized bool
	// Unfused runs each relation by itself.
	Unfused bool
	// ChunkRows bounds the chunks that small ones are joined into after a write; 0 means the default.
	ChunkRows int
	// Memory, if set, allocates for every run in place of the device's pool.
	Memory cuda.MemoryResource
}

// Engine prepares plans.
type Engine struct {
	device  *cuda.Device
	tables  *catalog.Catalog
	options Options
	gate    *admission.Gate
	lane    *lane
	ahead   *atomic.Bool // A head start waits for its Run.
}

// New returns an engine over tables, which lie in the memory of device.
func New(device *cuda.Device, tables *catalog.Catalog, options Options) *Engine {
	options.MaxColumnRows = cmp.Or(options.MaxColumnRows, defaultMaxColumnRows)
	return &Engine{device: device, tables: tables, options: options, gate: admission.New(device.Memory()), lane: newLane(device), ahead: new(atomic.Bool)}
}

// Query is a plan that is ready to run, any number of times, on the versions
// of its tables that were current when it was prepared.
type Query struct {
	engine  *Engine
	request Request
	schema  types.Schema
	root    *step
	// reading is the part of root that changes nothing, and so may be rehearsed. It may be nil.
	reading *step
	pinned  map[sql.Name]pin
	// target is the one table that the query writes, or deletes from.
	target target
	writes bool
	// volatile says that it holds the time or the list of tables, or that a name that it looked up had no table.
	volatile bool

	headStart atomic.Pointer[headStart]
}

// Request is a statement, in SQL or in Substrait, and what it runs on.
type Request struct {
	// SQL is one statement. It is read if Plan is nil.
	SQL string
	// Plan is a Substrait plan, as protobuf bytes or JSON.
	Plan []byte
	// Parameters holds a value for each parameter. In SQL a string or a null takes the
	// type that its place needs, and any other value keeps its own.
	Parameters []*expr.Literal
	// Input, if not nil, is seen as the table InputTable.
	Input *catalog.Table
	// Temporary, if not nil, holds a session's temporary tables, which shadow the others.
	Temporary *catalog.Catalog
	// NoHiding, if set, returns the reason why a temporary table may not shadow another just now, or nil.
	NoHiding func() error
	// Into, if set, names a table to which Input is added by the names of its columns, in
	// place of a statement. It is a temporary table if Temporary is set.
	Into string
	// Batch makes each row of Input the parameters of one run of the SQL, and the query all those runs.
	// Most statements give ErrRowByRow.
	Batch bool
	// Decode gives a result only the dictionaries that the statement's own calls make.
	Decode bool
	// Classic, with Decode, also keeps views, narrow decimals and unsigned integers out of a result.
	Classic bool
}

// The kinds of error that ask for another Request.
var (
	ErrNoSession = errors.New("a temporary table needs a session")
	ErrRowByRow  = sql.ErrRowByRow
)

// Description is what is known of a statement before it has parameters.
type Description struct {
	Schema types.Schema
	// Parameters are nullable, and none is of the null type.
	Parameters []types.Field
	// Writes is as for a Query.
	Writes bool
}

// Describe checks a statement, and has no effect. It ignores request.Parameters.
func (e *Engine) Describe(ctx context.Context, request Request) (Description, error) {
	q := e.newQuery(request)
	defer q.Release()
	statement, err := q.bind(ctx, true)
	if err != nil {
		return Description{}, err
	}
	return Description{Schema: q.announced(statement), Parameters: statement.Parameters, Writes: writes(statement)}, nil
}

// Prepare checks a statement, and has no effect. It reads no rows but for
// statistics. The caller releases the query.
func (e *Engine) Prepare(ctx context.Context, request Request) (*Query, error) {
	q, err := e.prepare(ctx, request)
	if errors.Is(err, cuda.ErrOutOfMemory) { // Statistics need memory too, which others may be holding.
		err = e.admitted(ctx, request, false, func(ctx context.Context) (err error) {
			q, err = e.prepare(ctx, request)
			return err
		})
	}
	return q, err
}

func (e *Engine) prepare(ctx context.Context, request Request) (_ *Query, err error) {
	q := e.newQuery(request)
	e.lane.do(func() {
		statement, unbound := q.bind(ctx, false)
		if err = unbound; err == nil {
			err = q.compile(ctx, statement)
		}
	})
	if err != nil {
		q.Release()
		return nil, err
	}
	return q, nil
}

func (e *Engine) newQuery(request Request) *Query {
	return &Query{engine: e, request: request, pinned: map[sql.Name]pin{}}
}

// steps optimises a plan and cuts it into steps.
func (e *Engine) steps(ctx context.Context, rel ir.Rel) (_ *step, err error) {
	if e.options.Unoptimized {
		rel, err = opt.Share(rel)
	} else {
		rel, err = opt.Optimize(rel, e.evaluator(ctx))
	}
	if err != nil {
		return nil, err
	}
	return e.compile(rel)
}

// Writes reports whether running the query changes a table. It then yields one
// row, with the number of rows that it wrote or deleted.
func (q *Query) Writes() bool { return q.writes }

// Current reports whether preparing the request now would give the same query.
func (q *Query) Current() bool {
	for name, pinned := range q.pinned {
		now, err := q.find(name)
		now.table.Release()
		if err != nil || now != pinned {
			return false
		}
	}
	return !q.volatile
}

// Schema describes every chunk of the result.
func (q *Query) Schema() types.Schema { return q.schema }

// Release unpins the tables. Every Result of q is closed first. A nil q is ignored.
func (q *Query) Release() {
	if q == nil {
		return
	}
	if unread := q.adopt(context.Background()); unread != nil {
		_ = unread.Close() // Nobody waits for the result, or for its error.
	}
	for _, pinned := range q.pinned {
		pinned.table.Release()
	}
	q.pinned = nil
}

// storedTable is a pinned table as the planner sees it.
type storedTable struct {
	*catalog.Table
	schema types.Schema
	ctx    context.Context // That of Prepare, the only time that the planner asks.
	engine *Engine
}

// Schema implements ir.Table.
func (t *storedTable) Schema() types.Schema { return t.schema }

// Stored implements ir.Table.
func (t *storedTable) Stored() []types.Field { return t.Table.Schema().Fields }

// KeyCount implements ir.Table.
func (t *storedTable) KeyCount(column int) (int, error) {
	return t.engine.keyCount(t.ctx, t.Table, []int{column}, t.schema.Fields[column].Type.Index, types.Int8.MaxIndex())
}

// Statistics implements ir.Table.
func (t *storedTable) Statistics(column int) (ir.Statistics, error) {
	s, err := t.Table.Statistics(t.ctx, t.engine.device, column)
	if err != nil {
		return ir.Statistics{}, err
	}
	return ir.Statistics{Nulls: s.Nulls, Distinct: s.Distinct, Min: s.Min, Max: s.Max, Ranged: s.Ranged, Ascending: s.Ascending, Increasing: s.Increasing}, nil
}
