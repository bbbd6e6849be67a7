package cuda

import "time"

// Span is the device's time for one piece of work.
type Span struct {
	// Name is the kernel's name, or upload, download, copy or fill.
	Name   string
	Blocks int   // Of a kernel.
	Bytes  int64 // Of anything else.
	// Start counts from the start of the trace's first span.
	Start, Duration time.Duration
}

type trace struct {
	spans  []Span
	events []*Event // The start and the end of each span.
}

// StartTrace begins to time the stream's work, which adds a few microseconds to each piece. It discards
// any trace in progress.
func (s *Stream) StartTrace() {
	s.trace.close()
	s.trace = &trace{}
}

// StopTrace waits for the work since StartTrace and returns its spans in order.
func (s *Stream) StopTrace() ([]Span, error) {
	t := s.trace
	if t == nil {
		return nil, nil
	}
	s.trace = nil
	defer t.close()
	for i := range t.spans {
		start, end := t.events[2*i], t.events[2*i+1]
		var err error
		if t.spans[i].Start, err = start.Since(t.events[0]); err != nil {
			return nil, err
		}
		if t.spans[i].Duration, err = end.Since(start); err != nil {
			return nil, err
		}
	}
	return t.spans, nil
}

func (t *trace) time(s *Stream, span Span, work func() error) error {
	start, err := s.Record()
	if err != nil {
		return err
	}
	var end *Event
	if err = work(); err == nil {
		end, err = s.Record()
	}
	if err != nil {
		start.Close()
		return err
	}
	t.spans, t.events = append(t.spans, span), append(t.events, start, end)
	return nil
}

func (t *trace) close() {
	if t != nil {
		for _, e := range t.events {
			e.Close()
		}
	}
}
