package gpu_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// call runs an operator. It returns what releases the result.
type call func(ctx context.Context, s *gpu.Stream) (release func(), err error)

func owned[T interface{ Release() }](result T, err error) (func(), error) { return result.Release, err }

func counted(_ int32, err error) (func(), error) { return func() {}, err }

func several(columns []*gpu.Column, err error) (func(), error) {
	return func() { column.ReleaseAll(columns) }, err
}

// hashingCalls are the operators whose path depends on the hashing thresholds.
func (r rig) hashingCalls(n int) map[string]call {
	g := gputest.Generator{Rand: r.rng, Distribution: gputest.Pairs, Nulls: 0.1}
	keys := r.tableOf(g.Column(types.Binary(), n))
	g.Distribution = gputest.Runs
	runs := r.tableOf(g.Column(int64Type, n))
	return map[string]call{
		"Distinct": func(ctx context.Context, s *gpu.Stream) (func(), error) {
			return owned(gpu.Distinct(ctx, s, keys, []int{0}, gpu.DistinctOptions{Keep: types.KeepNone, Nulls: types.NullsUnequal}))
		},
		"StableDistinct": func(ctx context.Context, s *gpu.Stream) (func(), error) {
			return owned(gpu.StableDistinct(ctx, s, runs, []int{0}, gpu.DistinctOptions{Keep: types.KeepLast}))
		},
		"Encode": func(ctx context.Context, s *gpu.Stream) (func(), error) {
			return owned(gpu.Encode(ctx, s, keys.Column(0), types.Int32))
		},
	}
}

