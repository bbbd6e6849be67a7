package flight

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"warpflight/exec/catalog"
)

// sessionCookie is the name that Arrow's own servers give it.
const sessionCookie = "arrow_flight_session_id"

var sessionLimits = limits{entries: 10_000, perConnection: 10_000, idle: time.Hour}

// proxyHeaders mark a call whose connection may carry the calls of other clients too.
var proxyHeaders = []string{"forwarded", "x-forwarded-for", "x-forwarded-proto"}

var errSessionEnded = fmt.Errorf("%w: the session has ended, and its temporary tables and options with it", errGone)

// session is a client's temporary tables and options. A call names it by a
// cookie or, as ADBC returns none by default, by the connection that it comes on.
type session struct {
	id        string
	tables    catalog.Catalog
	resumable atomic.Bool // whether its cookie has come back

	mu      sync.Mutex
	options options
	calls   int
	ended   bool
}

// enter keeps the tables until leave. It fails if the session has ended.
func (s *session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.calls++
	}
	return !s.ended
}

func (s *session) leave() { s.settle(func() { s.calls-- }) }
func (s *session) end()   { s.settle(func() { s.ended = true }) }

func (s *session) settle(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.ended && s.calls == 0 {
		s.tables.Close()
	}
}

// caller is one Flight SQL call, and the session that it has entered, if any.
type caller struct {
	*service
	session *session
}

// inSession runs a call in the session that it names.
func inSession[T any](ctx context.Context, s *service, call func(*caller, context.Context) (T, error)) (result T, err error) {
	c := &caller{service: s}
	if c.session, err = s.enterSession(ctx); err != nil {
		return result, err
	}
	err = c.run(ctx, func(ctx context.Context) (err error) {
		result, err = call(c, ctx)
		return err
	})
	return result, err
}

// run applies the session's options to call, and then leaves the session.
func (c *caller) run(ctx context.Context, call func(context.Context) error) error {
	defer func() {
		if c.session != nil {
			c.session.leave()
		}
	}()
	options := c.options()
	if options.application != "" {
		note(ctx, "application", options.application)
	}
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.timeout)
		defer cancel()
	}
	defer boundWaits(ctx)()
	return call(ctx)
}

// enterSession returns nil if the call has no session.
func (s *service) enterSession(ctx context.Context) (*session, error) {
	header := http.Header{"Cookie": metadata.ValueFromIncomingContext(ctx, "cookie")}
	if cookie, err := (&http.Request{Header: header}).Cookie(sessionCookie); err == nil && cookie.Value != "" {
		found, err := s.sessions.get(cookie.Value)
		if err == nil && found.enter() {
			found.resumable.Store(true)
			return found, nil
		}
		// Going on would read the tables that the temporary ones hid. The next call starts afresh.
		if err := setCookie(ctx, ""); err != nil {
			return nil, err
		}
		return nil, errSessionEnded
	}
	conn := connectionOf(ctx)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	return conn.enterSession(ctx), nil
}

// enterSession is called under the lock.
func (c *connection) enterSession(ctx context.Context) *session {
	if c.session == nil || isProxied(ctx) || !c.session.enter() {
		return nil
	}
	return c.session
}

func isProxied(ctx context.Context) bool {
	return slices.ContainsFunc(proxyHeaders, func(name string) bool { return len(metadata.ValueFromIncomingContext(ctx, name)) > 0 })
}

// openSession sees to it that the call has a session.
func (c *caller) openSession(ctx context.Context) (err error) {
	if c.session != nil {
		return nil
	}
	conn := connectionOf(ctx)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if c.session = conn.enterSession(ctx); c.session != nil {
		return nil
	}
	opened, holder := &session{tables: catalog.Catalog{PackRows: c.Tables.PackRows}, calls: 1}, conn
	if isProxied(ctx) {
		holder = nil
	}
	if opened.id, err = c.sessions.add(holder, opened, 0); err != nil {
		return err
	}
	if c.session = opened; holder != nil {
		holder.session = opened
	}
	return setCookie(ctx, opened.id)
}

// setCookie takes the cookie back if id is empty.
func setCookie(ctx context.Context, id string) error {
	cookie := http.Cookie{Name: sessionCookie, Value: id}
	if id == "" {
		cookie.MaxAge = -1
	}
	return grpc.SetHeader(ctx, metadata.Pairs("set-cookie", cookie.String()))
}

// temporary returns the session's tables, or nil.
func (c *caller) temporary() *catalog.Catalog {
	if c.session == nil {
		return nil
	}
	return &c.session.tables
}
