package catalog

import (
	"errors"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
)

// panicking is memory that panics in place of a refusal.
type panicking struct{ cudatest.Memory }

func (m *panicking) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	p, err := m.Memory.Allocate(s, bytes)
	if err != nil {
		panic(err)
	}
	return p, nil
}

func TestAJobThatPanicsFreesWhatItUploaded(t *testing.T) {
	memory := &panicking{cudatest.Memory{FailAt: 3}} // The first job's second piece.
	b, err := NewBuilder(cudatest.Stream(t).WithMemory(memory), textSchema, 0)
	require.NoError(t, err)
	l := load{batches: []arrow.Record{batchOf(texts(0, 5))}}
	b.start(0, l.release, func(s *cuda.Stream, pieces *[]*Chunk) error {
		return errors.Join(l.upload(t.Context(), s, b.schema, pieces), l.upload(t.Context(), s, b.schema, pieces))
	})
	_, err = b.Finish(t.Context())
	require.ErrorContains(t, err, "internal error")
	b.Release()
	require.Positive(t, memory.Peak())
	require.Zero(t, memory.InUse())
}
