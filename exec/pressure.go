package exec

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/exec/spill"
	"warpflight/gpu/types"
)

// An operator that must see all of an input first tries to hold it on the device. If that fails before
// it has given a row, nothing has been seen of it, so it runs its input again in a form that spills.

const (
	// A run's share of memory holds so many slices that a pipeline makes, batches that an operator
	// works on at once, or pieces in which rows pass to and from queues.
	slicesPerShare, batchesPerShare, piecesPerShare = 8, 12, 32
	// maxPieceBytes keeps the strings of a piece within a column.
	maxPieceBytes = 1 << 30
	// maxHalvings is how often a run halves its pieces and batches when even those did not fit.
	maxHalvings = 3
	// anyRoom is the limit of an attempt that has nothing to fall back on.
	anyRoom = math.MaxInt64
)

// pressure is what a run has learnt of its need for memory.
type pressure struct {
	store    *spill.Store
	spilling map[*step]bool // The operators, each by an input, that have failed to hold it.
	pressed  bool           // Memory has run out once, so queues keep nothing on the device.
	halvings int
	open     *attempt // The innermost that may still be repeated.
	attempts int
}

// room is the memory that the operators plan with.
func (r *run) room() int64 { return min(r.share, cmp.Or(r.options.SpillBytes, anyRoom)) }

func (r *run) sliceBytes() int64 { return r.room() / slicesPerShare >> r.pressure.halvings }

func (r *run) pieceBytes() int64 {
	return min(r.room()/piecesPerShare, maxPieceBytes) >> r.pressure.halvings
}

// columnBytes bounds the strings of a column that a pipeline makes.
func (r *run) columnBytes() int {
	if r.options.MaxColumnBytes > 0 {
		return int(r.options.MaxColumnBytes)
	}
	return int(max(1, r.sliceBytes()))
}

// size measures some rows.
type size struct{ rows, bytes int64 }

// rowWork is about what a row takes, besides itself, while it is hashed, sorted or indexed.
const rowWork = 16

func (c chunk) size() size { return size{int64(c.rows), c.table.RowBytes()} }

func (s size) plus(more size) size { return size{s.rows + more.rows, s.bytes + more.bytes} }

func (s size) weight() int64 { return s.bytes + rowWork*s.rows }

// withinOptions reports whether the engine's options let so many rows be joined.
func (r *run) withinOptions(s size) bool {
	return s.rows <= int64(r.options.MaxColumnRows) && (r.options.MaxColumnBytes == 0 || s.bytes <= r.options.MaxColumnBytes)
}

// isBatch reports whether an operator is likely to have room to work on so many rows.
func (r *run) isBatch(s size) bool {
	return r.withinOptions(s) && s.weight() <= r.room()/batchesPerShare>>r.pressure.halvings
}

// newQueue returns a queue that the caller releases.
func (r *run) newQueue() queue {
	if r.pressure.store == nil {
		r.pressure.store = spill.NewStore(r.ctx, r.s, resident.Of(r.s.Device()).Space(), func(bytes int64) bool {
			return !r.pressure.pressed && bytes <= r.room()/4 && r.pass.Held() <= r.room()/2
		})
	}
	return queue{r.pressure.store.NewQueue()}
}

// attempt is a try at some work that can be repeated until it gives its first row.
type attempt struct {
	*run
	outer        *attempt
	number       int
	before, most int64 // What the run held at the start, and what it may hold when the work's result is ready.
	gave         bool
}

// try reports whether work failed for lack of room, and can be done again in another way.
func (r *run) try(most int64, work func(*attempt) error) (again bool, err error) {
	r.pressure.attempts++
	a := &attempt{run: r, outer: r.pressure.open, number: r.pressure.attempts, before: r.pass.Held(), most: most}
	r.pressure.open = a
	err = work(a)
	short, stuck := errors.Is(err, cuda.ErrOutOfMemory), (*tooLargeError)(nil)
	again = !a.gave && (short || errors.Is(err, types.ErrTooLarge)) && !r.s.Rehearsing() &&
		(!errors.As(err, &stuck) || short && stuck.crowded)
	if !again {
		a.give()
		return false, err
	}
	if r.pressure.open = a.outer; short {
		r.pressure.pressed = true
		if failed := r.pressure.store.Evict(); failed != nil {
			return false, failed
		}
	}
	return true, err
}

