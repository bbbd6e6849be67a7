// Command warpflight serves Arrow tables from GPU memory over Arrow Flight, and
// runs Substrait plans on such a server. It holds flags and wiring only.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Hold tables in device memory and answer Arrow Flight calls."`
	Plan  planCommand  `cmd:"" help:"Run the Substrait plan in a file and print its rows."`
}

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // A second signal ends the process at once.
	command := kong.Parse(&commands{},
		kong.Name("warpflight"),
		kong.Description("Arrow tables in GPU memory, queried with Substrait plans over Arrow Flight."),
		kong.ShortUsageOnError(),
		kong.Vars{"address": "127.0.0.1:31337"},
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command.FatalIfErrorf(command.Run())
}
