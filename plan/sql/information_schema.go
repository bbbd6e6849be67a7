package sql

import (
	"maps"
	"math"
	"slices"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// The views whose rows come from Options.Live.
const (
	RunningQueries = "running_queries"
	TableMemory    = "table_memory"
)

// informationTables has the columns of each view. Those that end in # are integers, in ## bigints, and the others text.
var informationTables = map[string]string{
	"schemata": "catalog_name schema_name",
	"tables":   "table_catalog table_schema table_name table_type",
	"columns": "table_catalog table_schema table_name column_name ordinal_position# column_default is_nullable data_type " +
		"character_maximum_length# numeric_precision# numeric_precision_radix# numeric_scale# datetime_precision# arrow_type",
	"views":             "table_catalog table_schema table_name view_definition",
	"table_constraints": "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name constraint_type",
	"key_column_usage":  "constraint_catalog constraint_schema constraint_name table_catalog table_schema table_name column_name ordinal_position#",
	RunningQueries:      "id## state elapsed_ms## device_bytes## peak_device_bytes## restarts## query",
	TableMemory:         "table_schema table_name row_count## chunks## device_bytes## host_bytes## scratch_bytes## file_bytes##",
}

// InformationTables describes the views of information_schema, in the order of their names.
func InformationTables() []Listing {
	return ir.Each(slices.Sorted(maps.Keys(informationTables)), func(name string) Listing {
		return Listing{Name{InformationSchema, name}, informationFields(name)}
	})
}

func informationFields(table string) []types.Field {
	return ir.Each(strings.Fields(informationTables[table]), func(column string) types.Field {
		if name, ok := strings.CutSuffix(column, "##"); ok {
			return types.Field{Name: name, Type: types.Of(types.Int64), Nullable: true}
		}
		if name, ok := strings.CutSuffix(column, "#"); ok {
			return types.Field{Name: name, Type: int32Type, Nullable: true}
		}
		return types.Field{Name: column, Type: textType, Nullable: true}
	})
}

var tableTypes = map[string]string{PublicSchema: "BASE TABLE", TemporarySchema: "LOCAL TEMPORARY", InformationSchema: "VIEW"}

func (b *binder) informationTable(name string) ir.Rel {
	if name = strings.ToLower(name); informationTables[name] == "" {
		invalid("%s has no table %.200q%s", InformationSchema, name, suggest(name, slices.Sorted(maps.Keys(informationTables))))
	}
	b.Statement.Volatile = true
	var rows [][]expr.Expr
	if name == "schemata" {
		rows = ir.Each(slices.Sorted(maps.Keys(tableTypes)), func(schema string) []expr.Expr { return texts(Database, schema) })
	}
	if (name == RunningQueries || name == TableMemory) && b.Live != nil {
		rows = ir.Each(b.Live(name), func(row []any) []expr.Expr { return ir.Each(row, liveValue) })
	}
	for _, t := range append(b.catalog.List(), InformationTables()...) {
		if name == "tables" {
			rows = append(rows, texts(Database, t.Schema, t.Table, tableTypes[t.Schema]))
		}
		for i := 0; i < len(t.Fields) && name == "columns"; i++ {
			rows = append(rows, append(texts(Database, t.Schema, t.Table), describeColumn(t.Fields[i], i)...))
		}
	}
	return b.table(informationFields(name), rows)
}

func liveValue(v any) expr.Expr {
	if n, ok := v.(int64); ok {
		return expr.Int64(n)
	}
	return textLiteral(v.(string))
}

func texts(values ...string) []expr.Expr {
	return ir.Each(values, func(text string) expr.Expr { return textLiteral(text) })
}

func describeColumn(f types.Field, position int) []expr.Expr {
	none := expr.Null(int32Type)
	length, precision, radix, scale, timePrecision := none, none, none, none, none
	switch t := expr.ValueType(f.Type); {
	case t.IsFixedPoint():
		precision, radix, scale = expr.Int32(t.Precision), expr.Int32(10), expr.Int32(t.Scale)
	case t.IsFloatingPoint():
		precision, radix = expr.Int32(map[types.ID]int32{types.Float32: 24, types.Float64: 53}[t.ID]), expr.Int32(2)
	case t.IsInteger():
		precision, radix, scale = expr.Int32(int32(8*t.Width())), expr.Int32(2), expr.Int32(0)
	case t.IsDate():
		timePrecision = expr.Int32(0)
	case t.IsChrono():
		timePrecision = expr.Int32(int32(max(0, 9-math.Round(math.Log10(expr.Unit(t))))))
	}
	name := TypeName(f.Type)
	if n := build.LengthOf(f); n > 0 {
		name, length = "character varying", expr.Int32(n)
	}
	return []expr.Expr{
		textLiteral(f.Name), expr.Int32(int32(position + 1)), expr.Null(textType), textLiteral(map[bool]string{true: "YES", false: "NO"}[f.Nullable]),
		textLiteral(name), length, precision, radix, scale, timePrecision, textLiteral(f.Type.String()),
	}
}
