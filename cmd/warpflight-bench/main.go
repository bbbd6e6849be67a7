// Command warpflight-bench times Warpflight.
package main

import (
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/alecthomas/kong"

	"warpflight/cuda"
	"warpflight/integration/bench"
)

type operatorsCommand struct {
	Suite     string         `enum:"libcudf,shapes,interfaces" default:"libcudf" help:"The cases that libcudf was timed on (libcudf), unusual inputs (shapes), or each operator once (interfaces)."`
	Cases     *regexp.Regexp `placeholder:"REGEXP" help:"Run only the cases whose \"op,case\" matches."`
	Rows      []int          `placeholder:"N" help:"Sizes. The default is 100000000, and for the libcudf suite 1000000 as well."`
	Device    string         `enum:"auto,cuda,cpu" default:"auto" help:"Where to run: ${enum}."`
	Runs      int            `placeholder:"N" help:"Timed runs of each case. The default is 5, or 21 up to a million rows."`
	CheckRows int            `default:"2000000" help:"The most rows at which plain Go checks a case that has no baseline."`
	Compare   bool           `help:"Add libcudf's time on an H100, the speed-up and device memory."`
	Profile   bool           `help:"Print the time of each kernel, fill and copy to standard error."`
}

func (c *operatorsCommand) Run() error {
	kind, err := cuda.ParseKind(c.Device)
	if err != nil {
		return err
	}
	device, err := cuda.Open(cuda.Options{Kind: kind})
	if err != nil {
		return err
	}
	err = bench.Operators(context.Background(), device, bench.Options{
		Suite: bench.Suite(c.Suite), Rows: c.Rows, Cases: c.Cases, Runs: c.Runs, CheckRows: c.CheckRows,
		Compare: c.Compare, Profile: c.Profile,
	}, os.Stdout, os.Stderr)
	return errors.Join(err, device.Close())
}

func main() {
	var cli struct {
		Operators operatorsCommand `cmd:"" help:"Time the operators, and print CSV."`
	}
	command := kong.Parse(&cli, kong.Name("warpflight-bench"), kong.Description("Times Warpflight."))
	command.FatalIfErrorf(command.Run())
}
