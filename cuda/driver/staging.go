package driver

/*
#cgo noescape wf_stage_upload
#cgo nocallback wf_stage_upload
#cgo nocallback wf_stage_download
#cgo nocallback wf_event_sync
#include "shim.h"
*/
import "C"

import (
	"slices"
	"unsafe"
)

const (
	stageCount = 16
	stageBytes = 2 << 20
)

// staging is a ring of pinned buffers that all streams copy through, so that the GPU never reads or
// writes Go memory. A stage goes back to the ring as soon as its copy is queued, and its next user
// waits for its event.
type staging struct {
	pinned []uint64
	ring   chan C.wf_stage
}

func (c *Context) newStaging() (*staging, error) {
	pinned, _, err := c.AllocMapped(stageCount * stageBytes / 8)
	if err != nil {
		return nil, err
	}
	s := &staging{pinned, make(chan C.wf_stage, stageCount)}
	for words := range slices.Chunk(pinned, stageBytes/8) {
		var event C.wf_handle
		if err := check("create an event", C.wf_event_create(c.handle, 0, &event)); err != nil {
			c.freeStaging(s)
			return nil, err
		}
		s.ring <- C.wf_stage{host: unsafe.Pointer(&words[0]), event: event}
	}
	return s, nil
}

func (c *Context) freeStaging(s *staging) {
	if s == nil {
		return
	}
	for range len(s.ring) {
		c.DestroyEvent(uintptr((<-s.ring).event))
	}
	c.FreeMapped(s.pinned)
}

// Upload queues a copy from Go memory, which is free again on return. One piece crosses the bus while
// the next is being staged.
func (c *Context) Upload(stream uintptr, dst uint64, src []byte) error {
	for piece := range slices.Chunk(src, stageBytes) {
		stage := <-c.staging.ring
		status := C.wf_stage_upload(c.handle, C.wf_handle(stream), stage, C.wf_address(dst),
			unsafe.Pointer(&piece[0]), C.size_t(len(piece)))
		c.staging.ring <- stage
		if status != 0 {
			return check("upload", status)
		}
		dst += stageBytes
	}
	return nil
}

// Download copies to Go memory, after the stream's work so far. One piece crosses the bus while the one
// before it leaves its stage.
func (c *Context) Download(stream uintptr, dst []byte, src uint64) error {
	stages := append(make([]C.wf_stage, 0, 2), <-c.staging.ring)
	if len(dst) > stageBytes {
		select {
		case second := <-c.staging.ring:
			stages = append(stages, second)
		default: // To wait for one stage while holding another could deadlock.
		}
	}
	defer func() {
		for _, stage := range stages {
			c.staging.ring <- stage
		}
	}()

	pieces := (len(dst) + stageBytes - 1) / stageBytes
	piece := func(i int) []byte { return dst[i*stageBytes : min((i+1)*stageBytes, len(dst))] }
	for queued, done := 0, 0; done < pieces; done++ {
		for ; queued < min(done+len(stages), pieces); queued++ {
			status := C.wf_stage_download(c.handle, C.wf_handle(stream), stages[queued%len(stages)],
				C.wf_address(src)+C.wf_address(queued*stageBytes), C.size_t(len(piece(queued))))
			if status != 0 {
				return check("download", status)
			}
		}
		stage := stages[done%len(stages)]
		if status := C.wf_event_sync(c.handle, stage.event); status != 0 {
			return check("download", status)
		}
		copy(piece(done), unsafe.Slice((*byte)(stage.host), stageBytes))
	}
	return nil
}
