package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/types"
	"warpflight/internal/version"
)

type doctorCommand struct {
	Device string `default:"auto" enum:"auto,cuda,cpu" placeholder:"auto|cuda|cpu" help:"The device to try, as for serve."`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	const line = "%-14s %s\n"
	fmt.Printf(line, "Warpflight", version.Full())
	for _, finding := range cuda.Survey(ctx) {
		text := finding.Found
		if finding.Err != nil {
			text = "missing: " + strings.NewReplacer(cuda.ErrNotInstalled.Error()+": ", "", cuda.ErrNoDevice.Error()+": ", "").
				Replace(finding.Err.Error())
		}
		fmt.Printf(line, finding.Subject, text)
	}
	info, err := c.try(ctx)
	if err != nil {
		return fmt.Errorf("the server cannot run: %w", err)
	}
	fmt.Printf("\nReady. The server will run on the device %s (%s), where a test gave the right answer.\n", info.Kind, info.Name)
	return nil
}

// try runs an operator on the device.
func (c *doctorCommand) try(ctx context.Context) (info cuda.Info, err error) {
	kind, err := cuda.ParseKind(c.Device)
	if err != nil {
		return info, err
	}
	device, err := cuda.Open(cuda.Options{Kind: kind})
	if err != nil {
		return info, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	s, err := device.NewStream()
	if err != nil {
		return info, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	numbers, err := gpu.FromSlice(s, []int64{7, 7, 8, 7}, nil)
	if err != nil {
		return info, err
	}
	defer numbers.Release()
	runs, err := gpu.UniqueCountColumn(ctx, s, numbers, types.IncludeNulls, types.NaNIsValid)
	if err == nil && runs != 3 {
		err = fmt.Errorf("a test kernel counted %d runs for 3", runs)
	}
	return device.Info(), err
}
