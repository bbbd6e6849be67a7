package jit

import (
	"context"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Memo builds values in the background, and remembers by key those that were used last. A failure is not
// remembered. Any number of goroutines may use it.
type Memo[V any] struct {
	values *lru.Cache[string, V]
	cores  int
	ctx    context.Context // Ends with Close.
	stop   context.CancelFunc
	builds sync.WaitGroup

	mu      sync.Mutex
	orders  map[string]*Order[V]
	queue   []*Order[V] // Those that wait for an idle core, oldest first.
	running int
}

// Order is one build, which all who asked for its key share. Each of them releases it.
type Order[V any] struct {
	memo    *Memo[V]
	key     string
	build   func(context.Context) (V, error)
	holders int
	cancel  context.CancelFunc // Nil until the build starts.

	done  chan struct{}
	value V
	err   error
}

// NewMemo returns a memo of at most so many values, for a machine with so many cores.
func NewMemo[V any](capacity, cores int) (*Memo[V], error) {
	values, err := lru.New[string, V](capacity)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Memo[V]{values: values, cores: cores, ctx: ctx, stop: stop, orders: map[string]*Order[V]{}}, nil
}

// Get returns the value for key, if it is remembered.
func (m *Memo[V]) Get(key string) (V, bool) { return m.values.Get(key) }

// Len returns how many values are remembered.
func (m *Memo[V]) Len() int { return m.values.Len() }

// Order asks for the value of key. An urgent build starts at once, and any other when a core is idle. Only an
// urgent order may be waited for.
func (m *Memo[V]) Order(key string, urgent bool, build func(context.Context) (V, error)) *Order[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.orders[key]
	if o == nil {
		if value, ok := m.values.Get(key); ok { // It was finished since the caller looked.
			build = func(context.Context) (V, error) { return value, nil }
		}
		o = &Order[V]{memo: m, key: key, build: build, done: make(chan struct{})}
		m.orders[key], m.queue = o, append(m.queue, o)
	}
	o.holders++
	if urgent && o.cancel == nil {
		m.start(o)
	}
	m.fillCores()
	return o
}

func (m *Memo[V]) fillCores() {
	for m.running < m.cores && len(m.queue) > 0 {
		m.start(m.queue[0])
	}
}

func (m *Memo[V]) start(o *Order[V]) {
	m.dequeue(o)
	ctx, cancel := context.WithCancel(m.ctx)
	if o.cancel, o.err = cancel, ctx.Err(); o.err != nil {
		close(o.done)
		return
	}
	m.running++
	m.builds.Go(func() {
		defer cancel()
		o.value, o.err = o.build(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		if o.err == nil {
			m.values.Add(o.key, o.value)
		}
		m.forget(o)
		close(o.done)
		m.running--
		m.fillCores()
	})
}

func (m *Memo[V]) dequeue(o *Order[V]) {
	m.queue = slices.DeleteFunc(m.queue, func(other *Order[V]) bool { return other == o })
}

func (m *Memo[V]) forget(o *Order[V]) {
	if m.orders[o.key] == o {
		delete(m.orders, o.key)
	}
}

// Wait returns the value, or the cause of ctx's end if that comes first.
func (o *Order[V]) Wait(ctx context.Context) (value V, err error) {
	select {
	case <-o.done:
		return o.value, o.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// Release gives up the order. A build that nobody holds any more is cancelled.
func (o *Order[V]) Release() {
	m := o.memo
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.holders--; o.holders > 0 {
		return
	}
	m.forget(o)
	m.dequeue(o)
	if o.cancel != nil {
		o.cancel()
	}
}

// Close cancels the builds and waits for them. Later orders fail.
func (m *Memo[V]) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.builds.Wait()
}
