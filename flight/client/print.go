package client

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// pageRows are aligned together. It bounds the memory that printing takes.
const pageRows = 10_000

const null = "null"

// Print writes a result as aligned rows under the column names, and then the
// number of rows.
func Print(to io.Writer, result *arrowio.Reader) error {
	buffered := bufio.NewWriter(to)
	page := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	var cells []string
	for _, field := range result.Schema().Fields {
		cells = append(cells, text(field.Name))
	}
	lines := 0
	writeLine := func() error {
		if _, err := fmt.Fprintln(page, strings.Join(cells, "\t")); err != nil {
			return err
		}
		if lines++; lines%pageRows != 0 {
			return nil
		}
		return page.Flush()
	}
	if err := writeLine(); err != nil {
		return err
	}
	err := result.Each(func(record arrow.Record) error {
		for row := range int(record.NumRows()) {
			for i, column := range record.Columns() {
				cells[i] = format(column, row)
			}
			if err := writeLine(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	count := fmt.Sprintf("(%d rows)", lines-1)
	if lines-1 == 1 {
		count = "(1 row)"
	}
	if _, err := fmt.Fprintln(page, count); err != nil {
		return err
	}
	if err := page.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

func format(column arrow.Array, row int) string {
	if column.DataType().ID() == arrow.NULL || column.IsNull(row) {
		return null
	}
	switch c := column.(type) {
	case *array.Dictionary:
		return format(c.Dictionary(), c.GetValueIndex(row))
	case *array.Struct:
		fields := c.DataType().(*arrow.StructType).Fields()
		return "{" + join(0, len(fields), func(i int) string { return text(fields[i].Name) + ": " + format(c.Field(i), row) }) + "}"
	case array.ListLike:
		start, end := c.ValueOffsets(row)
		return "[" + join(int(start), int(end), func(i int) string { return format(c.ListValues(), i) }) + "]"
	case *array.Decimal128:
		return decimal(c.Value(row).BigInt(), c.DataType().(*arrow.Decimal128Type).Scale)
	case *types.NarrowDecimalArray:
		return decimal(signed(c.Storage().(*array.FixedSizeBinary).Value(row)), c.DataType().(*types.NarrowDecimal).Scale)
	case *array.Timestamp:
		t := c.DataType().(*arrow.TimestampType)
		layout := time.DateTime + ".999999999"
		if t.TimeZone != "" {
			layout += "Z"
		}
		return c.Value(row).ToTime(t.Unit).Format(layout)
	case interface{ Value(int) string }:
		return text(c.Value(row))
	case interface{ Value(int) []byte }:
		return "0x" + hex.EncodeToString(c.Value(row))
	}
	return column.ValueStr(row)
}

func join(start, end int, item func(int) string) string {
	items := make([]string, end-start)
	for i := range items {
		items[i] = item(start + i)
	}
	return strings.Join(items, ", ")
}

// text quotes a string that would be mistaken, or would upset a terminal.
func text(s string) string {
	if s == "" || s == null || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// signed reads a little-endian two's complement integer.
func signed(littleEndian []byte) *big.Int {
	bytes := slices.Clone(littleEndian)
	slices.Reverse(bytes)
	n := new(big.Int).SetBytes(bytes)
	if bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n
}

// decimal is exact, which Arrow Go's own printing is not.
func decimal(units *big.Int, scale int32) string {
	switch {
	case scale == 0:
		return units.String()
	case scale < 0 || scale > types.Decimal128.MaxPrecision():
		return fmt.Sprintf("%se%+d", units, -int64(scale))
	}
	return new(big.Rat).SetFrac(units, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(int(scale))
}
