package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"google.golang.org/protobuf/proto"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/flight/internal/metadata"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

var preparedLimits = limits{entries: 65_536, perConnection: metadata.MaxStatements, bytes: 1 << 30, idle: time.Hour}

// preparedTime is how long a prepared statement keeps its query for the next run.
const preparedTime = 10 * time.Second

// statement is SQL or a plan, and the values bound to it. Once shared it does not change.
type statement struct {
	sql  string
	plan []byte
	// classic is that of exec.Request.
	classic bool

	// These are known of a statement that has been described.
	prepared, writes bool
	parameters       int

	values *values // nil if none are bound
}

func (st *statement) bytes() int {
	size := len(st.sql) + len(st.plan)
	if st.values != nil {
		size += st.values.bytes
	}
	return size
}

// resultSchema returns the schema that clients get. A value that is bound later
// may be null or not, so a statement with parameters promises nothing about nulls.
func (st *statement) resultSchema(schema types.Schema) types.Schema {
	schema = metadata.Labelled(schema)
	for i := range schema.Fields {
		schema.Fields[i].Nullable = schema.Fields[i].Nullable || st.parameters > 0
	}
	return schema
}

// statementKey is what a query waits under between calls.
type statementKey struct {
	statement *statement
	session   *session
}

// withRequest calls the engine. It opens a session if the statement turns out to need one.
func withRequest[T any](ctx context.Context, c *caller, st *statement, call func(exec.Request) (T, error)) (T, error) {
	request := exec.Request{SQL: st.sql, Plan: st.plan, Decode: true, Classic: st.classic}
	result, err := call(c.within(request))
	if !errors.Is(err, exec.ErrNoSession) {
		return result, err
	}
	if err := c.openSession(ctx); err != nil {
		return result, err
	}
	return call(c.within(request))
}

// prepare returns the query of a statement. The caller releases or keeps it.
func (c *caller) prepare(ctx context.Context, st *statement, parameters []*expr.Literal) (*exec.Query, error) {
	if query := c.handover.take(statementKey{st, c.session}); query != nil {
		return query, nil
	}
	return c.prepareAnew(ctx, st, parameters)
}

func (c *caller) prepareAnew(ctx context.Context, st *statement, parameters []*expr.Literal) (*exec.Query, error) {
	note(ctx, "planned", true)
	return withRequest(ctx, c, st, func(request exec.Request) (*exec.Query, error) {
		request.Parameters = parameters
		return c.engine.Prepare(ctx, request)
	})
}

// prepareFirst is prepare for the first row of values, or for none if there are no parameters.
func (c *caller) prepareFirst(ctx context.Context, st *statement) (query *exec.Query, _ error) {
	err := st.eachRun(func(parameters []*expr.Literal) (err error) {
		query, err = c.prepare(ctx, st, parameters)
		return cmp.Or(err, io.EOF)
	})
	if query == nil {
		return nil, err
	}
	return query, nil
}

// keep takes over a query for the statement's next call. It must be for the first row of values.
func (c *caller) keep(st *statement, query *exec.Query) {
	wait := handoverTime
	if st.repeats() {
		wait = preparedTime
	}
	c.handover.leave(statementKey{st, c.session}, query, wait)
}

// repeats reports whether the same query is likely to run again.
func (st *statement) repeats() bool { return st.prepared && st.parameters == 0 }

// describe fills in what st has and does, and returns its schemas. The result of
// a write has no columns, which is how JDBC tells it from a query.
func (c *caller) describe(ctx context.Context, st *statement) (_ *sqlpb.ActionCreatePreparedStatementResult, err error) {
	var d exec.Description
	// Most statements have no parameters, and their query serves the first run.
	query, unprepared := c.prepareAnew(ctx, st, nil)
	if unprepared == nil {
		d.Schema, d.Writes = query.Schema(), query.Writes()
		defer c.keep(st, query)
	} else {
		d, err = withRequest(ctx, c, st, func(request exec.Request) (exec.Description, error) { return c.engine.Describe(ctx, request) })
		if err != nil {
			return nil, err
		}
		if len(d.Parameters) == 0 {
			return nil, unprepared
		}
	}
	if st.writes, st.parameters = d.Writes, len(d.Parameters); d.Writes {
		d.Schema = types.Schema{}
	}
	result := &sqlpb.ActionCreatePreparedStatementResult{}
	if result.DatasetSchema, err = arrowio.EncodeSchema(st.resultSchema(d.Schema)); err != nil {
		return nil, err
	}
	result.ParameterSchema, err = arrowio.EncodeSchema(metadata.Parameters(d.Parameters))
	return result, err
}

