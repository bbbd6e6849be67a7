package substrait

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"warpflight/gpu/types"
)

// foreignField is a field of an older or newer Substrait that our generated
// messages lack. In a decoded plan it is among its message's unknown fields.
type foreignField struct {
	number protowire.Number
	name   string
	// kind is one of the constants below, or the name of a message or an enum.
	kind string
}

const (
	harmless  = "harmless" // It cannot change the answer of a plan that we run.
	refused   = "refused"
	uint32Key = "uint32"
	fetchMode = "FetchMode"
)

// The foreign fields that we read. A top-N relation is a SortRel with more
// fields, and a lateral join has just those of a JoinRel.
var (
	relAnchor     = foreignField{5, "rel_anchor", uint32Key}
	relReference  = foreignField{2, "rel_reference", uint32Key}
	topN          = foreignField{23, "top_n", "SortRel"}
	topNOffset    = foreignField{4, "offset", "Expression"}
	topNCount     = foreignField{5, "count", "Expression"}
	topNMode      = foreignField{6, "mode", fetchMode}
	lateralJoin   = foreignField{24, "lateral_join", "JoinRel"}
	hashResidual  = foreignField{11, "residual_expression", "Expression"}
	mergeResidual = foreignField{9, "residual_expression", "Expression"}
	boundOffset   = foreignField{2, "offset_expr", "Expression"}
)

var fetchModes = []string{"FETCH_MODE_UNSPECIFIED", "FETCH_MODE_ROWS_ONLY", withTies}

const withTies = "FETCH_MODE_WITH_TIES"

// foreignFields lists them all by message. The URI fields are harmless because
// functions resolve by name, and execution_behavior only serves what we refuse.
var foreignFields = map[protoreflect.FullName][]foreignField{
	"substrait.Plan": {{1, "extension_uris", harmless}, {10, "execution_behavior", harmless}},
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionFunction":      uriReference,
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionType":          uriReference,
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionTypeVariation": uriReference,

	"substrait.PlanRel":      {{3, "detached_expressions", refused}},
	"substrait.RelCommon":    {relAnchor},
	"substrait.Rel":          {topN, lateralJoin},
	"substrait.SortRel":      {topNOffset, topNCount, topNMode},
	"substrait.HashJoinRel":  {hashResidual},
	"substrait.MergeJoinRel": {mergeResidual},
	"substrait.Expression":   {{17, "execution_context_variable", refused}, {18, "detached_expression_ordinal", refused}},

	"substrait.Expression.FieldReference.OuterReference":  {relReference},
	"substrait.Expression.WindowFunction.Bound.Preceding": {boundOffset},
	"substrait.Expression.WindowFunction.Bound.Following": {boundOffset},
}

var uriReference = []foreignField{{1, "extension_uri_reference", harmless}}

// findForeign returns the field that m lacks, unless it is unknown or refused.
func findForeign(m protoreflect.MessageDescriptor, label any, matches func(foreignField) bool) (foreignField, error) {
	fields := foreignFields[m.FullName()]
	i := slices.IndexFunc(fields, matches)
	if i < 0 {
		return foreignField{}, types.Invalidf("unknown field %v in a %s", label, m.Name())
	}
	if fields[i].kind == refused {
		return fields[i], types.Unsupportedf("%s in a %s", fields[i].name, m.Name())
	}
	return fields[i], nil
}

func (f foreignField) jsonName() string {
	words := strings.Split(f.name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

func (f foreignField) isMessage() bool { return f.kind != uint32Key && f.kind != fetchMode }

// encodedAs reports whether the field may have that wire type.
func (f foreignField) encodedAs(t protowire.Type) bool {
	return f.kind == harmless || t == protowire.BytesType && f.isMessage() || t == protowire.VarintType && !f.isMessage()
}

// raw returns the encoded value of the field in m, or nil if it has none.
// Decoding has checked the encoding, and that there is at most one.
func (f foreignField) raw(m proto.Message) []byte {
	for rest := m.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if _, _, tag := protowire.ConsumeTag(rest); number == f.number {
			return rest[tag:size]
		}
		rest = rest[size:]
	}
	return nil
}

// integer returns the field's value in m, and whether it is there.
func (f foreignField) integer(m proto.Message) (uint64, bool) {
	value, size := protowire.ConsumeVarint(f.raw(m))
	return value, size > 0
}

// maxForeignBytes bounds the decoding of foreign fields, which copies one again
// for each that it lies in.
const maxForeignBytes = 4 * MaxPlanBytes

// foreign decodes a field of m into a message, and reports whether it is there.
func (l *lowerer) foreign(m proto.Message, f foreignField, into proto.Message) (bool, error) {
	data, size := protowire.ConsumeBytes(f.raw(m))
	if size < 0 {
		return false, nil
	}
	if l.foreignBytes += len(data); l.foreignBytes > maxForeignBytes {
		return true, types.Invalidf("%s is nested too deeply for its size", f.name)
	}
	return true, at(f.name, unmarshalBinary(data, into))
}

// foreignExpression returns a field of m that is an expression, or nil.
func (l *lowerer) foreignExpression(m proto.Message, f foreignField) (e *pb.Expression, err error) {
	if f.raw(m) != nil {
		e = new(pb.Expression)
		_, err = l.foreign(m, f, e)
	}
	return e, err
}

// wideFiles describes Substrait with the foreign fields that we read. JSON
// that has one of them is decoded through it.
var wideFiles = sync.OnceValue(func() *protoregistry.Files {
	algebra := protodesc.ToFileDescriptorProto(pb.File_substrait_algebra_proto)
	modes := &descriptorpb.EnumDescriptorProto{Name: proto.String(fetchMode)}
	for i, name := range fetchModes {
		modes.Value = append(modes.Value, &descriptorpb.EnumValueDescriptorProto{Name: &name, Number: proto.Int32(int32(i))})
	}
	algebra.EnumType = append(algebra.EnumType, modes)
	widen("substrait", algebra.GetMessageType())

	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{algebra}}
	seen := map[string]bool{algebra.GetName(): true}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if !seen[file.Path()] {
			seen[file.Path()], set.File = true, append(set.File, protodesc.ToFileDescriptorProto(file))
		}
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
	}
	add(pb.File_substrait_plan_proto)
	files, err := protodesc.NewFiles(set)
	if err != nil {
		panic(fmt.Errorf("the foreign fields do not fit Substrait's messages: %w", err))
	}
	return files
})

// widened returns a message of Substrait as wideFiles has it.
func widened(m protoreflect.MessageDescriptor) protoreflect.MessageDescriptor {
	found, _ := wideFiles().FindDescriptorByName(m.FullName()) // It has them all.
	m, _ = found.(protoreflect.MessageDescriptor)
	return m
}

func widen(parent protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		name := parent.Append(protoreflect.Name(m.GetName()))
		widen(name, m.GetNestedType())
		for _, f := range foreignFields[name] {
			field := &descriptorpb.FieldDescriptorProto{Name: &f.name, Number: proto.Int32(int32(f.number))}
			switch f.kind {
			case harmless, refused:
				continue
			case uint32Key: // It is in a oneof of its own, so that 0 is kept.
				field.Type, field.OneofIndex = descriptorpb.FieldDescriptorProto_TYPE_UINT32.Enum(), proto.Int32(int32(len(m.GetOneofDecl())))
				m.OneofDecl = append(m.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: proto.String("has_" + f.name)})
			default:
				field.TypeName = proto.String(".substrait." + f.kind)
			}
			m.Field = append(m.Field, field)
		}
	}
}
