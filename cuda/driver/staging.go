package driver

/*
#cgo noescape wf_stage_upload
#cgo nocallback wf_stage_upload
#cgo nocallback wf_pinned_download
#cgo nocallback wf_event_sync
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"slices"
	"unsafe"
)

const (
	stageCount = 16
	stageBytes = 2 << 20
	// pieceAlignment is that of the downloads that share a stage.
	pieceAlignment = 64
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

// piece is part of a download, and its place in a stage.
type piece struct {
	dst []byte
	src uint64
	at  int
}

// stageLoads packs downloads into as few stages' worth as hold them.
func stageLoads(dsts [][]byte, srcs []uint64) [][]piece {
	var loads [][]piece
	used := stageBytes
	for i, dst := range dsts {
		for src := srcs[i]; len(dst) > 0; {
			if used == stageBytes {
				loads, used = append(loads, nil), 0
			}
			n, last := min(len(dst), stageBytes-used), &loads[len(loads)-1]
			*last = append(*last, piece{dst[:n], src, used})
			dst, src, used = dst[n:], src+uint64(n), (used+n+pieceAlignment-1)&^(pieceAlignment-1)
		}
	}
	return loads
}

// Download copies to Go memory, after the stream's work so far. It waits once for each stage that it
// fills, and one stage crosses the bus while the one before it is emptied.
func (c *Context) Download(stream uintptr, dsts [][]byte, srcs []uint64) error {
	loads := stageLoads(dsts, srcs)
	stages := append(make([]C.wf_stage, 0, 2), <-c.staging.ring)
	if len(loads) > 1 {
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

	queued := 0
	for done, load := range loads {
		for ; queued < min(done+len(stages), len(loads)); queued++ {
			if status := c.fillStage(C.wf_handle(stream), stages[queued%len(stages)], loads[queued]); status != 0 {
				return check("download", status)
			}
		}
		stage := stages[done%len(stages)]
		if status := C.wf_event_sync(c.handle, stage.event); status != 0 {
			return check("download", status)
		}
		for _, p := range load {
			copy(p.dst, unsafe.Slice((*byte)(stage.host), stageBytes)[p.at:])
		}
	}
	return nil
}

// fillStage waits until the stage is free and queues copies to it. Its event follows them even if one fails.
func (c *Context) fillStage(stream C.wf_handle, stage C.wf_stage, load []piece) C.int {
	status := C.wf_event_sync(c.handle, stage.event)
	if status != 0 {
		return status
	}
	for i := 0; i < len(load) && status == 0; i++ {
		p := load[i]
		status = C.wf_pinned_download(c.handle, stream, unsafe.Add(stage.host, p.at), C.wf_address(p.src), C.size_t(len(p.dst)))
	}
	return cmp.Or(status, C.wf_event_record(c.handle, stage.event, stream))
}
