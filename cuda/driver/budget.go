package driver

/*
#cgo nocallback wf_pinned_upload
#include "shim.h"
*/
import "C"

import "unsafe"

// poolSlack is what the pool may keep beyond a limit. It maps memory in large steps, and without
// slack would unmap and map one at every wait while the limit is nearly reached.
const poolSlack = 128 << 20

// SyncAll waits for the work of every stream.
func (c *Context) SyncAll() error { return check("wait for the GPU", C.wf_context_sync(c.handle)) }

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

// Pin returns pinned host memory.
func (c *Context) Pin(bytes int64) ([]byte, error) {
	words, _, err := c.AllocMapped(int(bytes+7) / 8)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), bytes), nil
}

// Unpin frees what Pin returned.
func (c *Context) Unpin(pinned []byte) { C.wf_pinned_free(c.handle, unsafe.Pointer(&pinned[0])) }

// UploadPinned queues a copy from pinned memory.
func (c *Context) UploadPinned(stream uintptr, dst uint64, src []byte) error {
	return check("upload", C.wf_pinned_upload(c.handle, C.wf_handle(stream), C.wf_address(dst), unsafe.Pointer(&src[0]), C.size_t(len(src))))
}

// DownloadPinned queues a copy to pinned memory.
func (c *Context) DownloadPinned(stream uintptr, dst []byte, src uint64) error {
	return check("download", C.wf_pinned_download(c.handle, C.wf_handle(stream), unsafe.Pointer(&dst[0]), C.wf_address(src), C.size_t(len(dst))))
}
