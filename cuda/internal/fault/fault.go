// Package fault holds the error kinds that package cuda and its back ends share.
// Package cuda exports and documents them.
package fault

import "errors"

// The kinds.
var (
	ErrOutOfMemory     = errors.New("out of device memory")
	ErrDeviceLost      = errors.New("device lost")
	ErrCompile         = errors.New("kernel compilation failed")
	ErrCompileLimit    = errors.New("compiling kernels took too long")
	ErrNoDevice        = errors.New("no GPU")
	ErrNotInstalled    = errors.New("device software is missing or broken")
	ErrInvalidArgument = errors.New("invalid device call")
	ErrKernel          = errors.New("kernel broke the rules of the device")
	ErrClosed          = errors.New("already closed")
)