// schemaOf returns the encoded schema of a statement's result, which may depend on the types of its values.
func (c *caller) schemaOf(ctx context.Context, st *statement) ([]byte, error) {
	if st.writes || st.values == nil || st.values.rows == 0 {
		result, err := c.describe(ctx, &statement{sql: st.sql, plan: st.plan, classic: st.classic})
		return result.GetDatasetSchema(), err
	}
	query, err := c.prepareFirst(ctx, st)
	if err != nil {
		return nil, err
	}
	defer c.keep(st, query)
	return arrowio.EncodeSchema(st.resultSchema(query.Schema()))
}

func (s *service) prepareSQL(ctx context.Context, request *sqlpb.ActionCreatePreparedStatementRequest) (proto.Message, error) {
	return s.createPrepared(ctx, request)
}

func (s *service) preparePlan(ctx context.Context, request *sqlpb.ActionCreatePreparedSubstraitPlanRequest) (proto.Message, error) {
	return s.createPrepared(ctx, request)
}

func (s *service) createPrepared(ctx context.Context, request proto.Message) (proto.Message, error) {
	st, err := s.statementOf(ctx, request)
	if err != nil {
		return nil, err
	}
	st.prepared = true
	return inSession(ctx, s, func(c *caller, ctx context.Context) (proto.Message, error) {
		result, err := c.describe(ctx, st)
		if err != nil {
			return nil, err
		}
		handle, err := s.prepared.add(connectionOf(ctx), st, st.bytes())
		result.PreparedStatementHandle = []byte(handle)
		return result, err
	})
}

func (s *service) closePrepared(_ context.Context, request *sqlpb.ActionClosePreparedStatementRequest) (proto.Message, error) {
	s.prepared.remove(string(request.GetPreparedStatementHandle()))
	return nil, nil
}

// update runs a statement that came in a DoPut, whose stream holds its values.
func (c *caller) update(ctx context.Context, command proto.Message, in *incoming) (int64, error) {
	st, err := c.statementOf(ctx, command)
	switch {
	case err != nil:
		return 0, err
	case st.prepared:
		return c.execute(ctx, st, in.next)
	}
	// Java's client waits for the count before it ends the stream.
	return c.executeOnce(ctx, st)
}

// execute runs a statement once for each row of values, as one write, and returns its count of rows.
func (c *caller) execute(ctx context.Context, st *statement, next func() (arrowio.Message, error)) (rows int64, err error) {
	reader, err := st.openValues(next)
	switch {
	case err != nil:
		return 0, err
	case reader == nil:
		return c.executeOnce(ctx, st)
	case !st.writes:
		return 0, fmt.Errorf("%w: a query with parameters was sent as an update; execute it as a query", types.ErrInvalidArgument)
	}
	defer c.handover.prune()
	err = c.withUpload(ctx, "upload of parameters", reader, nil, func(_ *cuda.Stream, values *catalog.Table) (err error) {
		rows, err = withRequest(ctx, c, st, func(request exec.Request) (int64, error) { return c.engine.ExecuteBatch(ctx, request, values) })
		return err
	})
	return rows, err
}

func (c *caller) executeOnce(ctx context.Context, st *statement) (int64, error) {
	query, err := c.prepare(ctx, st, nil)
	if err != nil {
		return 0, err
	}
	return c.executeQuery(ctx, query)
}

// executeQuery takes over a query, and runs it for its count.
func (c *caller) executeQuery(ctx context.Context, query *exec.Query) (int64, error) {
	defer c.handover.prune()
	defer query.Release()
	return query.Execute(ctx)
}

// openValues returns nil for a stream without columns, which is how clients bind nothing.
func (st *statement) openValues(next func() (arrowio.Message, error)) (*arrowio.Reader, error) {
	reader, err := arrowio.NewReader(next)
	if errors.Is(err, io.EOF) {
		return nil, st.checkValues(0)
	}
	if err != nil {
		return nil, err
	}
	if err := st.checkValues(len(reader.Schema().Fields)); err != nil {
		return nil, err
	}
	if st.parameters > 0 {
		return reader, nil
	}
	rows, err := countRows(reader)
	if err == nil && rows > 1 {
		err = fmt.Errorf("%w: %d rows of values for a statement without parameters", types.ErrInvalidArgument, rows)
	}
	return nil, err
}

func (st *statement) checkValues(n int) error {
	if n != st.parameters {
		return fmt.Errorf("%w: the statement has %d parameters, and %d values were bound", types.ErrInvalidArgument, st.parameters, n)
	}
	return nil
}
