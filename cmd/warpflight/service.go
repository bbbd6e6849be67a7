package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"warpflight/cuda"
	"warpflight/flight"
)

// serviceFlags are those of running as a service.
type serviceFlags struct {
	Metrics      string        `placeholder:"HOST:PORT" help:"Serve Prometheus metrics at /metrics on this address, under the same rules and credentials as --listen."`
	MaxCalls     int64         `default:"${max_calls}" placeholder:"N" help:"The most calls in progress at once (default ${default})."`
	StallTimeout time.Duration `default:"${stall_timeout}" placeholder:"TIME" help:"End a call whose client sends or reads nothing for this long (default ${default})."`
	CompileLimit time.Duration `hidden:"" help:"The longest that a query waits for its kernels, for tests."`
	Losable      bool          `hidden:"" help:"Lose the CPU device at SIGUSR1, for tests."`
}

// Validate is called by kong.
func (f serviceFlags) Validate() error {
	if f.MaxCalls <= 0 || f.StallTimeout <= 0 {
		return errors.New("--max-calls and --stall-timeout must be more than zero")
	}
	return nil
}

// listen returns nil if no metrics are wanted.
func (f serviceFlags) listen(security flight.Security) (listener net.Listener, err error) {
	if f.Metrics != "" {
		if listener, err = flight.Listen(f.Metrics, security); err != nil {
			err = fmt.Errorf("--metrics: %w", err)
		}
	}
	return listener, err
}

func (f serviceFlags) prepareLoss(device *cuda.Device) error {
	if !f.Losable {
		return nil
	}
	lose, err := device.Losable()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		lose()
	}()
	return nil
}
