package column

import (
	"bytes"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"warpflight/gpu/types"
)

// checkOffsets returns the range that the offsets span, which must end by limit.
// The offsets of null rows count too: they bound their neighbours.
func checkOffsets(r run, limit int) (first, end int, err error) {
	offsets := r.offsets()
	first = offsets.at(0)
	end = first
	for row := range r.rows {
		next := offsets.at(row + 1)
		if next < end || next > limit || end < 0 {
			return 0, 0, r.malformed(row, "offsets %d to %d are out of order or outside 0 to %d", end, next, limit)
		}
		end = next
	}
	return first, end, nil
}

func checkStrings(t types.DataType, r run) error {
	switch r.storage().(type) {
	case *arrow.FixedSizeBinaryType:
		return nil
	case arrow.BinaryViewDataType:
		if err := checkViews(r); err != nil || t.Binary {
			return err
		}
	default:
		first, end, err := checkOffsets(r, len(r.buffer(2)))
		if err != nil || t.Binary || allUTF8(r, first, end) {
			return err
		}
	}
	read := r.reader()
	for row := range r.rows {
		if r.valid(row) && !utf8.Valid(read(row)) {
			return r.malformed(row, "invalid UTF-8")
		}
	}
	return nil
}

// allUTF8 checks all rows at once, the null ones too: their bytes must be valid as
// a whole, and no row may start inside a character.
func allUTF8(r run, first, end int) bool {
	text, offsets := r.buffer(2)[:end], r.offsets()
	if !utf8.Valid(text[first:]) {
		return false
	}
	for row := range r.rows {
		if at := offsets.at(row); at < end && !utf8.RuneStart(text[at]) {
			return false
		}
	}
	return true
}

// checkViews also bounds the bytes in all, as views may share theirs many times over.
func checkViews(r run) error {
	total := 0
	for row := range r.rows {
		if !r.valid(row) {
			continue
		}
		header, length, buffer, offset := r.view(row)
		if length < 0 {
			return r.malformed(row, "a view of %d bytes", length)
		}
		total += length
		if length <= viewInlineBytes {
			continue
		}
		if buffer < 0 || offset < 0 || offset+length > len(r.buffer(2+buffer)) {
			return r.malformed(row, "a view of %d bytes at %d is outside buffer %d", length, offset, buffer)
		}
		if !bytes.HasPrefix(r.viewed(row), header[4:4+viewPrefixBytes]) {
			return r.malformed(row, "a view's prefix differs from its bytes")
		}
	}
	return checkLimit(total, "string bytes")
}

func checkLimit(count int, what string) error {
	if count > MaxLen {
		return fmt.Errorf("%w: a column holds at most %d %s", types.ErrOverflow, MaxLen, what)
	}
	return nil
}

func checkIndices(r run, keys int) error {
	// Read as unsigned, a negative index is above the type's greatest.
	limit := uint64(min(keys, r.indexType().MaxIndex()+1))
	indices := ints{r.values(), r.width()}
	for row := range r.rows {
		if indices.unsigned(row) >= limit && r.valid(row) {
			return r.malformed(row, "the dictionary index is outside the %d keys", keys)
		}
	}
	return nil
}

// checkDecimals lets kernels choose their arithmetic by a column's precision.
func checkDecimals(t types.DataType, r run) error {
	words := ints{r.values(), min(t.Width(), 8)}
	// Most values fit one word, and above 18 digits every such value is allowed.
	greatest := math.MaxInt64
	if t.Precision <= types.Decimal64.MaxPrecision() {
		greatest = int(decimal128.GetMaxValue(t.Precision).LowBits())
	}
	for row := range r.rows {
		var low, high int
		if t.ID == types.Decimal128 {
			low, high = words.at(2*row), words.at(2*row+1)
		} else {
			low = words.at(row)
			high = low >> 63
		}
		if high == low>>63 && -greatest <= low && low <= greatest {
			continue
		}
		value, bound := decimal128.New(int64(high), uint64(low)), decimal128.GetMaxValue(t.Precision)
		if r.valid(row) && (value.Greater(bound) || value.Less(bound.Negate())) {
			return r.malformed(row, "%s has more digits than %s holds", value.BigInt(), t)
		}
	}
	return nil
}

func checkTimes(t types.DataType, r run) error {
	day := int(secondsPerDay * time.Second / arrow.TimeUnit(t.ID-types.DurationSeconds).Multiplier())
	ticks := ints{r.values(), r.width()}
	for row := range r.rows {
		if v := ticks.at(row); (v < 0 || v >= day) && r.valid(row) {
			return r.malformed(row, "%d is no %s", v, t)
		}
	}
	return nil
}
