// This program uses the gpu library without a server: it copies an Arrow record
// to the device, keeps each sensor's last complete reading, and encodes a column.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const readings = `[
	{"sensor": "roof", "celsius": 11.5},
	{"sensor": "cellar", "celsius": 9},
	{"sensor": "roof", "celsius": 12.25},
	{"sensor": "attic", "celsius": 19},
	{"sensor": "cellar", "celsius": null}
]`

// The positions of the columns.
const (
	sensor = iota
	celsius
)

func main() {
	if err := open(); err != nil {
		log.Fatal(err)
	}
}

func open() (err error) {
	device, err := cuda.Open(cuda.Options{Kind: cuda.Auto})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	s, err := device.NewStream()
	if err != nil {
		return err
	}
	return errors.Join(run(context.Background(), s, os.Stdout), s.Close())
}

// run shows the rule of the library: operators borrow their inputs, and whoever
// gets a result releases it.
func run(ctx context.Context, s *gpu.Stream, out io.Writer) error {
	table, err := upload(s)
	if err != nil {
		return err
	}
	defer table.Release()

	complete, err := gpu.DropNulls(ctx, s, table, []int{celsius})
	if err != nil {
		return err
	}
	defer complete.Release()

	latest, err := gpu.StableDistinct(ctx, s, complete, []int{sensor}, gpu.DistinctOptions{Keep: types.KeepLast})
	if err != nil {
		return err
	}
	defer latest.Release()

	encoded, err := gpu.Encode(ctx, s, latest.Column(sensor), types.Int32)
	if err != nil {
		return err
	}
	defer encoded.Release()

	return show(s, out, latest.Column(sensor), latest.Column(celsius), encoded)
}

func upload(s *gpu.Stream) (*gpu.Table, error) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "sensor", Type: arrow.BinaryTypes.String},
		{Name: "celsius", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(readings))
	if err != nil {
		return nil, err
	}
	defer record.Release()
	return column.FromRecord(s, record)
}

func show(s *gpu.Stream, out io.Writer, columns ...*gpu.Column) error {
	for _, c := range columns {
		values, err := c.ToArrow(s, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "%s: %v\n", c.Type(), values)
		values.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
