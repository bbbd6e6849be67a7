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
	chunks   []chunk
	held     owner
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
		k = &kept{finished: map[*step]bool{}}
		var err error
		if k.chunks, err = r.chunks(sub.source, &k.held); err != nil {
			k.held.release()
			return err
		}
		r.kept[sub] = k
	}
	delete(k.finished, reader) // A reader may pass over its input again.
	defer func() {
		if k.finished[reader] = true; len(k.finished) == sub.readers {
			k.held.release()
			delete(r.kept, sub)
		}
	}()
	for _, c := range k.chunks {
		if err := out(c); err != nil {
			return err
		}
	}
	return nil
}

// chunks runs st to its end and returns its chunks, which held then owns.
func (r *run) chunks(st *step, held *owner) ([]chunk, error) {
	var all []chunk
	err := r.each(st, func(c chunk) error {
		all = append(all, chunk{hold(held, c.table.Retain()), c.rows})
		return nil
	})
	return all, err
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
