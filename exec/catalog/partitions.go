package catalog

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/types"
)

// nullPartition is the value that Hive-style writers put for a null.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// partitions holds the columns that key=value folders stand for. As in
// pyarrow.dataset, one is int32 if all its values are, and otherwise a string.
type partitions struct {
	fields []types.Field
	values [][]string // by file, then by field
}

func newPartitions(files []sourceFile) (partitions, error) {
	var p partitions
	keys, _ := parseFolders(files[0].folders)
	for _, key := range keys {
		p.fields = append(p.fields, types.Field{Name: key, Type: types.Of(types.Int32), Nullable: true})
	}
	for _, file := range files {
		fileKeys, values := parseFolders(file.folders)
		if !slices.Equal(fileKeys, keys) {
			return partitions{}, fmt.Errorf("%s: %w: it is partitioned by %q, and %s by %q",
				file.path, types.ErrInvalidArgument, fileKeys, files[0].path, keys)
		}
		for i, value := range values {
			if _, err := strconv.ParseInt(value, 10, 32); err != nil && value != nullPartition {
				p.fields[i].Type = types.Of(types.String)
			}
		}
		p.values = append(p.values, values)
	}
	return p, nil
}

func parseFolders(folders []string) (keys, values []string) {
	for _, folder := range folders {
		if key, value, ok := strings.Cut(folder, "="); ok {
			keys, values = append(keys, unescape(key)), append(values, unescape(value))
		}
	}
	return keys, values
}

// unescape undoes percent-encoding. A name with a stray % was not encoded.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// extend returns a file's schema with the partition columns that it lacks, and
// a function that adds them to its batches.
func (p partitions) extend(schema types.Schema, file int) (types.Schema, func(arrow.Record) arrow.Record) {
	var added []int
	schema.Fields = slices.Clone(schema.Fields)
	for i, field := range p.fields {
		if !slices.ContainsFunc(schema.Fields, func(f types.Field) bool { return f.Name == field.Name }) {
			schema.Fields, added = append(schema.Fields, field), append(added, i)
		}
	}
	return schema, func(batch arrow.Record) arrow.Record {
		fields, columns := batch.Schema().Fields(), slices.Clone(batch.Columns())
		for _, i := range added {
			fields = append(fields, arrow.Field{Name: p.fields[i].Name, Type: p.fields[i].Type.Arrow(), Nullable: true})
			columns = append(columns, repeat(p.fields[i].Type, p.values[file][i], int(batch.NumRows())))
		}
		return array.NewRecord(arrow.NewSchema(fields, nil), columns, batch.NumRows())
	}
}

func repeat(t types.DataType, value string, rows int) arrow.Array {
	if value == nullPartition {
		return array.MakeArrayOfNull(memory.DefaultAllocator, t.Arrow(), rows)
	}
	if t.ID == types.String {
		b := array.NewStringBuilder(memory.DefaultAllocator)
		b.AppendValues(slices.Repeat([]string{value}, rows), nil)
		return b.NewArray()
	}
	number, _ := strconv.ParseInt(value, 10, 32) // newPartitions has checked it.
	b := array.NewInt32Builder(memory.DefaultAllocator)
	b.AppendValues(slices.Repeat([]int32{int32(number)}, rows), nil)
	return b.NewArray()
}
