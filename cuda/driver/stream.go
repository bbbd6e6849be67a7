package driver

/*
#cgo nocallback wf_stream_sync
#cgo noescape wf_launch
#cgo nocallback wf_launch
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"slices"
	"time"
	"unsafe"

	"warpflight/cuda/jit"
)

// NewStream returns a stream that lives until the context closes.
func (c *Context) NewStream() (uintptr, error) {
	var stream C.wf_handle
	if err := check("create a stream", C.wf_stream_create(c.handle, &stream)); err != nil {
		return 0, err
	}
	c.keep(&c.streams, stream)
	return uintptr(stream), nil
}

// Sync waits for a stream's work.
func (c *Context) Sync(stream uintptr) error {
	return c.spare.During(stream, func() error {
		return check("wait for the GPU", C.wf_stream_sync(c.handle, C.wf_handle(stream)))
	})
}

// SyncAll waits for the work of every stream.
func (c *Context) SyncAll() error { return check("wait for the GPU", C.wf_context_sync(c.handle)) }

// Load loads a cubin, and returns its kernel of that name and the function that unloads it, as Close also does.
func (c *Context) Load(binary jit.Binary, name string) (uintptr, func(), error) {
	image, symbol := C.CBytes(binary.Image), C.CString(name)
	defer C.free(image)
	defer C.free(unsafe.Pointer(symbol))
	var module, function C.wf_handle
	status := C.wf_module_load(c.handle, image, symbol, c.device.shared_bytes, &module, &function)
	if c.reclaimed(status) {
		status = C.wf_module_load(c.handle, image, symbol, c.device.shared_bytes, &module, &function)
	}
	if err := check("load", status); err != nil {
		return 0, nil, err
	}
	c.keep(&c.modules, module)
	return uintptr(function), func() { c.unload(module) }, nil
}

func (c *Context) unload(module C.wf_handle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.modules, module); i >= 0 {
		c.modules = slices.Delete(c.modules, i, i+1)
		C.wf_module_unload(c.handle, module)
	}
}

// Occupancy returns how many blocks one multiprocessor runs at once.
func (c *Context) Occupancy(kernel uintptr, threads, sharedBytes int) (int, error) {
	var blocks C.int
	status := C.wf_occupancy(c.handle, C.wf_handle(kernel), C.int(threads), C.size_t(sharedBytes), &blocks)
	return int(blocks), check("occupancy", status)
}

// Launch queues a kernel. The array behind args must be at least as long as the kernel's parameter.
func (c *Context) Launch(stream, kernel uintptr, blocks, threads, sharedBytes int, args []uint64) error {
	launch := func() C.int {
		return C.wf_launch(c.handle, C.wf_handle(stream), C.wf_handle(kernel), C.uint(blocks), C.uint(threads),
			C.uint(sharedBytes), unsafe.Pointer(&args[:1][0]))
	}
	status := launch()
	if c.reclaimed(status) { // A launch allocates the stacks of its threads.
		status = launch()
	}
	return check("launch", status)
}

// Record returns a new event that follows the stream's work so far.
func (c *Context) Record(stream uintptr) (uintptr, error) {
	var event C.wf_handle
	if err := check("create an event", C.wf_event_create(c.handle, 1, &event)); err != nil {
		return 0, err
	}
	if err := check("record an event", C.wf_event_record(c.handle, event, C.wf_handle(stream))); err != nil {
		c.DestroyEvent(uintptr(event))
		return 0, err
	}
	return uintptr(event), nil
}

// WaitEvent makes the stream's later work wait for the event.
func (c *Context) WaitEvent(stream, event uintptr) error {
	return check("queue a wait", C.wf_stream_wait(c.handle, C.wf_handle(stream), C.wf_handle(event)))
}

// SyncEvent waits for the event.
func (c *Context) SyncEvent(event uintptr) error {
	return check("wait for an event", C.wf_event_sync(c.handle, C.wf_handle(event)))
}

// Elapsed waits for two events and returns the time between them.
func (c *Context) Elapsed(start, end uintptr) (time.Duration, error) {
	var ms C.float
	status := C.wf_event_elapsed(c.handle, C.wf_handle(start), C.wf_handle(end), &ms)
	return time.Duration(float64(ms) * float64(time.Millisecond)), check("time events", status)
}

// DestroyEvent frees an event.
func (c *Context) DestroyEvent(event uintptr) { C.wf_event_destroy(c.handle, C.wf_handle(event)) }
