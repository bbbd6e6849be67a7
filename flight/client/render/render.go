// Package render writes query results as tables for people, and as CSV, JSON
// and Parquet for programs.
//
// Every format holds every value exactly, or fails with an error that names the
// column. Results stream through in bounded memory. The package knows nothing of
// servers.
package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/types"
)

// Result is a stream of records, which can be read once.
type Result interface {
	Schema() types.Schema
	Each(use func(arrow.Record) error) error
}

// Format is a way to write a result.
type Format string

// The formats.
const (
	Table     Format = "table"    // Aligned columns.
	Vertical  Format = "vertical" // A line for each value.
	CSV       Format = "csv"
	JSON      Format = "json"  // An array of objects.
	JSONLines Format = "jsonl" // An object on each line.
	Parquet   Format = "parquet"
)

// Options say how a result is written.
type Options struct {
	Format Format
	// Ruled gives a Table lines between its columns, and aligns numbers to the right.
	Ruled bool
	// MaxRows, unless 0, is the most rows that Table and Vertical show. The rest are counted.
	MaxRows int
}

const bufferBytes = 64 << 10

// write reads a result to its end and writes it.
func (options Options) write(to io.Writer, result Result) (err error) {
	w := bufio.NewWriterSize(to, bufferBytes)
	switch options.Format {
	case Table:
		err = writeTable(w, result, options)
	case Vertical:
		err = writeVertical(w, result, options)
	case CSV:
		err = writeCSV(w, result)
	case JSON, JSONLines:
		err = writeJSON(w, result, options.Format == JSON)
	case Parquet:
		err = writeParquet(w, result)
	default:
		err = fmt.Errorf("%w: the format %q", types.ErrUnsupported, options.Format)
	}
	if err != nil {
		return err
	}
	return w.Flush()
}

// eachRow calls use for the first limit rows, or all if that is 0, and returns how many there are.
func eachRow(result Result, limit int, use func(columns []arrow.Array, row int) error) (rows int, err error) {
	err = result.Each(func(record arrow.Record) error {
		wanted := int(record.NumRows())
		if limit > 0 {
			wanted = min(wanted, limit-rows)
		}
		rows += int(record.NumRows())
		for row := range wanted {
			if err := use(record.Columns(), row); err != nil {
				return err
			}
		}
		return nil
	})
	return rows, err
}

// distinctNames returns the fields' names, with _1, _2 and so on after those
// that repeat: readers of JSON and Parquet would drop or refuse such a column.
func distinctNames(fields []types.Field) []string {
	taken := map[string]bool{}
	for _, field := range fields {
		taken[field.Name] = true
	}
	next := map[string]int{}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
		for next[field.Name] > 0 && taken[names[i]] {
			names[i] = fmt.Sprintf("%s_%d", field.Name, next[field.Name])
			next[field.Name]++
		}
		next[field.Name] = max(next[field.Name], 1)
		taken[names[i]] = true
	}
	return names
}

// Strings returns a result of text columns with the given names.
func Strings(names []string, rows [][]string) Result {
	var schema types.Schema
	for _, name := range names {
		schema.Fields = append(schema.Fields, types.Field{Name: name, Type: types.Of(types.String)})
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	for _, row := range rows {
		for i, cell := range row {
			builder.Field(i).(*array.StringBuilder).Append(cell)
		}
	}
	return oneRecord{schema, builder.NewRecord()}
}

type oneRecord struct {
	schema types.Schema
	record arrow.Record
}

func (o oneRecord) Schema() types.Schema                    { return o.schema }
func (o oneRecord) Each(use func(arrow.Record) error) error { return use(o.record) }

// Rows says "1 row" or "2 rows".
func Rows[N int | int64](n N) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}

func join(start, end int, item func(int) string) string {
	items := make([]string, end-start)
	for i := range items {
		items[i] = item(start + i)
	}
	return strings.Join(items, ", ")
}
