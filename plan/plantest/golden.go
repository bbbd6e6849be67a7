package plantest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

var update = flag.Bool("update", false, "rewrite the golden plans")

// Golden compares text with testdata/NAME.golden, or writes it there under -update.
func Golden(tb testing.TB, name, text string) {
	tb.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		require.NoError(tb, os.WriteFile(path, []byte(text), 0o600))
	}
	want, err := os.ReadFile(filepath.Clean(path))
	require.NoError(tb, err)
	require.Equal(tb, string(want), text)
}

// Table is an ir.Table with no rows, whose dictionaries have a hundred keys.
type Table []types.Field

// Schema implements ir.Table.
func (t Table) Schema() types.Schema { return types.Schema{Fields: t} }

// Stored implements ir.Table.
func (t Table) Stored() []types.Field { return t.Schema().Fields }

// KeyCount implements ir.Table.
func (Table) KeyCount(int) (int, error) { return 100, nil }

// NumRows implements ir.Table.
func (Table) NumRows() int64 { return 0 }

// Statistics implements ir.Table.
func (Table) Statistics(int) (ir.Statistics, error) { return ir.Statistics{}, nil }

// Tables finds the tables of the golden plans: "t" has three integers, and
// "rich" has types that Substrait has no exact words for.
func Tables(name string) (ir.Table, error) {
	field := func(name string, t types.DataType) types.Field {
		return types.Field{Name: name, Type: t, Nullable: true}
	}
	i64, text := types.Of(types.Int64), types.Of(types.String)
	switch name {
	case "t":
		return Table{field("a", i64), field("b", i64), field("c", i64)}, nil
	case "rich":
		return Table{
			field("u", types.Of(types.Uint32)),
			field("d", types.DictionaryOf(types.Int8, text)),
			field("s", types.DataType{ID: types.String, Form: types.Large}),
			field("z", types.DataType{ID: types.TimestampMilliseconds, TimeZone: "Europe/Oslo"}),
			field("m", types.Decimal(types.Decimal32, 5, 2)),
			field("l", types.ListOf(types.Item(types.StructOf(field("x", i64), field("y", text))))),
		}, nil
	}
	return nil, fmt.Errorf("%w: no table %q", types.ErrInvalidArgument, name)
}
