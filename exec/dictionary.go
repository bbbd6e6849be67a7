package exec

import (
	"errors"
	"fmt"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// setKeys streams, because its keys are known before any row.
func (r *run) setKeys(input *step, call ir.Call, out sink) error {
	var held owner
	defer held.release()
	listed, err := held.column(r.listedKeys(call))
	if err != nil {
		return err
	}
	keys, err := held.column(gpu.SortedKeys(r.ctx, r.s, listed))
	if err != nil {
		return err
	}
	return r.extendEach(input, call.Args[:1], out, func(args []*column.Column) (*column.Column, error) {
		return gpu.EncodeWith(r.ctx, r.s, args[0], keys, call.Output[0].Type.Index)
	})
}

// listedKeys uploads the list of keys that is a call's second argument.
func (r *run) listedKeys(call ir.Call) (*column.Column, error) {
	list, _ := call.Args[1].(*expr.Literal)
	return pipeline.Constants(r.s, call.Output[0].Type.Elem(), list.Elements())
}

// rekey runs a dictionary function whose keys depend on the whole input. It
// finds them first, and then encodes each chunk with that one column of keys.
func (r *run) rekey(input *step, call ir.Call, out sink) error {
	rekey := func(in source, a *attempt) error {
		rows := r.newQueue()
		defer rows.Release()
		if err := r.extended(in, call.Args[:len(call.Output)]...)(rows.push); err != nil || rows.Chunks() == 0 {
			return err
		}
		return r.encodeAll(rows, call, a.to(out))
	}
	return r.blocking(input,
		func(a *attempt) error { return rekey(r.rowsOf(input), a) },
		func(a *attempt) error { return rekey(r.cut(r.rowsOf(input)), a) })
}

// encodeAll replaces the last columns of the rows, which are the arguments of call, by its results.
func (r *run) encodeAll(rows queue, call ir.Call, out sink) error {
	encode := func(c *column.Column, index types.ID) (*column.Column, error) {
		return gpu.Encode(r.ctx, r.s, c, index)
	}
	if call.Name != expr.DictionaryEncode || rows.Chunks() > 1 {
		keys, err := r.keysOfAll(rows, call)
		if err != nil {
			return fmt.Errorf("%s: %w", call.Name, err)
		}
		defer keys.Release()
		encode = func(c *column.Column, index types.ID) (*column.Column, error) {
			return gpu.EncodeWith(r.ctx, r.s, c, keys, index)
		}
	}
	return rows.each(func(c chunk) error {
		var held owner
		defer held.release()
		width := c.table.NumCols() - len(call.Output)
		encoded, err := mapAll(&held, ir.Positions(len(call.Output)), func(j int) (*column.Column, error) {
			return encode(c.table.Column(width+j), call.Output[j].Type.Index)
		})
		if err != nil {
			return err
		}
		return out.emit(tableOf(slices.Concat(c.table.Columns()[:width], encoded)...))
	})
}

// keysOfAll is resultKeys for all the rows, of which it holds a batch at a time.
func (r *run) keysOfAll(rows queue, call ir.Call) (*column.Column, error) {
	var (
		args  []*column.Column
		total size
		found *column.Column
	)
	defer func() { column.ReleaseAll(append(args, found)) }()
	fold := func() error {
		keys, err := r.resultKeys(call, args)
		column.ReleaseAll(args)
		if args, total = nil, (size{}); err != nil {
			return err
		}
		if found == nil {
			found = keys
			return nil
		}
		both := []*column.Column{found, keys}
		defer column.ReleaseAll(both)
		found, err = r.union(both)
		return err
	}
	err := rows.each(func(c chunk) error {
		if !r.isBatch(total) {
			if err := fold(); err != nil {
				return err
			}
		}
		for _, arg := range c.table.Columns()[c.table.NumCols()-len(call.Output):] {
			args, total = append(args, arg.Retain()), total.plus(size{int64(c.rows), arg.DeviceBytes()})
		}
		return nil
	})
	if err == nil {
		err = fold()
	}
	if err != nil {
		return nil, err
	}
	return found.Retain(), nil
}

// resultKeys returns the sorted keys of call, given its arguments in every chunk.
func (r *run) resultKeys(call ir.Call, args []*column.Column) (*column.Column, error) {
	var held owner
	defer held.release()
	switch call.Name {
	case expr.DictionaryEncode:
		keys, err := mapAll(&held, args, func(c *column.Column) (*column.Column, error) { return gpu.SortedKeys(r.ctx, r.s, c) })
		if err != nil {
			return nil, err
		}
		return r.union(keys)
	case expr.RemoveUnusedKeys:
		return r.usedKeys(args)
	case ir.MatchDictionaries:
		return r.union(keysOfEach(args))
	}
	listed, err := held.column(r.listedKeys(call))
	if err != nil {
		return nil, err
	}
	if call.Name == expr.AddKeys {
		return r.union(append(keysOfEach(args), listed))
	}
	old, err := held.column(r.union(keysOfEach(args)))
	if err != nil {
		return nil, err
	}
	// Remove them from a dictionary that has all the old keys and no rows.
	noRows, err := held.column(pipeline.Constants(r.s, types.Of(types.Int32), nil))
	if err != nil {
		return nil, err
	}
	rest, err := held.column(gpu.RemoveKeys(r.ctx, r.s, hold(&held, noRows.WithKeys(old, true)), listed))
	if err != nil {
		return nil, err
	}
	return keysOf(rest).Retain(), nil
}

// usedKeys returns the sorted keys that the rows of the dictionaries use.
func (r *run) usedKeys(dictionaries []*column.Column) (*column.Column, error) {
	var held owner
	defer held.release()
	used, err := mapAll(&held, dictionaries, func(c *column.Column) (*column.Column, error) {
		return gpu.RemoveUnusedKeys(r.ctx, r.s, c)
	})
	if err != nil {
		return nil, err
	}
	return r.union(keysOfEach(used))
}

// union returns the distinct non-null values of at least one column, sorted.
func (r *run) union(columns []*column.Column) (*column.Column, error) {
	var held owner
	defer held.release()
	columns = withoutRepeats(columns)
	all, err := held.column(r.concatenate(columns))
	if errors.Is(err, types.ErrOverflow) && len(columns) > 2 {
		// The values may fit one column once their repeats are gone.
		halves, err := mapAll(&held, [][]*column.Column{columns[:len(columns)/2], columns[len(columns)/2:]}, r.union)
		if err != nil {
			return nil, err
		}
		return r.union(halves)
	}
	if err != nil {
		return nil, err
	}
	return gpu.SortedKeys(r.ctx, r.s, all)
}
