package column

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// FromArrow validates an array, as Validate does, and copies it to the device. Of
// a slice it copies only what the slice reaches.
func FromArrow(s *cuda.Stream, array arrow.Array) (*Column, error) {
	t, err := types.FromArrow(array.DataType())
	if err != nil {
		return nil, err
	}
	r := whole(array.Data())
	if err := checkLimit(r.rows, "rows"); err != nil {
		return nil, err
	}
	if err := (validator{}).check(t, r); err != nil {
		return nil, err
	}
	return (&uploader{s: s}).column(t, []run{r})
}

// FromRecord is FromRecords for one batch, under its own schema.
func FromRecord(s *cuda.Stream, batch arrow.Record) (*Table, error) {
	schema, err := types.SchemaFromArrow(batch.Schema())
	if err != nil {
		return nil, err
	}
	return FromRecords(s, schema, batch)
}

// FromRecords validates the batches, as Validate does, and copies them to the
// device as one table. Their types must equal the schema's.
//
// Where the batches' dictionaries differ, the keys are merged in the order in which
// they first appear. What one table cannot hold is ErrOverflow: more than MaxLen
// rows, list elements or string bytes, more merged keys than the index type can
// number, or ordered dictionaries of which neither continues the other.
func FromRecords(s *cuda.Stream, schema types.Schema, batches ...arrow.Record) (*Table, error) {
	rows := 0
	for _, batch := range batches {
		rows += min(int(batch.NumRows()), MaxLen+1)
	}
	if err := checkLimit(rows, "rows"); err != nil {
		return nil, err
	}
	if err := validateBatches(schema, batches); err != nil {
		return nil, err
	}
	u := &uploader{s: s}
	columns := make([]*Column, len(schema.Fields))
	runs := make([]run, len(batches))
	for i, field := range schema.Fields {
		for j, batch := range batches {
			runs[j] = whole(batch.Column(i).Data())
		}
		var err error
		if columns[i], err = u.column(field.Type, runs); err != nil {
			ReleaseAll(columns)
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return newTable(schema, columns), nil
}

// column uploads validated runs, one after another, as a column of type t.
func (u *uploader) column(t types.DataType, runs []run) (*Column, error) {
	p := Parts{Type: t}
	for _, r := range runs {
		p.Len += r.rows
		if err := checkLimit(p.Len, "rows or list elements"); err != nil {
			return nil, err
		}
	}
	if t.ID == types.Empty {
		return New(p), nil
	}
	validity := joinValidity(runs, p.Len)
	var err error
	switch t.ID {
	case types.String:
		err = u.strings(&p, runs)
	case types.List:
		err = u.lists(&p, runs)
	case types.Struct:
		err = u.structs(&p, runs)
	case types.Dictionary32:
		err = u.dictionary(&p, runs, &validity)
	default:
		p.Data = u.fill(p.Len*t.Width(), func() { eachRun(runs, func(r run) { u.values(r, t.Width()) }) })
	}
	if validity != nil && err == nil {
		p.NullCount = p.Len - bitutil.CountSetBits(validity, 0, p.Len)
		p.Validity = u.fill(len(validity), func() { u.write(validity) })
	}
	c := New(p)
	if err == nil {
		err = u.err
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// eachRun visits the runs that have rows. The others may have no buffers.
func eachRun(runs []run, visit func(run)) {
	for _, r := range runs {
		if r.rows > 0 {
			visit(r)
		}
	}
}

func allValid(rows int) []byte {
	bitmap := make([]byte, ValidityBytes(rows))
	bitutil.SetBitsTo(bitmap, 0, int64(rows), true)
	return bitmap
}

// joinValidity returns one bitmap for all the runs, or nil if they hold no null.
func joinValidity(runs []run, rows int) []byte {
	var bitmap []byte
	row := 0
	for _, r := range runs {
		if r.nullCount() > 0 {
			if bitmap == nil {
				bitmap = allValid(rows)
			}
			bitutil.CopyBitmap(r.buffer(0), r.first, r.rows, bitmap, row)
		}
		row += r.rows
	}
	return bitmap
}

// values writes a run of a fixed-width type as values of the given width.
func (u *uploader) values(r run, width int) {
	switch {
	case r.storage().ID() == arrow.BOOL:
		u.generate(r.rows, 1, func(part ints, first, _ int) { unpackBits(part.bytes, r.buffer(1), r.first+first) })
	case r.width() == width:
		u.write(r.values())
	default: // Arrow's time32.
		narrow := ints{r.values(), r.width()}
		u.generate(r.rows, width, func(part ints, first, length int) {
			for i := range length {
				part.set(i, narrow.at(first+i))
			}
		})
	}
}

// unpackBits sets each byte of dst to one bit of the bitmap, starting at bit first.
func unpackBits(dst, bitmap []byte, first int) {
	const lowBits, highBits, diagonal = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8040201008040201
	for i := 0; i < len(dst); {
		bit := first + i
		if bit%8 != 0 || len(dst)-i < 8 {
			dst[i] = bitmap[bit/8] >> (bit % 8) & 1
			i++
			continue
		}
		// Byte k keeps only bit k, and the sum carries that into the byte's top bit.
		spread := uint64(bitmap[bit/8]) * lowBits & diagonal
		binary.LittleEndian.PutUint64(dst[i:], (spread+highBits)>>7&lowBits)
		i += 8
	}
}

func (u *uploader) structs(p *Parts, runs []run) error {
	fields := make([]run, len(runs))
	for i, field := range p.Type.Fields {
		for j, r := range runs {
			fields[j] = r.child(i, r.first, r.rows)
		}
		child, err := u.column(field.Type, fields)
		if err != nil {
			return err
		}
		p.Children = append(p.Children, child)
	}
	return nil
}
