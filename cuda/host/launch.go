package host

/*
#cgo noescape wf_spread
#cgo nocallback wf_spread
#cgo nocallback wf_arg_bytes
#include <dlfcn.h>
#include <stdlib.h>
#include "run.h"
#include "team.h"
*/
import "C"

import (
	"fmt"
	"unsafe"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/jit"
)

// simulatedResidents is how many blocks a simulated multiprocessor claims to hold.
const simulatedResidents = 2

// Load loads a library that a Compiler built, and returns its kernel and the function that unloads it.
func (*Machine) Load(binary jit.Binary, _ string) (uintptr, func(), error) {
	path := C.CString(binary.Path)
	defer C.free(unsafe.Pointer(path))
	var message [C.WF_MESSAGE_BYTES]C.char
	var library unsafe.Pointer
	kernel := C.wf_load(path, &library, &message[0])
	if kernel == 0 {
		return 0, nil, fmt.Errorf("%w: %s", fault.ErrCompile, C.GoString(&message[0]))
	}
	return uintptr(kernel), func() { C.dlclose(library) }, nil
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
	return finished(C.wf_spread(l.kernel, l.args, l.blocks, l.sharedBytes, C.int(m.cores)))
}

type launch struct {
	kernel              C.uintptr_t
	args                unsafe.Pointer
	blocks, sharedBytes C.int
}

// finished takes what a function of team.h returned.
func finished(ran C.int) error {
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