func (r rig) everyCall() map[string]call {
	const n = 200
	type ctx = context.Context
	g := gputest.Generator{Rand: r.rng, Distribution: gputest.Pairs, Nulls: 0.2}
	table := r.tableOf(g.Table(gputest.Types("float64", "string", "dictionary<string>", "list<struct<a:int8,s:string>>", "bool"), n)...)
	other := r.tableOf(g.Table([]types.DataType{float64Type, stringType, table.Column(2).Type(), table.Column(3).Type(), boolType}, 9)...)
	floats, d, lists, mask := table.Column(0), table.Column(2), table.Column(3), table.Column(4)
	keys, first, rows := r.tableFrom(floats), []int{0}, r.upload(rowNumbers(n))
	words, offsets := r.upload(gputest.Col(stringType, "", "a", "b")), r.upload(gputest.Col(int32Type, 0, 2, 5))
	pairs := r.pairs(g.Column(stringType, n), 0)
	scalar, err := gpu.NewScalar(r.s, "x")
	require.NoError(r, err)
	r.Cleanup(scalar.Release)
	none, allNull := gpu.DistinctOptions{Keep: types.KeepNone, NaNs: types.NaNsUnequal}, gpu.Mask(types.AllNull)

	calls := r.hashingCalls(n)
	for name, c := range map[string]call{
		"ApplyBooleanMask": func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.ApplyBooleanMask(c, s, table, mask)) },
		"DropNulls":        func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.DropNulls(c, s, table, []int{0, 1})) },
		"DropNaNs":         func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.DropNaNs(c, s, table, first)) },
		"Unique": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.Unique(c, s, table, first, types.KeepNone, types.NullsUnequal))
		},
		"UniqueMask": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.UniqueMask(c, s, keys, types.KeepLast, types.NullsEqual))
		},
		"DistinctIndices": func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.DistinctIndices(c, s, keys, none)) },
		"DistinctMask":    func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.DistinctMask(c, s, keys, none)) },
		"UniqueCount": func(c ctx, s *gpu.Stream) (func(), error) {
			return counted(gpu.UniqueCount(c, s, keys, types.NullsUnequal))
		},
		"DistinctCount": func(c ctx, s *gpu.Stream) (func(), error) {
			return counted(gpu.DistinctCount(c, s, keys, types.NullsUnequal))
		},
		"UniqueCountColumn": func(c ctx, s *gpu.Stream) (func(), error) {
			return counted(gpu.UniqueCountColumn(c, s, floats, types.ExcludeNulls, types.NaNIsNull))
		},
		"DistinctCountColumn": func(c ctx, s *gpu.Stream) (func(), error) {
			return counted(gpu.DistinctCountColumn(c, s, floats, types.ExcludeNulls, types.NaNIsNull))
		},
		"Decode":           func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.Decode(c, s, d)) },
		"AddKeys":          func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.AddKeys(c, s, d, words)) },
		"RemoveKeys":       func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.RemoveKeys(c, s, d, words)) },
		"SetKeys":          func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.SetKeys(c, s, d, words)) },
		"RemoveUnusedKeys": func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.RemoveUnusedKeys(c, s, d)) },
		"SortedKeys":       func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.SortedKeys(c, s, floats)) },
		"EncodeWith":       func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.EncodeWith(c, s, d, words, types.Int32)) },
		"MatchDictionaries": func(c ctx, s *gpu.Stream) (func(), error) {
			return several(gpu.MatchDictionaries(c, s, []*gpu.Column{d, other.Column(2)}))
		},
		"ExtractListElement":  func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.ExtractListElement(c, s, lists, -1)) },
		"ExtractListElements": func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.ExtractListElements(c, s, lists, rows)) },
		"Gather":              func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.Gather(c, s, table, rows)) },
		"MaskRows":            func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.MaskRows(c, s, mask)) },
		"RowsMask":            func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.RowsMask(c, s, rows, n)) },
		"HashRows":            func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.HashRows(c, s, keys)) },
		"NaNsToNulls":         func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.NaNsToNulls(c, s, floats)) },
		"Concatenate":         func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.Concatenate(c, s, table, other)) },
		"MakeEmptyLists":      func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.MakeEmptyListsColumn(c, s, d.Type())) },
		"MakeNumeric": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.MakeNumericColumn(c, s, int32Type, n, allNull))
		},
		"MakeStringsBatch": func(c ctx, s *gpu.Stream) (func(), error) {
			return several(gpu.MakeStringsColumnBatch(c, s, pairs, pairs))
		},
		"MakeLists": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.MakeListsColumn(c, s, 2, offsets.Retain(), lists.Retain(), allNull))
		},
		"MakeStructs": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.MakeStructsColumn(c, s, n, column.RetainAll(table.Columns()), allNull))
		},
		"MakeDictionary": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.MakeDictionaryColumn(c, s, rows, offsets))
		},
		"MakeColumnFromScalar": func(c ctx, s *gpu.Stream) (func(), error) { return owned(gpu.MakeColumnFromScalar(c, s, scalar, n)) },
		"MakeDictionaryFromScalar": func(c ctx, s *gpu.Stream) (func(), error) {
			return owned(gpu.MakeDictionaryFromScalar(c, s, scalar, n))
		},
	} {
		calls[name] = c
	}
	return calls
}

func (r rig) failEachAllocation(c call) {
	r.Helper()
	cudatest.FailEachAllocation(r.T, r.s, func(s *gpu.Stream) error {
		release, err := c(r.ctx(), s)
		release()
		return err
	})
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	inputs := newRig(t)
	calls := inputs.everyCall()
	require.NoError(t, inputs.s.Sync())
	for name, c := range calls {
		parallel(t, name, func(r rig) { r.failEachAllocation(c) })
	}
}

func TestOutOfMemoryOnEveryPath(t *testing.T) {
	if testing.Short() {
		t.Skip("repeats each kernel for every allocation")
	}
	eachPreset(t, func(t *testing.T) {
		r := newRig(t)
		for _, c := range r.hashingCalls(4500) {
			r.failEachAllocation(c)
		}
	})
}

