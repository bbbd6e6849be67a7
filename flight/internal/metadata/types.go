package metadata

import (
	"math"

	pb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"

	"warpflight/gpu/types"
	"warpflight/plan/sql"
)

// sqlTypes are those that CREATE TABLE takes, by their codes and then closest match first.
var sqlTypes = []struct {
	code pb.XdbcDataType
	typ  types.DataType
	// size is the most digits, bytes or characters.
	size int32
	// prefix starts a quoted literal.
	prefix string
}{
	{pb.XdbcDataType_XDBC_BIT, types.Of(types.Bool8), 1, ""},
	{pb.XdbcDataType_XDBC_BIGINT, types.Of(types.Int64), 19, ""},
	{pb.XdbcDataType_XDBC_VARBINARY, types.Binary(), math.MaxInt32, `'\x`},
	{pb.XdbcDataType_XDBC_DECIMAL, types.Of(types.Decimal128), 38, ""},
	{pb.XdbcDataType_XDBC_INTEGER, types.Of(types.Int32), 10, ""},
	{pb.XdbcDataType_XDBC_SMALLINT, types.Of(types.Int16), 5, ""},
	{pb.XdbcDataType_XDBC_REAL, types.Of(types.Float32), 9, ""},
	{pb.XdbcDataType_XDBC_DOUBLE, types.Of(types.Float64), 17, ""},
	{pb.XdbcDataType_XDBC_INTERVAL, types.Of(types.DurationMicroseconds), 32, "INTERVAL '"},
	{pb.XdbcDataType_XDBC_VARCHAR, types.Of(types.String), math.MaxInt32, "'"},
	{pb.XdbcDataType_XDBC_DATE, types.Of(types.TimestampDays), 10, "DATE '"},
	{pb.XdbcDataType_XDBC_TIME, types.DataType{ID: types.DurationMicroseconds, TimeOfDay: true}, 15, "TIME '"},
	{pb.XdbcDataType_XDBC_TIMESTAMP, types.Of(types.TimestampMicroseconds), 26, "TIMESTAMP '"},
	{pb.XdbcDataType_XDBC_TIMESTAMP, types.DataType{ID: types.TimestampMicroseconds, TimeZone: "UTC"}, 32, "TIMESTAMPTZ '"},
}

func (a *answer) types(command *pb.CommandGetXdbcTypeInfo) {
	for _, row := range sqlTypes {
		t, code := row.typ, int32(row.code)
		if command.DataType != nil && command.GetDataType() != code {
			continue
		}
		var prefix, suffix, parameters, unsigned, minScale, maxScale, subcode, radix any
		general, searchable, text := code, pb.Searchable_SEARCHABLE_BASIC, t.IsText()
		if row.prefix != "" {
			prefix, suffix = row.prefix, "'"
		}
		if t.IsNumericNotBool() || t.IsFixedPoint() {
			unsigned, radix = false, int32(10)
		}
		switch {
		case text:
			searchable = pb.Searchable_SEARCHABLE_FULL
		case t.IsFixedPoint():
			parameters, minScale, maxScale = []string{"precision", "scale"}, int32(0), row.size
		case row.code >= pb.XdbcDataType_XDBC_DATE: // The subcodes count from 1 as these codes do.
			general, subcode = int32(pb.XdbcDataType_XDBC_DATETIME), int32(row.code-pb.XdbcDataType_XDBC_DATE)+1
		}
		name := sql.TypeName(t)
		a.add(name, code, row.size, prefix, suffix, parameters, int32(pb.Nullable_NULLABILITY_NULLABLE), text, int32(searchable),
			unsigned, false, false, name, minScale, maxScale, general, subcode, radix, nil)
	}
}
