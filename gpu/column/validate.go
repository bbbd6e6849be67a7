package column

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"golang.org/x/sync/errgroup"

	"warpflight/gpu/types"
)

// maxArrayLen keeps the arithmetic on a claimed length or offset from wrapping.
const maxArrayLen = 1 << 56

// Validate checks what Arrow Go does not: buffer sizes, null counts, offsets,
// views, child lengths, dictionary indices, UTF-8, decimal precision, times of day,
// and nulls in a column that is not nullable. It ignores the values under nulls and
// whatever a slice does not reach.
//
// An error names the column and wraps ErrInvalidArgument, or ErrUnsupported for a
// type that cannot be held, or ErrOverflow for views of more than MaxLen bytes.
func Validate(batch arrow.Record) error {
	schema, err := types.SchemaFromArrow(batch.Schema())
	if err != nil {
		return err
	}
	return validateBatches(schema, []arrow.Record{batch})
}

func validateBatches(schema types.Schema, batches []arrow.Record) error {
	for _, batch := range batches {
		if int(batch.NumCols()) != len(schema.Fields) {
			return types.Invalidf("a batch has %d columns and the schema has %d", batch.NumCols(), len(schema.Fields))
		}
	}
	errs := make([]error, len(schema.Fields))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, field := range schema.Fields {
		group.Go(func() error {
			if err := validateColumn(field, i, batches); err != nil {
				errs[i] = fmt.Errorf("column %q: %w", field.Name, err)
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}

func validateColumn(field types.Field, position int, batches []arrow.Record) error {
	v := validator{}
	for _, batch := range batches {
		r := whole(batch.Column(position).Data())
		if int64(r.rows) != batch.NumRows() {
			return types.Invalidf("%d rows in a batch of %d", r.rows, batch.NumRows())
		}
		if err := v.check(field.Type, r); err != nil {
			return err
		}
		if field.Nullable || field.Type.ID == types.Empty || r.nullCount() == 0 {
			continue
		}
		row := 0
		for r.valid(row) {
			row++
		}
		return r.malformed(row, "null in a column that is not nullable")
	}
	return nil
}

func (r run) malformed(row int, format string, args ...any) error {
	return fmt.Errorf("row %d: %w", r.first-r.data.Offset()+row, types.Invalidf(format, args...))
}

// validator remembers the dictionaries that it has checked, as batches share them.
type validator map[checkedKeys]bool

type checkedKeys struct {
	data arrow.ArrayData
	as   *types.Field
}

func (v validator) check(t types.DataType, r run) error {
	if err := checkShape(t, r); err != nil {
		return err
	}
	if r.rows == 0 {
		return v.checkEmpty(t, r)
	}
	if err := checkBuffers(r); err != nil {
		return err
	}
	switch {
	case t.ID == types.String:
		return checkStrings(t, r)
	case t.ID == types.List:
		return v.checkLists(t, r)
	case t.ID == types.Struct:
		for i, field := range t.Fields {
			if err := v.checkChild(field, r, i, r.first, r.first+r.rows); err != nil {
				return err
			}
		}
	case t.IsDictionary():
		return v.checkDictionary(t, r)
	case t.IsFixedPoint():
		return checkDecimals(t, r)
	case t.TimeOfDay:
		return checkTimes(t, r)
	}
	return nil
}

// checkShape checks that the array is of type t, at its own level.
func checkShape(t types.DataType, r run) error {
	have, err := types.FromArrow(r.data.DataType())
	if err != nil {
		return err
	}
	var same bool
	switch {
	case t.IsNested():
		same = have.ID == t.ID && len(have.Fields) == len(t.Fields)
		if same && len(r.data.Children()) != len(t.Fields) {
			return types.Invalidf("%d children in an array of type %s", len(r.data.Children()), have)
		}
	case t.IsDictionary():
		same = have.IsDictionary()
	case t.IsFixedPoint() && have.ID == types.String: // The storage of a types.NarrowDecimal.
		same = have.Form == types.FixedSize && int(have.Size) == t.Width()
	default:
		same = have.Equal(t)
	}
	if !same {
		return fmt.Errorf("%w: got %s, want %s", types.ErrTypeMismatch, have, t)
	}
	if offset, length := r.data.Offset(), r.data.Len(); min(offset, length) < 0 || max(offset, length) > maxArrayLen {
		return types.Invalidf("offset %d and length %d", offset, length)
	}
	return nil
}

// checkEmpty checks a range of no rows, whose dictionaries are still uploaded.
func (v validator) checkEmpty(t types.DataType, r run) error {
	if t.IsDictionary() {
		return v.checkKeys(t, r)
	}
	for i, field := range t.Fields {
		if err := v.checkChild(field, r, i, 0, 0); err != nil {
			return err
		}
	}
	return nil
}

func checkBuffers(r run) error {
	id, end := r.storage().ID(), r.first+r.rows
	if id == arrow.NULL {
		return nil
	}
	if err := checkValidity(r); err != nil {
		return err
	}
	short := func(buffer, entries int) bool { return r.width() > 0 && len(r.buffer(buffer))/r.width() < entries }
	var tooShort bool
	switch id {
	case arrow.BOOL:
		tooShort = len(r.buffer(1))*8 < end
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		tooShort = short(1, end) || short(2, end)
	case arrow.STRING, arrow.LARGE_STRING, arrow.BINARY, arrow.LARGE_BINARY, arrow.LIST, arrow.LARGE_LIST, arrow.MAP:
		tooShort = short(1, end+1)
	default:
		tooShort = short(1, end)
	}
	if tooShort {
		return types.Invalidf("a buffer is too short for %d rows of %s", end, r.storage())
	}
	return nil
}

func checkValidity(r run) error {
	bitmap, claimed := r.buffer(0), r.data.NullN()
	if len(bitmap) == 0 {
		if claimed > 0 {
			return types.Invalidf("a null count of %d without a validity bitmap", claimed)
		}
		return nil
	}
	if need := bitutil.BytesForBits(int64(r.first + r.rows)); int64(len(bitmap)) < need {
		return types.Invalidf("the validity bitmap has %d bytes and needs %d", len(bitmap), need)
	}
	if claimed < 0 {
		return nil
	}
	if nulls := r.nullCount(); nulls > claimed || (nulls < claimed && r.rows == r.data.Len()) {
		return types.Invalidf("a null count of %d where the validity bitmap has %d nulls", claimed, nulls)
	}
	return nil
}

// checkChild checks the rows from first up to end of child i.
func (v validator) checkChild(field types.Field, r run, i, first, end int) error {
	data := r.data.Children()[i]
	if data == nil {
		return types.Invalidf("field %q is missing", field.Name)
	}
	if end > data.Len() {
		return types.Invalidf("field %q has %d rows and needs %d", field.Name, data.Len(), end)
	}
	if err := v.check(field.Type, r.child(i, first, end-first)); err != nil {
		return fmt.Errorf("field %q: %w", field.Name, err)
	}
	return nil
}

func (v validator) checkLists(t types.DataType, r run) error {
	first, end, err := checkListExtents(r)
	if err != nil {
		return err
	}
	return v.checkChild(t.Fields[0], r, 0, first, end)
}

// checkListExtents returns the range of the child that the lists reach.
func checkListExtents(r run) (first, end int, err error) {
	limit := 0
	if child := r.data.Children()[0]; child != nil {
		limit = min(child.Len(), maxArrayLen)
	}
	switch t := r.storage().(type) {
	case *arrow.FixedSizeListType:
		size := int(t.Len())
		if r.first+r.rows > limit/size {
			return 0, 0, types.Invalidf("%d lists of %d need more than %d elements", r.first+r.rows, size, limit)
		}
		return r.first * size, (r.first + r.rows) * size, nil
	case *arrow.ListViewType, *arrow.LargeListViewType:
		return checkListViews(r, limit)
	}
	return checkOffsets(r, limit)
}

func checkListViews(r run, limit int) (first, end int, err error) {
	first = limit
	starts, sizes := r.listViews()
	for row := range r.rows {
		start, size := starts.at(row), sizes.at(row)
		if size == 0 || !r.valid(row) {
			continue
		}
		if start < 0 || size < 0 || size > limit-start {
			return 0, 0, r.malformed(row, "a view of %d elements at %d, of %d", size, start, limit)
		}
		first, end = min(first, start), max(end, start+size)
	}
	return min(first, end), end, nil
}

func (v validator) checkKeys(t types.DataType, r run) error {
	keys, ok := r.keys()
	if !ok || v[checkedKeys{keys, &t.Fields[0]}] {
		return nil
	}
	if err := v.check(t.Elem(), whole(keys)); err != nil {
		return fmt.Errorf("dictionary keys: %w", err)
	}
	v[checkedKeys{keys, &t.Fields[0]}] = true
	return nil
}

func (v validator) checkDictionary(t types.DataType, r run) error {
	keys, ok := r.keys()
	if !ok {
		return types.Invalidf("a dictionary without keys")
	}
	if err := v.checkKeys(t, r); err != nil {
		return err
	}
	return checkIndices(r, keys.Len())
}