// It watches the device's whole pool, so nothing may run beside it.
func TestAllMemoryComesFromTheStreamsResource(t *testing.T) {
	r := newRig(t)
	pool := r.s.Device().Memory()
	for name, c := range r.everyCall() {
		resource, before := &cudatest.Memory{}, pool.InUse()
		release, err := c(r.ctx(), r.s.WithMemory(resource))
		require.NoError(t, err, name)
		require.Positive(t, resource.Allocations(), name)
		require.Equal(t, pool.InUse() > before, resource.InUse() > 0, name)
		// The pool may round each allocation up.
		require.InDelta(t, pool.InUse()-before, resource.InUse(), float64(512*resource.Allocations()), name)
		release()
		require.Zero(t, resource.InUse(), name)
		require.Equal(t, before, pool.InUse(), name)
	}
}

func TestCancelledContext(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := context.WithCancel(r.ctx())
	cancel()
	for name, c := range r.everyCall() {
		require.ErrorIs(t, errorOf(c(ctx, r.s)), context.Canceled, name)
	}
}

func TestErrorKinds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s, opts := r.ctx(), r.s, gpu.DistinctOptions{}
	numbers, text := r.upload(rowNumbers(2)), r.upload(gputest.Col(stringType, "a", nil))
	lists := r.upload(gputest.Col(gputest.Type("list<float64>"), []any{1}, nil))
	d := r.upload(gputest.Col(gputest.Type("dictionary<float64>"), 1, 2))
	table, empty := r.tableFrom(numbers, lists, d), r.tableOf(rowNumbers(0))
	floats := func(rows ...any) *gpu.Column { return r.upload(gputest.Col(float64Type, rows...)) }
	for kind, errs := range map[error][]error{
		gpu.ErrInvalidType: {
			errorOf(gpu.ApplyBooleanMask(ctx, s, table, numbers)), errorOf(gpu.MaskRows(ctx, s, numbers)),
			errorOf(gpu.DropNaNs(ctx, s, table, []int{1})), errorOf(gpu.DropNaNsBelow(ctx, s, table, []int{2}, 0)),
			errorOf(gpu.Encode(ctx, s, lists, types.Int32)), errorOf(gpu.Encode(ctx, s, d, types.Int32)),
			errorOf(gpu.Encode(ctx, s, r.upload(gputest.Col(types.StructOf())), types.Int32)),
			errorOf(gpu.Encode(ctx, s, r.upload(gputest.Col(types.DataType{}, nil)), types.Int32)),
			errorOf(gpu.Encode(ctx, s, numbers, types.Uint32)), errorOf(gpu.Encode(ctx, s, numbers, types.Float32)),
			errorOf(gpu.Decode(ctx, s, numbers)), errorOf(gpu.AddKeys(ctx, s, numbers, numbers)),
			errorOf(gpu.RemoveKeys(ctx, s, numbers, numbers)), errorOf(gpu.SetKeys(ctx, s, numbers, numbers)),
			errorOf(gpu.RemoveUnusedKeys(ctx, s, numbers)), errorOf(gpu.MatchDictionaries(ctx, s, []*gpu.Column{d, numbers})),
			errorOf(gpu.ExtractListElement(ctx, s, text, 0)), errorOf(gpu.ExtractListElements(ctx, s, lists, r.upload(maskOf(2, nil)))),
			errorOf(gpu.Gather(ctx, s, table, text)), errorOf(gpu.RowsMask(ctx, s, text, 2)), errorOf(gpu.SortedKeys(ctx, s, lists)),
		},
		gpu.ErrTypeMismatch: {
			errorOf(gpu.AddKeys(ctx, s, d, numbers)), errorOf(gpu.RemoveKeys(ctx, s, d, numbers)),
			errorOf(gpu.SetKeys(ctx, s, d, r.upload(gputest.Col(types.Of(types.Float32))))),
			errorOf(gpu.EncodeWith(ctx, s, text, numbers, types.Int32)),
		},
		gpu.ErrSizeMismatch: {
			errorOf(gpu.ApplyBooleanMask(ctx, s, table, r.upload(maskOf(0, nil)))),
			errorOf(gpu.ExtractListElements(ctx, s, lists, empty.Column(0))),
			errorOf(gpu.ExtractListElements(ctx, s, r.upload(gputest.Col(lists.Type())), numbers)),
		},
		gpu.ErrHasNulls: {
			errorOf(gpu.AddKeys(ctx, s, d, floats(nil))), errorOf(gpu.RemoveKeys(ctx, s, d, floats(1, nil))),
			errorOf(gpu.SetKeys(ctx, s, d, floats(nil, 1))),
		},
		gpu.ErrOutOfRange: {
			errorOf(gpu.DropNulls(ctx, s, empty, []int{1})), errorOf(gpu.DropNullsBelow(ctx, s, table, []int{-1}, 0)),
			errorOf(gpu.DropNaNs(ctx, s, empty, []int{1})), errorOf(gpu.Unique(ctx, s, empty, []int{1}, types.KeepAny, types.NullsEqual)),
			errorOf(gpu.Distinct(ctx, s, empty, []int{0, 1}, opts)), errorOf(gpu.StableDistinct(ctx, s, table, []int{3}, opts)),
			errorOf(gpu.ScalarAt(s, numbers, 2)),
		},
		gpu.ErrInvalidArgument: {
			errorOf(gpu.MatchDictionaries(ctx, s, nil)), errorOf(gpu.RowsMask(ctx, s, numbers, -1)),
			errorOf(gpu.Distinct(ctx, s, table, []int{0}, gpu.DistinctOptions{Keep: types.KeepNone + 1})),
			errorOf(gpu.Unique(ctx, s, table, []int{0}, types.KeepAny, types.NullsUnequal+1)),
			errorOf(gpu.DistinctCountColumn(ctx, s, numbers, types.IncludeNulls+1, types.NaNIsValid)),
		},
	} {
		for i, err := range errs {
			require.ErrorIs(t, err, kind, "call %d", i)
		}
	}
}

func TestTablesWithoutRowsOrColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s, opts, numbers := r.ctx(), r.s, gpu.DistinctOptions{}, rowNumbers(0)
	r.same(numbers, r.table(gpu.ApplyBooleanMask(ctx, s, r.tableOf(numbers), r.upload(rowNumbers(3))))[0])
	r.same(numbers, r.table(gpu.DropNaNs(ctx, s, r.tableOf(numbers), []int{0}))[0])

	none := r.tableOf()
	require.Empty(t, r.table(gpu.ApplyBooleanMask(ctx, s, none, r.upload(maskOf(3, nil)))))
	require.Empty(t, r.table(gpu.DropNulls(ctx, s, none, nil)))
	require.Empty(t, r.table(gpu.Distinct(ctx, s, none, nil, opts)))
	require.Empty(t, r.table(gpu.Concatenate(ctx, s, none, none)))
	r.same(numbers, r.column(gpu.DistinctIndices(ctx, s, none, opts)))
	require.Zero(t, r.count(gpu.UniqueCount(ctx, s, none, types.NullsEqual)))
	require.Zero(t, r.count(gpu.DistinctCount(ctx, s, none, types.NullsEqual)))
}

func TestTheDeepestType(t *testing.T) {
	t.Parallel()
	r := newRig(t).clean()
	typ, a, b := int32Type, any(1), any(2)
	for depth := range types.MaxDepth {
		if a, b = []any{a}, []any{b}; depth%2 == 0 {
			typ = types.ListOf(types.Item(typ))
		} else {
			typ = types.StructOf(types.Item(typ))
		}
	}
	r.requireKept(gputest.Col(typ, a, b, a, nil), types.KeepLast, 1, 2, 3)
	deepest := r.upload(gputest.Col(typ, a))
	require.ErrorIs(t, errorOf(gpu.MakeStructsColumn(r.ctx(), r.s, 1, []*gpu.Column{deepest.Retain()}, noNulls)), gpu.ErrUnsupported)
}
