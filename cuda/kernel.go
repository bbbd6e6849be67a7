package cuda

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"warpflight/cuda/jit"
)

// MaxArgWords is the most 64-bit words that a kernel's parameter may have.
const MaxArgWords = 4095

const maxThreads = 1024

// Source is a kernel before compilation.
type Source struct {
	// Name is the entry symbol, which traces and profilers show.
	Name string
	// Text has one WF_KERNEL and includes nothing. The platform header is put before it.
	Text string
	// Threads is BLOCK, a multiple of 32. The CPU device ignores it.
	Threads int
	// MinBlocks, unless zero, limits registers so that this many blocks fit on a multiprocessor.
	MinBlocks int
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s Source) validate() error {
	if !identifier.MatchString(s.Name) {
		return fmt.Errorf("%w: the name is not an identifier", ErrInvalidArgument)
	}
	if s.Threads <= 0 || s.Threads > maxThreads || s.Threads%warpLanes != 0 || s.MinBlocks < 0 {
		return fmt.Errorf("%w: %d blocks of %d threads", ErrInvalidArgument, s.MinBlocks, s.Threads)
	}
	return nil
}

// program returns all that the compiler sees. Its messages count lines from the start of Text.
func (s Source) program(header string) string {
	bounds := strconv.Itoa(s.Threads)
	if s.MinBlocks > 0 {
		bounds += ", " + strconv.Itoa(s.MinBlocks)
	}
	return fmt.Sprintf("#define WF_ENTRY %s\n#define WF_THREADS %d\n#define WF_LAUNCH_BOUNDS %s\n%s#line 1 %q\n%s\n",
		s.Name, s.Threads, bounds, header, s.Name+".cu", s.Text)
}

// Kernel is a loaded kernel. It stays loaded while the device remembers it or anyone holds it.
type Kernel struct {
	device  *Device
	handle  uintptr
	key     string
	name    string
	threads int

	mu       sync.RWMutex
	resident map[int]int // By bytes of dynamic shared memory.
}

// Kernel returns the kernel that key stands for, calling source only if the device has not loaded it.
// Equal keys must mean equal source. Concurrent calls with one key compile once. The key is copied if it is kept.
func (d *Device) Kernel(key string, source func() Source) (*Kernel, error) {
	if d.closed.Load() {
		return nil, fmt.Errorf("device: %w", ErrClosed)
	}
	if d.rehearsal != nil {
		return d.rehearsal.kernel(d, key, source), nil
	}
	if k, ok := d.kernels.Get(key); ok {
		return k, nil
	}
	order := d.order(key, source(), true)
	defer order.Release()
	return order.Wait(context.Background())
}

// Kernel is Device.Kernel on behalf of the job that the stream serves, if any.
func (s *Stream) Kernel(key string, source func() Source) (*Kernel, error) {
	d, t := s.device, s.task
	if t == nil || d.rehearsal != nil {
		return d.Kernel(key, source)
	}
	if k, ok := d.kernels.Get(key); ok {
		return k, nil
	}
	started, src := time.Now(), source()
	defer func() { s.compileTime += time.Since(started) }()
	// What is on disk loads quickly, and a wrong guess would compile what no run needs.
	stored := d.cache.Has(d.target.compiler, src.program(d.target.header))
	order := d.order(key, src, true)
	defer order.Release()
	if !stored {
		t.rehearse(d)
	}
	ctx, cancel := d.limit(t.ctx, s.compileTime)
	defer cancel()
	return order.Wait(ctx)
}

// KernelCounts returns how many kernels are loaded, and how many compilations have started since Open.
func (d *Device) KernelCounts() (loaded int, compiled int64) {
	return d.kernels.Len(), d.cache.Compiles()
}

// CompileTime returns how long the job that the stream serves has waited for kernels to be compiled and loaded.
func (s *Stream) CompileTime() time.Duration { return s.compileTime }

// limit ends ctx when the rest of the time for compiling is spent.
func (d *Device) limit(ctx context.Context, spent time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d.compileLimit-spent, fmt.Errorf("%w: the limit is %s", ErrCompileLimit, d.compileLimit))
}

func (d *Device) order(key string, s Source, urgent bool) *jit.Order[*Kernel] {
	key = strings.Clone(key)
	return d.kernels.Order(key, urgent, func(ctx context.Context) (*Kernel, error) {
		ctx, cancel := d.limit(ctx, 0)
		defer cancel()
		handle, unload, err := d.load(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("kernel %s: %w", s.Name, err)
		}
		k := &Kernel{device: d, handle: handle, key: key, name: s.Name, threads: s.Threads, resident: map[int]int{}}
		runtime.AddCleanup(k, func(unload func()) { unload() }, unload)
		return k, nil
	})
}

func (d *Device) load(ctx context.Context, s Source) (handle uintptr, unload func(), err error) {
	if err := s.validate(); err != nil {
		return 0, nil, err
	}
	var builds errgroup.Group
	var binary jit.Binary
	builds.Go(func() (err error) {
		binary, err = d.cache.Build(ctx, d.target.compiler, s.program(d.target.header))
		return err
	})
	for _, t := range d.crossTargets {
		builds.Go(func() error {
			_, err := d.cache.Build(ctx, t.compiler, s.program(t.header))
			return err
		})
	}
	if err := builds.Wait(); err != nil {
		return 0, nil, err
	}
	return d.backend.Load(binary, s.Name)
}

// Name returns the kernel's entry symbol.
func (k *Kernel) Name() string { return k.name }

// Resident returns how many blocks the whole device runs at once, given their dynamic shared memory.
// It sizes grids, and is no promise that one block may wait for another. It is positive even if the
// kernel cannot run, so that Launch gets to say why.
func (k *Kernel) Resident(sharedBytes int) int {
	k.mu.RLock()
	blocks, ok := k.resident[sharedBytes]
	k.mu.RUnlock()
	if ok {
		return blocks
	}
	each, err := k.device.backend.Occupancy(k.handle, k.threads, sharedBytes)
	if err != nil || each == 0 {
		return 1
	}
	blocks = each * k.device.info.Multiprocessors
	k.mu.Lock()
	defer k.mu.Unlock()
	k.resident[sharedBytes] = blocks
	return blocks
}
