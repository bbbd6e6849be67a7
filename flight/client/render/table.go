package render

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"warpflight/gpu/types"
)

const (
	// pageRows are aligned together. It bounds the memory that printing takes.
	pageRows = 10_000
	null     = "null"
)

var (
	plainStyle = table.Style{
		Box:     table.BoxStyle{MiddleVertical: "  "},
		Options: table.Options{SeparateColumns: true},
	}
	ruledStyle = table.Style{
		Box:     table.StyleBoxLight,
		Options: table.Options{SeparateColumns: true, SeparateHeader: true},
	}
)

func writeTable(w *bufio.Writer, result Result, options Options) error {
	style := plainStyle
	if options.Ruled {
		style = ruledStyle
	}
	var header table.Row
	var columns []table.ColumnConfig
	for i, field := range result.Schema().Fields {
		header = append(header, quoted(field.Name))
		columns = append(columns, table.ColumnConfig{Number: i + 1, Align: text.AlignLeft, AlignHeader: text.AlignLeft})
		if t := values(field.Type); options.Ruled && (t.IsNumericNotBool() || t.IsFixedPoint()) {
			columns[i].Align, columns[i].AlignHeader = text.AlignRight, text.AlignRight
		}
	}
	page := table.NewWriter()
	page.SetStyle(style)
	page.SuppressTrailingSpaces()
	page.AppendHeader(header)
	// A later page may widen a column, and never narrows it.
	widen := func(row table.Row) {
		for i, cell := range row {
			columns[i].WidthMin = max(columns[i].WidthMin, text.StringWidthWithoutEscSequences(cell.(string)))
		}
	}
	widen(header)
	flush := func() error {
		page.SetColumnConfigs(columns)
		_, err := fmt.Fprintln(w, page.Render())
		page.ResetHeaders()
		page.ResetRows()
		return err
	}
	rows, err := eachRow(result, options.MaxRows, func(arrays []arrow.Array, row int) error {
		if page.Length() == pageRows {
			if err := flush(); err != nil {
				return err
			}
		}
		cells := make(table.Row, len(arrays))
		for i, column := range arrays {
			cells[i] = cell(column, row)
		}
		widen(cells)
		page.AppendRow(cells)
		return nil
	})
	if err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	return writeCount(w, rows, options.MaxRows)
}

func writeVertical(w *bufio.Writer, result Result, options Options) error {
	var names []string
	width, shown := 0, 0
	for i, field := range result.Schema().Fields {
		names = append(names, quoted(field.Name))
		width = max(width, text.StringWidthWithoutEscSequences(names[i]))
	}
	rows, err := eachRow(result, options.MaxRows, func(columns []arrow.Array, row int) error {
		shown++
		_, err := fmt.Fprintf(w, "-- row %d\n", shown) // The writer keeps an error, so this reports those below.
		for i, column := range columns {
			fmt.Fprintf(w, "%s  %s\n", text.Pad(names[i], width, ' '), cell(column, row))
		}
		return err
	})
	if err != nil {
		return err
	}
	return writeCount(w, rows, options.MaxRows)
}

func writeCount(w *bufio.Writer, rows, limit int) error {
	count := Rows(rows)
	if limit > 0 && rows > limit {
		count += fmt.Sprintf(", the first %d shown", limit)
	}
	_, err := fmt.Fprintf(w, "(%s)\n", count)
	return err
}

// values returns the type of a column's values, which for a dictionary are its keys.
func values(t types.DataType) types.DataType {
	if t.IsDictionary() {
		return t.Fields[0].Type
	}
	return t
}

// cell returns a value as people read it, on one line.
func cell(column arrow.Array, row int) string {
	column, row = resolve(column, row)
	switch c := column.(type) {
	case nil:
		return null
	case *array.Struct:
		fields := c.DataType().(*arrow.StructType).Fields()
		return "{" + join(0, len(fields), func(i int) string { return quoted(fields[i].Name) + ": " + cell(c.Field(i), row) }) + "}"
	case array.ListLike:
		start, end := c.ValueOffsets(row)
		return "[" + join(int(start), int(end), func(i int) string { return cell(c.ListValues(), i) }) + "]"
	}
	s, _ := scalar(column, row)
	return quoted(s)
}

// quoted quotes a string that would be mistaken, or would upset a terminal.
func quoted(s string) string {
	if s == "" || s == null || strings.HasSuffix(s, " ") || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}
