package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"warpflight/cuda/jit"
)

// Kind is a kind of device.
type Kind int

const (
	// Auto is the GPU if the machine has one, and the CPU only if it has none. A GPU that cannot be used
	// is an error.
	Auto Kind = iota
	// CUDA is an NVIDIA GPU.
	CUDA
	// CPU runs blocks of one thread on all cores.
	CPU
	// Simulated is for tests. It runs whole blocks of 32-lane warps in a seeded random order, poisons
	// memory, and reports deadlocks, divergent collectives, misaligned loads and overruns as ErrKernel.
	Simulated
)

func (k Kind) String() string {
	switch k {
	case Auto:
		return "auto"
	case CUDA:
		return "cuda"
	case CPU:
		return "cpu"
	case Simulated:
		return "simulated"
	}
	return fmt.Sprintf("Kind(%d)", int(k))
}

// ParseKind accepts auto, cuda and cpu.
func ParseKind(name string) (Kind, error) {
	for _, k := range []Kind{Auto, CUDA, CPU} {
		if name == k.String() {
			return k, nil
		}
	}
	return Auto, fmt.Errorf("%w: device %q is not auto, cuda or cpu", ErrInvalidArgument, name)
}

const (
	// cacheBytes bounds the kernels on disk, and maxKernels those that a device keeps loaded.
	cacheBytes = 512 << 20
	maxKernels = 4096

	defaultCompileLimit = 5 * time.Minute
)

// Options chooses a device.
type Options struct {
	Kind Kind
	// Ordinal is the number of the GPU.
	Ordinal int
	// CacheDir holds compiled kernels, of which the 512 MiB that were used last are kept. The default is
	// warpflight/kernels in the user's cache directory.
	CacheDir string
	// CompileLimit is the longest that one kernel may compile, and that a job may wait for all of its kernels
	// (Stream.Serve). The default is 5 minutes.
	CompileLimit time.Duration
	// Seed decides the schedule of the simulated device.
	Seed uint64
	// CrossCompile lists GPU architectures, such as 90, for which every kernel must also compile with NVRTC.
	CrossCompile []int
}

// Info describes a device.
type Info struct {
	Kind Kind // Never Auto.
	Name string
	// Multiprocessors is the number of cores on the CPU.
	Multiprocessors int
	WarpSize        int
	MemoryBytes     int64
	// MaxSharedBytes is the most dynamic shared memory of a block with up to 4 KiB of WF_SHARED variables.
	MaxSharedBytes int
}

// Device owns memory, kernels and streams.
type Device struct {
	info    Info
	backend backend
	pool    Pool
	closed  atomic.Bool
	// checked is set on the simulated device, and rehearsal on one that does no work.
	checked   bool
	rehearsal *rehearsal

	target       target
	crossTargets []target
	cache        *jit.Cache
	kernels      *jit.Memo[*Kernel]
	compileLimit time.Duration

	mu           sync.Mutex
	queues, idle []*queue
}

// Open opens a device.
func Open(o Options) (*Device, error) {
	d, err := openKind(o)
	if err != nil {
		return nil, fmt.Errorf("open device %s: %w", o.Kind, err)
	}
	d.pool.device, d.pool.limit = d, d.info.MemoryBytes
	if err := d.prepareCompilers(o); err != nil {
		return nil, errors.Join(fmt.Errorf("open device %s: %w", o.Kind, err), d.Close())
	}
	return d, nil
}

func openKind(o Options) (*Device, error) {
	switch o.Kind {
	case Auto:
		d, err := openGPU(o.Ordinal)
		if errors.Is(err, ErrNoDevice) {
			return openCPU()
		}
		return d, err
	case CUDA:
		return openGPU(o.Ordinal)
	case CPU:
		return openCPU()
	case Simulated:
		return openSimulated(o.Seed)
	}
	return nil, ErrInvalidArgument
}

func (d *Device) prepareCompilers(o Options) (err error) {
	d.compileLimit = cmp.Or(o.CompileLimit, defaultCompileLimit)
	if d.kernels, err = jit.NewMemo[*Kernel](maxKernels, runtime.GOMAXPROCS(0)); err != nil {
		return err
	}
	for _, architecture := range o.CrossCompile {
		t, err := gpuTarget(architecture, 0)
		if err != nil {
			return err
		}
		d.crossTargets = append(d.crossTargets, t)
	}
	if o.CacheDir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("kernel cache: %w", err)
		}
		o.CacheDir = filepath.Join(base, "warpflight", "kernels")
	}
	d.cache, err = jit.Open(o.CacheDir, cacheBytes)
	return err
}

// Info describes the device.
func (d *Device) Info() Info { return d.info }

// Memory returns the resource that streams allocate from by default.
func (d *Device) Memory() *Pool { return &d.pool }

// FreeBytes returns the memory of the device that no process has taken. On the CPU that is all of it.
func (d *Device) FreeBytes() (int64, error) { return d.backend.FreeBytes() }

// Sync waits for the work that has been queued so far on every stream.
func (d *Device) Sync() error {
	if d.closed.Load() {
		return fmt.Errorf("device: %w", ErrClosed)
	}
	return d.backend.SyncAll()
}

// Close waits for the device and frees its streams and kernels. Release buffers first; no other call
// may be in progress.
func (d *Device) Close() error {
	if d.closed.Swap(true) {
		return nil
	}
	if d.kernels != nil {
		d.kernels.Close()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	var errs []error
	for _, q := range d.queues {
		errs = append(errs, q.destroy(d.backend))
	}
	return errors.Join(append(errs, d.backend.Close())...)
}
