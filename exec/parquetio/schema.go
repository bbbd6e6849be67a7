package parquetio

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// arrowSchemaKey holds the Arrow schema that the file was written from.
const arrowSchemaKey = "ARROW:schema"

// fieldIDKey is the metadata in which pyarrow keeps a Parquet field's number.
const fieldIDKey = "PARQUET:field_id"

// levels places a field among a leaf's repetition and definition levels. A pair
// of them starts one of its rows if the first is at most rep and the second at
// least present. The row is valid if the second is at least defined.
type levels struct{ rep, present, defined int16 }

// node is a field with the means to read it.
type node struct {
	field types.Field
	levels
	leaf     int // the first Parquet column at or below it
	children []*node
}

func readSchema(footer *metadata.FileMetaData) (types.Schema, []*node, error) {
	var (
		walk         schemaWalk
		keys, values []string
		written      types.Schema
	)
	root, err := walk.group(footer.Schema.Root(), levels{}, 0)
	if err != nil {
		return types.Schema{}, nil, err
	}
	for _, pair := range footer.KeyValueMetadata() {
		if pair.Key != arrowSchemaKey {
			keys, values = append(keys, pair.Key), append(values, pair.GetValue())
		} else if written, err = decodeArrowSchema(pair.GetValue()); err != nil {
			return types.Schema{}, nil, err
		}
	}
	root.restore(types.Field{Type: types.StructOf(written.Fields...)})
	return types.Schema{Fields: root.field.Type.Fields, Metadata: arrow.NewMetadata(keys, values)}, root.children, nil
}

func decodeArrowSchema(text string) (types.Schema, error) {
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return types.Schema{}, damaged(fmt.Errorf("%s: %w", arrowSchemaKey, err))
	}
	return arrowio.DecodeSchema(encoded)
}

// schemaWalk numbers the leaves as it meets them.
type schemaWalk struct{ leaves int }

// field reads n, whose parent has the given levels.
func (w *schemaWalk) field(n schema.Node, at levels, depth int) (read *node, err error) {
	optional := n.RepetitionType() == parquet.Repetitions.Optional
	if optional {
		at.defined++
	}
	if n.RepetitionType() == parquet.Repetitions.Repeated {
		read, err = w.list(n, at, func(at levels) (*node, error) { return w.value(n, at, depth+1) })
	} else {
		read, err = w.value(n, at, depth)
	}
	if err != nil {
		return nil, err
	}
	read.field.Nullable = optional
	if id, known := n.FieldID(), read.field.Metadata; id >= 0 {
		read.field.Metadata = arrow.NewMetadata(append(known.Keys(), fieldIDKey), append(known.Values(), strconv.Itoa(int(id))))
	}
	return read, nil
}

// value reads n, whose own repetition is already counted in the levels.
func (w *schemaWalk) value(n schema.Node, at levels, depth int) (*node, error) {
	if depth > types.MaxDepth {
		return nil, fmt.Errorf("%w: lists and structs nested more than %d deep", types.ErrUnsupported, types.MaxDepth)
	}
	group, ok := n.(*schema.GroupNode)
	if !ok {
		field, err := leafField(n.(*schema.PrimitiveNode))
		w.leaves++
		return &node{field: field, levels: at, leaf: w.leaves - 1}, err
	}
	switch n.LogicalType().(type) {
	case schema.ListLogicalType:
		return w.annotatedList(group, at, depth, false)
	case schema.MapLogicalType:
		return w.annotatedList(group, at, depth, true)
	}
	if group.NumFields() == 0 {
		return nil, fmt.Errorf("column %q: %w: a group without fields", n.Path(), types.ErrUnsupported)
	}
	return w.group(group, at, depth+1)
}

func (w *schemaWalk) group(group *schema.GroupNode, at levels, depth int) (*node, error) {
	n := &node{field: types.Field{Name: group.Name(), Type: types.StructOf()}, levels: at, leaf: w.leaves}
	for i := range group.NumFields() {
		child, err := w.field(group.Field(i), at, depth)
		if err != nil {
			return nil, err
		}
		n.children, n.field.Type.Fields = append(n.children, child), append(n.field.Type.Fields, child.field)
	}
	return n, nil
}

// annotatedList reads a LIST or MAP group, by the format's rules for the forms
// that older writers used.
func (w *schemaWalk) annotatedList(group *schema.GroupNode, at levels, depth int, isMap bool) (*node, error) {
	if group.NumFields() != 1 || group.Field(0).RepetitionType() != parquet.Repetitions.Repeated {
		return nil, damaged(fmt.Errorf("list %q does not have one repeated field", group.Path()))
	}
	repeated := group.Field(0)
	inner, _ := repeated.(*schema.GroupNode)
	isMap = isMap && inner != nil && inner.NumFields() == 2
	n, err := w.list(group, at, func(at levels) (*node, error) {
		switch {
		case isMap:
			return w.group(inner, at, depth+2)
		case inner == nil || inner.NumFields() != 1 || inner.Name() == "array" || inner.Name() == group.Name()+"_tuple" ||
			inner.Field(0).RepetitionType() == parquet.Repetitions.Repeated:
			return w.value(repeated, at, depth+1)
		}
		return w.field(inner.Field(0), at, depth+1)
	})
	if err == nil && isMap {
		n.field.Type.Form = types.Map
	}
	return n, err
}

func (w *schemaWalk) list(n schema.Node, at levels, element func(levels) (*node, error)) (*node, error) {
	child, err := element(levels{rep: at.rep + 1, present: at.defined + 1, defined: at.defined + 1})
	if err != nil {
		return nil, err
	}
	field := types.Field{Name: n.Name(), Type: types.ListOf(child.field)}
	return &node{field: field, levels: at, leaf: child.leaf, children: []*node{child}}, nil
}

// restore takes from the Arrow field that n was written from what Parquet's own
// types cannot say, as far as it agrees with what is stored.
func (n *node) restore(written types.Field) {
	t, w := &n.field.Type, written.Type
	if written.Metadata.Len() > 0 {
		n.field.Metadata = written.Metadata
	}
	switch {
	case t.IsNested():
		if w.ID != t.ID || len(w.Fields) != len(t.Fields) {
			return
		}
		if (t.Form == types.Map) == (w.Form == types.Map) {
			t.Form, t.Size, t.Ordered = w.Form, w.Size, w.Ordered
		}
		for i, child := range n.children {
			child.restore(w.Fields[i])
			t.Fields[i] = child.field
		}
	case t.TimeZone != "" && w.TimeZone != "":
		t.TimeZone = w.TimeZone
	case t.ID == types.Int64 && w.IsDuration() && !w.TimeOfDay,
		t.IsFixedPoint() && w.IsFixedPoint() && t.Precision == w.Precision && t.Scale == w.Scale:
		*t = w
	case t.ID == types.String && t.Form == types.Plain && w.IsDictionary():
		*t = types.DictionaryOf(w.Index, *t)
		t.Ordered = w.Ordered
	case t.Equal(w) && t.Form == types.Plain && (w.Form == types.Large || w.Form == types.View):
		t.Form = w.Form
	}
}

// dropViews has strings read with offsets, which is how they are stored, where
// the schema says views.
func (n *node) dropViews() {
	t := &n.field.Type
	if t.ID == types.String && t.Form == types.View {
		t.Form = types.Plain
	}
	t.Fields = slices.Clone(t.Fields)
	for i, child := range n.children {
		child.dropViews()
		t.Fields[i] = child.field
	}
}
