package flight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/flight/internal/metadata"
	"warpflight/gpu/types"
	"warpflight/plan/sql"
)

// What an ingest asks for if the table is missing, and if it exists.
const (
	missingCreate = sqlpb.CommandStatementIngest_TableDefinitionOptions_TABLE_NOT_EXIST_OPTION_CREATE
	missingFail   = sqlpb.CommandStatementIngest_TableDefinitionOptions_TABLE_NOT_EXIST_OPTION_FAIL
	existsFail    = sqlpb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_FAIL
	existsAppend  = sqlpb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_APPEND
	existsReplace = sqlpb.CommandStatementIngest_TableDefinitionOptions_TABLE_EXISTS_OPTION_REPLACE
)

var ingestModes = map[sqlpb.CommandStatementIngest_TableDefinitionOptions_TableExistsOption]catalog.Mode{
	existsFail: catalog.Create, existsAppend: catalog.Append, existsReplace: catalog.Replace,
}

// ingest stores an upload as DoPut does. Appended rows whose columns differ from
// the table's are converted, as INSERT converts them.
func (c *caller) ingest(ctx context.Context, command *sqlpb.CommandStatementIngest, in *incoming) (rows int64, err error) {
	if options := command.GetOptions(); len(options) > 0 {
		return 0, fmt.Errorf("%w: the ingest options %.100q", types.ErrUnsupported, slices.Sorted(maps.Keys(options)))
	}
	tables, err := c.ingestTarget(ctx, command)
	if err != nil {
		return 0, err
	}
	name := command.GetTable()
	if err := c.engine.CheckHiding(c.within(exec.Request{}), tables, name); err != nil {
		return 0, err
	}
	mode, err := ingestMode(tables, name, command.GetTableDefinitionOptions())
	if err != nil {
		return 0, err
	}
	reader, err := in.batches()
	if err != nil {
		return 0, err
	}
	if len(reader.Schema().Fields) == 0 {
		return 0, fmt.Errorf("%w: a table needs at least one column", types.ErrInvalidArgument)
	}
	return c.storeOrInsert(ctx, tables, name, mode, reader)
}

// storeOrInsert stores an upload as it is, if it can.
func (c *caller) storeOrInsert(ctx context.Context, tables *catalog.Catalog, name string, mode catalog.Mode, reader *arrowio.Reader) (rows int64, err error) {
	if !needsInsert(tables, name, mode, reader.Schema()) {
		return c.store(ctx, tables, name, mode, reader)
	}
	err = c.withUpload(ctx, "upload to "+name, reader, nil, func(_ *cuda.Stream, input *catalog.Table) error {
		request := exec.Request{Into: name, Input: input}
		if tables != c.Tables {
			request.Temporary = tables
		}
		query, err := c.engine.Prepare(ctx, request)
		if err == nil {
			rows, err = c.executeQuery(ctx, query)
		}
		return err
	})
	return rows, err
}

// needsInsert reports whether rows of a schema must be converted or measured before a table takes them.
func needsInsert(tables *catalog.Catalog, name string, mode catalog.Mode, schema types.Schema) bool {
	if mode != catalog.Append && mode != catalog.Insert {
		return false
	}
	table, err := tables.Pin(name)
	defer table.Release()
	return err == nil &&
		(errors.Is(tables.Check(name, mode, schema), types.ErrTypeMismatch) || slices.ContainsFunc(table.Schema().Fields, metadata.HasLength))
}

// ingestTarget returns the tables among which the command's table belongs.
func (c *caller) ingestTarget(ctx context.Context, command *sqlpb.CommandStatementIngest) (*catalog.Catalog, error) {
	switch name, schema := command.GetCatalog(), command.GetSchema(); {
	case name != "" && name != sql.Database:
		return nil, fmt.Errorf("%w: catalog %.100q; the only one is %s", errGone, name, sql.Database)
	case schema == sql.TemporarySchema, schema == "" && command.GetTemporary():
		err := c.openSession(ctx)
		return c.temporary(), err
	case command.GetTemporary():
		return nil, fmt.Errorf("%w: a temporary table is in the schema %s, not %.100q", types.ErrInvalidArgument, sql.TemporarySchema, schema)
	case schema != "" && schema != sql.PublicSchema:
		return nil, fmt.Errorf("%w: schema %.100q; tables go in %s or %s", errGone, schema, sql.PublicSchema, sql.TemporarySchema)
	}
	return c.Tables, nil
}

func ingestMode(tables *catalog.Catalog, name string, options *sqlpb.CommandStatementIngest_TableDefinitionOptions) (catalog.Mode, error) {
	mode, known := ingestModes[options.GetIfExists()]
	switch missing := options.GetIfNotExist(); {
	case !known || missing != missingCreate && missing != missingFail:
		return 0, fmt.Errorf("%w: an ingest must say what to do if the table exists, and if it does not", types.ErrInvalidArgument)
	case missing == missingCreate:
		return mode, nil
	case mode == catalog.Append:
		return catalog.Insert, nil
	}
	table, err := tables.Pin(name)
	table.Release()
	if err == nil && mode == catalog.Create {
		err = fmt.Errorf("%w: %q", catalog.ErrExists, name)
	}
	return mode, err
}
