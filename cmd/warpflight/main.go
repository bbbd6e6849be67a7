// Command warpflight serves Arrow tables from GPU memory over Arrow Flight, and
// runs SQL and Substrait plans on such a server. It holds flags and wiring only.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"warpflight/flight"
	"warpflight/internal/version"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Hold tables in device memory and answer Arrow Flight and Flight SQL calls."`
	SQL   sqlCommand   `cmd:"" name:"sql" help:"Run SQL on a server: one query, a script, or a shell."`
	Plan  planCommand  `cmd:"" help:"Run the Substrait plan in a file and print its rows."`

	Doctor  doctorCommand    `cmd:"" help:"Report the GPU, driver, NVRTC and host compiler, and say what to install."`
	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	for i, argument := range os.Args {
		if strings.HasPrefix(argument, "--") && strings.Contains(argument, "\n") {
			os.Args[i] = " " + argument // It is SQL that starts with a comment, and no flag.
		}
	}
	command := kong.Parse(&commands{},
		kong.Name("warpflight"),
		kong.Description("Arrow tables in GPU memory, queried with SQL and Substrait plans over Arrow Flight."),
		kong.ShortUsageOnError(),
		kong.Vars{"address": "127.0.0.1:31337", "max_calls": strconv.Itoa(flight.DefaultMaxCalls), "stall_timeout": flight.DefaultStallTimeout.String()},
		kong.Vars{"version": "warpflight " + version.Full()},
		kong.BindToProvider(untilSignal),
	)
	err := command.Run()
	if errors.Is(err, syscall.EPIPE) {
		os.Exit(128 + int(syscall.SIGPIPE)) // The reader, such as head, has had enough.
	}
	command.FatalIfErrorf(err)
}

// untilSignal returns a context that SIGINT or SIGTERM ends. A second signal
// ends the process at once.
func untilSignal() context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

// untilEOF returns a context that also ends with standard input.
func untilEOF(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input too.
	}()
	return ctx
}
