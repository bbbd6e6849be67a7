// Package metadata answers Flight SQL's questions about the server: its
// catalogs, schemas, tables, keys, types and SQL features.
//
// An answer is a few Arrow batches in host memory, left to the collector. The
// package reads no rows, and knows nothing of calls or sessions.
package metadata

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/flight/flightsql/schema_ref"
	pb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"google.golang.org/protobuf/proto"

	"warpflight/exec/catalog"
	"warpflight/plan/sql"
)

// Tables are those that a caller sees. Temporary may be nil.
type Tables struct {
	Public, Temporary *catalog.Catalog
	// Classic is that of the caller's exec.Request.
	Classic bool
}

// SchemaOf returns the schema of a command's answer, or nil if it is no metadata command.
func SchemaOf(command proto.Message) *arrow.Schema {
	switch m := command.(type) {
	case *pb.CommandGetCatalogs:
		return schema_ref.Catalogs
	case *pb.CommandGetDbSchemas:
		return schema_ref.DBSchemas
	case *pb.CommandGetTables:
		if m.GetIncludeSchema() {
			return schema_ref.TablesWithIncludedSchema
		}
		return schema_ref.Tables
	case *pb.CommandGetTableTypes:
		return schema_ref.TableTypes
	case *pb.CommandGetPrimaryKeys:
		return schema_ref.PrimaryKeys
	case *pb.CommandGetImportedKeys, *pb.CommandGetExportedKeys, *pb.CommandGetCrossReference:
		return schema_ref.ImportedExportedKeysAndCrossReference
	case *pb.CommandGetXdbcTypeInfo:
		return schema_ref.XdbcTypeInfo
	case *pb.CommandGetSqlInfo:
		return schema_ref.SqlInfo
	}
	return nil
}

// Answer takes a command that has a schema. Tables have no keys, so the answers about keys have no rows.
func Answer(command proto.Message, tables Tables) (_ []arrow.Record, err error) {
	out := &answer{builder: array.NewRecordBuilder(memory.DefaultAllocator, SchemaOf(command))}
	switch m := command.(type) {
	case *pb.CommandGetCatalogs:
		out.add(sql.Database)
	case *pb.CommandGetDbSchemas:
		err = out.schemas(m)
	case *pb.CommandGetTables:
		err = out.tables(m, tables)
	case *pb.CommandGetTableTypes:
		for _, kind := range []string{temporaryTable, systemTable, storedTable} {
			out.add(kind)
		}
	case *pb.CommandGetXdbcTypeInfo:
		out.types(m)
	case *pb.CommandGetSqlInfo:
		out.sqlInfo(m)
	}
	out.flush()
	return out.batches, err
}

// batchBytes keeps a batch within the 4 MiB that gRPC's clients accept.
const batchBytes = 2 << 20

// answer collects rows.
type answer struct {
	builder *array.RecordBuilder
	bytes   int // of the text in builder
	batches []arrow.Record
}

func (a *answer) add(row ...any) {
	for i, value := range row {
		a.append(a.builder.Field(i), value)
	}
	if a.bytes >= batchBytes {
		a.flush()
	}
}

func (a *answer) flush() {
	if a.builder.Field(0).Len() > 0 {
		a.batches, a.bytes = append(a.batches, a.builder.NewRecord()), 0
	}
}

// noConversions is the empty map from a type to those that CONVERT makes of it.
type noConversions struct{}

func (a *answer) append(to array.Builder, value any) {
	if union, ok := to.(*array.DenseUnionBuilder); ok {
		member := memberOf(value)
		union.Append(member)
		to = union.Child(int(member))
	}
	switch v := value.(type) {
	case nil:
		to.AppendNull()
	case string:
		to.(*array.StringBuilder).Append(v)
		a.bytes += len(v)
	case []byte:
		to.(*array.BinaryBuilder).Append(v)
		a.bytes += len(v)
	case bool:
		to.(*array.BooleanBuilder).Append(v)
	case int32:
		to.(*array.Int32Builder).Append(v)
	case uint32:
		to.(*array.Uint32Builder).Append(v)
	case int64:
		to.(*array.Int64Builder).Append(v)
	case []string:
		list := to.(*array.ListBuilder)
		list.Append(true)
		list.ValueBuilder().(*array.StringBuilder).AppendValues(v, nil)
	case noConversions:
		to.(*array.MapBuilder).Append(true)
	default:
		panic(fmt.Sprintf("no column holds a %T", value))
	}
}

// memberOf returns the member of SqlInfo's union that holds value.
func memberOf(value any) arrow.UnionTypeCode {
	switch value.(type) {
	case string:
		return 0
	case bool:
		return 1
	case int64:
		return 2
	case int32:
		return 3
	case []string:
		return 4
	}
	return 5
}
