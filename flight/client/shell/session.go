// Package shell runs SQL and backslash commands that come from an argument, a
// script or a terminal.
//
// A script stops at its first error. At a terminal, an error or Ctrl-C ends only
// the statement. Package client talks to the server, and render writes results.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"warpflight/flight/client"
	"warpflight/flight/client/render"
)

// Session runs statements on one connection.
type Session struct {
	Server *client.Client
	Output *render.Output
	// Messages takes all that is no result: counts of rows written, times, and errors at a terminal.
	Messages io.Writer
	// Timing reports how long each statement took.
	Timing bool

	split splitter
}

var (
	errQuit      = errors.New("quit")
	errCancelled = errors.New("cancelled")
)

// Run runs the statements in text.
func (s *Session) Run(ctx context.Context, text string) error {
	return s.script(ctx, strings.NewReader(text), false)
}

// Script runs the statements of a file, each as soon as it has been read.
func (s *Session) Script(ctx context.Context, file io.Reader) error {
	// A read cannot be interrupted, so it is left behind.
	reader, writer := io.Pipe()
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(errCancelled) })()
	go func() {
		_, err := io.Copy(writer, file)
		writer.CloseWithError(err)
	}()
	return s.script(ctx, client.Unmarked(reader), true)
}

// script runs statements until one fails. In a file whose lines have all ended
// in CRLF, so does a line inside a quotation, and it means LF.
func (s *Session) script(ctx context.Context, from io.Reader, isFile bool) error {
	lines, crlf := bufio.NewReader(from), isFile
	for more := true; more; {
		line, err := lines.ReadString('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return err
		}
		crlf = crlf && (!more || strings.HasSuffix(line, "\r\n"))
		statements := s.take(line)
		if !more {
			statements = append(statements, s.split.finish()...)
		}
		for _, next := range statements {
			if crlf {
				next.text = strings.ReplaceAll(next.text, "\r\n", "\n")
			}
			switch err := s.execute(ctx, next.text); {
			case errors.Is(err, errQuit):
				return nil
			case err != nil && isFile:
				return fmt.Errorf("the statement on line %d: %w", next.line, err)
			case err != nil:
				return err
			}
		}
	}
	return nil
}

// take returns the statements that a line completes. A backslash command is a line of its own.
func (s *Session) take(line string) []statement {
	if s.split.idle() && strings.HasPrefix(strings.TrimSpace(line), `\`) {
		s.split.lines++
		return []statement{{strings.TrimSpace(line), s.split.lines}}
	}
	return s.split.feed(line)
}

func (s *Session) execute(ctx context.Context, text string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // It ends a result that was not read to its end.
	if strings.HasPrefix(text, `\`) {
		return s.command(ctx, text)
	}
	start := time.Now()
	result, rows, err := s.Server.Execute(ctx, text)
	switch {
	case err != nil:
	case result != nil:
		err = s.Output.Write(ctx, result)
	case rows > 0:
		fmt.Fprintf(s.Messages, "OK, %s\n", render.Rows(rows))
	default:
		fmt.Fprintln(s.Messages, "OK")
	}
	if errors.Is(err, context.Canceled) {
		return errCancelled
	}
	if err == nil && s.Timing {
		fmt.Fprintf(s.Messages, "Time: %.3f ms\n", time.Since(start).Seconds()*1000)
	}
	return err
}
