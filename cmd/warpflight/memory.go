package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"warpflight/cuda"
	"warpflight/exec/resident"
)

const (
	// leastDeviceBytes holds a few small chunks, and what any query needs whatever its input.
	leastDeviceBytes = 1 << 20
	// By default a GPU keeps one part in driverShare of its free memory, and at least driverBytes, for kernels and their stacks.
	driverShare, driverBytes = 32, 512 << 20
)

type memoryFlags struct {
	DeviceMemory *size `placeholder:"SIZE" help:"Device memory for tables and queries, such as 20GiB (default most of what is free)."`
	HostMemory   *size `placeholder:"SIZE" help:"Host memory for what does not fit the device. The rest goes to disk (default half of the machine's; a quarter with the CPU device)."`
}

// size is a number of bytes.
type size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 || slices.Contains(text, ',') { // The parser would read 1,5 as 15.
		return fmt.Errorf("%q is not a size such as 512MiB or 20GB", text)
	}
	*s = size(bytes)
	return nil
}

func (f memoryFlags) attach(device *cuda.Device, scratchDir string) (*resident.Cache, error) {
	onDevice, onHost, err := defaultBudgets(device)
	if err != nil {
		return nil, err
	}
	b := resident.Budgets{DeviceBytes: int64(*cmp.Or(f.DeviceMemory, &onDevice)), HostBytes: int64(*cmp.Or(f.HostMemory, &onHost)), ScratchDir: scratchDir}
	if b.DeviceBytes < leastDeviceBytes {
		return nil, fmt.Errorf("--device-memory: %s is less than the least, %s", humanize.IBytes(uint64(b.DeviceBytes)), humanize.IBytes(leastDeviceBytes))
	}
	cache, err := resident.Attach(device, b)
	if err != nil {
		return nil, fmt.Errorf("--device-memory: %w", err)
	}
	return cache, nil
}

func defaultBudgets(device *cuda.Device) (onDevice, onHost size, _ error) {
	machine, err := memlimit.FromSystem()
	if err != nil {
		return 0, 0, err
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		machine = min(machine, container)
	}
	if device.Info().Kind != cuda.CUDA {
		return size(machine / 2), size(machine / 4), nil
	}
	free, err := device.FreeBytes()
	return size(free - min(free/2, max(free/driverShare, driverBytes))), size(machine / 2), err
}
