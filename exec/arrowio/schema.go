package arrowio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"warpflight/gpu/types"
)

// The limits of a schema. A flatbuffer may refer to one part many times, so
// they count what it would expand to.
const (
	MaxFields      = 100_000
	MaxSchemaBytes = 64 << 20
)

// EncodeSchema returns the schema as an IPC stream starts with it, which is
// also how Flight carries a schema.
func EncodeSchema(schema types.Schema) ([]byte, error) {
	header, err := schemaHeader(schema)
	if err != nil {
		return nil, err
	}
	return Frame(header), nil
}

// DecodeSchema is the reverse of EncodeSchema.
func DecodeSchema(encoded []byte) (types.Schema, error) {
	r, err := OpenStream(bytes.NewReader(encoded), int64(len(encoded)))
	if err != nil {
		return types.Schema{}, err
	}
	return r.Schema(), nil
}

// schemaHeader has Arrow Go write each narrow decimal as a decimal128, and then
// points the field at a type of the right width.
func schemaHeader(schema types.Schema) ([]byte, error) {
	var leaves []types.DataType
	schema.Fields = mapFields(schema.Fields, func(t *types.DataType) {
		leaves = append(leaves, *t)
		if t.IsFixedPoint() {
			t.ID = types.Decimal128
		}
	})
	var payloads collector
	if err := ipc.NewWriterWithPayloadWriter(&payloads, ipc.WithSchema(schema.Arrow())).Close(); err != nil {
		return nil, err
	}
	header := payloads[0].header
	fields, err := listFields(header)
	if err != nil {
		return nil, err
	}
	for i, t := range leaves {
		if t.IsFixedPoint() && t.ID != types.Decimal128 {
			header = pad(header)
			decimal, slot := decimalTable(t), fields[i].at(fieldType)
			flatbuffers.WriteUOffsetT(header[slot:], flatbuffers.UOffsetT(len(header))+root(decimal).Pos-slot)
			header = append(header, decimal...)
		}
	}
	return pad(header), nil
}

func decimalTable(t types.DataType) []byte {
	b := flatbuffers.NewBuilder(32)
	b.StartObject(3)
	b.PrependInt32Slot(decimalPrecision, t.Precision, 0)
	b.PrependInt32Slot(decimalScale, t.Scale, 0)
	b.PrependInt32Slot(decimalBits, int32(8*t.Width()), 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

// parseSchema has Arrow Go read each narrow decimal as a decimal128, and then
// narrows it again. It also returns the flatbuffer's fields, parents first.
func parseSchema(header []byte) (types.Schema, []table, error) {
	fields, err := listFields(header)
	if err != nil {
		return types.Schema{}, nil, err
	}
	widened := slices.Clone(header)
	for _, field := range fields {
		if narrowDecimal(field) != types.Empty {
			flatbuffers.WriteInt32(widened[field.child(fieldType).at(decimalBits):], 128)
		}
	}
	r, err := ipc.NewReader(bytes.NewReader(Frame(widened)))
	if err != nil {
		return types.Schema{}, nil, malformed("%w", err)
	}
	defer r.Release()
	schema, err := types.SchemaFromArrow(r.Schema())
	if err != nil {
		return types.Schema{}, nil, err
	}
	next := 0
	schema.Fields = mapFields(schema.Fields, func(t *types.DataType) {
		if id := narrowDecimal(fields[next]); id != types.Empty {
			if t.ID = id; t.Precision > id.MaxPrecision() {
				err = malformed("field %q: %s cannot have precision %d", fields[next].vector(fieldName, 1), id, t.Precision)
			}
		}
		next++
	})
	return schema, fields, err
}

// narrowDecimal returns Decimal32 or Decimal64 for such a field, or else Empty.
func narrowDecimal(field table) types.ID {
	if field.byte(fieldKind) == kindDecimal {
		switch field.child(fieldType).int32(decimalBits) {
		case 32:
			return types.Decimal32
		case 64:
			return types.Decimal64
		}
	}
	return types.Empty
}

// mapFields copies fields and lets change edit one type for each field, parents
// first. As in IPC, a dictionary's field has the type of its keys.
func mapFields(fields []types.Field, change func(*types.DataType)) []types.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		if !t.IsDictionary() {
			change(t)
		}
		t.Fields = mapFields(t.Fields, change)
	}
	return fields
}

// listFields returns every field of a schema message, parents first. It visits
// all that Arrow Go allocates for, so a message that passes is safe to give it.
func listFields(header []byte) ([]table, error) {
	message := root(header)
	if message.byte(messageKind) != kindSchema || message.int64(messageBodyLength) != 0 {
		return nil, malformed("the stream does not start with a schema")
	}
	if message.int16(messageVersion) < version4 {
		return nil, fmt.Errorf("%w: Arrow data from before format version 4", types.ErrUnsupported)
	}
	var walk schemaWalk
	schema := message.child(messageHeader)
	if err := walk.visit(schema, schemaFields, schemaMetadata, 0); err != nil {
		return nil, err
	}
	return walk.fields, nil
}

type schemaWalk struct {
	fields []table
	bytes  int
}

func (w *schemaWalk) visit(parent table, children, metadata, depth int) error {
	const pairOverhead = 32
	for pair := range parent.each(metadata) {
		w.bytes += pairOverhead + len(pair.vector(pairKey, 1)) + len(pair.vector(pairValue, 1))
	}
	if w.bytes > MaxSchemaBytes || len(w.fields) > MaxFields || depth > types.MaxDepth+1 {
		return fmt.Errorf("%w: a schema has at most %d fields, %d levels and %d MiB of names and metadata",
			types.ErrInvalidArgument, MaxFields, types.MaxDepth, MaxSchemaBytes>>20)
	}
	for field := range parent.each(children) {
		name := field.vector(fieldName, 1)
		if !utf8.Valid(name) {
			return malformed("field name %.100q is not UTF-8", name)
		}
		w.fields = append(w.fields, field)
		w.bytes += len(name)
		switch field.byte(fieldKind) {
		case kindTimestamp:
			w.bytes += len(field.child(fieldType).vector(timestampZone, 1))
		case kindUnion:
			w.bytes += len(field.child(fieldType).vector(unionTypeIDs, 4))
		}
		if err := w.visit(field, fieldChildren, fieldMetadata, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Frame puts the marker and the length before a header, as a stream has them.
// Without a header they end the stream.
func Frame(header []byte) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte(StreamMagic), uint32(len(header))), header...)
}

func pad(b []byte) []byte { return append(b, make([]byte, -len(b)&7)...) }
