package parquetio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// The fields of the format's PageHeader that a checksum needs.
const (
	pageSizeField     = 3
	pageChecksumField = 4
)

// checkPages checks that a column chunk lies in the file, and verifies the checksums
// of its pages, which the decoder does not. A writer gives all pages one or none.
func (r *Reader) checkPages(chunk *metadata.ColumnChunkMetaData) error {
	start, size := chunk.DataPageOffset(), chunk.TotalCompressedSize()
	if keys := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && keys > 0 {
		start = min(start, keys)
	}
	if start < 0 || size < 0 || size > r.file.MetaData().GetSourceFileSize()-start {
		return fmt.Errorf("its %d bytes at %d lie outside the file", size, start)
	}
	pages := bufio.NewReader(io.NewSectionReader(r.source, start, size))
	headers := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: pages}, nil)
	for page := 0; ; page++ {
		if _, err := pages.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		fields, err := readPageHeader(headers)
		if err != nil {
			return fmt.Errorf("the header of page %d: %w", page, err)
		}
		want, has := fields[pageChecksumField]
		if !has {
			return nil
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyN(sum, pages, int64(fields[pageSizeField])); err != nil {
			return fmt.Errorf("page %d: %w", page, err)
		}
		if sum.Sum32() != uint32(want) {
			return fmt.Errorf("the checksum of page %d does not match", page)
		}
	}
}

// readPageHeader returns the header's own integers by field.
func readPageHeader(p thrift.TProtocol) (map[int16]int32, error) {
	ctx, fields := context.Background(), map[int16]int32{}
	_, err := p.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		switch _, kind, id, err = p.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return fields, p.ReadStructEnd(ctx)
		case kind == thrift.I32:
			fields[id], err = p.ReadI32(ctx)
		default:
			err = p.Skip(ctx, kind)
		}
	}
	return nil, err
}
