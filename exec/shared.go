package exec

import (
	"fmt"

	"warpflight/plan/ir"
)

// subplan is a step that has several readers, and runs once for all of them.
type subplan struct {
	label   string
	source  *step
	readers int
}

// kept is the chunks of a subplan during one run.
type kept struct {
	chunks   queue
	readers  int
	born     int            // How many attempts had begun before it.
	finished map[*step]bool // the readers that need it no more
}

// compile returns a step that gives the chunks of rel to one reader.
func (c *compiler) compile(rel ir.Rel) (*step, error) {
	if !c.isShared(rel) || len(rel.Inputs()) == 0 { // A stored table is kept already.
		return c.compileRelation(rel)
	}
	sub, ok := c.subplans[rel]
	if !ok {
		sub = &subplan{label: fmt.Sprint("shared @", len(c.subplans)+1)}
		c.subplans[rel] = sub
		var err error
		if sub.source, err = c.compileRelation(rel); err != nil {
			return nil, err
		}
	}
	sub.readers++
	reader := &step{label: label{sub.label}, inputs: []*step{sub.source}}
	reader.produce = func(r *run, out sink) error { return r.replay(sub, reader, out) }
	return reader, nil
}

// replay gives a reader the chunks of sub. The first reader computes them all,
// since another may start before it has finished, and the last frees them. If
// one never runs, the end of the run does.
func (r *run) replay(sub *subplan, reader *step, out sink) error {
	k, ok := r.kept[sub]
	if !ok {
		k = &kept{chunks: r.newQueue(), readers: sub.readers, born: r.pressure.attempts, finished: map[*step]bool{}}
		if err := r.each(sub.source, k.chunks.push); err != nil {
			k.chunks.Release()
			return err
		}
		r.kept[sub] = k
	}
	delete(k.finished, reader) // A reader may pass over its input again.
	defer func() {
		k.finished[reader] = true
		r.dropFinished()
	}()
	return k.chunks.each(out)
}

// dropFinished frees the subplans that every reader has read, unless some readers alone may yet
// be run again. A second evaluation could round or order its rows otherwise than the first.
func (r *run) dropFinished() {
	for sub, k := range r.kept {
		if open := r.pressure.open; len(k.finished) == k.readers && (open == nil || open.number <= k.born) {
			k.chunks.Release()
			delete(r.kept, sub)
		}
	}
}

// inTurn passes on the chunks of each input, one input after another.
func (r *run) inTurn(inputs []*step, out sink) error {
	for _, input := range inputs {
		if err := r.each(input, out); err != nil {
			return err
		}
	}
	return nil
}
