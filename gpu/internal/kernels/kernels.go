// Package kernels turns a description of a job into a running kernel.
//
// A job is a C++ struct from the embedded headers, or a generated one, with a
// member "void run() const". Go describes it as a Term: the name of its type,
// which is the cache key, and its members as 64-bit words, which are the kernel's
// argument. Every member of such a struct is a word wide or is itself such a
// struct, and the compiler checks that both sides agree on the size.
package kernels

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// Term is a C++ value.
type Term struct {
	Type  string
	Words []uint64
	// Source declares, inside namespace wf, whatever Type names and the headers
	// lack. It may start with #include "name.cuh" lines, and never holds users' text.
	Source string
}

// New describes name<params...>. A param is a Term, a bool, an int or the name of
// a C++ type. The Terms are also the first members, in order.
func New(name string, params ...any) Term {
	return describe(make([]uint64, 0, 8), name, params) // New is inlined, so most words lie on the stack.
}

func describe(words []uint64, name string, params []any) Term {
	t := Term{Type: name, Words: words}
	if len(params) == 0 {
		return t
	}
	text := append(make([]byte, 0, 128), name...)
	separator := byte('<')
	for _, param := range params {
		text = append(text, separator)
		separator = ','
		switch p := param.(type) {
		case Term:
			text = append(text, p.Type...)
			t = t.add(p)
		case string:
			text = append(text, p...)
		case bool:
			text = strconv.AppendBool(text, p)
		case int:
			text = strconv.AppendInt(text, int64(p), 10)
		default:
			panic("kernels: bad template parameter for " + name)
		}
	}
	t.Type = string(append(text, '>'))
	return t
}

// With returns t with more members: Terms, addresses, buffers, integers or bools.
// The result may share t's words, so t itself is not extended again.
func (t Term) With(members ...any) Term {
	for _, member := range members {
		switch m := member.(type) {
		case Term:
			t = t.add(m)
		case cuda.Ptr:
			t.Words = append(t.Words, uint64(m))
		case *cuda.Buffer:
			t.Words = append(t.Words, uint64(m.Ptr()))
		case int:
			t.Words = append(t.Words, uint64(m))
		case int64:
			t.Words = append(t.Words, uint64(m))
		case uint64:
			t.Words = append(t.Words, m)
		case bool:
			t.Words = append(t.Words, 0)
			if m {
				t.Words[len(t.Words)-1] = 1
			}
		default:
			panic("kernels: bad member of " + t.Type)
		}
	}
	return t
}

func (t Term) add(member Term) Term {
	t.Words = append(t.Words, member.Words...)
	if !strings.Contains(t.Source, member.Source) {
		t.Source += member.Source
	}
	return t
}

// DefaultThreads is the size of a block unless a Shape says otherwise.
const DefaultThreads = 256

// Shape says how a job is spread over the device.
type Shape struct {
	// Blocks is the size of the grid. Nothing is launched if it is 0.
	Blocks int
	// Resident caps Blocks at what the device runs at once, for jobs whose blocks
	// are costly to start.
	Resident bool
	// Threads is the size of a block; 0 means DefaultThreads.
	Threads int
	// MinBlocks is how many blocks must fit a multiprocessor, which limits registers.
	MinBlocks   int
	SharedBytes int
}

// PerThread gives each of n items a thread, for a job that uses for_each_item.
func PerThread(n int) Shape { return Shape{Blocks: Ceil(n, DefaultThreads)} }

// Ceil divides, rounding up.
func Ceil(n, d int) int { return (n + d - 1) / d }

// Launch queues job on s, compiling it if it is new.
func Launch(s *cuda.Stream, job Term, shape Shape) error {
	if shape.Blocks == 0 {
		return nil
	}
	k, err := compile(s, job, shape)
	if err != nil {
		return err
	}
	if shape.Resident {
		shape.Blocks = min(shape.Blocks, k.Resident(shape.SharedBytes))
	}
	return s.Launch(k, shape.Blocks, shape.SharedBytes, job.Words)
}

// keys holds the memory in which cache keys, which are as long as a generated kernel, are put together.
var keys = sync.Pool{New: func() any { return new([]byte) }}

func compile(s *cuda.Stream, job Term, shape Shape) (*cuda.Kernel, error) {
	if len(job.Words) > cuda.MaxArgWords {
		return nil, fmt.Errorf("%w: too many columns or literals in one step: it takes %d arguments, and the limit is %d",
			types.ErrUnsupported, len(job.Words), cuda.MaxArgWords)
	}
	if shape.Threads == 0 {
		shape.Threads = DefaultThreads
	}
	key, _ := keys.Get().(*[]byte)
	defer keys.Put(key)
	*key = append(append(append((*key)[:0], byte(shape.Threads/32), byte(shape.MinBlocks)), job.Type...), job.Source...)
	return s.Kernel(unsafe.String(unsafe.SliceData(*key), len(*key)), func() cuda.Source {
		name, _, _ := strings.Cut(job.Type, "<")
		return cuda.Source{Name: "wf_" + name, Text: Text(job), Threads: shape.Threads, MinBlocks: shape.MinBlocks}
	})
}
