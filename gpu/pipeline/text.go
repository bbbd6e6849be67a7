package pipeline

import (
	"sync"

	"warpflight/gpu/column"
)

// text is source that is being printed. Unlike a strings.Builder, it keeps its memory when it is reset.
type text []byte

func (t *text) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	return len(p), nil
}

// add appends the parts. It is several times faster than package fmt, which counts for what every kernel prints often.
func (t *text) add(parts ...string) {
	for _, part := range parts {
		*t = append(*t, part...)
	}
}

func (t *text) reset() { *t = (*t)[:0] }

// workspace is the memory in which a program is printed. Kernels are printed at every launch, so it is used again.
type workspace struct {
	headers map[string]bool
	members text
	words   []uint64
	phases  text // Those that are finished.
	reads   text // Runs once for a batch.
	body    text // Runs for each row j of the batch.

	names  map[*node]string // The values of this phase.
	cells  map[*node]string // The columns that have been read.
	rows   map[*side]string
	routes map[route]string
	// onKeys has the results of calls on the keys of their column, and nil for other nodes that were searched for some.
	onKeys map[*node]*column.Column

	literals literals
}

var workspaces = sync.Pool{New: func() any {
	return &workspace{
		headers: map[string]bool{}, names: map[*node]string{}, cells: map[*node]string{}, rows: map[*side]string{}, routes: map[route]string{},
		onKeys: map[*node]*column.Column{},
	}
}}

// release frees the literals, and gives up the workspace.
func (w *workspace) release() {
	const mostKeptBytes = 64 << 10
	if w.literals.release(); cap(w.phases)+cap(w.literals.texts) > mostKeptBytes {
		return
	}
	for _, t := range []*text{&w.members, &w.phases, &w.reads, &w.body} {
		t.reset()
	}
	clear(w.headers)
	clear(w.names)
	clear(w.cells)
	clear(w.rows)
	clear(w.routes)
	clear(w.onKeys)
	w.words, w.literals = w.words[:0], literals{words: w.literals.words[:0], texts: w.literals.texts[:0]}
	workspaces.Put(w)
}
