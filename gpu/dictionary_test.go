package gpu_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// sameDictionary compares rows and keys. Of equal keys, any may have been chosen.
func (r rig) sameDictionary(want, got values) {
	r.Helper()
	gputest.Equality{}.Require(r.T, want, got)
	require.False(r, got.Type.Ordered)
}

func keyTypes() []types.DataType {
	return append(gputest.FixedWidthTypes(), types.Binary(), stringType)
}

func (r rig) checkEncode(v values) {
	want := rekeyed(v.Type, v.Rows, v.Rows)
	c := r.upload(v)
	encoded := r.keep(gpu.Encode(r.ctx(), r.s, c, types.Int32))
	r.sameDictionary(want, gputest.Read(r.T, r.s, encoded))
	require.Equal(r, types.Int32, encoded.Type().Index)
	gputest.Equality{}.Require(r.T, v, r.column(gpu.Decode(r.ctx(), r.s, encoded)))
	gputest.Equality{}.Require(r.T, values{Type: v.Type, Rows: want.Keys}, r.column(gpu.SortedKeys(r.ctx(), r.s, c)))
}

func TestEncode(t *testing.T) {
	t.Parallel()
	for _, typ := range fewIfShort(keyTypes()) {
		parallel(t, typ.String(), func(r rig) {
			for _, n := range r.sizes(5, 0) {
				r.checkEncode(r.generator(0.2).Column(typ, n))
			}
			g := gputest.Generator{Rand: r.rng, Distribution: gputest.AllDistinct, Nulls: 0.01}
			r.checkEncode(g.Column(typ, gputest.Pick(r.rng, largeSizes[:3]...)))
		})
	}
}

func TestEncodeOnEveryPath(t *testing.T) {
	eachPreset(t, func(t *testing.T) {
		for _, shape := range []keyShape{{columns: "int32", noBitmaps: true}, {columns: "int64"}, {columns: "binary"}} {
			parallel(t, shape.String(), func(r rig) {
				r.layout.Junk = !shape.noBitmaps
				for _, distribution := range shape.distributions() {
					k := r.keyed(shape, distribution, gputest.Pick(r.rng, 257, 1025, 4097, 9000))
					r.checkEncode(k.input[0])
				}
			})
		}
	})
}

func TestEncodeOrdersStringsWithLongCommonPrefixes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := gputest.Generator{Rand: r.rng, Distribution: gputest.AllDistinct}.Column(types.Binary(), 3000)
	for i, row := range v.Rows {
		v.Rows[i] = "https://example.org/\xff/" + row.(string)
	}
	r.checkEncode(v)
}

func TestIndexTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s := r.ctx(), r.s
	for _, c := range fewIfShort([]struct {
		index, wider types.ID
		keys         int
	}{{types.Int8, types.Int16, 128}, {types.Int16, types.Int32, 32768}, {types.Int64, types.Int64, 5}}) {
		full, oneMore := rowNumbers(c.keys), rowNumbers(c.keys+1)
		d := r.keep(gpu.Encode(ctx, s, r.upload(full), c.index))
		r.sameDictionary(rekeyed(int32Type, full.Rows, full.Rows), gputest.Read(t, s, d))
		require.Equal(t, c.index, d.Type().Index)
		require.Equal(t, c.index, r.keep(gpu.AddKeys(ctx, s, d, r.upload(full))).Type().Index)

		lowest := gputest.Col(int32Type, -1)
		all := values{Type: int32Type, Rows: slices.Concat(full.Rows, lowest.Rows)}
		other := r.keep(gpu.Encode(ctx, s, r.upload(lowest), types.Int8))
		for _, got := range []values{
			r.column(gpu.AddKeys(ctx, s, d, r.upload(lowest))), r.column(gpu.SetKeys(ctx, s, d, r.upload(all))),
			r.columns(gpu.MatchDictionaries(ctx, s, []*gpu.Column{d, other}))[0],
		} {
			r.sameDictionary(rekeyed(int32Type, full.Rows, all.Rows), got)
			require.Equal(t, c.wider, got.Type.Index)
		}
		if c.wider != c.index {
			require.ErrorIs(t, errorOf(gpu.Encode(ctx, s, r.upload(oneMore), c.index)), gpu.ErrOverflow)
		}
	}
}

