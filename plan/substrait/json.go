package substrait

import (
	"bytes"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	_ "google.golang.org/protobuf/types/known/wrapperspb" // pyarrow's literals, inside an Any

	"warpflight/gpu/types"
)

// renamedEnumValues maps the old spellings of enum values to their numbers.
var renamedEnumValues = map[protoreflect.FullName]map[string]string{
	"substrait.JoinRel.JoinType": {`"JOIN_TYPE_SEMI"`: "5", `"JOIN_TYPE_ANTI"`: "6", `"JOIN_TYPE_SINGLE"`: "7"},
}

// adaptJSON returns text that protojson reads strictly: harmless foreign fields
// and optimisation hints are gone, and renamed enum values are numbers. It
// overwrites them with spaces, so that protojson's line and column stay true.
// It reports too whether there is a foreign field that we read.
func adaptJSON(text []byte, m protoreflect.MessageDescriptor) (_ []byte, wide bool, _ error) {
	a := jsonAdapter{in: json.NewDecoder(bytes.NewReader(text)), out: bytes.Clone(text)}
	a.in.UseNumber()
	token, err := a.token()
	if err == nil {
		err = a.message(token, m, 0)
	}
	return a.out, a.wide, err
}

type jsonAdapter struct {
	in   *json.Decoder
	out  []byte
	wide bool
}

// message reads the rest of a message that began with token.
func (a *jsonAdapter) message(token json.Token, m protoreflect.MessageDescriptor, depth int) error {
	switch {
	case token == nil:
		return nil
	case token != json.Delim('{'):
		return types.Invalidf("a %s must be a JSON object", m.Name())
	case depth > MaxDepth:
		return types.Invalidf("the plan nests deeper than %d messages", MaxDepth)
	}
	for kept := false; a.in.More(); {
		start := a.in.InputOffset() // of the comma, unless this is the first member
		key, err := a.token()
		if err != nil {
			return err
		}
		keep, err := a.member(fmt.Sprint(key), m, depth)
		switch {
		case err != nil:
			return err
		case !keep:
			a.overwrite(start, a.in.InputOffset(), "")
		case !kept && a.out[start] == ',':
			a.out[start] = ' '
		}
		kept = kept || keep
	}
	_, err := a.token()
	return err
}

// member reads the value of the member called name and says whether it stays.
func (a *jsonAdapter) member(name string, m protoreflect.MessageDescriptor, depth int) (keep bool, err error) {
	field := m.Fields().ByJSONName(name)
	if field == nil {
		field = m.Fields().ByTextName(name)
	}
	if field == nil {
		foreign, err := findForeign(m, fmt.Sprintf("%.100q", name), func(f foreignField) bool { return name == f.name || name == f.jsonName() })
		if err != nil {
			return false, err
		}
		if foreign.kind != harmless {
			a.wide, field = true, widened(m).Fields().ByNumber(foreign.number)
		}
	}
	if field == nil || field.FullName() == "substrait.extensions.AdvancedExtension.optimization" {
		_, err := a.raw()
		return false, err
	}
	if field.Message() == nil || field.Message().FullName() == "google.protobuf.Any" {
		return true, at(string(field.Name()), a.leaf(field))
	}
	token, err := a.token()
	if err != nil {
		return false, err
	}
	if !field.IsList() || token != json.Delim('[') {
		return true, at(string(field.Name()), a.message(token, field.Message(), depth+1))
	}
	for i := 0; a.in.More(); i++ {
		if token, err = a.token(); err == nil {
			err = a.message(token, field.Message(), depth+1)
		}
		if err != nil {
			return false, atItem(string(field.Name()), i, err)
		}
	}
	_, err = a.token()
	return true, err
}

// leaf reads a scalar, a list of scalars or an Any.
func (a *jsonAdapter) leaf(field protoreflect.FieldDescriptor) error {
	raw, err := a.raw()
	if err != nil {
		return err
	}
	if field.Enum() != nil {
		if number, ok := renamedEnumValues[field.Enum().FullName()][string(raw)]; ok {
			a.overwrite(a.in.InputOffset()-int64(len(raw)), a.in.InputOffset(), number)
		}
	}
	var detail struct {
		Type string `json:"@type"`
	}
	if field.Message() != nil && json.Unmarshal(raw, &detail) == nil && detail.Type != "" {
		if _, err := protoregistry.GlobalTypes.FindMessageByURL(detail.Type); err != nil {
			return types.Unsupportedf("%s %.200q", field.Name(), detail.Type)
		}
	}
	return nil
}

func (a *jsonAdapter) token() (json.Token, error) {
	token, err := a.in.Token()
	return token, a.syntax(err)
}

func (a *jsonAdapter) raw() (json.RawMessage, error) {
	var raw json.RawMessage
	err := a.in.Decode(&raw)
	return raw, a.syntax(err)
}

func (a *jsonAdapter) syntax(err error) error {
	if err == nil {
		return nil
	}
	return types.Invalidf("bad JSON after byte %d: %v", a.in.InputOffset(), err)
}

// overwrite puts text and then spaces over a range, and keeps its newlines.
func (a *jsonAdapter) overwrite(start, end int64, text string) {
	rest := a.out[start:end]
	rest = rest[copy(rest, text):]
	for i, c := range rest {
		if c != '\n' {
			rest[i] = ' '
		}
	}
}
