package cuda

import "warpflight/cuda/internal/fault"

// The kinds of error, for errors.Is.
var (
	// ErrOutOfMemory means that an allocation was refused. The device remains usable.
	ErrOutOfMemory = fault.ErrOutOfMemory
	// ErrDeviceLost means that the GPU has faulted. Only a new process can use it again.
	ErrDeviceLost = fault.ErrDeviceLost
	// ErrCompile means that a kernel could not be built.
	ErrCompile = fault.ErrCompile
	// ErrCompileLimit means that compiling took longer than Options.CompileLimit.
	ErrCompileLimit = fault.ErrCompileLimit
	// ErrNoDevice means that the machine has no GPU.
	ErrNoDevice = fault.ErrNoDevice
	// ErrNotInstalled means that the driver, NVRTC or the C++ compiler is missing or does not work.
	ErrNotInstalled = fault.ErrNotInstalled
	// ErrInvalidArgument means that a call broke its contract.
	ErrInvalidArgument = fault.ErrInvalidArgument
	// ErrKernel means that the simulated device caught a kernel doing what a GPU does not allow.
	ErrKernel = fault.ErrKernel
	// ErrClosed means that a stream or device was used after Close.
	ErrClosed = fault.ErrClosed
)
