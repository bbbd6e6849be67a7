package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/mattn/go-isatty"

	"warpflight/gpu/types"
)

var extensions = map[string]Format{
	".txt": Table, ".csv": CSV, ".json": JSON, ".jsonl": JSONLines, ".ndjson": JSONLines, ".parquet": Parquet,
}

// Output is where a command's results go. A file appears whole at Commit, or
// stays as it was. The caller must Close an Output.
type Output struct {
	Options
	to *os.File
	// pending is set if to is a file that waits to take its name.
	pending *renameio.PendingFile
	results int
}

// Open returns the output at path, or standard output if that is "" or "-". An empty
// format means the one that path's extension names, or a table.
func Open(path string, format Format) (*Output, error) {
	o := &Output{Options: Options{Format: cmp.Or(format, Table)}, to: os.Stdout}
	if path != "" && path != "-" {
		if o.Format = cmp.Or(format, extensions[strings.ToLower(filepath.Ext(path))]); o.Format == "" {
			return nil, fmt.Errorf("%w: the name %s tells no format; pass --format", types.ErrInvalidArgument, path)
		}
		if err := o.create(path); err != nil {
			return nil, fmt.Errorf("write %s: %w", path, err)
		}
	}
	if o.Ruled = isatty.IsTerminal(o.to.Fd()); o.Ruled && o.Format == Parquet {
		o.Close()
		return nil, fmt.Errorf("%w: Parquet is not for a terminal; pass --output FILE", types.ErrInvalidArgument)
	}
	return o, nil
}

func (o *Output) create(path string) error {
	info, err := os.Stat(path)
	stdout, _ := os.Stdout.Stat()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case os.SameFile(info, stdout):
		return nil // /dev/stdout may be a file that the caller appends to.
	default:
		// This fails for a file that is read-only, which renaming would not.
		if o.to, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil || !info.Mode().IsRegular() {
			return err // A pipe or a device is written in place.
		}
		o.to.Close()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	o.pending, err = renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	o.to = o.pending.File
	return nil
}

// holdsOne reports whether a second result would spoil the output.
func (o *Output) holdsOne() bool {
	return o.Format == Parquet || o.pending != nil && (o.Format == CSV || o.Format == JSON)
}

// SetFormat changes the format of later results on standard output.
func (o *Output) SetFormat(format Format) error {
	if o.to != os.Stdout || o.Format == Parquet {
		return fmt.Errorf("%w: a file keeps its format", types.ErrInvalidArgument)
	}
	o.Format = format
	return nil
}

// Write adds a result.
func (o *Output) Write(ctx context.Context, result Result) error {
	return o.write(ctx, result, o.Options)
}

// WriteAll adds a result, whatever MaxRows says.
func (o *Output) WriteAll(ctx context.Context, result Result) error {
	return o.write(ctx, result, Options{Format: o.Format, Ruled: o.Ruled})
}

func (o *Output) write(ctx context.Context, result Result, options Options) error {
	if o.results++; o.results > 1 && o.holdsOne() {
		return fmt.Errorf("%w: a %s file holds one result, and this is the second", types.ErrInvalidArgument, o.Format)
	}
	return options.write(cancellable{ctx, o.to}, result)
}

// cancellable stops in the middle of a record, which a terminal may take seconds to show.
type cancellable struct {
	ctx context.Context
	to  io.Writer
}

func (c cancellable) Write(text []byte) (written int, err error) {
	for piece := range slices.Chunk(text, bufferBytes) {
		if c.ctx.Err() != nil {
			return written, c.ctx.Err()
		}
		n, err := c.to.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Commit gives a file its name.
func (o *Output) Commit() error {
	switch {
	case o.pending == nil:
		return nil
	case o.results == 0:
		return fmt.Errorf("%w: no statement gave a result, so no file was written", types.ErrInvalidArgument)
	}
	return o.pending.CloseAtomicallyReplace()
}

// Close removes a file that was not committed.
func (o *Output) Close() {
	if o.pending != nil {
		_ = o.pending.Cleanup() // The command has failed already.
	} else if o.to != os.Stdout {
		o.to.Close()
	}
}
