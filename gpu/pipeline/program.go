package pipeline

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/types"
)

// program prints the stages of one kernel as a C++ struct: a line for each
// column that it reads and for each step of each distinct call. Its members
// are packed as they are declared, so the two cannot disagree.
type program struct {
	stream *cuda.Stream
	input  []*column.Column

	headers map[string]bool
	members strings.Builder
	words   []uint64
	reads   strings.Builder // Runs once for a batch.
	body    strings.Builder // Runs for each row j of the batch.
	names   map[*node]string
	serial  int

	literals literals
	sites    []*expr.Call // The calls that an error word can name, from 1.
	raises   bool

	// What a row costs, which decides how many a lane takes at once.
	bytes, steps int
	// err is the first failure. Printing goes on, and term returns it.
	err error
}

func newProgram(s *cuda.Stream, input []*column.Column) *program {
	return &program{
		stream: s, input: input, headers: map[string]bool{"fn_pipeline.cuh": true}, names: map[*node]string{},
	}
}

// release frees the literals. The kernel need only have been queued.
func (p *program) release() { p.literals.release() }

func (p *program) name(prefix string) string {
	p.serial++
	return prefix + strconv.Itoa(p.serial)
}

// member adds a member to the struct and returns its name.
func (p *program) member(prefix string, t kernels.Term) string {
	name := p.name(prefix)
	fmt.Fprintf(&p.members, "  %s %s;\n", t.Type, name)
	p.words = append(p.words, t.Words...)
	return name
}

// line adds a step to the row code and returns the name of its value.
func (p *program) line(code string) string {
	name := p.name("v")
	p.steps++
	fmt.Fprintf(&p.body, "      const auto %s = %s;\n", name, code)
	return name
}

// value returns a C++ fn::Value for n, after printing what it needs.
func (p *program) value(n *node) string {
	name, ok := p.names[n]
	if ok {
		return name
	}
	switch e := n.expr.(type) {
	case *expr.Literal:
		// Not shared, or the source would depend on which literals happen to be equal.
		return p.literal(e)
	case *expr.Column:
		name = p.read(p.input[e.Index()])
	case *expr.Call:
		name = p.call(e, n.args)
	}
	p.names[n] = name
	return name
}

func (p *program) read(c *column.Column) string {
	var view kernels.Term
	if expr.ValueType(c.Type()).IsNested() {
		bitmap, bit := c.Validity()
		view = kernels.New("fn::OpaqueView", bitmap != 0).With(bitmap, bit)
	} else {
		view = layout.View(c, layout.Values)
	}
	name := p.name("c")
	fmt.Fprintf(&p.reads, "    const auto %s = fn::read<%s>(%s, rows);\n", name, expr.DeviceType(c.Type()), p.member("view", view))
	p.bytes += registerBytes(c.Type())
	return name + "[j]"
}

// call prints each argument just before its first use, which keeps few values alive.
func (p *program) call(c *expr.Call, args []*node) (last string) {
	code := c.Code()
	if code.Header != "" {
		p.headers[code.Header] = true
	}
	p.sites, p.raises = append(p.sites, c), p.raises || code.Raises
	site, values := strconv.Itoa(len(p.sites)), make([]string, len(args))
	for _, step := range code.Steps {
		last = p.line(os.Expand(step, func(word string) string {
			switch word {
			case "last":
				return last
			case "site":
				return site
			case "scratch":
				name := p.name("scratch")
				fmt.Fprintf(&p.body, "      u8 %s[%d];\n", name, code.Scratch)
				return name
			}
			i, _ := strconv.Atoi(word)
			if values[i] == "" {
				values[i] = p.value(args[i])
			}
			return values[i]
		}))
	}
	return last
}

// registerBytes is the room that a value of type t takes in a lane.
func registerBytes(t types.DataType) int {
	if t = expr.ValueType(t); t.ID == types.String {
		return 16
	}
	return max(t.Width(), 4)
}

// laneRows is how many rows a lane takes at once: enough to keep memory busy,
// and few enough that they fit its registers and the unrolled code stays small.
func (p *program) laneRows() int {
	const mostRows, mostBytes, mostSteps = 8, 128, 128
	n := mostRows
	for n > 1 && (n*p.bytes > mostBytes || n*p.steps > mostSteps) {
		n /= 2
	}
	return n
}

// sink is the text that a kind of kernel puts around the row code.
type sink struct {
	name string
	// open begins a function in which rows holds a batch's input rows, and close
	// ends it. finish runs after the last row.
	open, finish, close string
}

// term completes the struct. Its last member, which the caller adds, is the
// address of the error word.
func (p *program) term(k sink) (kernels.Term, error) {
	if p.err == nil {
		p.err = p.declareLiterals()
	}
	var text strings.Builder
	for _, header := range slices.Sorted(maps.Keys(p.headers)) {
		fmt.Fprintf(&text, "#include %q\n", header)
	}
	fmt.Fprintf(&text, `struct %s {
  static constexpr int ROWS = LANE_ROWS<%d>;
%s  u64* error_word;

%s%s    fn::Errors errors;
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
%s    }
%s    errors.report(error_word);
%s};
`, k.name, p.laneRows(), &p.members, k.open, &p.reads, &p.body, k.finish, k.close)
	return kernels.Term{Type: k.name, Words: p.words, Source: text.String()}, p.err
}

// verdict is the error word of a kernel.
type verdict struct {
	reply *cuda.Reply // Nil if the kernel cannot fail.
	sites []*expr.Call
}

// verdict makes the error word. The kernel must be queued before the stream's next Sync or Reply.
func (p *program) verdict() (v verdict, word cuda.Ptr, err error) {
	if !p.raises {
		return v, 0, nil
	}
	if v.reply, err = p.stream.Reply(1); err != nil {
		return v, 0, err
	}
	v.sites = p.sites
	return v, v.reply.Ptr(), nil
}

// wait returns an error that some row ended in.
func (v verdict) wait() error {
	if v.reply == nil {
		return nil
	}
	words, err := v.reply.Wait()
	if err != nil || words[0] == 0 {
		return err
	}
	return v.sites[words[0]>>expr.FaultBits-1].Err(expr.Fault(words[0] % (1 << expr.FaultBits)))
}
