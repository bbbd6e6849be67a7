package exec

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALaneRunsEveryTaskOnce(t *testing.T) {
	for _, linger := range []time.Duration{0, 20 * time.Microsecond} {
		l := &lane{linger: linger}
		var clients sync.WaitGroup
		counts := make([]int, 3)
		for i := range counts {
			clients.Go(func() {
				for range 200 {
					l.do(func() { counts[i]++ })
					if started := l.start(func() { counts[i]++ }); started != nil {
						started.wait()
					} else {
						counts[i]++
					}
				}
			})
		}
		clients.Wait()
		require.Equal(t, []int{400, 400, 400}, counts)
	}
}

func TestALaneOutlivesAPanic(t *testing.T) {
	l := &lane{linger: time.Millisecond}
	defer func() {
		cause, _ := recover().(withStack)
		require.Equal(t, "boom", cause.cause)
		ran := false
		l.start(func() { ran = true }).wait()
		require.True(t, ran)
	}()
	l.start(func() { panic("boom") }).wait()
}
