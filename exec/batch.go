package exec

import (
	"context"
	"errors"
	"io"

	"warpflight/exec/catalog"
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

// ExecuteBatch runs a write once for each row of values.
func (e *Engine) ExecuteBatch(ctx context.Context, request Request, values *catalog.Table) (int64, error) {
	return 0, errors.ErrUnsupported
}
