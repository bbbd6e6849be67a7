package parquetio

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

var (
	required = parquet.Repetitions.Required
	optional = parquet.Repetitions.Optional
	repeated = parquet.Repetitions.Repeated
)

func number(name string, r parquet.Repetition) schema.Node { return schema.NewInt32Node(name, r, -1) }

func group(name string, r parquet.Repetition, child schema.Node) *schema.GroupNode {
	return schema.MustGroup(schema.NewGroupNode(name, r, schema.FieldList{child}, -1))
}

func list(name string, r parquet.Repetition, child schema.Node) schema.Node {
	return schema.MustGroup(schema.NewGroupNodeLogical(name, r, schema.FieldList{child}, schema.NewListLogicalType(), -1))
}

// write returns a file whose one leaf has the values 1, 2 and 3 at the given levels.
func write(t *testing.T, field schema.Node, def, rep []int16) []byte {
	t.Helper()
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, group("root", required, field))
	rowGroup, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	leaf, err := rowGroup.NextColumn()
	require.NoError(t, err)
	_, err = leaf.(*file.Int32ColumnChunkWriter).WriteBatch([]int32{1, 2, 3}, def, rep)
	require.NoError(t, errors.Join(err, leaf.Close(), rowGroup.Close(), w.Close()))
	return out.Bytes()
}

func readJSON(content []byte) (string, error) {
	r, err := Open(bytes.NewReader(content))
	if err != nil {
		return "", err
	}
	var text []byte
	err = r.Each(func(record arrow.Record) (err error) {
		if err = column.Validate(record); err == nil && record.NumCols() > 0 {
			text, err = json.Marshal(record.Column(0))
		}
		return err
	})
	return string(text), err
}

// Hive, Avro, Thrift and early Spark wrote these; pyarrow writes only the first.
func TestFormsOfLists(t *testing.T) {
	rep := []int16{0, 1, 0, 0, 0}
	for name, c := range map[string]struct {
		field    schema.Node
		def, rep []int16
		want     string
	}{
		"three levels": {
			list("l", optional, group("list", repeated, number("element", optional))),
			[]int16{3, 2, 0, 1, 3, 3}, []int16{0, 1, 0, 0, 0, 1}, `[[1,null],null,[],[2,3]]`,
		},
		"two levels":    {list("l", optional, number("array", repeated)), []int16{2, 2, 0, 1, 2}, rep, `[[1,2],null,[],[3]]`},
		"no annotation": {number("l", repeated), []int16{1, 1, 0, 0, 1}, rep, `[[1,2],[],[],[3]]`},
		"tuples": {
			list("l", optional, group("l_tuple", repeated, number("x", required))),
			[]int16{2, 2, 0, 1, 2}, rep, `[[{"x":1},{"x":2}],null,[],[{"x":3}]]`,
		},
		"two levels twice": {
			list("l", required, list("array", repeated, number("array", repeated))),
			[]int16{2, 2, 1, 0, 2}, []int16{0, 2, 1, 0, 0}, `[[[1,2],[]],[],[[3]]]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readJSON(write(t, c.field, c.def, c.rep))
			require.NoError(t, err)
			require.JSONEq(t, c.want, got)
		})
	}
}

func TestDamageGivesAnErrorOfAKnownKind(t *testing.T) {
	good := write(t, list("l", optional, number("array", repeated)), []int16{2, 2, 0, 1, 2}, []int16{0, 1, 0, 0, 0})
	rng, refused := rand.New(rand.NewPCG(3, 4)), 0
	const trials = 3000
	for range trials {
		content := slices.Clone(good)
		content[rng.IntN(len(content))] = byte(rng.Uint32())
		if _, err := readJSON(content); err != nil {
			refused++
			kinds := []error{types.ErrInvalidArgument, types.ErrUnsupported, types.ErrOverflow}
			require.True(t, slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), err)
		}
	}
	require.Greater(t, refused, trials/4)
}
