package bench

import (
	"context"
	"maps"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// The cases of this file take a shape with one key column. Where an operator needs more keys, it gets as
// many as the shape can have, with the ids 0, 2, 4 and so on.

func keyCountResult(d *column.Column, err error) (result, error) {
	return result{func() (int, error) { return d.Children()[0].Len(), nil }, d.Release}, err
}

func encoded(r recipe) recipe {
	r.dictionary = true
	return r
}

func (sh shape) newKeyCount(rows int) int {
	key := sh.keys[0]
	if key.k != 0 {
		return min(int(key.k), max(rows, fewKeys))
	}
	return max(rows/int(max(key.run, 1)), 1)
}

func (sh shape) oldKeys() map[cell]int { return keySet(sh.keys[0].cells(sh.rows)) }

func (sh shape) newKeys() map[cell]int {
	return keySet(sh.keys[0].evenKeys().cells(sh.newKeyCount(sh.rows)))
}

func (sh shape) allKeyCount() int {
	keys := sh.oldKeys()
	maps.Copy(keys, sh.newKeys())
	return len(keys)
}

// shared counts the shape's keys that are among the new ones, and the rows that have them.
func (sh shape) shared() (keys, rows int) {
	old := sh.oldKeys()
	for key := range sh.newKeys() {
		keys, rows = keys+min(old[key], 1), rows+old[key]
	}
	return keys, rows
}

func (sh shape) encode() benchCase {
	return sh.onKeys("encode", func() int { return len(sh.oldKeys()) },
		func(ctx context.Context, s *cuda.Stream, t *column.Table) (result, error) {
			return keyCountResult(gpu.Encode(ctx, s, t.Column(0), types.Int32))
		})
}

func (sh shape) decode() benchCase {
	return sh.newCase("decode", "", func() int { return sh.rows }, func(in *inputs) call {
		d := in.column(encoded(sh.keys[0]))
		return func(ctx context.Context, s *cuda.Stream) (result, error) { return lengthResult(gpu.Decode(ctx, s, d)) }
	})
}

func (sh shape) withNewKeys(op string, newKeys recipe, expect func() int,
	run func(ctx context.Context, s *cuda.Stream, d, keys *column.Column) (result, error),
) benchCase {
	return sh.newCase(op, "", expect, func(in *inputs) call {
		d, keys := in.column(encoded(sh.keys[0])), in.sized(newKeys, sh.newKeyCount(in.rows))
		return func(ctx context.Context, s *cuda.Stream) (result, error) { return run(ctx, s, d, keys) }
	})
}

func (sh shape) setKeys() benchCase {
	expect := func() int {
		_, rows := sh.shared()
		return rows
	}
	return sh.withNewKeys("set_keys", sh.keys[0].evenKeys(), expect,
		func(ctx context.Context, s *cuda.Stream, d, keys *column.Column) (result, error) {
			out, err := gpu.SetKeys(ctx, s, d, keys)
			return validRowsResult(s, out, err)
		})
}

func (sh shape) addKeys() benchCase {
	return sh.withNewKeys("add_keys", sh.keys[0].evenKeys(), sh.allKeyCount,
		func(ctx context.Context, s *cuda.Stream, d, keys *column.Column) (result, error) {
			return keyCountResult(gpu.AddKeys(ctx, s, d, keys))
		})
}

func (sh shape) removeKeys() benchCase {
	expect := func() int {
		keys, _ := sh.shared()
		return len(sh.oldKeys()) - keys
	}
	return sh.withNewKeys("remove_keys", sh.keys[0].evenKeys(), expect,
		func(ctx context.Context, s *cuda.Stream, d, keys *column.Column) (result, error) {
			return keyCountResult(gpu.RemoveKeys(ctx, s, d, keys))
		})
}

func (sh shape) matchDictionaries() benchCase {
	return sh.withNewKeys("match_dictionaries", encoded(sh.keys[0].evenKeys()), sh.allKeyCount,
		func(ctx context.Context, s *cuda.Stream, d, other *column.Column) (result, error) {
			matched, err := gpu.MatchDictionaries(ctx, s, []*column.Column{d, other})
			return result{
				func() (int, error) { return matched[0].Children()[0].Len(), nil },
				func() { column.ReleaseAll(matched) },
			}, err
		})
}

// removeUnusedKeys runs on the first half of the rows, so that there are keys to remove.
func (sh shape) removeUnusedKeys() benchCase {
	expect := func() int { return len(keySet(sh.keys[0].cells(sh.rows / 2))) }
	return sh.newCase("remove_unused_keys", "", expect, func(in *inputs) call {
		d := in.column(encoded(sh.keys[0]))
		if in.err == nil {
			d = in.keep(d.Slice(0, in.rows/2))
		}
		return func(ctx context.Context, s *cuda.Stream) (result, error) {
			return keyCountResult(gpu.RemoveUnusedKeys(ctx, s, d))
		}
	})
}
