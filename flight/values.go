package flight

import (
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// maxValueBytes bounds the values that wait for a later call. Those of an update run as they arrive.
const maxValueBytes = 256 << 20

// messageBytes is about what it takes to keep an empty message.
const messageBytes = 256

// values are rows of parameters, as the messages that brought them. They have been validated.
type values struct {
	messages []arrowio.Message
	bytes    int
	rows     int64
}

// replay returns the messages as a stream.
func (v *values) replay() func() (arrowio.Message, error) {
	rest := v.messages
	return func() (m arrowio.Message, err error) {
		if len(rest) == 0 {
			return m, io.EOF
		}
		m, rest = rest[0], rest[1:]
		m.Owner.Retain() // Whoever reads a batch releases it, and the next run needs it again.
		return m, nil
	}
}

// bind gives a prepared statement the values for its next runs.
func (s *service) bind(handle string, in *incoming) error {
	st, err := s.prepared.get(handle)
	if err != nil {
		return err
	}
	v := &values{}
	reader, err := st.openValues(func() (arrowio.Message, error) {
		m, err := in.next()
		if err != nil {
			return m, err
		}
		if v.bytes += messageBytes + len(m.Header) + len(m.Body); v.bytes > maxValueBytes {
			return m, fmt.Errorf("%w: more than %d MiB of bound values; send them as an update or an ingest", errLimit, maxValueBytes>>20)
		}
		v.messages = append(v.messages, m)
		return m, nil
	})
	if reader == nil {
		return err
	}
	if v.rows, err = countRows(reader); err != nil {
		return err
	}
	if !st.writes && v.rows > exec.MaxRuns {
		return fmt.Errorf("%w: a query takes at most %d rows of values; ingest them and join", types.ErrInvalidArgument, exec.MaxRuns)
	}
	bound := *st
	bound.values = v
	return s.prepared.set(handle, &bound, bound.bytes())
}

// countRows validates the rest of a stream.
func countRows(reader *arrowio.Reader) (rows int64, err error) {
	err = reader.Each(func(batch arrow.Record) error {
		rows += batch.NumRows()
		return column.Validate(batch)
	})
	return rows, err
}

// eachRun calls run with each row of values, or once with none if the statement has no parameters.
func (st *statement) eachRun(run func([]*expr.Literal) error) error {
	if st.values == nil {
		if err := st.checkValues(0); err != nil {
			return err
		}
		return run(nil)
	}
	reader, err := arrowio.NewReader(st.values.replay())
	if err != nil {
		return err
	}
	return reader.Each(func(batch arrow.Record) error { return exec.EachRow(batch, reader.Schema(), run) })
}
