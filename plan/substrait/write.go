package substrait

import (
	"fmt"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

var createModes = map[pb.WriteRel_CreateMode]ir.WriteMode{
	pb.WriteRel_CREATE_MODE_UNSPECIFIED:       ir.Create,
	pb.WriteRel_CREATE_MODE_ERROR_IF_EXISTS:   ir.Create,
	pb.WriteRel_CREATE_MODE_APPEND_IF_EXISTS:  ir.CreateOrAppend,
	pb.WriteRel_CREATE_MODE_REPLACE_IF_EXISTS: ir.CreateOrReplace,
	pb.WriteRel_CREATE_MODE_IGNORE_IF_EXISTS:  ir.CreateOrIgnore,
}

// write lowers the root of a plan. Its names name the columns if its schema does not.
func (l *lowerer) write(r *pb.WriteRel, names []string) (_ ir.Rel, err error) {
	w := &ir.Write{Mode: createModes[r.GetCreateMode()]}
	switch op := r.GetOp(); {
	case op == pb.WriteRel_WRITE_OP_UNSPECIFIED:
		return nil, types.Invalidf("the write has no operation")
	case op != pb.WriteRel_WRITE_OP_INSERT && op != pb.WriteRel_WRITE_OP_CTAS:
		return nil, types.Unsupportedf("%s", op)
	case r.GetNamedTable() == nil:
		return nil, refuse("target", r, "write_type")
	case r.GetCommon().GetEmit() != nil:
		return nil, types.Unsupportedf("an emit on a write")
	case r.GetOutput() == pb.WriteRel_OUTPUT_MODE_MODIFIED_RECORDS && !l.quirks.has(writesCountRows):
		return nil, types.Unsupportedf("%s; a write returns the number of rows", r.GetOutput())
	case op == pb.WriteRel_WRITE_OP_INSERT:
		w.Mode = ir.Append
	}
	if w.Name, err = tableName(r.GetNamedTable().GetNames()); err != nil {
		return nil, at("named_table", err)
	}
	declared, err := l.baseSchema(r.GetTableSchema())
	if err != nil {
		return nil, at("table_schema", err)
	}
	if w.Input, err = l.input(r); err != nil {
		return nil, err
	}
	if declared.given {
		names = r.GetTableSchema().GetNames()
	}
	if declared.typed {
		if w.Input, err = build.Convert(w.Input, declared.fields, standsFor); err != nil {
			return nil, at("table_schema", err)
		}
	}
	if w.Mode == ir.Append || w.Mode == ir.CreateOrAppend {
		if table, err := l.tables(w.Name); err == nil {
			return appendTo(w, table.Stored(), declared)
		} else if w.Mode == ir.Append {
			return nil, err
		}
	}
	w.Stored, err = named(ir.Nullable(w.Input.Fields()), names)
	return w, err
}

// appendTo gives the input of w the columns of an existing table: by name if the
// write has a schema, and else by position.
func appendTo(w *ir.Write, stored []types.Field, d declaration) (_ ir.Rel, err error) {
	if n := len(w.Input.Fields()); n != len(stored) || d.given && n != len(d.fields) {
		return nil, fmt.Errorf("%w: the input has %d columns, and table %q has %d", types.ErrSizeMismatch, n, w.Name, len(stored))
	}
	if d.given {
		finder, columns := &columnFinder{fields: d.fields}, make([]int, len(stored))
		for i, f := range stored {
			if columns[i], err = finder.find(f.Name, i); err != nil {
				return nil, at("table_schema", err)
			}
		}
		if len(slices.Compact(slices.Sorted(slices.Values(columns)))) != len(stored) {
			return nil, types.Invalidf("the schema does not name each column of table %q once", w.Name)
		}
		w.Input = ir.Pick(w.Input, columns)
	}
	w.Stored = stored
	w.Input, err = build.Convert(w.Input, stored, build.Storable)
	return w, err
}
