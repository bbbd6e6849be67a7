package pipeline_test

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// claim is an expression and what Go says that it gives on a row, as gputest reads it.
type claim struct {
	e    expr.Expr
	want func(row int) any
}

// input is a column and its values. Some rows are null, where the value means nothing.
type input[T any] struct {
	expr.Expr
	at []T
}

func draw[T any](b *bench, t types.DataType, next func() T) input[T] {
	v, values := gputest.Values{Type: t, Rows: make([]any, b.rows)}, make([]T, b.rows)
	for i := range values {
		if values[i] = next(); b.rng.IntN(16) > 0 {
			v.Rows[i] = values[i]
		}
	}
	return input[T]{b.add(v), values}
}

func (b *bench) word(most int, pieces ...string) string {
	var s strings.Builder
	for range b.rng.IntN(most + 1) {
		s.WriteString(gputest.Pick(b.rng, pieces...))
	}
	return s.String()
}

func (b *bench) words(most int, pieces ...string) input[string] {
	return draw(b, typeNamed("string"), func() string { return b.word(most, pieces...) })
}

func (b *bench) integers(name string, low, high int64) input[int64] {
	return draw(b, typeNamed(name), func() int64 { return low + b.rng.Int64N(high-low+1) })
}

// expect checks expressions that are null wherever a column that they read is.
func (b *bench) expect(claims ...claim) {
	b.Helper()
	var p pipeline.Pipeline
	for _, c := range claims {
		p.Outputs = append(p.Outputs, c.e)
	}
	got, err := b.run(p, b.upload(b.inputs...), b.rows)
	require.NoError(b, err)
	for i, c := range claims {
		for row, value := range got[i].Rows {
			read, want := []any{}, any(nil)
			complete := true
			for _, j := range expr.Columns(c.e) {
				read, complete = append(read, b.inputs[j].Rows[row]), complete && b.inputs[j].Rows[row] != nil
			}
			if complete {
				want = c.want(row)
			}
			if n, ok := want.(int); ok {
				want = int64(n)
			}
			if !reflect.DeepEqual(want, value) && !near(want, value) {
				b.Errorf("%s of %s: want %#v, got %#v", c.e, fmt.Sprintf("%#v", read), want, value)
				break
			}
		}
	}
}

func list(items []string) []any {
	values := []any{}
	for _, item := range items {
		values = append(values, item)
	}
	return values
}