// give is called before a row leaves.
func (a *attempt) give() {
	if !a.gave {
		a.gave, a.pressure.open = true, a.outer
		a.dropFinished()
	}
}

// leavesRoom fails if what the work holds would starve the operators that stream past it.
func (a *attempt) leavesRoom() error {
	if held := a.pass.Held(); held > a.most && held-a.before > a.room()/piecesPerShare {
		return a.crowded(held)
	}
	return nil
}

func (r *run) crowded(bytes int64) error {
	return fmt.Errorf("%w: a query would hold %s of the %s that --device-memory leaves it", cuda.ErrOutOfMemory, formatBytes(bytes), formatBytes(r.room()))
}

// mayCollect fails if an operator should stop collecting its input to work on it at once.
// Stored columns count here, though the run has not allocated them.
func (r *run) mayCollect(before, more size) error {
	switch both := before.plus(more); {
	case before.rows == 0:
	case both.bytes > r.room()/2:
		return r.crowded(both.bytes)
	case !r.withinOptions(both):
		return types.ErrTooLarge
	}
	return nil
}

// limited is the chunks of input, as long as they may be collected.
func (r *run) limited(input *step) source {
	var total size
	return r.rowsOf(input).tee(func(c chunk) error {
		err := r.mayCollect(total, c.size())
		total = total.plus(c.size())
		return err
	})
}

// to returns the sink through which the work gives its rows to out.
func (a *attempt) to(out sink) sink {
	return func(c chunk) error {
		if !a.gave {
			if err := a.leavesRoom(); err != nil {
				return err
			}
			a.give()
		}
		return out(c)
	}
}

// blocking runs an operator in memory, and if that does not fit, in its spilling form. input stands for the operator.
func (r *run) blocking(input *step, inMemory, spilling func(*attempt) error) error {
	undo := r.profile.checkpoint()
	if !r.pressure.spilling[input] {
		if again, err := r.try(r.room()/2, inMemory); !again {
			return err
		}
		if undo(); r.pressure.spilling == nil {
			r.pressure.spilling = map[*step]bool{}
		}
		r.pressure.spilling[input] = true
	}
	for {
		again, err := r.try(anyRoom, spilling)
		if !again || !errors.Is(err, cuda.ErrOutOfMemory) || errors.As(err, new(*tooLargeError)) || r.pressure.halvings == maxHalvings {
			return err
		}
		undo()
		r.pressure.halvings++
	}
}

// tooLargeError is the failure to work on rows that cannot be taken apart.
type tooLargeError struct {
	what  string
	size  size
	share int64
	// crowded says that other operators of the run held much, which they might spill.
	crowded bool
	cause   error
}

func (e *tooLargeError) Error() string {
	text := fmt.Sprintf("%s has %d rows (%s), which must be worked on together", e.what, e.size.rows, formatBytes(e.size.bytes))
	if errors.Is(e.cause, cuda.ErrOutOfMemory) {
		text += fmt.Sprintf(" in the query's %s of device memory; raise --device-memory", formatBytes(e.share))
	}
	return text + ": " + e.cause.Error()
}

func (e *tooLargeError) Unwrap() error { return e.cause }

// lastResort does work on the rows of what, and explains if they do not fit.
func (r *run) lastResort(what string, s size, work func(*attempt) error) error {
	crowded := r.pass.Held() > r.room()/batchesPerShare
	again, err := r.try(anyRoom, work)
	if again && !errors.As(err, new(*tooLargeError)) {
		return &tooLargeError{what, s, r.room(), crowded, err}
	}
	return err
}
