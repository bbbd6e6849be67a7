package substrait

import (
	"fmt"
	"slices"
	"strings"

	"warpflight/gpu/types"
)

// named returns fields under names, which lists the columns and the fields of
// their structs depth first.
func named(fields []types.Field, names []string) ([]types.Field, error) {
	used := 0
	var rename func(fields []types.Field, parent types.DataType, entries bool) []types.Field
	rename = func(fields []types.Field, parent types.DataType, entries bool) []types.Field {
		fields = slices.Clone(fields)
		for i := range fields {
			// A list's element has no name in Substrait, and nor have a map's key and value.
			if parent.ID == types.Struct && !entries {
				if used < len(names) {
					fields[i].Name = names[used]
				}
				used++
			}
			t := &fields[i].Type
			t.Fields = rename(t.Fields, *t, parent.Form == types.Map)
		}
		return fields
	}
	out := rename(fields, types.Of(types.Struct), false)
	if used != len(names) {
		return nil, types.Invalidf("%d names for %d columns, which need %d with the fields of their structs", len(names), len(fields), used)
	}
	return out, nil
}

// columnFinder matches a name exactly first, then ignoring case if that is
// unambiguous.
type columnFinder struct {
	fields        []types.Field
	exact, folded map[string][]int // Made when first needed.
}

func (f *columnFinder) index() {
	f.exact, f.folded = map[string][]int{}, map[string][]int{}
	for i, field := range f.fields {
		folded := strings.ToLower(field.Name)
		f.exact[field.Name] = append(f.exact[field.Name], i)
		f.folded[folded] = append(f.folded[folded], i)
	}
}

// find looks for the column that a plan lists at the given position, which
// decides between columns that have the very same name.
func (f *columnFinder) find(name string, position int) (int, error) {
	if 0 <= position && position < len(f.fields) && f.fields[position].Name == name {
		return position, nil
	}
	if f.exact == nil {
		f.index()
	}
	matches := f.exact[name]
	if len(matches) == 0 {
		matches = f.folded[strings.ToLower(name)]
	}
	if len(matches) == 0 {
		return 0, fmt.Errorf("%w: no column %.200q", types.ErrInvalidArgument, name)
	}
	if len(matches) > 1 {
		return 0, types.Invalidf("%.200q could mean any of %d columns", name, len(matches))
	}
	return matches[0], nil
}
