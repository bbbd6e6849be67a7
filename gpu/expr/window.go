package expr

import (
	"fmt"
	"strings"

	"warpflight/gpu/types"
)

// Window is a window function, or an aggregate, over the rows around each row.
// The partition and the order belong to the operator. Build one with NewWindow
// or NewAggregateWindow, and do not modify it.
type Window struct {
	// Name is the name of the function's entry.
	Name string
	// Args holds a window function's arguments, with implicit casts and with those
	// that may be left out filled in.
	Args []Expr
	// Aggregate is set, and Args is not, for an aggregate over the frame.
	Aggregate *Aggregate
	// Frame is the zero Frame for a function that does not look at one.
	Frame Frame

	call *Call
}

// IsWindowFunction reports whether NewWindow knows the name.
func IsWindowFunction(name string) bool {
	f, err := Lookup(name)
	return err == nil && f.Windowed
}

// NewWindow calls the window function, or else the aggregate, of that name.
func NewWindow(name string, args []Expr, frame Frame, options ...Option) (*Window, error) {
	f, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if !f.Windowed {
		aggregate, err := NewAggregate(name, args, options...)
		if err != nil {
			return nil, err
		}
		return NewAggregateWindow(aggregate, frame)
	}
	c := &Call{function: f, args: append([]Expr(nil), args...)}
	if err = c.bind(options); err == nil {
		err = frame.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	if !strings.HasSuffix(f.Name, "_value") {
		frame = Frame{}
	}
	return &Window{Name: f.Name, Args: c.args, Frame: frame, call: c}, nil
}

// NewAggregateWindow evaluates an aggregate over each row's frame.
func NewAggregateWindow(a *Aggregate, frame Frame) (*Window, error) {
	if err := frame.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", a.Name, err)
	}
	return &Window{Name: a.Name, Aggregate: a, Frame: frame}, nil
}

// Type is the type of the result.
func (w *Window) Type() types.DataType {
	if w.Aggregate != nil {
		return w.Aggregate.Type()
	}
	return w.call.typ
}

// Nullable reports whether the result may be null.
func (w *Window) Nullable() bool {
	if w.Aggregate != nil {
		return w.Aggregate.Nullable()
	}
	return w.call.nullable
}

// Exprs returns every expression that the call reads.
func (w *Window) Exprs() []Expr {
	if w.Aggregate != nil {
		return w.Aggregate.Exprs()
	}
	return w.Args
}

// Map resolves the call again, with each of Exprs replaced.
func (w *Window) Map(replace func(Expr) (Expr, error)) (*Window, error) {
	if w.Aggregate != nil {
		aggregate, err := w.Aggregate.Map(replace)
		if err != nil {
			return nil, err
		}
		return NewAggregateWindow(aggregate, w.Frame)
	}
	args := make([]Expr, len(w.Args))
	for i, arg := range w.Args {
		var err error
		if args[i], err = replace(arg); err != nil {
			return nil, err
		}
	}
	return NewWindow(w.Name, args, w.Frame, w.call.options...)
}

// String prints the call, and its frame unless that is the whole partition.
func (w *Window) String() string {
	var text string
	if w.Aggregate != nil {
		text = w.Aggregate.String()
	} else {
		text = w.call.String()
	}
	if w.Frame.Start.Kind != Unbounded || w.Frame.End.Kind != Unbounded {
		text += " over " + w.Frame.String()
	}
	return text
}
