package flight

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// newRegistry returns a small registry, and the values that have left it.
func newRegistry(t *testing.T) (*registry[string], *[]string) {
	var ended []string
	r := &registry[string]{
		what: "thing", limits: limits{entries: 3, perConnection: 2, bytes: 100, idle: time.Hour},
		grace: func(value string, quiet time.Duration) time.Duration {
			var s session
			s.resumable.Store(value != "brief")
			return s.grace(quiet)
		},
		end: func(value string) { ended = append(ended, value) },
	}
	t.Cleanup(r.clear)
	return r, &ended
}

func mustAdd(t *testing.T, r *registry[string], holder *connection, value string, bytes int) string {
	t.Helper()
	id, err := r.add(holder, value, bytes)
	require.NoError(t, err)
	return id
}

func TestAnEntryExpiresOnlyWithoutItsConnectionAndUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ended := newRegistry(t)
		holder := newConnection()
		id := mustAdd(t, r, holder, "lasting", 0)
		mustAdd(t, r, holder, "brief", 0)
		time.Sleep(10 * r.idle)
		require.Empty(t, *ended)

		holder.close()
		synctest.Wait()
		require.Equal(t, []string{"brief"}, *ended)
		for range 3 {
			time.Sleep(r.idle - time.Second)
			_, err := r.get(id)
			require.NoError(t, err)
		}
		time.Sleep(r.idle + time.Second)
		_, err := r.get(id)
		require.ErrorIs(t, err, errGone)
		require.Equal(t, []string{"brief", "lasting"}, *ended)
		require.Empty(t, r.held)
	})
}

func TestASessionSoonFollowsAConnectionThatClosedInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ended := newRegistry(t)
		holder := newConnection()
		left, resumed := mustAdd(t, r, holder, "left", 0), mustAdd(t, r, holder, "resumed", 0)
		use := func(id string) {
			_, err := r.get(id)
			require.NoError(t, err)
		}
		time.Sleep(r.idle)
		use(left)
		use(resumed)
		holder.close()
		time.Sleep(leastGrace - time.Second)
		use(resumed)
		time.Sleep(2 * time.Second)
		synctest.Wait()
		require.Equal(t, []string{"left"}, *ended)
		time.Sleep(r.idle - time.Minute)
		use(resumed)
	})
}

func TestOnlySpareEntriesGiveWay(t *testing.T) {
	r, ended := newRegistry(t)
	first, second := newConnection(), newConnection()
	held := mustAdd(t, r, first, "held", 10)
	mustAdd(t, r, nil, "unread", 10)
	r.demote(mustAdd(t, r, nil, "read", 10))
	mustAdd(t, r, first, "held too", 10)
	require.Equal(t, []string{"read"}, *ended)

	_, err := r.add(first, "third", 0)
	require.ErrorContains(t, err, "this connection has 2 open things")
	require.NoError(t, r.set(held, "grown", 90))
	require.Equal(t, []string{"read", "unread"}, *ended)
	require.ErrorIs(t, r.set(held, "too large", 91), errLimit)
	mustAdd(t, r, second, "last", 0)
	_, err = r.add(second, "one too many", 0)
	require.ErrorContains(t, err, "the server has 3 open things")

	r.remove(held)
	mustAdd(t, r, first, "in its place", 90)
}
