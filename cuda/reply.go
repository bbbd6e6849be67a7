package cuda

import "fmt"

// MaxReplyWords is the most words that a Reply may have.
const MaxReplyWords = 8192

// Reply carries a few words from kernels to Go without a copy command: kernels write them, with plain
// stores, straight into host memory. It needs no release.
type Reply struct {
	stream *Stream // Nil once delivered.
	ptr    Ptr
	words  []uint64
	err    error
	few    [4]uint64 // Spares most replies a second allocation.
}

// mailbox is the mapped memory of a queue's replies. The words from used on are zero.
type mailbox struct {
	words   []uint64
	ptr     Ptr
	used    int
	pending []*Reply
}

// Reply returns zeroed words for kernels to write. The next Sync takes the words back, and so may the
// next call of Reply, so queue those kernels before either.
func (s *Stream) Reply(words int) (*Reply, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	if words <= 0 || words > MaxReplyWords {
		return nil, fmt.Errorf("%w: a reply of %d words", ErrInvalidArgument, words)
	}
	m := &s.mailbox
	if m.used+words > len(m.words) {
		if err := s.Sync(); err != nil {
			return nil, err
		}
	}
	r := &Reply{stream: s, ptr: m.ptr + Ptr(m.used*8)}
	if words <= len(r.few) {
		r.words = r.few[:words]
	} else {
		r.words = make([]uint64, words)
	}
	m.used += words
	m.pending = append(m.pending, r)
	return r, nil
}

// Ptr returns the address of the first word, for kernels.
func (r *Reply) Ptr() Ptr { return r.ptr }

// Wait returns the words, calling Sync if the reply is still pending.
func (r *Reply) Wait() ([]uint64, error) {
	if r.stream != nil {
		if err := r.stream.Sync(); err != nil {
			return nil, err
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.words, nil
}

// deliver completes the pending replies, once the queue is idle or has failed with err.
func (m *mailbox) deliver(err error) {
	next := m.words
	for _, r := range m.pending {
		next = next[copy(r.words, next):]
		r.stream, r.err = nil, err
	}
	clear(m.words[:m.used])
	clear(m.pending)
	m.used, m.pending = 0, m.pending[:0]
}
