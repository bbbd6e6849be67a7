package main

import (
	"errors"
	"os"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"

	"warpflight/flight/client"
	"warpflight/flight/client/render"
	"warpflight/flight/client/shell"
)

// shellRows keeps a long result from flooding a terminal.
const shellRows = 100

type sqlCommand struct {
	Query   *string `arg:"" optional:"" help:"The statements to run. Without them, a shell starts, or a script is read from standard input."`
	Timing  bool    `help:"Report how long each statement took, as the shell does."`
	History string  `default:"~/.warpflight_history" env:"WARPFLIGHT_HISTORY" placeholder:"FILE" help:"Where the shell keeps its history (default ~/.warpflight_history). Empty keeps none."`
	clientFlags
}

func (c *sqlCommand) Run() error {
	interactive := c.Query == nil && isatty.IsTerminal(os.Stdin.Fd())
	if interactive && (c.Output != "" || !isatty.IsTerminal(os.Stdout.Fd())) {
		return errors.New("the shell prints to a terminal; to write elsewhere, give the query as an argument or on standard input")
	}
	if interactive {
		return c.with(c.interact)
	}
	ctx := untilSignal()
	return c.with(func(server *client.Client, output *render.Output) error {
		session := shell.Session{Server: server, Output: output, Messages: os.Stderr, Timing: c.Timing}
		if c.Query != nil {
			return session.Run(ctx, *c.Query)
		}
		return session.Script(ctx, os.Stdin)
	})
}

func (c *sqlCommand) interact(server *client.Client, output *render.Output) error {
	if c.History != "" {
		c.History = kong.ExpandPath(c.History)
	}
	output.MaxRows = shellRows
	session := shell.Session{Server: server, Output: output, Messages: os.Stderr, Timing: true}
	return session.Interact(c.History)
}
