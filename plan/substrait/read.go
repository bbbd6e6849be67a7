package substrait

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// read lowers a table, its filters, and then its projection.
func (l *lowerer) read(r *pb.ReadRel) (ir.Rel, error) {
	declared, err := l.baseSchema(r.GetBaseSchema())
	if err != nil {
		return nil, at("base_schema", err)
	}
	var rel ir.Rel
	switch source := r.GetReadType().(type) {
	case *pb.ReadRel_NamedTable_:
		rel, err = l.namedTable(source.NamedTable, declared)
	case *pb.ReadRel_VirtualTable_:
		rel, err = l.virtualTable(source.VirtualTable, declared)
	default:
		return nil, refuse("source", r, "read_type")
	}
	if err != nil {
		return nil, at(chosen(r, "read_type"), err)
	}
	anchor := withoutEmit(r.GetCommon())
	if r.GetProjection() != nil {
		anchor = nil // It stands for other columns than the filters read.
	}
	if filter := r.GetFilter(); filter != nil {
		if rel, err = l.where(rel, filter, anchor); err != nil {
			return nil, at("filter", err)
		}
	}
	if filter := r.GetBestEffortFilter(); filter != nil {
		if rel, err = l.where(rel, filter, anchor); err != nil {
			return nil, at("best_effort_filter", err)
		}
	}
	if r.GetProjection() == nil {
		return rel, nil
	}
	columns, err := each("projection.select.struct_items", r.GetProjection().GetSelect().GetStructItems(),
		func(item *pb.Expression_MaskExpression_StructItem) (int, error) {
			if item.GetChild() != nil {
				return 0, types.Unsupportedf("a projection inside a column")
			}
			return build.Position(item.GetField(), len(rel.Fields()))
		})
	if err != nil {
		return nil, err
	}
	return ir.Pick(rel, columns), nil
}

// declaration is a read's base schema. It may be absent, or have only names.
type declaration struct {
	fields []types.Field
	given  bool
	typed  bool
}

func (l *lowerer) baseSchema(schema *pb.NamedStruct) (declaration, error) {
	d := declaration{given: schema != nil, typed: len(schema.GetStruct().GetTypes()) > 0}
	var err error
	if !d.typed {
		d.fields = make([]types.Field, len(schema.GetNames()))
	} else if d.fields, err = l.fields(schema.GetStruct(), 0); err != nil {
		return d, at("struct", err)
	}
	d.fields, err = named(d.fields, schema.GetNames())
	return d, err
}

func tableName(parts []string) (string, error) {
	if len(parts) == 0 {
		return "", types.Invalidf("a table needs a name")
	}
	return strings.Join(parts, "."), nil
}

func (l *lowerer) namedTable(t *pb.ReadRel_NamedTable, d declaration) (ir.Rel, error) {
	name, err := tableName(t.GetNames())
	if err != nil {
		return nil, err
	}
	table, err := l.tables(name)
	if err != nil {
		return nil, err
	}
	stored := table.Schema().Fields
	columns := ir.Positions(len(stored))
	if d.given {
		finder := columnFinder{fields: stored}
		columns = make([]int, len(d.fields))
		for i, f := range d.fields {
			if columns[i], err = finder.find(f.Name, i); err != nil {
				return nil, fmt.Errorf("table %q: %w", name, err)
			}
		}
	}
	scan := &ir.Scan{Name: name, Table: table, Columns: columns, Output: ir.At(stored, columns)}
	if !d.typed {
		return scan, nil
	}
	var bound *ir.Project
	for i, f := range d.fields {
		if standsFor(f.Type, scan.Output[i].Type) {
			continue
		}
		if bound == nil {
			bound = ir.Pick(scan, ir.Positions(len(columns)))
		}
		if bound.Exprs[i], err = expr.NewCast(bound.Exprs[i], f.Type, expr.CastExact); err != nil {
			return nil, fmt.Errorf("column %q of table %q: %w", f.Name, name, err)
		}
		bound.Output[i] = types.Field{Name: f.Name, Type: f.Type, Nullable: scan.Output[i].Nullable}
	}
	if bound == nil {
		return scan, nil
	}
	return bound, nil
}

