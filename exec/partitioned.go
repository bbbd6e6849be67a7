package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// The most partitions of a result, and of one that is split by keys.
const (
	MaxPartitions    = 4096
	MaxKeyPartitions = 256
)

// splitSeed is none that spilling uses, so the rows of one partition still spread over the parts of a spill.
const splitSeed = 1 << 20

// Split says how to cut rows into partitions, within each of which they keep their order.
type Split struct {
	Partitions int
	// Keys names the columns whose hash chooses a row's partition. Without any, partitions are even runs of rows.
	//
	// The choice is the same on every device, and for keys that are equal: nulls, NaNs, both zeros, a dictionary's rows
	// and plain values, integers of any types, floats of either width, and decimals of one scale.
	Keys []string
}

// Partitioned is rows that never change, and the ranges of them that make up each partition.
type Partitioned struct {
	Table      *catalog.Table
	Partitions [][]catalog.Range
}

// Release drops the reference to the table.
func (p *Partitioned) Release() { p.Table.Release() }

// Rows returns the number of rows in each partition.
func (p *Partitioned) Rows() []int64 {
	rows := make([]int64, len(p.Partitions))
	for i, ranges := range p.Partitions {
		for _, r := range ranges {
			rows[i] += r.End - r.Start
		}
	}
	return rows
}

// PartitionTable splits a table, which it borrows. Without keys it copies nothing. The caller releases the result.
func (e *Engine) PartitionTable(ctx context.Context, table *catalog.Table, split Split) (*Partitioned, error) {
	keys, err := split.keysOf(table.Schema())
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return evenRuns(table.Retain(), split.Partitions), nil
	}
	q := e.newQuery(Request{SQL: "(partitioning of a table)"})
	q.root = &step{produce: func(r *run, out sink) error {
		return table.Unpack(r.ctx, r.s, max(1, unpackValues/len(table.Schema().Fields)), func(t *column.Table, n int) error {
			return out(chunk{t, n})
		})
	}}
	return q.Partition(ctx, table.Schema(), split)
}

// Partition runs a query to its end, and keeps its rows under schema, which has the same types. They may be evicted
// as a table's are. The caller releases the result.
func (q *Query) Partition(ctx context.Context, schema types.Schema, split Split) (result *Partitioned, _ error) {
	if q.writes {
		return nil, fmt.Errorf("%w: a statement that writes has no result to partition", types.ErrInvalidArgument)
	}
	keys, err := split.keysOf(schema)
	if err != nil {
		return nil, err
	}
	err = q.engine.admitted(ctx, q.request, true, func(ctx context.Context) error {
		d := &dealer{schema: schema, keys: keys, partitions: make([][]catalog.Range, split.Partitions)}
		defer func() {
			for _, c := range d.chunks {
				c.Release()
			}
		}()
		if err := d.takeAll(ctx, q); err != nil {
			return err
		}
		result, d.chunks = &Partitioned{catalog.TableOf(schema, d.chunks...), d.partitions}, nil
		return nil
	})
	if err == nil && len(keys) == 0 {
		result = evenRuns(result.Table, split.Partitions)
	}
	return result, err
}

// evenRuns takes over table.
func evenRuns(table *catalog.Table, n int) *Partitioned {
	p, rows := &Partitioned{Table: table}, table.NumRows()
	for i := range int64(n) {
		p.Partitions = append(p.Partitions, []catalog.Range{{Start: rows * i / int64(n), End: rows * (i + 1) / int64(n)}})
	}
	return p
}

// keysOf checks the split, and returns what it hashes of rows of a schema.
func (s Split) keysOf(schema types.Schema) ([]expr.Expr, error) {
	switch {
	case s.Partitions < 1 || s.Partitions > MaxPartitions || len(s.Keys) > 0 && s.Partitions > MaxKeyPartitions:
		return nil, fmt.Errorf("%w: a result has 1 to %d partitions, or to %d by keys, not %d",
			types.ErrInvalidArgument, MaxPartitions, MaxKeyPartitions, s.Partitions)
	case len(schema.Fields) == 0:
		return nil, fmt.Errorf("%w: a partitioned result needs at least one column", types.ErrInvalidArgument)
	}
	keys := make([]expr.Expr, len(s.Keys))
	for i, name := range s.Keys {
		named := func(f types.Field) bool { return f.Name == name }
		at := slices.IndexFunc(schema.Fields, named)
		if at < 0 || slices.ContainsFunc(schema.Fields[at+1:], named) {
			return nil, fmt.Errorf("%w: the key %.200q must be the name of exactly one column", types.ErrInvalidArgument, name)
		}
		var err error
		if keys[i], err = widest(expr.NewColumn(at, schema.Fields[at])); err != nil {
			return nil, fmt.Errorf("key %.200q: %w", name, err)
		}
	}
	return keys, nil
}

// widest gives a key the widest type of its kind, as a hash is one of bits.
func widest(key expr.Expr) (expr.Expr, error) {
	t := expr.ValueType(key.Type())
	switch {
	case t.IsSignedInteger() || t.ID == types.Empty:
		t = types.Of(types.Int64)
	case t.IsIndexType():
		t = types.Of(types.Uint64)
	case t.IsFloatingPoint():
		t = types.Of(types.Float64)
	case t.IsFixedPoint() && t.ID != types.Decimal128:
		t = types.Decimal(types.Decimal128, types.Decimal128.MaxPrecision(), t.Scale)
	}
	return expr.Coerce(key, t, expr.CastError)
}

// dealer keeps the rows of a run as chunks. With keys, each piece of them is ordered by partition.
type dealer struct {
	*run
	schema types.Schema
	keys   []expr.Expr

	chunks     []*catalog.Chunk
	partitions [][]catalog.Range
	rows       int64
}

func (d *dealer) takeAll(ctx context.Context, q *Query) (err error) {
	if d.run, err = q.newRun(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if len(d.keys) == 0 {
		return d.each(q.root, d.keep)
	}
	return d.cut(d.rowsOf(q.root))(d.take)
}

func (d *dealer) take(c chunk) error {
	if c.rows == 0 {
		return nil
	}
	dealt, parts, err := d.byHash(c, d.keys, splitSeed, len(d.partitions))
	for i, part := range parts {
		if part.Rows > 0 {
			d.partitions[i] = append(d.partitions[i], catalog.Range{Start: d.rows, End: d.rows + int64(part.Rows)})
			d.rows += int64(part.Rows)
		}
	}
	return sink(d.keep).emit(dealt, err)
}

func (d *dealer) keep(c chunk) error {
	if c.rows == 0 {
		return nil
	}
	rows, err := conform(c.table, d.schema)
	if err != nil {
		return err
	}
	defer rows.Release()
	var plain *catalog.Packer // Rows that are read about once are not worth packing.
	d.chunks, err = plain.Pack(d.ctx, d.s, rows, d.chunks)
	return err
}
