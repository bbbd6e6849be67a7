package parquetio

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// plainPages writes again as PLAIN the pages that the decoder refuses: fixed-size
// values in DELTA_BYTE_ARRAY, as Spark writes wide decimals, and 32-bit integers in
// DELTA_BINARY_PACKED, whose deltas DuckDB gives 33 bits. Like the decoder, it
// panics on some damaged pages.
type plainPages struct {
	file.PageReader
	column *schema.Column
	levels int64 // in the whole chunk, by the footer
	page   file.Page
}

func (p *plainPages) Page() file.Page { return p.page }

func (p *plainPages) Next() bool {
	more := p.PageReader.Next()
	p.page = p.PageReader.Page()
	if page, ok := p.page.(file.DataPage); ok && more {
		switch stored, encoding := p.column.PhysicalType(), parquet.Encoding(page.Encoding()); {
		case stored == parquet.Types.Int32 && encoding == parquet.Encodings.DeltaBinaryPacked:
			p.rewrite(page, appendIntegers)
		case stored == parquet.Types.FixedLenByteArray && encoding == parquet.Encodings.DeltaByteArray:
			p.rewrite(page, p.appendFixed)
		}
	}
	return more
}

func (p *plainPages) rewrite(page file.DataPage, appendPlain func(plain, encoded []byte, most int) []byte) {
	data := slices.Clip(page.Data())
	after := func(levelBytes int) (*memory.Buffer, int32) {
		plain := slices.Clone(data[:levelBytes])
		if levelBytes < len(data) {
			plain = appendPlain(plain, data[levelBytes:], int(min(int64(page.NumValues()), p.levels)))
		}
		return memory.NewBufferBytes(plain), int32(len(plain))
	}
	switch page := page.(type) {
	case *file.DataPageV2:
		def, rep := page.DefinitionLevelByteLen(), page.RepetitionLevelByteLen()
		buffer, size := after(int(def + rep))
		p.page = file.NewDataPageV2(buffer, page.NumValues(), page.NumNulls(), page.NumRows(), parquet.Encodings.Plain, def, rep, size, false)
	case *file.DataPageV1:
		levelBytes := 0
		for _, greatest := range []int16{p.column.MaxRepetitionLevel(), p.column.MaxDefinitionLevel()} {
			if greatest > 0 { // Levels in RLE follow their size. Their older encoding is older than deltas.
				levelBytes += 4 + int(binary.LittleEndian.Uint32(data[levelBytes:]))
			}
		}
		buffer, size := after(levelBytes)
		p.page = file.NewDataPageV1(buffer, page.NumValues(), parquet.Encodings.Plain,
			page.DefinitionLevelEncoding(), page.RepetitionLevelEncoding(), size)
	}
}

var errDeltas = errors.New("malformed deltas")

func appendIntegers(plain, encoded []byte, most int) []byte {
	values, _ := readDeltas(encoded, most)
	plain = slices.Grow(plain, 4*len(values))
	for _, value := range values {
		plain = binary.LittleEndian.AppendUint32(plain, value)
	}
	return plain
}

// appendFixed reads how many bytes each value shares with the last, how many follow, and then those.
func (p *plainPages) appendFixed(plain, encoded []byte, most int) []byte {
	shared, encoded := readDeltas(encoded, most)
	own, encoded := readDeltas(encoded, most)
	var last []byte
	for i, n := range shared {
		if int(n) > len(last) || int(n)+int(own[i]) != p.column.TypeLength() {
			panic(errDeltas)
		}
		last, encoded = append(last[:n], encoded[:own[i]]...), encoded[own[i]:]
		plain = append(plain, last...)
	}
	return plain
}

// readDeltas returns the low 32 bits of integers in DELTA_BINARY_PACKED, and the bytes after them.
func readDeltas(data []byte, most int) (values []uint32, rest []byte) {
	number := func() uint64 {
		value, n := binary.Uvarint(data)
		if n <= 0 {
			panic(errDeltas)
		}
		data = data[n:]
		return value
	}
	signed := func() uint32 {
		zigzag := number()
		return uint32(zigzag>>1 ^ -(zigzag & 1))
	}
	blockValues, runs, count, value := number(), number(), number(), signed()
	if runs == 0 || runs > blockValues || blockValues > 1<<32 || blockValues%(8*runs) != 0 || count > uint64(most) {
		panic(errDeltas)
	}
	runValues := int(blockValues / runs)
	if count > 0 {
		values = append(values, value)
	}
	for len(values) < int(count) {
		least := signed()
		widths := data[:runs]
		data = data[runs:]
		// The runs that the last block does not need have a width and no bytes.
		for run := 0; run < len(widths) && len(values) < int(count); run++ {
			width, n := int(widths[run]), min(runValues, int(count)-len(values))
			if width > 64 || n*width > 8*len(data) {
				panic(errDeltas)
			}
			mask := uint32(uint64(1)<<min(width, 32) - 1)
			for i := range n {
				var word [8]byte
				copy(word[:], data[i*width/8:])
				value += least + uint32(binary.LittleEndian.Uint64(word[:])>>(i*width%8))&mask
				values = append(values, value)
			}
			data = data[min(len(data), runValues*width/8):]
		}
	}
	return values, data
}
