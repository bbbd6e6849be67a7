package cuda

import (
	"fmt"
	"slices"
)

// MaxReplyWords is the most words that a Reply may have.
const MaxReplyWords = 8192

// Reply carries a few words from kernels to Go without a copy command: kernels write them, with plain
// stores, straight into host memory.
type Reply struct {
	stream *Stream // Nil once delivered.
	page   *page
	first  int // Its place in the page.
	words  []uint64
	err    error
	// round is the mailbox's round in which a kernel last got the address, or 0 if none has, and writer is its key.
	round  uint64
	writer string
	few    [4]uint64 // Spares most replies a second allocation.
}

// mailbox is the mapped memory of a queue's replies.
type mailbox struct {
	pages     []*page
	discarded []*Reply
	// round counts from 1, and moves on whenever the queue is known to be idle.
	round uint64
}

// page is handed out from its start, and starts again when all its replies have been delivered. The words
// from used on are zero.
type page struct {
	words      []uint64
	ptr        Ptr
	replies    []*Reply // In order of address.
	used, open int
}

// Reply returns zeroed words for kernels to write, which get the address as an argument. Any number of
// replies may be pending, and each is valid until its Wait, its Discard or the stream's Close.
func (s *Stream) Reply(words int) (*Reply, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	if words <= 0 || words > MaxReplyWords {
		return nil, fmt.Errorf("%w: a reply of %d words", ErrInvalidArgument, words)
	}
	p, err := s.mailbox.room(s.device.backend, words)
	if err != nil {
		return nil, err
	}
	r := &Reply{stream: s, page: p, first: p.used}
	if words <= len(r.few) {
		r.words = r.few[:words]
	} else {
		r.words = make([]uint64, words)
	}
	p.used, p.open, p.replies = p.used+words, p.open+1, append(p.replies, r)
	return r, nil
}

// Ptr returns the address of the first word, for kernels.
func (r *Reply) Ptr() Ptr { return r.page.ptr + Ptr(8*r.first) }

// Wait returns the words, which no kernel queued later may write. It calls Sync unless one has already
// followed the reply's last kernel.
func (r *Reply) Wait() ([]uint64, error) {
	if s := r.stream; s != nil {
		if r.round == 0 || r.round == s.mailbox.round {
			if err := s.Sync(); err != nil {
				return nil, err
			}
		}
		r.deliver()
		s.hear(r)
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.words, nil
}

// WaitAt is Wait, given an event of the same stream that follows the reply's last kernel. Later work goes on meanwhile.
func (r *Reply) WaitAt(e *Event) ([]uint64, error) {
	if s := r.stream; s != nil {
		if err := e.Sync(); err != nil {
			return nil, err
		}
		r.deliver()
		s.hear(r)
	}
	return r.Wait()
}

// Discard gives up a reply that may not have been waited for, once the work queued so far is done. A nil
// one is ignored.
func (r *Reply) Discard() {
	if r != nil && r.stream != nil {
		r.stream.mailbox.discarded = append(r.stream.mailbox.discarded, r)
	}
}

func (r *Reply) deliver() {
	if r.stream == nil {
		return
	}
	p := r.page
	copy(r.words, p.words[r.first:])
	r.stream = nil
	if p.open--; p.open == 0 {
		clear(p.words[:p.used])
		clear(p.replies)
		p.used, p.replies = 0, p.replies[:0]
	}
}

// room returns a page with so many free words, adding one if need be.
func (m *mailbox) room(b backend, words int) (*page, error) {
	for _, p := range m.pages {
		if p.used+words <= len(p.words) {
			return p, nil
		}
	}
	memory, address, err := b.AllocMapped(MaxReplyWords)
	if err != nil {
		return nil, err
	}
	clear(memory)
	p := &page{words: memory, ptr: Ptr(address)}
	m.pages = append(m.pages, p)
	return p, nil
}

// note marks the replies that a kernel's arguments point into.
func (m *mailbox) note(kernel string, args []uint64) {
	for _, p := range m.pages {
		for _, arg := range args {
			if word := (arg - uint64(p.ptr)) / 8; word < uint64(p.used) {
				after, _ := slices.BinarySearchFunc(p.replies, int(word)+1, func(r *Reply, word int) int { return r.first - word })
				p.replies[after-1].round, p.replies[after-1].writer = m.round, kernel
			}
		}
	}
}

// endRound records that the queue is idle, or has failed with err.
func (m *mailbox) endRound(err error) {
	m.round++
	if err != nil {
		m.eachPending(func(r *Reply) { r.err = err })
	}
	for _, r := range m.discarded {
		r.deliver()
	}
	m.discarded = m.discarded[:0]
}

func (m *mailbox) eachPending(visit func(*Reply)) {
	for _, p := range m.pages {
		for _, r := range p.replies {
			if r != nil && r.stream != nil { // The last delivery empties the page.
				visit(r)
			}
		}
	}
}
