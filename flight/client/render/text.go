package render

import (
	"bufio"
	"encoding/json"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/gpu/types"
)

// writeCSV writes a null as nothing and an empty string as "", as PostgreSQL
// does. Package encoding/csv cannot tell the two apart.
func writeCSV(w *bufio.Writer, result Result) error {
	fields := result.Schema().Fields
	var line []byte
	writeLine := func(appendCell func(i int)) error {
		line = line[:0]
		for i := range fields {
			if i > 0 {
				line = append(line, ',')
			}
			appendCell(i)
		}
		_, err := w.Write(append(line, '\n'))
		return err
	}
	if err := writeLine(func(i int) { line = appendCSV(line, fields[i].Name) }); err != nil {
		return err
	}
	shapes := shapeOf(types.StructOf(fields...)).children
	_, err := eachRow(result, 0, func(columns []arrow.Array, row int) error {
		return writeLine(func(i int) {
			switch column, at := resolve(columns[i], row); {
			case column == nil:
			case fields[i].Type.IsNested():
				line = appendCSV(line, string(shapes[i].append(nil, column, at)))
			default:
				text, _ := scalar(column, at)
				line = appendCSV(line, text)
			}
		})
	})
	return err
}

func appendCSV(line []byte, text string) []byte {
	if text != "" && text == strings.TrimSpace(text) && !strings.ContainsAny(text, ",\"\r\n\ufeff") {
		return append(line, text...)
	}
	return append(append(append(line, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// writeJSON writes an object on each line, and makes them an array if asked to.
func writeJSON(w *bufio.Writer, result Result, asArray bool) error {
	object := shapeOf(types.StructOf(result.Schema().Fields...))
	before, between, after, empty := "", "\n", "\n", ""
	if asArray {
		before, between, after, empty = "[\n", ",\n", "\n]\n", "[]\n"
	}
	var line []byte
	rows, err := eachRow(result, 0, func(columns []arrow.Array, row int) error {
		line = object.appendObject(append(line[:0], before...), func(i int) arrow.Array { return columns[i] }, row)
		before = between
		_, err := w.Write(line)
		return err
	})
	if err != nil {
		return err
	}
	if rows == 0 {
		after = empty
	}
	_, err = w.WriteString(after)
	return err
}

// shape is what writing a type's values as JSON needs: its fields' quoted names.
type shape struct {
	keys     [][]byte
	children []shape
}

func shapeOf(t types.DataType) (s shape) {
	for i, name := range distinctNames(t.Fields) {
		s.keys = append(s.keys, append(appendJSONString(nil, name), ':'))
		s.children = append(s.children, shapeOf(t.Fields[i].Type))
	}
	return s
}

func (s shape) append(to []byte, column arrow.Array, row int) []byte {
	column, row = resolve(column, row)
	switch c := column.(type) {
	case nil:
		return append(to, null...)
	case *array.Struct:
		return s.appendObject(to, c.Field, row)
	case array.ListLike:
		to = append(to, '[')
		start, end := c.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				to = append(to, ',')
			}
			to = s.children[0].append(to, c.ListValues(), int(i))
		}
		return append(to, ']')
	}
	text, bare := scalar(column, row)
	if bare {
		return append(to, text...)
	}
	return appendJSONString(to, text)
}

func (s shape) appendObject(to []byte, field func(int) arrow.Array, row int) []byte {
	to = append(to, '{')
	for i, key := range s.keys {
		if i > 0 {
			to = append(to, ',')
		}
		to = s.children[i].append(append(to, key...), field(i), row)
	}
	return append(to, '}')
}

func appendJSONString(to []byte, text string) []byte {
	encoded, _ := json.Marshal(text) // A string always has an encoding.
	return append(to, encoded...)
}
