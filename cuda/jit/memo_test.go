package jit_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/jit"
)

// workshop is a memo of two values on one core, whose builds last until they are told to end.
type workshop struct {
	*jit.Memo[string]
	started, cancelled chan string
	finish             chan error
}

func newWorkshop(t *testing.T) workshop {
	t.Helper()
	memo, err := jit.NewMemo[string](2, 1)
	require.NoError(t, err)
	w := workshop{memo, make(chan string, 10), make(chan string, 10), make(chan error, 10)}
	t.Cleanup(func() {
		memo.Close()
		require.Empty(t, w.started, "a build started that should not have")
	})
	return w
}

func (w workshop) order(key string, urgent bool) *jit.Order[string] {
	return w.Order(key, urgent, func(ctx context.Context) (string, error) {
		w.started <- key
		select {
		case err := <-w.finish:
			return key, err
		case <-ctx.Done():
			w.cancelled <- key
			return "", ctx.Err()
		}
	})
}

func (w workshop) build(t *testing.T, key string, outcome error) {
	t.Helper()
	order := w.order(key, true)
	defer order.Release()
	require.Equal(t, key, <-w.started)
	w.finish <- outcome
	_, err := order.Wait(t.Context())
	require.ErrorIs(t, err, outcome)
}

func TestOrdersShareABuildThatOutlastsOneOfThem(t *testing.T) {
	w := newWorkshop(t)
	impatient, patient := w.order("a", true), w.order("a", true)
	require.Equal(t, "a", <-w.started)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := impatient.Wait(ctx)
	require.ErrorIs(t, err, context.Canceled)
	impatient.Release()
	w.finish <- nil
	value, err := patient.Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, "a", value)
}

func TestOnlyUrgentOrdersTakeABusyCore(t *testing.T) {
	w := newWorkshop(t)
	first := w.order("first", false)
	require.Equal(t, "first", <-w.started)
	dropped, promoted := w.order("dropped", false), w.order("promoted", false)
	w.order("last", false)
	urgent := w.order("promoted", true)
	require.Equal(t, "promoted", <-w.started)
	for _, order := range []*jit.Order[string]{dropped, first, promoted, urgent} {
		order.Release()
	}
	require.ElementsMatch(t, []string{"first", "promoted"}, []string{<-w.cancelled, <-w.cancelled})
	require.Equal(t, "last", <-w.started)
}

func TestMemoKeepsWhatWasUsedLastAndNoFailure(t *testing.T) {
	w := newWorkshop(t)
	w.build(t, "a", errors.ErrUnsupported)
	w.build(t, "a", nil)
	w.build(t, "b", nil)
	w.Get("a")
	w.build(t, "c", nil)
	w.build(t, "d", errors.ErrUnsupported)
	for key, want := range map[string]bool{"a": true, "b": false, "c": true, "d": false} {
		_, kept := w.Get(key)
		require.Equal(t, want, kept, key)
	}
}
