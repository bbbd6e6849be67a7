package flight

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// A client reads one connection on one core, and that limits a download. So one that has several
// may be told to fetch the shares of a large chunk side by side, while the result's own call waits.

const (
	connectionsHeader = "warpflight-connections"
	maxConnections    = 16
	sharePrefix       = "share:"
	// A share is worth its call if it has leastShareBytes, and keysPerShare times the bytes of its dictionaries' keys,
	// which travel with each.
	leastShareBytes, keysPerShare = 1 << 20, 4
	// causeTime is how long the ticket of a share that was never read tells why its result ended.
	causeTime = time.Minute
)

// share is some rows of a chunk, which the call that offers them keeps alive until done has been sent to.
type share struct {
	offered      context.Context
	schema       types.Schema
	chunk        *column.Table
	offset, rows int
	done         chan error
}

// sharing returns what sends each chunk of a result: out, or shares if the call has asked for them.
func (s *service) sharing(ctx context.Context, out *sender) (send func(*column.Table) error, _ error) {
	text, sent := header(ctx, connectionsHeader)
	if !sent {
		return out.send, nil
	}
	connections, err := strconv.ParseInt(text, 10, 64)
	if err != nil || connections < 1 || connections > maxConnections {
		return nil, fmt.Errorf("%w: the header %s is 1 to %d, not %.100q", types.ErrInvalidArgument, connectionsHeader, maxConnections, text)
	}
	return func(chunk *column.Table) error {
		worth := chunk.RowBytes() / max(leastShareBytes, keysPerShare*keyBytes(chunk.Columns()))
		spare := s.MaxCalls / (2 * s.calls.Load()) // If every call took so many, half would still be free.
		if n := min(connections, worth, spare, int64(chunk.NumRows())); n > 1 {
			return s.offer(ctx, out, chunk, int(n))
		}
		return out.send(chunk)
	}, nil
}

func keyBytes(columns []*column.Column) (total int64) {
	for _, c := range columns {
		if c.Type().ID == types.Dictionary32 {
			total += c.Children()[0].RowBytes()
		} else {
			total += keyBytes(c.Children())
		}
	}
	return total
}

// offer sends the tickets of n shares in place of a chunk, and returns once no call reads it.
func (s *service) offer(ctx context.Context, out *sender, chunk *column.Table, n int) error {
	if err := errors.Join(out.start(), out.device.Sync()); err != nil { // Other streams will read it.
		return err
	}
	tickets := make([]string, n)
	for i := range tickets {
		tickets[i] = sharePrefix + rand.Text()
	}
	label, err := json.Marshal(map[string]any{"tickets": tickets})
	if err != nil {
		return err
	}
	ctx, withdraw := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	defer group.Wait() //nolint:errcheck // Only after another failure.
	defer withdraw()
	for i, ticket := range tickets {
		start, end := chunk.NumRows()*i/n, chunk.NumRows()*(i+1)/n
		one := &share{ctx, out.schema, chunk, start, end - start, make(chan error, 1)}
		s.shares.Store(ticket, one)
		group.Go(func() error { return s.awaitShare(ticket, one) })
	}
	if err := out.sendLabel(chunk, label); err != nil {
		return err
	}
	out.rows += int64(chunk.NumRows())
	return group.Wait()
}

func (s *service) awaitShare(ticket string, one *share) error {
	patience, stop := context.WithTimeoutCause(one.offered, s.StallTimeout, stalled(s.StallTimeout).Err())
	defer stop()
	select {
	case err := <-one.done:
		return err
	case <-patience.Done():
	}
	if cause := context.Cause(patience); s.shares.CompareAndSwap(ticket, one, cause) {
		time.AfterFunc(causeTime, func() { s.shares.Delete(ticket) })
		return cause
	}
	return <-one.done
}

// sendShare streams a share, once. It stops when the call that offered it does.
func (s *service) sendShare(stream grpc.ServerStream, ticket string) error {
	found, ok := s.shares.LoadAndDelete(ticket)
	if !ok {
		return fmt.Errorf("%w: the share has been read already, its result has ended, or another server offered it", errGone)
	}
	if cause, ended := found.(error); ended {
		return cause
	}
	one, outcome := found.(*share), errors.New("internal error in sending a share")
	defer func() { one.done <- outcome }()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(one.offered, cancel)()
	defer boundWaits(ctx)()
	outcome = s.download(ctx, stream, "download of a share", one.schema, func(out *sender) error {
		rows, err := one.chunk.Slice(one.offset, one.rows)
		if err != nil {
			return err
		}
		defer rows.Release()
		return out.send(rows)
	})
	if outcome != nil {
		outcome = cmp.Or(context.Cause(one.offered), outcome)
	}
	return outcome
}
