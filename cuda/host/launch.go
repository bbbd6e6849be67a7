package host

/*
#cgo noescape wf_run
#cgo nocallback wf_run
#cgo nocallback wf_arg_bytes
#include <stdlib.h>
#include "run.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/jit"
)

// simulatedResidents is how many blocks a simulated multiprocessor claims to hold.
const simulatedResidents = 2

// Load loads a library that a Compiler built, and returns its kernel.
func (*Machine) Load(binary jit.Binary, _ string) (uintptr, error) {
	path := C.CString(binary.Path)
	defer C.free(unsafe.Pointer(path))
	var message [C.WF_MESSAGE_BYTES]C.char
	kernel := C.wf_load(path, &message[0])
	if kernel == 0 {
		return 0, fmt.Errorf("%w: %s", fault.ErrCompile, C.GoString(&message[0]))
	}
	return uintptr(kernel), nil
}

// Occupancy returns how many blocks one multiprocessor runs at once.
func (m *Machine) Occupancy(uintptr, int, int) (int, error) {
	if m.simulated {
		return simulatedResidents, nil
	}
	return 1, nil
}

// Launch runs a kernel to its end.
func (m *Machine) Launch(_, kernel uintptr, blocks, _, sharedBytes int, args []uint64) error {
	if want := int(C.wf_arg_bytes(C.uintptr_t(kernel))); len(args)*8 < want {
		return fmt.Errorf("%w: %d bytes of arguments for a struct of %d", fault.ErrInvalidArgument, len(args)*8, want)
	}
	l := launch{
		kernel: C.uintptr_t(kernel), args: unsafe.Pointer(unsafe.SliceData(args)),
		blocks: C.int(blocks), sharedBytes: C.int(sharedBytes),
	}
	if m.simulated {
		return m.simulate(l)
	}
	return l.spread(min(blocks, m.cores))
}

type launch struct {
	kernel              C.uintptr_t
	args                unsafe.Pointer
	blocks, sharedBytes C.int
}

// spread runs the blocks on the calling goroutine and workers-1 others. The caller starts at once, so
// a short kernel is over before any other thread has woken.
func (l launch) spread(workers int) error {
	next := new(C.int64_t)
	var others sync.WaitGroup
	for range workers - 1 {
		others.Go(func() { C.wf_run(l.kernel, l.args, l.blocks, l.sharedBytes, next) })
	}
	// A worker without memory takes no block, so all blocks have run if this one had memory.
	ran := C.wf_run(l.kernel, l.args, l.blocks, l.sharedBytes, next)
	others.Wait()
	if ran == 0 {
		return fmt.Errorf("shared memory: %w", fault.ErrOutOfMemory)
	}
	return nil
}

func (m *Machine) simulate(l launch) error {
	s, err := m.takeSimulator()
	if err != nil {
		return err
	}
	defer m.returnSimulator(s)
	seed := m.seed.Add(1) * 0x9E3779B97F4A7C15
	if message := C.wf_simulate(s, l.kernel, l.args, l.blocks, l.sharedBytes, C.uint64_t(seed)); message != nil {
		return fmt.Errorf("%w: %s", fault.ErrKernel, C.GoString(message))
	}
	return nil
}
