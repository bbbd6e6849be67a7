package parquetio

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

func init() { compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{}) }

// hadoopLZ4 reads the codec that the format calls LZ4 and Spark calls lz4. Hadoop
// frames its blocks, and early Arrow wrote a bare block under the same name.
type hadoopLZ4 struct{ compress.Codec } // It only decodes.

func (hadoopLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	if n, ok := decodeHadoop(dst, src); ok {
		return dst[:n], nil
	}
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		return nil, err
	}
	return dst[:n], nil
}

// decodeHadoop reads frames: the size of the content, and then blocks, each after its own size.
func decodeHadoop(dst, src []byte) (filled int, ok bool) {
	size := func(limit int) (int, bool) {
		if len(src) < 4 {
			return 0, false
		}
		n := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return n, n <= limit
	}
	for len(src) > 0 {
		content, ok := size(len(dst) - filled)
		if !ok {
			return 0, false
		}
		for end := filled + content; filled < end; {
			block, ok := size(len(src) - 4)
			if !ok {
				return 0, false
			}
			n, err := lz4.UncompressBlock(src[:block], dst[filled:end])
			if err != nil {
				return 0, false
			}
			filled, src = filled+n, src[block:]
		}
	}
	return filled, true
}
