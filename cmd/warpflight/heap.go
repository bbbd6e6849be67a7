package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// spareHeap is the garbage that may gather between collections, however little is alive.
const spareHeap = 16 << 20

// ballast is never used. The collector counts it as alive.
var ballast []byte

// settleHeap prepares Go's heap for short calls. Tables lie outside it, so it would be so small
// that every few queries started a collection, while what loading left over was being unmapped.
func settleHeap() {
	ballast = make([]byte, spareHeap)
	debug.FreeOSMemory()
	// Fault in the pages that calls will go through.
	pages := make([][]byte, spareHeap/os.Getpagesize())
	for i := range pages {
		pages[i] = make([]byte, os.Getpagesize())
		pages[i][0] = 1
	}
	runtime.KeepAlive(pages)
	runtime.KeepAlive(ballast)
	runtime.GC()
}
