package metadata

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/flight/flightsql"

	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
	"warpflight/plan/sql"
)

const labelPrefix = "ARROW:FLIGHT:SQL:"

// Labelled returns a copy of schema whose columns carry Flight SQL's metadata:
// that of their types, and the given keys and values.
func Labelled(schema types.Schema, pairs ...string) types.Schema {
	schema.Fields = slices.Clone(schema.Fields)
	for i, f := range schema.Fields {
		keys, values := []string{flightsql.TypeNameKey}, []string{sql.TypeName(f.Type)}
		add := func(key, value string) { keys, values = append(keys, key), append(values, value) }
		if f.Type.IsFixedPoint() {
			add(flightsql.PrecisionKey, strconv.Itoa(int(f.Type.Precision)))
			add(flightsql.ScaleKey, strconv.Itoa(int(f.Type.Scale)))
		}
		for pair := range slices.Chunk(pairs, 2) {
			add(pair[0], pair[1])
		}
		for j, key := range f.Metadata.Keys() {
			// A result that was uploaded again still has the labels that it left with.
			if !strings.HasPrefix(key, labelPrefix) || key == flightsql.PrecisionKey && HasLength(f) {
				add(key, f.Metadata.Values()[j])
			}
		}
		schema.Fields[i].Metadata = arrow.NewMetadata(keys, values)
	}
	return schema
}

// HasLength reports whether a column is a varchar(n).
func HasLength(f types.Field) bool {
	return f.Type.ID == types.String && f.Metadata.FindKey(flightsql.PrecisionKey) >= 0
}

// tableSchema has the columns that selecting all of a table gives.
func tableSchema(schemaName string, table catalog.Summary, classic bool) types.Schema {
	schema := types.Schema{Fields: exec.Decoded(table.Schema.Fields, classic), Metadata: table.Schema.Metadata}
	return Labelled(schema, flightsql.CatalogNameKey, sql.Database, flightsql.SchemaNameKey, schemaName, flightsql.TableNameKey, table.Name,
		flightsql.IsAutoIncrementKey, "0")
}

// Parameters declares a statement's parameters in types that JDBC binds
// rightly: it counts milliseconds whatever the unit. A client may bind other types.
func Parameters(inferred []types.Field) types.Schema {
	fields := exec.Decoded(inferred, true)
	for i := range fields {
		switch t := &fields[i].Type; {
		case inferred[i].Type.ID == types.Uint64: // JDBC binds no long to a decimal.
			*t = inferred[i].Type
		case t.IsTimestamp() && t.ID != types.TimestampDays:
			t.ID = types.TimestampMilliseconds
		case t.TimeOfDay:
			t.ID = types.DurationMilliseconds
		case t.ID == types.String:
			t.Form, t.Size = types.Plain, 0
		}
	}
	return Labelled(types.Schema{Fields: fields})
}
