package resident

import (
	"cmp"
	"errors"

	"warpflight/cuda"
	"warpflight/exec/offload"
	"warpflight/gpu/column"
)

// Reader brings cells to the device for one stream. It copies on a second stream, beside
// that one's kernels. In a rehearsal it gives stand-ins for what is not there, and changes nothing.
type Reader struct {
	s      *cuda.Stream
	copier *cuda.Stream // Nil until it is needed.
}

// NewReader returns a reader for s. The caller closes it after releasing its transfers.
func NewReader(s *cuda.Stream) Reader { return Reader{s: s} }

// Close gives back the second stream.
func (r *Reader) Close() {
	if r.copier != nil {
		_ = r.copier.Close() // Every copy that mattered has been waited for.
		r.copier = nil
	}
}

// Want is a cell to be read.
type Want struct {
	// Cell may be nil. It is borrowed.
	Cell *Cell
	// Stay keeps the column on the device whatever must go for it.
	Stay bool
	// Data is the column, which the transfer holds, after Wait. It is nil if the cell's owner must make it again.
	Data *column.Column

	image   *offload.Image // Until Data is complete.
	lastUse int64
}

// Transfer is some cells on their way. The zero value has none.
type Transfer struct {
	Wants []Want

	reader *Reader
	done   *cuda.Event // Follows the copies that have been queued, if any.
}

// Start takes over wants, holds those that are on the device, and starts to copy those that are on the host. The caller releases the transfer.
func (r *Reader) Start(wants []Want) Transfer {
	t, cache := Transfer{Wants: wants, reader: r}, Of(r.s.Device())
	now, onHost := cache.tick(), false
	for i := range wants {
		w := &wants[i]
		if w.Cell == nil {
			continue
		}
		if w.Data, w.image = w.Cell.look(); cache != nil {
			w.lastUse = w.Cell.used.Swap(now)
		}
		onHost = onHost || w.image != nil && !w.image.OnDisk()
	}
	if onHost && !cache.crowded() {
		_ = t.queue(false) // Wait tries the rest again.
	}
	return t
}

// queue starts the copies that have not been started.
func (t *Transfer) queue(fromDisk bool) error {
	r := t.reader
	type job struct {
		*Want
		spans []column.Span
	}
	var jobs []job
	var failed error
	var stale staleness
	for i := 0; i < len(t.Wants) && failed == nil; i++ {
		w := &t.Wants[i]
		if w.Data != nil || w.image == nil || w.image.OnDisk() && !fromDisk {
			continue
		}
		columns, spans, err := w.image.Allocate(r.s.WithMemory(w.choose(r.s, w.image.Bytes(), &stale)))
		if failed = err; err == nil {
			w.Data, jobs = columns[0], append(jobs, job{w, spans})
		}
	}
	if len(jobs) == 0 || r.s.Rehearsing() {
		return failed
	}
	err := r.follow()
	for i := 0; i < len(jobs) && err == nil; i++ {
		err = jobs[i].image.Fill(r.copier, jobs[i].spans)
	}
	var done *cuda.Event
	if err == nil {
		done, err = r.copier.Record()
	}
	if err != nil {
		if r.copier != nil {
			err = cmp.Or(err, r.copier.Sync())
		}
		for _, j := range jobs {
			j.Data.Release()
			j.Data = nil
		}
		return err
	}
	if t.done != nil {
		t.done.Close()
	}
	t.done = done
	return failed
}

// Memory decides whether a column of about that size is to stay, and returns where a reader on s allocates it.
func (w *Want) Memory(s *cuda.Stream, bytes int64) cuda.MemoryResource {
	return w.choose(s, bytes, new(staleness))
}

func (w *Want) choose(s *cuda.Stream, bytes int64, stale *staleness) cuda.MemoryResource {
	if w.Stay = !s.Rehearsing() && (w.Stay || w.Cell.cache.admits(bytes, w.lastUse, stale)); w.Stay {
		return s.Device().Memory() // It is not the reader's working memory.
	}
	return s.Memory()
}

// follow has the next copies wait for the stream's work so far, which may still use the memory that they fill.
func (r *Reader) follow() (err error) {
	if r.copier == nil {
		if r.copier, err = r.s.Device().NewStream(); err != nil {
			return err
		}
	}
	allocated, err := r.s.Record()
	if err != nil {
		return err
	}
	defer allocated.Close()
	return r.copier.WaitFor(allocated)
}

// Wait returns when every cell that has an image is on the device. After an error only Release may follow.
func (t *Transfer) Wait() error {
	if err := t.queue(true); err != nil || t.done == nil {
		return err
	}
	if err := t.settle(); err != nil {
		return err
	}
	for i := range t.Wants {
		if w := &t.Wants[i]; w.image != nil {
			slow, bytes := w.image.OnDisk(), w.image.Bytes()
			w.image.Release()
			w.image = nil
			if err := w.arrive(t.reader.s, bytes, slow); err != nil {
				return err
			}
		}
	}
	return nil
}

// arrive keeps a column that has come to the device where it belongs.
func (w *Want) arrive(s *cuda.Stream, bytes int64, fromDisk bool) error {
	if cache := w.Cell.cache; cache != nil {
		cache.loads.Add(1)
		cache.loadedBytes.Add(bytes)
	}
	if w.Stay {
		w.Data = w.Cell.install(w.Data)
	} else if fromDisk {
		return w.Cell.keepOnHost(s, w.Data, w.lastUse)
	}
	return nil
}

// Recover sets Data, which Wait left nil, by calling remake unless someone else has meanwhile. remake works on s, which
// allocates from w.Memory and need not be the reader's stream. Different wants may be recovered side by side.
func (w *Want) Recover(s *cuda.Stream, remake func() (*column.Column, error)) (err error) {
	data, image := w.Cell.look()
	if image != nil {
		defer image.Release()
		var columns []*column.Column
		if columns, err = image.Load(s); err != nil {
			return err
		}
		w.Data = columns[0]
	} else if w.Data = data; data != nil {
		return nil
	} else if w.Data, err = remake(); err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if !w.Stay {
		s.Device().Abandon(w.Data.RetainBuffers(nil)) // It is freed in the order of s, and read on another stream.
	}
	return w.arrive(s, w.Data.DeviceBytes(), image == nil)
}

func (t *Transfer) settle() error {
	err := t.done.Sync()
	t.done.Close()
	t.done = nil
	return err
}

// Release lets go of the columns, and leaves the transfer without cells.
func (t *Transfer) Release() {
	if t.done != nil {
		_ = t.settle() // A lost device copies nothing more.
	}
	for _, w := range t.Wants {
		w.Data.Release()
		w.image.Release()
	}
	t.Wants = nil
}

// Get returns the column of a cell that is not recoverable. Until the caller releases it, every reader gets that same column.
func (c *Cell) Get(s *cuda.Stream) (*column.Column, error) {
	r := NewReader(s)
	defer r.Close()
	t := r.Start([]Want{{Cell: c, Stay: true}})
	defer t.Release()
	if err := t.Wait(); err != nil {
		return nil, err
	}
	if t.Wants[0].Data == nil {
		return nil, errors.New("internal error: a stored column is nowhere")
	}
	return t.Wants[0].Data.Retain(), nil
}
