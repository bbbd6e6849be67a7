package gpu_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// specCase is an entry of testdata/operator-cases.json.
type specCase struct {
	Name, Op, Error string
	Input           map[string]specColumn
	Args            specArgs
	Expect          json.RawMessage
	Ordered         bool
}

type specArgs struct {
	Keys                        []string
	Keep, Column, Mask, Indices string
	Threshold                   *int
	Index                       int32
	NullsEqual                  *bool      `json:"nulls_equal"`
	NaNsEqual                   *bool      `json:"nans_equal"`
	IncludeNulls                bool       `json:"include_nulls"`
	NaNIsNull                   bool       `json:"nan_is_null"`
	NewKeys                     specColumn `json:"new_keys"`
}

type specColumn struct {
	Type         string
	Values, Keys []any
	Indices      []*int
}

var errorKinds = map[string]error{
	"invalid_type": gpu.ErrInvalidType, "type_mismatch": gpu.ErrTypeMismatch, "size_mismatch": gpu.ErrSizeMismatch,
	"has_nulls": gpu.ErrHasNulls, "out_of_range": gpu.ErrOutOfRange, "invalid_argument": gpu.ErrInvalidArgument,
}

func decodeJSON(t *testing.T, text []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(into))
}

func TestSpecificationCases(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/operator-cases.json")
	require.NoError(t, err)
	var cases []specCase
	decodeJSON(t, text, &cases)
	require.Len(t, cases, 131)
	for _, c := range cases {
		parallel(t, c.Name, func(r rig) {
			c.check(r.clean())
			for range 3 {
				c.check(r)
			}
		})
	}
}

// parse gives each NaN a sign and a payload of its own.
func (r rig) parse(t types.DataType, value any) any {
	switch v := value.(type) {
	case nil, bool:
		return v
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = r.parse(t.Elem(), item)
		}
		return items
	case map[string]any:
		fields := make([]any, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = r.parse(f.Type, v[f.Name])
		}
		return fields
	case json.Number:
		value = v.String()
	}
	text := value.(string)
	var err error
	switch {
	case t.ID == types.String:
	case text == "NaN":
		value = gputest.NaN(r.rng, t)
	case t.IsFloatingPoint():
		value, err = strconv.ParseFloat(text, 64)
	case t.IsFixedPoint():
		value, err = decimal128.FromString(text, t.Precision, t.Scale)
	default:
		value, err = strconv.Atoi(text)
	}
	require.NoError(r, err)
	return gputest.Col(t, value).Rows[0]
}

func (r rig) parseColumn(c specColumn) values {
	v := values{Type: gputest.Type(c.Type)}
	if !v.Type.IsDictionary() {
		v.Rows, _ = r.parse(types.ListOf(types.Item(v.Type)), c.Values).([]any)
		return v
	}
	v.Keys, v.Rows = r.parse(v.Type, c.Keys).([]any), make([]any, len(c.Indices))
	for row, index := range c.Indices {
		if index != nil {
			v.Rows[row] = v.Keys[*index]
		}
	}
	return v
}

// tableNames returns the columns of the table that the operator gets.
func (c specCase) tableNames() []string {
	if c.Args.Column != "" {
		return nil
	}
	if slices.Contains([]string{"distinct_indices", "match_dictionaries", "unique_count", "distinct_count"}, c.Op) {
		return c.Args.Keys
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Input)), func(name string) bool { return name == c.Args.Mask })
}

func (a specArgs) options() gpu.DistinctOptions {
	opts := gpu.DistinctOptions{
		Keep: map[string]types.Keep{"first": types.KeepFirst, "last": types.KeepLast, "none": types.KeepNone}[a.Keep],
	}
	if a.NullsEqual != nil && !*a.NullsEqual {
		opts.Nulls = types.NullsUnequal
	}
	if a.NaNsEqual != nil && !*a.NaNsEqual {
		opts.NaNs = types.NaNsUnequal
	}
	return opts
}

