package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"warpflight/cuda"
	"warpflight/exec/catalog"
	"warpflight/exec/store"
	"warpflight/flight"
	"warpflight/gpu/pipeline"
)

type serveCommand struct {
	Listen    string   `default:"${address}" placeholder:"HOST:PORT" help:"Address to listen on (default ${address}). Port 0 takes a free one."`
	Device    string   `default:"auto" enum:"auto,cuda,cpu" placeholder:"auto|cuda|cpu" help:"Where tables live and plans run. auto takes the GPU if there is one."`
	DataDir   *string  `xor:"storage" placeholder:"DIR" help:"Folder in which tables are saved (default warpflight-data)."`
	InMemory  bool     `xor:"storage" help:"Save nothing: tables are lost when the server stops."`
	Load      []string `sep:"none" placeholder:"PATH" help:"Serve a Parquet or Arrow IPC file, or a folder of them, read-only. May be repeated."`
	StopAtEOF bool     `name:"stop-at-eof" help:"Stop when standard input ends, and so with the program that holds its pipe."`
	ChunkRows int      `hidden:"" help:"The most rows in a chunk, for tests."`
	SieveRows int      `hidden:"" help:"The fewest rows that a pipeline sieves, for tests."`
	PackRows  int      `hidden:"" help:"The fewest rows in a chunk that is packed, for tests."`

	Memory   memoryFlags   `embed:"" group:"Memory"`
	Security securityFlags `embed:"" group:"Security"`
	Service  serviceFlags  `embed:"" group:"Running as a service"`

	Unoptimized bool  `hidden:"" help:"Run plans as they were written, for tests."`
	Unfused     bool  `hidden:"" help:"Run each relation by itself, for tests."`
	SpillBytes  int64 `hidden:"" help:"Spill as if a query had only this much memory, for tests."`
}

func (c *serveCommand) Run(ctx context.Context) (err error) {
	if c.StopAtEOF {
		ctx = untilEOF(ctx)
	}
	security, err := c.Security.security()
	if err != nil {
		return err
	}
	pipeline.LeastSieved = cmp.Or(c.SieveRows, pipeline.LeastSieved)
	listener, err := flight.Listen(c.Listen, security)
	if err != nil {
		return err
	}
	metrics, err := c.Service.listen(security)
	if err != nil {
		return err
	}
	kind, err := cuda.ParseKind(c.Device)
	if err != nil {
		return err
	}
	device, err := cuda.Open(cuda.Options{Kind: kind, CompileLimit: c.Service.CompileLimit})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	if err := c.Service.prepareLoss(device); err != nil {
		return err
	}
	cache, err := c.Memory.attach(device, c.scratchDir())
	if err != nil {
		return err
	}
	defer cache.Close()
	tables := catalog.Catalog{PackRows: c.PackRows}
	defer tables.Close()

	log := newLog()
	if err := c.restore(log.WithContext(ctx), device, &tables); err != nil {
		return err
	}
	if err := c.load(log.WithContext(ctx), device, &tables); err != nil {
		return err
	}
	settleHeap()
	if metrics != nil {
		log.Info().Stringer("address", metrics.Addr()).Msg("serving metrics")
		if gaps := security.Gaps(metrics.Addr()); gaps != "" {
			log.Warn().Str("lacks", gaps).Msg("other machines can reach the metrics")
		}
	}
	log.Info().Stringer("address", listener.Addr()).Stringer("device", device.Info().Kind).
		Str("device_name", device.Info().Name).Int64("device_memory", device.Memory().Limit()).
		Int64("host_memory", cache.Stats().HostLimit).Bool("tls", security.Certificate != nil).Msg("listening")
	if gaps := security.Gaps(listener.Addr()); gaps != "" {
		log.Warn().Str("lacks", gaps).Msg("other machines can reach this server")
	}
	return flight.Serve(ctx, listener, flight.Config{
		Device: device, Tables: &tables, Log: log, Security: security,
		Metrics: metrics, MaxCalls: c.Service.MaxCalls, StallTimeout: c.Service.StallTimeout,
		ChunkRows: c.ChunkRows, Unoptimized: c.Unoptimized, Unfused: c.Unfused, SpillBytes: c.SpillBytes,
	})
}

func (c *serveCommand) dataDir() string {
	if c.DataDir != nil {
		return *c.DataDir
	}
	return "warpflight-data"
}

func (c *serveCommand) scratchDir() string {
	if c.InMemory {
		return os.TempDir()
	}
	return c.dataDir()
}

func (c *serveCommand) restore(ctx context.Context, device *cuda.Device, tables *catalog.Catalog) error {
	if c.InMemory {
		return nil
	}
	path := c.dataDir()
	folder, err := store.Lock(path)
	if err == nil {
		err = tables.Open(ctx, device, folder)
	}
	if err != nil {
		return fmt.Errorf("data directory %q: %w; --data-dir names another, and --in-memory needs none", path, err)
	}
	return nil
}

func (c *serveCommand) load(ctx context.Context, device *cuda.Device, tables *catalog.Catalog) error {
	s, err := device.NewStream()
	if err != nil {
		return err
	}
	for _, path := range c.Load {
		if err = tables.Load(ctx, s, path, c.ChunkRows); err != nil {
			break
		}
	}
	return errors.Join(err, s.Close())
}

// newLog writes text to a terminal, and lines of JSON to anything else.
func newLog() zerolog.Logger {
	log := zerolog.New(os.Stderr).With().Timestamp().Logger()
	if isatty.IsTerminal(os.Stderr.Fd()) {
		return log.Output(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return log
}
