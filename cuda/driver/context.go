// Package driver calls the CUDA driver, which it loads on first use.
//
// A Context may be used from any number of goroutines. Streams, events and kernels are opaque
// handles, and no call keeps a pointer to Go memory. Only package cuda should use it.
package driver

/*
#cgo CFLAGS: -std=gnu11
#cgo LDFLAGS: -ldl
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/internal/recycle"
)

// One part in spareShare of the device's memory may be kept for recycling.
const spareShare = 8

// countDevices starts the driver. It gives ErrNoDevice only when the machine shows no sign of a GPU.
var countDevices = sync.OnceValues(func() (int, error) {
	var message [512]C.char
	var count C.int
	bound := C.wf_bind(&message[0], C.size_t(len(message)))
	absent, cause := bound == C.WF_NO_LIBRARY, errors.New(C.GoString(&message[0]))
	if bound == C.WF_BOUND {
		status := C.wf_init(&count)
		if status == 0 && count > 0 {
			return int(count), nil
		}
		if status == 0 || status == statusNoDevice {
			return 0, fmt.Errorf("%w: the NVIDIA driver finds none", fault.ErrNoDevice)
		}
		absent, cause = status == statusStubLibrary, check("start the driver", status)
	}
	if nodes, _ := filepath.Glob("/dev/nvidia[0-9]*"); absent && len(nodes) == 0 {
		return 0, fmt.Errorf("%w: there is no NVIDIA driver: %w", fault.ErrNoDevice, cause)
	}
	return 0, fmt.Errorf("%w: install an NVIDIA driver for CUDA 12.4 or later, or choose the CPU device: %w",
		fault.ErrNotInstalled, cause)
})

// Properties describes a GPU.
type Properties struct {
	Name            string
	Architecture    int // 90 for sm_90.
	Multiprocessors int
	MemoryBytes     int64
	SharedBytes     int // Static and dynamic together, per block.
}

// Context is the primary context of one GPU, with its memory pool and staging buffers.
type Context struct {
	device  C.wf_device
	handle  C.wf_handle
	staging *staging
	spare   *recycle.Bin

	mu               sync.Mutex
	streams, modules []C.wf_handle
}

// Open opens a GPU by its number.
func Open(ordinal int) (*Context, error) {
	count, err := countDevices()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, fmt.Errorf("%w: GPU %d was asked for, and the machine has %d", fault.ErrInvalidArgument, ordinal, count)
	}
	var device C.wf_device
	if err := check("open the GPU", C.wf_open(C.int(ordinal), &device)); err != nil {
		return nil, err
	}
	c := &Context{device: device, handle: device.context, spare: recycle.New(int64(device.memory_bytes) / spareShare)}
	// compute-sanitizer knows the bounds and the lifetime only of what comes straight from the driver.
	if os.Getenv("WARPFLIGHT_NO_RECYCLING") == "1" {
		c.spare = recycle.New(0)
	}
	if c.staging, err = c.newStaging(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Properties describes the GPU.
func (c *Context) Properties() Properties { return properties(c.device) }

// Devices describes every GPU, and opens none.
func Devices() ([]Properties, error) {
	count, err := countDevices()
	all := make([]Properties, count)
	for ordinal := range count {
		var device C.wf_device
		if err := check("describe the GPU", C.wf_describe(C.int(ordinal), &device)); err != nil {
			return nil, err
		}
		all[ordinal] = properties(device)
	}
	return all, err
}

// Version returns the version of CUDA that the driver supports, as 1204 for 12.4, or 0 if there is no driver.
func Version() int {
	_, _ = countDevices() // It loads the driver, whose version holds even if it cannot start.
	version := int(C.wf_driver_version())
	return version/1000*100 + version%1000/10
}

func properties(d C.wf_device) Properties {
	return Properties{
		Name:            C.GoString(&d.name[0]),
		Architecture:    int(d.major*10 + d.minor),
		Multiprocessors: int(d.multiprocessors),
		MemoryBytes:     int64(d.memory_bytes),
		SharedBytes:     int(d.shared_bytes),
	}
}

// Close waits for all work and frees the streams, kernels and staging buffers.
func (c *Context) Close() error {
	// A lost device fails every call alike, so the first call speaks for the rest.
	err := check("close the GPU", c.trim())
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stream := range c.streams {
		C.wf_stream_destroy(c.handle, stream)
	}
	for _, module := range c.modules {
		C.wf_module_unload(c.handle, module)
	}
	c.modules = nil
	c.freeStaging(c.staging)
	device := c.device
	return errors.Join(err, check("release the GPU", C.wf_close(&device)))
}

// reclaimed reports whether a call failed for want of memory and is worth one more try, now that the
// pool has given back what it held unused.
func (c *Context) reclaimed(status C.int) bool {
	return status == statusOutOfMemory && c.trim() == 0
}

func (c *Context) trim() C.int {
	c.giveBack(c.spare.Empty())
	return C.wf_trim(c.handle, c.device.pool)
}

func (c *Context) keep(list *[]C.wf_handle, handle C.wf_handle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*list = append(*list, handle)
}
