package jit

import "sync"

// Memo remembers values by key. Its zero value is ready for use, by any number of goroutines.
type Memo[V any] struct {
	mu       sync.RWMutex
	values   map[string]V
	building map[string]chan struct{}
}

// Get returns the value for key, calling build if there is none. Callers with one key share one
// successful build, and different keys build side by side. A failure is not remembered.
func (m *Memo[V]) Get(key string, build func() (V, error)) (V, error) {
	m.mu.RLock()
	value, ok := m.values[key]
	m.mu.RUnlock()
	if ok {
		return value, nil
	}
	defer m.claim(key)()

	m.mu.RLock()
	value, ok = m.values[key]
	m.mu.RUnlock()
	if ok {
		return value, nil
	}
	value, err := build()
	if err == nil {
		m.mu.Lock()
		m.values[key] = value
		m.mu.Unlock()
	}
	return value, err
}

// claim waits until nobody else is building key, and returns the function that lets the next one in.
func (m *Memo[V]) claim(key string) (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values, m.building = map[string]V{}, map[string]chan struct{}{}
	}
	for other := m.building[key]; other != nil; other = m.building[key] {
		m.mu.Unlock()
		<-other
		m.mu.Lock()
	}
	done := make(chan struct{})
	m.building[key] = done
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.building, key)
		close(done)
	}
}
