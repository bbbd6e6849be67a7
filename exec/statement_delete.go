package exec

import (
	"errors"
	"fmt"

	"warpflight/exec/catalog"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
	"warpflight/plan/sql"
)

// delete runs a DELETE while the table's other writers wait. If one came first, it
// prepares the statement again, so that it judges that one's rows too.
func (r *run) delete(q *Query, name sql.Name) (deleted int64, _ error) {
	err := q.target.tables.Update(r.ctx, name.Table, func(current *catalog.Table) (_ *catalog.Table, err error) {
		if pinned, _ := q.pinnedAs(name, name.Schema); r.profile != nil {
			current = pinned
		} else if pinned != current {
			if q, err = q.engine.Prepare(r.ctx, q.request); err != nil {
				return nil, err
			}
			defer q.Release()
			if pinned, _ = q.pinnedAs(name, name.Schema); pinned != current {
				return nil, fmt.Errorf("%w: %q now means another table", types.ErrInvalidArgument, name.Table)
			}
		}
		d := &deletion{run: r, left: current.Chunks(), packer: q.target.tables.NewPacker(name.Table)}
		defer d.packer.Release()
		err = r.each(q.root.inputs[0], d.take)
		next := catalog.TableOf(current.Schema(), d.kept...)
		err = errors.Join(err, r.s.Sync(), r.ctx.Err())
		if d.held.release(); err == nil && len(d.left) > 0 {
			err = errors.New("internal error: some rows were not judged")
		}
		if deleted = current.NumRows() - next.NumRows(); err != nil || deleted == 0 || r.profile != nil { // An analysis changes nothing.
			next.Release()
			return nil, err
		}
		return next, nil
	})
	return deleted, err
}

// deletion applies a stream of booleans, one for each row of a table, to its chunks.
type deletion struct {
	*run
	packer *catalog.Packer
	left   []*catalog.Chunk // still to be judged
	kept   []*catalog.Chunk
	// pieces, which held owns, has the booleans of the first rows of the next chunk.
	pieces []*column.Column
	rows   int
	held   owner
}

func (d *deletion) take(c chunk) error {
	for offset := 0; offset < c.rows; {
		n := min(c.rows-offset, d.left[0].NumRows()-d.rows)
		piece, err := d.held.column(c.table.Column(0).Slice(offset, n))
		if err != nil {
			return err
		}
		d.pieces, d.rows, offset = append(d.pieces, piece), d.rows+n, offset+n
		if d.rows < d.left[0].NumRows() {
			continue
		}
		if err := d.settle(d.left[0]); err != nil {
			return err
		}
		d.held.release()
		d.left, d.pieces, d.rows = d.left[1:], nil, 0
	}
	return nil
}

// settle shares a chunk whose rows all stay with the next version, and else packs those that do.
func (d *deletion) settle(stored *catalog.Chunk) error {
	mask, err := d.held.column(gpu.ConcatenateColumns(d.ctx, d.s, d.pieces...))
	if err != nil {
		return err
	}
	staying, err := d.held.column(gpu.MaskRows(d.ctx, d.s, mask))
	if err != nil || staying.Len() == 0 {
		return err
	}
	if staying.Len() == stored.NumRows() {
		d.kept = append(d.kept, stored.Retain())
		return nil
	}
	offset := 0
	return stored.Unpack(d.ctx, d.s, stored.NumRows(), func(t *column.Table, n int) error {
		var held owner
		defer held.release()
		part, err := held.column(mask.Slice(offset, n))
		if offset += n; err != nil {
			return err
		}
		rest, err := held.table(gpu.ApplyBooleanMask(d.ctx, d.s, t, part))
		if err != nil || rest.NumRows() == 0 {
			return err
		}
		d.kept, err = d.packer.Pack(d.ctx, d.s, rest, d.kept)
		return err
	})
}
