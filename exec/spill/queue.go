package spill

import "warpflight/gpu/column"

// Queue is a list of chunks with the same columns. A chunk may have rows but no columns, or no rows.
type Queue struct {
	store       *Store
	pages       []*page
	rows, bytes int64
}

// NewQueue returns an empty queue, which the caller releases.
func (st *Store) NewQueue() *Queue {
	q := &Queue{store: st}
	st.queues[q] = struct{}{}
	return q
}

// Push adds the n rows of t, which it borrows.
func (q *Queue) Push(t *column.Table, n int) error {
	st, p := q.store, &page{rows: n, bytes: t.RowBytes(), table: t.Retain()}
	q.pages, q.rows, q.bytes = append(q.pages, p), q.rows+int64(n), q.bytes+p.bytes
	if st.held += p.bytes; st.space == nil || st.stays(st.held) {
		return nil
	}
	return st.evict(p)
}

// Rows returns the number of rows.
func (q *Queue) Rows() int64 { return q.rows }

// Bytes returns about how much device memory the rows take.
func (q *Queue) Bytes() int64 { return q.bytes }

// Chunks returns how many chunks a reader would get now.
func (q *Queue) Chunks() (n int) {
	for _, p := range q.pages {
		n += max(1, len(p.images))
	}
	return n
}

// Release drops the chunks. A nil or released queue is ignored.
func (q *Queue) Release() {
	if q == nil {
		return
	}
	for _, p := range q.pages {
		q.store.dropTable(p)
		q.store.dropImages(p)
	}
	q.pages = nil
	delete(q.store.queues, q)
}

// Each passes the chunks to out, which borrows each, and returns the first error.
func (q *Queue) Each(out func(t *column.Table, n int) error) error {
	var last *column.Table // It keeps its dictionaries' keys on the device for the next.
	defer func() { last.Release() }()
	for r := q.Reader(); r.More(); {
		t, n, err := r.Next()
		if err != nil {
			return err
		}
		last.Release()
		last = t
		if err := out(t, n); err != nil {
			return err
		}
	}
	return nil
}

// Reader is a place in a queue.
type Reader struct {
	queue       *Queue
	page, image int
}

// Reader returns the start of the queue.
func (q *Queue) Reader() *Reader { return &Reader{queue: q} }

// More reports whether there is another chunk.
func (r *Reader) More() bool { return r.page < len(r.queue.pages) }

// Next returns that chunk, which the caller releases, and its number of rows.
func (r *Reader) Next() (*column.Table, int, error) {
	st, p := r.queue.store, r.queue.pages[r.page]
	if err := st.ctx.Err(); err != nil {
		return nil, 0, err
	}
	if p.table != nil {
		r.page++
		return p.table.Retain(), p.rows, nil
	}
	t, err := st.load(p.images[r.image])
	if err != nil {
		return nil, 0, err
	}
	if r.image++; r.image == len(p.images) {
		r.page, r.image = r.page+1, 0
	}
	return t, t.NumRows(), nil
}
