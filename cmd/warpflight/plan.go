package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"warpflight/flight/client"
)

type planCommand struct {
	Addr    string `default:"${address}" placeholder:"HOST:PORT" help:"Address of the server (default ${address})."`
	Explain bool   `xor:"report" help:"Print how the plan would run, and do not run it."`
	Analyze bool   `xor:"report" help:"Run the plan and print the rows, time and memory of each step."`
	File    string `arg:"" help:"A Substrait plan, as protobuf bytes or JSON."`
}

func (c *planCommand) Run(ctx context.Context) (err error) {
	plan, err := client.ReadFile(c.File)
	if err != nil {
		return err
	}
	server, err := client.Dial(c.Addr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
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
	return client.Print(os.Stdout, result)
}

func report(text []byte, err error) error {
	if err == nil {
		_, err = fmt.Println(strings.TrimRight(string(text), "\n"))
	}
	return err
}
