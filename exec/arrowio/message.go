// Package arrowio reads and writes Arrow IPC messages, whatever carries them.
//
// It stands where Arrow Go v17 falls short. It understands decimal32 and
// decimal64, checks every declared size before it allocates, reads batches
// without copying them, and never keeps a stale dictionary. It checks the
// framing alone: the values of a batch are validated by gpu/column. Records
// live in Go memory and need no release. A Reader or Writer serves one goroutine.
package arrowio

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"warpflight/gpu/types"
)

// Message is an IPC message: its flatbuffer and the buffers that it describes.
type Message struct {
	Header, Body []byte
	// Owner, if set, is the buffer that Body lies in.
	Owner *memory.Buffer
}

// The slots of the flatbuffer tables in Arrow's Message.fbs, Schema.fbs and
// File.fbs. Arrow Go keeps its generated accessors internal.
const (
	messageVersion    = 0
	messageKind       = 1
	messageHeader     = 2
	messageBodyLength = 3

	batchRows           = 0
	batchNodes          = 1
	batchBuffers        = 2
	batchCompression    = 3
	batchVariadicCounts = 4

	compressionCodec = 0

	dictionaryID      = 0
	dictionaryBatch   = 1
	dictionaryIsDelta = 2

	schemaFields   = 1
	schemaMetadata = 2

	fieldName       = 0
	fieldKind       = 2
	fieldType       = 3
	fieldDictionary = 4
	fieldChildren   = 5
	fieldMetadata   = 6

	pairKey   = 0
	pairValue = 1

	decimalPrecision = 0
	decimalScale     = 1
	decimalBits      = 2

	timestampZone = 1
	unionTypeIDs  = 1

	footerVersion      = 0
	footerSchema       = 1
	footerDictionaries = 2
	footerBatches      = 3
)

// Members of the MessageHeader, Type, MetadataVersion and CompressionType enumerations.
const (
	kindSchema     = 1
	kindDictionary = 2
	kindBatch      = 3

	kindDecimal    = 7
	kindTimestamp  = 10
	kindUnion      = 14
	kindBinaryView = 23
	kindStringView = 24

	version4 = 3

	codecLZ4  = 0
	codecZstd = 1
)

// table is a flatbuffer table. Its methods panic on a damaged flatbuffer, and
// each entry point of the package turns that into an error with guard.
type table struct{ flatbuffers.Table }

func root(flatbuffer []byte) table {
	return table{flatbuffers.Table{Bytes: slices.Clip(flatbuffer), Pos: flatbuffers.GetUOffsetT(flatbuffer)}}
}

// at returns the position of a slot's value, or 0 if it is absent.
func (t table) at(slot int) flatbuffers.UOffsetT {
	if offset := t.Offset(flatbuffers.VOffsetT(4 + 2*slot)); offset != 0 {
		return t.Pos + flatbuffers.UOffsetT(offset)
	}
	return 0
}

func (t table) has(slot int) bool { return t.at(slot) != 0 }

// number reads a slot whose default is 0, through the getter of its width.
func number[T any](t table, slot int, get func([]byte) T) T {
	if !t.has(slot) {
		var zero T
		return zero
	}
	return get(t.Bytes[t.at(slot):])
}

func (t table) byte(slot int) byte   { return number(t, slot, flatbuffers.GetByte) }
func (t table) int16(slot int) int16 { return number(t, slot, flatbuffers.GetInt16) }
func (t table) int32(slot int) int32 { return number(t, slot, flatbuffers.GetInt32) }
func (t table) int64(slot int) int64 { return number(t, slot, flatbuffers.GetInt64) }

func (t table) follow(pos flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(pos)}}
}

func (t table) child(slot int) table {
	if !t.has(slot) {
		panic("a required part is missing")
	}
	return t.follow(t.at(slot))
}

// vector returns the bytes of a vector whose elements have the given width.
func (t table) vector(slot, width int) []byte {
	if !t.has(slot) {
		return nil
	}
	start := int(t.Indirect(t.at(slot)))
	return t.Bytes[start+4:][:width*int(flatbuffers.GetUint32(t.Bytes[start:]))]
}

// each yields the tables of a vector.
func (t table) each(slot int) func(yield func(table) bool) {
	return func(yield func(table) bool) {
		for i := range len(t.vector(slot, 4)) / 4 {
			if !yield(t.follow(t.Indirect(t.at(slot)) + flatbuffers.UOffsetT(4+4*i))) {
				return
			}
		}
	}
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: malformed Arrow data: %w", types.ErrInvalidArgument, fmt.Errorf(format, args...))
}

// guard is deferred by functions that read a flatbuffer from outside.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = malformed("damaged message (%v)", cause)
	}
}
