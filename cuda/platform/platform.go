// Package platform holds the header that precedes every kernel, the only place where targets differ.
//
// common.cuh lists what a kernel may use. Each header expects the macros WF_ENTRY, WF_THREADS and
// WF_LAUNCH_BOUNDS, and the two host headers expect the declarations of host.ABI.
package platform

import _ "embed" // The headers are part of the binary.

var (
	//go:embed common.cuh
	common string
	//go:embed gpu.cuh
	gpu string
	//go:embed host.cuh
	host string
	//go:embed cpu.cuh
	cpu string
	//go:embed simulated.cuh
	simulated string
)

// GPU returns the header for NVRTC.
func GPU() string { return common + gpu }

// CPU returns the header in which a warp is one lane and a block one thread.
func CPU() string { return common + host + cpu }

// Simulated returns the header in which every thread of a block is a fiber.
func Simulated() string { return common + host + simulated }
