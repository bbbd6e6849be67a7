package render

import (
	"encoding/base64"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

const (
	// A row group ends with the record that takes it past either of these.
	groupRows  = 1 << 20
	groupBytes = 128 << 20
	noFieldID  = -1
)

// writeParquet uses the low-level writer, because neither version of Arrow Go's
// pqarrow can share a binary with both the Flight and the Parquet packages in use.
func writeParquet(to io.Writer, result Result) error {
	stored := result.Schema()
	var tree parquetTree
	root, node, err := tree.add(types.Field{Name: "schema", Type: types.StructOf(stored.Fields...)}, levels{})
	if err != nil {
		return fmt.Errorf("write Parquet: %w", err)
	}
	// Readers of Arrow restore time zones, durations and Arrow's forms from this.
	stored.Fields = root.field.Type.Fields
	encoded, err := arrowio.EncodeSchema(stored)
	if err != nil {
		return err
	}
	// Readers skip rows on the word of statistics, which leave NaN out.
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithStats(false), parquet.WithDictionaryDefault(false)}
	layout := schema.NewSchema(node.(*schema.GroupNode))
	for i := range layout.NumColumns() {
		if column := layout.Column(i); column.PhysicalType() == parquet.Types.ByteArray {
			properties = append(properties, parquet.WithDictionaryPath(column.ColumnPath(), true))
		}
	}
	writer, err := file.NewParquetWriterWithError(to, layout.Root(), file.WithWriterProps(parquet.NewWriterProperties(properties...)))
	if err != nil {
		return err
	}
	if err := writer.AppendKeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(encoded)); err != nil {
		return err
	}
	var group file.BufferedRowGroupWriter
	rows := int64(0)
	err = result.Each(func(record arrow.Record) (err error) {
		if record.NumRows() == 0 {
			return nil
		}
		if group == nil || rows >= groupRows || group.TotalBytesWritten()+group.TotalCompressedBytes() >= groupBytes {
			if group, err = writer.AppendBufferedRowGroupChecked(); err != nil {
				return err
			}
			rows = 0
		}
		rows += record.NumRows()
		for i, column := range record.Columns() {
			for row := range column.Len() {
				if err := root.children[i].shred(column, row, levels{}); err != nil {
					return fmt.Errorf("write Parquet: column %q: %w", record.ColumnName(i), err)
				}
			}
		}
		return tree.flush(group)
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

// levels are Parquet's definition and repetition levels.
type levels struct{ definition, repetition int16 }

// parquetTree collects the leaves of a file's schema, in the file's order.
type parquetTree struct{ leaves []*leaf }

// branch cuts the values of one field into those of its leaves.
type branch struct {
	// field is what a reader gets back.
	field types.Field
	// present holds the levels of a value that is not null.
	present  levels
	children []*branch
	leaves   []*leaf
}

// add returns the branch and the schema of a field whose parent has the given levels.
func (p *parquetTree) add(field types.Field, present levels) (*branch, schema.Node, error) {
	if field.Type.IsDictionary() {
		// Parquet keeps no key order, and a key may be null.
		field.Type, field.Nullable = values(field.Type), true
	}
	repetition := parquet.Repetitions.Required
	if field.Nullable = field.Nullable || field.Type.ID == types.Empty; field.Nullable {
		repetition = parquet.Repetitions.Optional
		present.definition++
	}
	b, first := &branch{field: field, present: present}, len(p.leaves)
	var node schema.Node
	var err error
	if field.Type.IsNested() {
		node, err = p.addGroup(b, repetition)
	} else {
		var l *leaf
		l, node, err = newLeaf(&b.field, repetition)
		p.leaves = append(p.leaves, l)
	}
	b.leaves = p.leaves[first:]
	return b, node, err
}

func (p *parquetTree) addGroup(b *branch, repetition parquet.Repetition) (schema.Node, error) {
	t, inside := b.field.Type, b.present
	if len(t.Fields) == 0 {
		return nil, fmt.Errorf("%w: Parquet has no struct or table without columns", types.ErrUnsupported)
	}
	names := distinctNames(t.Fields)
	if t.ID == types.List {
		inside, names = levels{inside.definition + 1, inside.repetition + 1}, []string{"element"}
	}
	b.field.Type.Fields = nil
	var nodes schema.FieldList
	for i, field := range t.Fields {
		original := field.Name
		field.Name = names[i]
		if t.Form == types.Map {
			field.Nullable = false
		}
		child, node, err := p.add(field, inside)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", original, err)
		}
		b.children, nodes = append(b.children, child), append(nodes, node)
		b.field.Type.Fields = append(b.field.Type.Fields, child.field)
	}
	if t.ID == types.Struct {
		return schema.NewGroupNode(b.field.Name, repetition, nodes, noFieldID)
	}
	name, logical := "list", schema.NewListLogicalType()
	// A map whose keys may be null is none to Parquet, and stays a list of pairs.
	if entry := b.children[0]; t.Form == types.Map && entry.children[0].field.Nullable {
		b.field.Type.Form, b.field.Type.Ordered = types.Plain, false
	} else if t.Form == types.Map {
		pair := nodes[0].(*schema.GroupNode)
		name, logical, nodes = "key_value", schema.MapLogicalType{}, schema.FieldList{pair.Field(0), pair.Field(1)}
	}
	repeated, err := schema.NewGroupNode(name, parquet.Repetitions.Repeated, nodes, noFieldID)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNodeLogical(b.field.Name, repetition, schema.FieldList{repeated}, logical, noFieldID)
}

// shred adds a value to the leaves. The levels are those that it has if it is null.
func (b *branch) shred(column arrow.Array, row int, at levels) error {
	column, row = resolve(column, row)
	if column != nil {
		at.definition = b.present.definition
	}
	switch c := column.(type) {
	case nil:
		if !b.field.Nullable {
			return fmt.Errorf("%w: the field %q, which is not nullable", types.ErrHasNulls, b.field.Name)
		}
		b.mark(at)
	case *array.Struct:
		for i, child := range b.children {
			if err := child.shred(c.Field(i), row, at); err != nil {
				return err
			}
		}
	case array.ListLike:
		start, end := c.ValueOffsets(row)
		if start == end {
			b.mark(at)
		}
		at.definition++
		for i := start; i < end; i++ {
			if err := b.children[0].shred(c.ListValues(), int(i), at); err != nil {
				return err
			}
			at.repetition = b.present.repetition + 1
		}
	default:
		b.mark(at)
		return b.leaves[0].add(column, row)
	}
	return nil
}

func (b *branch) mark(at levels) {
	for _, l := range b.leaves {
		l.definitions, l.repetitions = append(l.definitions, at.definition), append(l.repetitions, at.repetition)
	}
}

// flush hands what the leaves hold to a row group.
func (p *parquetTree) flush(group file.BufferedRowGroupWriter) error {
	for i, l := range p.leaves {
		column, err := group.Column(i)
		if err != nil {
			return err
		}
		if err := l.write(column); err != nil {
			return err
		}
		l.definitions, l.repetitions = l.definitions[:0], l.repetitions[:0]
	}
	return nil
}
