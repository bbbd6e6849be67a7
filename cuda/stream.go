package cuda

import (
	"fmt"
	"math"
	"time"
)

// Stream is a queue of work that runs in order, and the resource that its allocations come from.
// It serves one goroutine at a time, together with every stream that WithMemory derives from it.
type Stream struct {
	*lease
	memory MemoryResource
}

// lease is the use of a queue from NewStream until Close.
type lease struct {
	*queue
	device *Device
	closed bool
	trace  *trace // Nil unless tracing.
	task   *task  // Nil unless Serve was called.
	// compileTime is how long the stream has waited for kernels.
	compileTime time.Duration
}

// NewStream returns a stream that allocates from the device's pool. It is cheap enough for every query.
func (d *Device) NewStream() (*Stream, error) {
	q, err := d.takeQueue()
	if err != nil {
		return nil, fmt.Errorf("new stream: %w", err)
	}
	return &Stream{&lease{queue: q, device: d}, &d.pool}, nil
}

// WithMemory returns the same queue with every allocation coming from m. Closing either closes both.
func (s *Stream) WithMemory(m MemoryResource) *Stream { return &Stream{s.lease, m} }

// Memory returns the resource that the stream allocates from.
func (s *Stream) Memory() MemoryResource { return s.memory }

// Device returns the stream's device.
func (s *Stream) Device() *Device { return s.device }

// Counters returns CounterWords device words that are zero between kernels: a kernel that uses them
// puts them back.
func (s *Stream) Counters() Ptr { return s.counters }

// Upload queues a copy to the device. The caller may reuse src on return.
func (s *Stream) Upload(dst Ptr, src []byte) error {
	return s.transfer("upload", int64(len(src)), dst, func() error {
		return s.device.backend.Upload(s.handle, uint64(dst), src)
	})
}

// Download fills dst from the device, after the work queued so far.
func (s *Stream) Download(dst []byte, src Ptr) error { return s.DownloadAll(Range{dst, src}) }

// Range is host memory, and the address of as many bytes on the device.
type Range struct {
	Host   []byte
	Device Ptr
}

// DownloadAll is Download for several ranges. Small ones share one wait.
func (s *Stream) DownloadAll(ranges ...Range) error {
	dsts, srcs := make([][]byte, 0, len(ranges)), make([]uint64, 0, len(ranges))
	bytes, lowest := int64(0), ^Ptr(0)
	for _, r := range ranges {
		if len(r.Host) > 0 {
			dsts, srcs = append(dsts, r.Host), append(srcs, uint64(r.Device))
			bytes, lowest = bytes+int64(len(r.Host)), min(lowest, r.Device)
		}
	}
	return s.transfer("download", bytes, lowest, func() error { return s.device.backend.Download(s.handle, dsts, srcs) })
}

// Copy queues a copy between ranges of device memory that do not overlap.
func (s *Stream) Copy(dst, src Ptr, bytes int64) error {
	return s.transfer("copy", bytes, min(dst, src), func() error {
		return s.device.backend.Copy(s.handle, uint64(dst), uint64(src), bytes)
	})
}

// Fill queues the setting of every byte of a range to value.
func (s *Stream) Fill(dst Ptr, value byte, bytes int64) error {
	return s.transfer("fill", bytes, dst, func() error {
		return s.device.backend.Fill(s.handle, uint64(dst), value, bytes)
	})
}

func (s *Stream) transfer(name string, bytes int64, address Ptr, work func() error) error {
	if bytes == 0 {
		return s.usable()
	}
	if bytes < 0 || address == 0 {
		return fmt.Errorf("%w: %s of %d bytes at address %#x", ErrInvalidArgument, name, bytes, address)
	}
	return s.enqueue(Span{Name: name, Bytes: bytes}, work)
}

// Launch queues a kernel on a grid of blocks, which may be empty. Its struct parameter is args, which
// the caller may reuse on return.
func (s *Stream) Launch(k *Kernel, blocks, sharedBytes int, args []uint64) error {
	if k.device != s.device {
		return fmt.Errorf("kernel %s: %w: it belongs to another device", k.name, ErrInvalidArgument)
	}
	if blocks < 0 || blocks > math.MaxInt32 || sharedBytes < 0 || sharedBytes > s.device.info.MaxSharedBytes ||
		len(args) > MaxArgWords {
		return fmt.Errorf("kernel %s: %w: %d blocks, %d bytes of shared memory, %d words of arguments",
			k.name, ErrInvalidArgument, blocks, sharedBytes, len(args))
	}
	if blocks == 0 {
		return s.usable()
	}
	s.mailbox.note(k.key, args)
	s.launched[k] = struct{}{}
	err := s.enqueue(Span{Name: k.name, Blocks: blocks}, func() error {
		return s.device.backend.Launch(s.handle, k.handle, blocks, k.threads, sharedBytes, s.args[:copy(s.args[:], args)])
	})
	if err != nil {
		return fmt.Errorf("kernel %s: %w", k.name, err)
	}
	return nil
}

func (s *Stream) enqueue(span Span, work func() error) error {
	if err := s.usable(); err != nil {
		return err
	}
	if s.trace != nil {
		return s.trace.time(s, span, work)
	}
	return work()
}

// Sync waits for the work queued so far.
func (s *Stream) Sync() error {
	if err := s.usable(); err != nil {
		return err
	}
	err := s.device.backend.Sync(s.handle)
	if err == nil && s.device.checked {
		err = s.audit()
	}
	s.mailbox.endRound(err)
	clear(s.launched)
	return err
}

// Close waits for the stream's work and gives its queue back to the device. Buffers that the stream
// allocated stay valid, and any stream may then use them.
func (s *Stream) Close() error {
	if s.closed || s.device.closed.Load() {
		return nil
	}
	s.task.release()
	err := s.Sync()
	s.mailbox.eachPending((*Reply).deliver)
	s.trace.close()
	s.closed, s.trace, s.task = true, nil, nil
	s.device.returnQueue(s.queue)
	return err
}

func (s *Stream) usable() error {
	if s.closed || s.device.closed.Load() {
		return fmt.Errorf("stream: %w", ErrClosed)
	}
	return nil
}
