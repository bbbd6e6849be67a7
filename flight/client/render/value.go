package render

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/gpu/types"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The calendar repeats every 400 years.
	secondsPerEra = 146_097 * secondsPerDay
)

// resolve returns where a row's value lies, which for a dictionary is among
// its keys. The array is nil if the value is null.
func resolve(column arrow.Array, row int) (arrow.Array, int) {
	if column.DataType().ID() == arrow.NULL || column.IsNull(row) {
		return nil, 0
	}
	if dictionary, ok := column.(*array.Dictionary); ok {
		return resolve(dictionary.Dictionary(), dictionary.GetValueIndex(row))
	}
	return column, row
}

// scalar returns the exact text of a resolved value that is no list or struct,
// and whether JSON takes that text without quotes.
func scalar(column arrow.Array, row int) (text string, bare bool) {
	switch c := column.(type) {
	case interface{ Value(int) string }:
		return c.Value(row), false
	case interface{ Value(int) []byte }:
		return "0x" + hex.EncodeToString(c.Value(row)), false
	case *array.Float32:
		return float(float64(c.Value(row)), 32)
	case *array.Float64:
		return float(c.Value(row), 64)
	case *array.Decimal128:
		return decimal(unscaled(c, row), c.DataType().(*arrow.Decimal128Type).Scale), true
	case *types.NarrowDecimalArray:
		return decimal(unscaled(c, row), c.DataType().(*types.NarrowDecimal).Scale), true
	case *array.Date32:
		return instant(int64(c.Value(row))*secondsPerDay, arrow.Second, ""), false
	case *array.Date64:
		return strings.TrimSuffix(instant(int64(c.Value(row)), arrow.Millisecond, " "+clock), " 00:00:00"), false
	case *array.Timestamp:
		t, layout := c.DataType().(*arrow.TimestampType), " "+clock
		if t.TimeZone != "" {
			layout += "Z"
		}
		return instant(int64(c.Value(row)), t.Unit, layout), false
	case *array.Time32:
		return c.Value(row).ToTime(c.DataType().(*arrow.Time32Type).Unit).Format(clock), false
	case *array.Time64:
		return c.Value(row).ToTime(c.DataType().(*arrow.Time64Type).Unit).Format(clock), false
	case *array.Duration:
		return c.ValueStr(row), false
	case *array.MonthInterval:
		return fmt.Sprintf("%d months", c.Value(row)), false
	}
	return column.ValueStr(row), true // Integers and booleans.
}

// float writes the fewest digits that read back as f, and never looks like an integer.
func float(f float64, bits int) (text string, bare bool) {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN", false
	case math.IsInf(f, 1):
		return "Infinity", false
	case math.IsInf(f, -1):
		return "-Infinity", false
	case size != 0 && (size < 1e-6 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, bits), true
	}
	if text = strconv.FormatFloat(f, 'f', -1, bits); !strings.Contains(text, ".") {
		text += ".0"
	}
	return text, true
}

const clock = time.TimeOnly + ".999999999"

// instant writes a date in UTC, and then the time in the given layout. Package
// time does not reach as far as 64 bits of seconds do, so it gets one era.
func instant(ticks int64, unit arrow.TimeUnit, layout string) string {
	perSecond := int64(time.Second / unit.Multiplier())
	seconds := ticks / perSecond
	t := time.Unix(seconds%secondsPerEra, ticks%perSecond*int64(unit.Multiplier())).UTC()
	return fmt.Sprintf("%.4d%s", int64(t.Year())+seconds/secondsPerEra*400, t.Format("-01-02"+layout))
}

// unscaled returns the digits of a resolved decimal.
func unscaled(column arrow.Array, row int) *big.Int {
	narrow, ok := column.(*types.NarrowDecimalArray)
	if !ok {
		return column.(*array.Decimal128).Value(row).BigInt()
	}
	bytes := slices.Clone(narrow.Storage().(*array.FixedSizeBinary).Value(row))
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
	digits, negative := strings.CutPrefix(units.String(), "-")
	digits = strings.Repeat("0", max(0, int(scale)+1-len(digits))) + digits
	point := len(digits) - int(scale)
	if negative {
		return "-" + digits[:point] + "." + digits[point:]
	}
	return digits[:point] + "." + digits[point:]
}
