package exec_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

var (
	table = Read("t")

	int64s, texts = gputest.Type("int64"), gputest.Type("string")
)

// world is an engine with one table, "t".
type world struct {
	*testing.T
	s       *cuda.Stream
	rng     *rand.Rand
	tables  catalog.Catalog
	options exec.Options
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, s: cudatest.Stream(t), rng: gputest.Rand(t)}
	t.Cleanup(w.tables.Close)
	return w
}

// store makes "t" of the columns, in awkward chunks of up to most rows. Each
// chunk of a dictionary has keys of its own.
func (w *world) store(most int, columns ...gputest.Values) {
	w.Helper()
	w.storeAs(Names(len(columns)), most, columns...)
}

func (w *world) storeAs(names []string, most int, columns ...gputest.Values) {
	w.Helper()
	var schema types.Schema
	for i, c := range columns {
		schema.Fields = append(schema.Fields, types.Field{Name: names[i], Type: c.Type, Nullable: true})
	}
	layout := gputest.Layout{Rand: w.rng, Sliced: true, Junk: true, MessyKeys: true}
	var chunks []*column.Table
	for rows := ir.Positions(len(columns[0].Rows)); len(rows) > 0; {
		n := len(rows)
		if most < len(columns[0].Rows) {
			n = min(n, 1+w.rng.IntN(most))
		}
		piece := take(columns, rows[:n])
		for i, c := range piece {
			if c.Type.IsDictionary() && c.Keys == nil {
				piece[i].Keys = append([]any{}, gputest.Equality{}.SortedKeys(c.Type.Elem(), c.Rows)...)
			}
		}
		chunks = append(chunks, layout.Table(w.T, w.s, piece...).Retain())
		rows = rows[n:]
	}
	require.NoError(w, w.s.Sync())
	stored := catalog.NewTable(schema, chunks...)
	defer stored.Release()
	require.NoError(w, w.tables.Put(w.Context(), "t", catalog.Replace, stored))
}

func take(columns []gputest.Values, rows []int) []gputest.Values {
	out := make([]gputest.Values, len(columns))
	for i, c := range columns {
		out[i] = c.Take(rows)
	}
	return out
}

func (w *world) engine() *exec.Engine { return exec.New(w.s.Device(), &w.tables, w.options) }

// prepare returns a query that lasts until the test ends.
func (w *world) prepare(plan []byte) *exec.Query {
	w.Helper()
	q, err := w.engine().Prepare(w.Context(), exec.Request{Plan: plan})
	require.NoError(w, err)
	w.Cleanup(q.Release)
	return q
}

// drain runs a query and shows each chunk to visit.
func drain(ctx context.Context, q *exec.Query, visit func(*exec.Result, *column.Table)) (err error) {
	result, err := q.Run(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	for {
		chunk, err := result.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(result, chunk)
		chunk.Release()
	}
}

// run returns the result of a plan whose root has that many names. A
// dictionary's Keys are those of every chunk, or nil if they differ.
func (w *world) run(root Rel, names int) []gputest.Values {
	w.Helper()
	q := w.prepare(Plan(root, Names(names)...))
	fields := q.Schema().Fields
	out := make([]gputest.Values, len(fields))
	for i, f := range fields {
		out[i] = gputest.Values{Type: f.Type, Rows: []any{}}
	}
	require.NoError(w, drain(w.Context(), q, func(result *exec.Result, chunk *column.Table) {
		require.Positive(w, chunk.NumRows())
		for i, values := range gputest.ReadTable(w.T, result.Stream(), chunk) {
			require.True(w, fields[i].Identical(chunk.Schema().Fields[i]), "announced %+v, streamed %+v", fields[i], chunk.Schema().Fields[i])
			if len(out[i].Rows) == 0 {
				out[i].Keys = values.Keys
			} else if fmt.Sprint(out[i].Keys) != fmt.Sprint(values.Keys) {
				out[i].Keys = nil
			}
			out[i].Rows = append(out[i].Rows, values.Rows...)
		}
	}))
	return out
}

// expect checks a result, column by column and bit for bit.
func (w *world) expect(root Rel, want ...gputest.Values) {
	w.Helper()
	names := 0
	for _, c := range want {
		names += 1 + structFields(c.Type)
	}
	got := w.run(root, names)
	require.Len(w, got, len(want))
	for i := range want {
		gputest.RequireSame(w.T, want[i], got[i])
	}
}

// structFields counts the names that the inside of a type needs.
func structFields(t types.DataType) (n int) {
	for _, f := range t.Fields {
		if n += structFields(f.Type); t.ID == types.Struct {
			n++
		}
	}
	return n
}

// failure returns the error that ends a run.
func (w *world) failure(root Rel, names int) error {
	w.Helper()
	return drain(w.Context(), w.prepare(Plan(root, Names(names)...)), func(*exec.Result, *column.Table) {})
}

func ints(rows ...any) gputest.Values { return gputest.Col(int64s, rows...) }

func numbered(rows []int) gputest.Values {
	values := make([]any, len(rows))
	for i, row := range rows {
		values[i] = row
	}
	return ints(values...)
}
