package flight

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
)

// connection is one client's gRPC connection.
type connection struct {
	open  context.Context // ends when the connection does
	close context.CancelFunc

	mu      sync.Mutex
	session *session // the last that was opened on it, or nil
}

func newConnection() *connection {
	c := &connection{}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

type connectionKey struct{}

// connectionOf returns the connection that a call came on.
func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// isJava reports whether a call comes from Arrow's Java clients. They read no narrow decimals,
// take unsigned integers for signed ones, and JDBC reads no views.
func isJava(ctx context.Context) bool { return isAgent(ctx, "grpc-java") }

func isAgent(ctx context.Context, name string) bool {
	return slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "user-agent"), func(agent string) bool {
		return strings.Contains(agent, name)
	})
}

// connections is the stats.Handler through which gRPC tells of connections.
type connections struct{}

func (connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, newConnection())
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connectionOf(ctx).close()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (connections) HandleRPC(context.Context, stats.RPCStats) {}
