package driver

/*
#cgo nocallback wf_pinned_upload
#include "shim.h"
*/
import "C"

import "unsafe"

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
