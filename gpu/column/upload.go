package column

import (
	"slices"

	"warpflight/cuda"
)

// stagingBytes is how much is gathered on the host for one copy to the device.
const stagingBytes = 1 << 20

// UploadBuffer returns a device copy of the bytes, for Parts or a factory.
func UploadBuffer(s *cuda.Stream, bytes []byte) (*cuda.Buffer, error) {
	buffer, err := s.Alloc(int64(len(bytes)))
	if err != nil {
		return nil, err
	}
	if err := s.Upload(buffer.Ptr(), bytes); err != nil {
		buffer.Release()
		return nil, err
	}
	return buffer, nil
}

// uploader fills device buffers from front to back, one buffer at a time. Large
// pieces go straight from where they lie, and small ones share a copy. After an
// error it does nothing.
type uploader struct {
	s      *cuda.Stream
	next   cuda.Ptr
	staged []byte
	err    error
}

// fill returns a new buffer of the given size, which write fills through u.
func (u *uploader) fill(size int, write func()) *cuda.Buffer {
	if u.err != nil {
		return nil
	}
	var buffer *cuda.Buffer
	if buffer, u.err = u.s.Alloc(int64(size)); u.err != nil {
		return nil
	}
	u.next = buffer.Ptr()
	u.staged = slices.Grow(u.staged, min(size, stagingBytes))
	write()
	u.flush()
	return buffer
}

func (u *uploader) send(piece []byte) {
	if u.err == nil && len(piece) > 0 {
		u.err = u.s.Upload(u.next, piece)
	}
	u.next += cuda.Ptr(len(piece))
}

func (u *uploader) flush() {
	u.send(u.staged)
	u.staged = u.staged[:0]
}

// room stages size more bytes and returns them for the caller to set.
func (u *uploader) room(size int) []byte {
	if len(u.staged)+size > stagingBytes {
		u.flush()
	}
	used := len(u.staged)
	u.staged = u.staged[:used+size]
	return u.staged[used:]
}

func (u *uploader) write(piece []byte) {
	if len(piece) < stagingBytes/4 {
		copy(u.room(len(piece)), piece)
		return
	}
	u.flush()
	u.send(piece)
}

// generate writes count integers of the given width. It calls set for each part
// of them in turn, with the number of the part's first integer and its length.
func (u *uploader) generate(count, width int, set func(part ints, first, length int)) {
	for first := 0; first < count && u.err == nil; first += stagingBytes / width {
		length := min(count-first, stagingBytes/width)
		set(ints{u.room(length * width), width}, first, length)
	}
}
