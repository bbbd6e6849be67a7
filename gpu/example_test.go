package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a stream of the GPU, or of the CPU if there is none.
func open() (s *gpu.Stream, closeAll func()) {
	device := must(cuda.Open(cuda.Options{}))
	s = must(device.NewStream())
	return s, func() {
		if err := errors.Join(s.Close(), device.Close()); err != nil {
			panic(err)
		}
	}
}

// An Arrow batch goes to the device, loses all but each sensor's last reading, and comes back.
func Example() {
	s, closeAll := open()
	defer closeAll()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "sensor", Type: arrow.BinaryTypes.String},
		{Name: "reading", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"sensor": "roof", "reading": 3.5}, {"sensor": "cellar", "reading": 11},
		{"sensor": "roof", "reading": 4.5}, {"sensor": "cellar", "reading": null}]`))
	table := must(column.FromRecord(s, must(batch, err)))
	defer table.Release()

	ctx := context.Background()
	known := must(gpu.DropNulls(ctx, s, table, []int{1}))
	defer known.Release()
	latest := must(gpu.StableDistinct(ctx, s, known, []int{0}, gpu.DistinctOptions{Keep: types.KeepLast}))
	defer latest.Release()

	result := must(latest.ToRecord(s, latest.Schema(), memory.DefaultAllocator))
	defer result.Release()
	fmt.Println(result.Column(0), result.Column(1))
	// Output: ["cellar" "roof"] [11 4.5]
}

func ExampleSetKeys() {
	s, closeAll := open()
	defer closeAll()
	ctx := context.Background()
	cities := must(gpu.FromSlice(s, []string{"Oslo", "Pune", "Lima", "Oslo"}, nil))
	defer cities.Release()
	wanted := must(gpu.FromSlice(s, []string{"Oslo", "Lima"}, nil))
	defer wanted.Release()

	encoded := must(gpu.Encode(ctx, s, cities, types.Int8))
	defer encoded.Release()
	narrowed := must(gpu.SetKeys(ctx, s, encoded, wanted))
	defer narrowed.Release()

	result := must(narrowed.ToArrow(s, memory.DefaultAllocator)).(*array.Dictionary)
	defer result.Release()
	fmt.Println(result.Dictionary(), result.Indices())
	// Output: ["Lima" "Oslo"] [1 (null) 0 1]
}

func ExampleExtractListElement() {
	s, closeAll := open()
	defer closeAll()
	ctx := context.Background()
	// The factory takes over the offsets and the elements: [[9 8 7] [] [6]].
	offsets, elements := must(gpu.FromSlice(s, []int32{0, 3, 3, 4}, nil)), must(gpu.FromSlice(s, []int64{9, 8, 7, 6}, nil))
	lists := must(gpu.MakeListsColumn(ctx, s, 3, offsets, elements, gpu.Validity{}))
	defer lists.Release()

	last := must(gpu.ExtractListElement(ctx, s, lists, -1))
	defer last.Release()
	fmt.Println(gpu.ToSlice[int64](s, last))

	_, err := gpu.ExtractListElement(ctx, s, last, 0)
	fmt.Println(errors.Is(err, gpu.ErrInvalidType))
	// Output:
	// [7 0 6] [true false true] <nil>
	// true
}
