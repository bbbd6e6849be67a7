package gputest

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"warpflight/gpu/types"
)

// Rand returns a generator that is seeded by the test's name.
func Rand(t testing.TB) *rand.Rand {
	name := fnv.New64a()
	_, _ = name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(name.Sum64(), 1))
}

// Pick returns one of the choices.
func Pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Distribution says how the values of a generated column repeat.
type Distribution int

// The distributions.
const (
	FewKeys Distribution = iota
	Pairs                // A value occurs about twice.
	AllDistinct
	Skewed
	Runs // Equal values are adjacent, and dense ones ascend.
	AllEqual
	AllNull
	NumDistributions
)

// Generator makes random columns that are rich in edge values.
type Generator struct {
	Rand         *rand.Rand
	Distribution Distribution
	// Nulls is the share of null rows. If it is 0, nothing inside a row is null either.
	Nulls float64
	// Dense makes numbers consecutive. Otherwise they span their type.
	Dense bool
	// MaxBytes, if positive, bounds the length of strings.
	MaxBytes int
}

// Column returns a column of the given length.
func (g Generator) Column(t types.DataType, rows int) Values {
	return g.Table([]types.DataType{t}, rows)[0]
}

// Table returns columns whose whole rows repeat as the distribution says. Now and
// then a row differs from its like in one column only.
func (g Generator) Table(columns []types.DataType, rows int) []Values {
	table := make([]Values, len(columns))
	for i, t := range columns {
		table[i] = Values{Type: t, Rows: make([]any, rows)}
	}
	var id uint64
	for row := 0; row < rows && g.Distribution != AllNull; row++ {
		id = g.next(id, row, rows)
		for i, t := range columns {
			table[i].Rows[row] = g.Value(t, id)
		}
		i := g.Rand.IntN(len(columns))
		if g.Rand.Float64() < g.Nulls {
			table[i].Rows[row] = nil
		} else if len(columns) > 1 && g.Distribution != AllEqual && g.Rand.IntN(8) == 0 {
			table[i].Rows[row] = g.Value(columns[i], id+1)
		}
	}
	return table
}

func (g Generator) next(previous uint64, row, rows int) uint64 {
	switch g.Distribution {
	case FewKeys:
		return g.Rand.Uint64N(24)
	case Pairs:
		return g.Rand.Uint64N(uint64(rows/2 + 1))
	case AllDistinct:
		return uint64(row) * 1_000_003 % uint64(rows)
	case Skewed:
		return uint64(math.Pow(float64(rows), math.Pow(g.Rand.Float64(), 3)))
	case Runs:
		return previous + g.Rand.Uint64N(3)/2
	default:
		if row == 0 {
			return g.Rand.Uint64N(12)
		}
		return previous
	}
}

// Mix scrambles a number, one to one.
func Mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>31) * 0xd6e8feb86659fd93
	return x ^ x>>29
}

// Value returns the value numbered id. The same id gives an equal value, though a
// zero or a NaN may differ in its bits; low ids are the type's edge values.
func (g Generator) Value(t types.DataType, id uint64) any {
	switch {
	case t.ID == types.Empty:
		return nil
	case t.IsDictionary():
		// Leave room for unused and repeated keys.
		return g.Value(t.Elem(), id%uint64(t.Index.MaxIndex()/4))
	case t.IsNested():
		return g.nested(t, id)
	case t.ID == types.String:
		return g.text(t, id)
	case t.IsBoolean():
		return id%2 == 1
	case t.IsFloatingPoint():
		return g.float(t, id)
	case t.TimeOfDay:
		return int64(id % 86400)
	case t.IsFixedPoint():
		return g.decimal(t, id)
	}
	top := uint64(1) << (8*t.Width() - 1)
	edges := []uint64{0, math.MaxUint64, top, top - 1, 1, math.MaxUint64 - 1, top + 1}
	bits := Mix(id)
	if g.Dense {
		bits = id
		if !t.IsUnsigned() {
			bits -= 10
		}
	} else if id < uint64(len(edges)) {
		bits = edges[id]
	}
	return decode(t, encode(nil, t, bits))
}

func (g Generator) decimal(t types.DataType, id uint64) any {
	greatest := decimal128.GetMaxValue(t.Precision)
	var value decimal128.Num
	switch {
	case g.Dense || id%4 < 2:
		_, value = decimal128.FromI64(int64(id) - 4).Div(greatest)
	case id < 4:
		value = greatest
	default: // Wide values that differ only in their high half.
		_, value = decimal128.New(int64(Mix(id)>>2), 7).Div(greatest)
	}
	if !g.Dense && id%2 == 1 {
		value = value.Negate()
	}
	return decode(t, encode(nil, t, value))
}

// NaN returns a NaN of the float type t with a random sign and payload.
func NaN(rng *rand.Rand, t types.DataType) any {
	if t.ID == types.Float32 {
		return math.Float32frombits(Pick(rng, rng.Uint32()|0x7f800001, 0x7fc00000, math.MaxUint32))
	}
	return math.Float64frombits(Pick(rng, rng.Uint64()|0x7ff0000000000001, 0x7ff8000000000000, math.MaxUint64))
}

func (g Generator) float(t types.DataType, id uint64) any {
	tiny := math.SmallestNonzeroFloat64
	if t.ID == types.Float32 {
		tiny = math.SmallestNonzeroFloat32
	}
	edges := []float64{math.Copysign(0, g.Rand.Float64()-0.5), 0, math.Inf(1), math.Inf(-1), tiny, -tiny, math.MaxFloat32}
	switch {
	case id == 1:
		return NaN(g.Rand, t)
	case id < uint64(len(edges)):
		return normal(t, edges[id])
	case g.Dense:
		return normal(t, float64(id))
	}
	return normal(t, float64(int64(Mix(id)))/(1<<40))
}

// text makes strings that share long prefixes, with lengths around word sizes.
func (g Generator) text(t types.DataType, id uint64) string {
	lengths := []int{0, 1, 7, 8, 9, 15, 16, 17, 2, 3, 4, 5, 12, 13, 24, 31, 33, 70}
	length := lengths[id%uint64(len(lengths))]
	if id%97 == 20 {
		length = 1100
	}
	if g.MaxBytes > 0 {
		length = min(length, g.MaxBytes)
	}
	if t.Form == types.FixedSize {
		length = int(t.Size)
	}
	fill := "a\x00"
	if t.Binary {
		fill = "\xff\x00\xfe"
	}
	round := id / uint64(len(lengths))
	tail := strconv.FormatUint(id, 36)
	if round < uint64(len(fill)) {
		tail = "" // So that some strings differ in length alone.
	} else if !t.Binary && id%5 == 0 && len(tail)+len("é") <= length {
		tail += "é"
	}
	at := round % uint64(len(fill))
	text := strings.Repeat(fill[at:at+1], length) + tail
	return text[len(text)-length:]
}

func (g Generator) nested(t types.DataType, id uint64) []any {
	count := len(t.Fields)
	switch {
	case t.Form == types.FixedSize:
		count = int(t.Size)
	case t.ID == types.List && id%61 == 17 && t.Depth() == 1:
		count = 70
	case t.ID == types.List:
		count = int(id % 4)
	}
	items := make([]any, count)
	for i := range items {
		// Values with near ids share all their items but the last.
		item := id/8 + uint64(i)
		if i == count-1 {
			item = id
		}
		field := t.Fields[min(i, len(t.Fields)-1)]
		if g.Nulls == 0 || !field.Nullable || Mix(item+uint64(t.Depth()))%5 != 0 {
			items[i] = g.Value(field.Type, item)
		}
	}
	return items
}
