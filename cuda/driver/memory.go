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

import "warpflight/cuda/internal/recycle"

// poolSlack is what the pool may keep beyond a limit. It maps memory in large steps, and without
// slack would unmap and map one at every wait while the limit is nearly reached.
const poolSlack = 128 << 20

// FreeBytes returns the memory that no process has taken.
func (c *Context) FreeBytes() (int64, error) {
	var bytes C.size_t
	err := check("ask for the free memory", C.wf_free_bytes(c.handle, &bytes))
	return int64(bytes), err
}

// Limit keeps memory that has been freed from adding up, with that in use, to more than bytes.
func (c *Context) Limit(bytes int64) error {
	c.spare.SetBudget(bytes)
	return check("limit the pool", C.wf_pool_keep(c.handle, c.device.pool, C.uint64_t(bytes+poolSlack)))
}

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
