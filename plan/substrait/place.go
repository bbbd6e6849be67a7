package substrait

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/types"
)

// placeError is an error with its place in the plan, as a path of Substrait
// field names. The path grows as the error travels outwards.
type placeError struct {
	innermostFirst []string
	err            error
}

func (e *placeError) Unwrap() error { return e.err }

func (e *placeError) Error() string {
	const shown = 12 // at each end of a long path
	path := slices.Clone(e.innermostFirst)
	slices.Reverse(path)
	if len(path) > 2*shown {
		path = slices.Concat(path[:shown], []string{"(...)"}, path[len(path)-shown:])
	}
	return fmt.Sprintf("%v, at %s", e.err, strings.Join(path, "."))
}

// at records that err, which may be nil, arose inside the named field.
func at(field string, err error) error {
	if err == nil {
		return nil
	}
	var placed *placeError
	if !errors.As(err, &placed) {
		placed = &placeError{err: err}
	}
	placed.innermostFirst = append(placed.innermostFirst, field)
	return placed
}

// atItem is at for item i of a repeated field.
func atItem(field string, i int, err error) error {
	if err == nil {
		return nil
	}
	return at(fmt.Sprintf("%s[%d]", field, i), err)
}

// each converts the items of a repeated field.
func each[From, To any](field string, items []From, convert func(From) (To, error)) ([]To, error) {
	out := make([]To, len(items))
	for i, item := range items {
		var err error
		if out[i], err = convert(item); err != nil {
			return nil, atItem(field, i, err)
		}
	}
	return out, nil
}

// chosen names the member of a oneof that m has set, or is "".
func chosen(m proto.Message, oneof protoreflect.Name) string {
	r := m.ProtoReflect()
	if field := r.WhichOneof(r.Descriptor().Oneofs().ByName(oneof)); field != nil {
		return string(field.Name())
	}
	return ""
}

// member returns the value in the generated wrapper of a oneof, or nil. It is much quicker than protoreflect.
func member(oneof any) any {
	if oneof == nil {
		return nil
	}
	return reflect.ValueOf(oneof).Elem().Field(0).Interface()
}

// refuse is the error for a oneof of m whose member we do not run, or that has
// none. what says what m is, such as "relation".
func refuse(what string, m proto.Message, oneof protoreflect.Name) error {
	if name := chosen(m, oneof); name != "" {
		return types.Unsupportedf("%s %s", name, what)
	}
	return types.Invalidf("missing %s", what)
}
