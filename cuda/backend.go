package cuda

import (
	"errors"
	"fmt"
	"time"

	"warpflight/cuda/driver"
	"warpflight/cuda/host"
	"warpflight/cuda/jit"
	"warpflight/cuda/nvrtc"
	"warpflight/cuda/platform"
)

// backend is what driver.Context and host.Machine have in common. Arguments have been checked and
// sizes are not zero.
type backend interface {
	NewStream() (uintptr, error)
	Sync(stream uintptr) error
	SyncAll() error

	FreeBytes() (int64, error)
	Limit(bytes int64) error
	Pin(bytes int64) ([]byte, error)
	Unpin(pinned []byte)
	UploadPinned(stream uintptr, dst uint64, src []byte) error
	DownloadPinned(stream uintptr, dst []byte, src uint64) error

	Alloc(stream uintptr, bytes int64) (uint64, error)
	Free(stream uintptr, p uint64)
	AllocMapped(words int) ([]uint64, uint64, error)
	FreeMapped(words []uint64)
	Upload(stream uintptr, dst uint64, src []byte) error
	Download(stream uintptr, dsts [][]byte, srcs []uint64) error
	Copy(stream uintptr, dst, src uint64, bytes int64) error
	Fill(stream uintptr, dst uint64, value byte, bytes int64) error

	Load(binary jit.Binary, name string) (kernel uintptr, unload func(), err error)
	Occupancy(kernel uintptr, threads, sharedBytes int) (int, error)
	Launch(stream, kernel uintptr, blocks, threads, sharedBytes int, args []uint64) error

	Record(stream uintptr) (uintptr, error)
	WaitEvent(stream, event uintptr) error
	SyncEvent(event uintptr) error
	Elapsed(start, end uintptr) (time.Duration, error)
	DestroyEvent(event uintptr)

	Close() error
}

// target is a compiler and the platform header that goes with it.
type target struct {
	compiler jit.Compiler
	header   string
}

const (
	warpLanes = 32
	// staticSharedBytes of a GPU block's shared memory are set aside for WF_SHARED variables.
	staticSharedBytes = 4 << 10
	// The simulated device is small, so that small tests reach the paths for large inputs.
	simulatedMultiprocessors = 3
)

func gpuTarget(architecture int, driver nvrtc.Version) (target, error) {
	compiler, err := nvrtc.New(architecture, driver)
	return target{compiler, platform.GPU()}, err
}

func openGPU(ordinal int) (*Device, error) {
	context, err := driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	p := context.Properties()
	t, err := gpuTarget(p.Architecture, nvrtc.Version(driver.Version()))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", p.Name, err), context.Close())
	}
	return &Device{backend: context, target: t, info: Info{
		Kind: CUDA, Name: p.Name, Multiprocessors: p.Multiprocessors, WarpSize: warpLanes,
		MemoryBytes: p.MemoryBytes, MaxSharedBytes: p.SharedBytes - staticSharedBytes,
	}}, nil
}

func openCPU() (*Device, error) {
	compiler, err := host.NewCompiler(false)
	if err != nil {
		return nil, err
	}
	machine := host.New()
	cores := machine.Cores()
	return &Device{backend: machine, target: target{compiler, host.ABI + platform.CPU()}, info: Info{
		Kind: CPU, Name: fmt.Sprintf("%d-core CPU", cores), Multiprocessors: cores, WarpSize: 1,
		MemoryBytes: host.MemoryBytes(), MaxSharedBytes: host.MaxSharedBytes,
	}}, nil
}

func openSimulated(seed uint64) (*Device, error) {
	compiler, err := host.NewCompiler(true)
	if err != nil {
		return nil, err
	}
	return &Device{backend: host.NewSimulated(seed), checked: true, target: target{compiler, host.ABI + platform.Simulated()}, info: Info{
		Kind: Simulated, Name: "simulated GPU", Multiprocessors: simulatedMultiprocessors, WarpSize: warpLanes,
		MemoryBytes: host.MemoryBytes(), MaxSharedBytes: host.MaxSharedBytes,
	}}, nil
}
