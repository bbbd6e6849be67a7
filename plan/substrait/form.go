package substrait

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// form lists, by number, the fields of a message that checkMessage has nothing to say about.
type form []formField

type formField struct {
	wireTypes uint8 // A bit for each that the field may have.
	message   *form
	enum      protoreflect.EnumValueDescriptors
}

var forms struct {
	sync.Mutex
	known map[protoreflect.FullName]*form
}

func formOf(m protoreflect.MessageDescriptor) *form {
	forms.Lock()
	defer forms.Unlock()
	if forms.known == nil {
		forms.known = map[protoreflect.FullName]*form{}
	}
	return describeForm(m, forms.known)
}

func describeForm(m protoreflect.MessageDescriptor, known map[protoreflect.FullName]*form) *form {
	if f := known[m.FullName()]; f != nil {
		return f
	}
	f := new(form)
	known[m.FullName()] = f
	add := func(number protowire.Number, field formField) {
		*f = append(*f, make(form, max(0, int(number)+1-len(*f)))...)
		(*f)[number] = field
	}
	for _, foreign := range foreignFields[m.FullName()] {
		if foreign.kind == harmless {
			add(foreign.number, formField{wireTypes: 1<<protowire.VarintType | 1<<protowire.BytesType})
		}
	}
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		if field.FullName() == enhancement {
			continue
		}
		described := formField{wireTypes: 1 << wireTypeOf(field.Kind())}
		switch {
		case field.Message() != nil:
			described.message = describeForm(field.Message(), known)
		case field.Enum() != nil:
			described.enum = field.Enum().Values()
		case field.IsList(): // It may be packed.
			described.wireTypes |= 1 << protowire.BytesType
		}
		add(field.Number(), described)
	}
	return f
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.MessageKind, protoreflect.StringKind, protoreflect.BytesKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	default:
		return protowire.VarintType
	}
}

// covers reports whether a message, which has been decoded without error, has only what f lists.
// It reads the bytes, in a twentieth of the time that reflection over the message takes.
func (f form) covers(data []byte) bool {
	for len(data) > 0 {
		number, wireType, tag := protowire.ConsumeTag(data)
		if tag < 0 || int(number) >= len(f) || f[number].wireTypes&(1<<wireType) == 0 {
			return false
		}
		field, value := &f[number], data[tag:]
		if field.message != nil {
			if inner, _ := protowire.ConsumeBytes(value); !field.message.covers(inner) {
				return false
			}
		} else if field.enum != nil {
			if n, _ := protowire.ConsumeVarint(value); field.enum.ByNumber(protoreflect.EnumNumber(n)) == nil {
				return false
			}
		}
		size := protowire.ConsumeFieldValue(number, wireType, value)
		if size < 0 {
			return false
		}
		data = value[size:]
	}
	return true
}
