// Package cudatest gives tests a device, and fails those that leak its memory.
//
// The environment chooses the device, which all tests of a process share:
//
//	WARPFLIGHT_TEST_DEVICE  cpu (the default), simulated or cuda
//	WARPFLIGHT_TEST_SEED    the schedule of the simulated device (default 0)
//	WARPFLIGHT_TEST_NVRTC   if 1, every kernel must also compile for sm_80 and sm_90, which needs no GPU
package cudatest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"warpflight/cuda"
)

// Options returns the options that the environment asks for, for a test that needs a device to itself.
func Options(tb testing.TB) cuda.Options {
	tb.Helper()
	o, err := options()
	if err != nil {
		tb.Fatal(err)
	}
	return o
}

func options() (o cuda.Options, err error) {
	if name := cmp.Or(os.Getenv("WARPFLIGHT_TEST_DEVICE"), "cpu"); name == cuda.Simulated.String() {
		o.Kind = cuda.Simulated
	} else if o.Kind, err = cuda.ParseKind(name); err != nil {
		return o, fmt.Errorf("WARPFLIGHT_TEST_DEVICE: %w", err)
	}
	if o.Seed, err = strconv.ParseUint(cmp.Or(os.Getenv("WARPFLIGHT_TEST_SEED"), "0"), 10, 64); err != nil {
		return o, fmt.Errorf("WARPFLIGHT_TEST_SEED: %w", err)
	}
	if os.Getenv("WARPFLIGHT_TEST_NVRTC") == "1" {
		o.CrossCompile = []int{80, 90}
	}
	return o, nil
}

var shared = sync.OnceValues(func() (*cuda.Device, error) {
	o, err := options()
	if err != nil {
		return nil, err
	}
	return cuda.Open(o)
})

// users counts the tests that hold the device, and remembers what was in use when there were none.
var users struct {
	sync.Mutex
	count int
	inUse int64
}

// Device returns the shared device. When the last of the tests that overlap in using it ends, that
// test fails if they left memory allocated.
func Device(tb testing.TB) *cuda.Device {
	tb.Helper()
	d, err := shared()
	if err != nil {
		tb.Fatal(err)
	}
	users.Lock()
	defer users.Unlock()
	if users.count++; users.count == 1 {
		users.inUse = d.Memory().InUse()
	}
	tb.Cleanup(func() {
		users.Lock()
		defer users.Unlock()
		if users.count--; users.count == 0 && d.Memory().InUse() > users.inUse {
			tb.Errorf("leaked %d bytes of device memory", d.Memory().InUse()-users.inUse)
		}
	})
	return d
}

// ColdStream returns a stream of a device of its own, which has compiled nothing and must be left without memory in use.
func ColdStream(tb testing.TB) *cuda.Stream {
	tb.Helper()
	o := Options(tb)
	o.CacheDir = filepath.Join(tb.TempDir(), "kernels")
	d, err := cuda.Open(o)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if inUse, err := d.Memory().InUse(), d.Close(); inUse != 0 || err != nil {
			tb.Errorf("close a device with %d bytes in use: %v", inUse, err)
		}
	})
	s, err := d.NewStream()
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// Stream returns a new stream of the shared device, which is closed when the test ends.
func Stream(tb testing.TB) *cuda.Stream {
	tb.Helper()
	s, err := Device(tb).NewStream()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Close(); err != nil {
			tb.Errorf("close the stream: %v", err)
		}
	})
	return s
}
