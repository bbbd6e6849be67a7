package flight

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"google.golang.org/grpc/mem"
)

// recycler is an Arrow allocator. Using the same few megabytes for batch
// after batch halves their CPU time. It does not zero.
type recycler struct {
	mu        sync.Mutex
	free      [sizeClasses][][]byte // by the logarithm of the capacity
	freeBytes int
}

// maxFreeBytes is about what an upload has in flight.
const maxFreeBytes = 128 << 20

// resultMemory serves all results, so that one of a few batches does not pay for fresh pages.
var resultMemory recycler

// sizeClasses covers buffers of up to 32 MiB.
const sizeClasses = 26

func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

func (r *recycler) Allocate(size int) []byte {
	class := sizeClass(size)
	if class >= sizeClasses {
		return make([]byte, size)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.free[class]) - 1
	if last < 0 {
		return make([]byte, size, 1<<class)
	}
	buffer := r.free[class][last]
	r.free[class][last] = nil
	r.free[class], r.freeBytes = r.free[class][:last], r.freeBytes-cap(buffer)
	return buffer[:size]
}

func (r *recycler) Reallocate(size int, old []byte) []byte {
	buffer := r.Allocate(size)
	copy(buffer, old)
	r.Free(old)
	return buffer
}

func (r *recycler) Free(buffer []byte) {
	if class := sizeClass(cap(buffer)); class < sizeClasses && cap(buffer) == 1<<class {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.freeBytes+cap(buffer) <= maxFreeBytes {
			r.free[class], r.freeBytes = append(r.free[class], buffer), r.freeBytes+cap(buffer)
		}
	}
}

// loan keeps a record alive while gRPC has pieces of it: SendMsg returns before
// they are written. To gRPC it is the pool that the pieces go back to.
type loan struct {
	mem.NopBufferPool
	record arrow.Record
	refs   atomic.Int64
}

// newLoan takes over the record, and has one reference for its caller.
func newLoan(record arrow.Record) *loan {
	l := &loan{record: record}
	l.refs.Store(1)
	return l
}

func (l *loan) lend(piece []byte) mem.Buffer {
	if piece = slices.Clip(piece); mem.IsBelowBufferPoolingThreshold(len(piece)) {
		return mem.SliceBuffer(slices.Clone(piece)) // gRPC does not give small ones back.
	}
	l.refs.Add(1)
	return mem.NewBuffer(&piece, l)
}

// Put is how gRPC says that it has done with a piece.
func (l *loan) Put(*[]byte) { l.release() }

func (l *loan) release() {
	if l.refs.Add(-1) == 0 {
		l.record.Release()
	}
}

// received is an uploaded record. The message body that it lies in is recycled
// once it and its slices have been released.
type received struct {
	arrow.Record
	body *memory.Buffer
}

func (r received) Retain() {
	r.Record.Retain()
	r.body.Retain()
}

func (r received) Release() {
	r.Record.Release()
	r.body.Release()
}

func (r received) NewSlice(start, end int64) arrow.Record {
	r.body.Retain()
	return received{r.Record.NewSlice(start, end), r.body}
}
