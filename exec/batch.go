package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/sql"
)

// MaxRuns bounds the rows of parameters for which a statement is prepared one by one.
const MaxRuns = 100_000

// Execute runs the query to its end. It returns the count of a write, and otherwise the number of rows.
func (q *Query) Execute(ctx context.Context) (count int64, err error) {
	result, err := q.Run(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	for {
		table, err := result.Next()
		if errors.Is(err, io.EOF) {
			return count, nil
		}
		if err != nil {
			return 0, err
		}
		if !q.writes {
			count += int64(table.NumRows())
			table.Release()
			continue
		}
		written, err := result.run.literalOf(table.Column(0), q.schema.Fields[0].Type)
		if table.Release(); err != nil {
			return 0, err
		}
		count += written.Int().Int64()
	}
}

// ExecuteBatch runs a write once for each row of values, and returns the sum of
// the counts. Each run sees those before it, and all take effect at once or none does.
func (e *Engine) ExecuteBatch(ctx context.Context, request Request, values *catalog.Table) (int64, error) {
	if values.NumRows() == 0 {
		_, err := e.Describe(ctx, request)
		return 0, err
	}
	whole := request
	whole.Input, whole.Batch = values, true
	count, err := e.execute(ctx, whole)
	switch {
	case !errors.Is(err, ErrRowByRow):
		return count, err
	case values.NumRows() == 1:
		return e.executeEach(ctx, request, values)
	case values.NumRows() > MaxRuns:
		return 0, fmt.Errorf("%w: %w, and takes at most %d; ingest them and join", types.ErrInvalidArgument, err, MaxRuns)
	}
	err = e.admitted(ctx, request, true, func(ctx context.Context) (err error) {
		count, err = e.executeOnDraft(ctx, request, values)
		return err
	})
	return count, err
}

func (e *Engine) execute(ctx context.Context, request Request) (int64, error) {
	q, err := e.Prepare(ctx, request)
	if err != nil {
		return 0, err
	}
	defer q.Release()
	return q.Execute(ctx)
}

func (e *Engine) executeEach(ctx context.Context, request Request, values *catalog.Table) (total int64, err error) {
	r, err := e.newRun(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	each := func(rows *column.Table, _ int) error {
		batch, err := rows.ToRecord(r.s, values.Schema(), memory.DefaultAllocator)
		if err != nil {
			return err
		}
		defer batch.Release()
		return EachRow(batch, values.Schema(), func(row []*expr.Literal) error {
			request.Parameters = row
			count, err := e.execute(ctx, request)
			total += count
			return err
		})
	}
	if err := values.Unpack(ctx, r.s, MaxRuns, each); err != nil {
		return 0, err
	}
	return total, nil
}

// executeOnDraft runs each row on private copies of the catalogs, while the other
// writers of the target wait, and then publishes what has become of the target.
func (e *Engine) executeOnDraft(ctx context.Context, request Request, values *catalog.Table) (total int64, _ error) {
	changed, err := e.changedBy(ctx, request)
	if err != nil {
		return 0, err
	}
	err = changed.tables.Update(ctx, changed.name, func(*catalog.Table) (_ *catalog.Table, err error) {
		draft, drafted := *e, request
		draft.tables = e.copyOf(e.tables)
		defer draft.tables.Close()
		if request.Temporary != nil {
			drafted.Temporary = e.copyOf(request.Temporary)
			defer drafted.Temporary.Close()
		}
		copied := draft.tables
		if changed.tables != e.tables {
			copied = drafted.Temporary
		}
		if now, err := draft.changedBy(ctx, drafted); err != nil || now.tables != copied {
			return nil, cmp.Or(err, fmt.Errorf("%w: %q now means another table", types.ErrInvalidArgument, changed.name))
		}
		if total, err = draft.executeEach(ctx, drafted, values); err != nil || total == 0 {
			return nil, err
		}
		return copied.Pin(changed.name)
	})
	return total, err
}

// changedBy returns the table that a statement adds rows to or deletes rows from.
func (e *Engine) changedBy(ctx context.Context, request Request) (target, error) {
	q := e.newQuery(request)
	defer q.Release()
	s, err := q.bind(ctx, true)
	if err != nil {
		return target{}, err
	}
	if w, ok := s.Rel.(*ir.Write); s.Action != sql.Delete && (!ok || w.Mode != ir.Append && w.Mode != ir.CreateOrAppend) {
		return target{}, fmt.Errorf("%w: only INSERT and DELETE take more than one row of values", types.ErrInvalidArgument)
	}
	tables, err := q.catalogOf(s.Targets[0].Schema)
	return target{tables, s.Targets[0].Table}, err
}

// copyOf returns a catalog in memory that shares the current version of each table that can be read.
func (e *Engine) copyOf(tables *catalog.Catalog) *catalog.Catalog {
	copied := &catalog.Catalog{PackRows: e.tables.PackRows}
	for _, summary := range tables.List() {
		if table, err := tables.Pin(summary.Name); err == nil {
			_ = copied.Put(context.Background(), summary.Name, catalog.Create, table) // The name is valid and new, and there is no disk.
			table.Release()
		}
	}
	return copied
}