// dictionary returns a dictionary with some unused keys, whose rows have its keys' bits.
func (r rig) dictionary(typ types.DataType, n int) values {
	g := r.generator(0.2)
	g.Distribution = gputest.Pick(r.rng, gputest.FewKeys, gputest.Pairs, gputest.Pairs, gputest.AllNull)
	keys := gputest.Equality{}.SortedKeys(typ.Elem(), g.Column(typ, n+5).Rows)
	d := generate(typ, n, func(int) any {
		if len(keys) == 0 || r.rng.IntN(6) == 0 {
			return nil
		}
		return gputest.Pick(r.rng, keys...)
	})
	d.Keys = keys
	return d
}

func (r rig) checkKeyOperators(d values) {
	ctx, s, keyType, c := r.ctx(), r.s, d.Type.Elem(), r.upload(d)
	r.same(values{Type: keyType, Rows: d.Rows}, r.column(gpu.Decode(ctx, s, c)))
	r.sameDictionary(rekeyed(keyType, d.Rows, d.Rows), r.column(gpu.RemoveUnusedKeys(ctx, s, c)))

	given := r.generator(0).Column(keyType, gputest.Pick(r.rng, 0, 1, 40))
	for range r.rng.IntN(len(d.Keys) + 1) {
		given.Rows = append(given.Rows, gputest.Pick(r.rng, d.Keys...))
	}
	newKeys := r.upload(given)
	r.sameDictionary(rekeyed(keyType, d.Rows, slices.Concat(d.Keys, given.Rows)), r.column(gpu.AddKeys(ctx, s, c, newKeys)))
	remaining := slices.DeleteFunc(slices.Clone(d.Keys), keySet(keyType, given.Rows))
	r.sameDictionary(rekeyed(keyType, d.Rows, remaining), r.column(gpu.RemoveKeys(ctx, s, c, newKeys)))

	want := rekeyed(keyType, d.Rows, given.Rows)
	set := r.column(gpu.SetKeys(ctx, s, c, newKeys))
	r.sameDictionary(want, set)
	for _, key := range set.Keys {
		require.True(r, slices.ContainsFunc(given.Rows, func(candidate any) bool {
			exact := gputest.Equality{Exact: true}
			return !keyType.IsFloatingPoint() || exact.Key(keyType, candidate) == exact.Key(keyType, key)
		}), "the bits of key %v are not those of a new key", key)
	}
	sortedKeys := r.keep(gpu.SortedKeys(ctx, s, newKeys))
	r.sameDictionary(want, r.column(gpu.EncodeWith(ctx, s, c, sortedKeys, types.Int32)))
	r.sameDictionary(want, r.column(gpu.EncodeWith(ctx, s, r.upload(values{Type: keyType, Rows: d.Rows}), sortedKeys, types.Int32)))
}

func (r rig) checkMatch(all []values) {
	var keys []any
	var columns []*gpu.Column
	for _, d := range all {
		keys, columns = append(keys, d.Keys...), append(columns, r.upload(d))
	}
	matched := r.columns(gpu.MatchDictionaries(r.ctx(), r.s, columns))
	require.Len(r, matched, len(all))
	for i, d := range all {
		r.sameDictionary(rekeyed(d.Type.Elem(), d.Rows, keys), matched[i])
	}
}

func TestKeyOperators(t *testing.T) {
	t.Parallel()
	all := []types.DataType{
		types.DictionaryOf(types.Uint8, types.Of(types.Float32)), types.DictionaryOf(types.Int64, stringType),
	}
	for _, keyType := range keyTypes() {
		if thorough() || slices.Contains([]types.ID{types.Bool8, types.Int64, types.Float64, types.Decimal128, types.String}, keyType.ID) {
			all = append(all, types.DictionaryOf(types.Int32, keyType))
		}
	}
	for _, typ := range all {
		parallel(t, typ.String()+","+typ.Index.String(), func(r rig) {
			var dictionaries []values
			for i, n := range append(r.sizes(5, 0), 4097) {
				r.layout.MessyKeys = i%2 == 1
				d := r.dictionary(typ, n)
				d.Type.Ordered = r.layout.MessyKeys
				r.checkKeyOperators(d)
				dictionaries = append(dictionaries, d)
				r.checkMatch(dictionaries[max(i-2, 0):])
			}
		})
	}
}

// Kernels choose their arithmetic by a decimal's precision, so it must stay true.
func TestNewKeysRaiseThePrecision(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	d, wide := r.upload(gputest.Col(gputest.Type("dictionary<decimal(3,1)>"), 5)), r.upload(gputest.Col(gputest.Type("decimal(9,1)"), 123456))
	require.Equal(t, wide.Type(), r.keep(gpu.AddKeys(r.ctx(), r.s, d, wide)).Type().Elem())
	require.Equal(t, wide.Type(), r.keep(gpu.SetKeys(r.ctx(), r.s, d, wide)).Type().Elem())
}
