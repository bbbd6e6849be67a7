// Package residenttest gives tests a device with budgets, and fails those that leak from them.
package residenttest

import (
	"testing"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/resident"
)

// Device returns a device of the test's own, of the kind that cudatest would give. When the test
// ends, nothing may be left on it, on the host or in the scratch file.
func Device(tb testing.TB, deviceBytes, hostBytes int64) *cuda.Device {
	tb.Helper()
	device, err := cuda.Open(cudatest.Options(tb))
	if err != nil {
		tb.Fatal(err)
	}
	cache, err := resident.Attach(device, resident.Budgets{DeviceBytes: deviceBytes, HostBytes: hostBytes, ScratchDir: tb.TempDir()})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if left, inUse := cache.Stats(), device.Memory().InUse(); inUse != 0 || left.DeviceBytes != 0 || left.HostBytes != 0 || left.DiskBytes != 0 {
			tb.Errorf("leaked %d bytes on the device, %d on the host and %d on disk", inUse, left.HostBytes, left.DiskBytes)
		}
		cache.Close()
		if err := device.Close(); err != nil {
			tb.Errorf("close the device: %v", err)
		}
	})
	return device
}
