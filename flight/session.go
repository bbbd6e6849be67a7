package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"warpflight/exec"
	"warpflight/exec/catalog"
)

// sessionCookie is the name that Arrow's own servers give it.
const sessionCookie = "arrow_flight_session_id"

var sessionLimits = limits{entries: 10_000, perConnection: 10_000, idle: time.Hour}

// proxyHeaders mark a call whose connection may carry the calls of other clients too.
var proxyHeaders = []string{"forwarded", "x-forwarded-for", "x-forwarded-proto"}

var errSessionEnded = fmt.Errorf("%w: the session has ended, and its temporary tables and options with it; connect again", errGone)

var errUnnamed = errors.New("this client returns no cookie " + sessionCookie + ", and would reach the public table after an unseen reconnection")

// session is a client's temporary tables and options. A call names it by a
// cookie, by its bearer token, or else by the connection that it comes on.
type session struct {
	id        string
	tables    catalog.Catalog
	resumable atomic.Bool // whether its client returns its name

	mu      sync.Mutex
	options options
	calls   int
	ended   bool
}

// leastGrace is how long a client has to come back after its connection broke.
const leastGrace = time.Minute

// grace is how long the session outlives a connection that had been quiet for a time. JDBC never
// closes a session, but gRPC too closes a connection, after 30 quiet minutes, and its client comes back.
func (s *session) grace(quiet time.Duration) time.Duration {
	if !s.resumable.Load() {
		return 0
	}
	return max(leastGrace, 2*quiet)
}

// noHiding keeps a client from relying on a temporary table that a reconnection would swap for a public one.
func (s *session) noHiding() error {
	if s.resumable.Load() {
		return nil
	}
	return errUnnamed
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
		if c.session != nil && namedSession(ctx) == "" { // Go's clients miss the headers of a call that fails.
			if err := nameSession(ctx, c.session.id); err != nil {
				return err
			}
		}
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
		ctx, cancel = context.WithTimeoutCause(ctx, options.timeout,
			fmt.Errorf("%w: the session's %s is %s", context.DeadlineExceeded, timeoutOption, options.timeout))
		defer cancel()
	}
	defer boundWaits(ctx)()
	err := call(ctx)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) { // A run does not know why it was stopped.
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

// enterSession returns nil if the call has no session.
func (s *service) enterSession(ctx context.Context) (*session, error) {
	if id := namedSession(ctx); id != "" {
		found, err := s.sessions.get(id)
		if err == nil && found.enter() {
			found.resumable.Store(true)
			return found, nil
		}
		return nil, errSessionEnded // Going on, now or later, would reach the tables that the temporary ones hid.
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
	opened.resumable.Store(takesToken(ctx) || len(sessionCookies(ctx)) > 0)
	if isProxied(ctx) {
		holder = nil
	}
	if opened.id, err = c.sessions.add(holder, opened, 0); err != nil {
		return err
	}
	if c.session = opened; holder != nil {
		holder.session = opened
	}
	return nameSession(ctx, opened.id)
}

// sessionCookies returns those of a call. An empty one is a client's promise to return the one that it gets.
func sessionCookies(ctx context.Context) []*http.Cookie {
	header := http.Header{"Cookie": metadata.ValueFromIncomingContext(ctx, "cookie")}
	return (&http.Request{Header: header}).CookiesNamed(sessionCookie)
}

// namedSession returns the name that a call has brought back, or nothing.
func namedSession(ctx context.Context) string {
	for _, cookie := range sessionCookies(ctx) {
		if cookie.Value != "" {
			return cookie.Value
		}
	}
	for _, token := range metadata.ValueFromIncomingContext(ctx, authorizationHeader) {
		if _, id, ok := strings.Cut(token, sessionMark); ok {
			return id
		}
	}
	return ""
}

// takesToken reports whether a session's name may go in a new bearer token. ADBC returns no
// cookie by default, but always the last token. Credentials that came through a proxy may be the proxy's.
func takesToken(ctx context.Context) bool {
	credentials := metadata.ValueFromIncomingContext(ctx, authorizationHeader)
	foreign := slices.ContainsFunc(credentials, func(token string) bool {
		return token != "Bearer "+handshakeToken && !strings.Contains(token, sessionMark)
	})
	return isAgent(ctx, "ADBC") && (!isProxied(ctx) || !foreign)
}

// nameSession gives the client the name to bring back, or takes it away if id is empty.
func nameSession(ctx context.Context, id string) error {
	cookie := http.Cookie{Name: sessionCookie, Value: id}
	if id == "" {
		cookie.MaxAge = -1
	}
	header := metadata.Pairs("set-cookie", cookie.String())
	if takesToken(ctx) {
		header.Set(authorizationHeader, "Bearer "+handshakeToken+sessionMark+id)
	}
	return grpc.SetHeader(ctx, header)
}

// within returns a request with the session's tables.
func (c *caller) within(request exec.Request) exec.Request {
	if c.session != nil {
		request.Temporary, request.NoHiding = &c.session.tables, c.session.noHiding
	}
	return request
}

// temporary returns the session's tables, or nil.
func (c *caller) temporary() *catalog.Catalog {
	if c.session == nil {
		return nil
	}
	return &c.session.tables
}
