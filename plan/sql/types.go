package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	maxDigits = 38
	// freeScale is the scale of a numeric that has no precision.
	freeScale = 18
)

var (
	booleanType   = types.Of(types.Bool8)
	int32Type     = types.Of(types.Int32)
	int64Type     = types.Of(types.Int64)
	realType      = types.Of(types.Float32)
	float64Type   = types.Of(types.Float64)
	textType      = types.Of(types.String)
	dateType      = types.Of(types.TimestampDays)
	timestampType = types.Of(types.TimestampMicroseconds)
	instantType   = types.DataType{ID: types.TimestampMicroseconds, TimeZone: "UTC"}
	timeType      = types.DataType{ID: types.DurationMicroseconds, TimeOfDay: true}
	durationType  = types.Of(types.DurationMicroseconds)

	freeNumericType = decimalType(maxDigits, freeScale)
)

func decimalType(precision, scale int32) types.DataType {
	return types.Decimal(types.Decimal128, precision, scale)
}

// valueType is the type of e, or of its keys if it is a dictionary.
func valueType[E expr.Expr](e E) types.DataType { return expr.ValueType(e.Type()) }

// namedTypes has the types by the names that the parser gives them. It turns bigint into int8, for one.
var namedTypes = map[string]types.DataType{
	"bool": booleanType, "tinyint": types.Of(types.Int8), "int2": types.Of(types.Int16), "int4": int32Type, "int8": int64Type,
	"utinyint": types.Of(types.Uint8), "usmallint": types.Of(types.Uint16), "uinteger": types.Of(types.Uint32), "ubigint": types.Of(types.Uint64),
	"float4": realType, "float8": float64Type, "double": float64Type, "numeric": freeNumericType,
	"text": textType, "varchar": textType, "bpchar": textType, "name": textType, "bytea": types.Binary(),
	"date": dateType, "time": timeType, "timestamp": timestampType, "timestamptz": instantType, "interval": durationType,
}

// declared is a type as SQL writes it.
type declared struct {
	types.DataType
	name string
	// free marks a numeric with no precision.
	free bool
	// length bounds the characters of a string, unless it is 0.
	length int32
	// fields has the units that an interval names, or is 0.
	fields int32
}

func (b *binder) typeOf(n *pg.TypeName) declared {
	before := b.place
	b.place = max(n.GetLocation(), nowhere)
	only(n, "names", "typmods", "typemod", "array_bounds")
	d := declared{name: builtIn(n.GetNames())}
	var known bool
	if d.DataType, known = namedTypes[d.name]; !known {
		spelled := append(slices.Sorted(maps.Keys(namedTypes)), "boolean", "smallint", "integer", "bigint", "real", "decimal")
		unsupported("the type %.200q%s", d.name, suggest(d.name, spelled))
	}
	d.modify(ir.Each(n.GetTypmods(), func(modifier *pg.Node) int32 {
		if modifier.GetAConst().GetIval() == nil {
			invalid("the modifiers of a type are integers")
		}
		return modifier.GetAConst().GetIval().GetIval()
	}))
	if len(n.GetArrayBounds()) > types.MaxDepth {
		unsupported("an array of more than %d dimensions", types.MaxDepth)
	}
	for range n.GetArrayBounds() { // As in PostgreSQL, a bound is only a comment.
		if d.length > 0 {
			unsupported("an array of strings with a length")
		}
		d = declared{DataType: types.ListOf(types.Item(d.DataType)), name: d.name}
	}
	b.place = before
	return d
}

func (d *declared) modify(modifiers []int32) {
	switch n := len(modifiers); {
	case n == 0:
		d.free = d.name == "numeric"
	case d.name == "numeric" && n <= 2:
		if d.DataType = decimalType(modifiers[0], append(modifiers, 0)[1]); d.Precision < 1 || d.Precision > maxDigits || d.Scale < 0 || d.Scale > d.Precision {
			unsupported("numeric(%d,%d); the precision is 1 to %d, and the scale 0 to the precision", d.Precision, d.Scale, maxDigits)
		}
	case (d.name == "varchar" || d.name == "bpchar") && n == 1 && modifiers[0] > 0:
		d.length = modifiers[0]
	case d.name == "interval" && n == 1:
		if d.fields = modifiers[0]; d.fields&^(yearField|monthField) == 0 {
			d.DataType = types.MonthInterval()
		}
	case strings.HasPrefix(d.name, "time") && n == 1 && slices.Contains([]int32{0, 3, 6, 9}, modifiers[0]):
		d.ID = types.ID(int32(d.ID) - 2 + modifiers[0]/3) // The units are in order, and d has microseconds.
	case strings.HasPrefix(d.name, "time"):
		unsupported("%s with a precision other than 0, 3, 6 or 9", d.name)
	default:
		unsupported("the type %s with these modifiers", d.name)
	}
}

var typeNames = map[types.ID]string{
	types.Empty: "unknown", types.Bool8: "boolean", types.Int8: "tinyint", types.Int16: "smallint", types.Int32: "integer", types.Int64: "bigint",
	types.Uint8: "utinyint", types.Uint16: "usmallint", types.Uint32: "uinteger", types.Uint64: "ubigint",
	types.Float32: "real", types.Float64: "double precision", types.String: "text", types.Struct: "record",
}

// TypeName returns SQL's name for a type, without its precision. A dictionary has that of its keys.
func TypeName(t types.DataType) string {
	switch t = expr.ValueType(t); {
	case t.ID == types.List:
		return fmt.Sprintf("%s[]", TypeName(t.Elem()))
	case t.Binary:
		return "bytea"
	case t.IsFixedPoint():
		return "numeric"
	case t.IsDate():
		return "date"
	case t.IsInterval():
		return "interval"
	case t.TimeOfDay:
		return "time without time zone"
	case t.TimeZone != "":
		return "timestamp with time zone"
	case t.IsTimestamp():
		return "timestamp without time zone"
	}
	return typeNames[t.ID]
}
