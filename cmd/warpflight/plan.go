package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"warpflight/flight/client"
	"warpflight/flight/client/render"
)

type planCommand struct {
	Explain bool   `xor:"report" help:"Print how the plan would run, and do not run it."`
	Analyze bool   `xor:"report" help:"Run the plan and print the rows, time and memory of each step."`
	File    string `arg:"" help:"A Substrait plan, as protobuf bytes or JSON."`
	clientFlags
}

func (c *planCommand) Run(ctx context.Context) error {
	if (c.Explain || c.Analyze) && (c.Format != "" || c.Output != "") {
		return errors.New("--format and --output are for rows, which --explain and --analyze do not print")
	}
	plan, err := client.ReadFile(c.File)
	if err != nil {
		return err
	}
	return c.with(func(server *client.Client, output *render.Output) error {
		switch {
		case c.Explain:
			return report(server.Do(ctx, "explain", plan))
		case c.Analyze:
			return report(server.Do(ctx, "analyze", plan))
		}
		result, err := server.Query(ctx, plan)
		if err != nil {
			return err
		}
		return output.Write(ctx, result)
	})
}

func report(text []byte, err error) error {
	if err == nil {
		_, err = fmt.Println(strings.TrimRight(string(text), "\n"))
	}
	return err
}