func (c specCase) runOnTable(r rig) (any, error) {
	ctx, s, names, opts := r.ctx(), r.s, c.tableNames(), c.Args.options()
	var input []values
	for _, name := range names {
		input = append(input, r.parseColumn(c.Input[name]))
	}
	if c.Op == "match_dictionaries" {
		var dictionaries []*gpu.Column
		for _, v := range input {
			dictionaries = append(dictionaries, r.upload(v))
		}
		return gpu.MatchDictionaries(ctx, s, dictionaries)
	}
	table, keys := r.tableOf(input...), make([]int, len(c.Args.Keys))
	for i, name := range c.Args.Keys {
		if keys[i] = slices.Index(names, name); keys[i] < 0 {
			keys[i] = gputest.Pick(r.rng, -1, len(names))
		}
	}
	switch c.Op {
	case "apply_boolean_mask":
		return gpu.ApplyBooleanMask(ctx, s, table, r.upload(r.parseColumn(c.Input[c.Args.Mask])))
	case "drop_nulls":
		if c.Args.Threshold != nil {
			return gpu.DropNullsBelow(ctx, s, table, keys, *c.Args.Threshold)
		}
		return gpu.DropNulls(ctx, s, table, keys)
	case "drop_nans":
		if c.Args.Threshold != nil {
			return gpu.DropNaNsBelow(ctx, s, table, keys, *c.Args.Threshold)
		}
		return gpu.DropNaNs(ctx, s, table, keys)
	case "unique":
		return gpu.Unique(ctx, s, table, keys, opts.Keep, opts.Nulls)
	case "distinct":
		return gpu.Distinct(ctx, s, table, keys, opts)
	case "stable_distinct":
		return gpu.StableDistinct(ctx, s, table, keys, opts)
	case "distinct_indices":
		return gpu.DistinctIndices(ctx, s, table, opts)
	case "unique_count":
		return gpu.UniqueCount(ctx, s, table, opts.Nulls)
	}
	require.Equal(r, "distinct_count", c.Op)
	return gpu.DistinctCount(ctx, s, table, opts.Nulls)
}

func (c specCase) runOnColumn(r rig) (any, error) {
	ctx, s, input := r.ctx(), r.s, r.upload(r.parseColumn(c.Input[c.Args.Column]))
	nulls, nans := types.ExcludeNulls, types.NaNIsValid
	if c.Args.IncludeNulls {
		nulls = types.IncludeNulls
	}
	if c.Args.NaNIsNull {
		nans = types.NaNIsNull
	}
	switch c.Op {
	case "unique_count":
		return gpu.UniqueCountColumn(ctx, s, input, nulls, nans)
	case "distinct_count":
		return gpu.DistinctCountColumn(ctx, s, input, nulls, nans)
	case "encode":
		return gpu.Encode(ctx, s, input, types.Int32)
	case "decode":
		return gpu.Decode(ctx, s, input)
	case "add_keys":
		return gpu.AddKeys(ctx, s, input, r.upload(r.parseColumn(c.Args.NewKeys)))
	case "remove_keys":
		return gpu.RemoveKeys(ctx, s, input, r.upload(r.parseColumn(c.Args.NewKeys)))
	case "set_keys":
		return gpu.SetKeys(ctx, s, input, r.upload(r.parseColumn(c.Args.NewKeys)))
	case "remove_unused_keys":
		return gpu.RemoveUnusedKeys(ctx, s, input)
	}
	require.Equal(r, "extract_list_element", c.Op)
	if c.Args.Indices != "" {
		return gpu.ExtractListElements(ctx, s, input, r.upload(r.parseColumn(c.Input[c.Args.Indices])))
	}
	return gpu.ExtractListElement(ctx, s, input, c.Args.Index)
}

func (c specCase) check(r rig) {
	run := c.runOnTable
	if c.Args.Column != "" {
		run = c.runOnColumn
	}
	result, err := run(r)
	if c.Error != "" {
		require.ErrorIs(r, err, errorKinds[c.Error])
		return
	}
	var got []values
	switch result := result.(type) {
	case int32:
		require.Equal(r, string(c.Expect), strconv.Itoa(r.count(result, err)))
		return
	case *gpu.Column:
		var want specColumn
		decodeJSON(r.T, c.Expect, &want)
		c.compare(r, []values{r.parseColumn(want)}, []values{r.column(result, err)})
		return
	case *gpu.Table:
		got = r.table(result, err)
	case []*gpu.Column:
		got = r.columns(result, err)
	}
	var byName map[string]specColumn
	decodeJSON(r.T, c.Expect, &byName)
	var want []values
	for _, name := range c.tableNames() {
		want = append(want, r.parseColumn(byName[name]))
	}
	c.compare(r, want, got)
}

// oneNaN returns the value with every NaN in it replaced by the same one.
func oneNaN(value any) any {
	if items, ok := value.([]any); ok && items != nil {
		out := make([]any, len(items))
		for i, item := range items {
			out[i] = oneNaN(item)
		}
		return out
	}
	if gputest.IsNaN(value) {
		return "NaN"
	}
	return value
}

func (c specCase) compare(r rig, want, got []values) {
	require.Len(r, got, len(want))
	for _, table := range [][]values{want, got} {
		for i, v := range table {
			table[i].Rows, table[i].Keys = oneNaN(v.Rows).([]any), oneNaN(v.Keys).([]any)
		}
		if !c.Ordered {
			sortRows(table)
		}
	}
	for i := range want {
		r.same(want[i], got[i])
	}
}

// sortRows puts the rows of a table in an order that depends only on their values.
func sortRows(table []values) {
	key := func(row int) string {
		var text strings.Builder
		for _, v := range table {
			text.WriteString(gputest.Equality{Exact: true}.Key(v.Type, v.Rows[row]))
		}
		return text.String()
	}
	order := span(len(table[0].Rows))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
	for i, v := range table {
		table[i] = v.Take(order)
	}
}
