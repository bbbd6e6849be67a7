package flight

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The kinds of error that a registry gives.
var (
	errLimit = errors.New("limit reached")
	errGone  = errors.New("not found")
)

// limits bound a registry.
type limits struct {
	entries, perConnection, bytes int
	// idle is how long a spare entry lasts after its last use.
	idle time.Duration
}

// registry keeps state between calls, under names that cannot be guessed.
//
// An entry stays while the connection that holds it is open. One that no
// connection holds is spare: it expires, and gives way to new entries.
type registry[T any] struct {
	what string // an entry, for messages
	limits
	// grace, if set, shortens the wait for a value's first use after its connection has closed.
	// It is given the time since the last.
	grace func(value T, quiet time.Duration) time.Duration
	// end, if set, takes each value that leaves. It must not call the registry.
	end func(T)

	mu      sync.Mutex
	entries map[string]*entry[T]
	held    map[*connection]int
	spare   list.List // of entries, the first to give way in front
	weight  int
}

type entry[T any] struct {
	id     string
	value  T
	weight int
	holder *connection
	place  *list.Element // in spare, if there is no holder
	used   time.Time
	// A spare entry lasts so long after that. A use gives it its whole idle time again.
	lasts, idle time.Duration
	stop        func() bool // cancels the wait for the holder's end, or for expiry
}

// add returns the name of a new entry of that many bytes. holder may be nil.
func (r *registry[T]) add(holder *connection, value T, bytes int) (string, error) {
	return r.addFor(r.idle, holder, value, bytes)
}

// addFor is add for an entry that has its own idle time.
func (r *registry[T]) addFor(idle time.Duration, holder *connection, value T, bytes int) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if holder != nil && r.held[holder] >= r.perConnection {
		return "", fmt.Errorf("%w: this connection has %d open %ss; close some", errLimit, r.perConnection, r.what)
	}
	if err := r.makeRoom(1, bytes, nil); err != nil {
		return "", err
	}
	if r.entries == nil {
		r.entries, r.held = map[string]*entry[T]{}, map[*connection]int{}
	}
	e := &entry[T]{id: rand.Text(), value: value, weight: bytes, holder: holder, used: time.Now(), lasts: idle, idle: idle}
	r.entries[e.id], r.weight = e, r.weight+bytes
	if holder == nil {
		r.makeSpare(e)
		return e.id, nil
	}
	r.held[holder]++
	e.stop = context.AfterFunc(holder.open, r.later(e, func() {
		if r.grace != nil {
			e.lasts = min(e.idle, r.grace(e.value, time.Since(e.used)))
		}
		r.unhold(e)
		r.makeSpare(e)
	}))
	return e.id, nil
}

// get returns the value of an entry, and counts as a use.
func (r *registry[T]) get(id string) (value T, err error) {
	err = r.with(id, func(e *entry[T]) error {
		value = e.value
		r.touch(e)
		return nil
	})
	return value, err
}

// touch notes a use. The caller has the lock.
func (r *registry[T]) touch(e *entry[T]) {
	if e.used, e.lasts = time.Now(), e.idle; e.place != nil {
		r.spare.MoveToBack(e.place)
	}
}

// set gives an entry another value and size.
func (r *registry[T]) set(id string, value T, bytes int) error {
	return r.with(id, func(e *entry[T]) error {
		if err := r.makeRoom(0, bytes-e.weight, e); err != nil {
			return err
		}
		e.value, e.weight, r.weight = value, bytes, r.weight+bytes-e.weight
		return nil
	})
}

// demote makes a spare entry the first to give way.
func (r *registry[T]) demote(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[id]; e != nil && e.place != nil {
		r.spare.MoveToFront(e.place)
	}
}

// remove ends an entry, if there is one.
func (r *registry[T]) remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[id]; e != nil {
		r.drop(e)
	}
}

func (r *registry[T]) count() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int64(len(r.entries))
}

func (r *registry[T]) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		r.drop(e)
	}
}

func (r *registry[T]) with(id string, use func(*entry[T]) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[id]
	if e == nil {
		return fmt.Errorf("%w: the %s was closed, has expired or is from before a restart", errGone, r.what)
	}
	return use(e)
}

// later returns a function that runs act under the lock, unless e has left by then.
func (r *registry[T]) later(e *entry[T], act func()) func() {
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.entries[e.id] == e {
			act()
		}
	}
}

func (r *registry[T]) makeRoom(entries, bytes int, kept *entry[T]) error {
	for next := r.spare.Front(); len(r.entries)+entries > r.limits.entries || r.weight+bytes > r.bytes; {
		switch {
		case next == nil && r.weight+bytes <= r.bytes:
			return fmt.Errorf("%w: the server has %d open %ss", errLimit, r.limits.entries, r.what)
		case next == nil || bytes > r.bytes:
			return fmt.Errorf("%w: the server keeps %d MiB of %ss", errLimit, r.bytes>>20, r.what)
		}
		e := next.Value.(*entry[T])
		if next = next.Next(); e != kept {
			r.drop(e)
		}
	}
	return nil
}

func (r *registry[T]) makeSpare(e *entry[T]) {
	e.place, e.used = r.spare.PushBack(e), time.Now()
	r.expire(e)
}

// expire ends e if it has been idle for long enough, and otherwise looks again when it could be.
func (r *registry[T]) expire(e *entry[T]) {
	left := e.lasts - time.Since(e.used)
	if left <= 0 {
		r.drop(e)
		return
	}
	e.stop = time.AfterFunc(left, r.later(e, func() { r.expire(e) })).Stop
}

func (r *registry[T]) unhold(e *entry[T]) {
	if r.held[e.holder]--; r.held[e.holder] == 0 {
		delete(r.held, e.holder)
	}
	e.holder = nil
}

func (r *registry[T]) drop(e *entry[T]) {
	e.stop()
	if e.holder != nil {
		r.unhold(e)
	} else {
		r.spare.Remove(e.place)
	}
	delete(r.entries, e.id)
	r.weight -= e.weight
	if r.end != nil {
		r.end(e.value)
	}
}
