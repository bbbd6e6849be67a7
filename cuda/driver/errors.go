package driver

// #include "shim.h"
import "C"

import (
	"fmt"

	"warpflight/cuda/internal/fault"
)

// The values of CUresult that are told apart.
const (
	statusInvalidValue     = 1
	statusOutOfMemory      = 2
	statusStubLibrary      = 34
	statusNoDevice         = 100
	statusECC              = 214
	statusNVLink           = 220
	statusContained        = 226
	statusIllegalAddress   = 700
	statusOutOfResources   = 701
	statusLaunchTimeout    = 702
	statusContextDestroyed = 709
	statusAssert           = 710
	statusStackError       = 714
	statusIllegalOpcode    = 715
	statusMisaligned       = 716
	statusAddressSpace     = 717
	statusInvalidPC        = 718
	statusLaunchFailed     = 719
)

// Error is a failed call to the driver.
type Error struct {
	Op     string
	Status int // The CUresult.
}

func (e *Error) Error() string {
	status := C.int(e.Status)
	return fmt.Sprintf("%s: %s (%s)", e.Op, C.GoString(C.wf_error_text(status)), C.GoString(C.wf_error_name(status)))
}

// Unwrap returns the error's kind, if it has one.
func (e *Error) Unwrap() error {
	switch e.Status {
	case statusInvalidValue, statusOutOfResources:
		return fault.ErrInvalidArgument
	case statusOutOfMemory:
		return fault.ErrOutOfMemory
	case statusECC, statusNVLink, statusContained, statusIllegalAddress, statusLaunchTimeout, statusContextDestroyed,
		statusAssert, statusStackError, statusIllegalOpcode, statusMisaligned, statusAddressSpace, statusInvalidPC,
		statusLaunchFailed:
		return fault.ErrDeviceLost // The driver fails every later call of the process in the same way.
	}
	return nil
}

func check(op string, status C.int) error {
	if status == 0 {
		return nil
	}
	return &Error{op, int(status)}
}
