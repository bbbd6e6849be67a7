package bench

import (
	"context"
	_ "embed" // The kernel is part of the binary.
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

//go:embed generate.cuh
var generateSource string

// step matches Step in generate.cuh.
type step uint64

const (
	stepValues step = iota
	stepValidity
	stepTotals
	stepContents
)

// groupRows is how many rows one thread takes in each step.
var groupRows = [...]int{stepValues: 1, stepValidity: 32, stepTotals: 256, stepContents: 256}

func (e encoding) dataType() types.DataType {
	switch e.format {
	case formatInt32:
		return types.Of(types.Int32)
	case formatFloat:
		return types.Of(types.Float64)
	case formatDecimal:
		return types.Of(types.Decimal128)
	case formatBelow:
		return types.Of(types.Bool8)
	case formatHex, formatPadded:
		return types.Of(types.String)
	case formatList, formatSized:
		return types.ListOf(types.Item(sparse64.dataType()))
	case formatStruct:
		return types.StructOf(types.Field{Name: "a", Type: dense32.dataType()}, types.Field{Name: "b", Type: sparse64.dataType()})
	default:
		return types.Of(types.Int64)
	}
}

// generate makes a recipe's column. Its null count is known, as that of an uploaded column is.
func generate(ctx context.Context, s *cuda.Stream, r recipe, rows int) (*column.Column, error) {
	g := generator{s: s, recipe: r, parts: column.Parts{Type: r.dataType(), Len: rows, NullCount: column.UnknownNullCount}}
	err := g.values(ctx)
	if err == nil && r.nullTenths > 0 {
		g.parts.Validity, err = g.run(stepValidity, column.ValidityBytes(rows), 0, 0)
	}
	c := column.New(g.parts)
	defer c.Release()
	if err == nil {
		_, err = c.NullCount(s)
	}
	if err != nil {
		return nil, fmt.Errorf("make an input: %w", err)
	}
	if r.dictionary {
		return gpu.Encode(ctx, s, c, types.Int32)
	}
	return c.Retain(), nil
}

// generator fills in parts, which own each buffer from the line that allocates it.
type generator struct {
	recipe
	s     *cuda.Stream
	parts column.Parts
}

func (g *generator) values(ctx context.Context) (err error) {
	switch g.parts.Type.ID {
	case types.String, types.List:
		return g.variableWidth()
	case types.Struct:
		for _, e := range []encoding{dense32, sparse64} {
			field, err := generate(ctx, g.s, g.as(e), g.parts.Len)
			if err != nil {
				return err
			}
			g.parts.Children = append(g.parts.Children, field)
		}
		return nil
	default:
		g.parts.Data, err = g.run(stepValues, int64(g.parts.Len)*int64(g.parts.Type.Width()), 0, 0)
		return err
	}
}

// variableWidth has the device add up the lengths in each group of rows, and Go find where each group starts.
func (g *generator) variableWidth() error {
	starts := make([]uint64, g.groups(stepTotals))
	startBytes := arrow.Uint64Traits.CastToBytes(starts)
	scratch, err := g.run(stepTotals, int64(len(startBytes)), 0, 0)
	if err != nil {
		return err
	}
	defer scratch.Release()
	if err := g.s.Download(startBytes, scratch.Ptr()); err != nil {
		return err
	}
	var total uint64
	for i, length := range starts {
		starts[i], total = total, total+length
	}
	if total > column.MaxLen {
		return fmt.Errorf("%w: %d bytes or elements do not fit one column", types.ErrOverflow, total)
	}
	if err := g.s.Upload(scratch.Ptr(), startBytes); err != nil {
		return err
	}

	var contents *cuda.Buffer
	if g.parts.Type.ID == types.String {
		contents, err = g.s.Alloc(int64(total))
		g.parts.Bytes = contents
	} else {
		contents, err = g.s.Alloc(int64(total) * 8)
		g.parts.Children = append(g.parts.Children,
			column.New(column.Parts{Type: g.parts.Type.Elem(), Len: int(total), Data: contents}))
	}
	if err != nil {
		return err
	}
	g.parts.Data, err = g.run(stepContents, int64(g.parts.Len+1)*4, contents.Ptr(), scratch.Ptr())
	return err
}

func (g *generator) groups(st step) int { return (g.parts.Len + groupRows[st] - 1) / groupRows[st] }

// run returns a new buffer that one step of the kernel has written.
func (g *generator) run(st step, bytes int64, contents, starts cuda.Ptr) (*cuda.Buffer, error) {
	k, err := g.s.Device().Kernel("bench/generate", func() cuda.Source {
		return cuda.Source{Name: "generate_input", Text: generateSource, Threads: 256}
	})
	if err != nil {
		return nil, err
	}
	out, err := g.s.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	defer out.Release()
	quantiles := g.quantiles()
	args := append([]uint64{
		uint64(st), uint64(g.groups(st)), uint64(g.parts.Len), uint64(groupRows[st]),
		uint64(out.Ptr()), uint64(contents), uint64(starts),
		g.ids.run, g.seed, quantiles[zipfSteps], g.k, g.heavy, heavySeed, g.stride,
		uint64(g.format), g.size, g.nullSeed, g.nullTenths, payloadSeed,
	}, quantiles[:]...)
	if err := g.s.Launch(k, k.Resident(0), 0, args); err != nil {
		return nil, err
	}
	return out.Retain(), nil
}
