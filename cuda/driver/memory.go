package driver

/*
#cgo noescape wf_device_alloc
#cgo nocallback wf_device_alloc
#cgo nocallback wf_device_free
#cgo nocallback wf_device_copy
#cgo nocallback wf_device_fill
#include "shim.h"
*/
import "C"

import (
	"unsafe"

	"warpflight/cuda/internal/recycle"
)

// Alloc takes memory from the pool, in the stream's order.
func (c *Context) Alloc(stream uintptr, bytes int64) (uint64, error) {
	if p := c.spare.Take(stream, bytes); p != 0 {
		return p, nil
	}
	c.giveBack(c.spare.MakeRoom(bytes))
	var p C.wf_address
	status := C.wf_device_alloc(c.handle, c.device.pool, C.wf_handle(stream), C.size_t(bytes), &p)
	if c.reclaimed(status) {
		status = C.wf_device_alloc(c.handle, c.device.pool, C.wf_handle(stream), C.size_t(bytes), &p)
	}
	if status == 0 {
		c.spare.Add(uint64(p), bytes)
	}
	return uint64(p), check("allocate", status)
}

// Free returns memory to the pool, in the stream's order. It can fail only on a lost device, which the
// next wait reports.
func (c *Context) Free(stream uintptr, p uint64) { c.giveBack(c.spare.Put(stream, p)) }

func (c *Context) giveBack(blocks []recycle.Block) {
	for _, b := range blocks {
		C.wf_device_free(c.handle, C.wf_handle(b.Stream), C.wf_address(b.Address))
	}
}

// AllocMapped returns pinned words that both Go and kernels can reach, and their address for kernels.
func (c *Context) AllocMapped(words int) ([]uint64, uint64, error) {
	var host unsafe.Pointer
	var p C.wf_address
	if err := check("pin host memory", C.wf_pinned_alloc(c.handle, C.size_t(words*8), &host, &p)); err != nil {
		return nil, 0, err
	}
	return unsafe.Slice((*uint64)(host), words), uint64(p), nil
}

// FreeMapped frees what AllocMapped returned.
func (c *Context) FreeMapped(words []uint64) { C.wf_pinned_free(c.handle, unsafe.Pointer(&words[0])) }

// Copy queues a copy within the device.
func (c *Context) Copy(stream uintptr, dst, src uint64, bytes int64) error {
	status := C.wf_device_copy(c.handle, C.wf_handle(stream), C.wf_address(dst), C.wf_address(src), C.size_t(bytes))
	return check("copy", status)
}

// Fill queues the setting of bytes to value.
func (c *Context) Fill(stream uintptr, dst uint64, value byte, bytes int64) error {
	status := C.wf_device_fill(c.handle, C.wf_handle(stream), C.wf_address(dst), C.uchar(value), C.size_t(bytes))
	return check("fill", status)
}