// standsFor reports whether declared is the stored type or Substrait's nearest
// to it. Such a column is read as it is, with all that Substrait cannot say.
func standsFor(declared, stored types.DataType) bool {
	switch {
	case stored.IsDictionary():
		return standsFor(declared, stored.Elem())
	case stored.IsNested():
		return declared.ID == stored.ID && slices.EqualFunc(declared.Fields, stored.Fields, func(d, s types.Field) bool {
			return (stored.ID == types.List || d.Name == "" || strings.EqualFold(d.Name, s.Name)) && standsFor(d.Type, s.Type)
		})
	case stored.IsFixedPoint() && declared.Form == types.FixedSize:
		return int(declared.Size) == stored.Width() // How pyarrow declares decimal32 and decimal64.
	case stored.IsFixedPoint():
		return declared.IsFixedPoint() && declared.Precision == stored.Precision && declared.Scale == stored.Scale
	case stored.IsIntegralNotBool() && declared.IsSignedInteger():
		return declared.Width() == stored.Width()
	case stored.Form == types.Date64 && declared.ID == types.TimestampDays:
		return true
	}
	return declared.Equal(stored) && (declared.TimeZone == "" || stored.TimeZone != "")
}

func (l *lowerer) virtualTable(t *pb.ReadRel_VirtualTable, d declaration) (ir.Rel, error) {
	written, err := each("expressions", t.GetExpressions(), func(row *pb.Expression_Nested_Struct) ([]expr.Expr, error) {
		return each("fields", row.GetFields(), scope{lowerer: l}.expression)
	})
	rows := make([][]*expr.Literal, len(written))
	for r, row := range written {
		for _, e := range row {
			literal, ok := e.(*expr.Literal)
			if !ok {
				return l.computedRows(written, d)
			}
			rows[r] = append(rows[r], literal)
		}
	}
	if err == nil && len(rows) == 0 {
		//nolint:staticcheck // The old form of a virtual table.
		rows, err = each("values", t.GetValues(), func(row *pb.Expression_Literal_Struct) ([]*expr.Literal, error) {
			return each("fields", row.GetFields(), l.literal)
		})
	}
	if err != nil {
		return nil, err
	}
	if !d.given && len(rows) > 0 {
		d.fields = make([]types.Field, len(rows[0]))
	}
	values := &ir.Values{Rows: len(rows), Output: d.fields, Columns: make([][]*expr.Literal, len(d.fields))}
	for r, row := range rows {
		if len(row) != len(d.fields) {
			return nil, types.Invalidf("row %d has %d values, and the table has %d columns", r, len(row), len(d.fields))
		}
		for c, value := range row {
			field := &values.Output[c]
			if r == 0 && !d.typed {
				field.Type = value.Type()
			}
			if value, err = convert(value, field.Type); err != nil {
				return nil, fmt.Errorf("row %d, column %q: %w", r, field.Name, err)
			}
			field.Nullable = field.Nullable || value.IsNull()
			values.Columns[c] = append(values.Columns[c], value)
		}
	}
	return values, nil
}

// computedRows lowers a virtual table that has more than literals to a project for each row.
func (l *lowerer) computedRows(rows [][]expr.Expr, d declaration) (ir.Rel, error) {
	parts, err := each("expressions", rows, func(row []expr.Expr) (ir.Rel, error) {
		if d.given && len(row) != len(d.fields) {
			return nil, types.Invalidf("the row has %d values, and the table has %d columns", len(row), len(d.fields))
		}
		input, row, err := l.builder.Attach(&ir.Values{Rows: 1}, row)
		if err = cmp.Or(err, l.builder.Count(len(row))); err != nil {
			return nil, err
		}
		part, err := ir.NewProject(input, row)
		if err != nil {
			return nil, err
		}
		for i, f := range d.fields {
			part.Output[i].Name = f.Name
		}
		if !d.typed {
			return part, nil
		}
		return ir.CastTo(part, d.fields, expr.CastExact)
	})
	if err != nil {
		return nil, err
	}
	return ir.NewUnion(parts)
}
