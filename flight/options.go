package flight

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"

	"warpflight/plan/sql"
)

// The names of a session's options.
const (
	catalogOption     = "catalog"
	schemaOption      = "schema"
	timeoutOption     = "statement_timeout"
	applicationOption = "application_name"
)

const maxApplicationBytes = 256

// options are those of a session that can change.
type options struct {
	timeout     time.Duration
	application string
}

func (c *caller) options() options {
	if c.session == nil {
		return options{}
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.session.options
}

// set changes one option, or says why not. A value that holds nothing restores the default.
func (o *options) set(name string, value *pb.SessionOptionValue) (fault sqlpb.SetSessionOptionsResult_ErrorValue, ok bool) {
	text, isText := value.GetStringValue(), false
	switch v := value.GetOptionValue().(type) {
	case nil, *sqlpb.SessionOptionValue_StringValue:
		isText = true
	case *sqlpb.SessionOptionValue_Int64Value:
		text = strconv.FormatInt(v.Int64Value, 10)
	}
	switch name {
	case catalogOption:
		ok = isText && (text == "" || text == sql.Database)
	case schemaOption:
		ok = isText && (text == "" || text == sql.PublicSchema)
	case applicationOption:
		if ok = isText && len(text) <= maxApplicationBytes; ok {
			o.application = text
		}
	case timeoutOption:
		millis, err := strconv.ParseUint(text, 10, 64)
		if ok = err == nil && millis <= math.MaxInt32 || isText && text == ""; ok {
			o.timeout = time.Duration(millis) * time.Millisecond
		}
	default:
		return sqlpb.SetSessionOptionsResult_INVALID_NAME, false
	}
	return sqlpb.SetSessionOptionsResult_INVALID_VALUE, ok
}

func (s *service) setSessionOptions(ctx context.Context, request *pb.SetSessionOptionsRequest) (*pb.SetSessionOptionsResult, error) {
	return inSession(ctx, s, func(c *caller, ctx context.Context) (*pb.SetSessionOptionsResult, error) {
		result := &pb.SetSessionOptionsResult{Errors: map[string]*pb.SetSessionOptionsResultError{}}
		apply := func(o *options) {
			for name, value := range request.GetSessionOptions() {
				if fault, ok := o.set(name, value); !ok {
					result.Errors[name] = &pb.SetSessionOptionsResultError{Value: fault}
				}
			}
		}
		changed := c.options()
		if apply(&changed); changed == c.options() {
			return result, nil
		}
		if err := c.openSession(ctx); err != nil {
			return nil, err
		}
		c.session.settle(func() { apply(&c.session.options) })
		return result, nil
	})
}

func (s *service) getSessionOptions(ctx context.Context, _ *pb.GetSessionOptionsRequest) (*pb.GetSessionOptionsResult, error) {
	return inSession(ctx, s, func(c *caller, _ context.Context) (*pb.GetSessionOptionsResult, error) {
		o := c.options()
		values, err := pb.NewSessionOptionValues(map[string]any{
			catalogOption: sql.Database, schemaOption: sql.PublicSchema,
			timeoutOption: o.timeout.Milliseconds(), applicationOption: o.application,
		})
		return &pb.GetSessionOptionsResult{SessionOptions: values}, err
	})
}

// closeSession succeeds without a session too: ADBC calls it whenever it disconnects.
func (s *service) closeSession(ctx context.Context, _ *pb.CloseSessionRequest) (*pb.CloseSessionResult, error) {
	closed := &pb.CloseSessionResult{Status: pb.CloseSessionResultClosed}
	found, err := s.enterSession(ctx)
	if errors.Is(err, errSessionEnded) {
		return closed, nameSession(ctx, "")
	}
	if found == nil {
		return closed, err
	}
	found.leave()
	s.sessions.remove(found.id)
	return closed, nameSession(ctx, "")
}
