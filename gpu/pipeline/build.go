package pipeline

import (
	"encoding/binary"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// A call that builds a string of any length has no place in row code, which has
// no memory to give it. When a program meets one, a kernel of its own runs there
// and then, behind the same stages: once to measure and once to write. The program
// reads the strings, and their nulls and errors, by position.

// builtBytes is the size of an fn::Built.
const builtBytes = 16

// builtTexts are the strings that were built for a program and for the kernels that it started.
type builtTexts map[builtKey]builtText

type builtKey struct {
	node *node
	ends bool // Of a list: where its elements end, in place of their bytes.
}

// builtText has a count of bytes and then an fn::Built for each position, and those bytes.
type builtText struct{ places, bytes *cuda.Buffer }

func (b builtTexts) release() {
	for _, text := range b {
		text.places.Release()
		text.bytes.Release()
	}
	clear(b)
}

// builds reports whether any of the nodes depends on a built string.
func builds(nodes []*node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.builds })
}

// builtValue returns the C++ fn::Value of a call that builds. Rows only drop out, so an earlier phase's strings serve.
func (p *program) builtValue(key builtKey) string {
	if _, ok := p.built[key]; !ok && p.err == nil {
		p.err = p.build(key)
	}
	text := p.built[key]
	p.headers["fn_built.cuh"], p.raises = true, true
	p.bytes += builtBytes
	texts := p.member("built", kernels.New("fn::BuiltTexts").With(text.places.Ptr()+builtBytes, text.bytes))
	return p.line(texts + ".at(live[j], rows[j])")
}

func (p *program) build(key builtKey) error {
	s, n := p.stream, key.node
	places, err := s.Alloc(builtBytes * int64(p.passed.n+1))
	if err != nil {
		return err
	}
	p.built[key] = builtText{places: places}
	if err := s.Fill(places.Ptr(), 0, builtBytes); err != nil {
		return err
	}

	// The errors that it keeps name sites, so the two programs number them together.
	q := p.passed.programWith(s, p.source, p.built, p.sites)
	defer q.workspace.release()
	wanted := "live[j]"
	for _, g := range n.guards {
		wanted += " && " + fmt.Sprintf(g.holds, q.value(g.condition))
	}
	bytesAt := len(q.words) + 2
	sink := q.member("sink", kernels.New("fn::BuildSink").With(places.Ptr()+builtBytes, places, 0, key.ends))
	q.headers["fn_built.cuh"], q.mostRows = true, 1
	q.reads.add("    fn::Built own[ROWS];\n")
	fmt.Fprintf(&q.body, "      fn::Output out = %s.open(live[j], rows[j]);\n", sink)
	value := q.call(n)
	fmt.Fprintf(&q.body, "      own[j] = %s.measured(%s, out, %s);\n", sink, wanted, value)
	p.sites = q.sites
	job, err := q.term(q.job("Build", p.source, "", "    "+sink+".place(rows, live, own);\n", ""))
	if err != nil {
		return err
	}
	// The errors of the stages are left for p, which runs them again.
	job = job.With(places.Ptr() + builtBytes/2)
	shape := p.source.Tiling.Shape()
	if err := kernels.Launch(s, job, shape); err != nil {
		return err
	}
	var total [8]byte
	if err := s.Download(total[:], places.Ptr()); err != nil {
		return err
	}
	bytes, err := s.Alloc(int64(binary.LittleEndian.Uint64(total[:])))
	if err != nil {
		return err
	}
	p.built[key], job.Words[bytesAt] = builtText{places, bytes}, uint64(bytes.Ptr())
	return kernels.Launch(s, job, shape)
}

// guard is a condition without which nothing looks at a built string.
type guard struct {
	condition *node
	holds     string // Formats the condition's value as a C++ bool.
}

// guardArguments keeps a call that looks at only some of its arguments from building
// the others on every row, where they could be vast.
func (g *graph) guardArguments(function string, args []*node) []*node {
	if !slices.ContainsFunc(args, func(arg *node) bool { return arg.grows }) {
		return args
	}
	guarded := slices.Clone(args)
	for i, arg := range args {
		if !arg.grows {
			continue
		}
		var guards []guard
		for j, other := range args {
			switch {
			case function == "case" && j%2 == 0 && j < i:
				guards = append(guards, guard{guarded[j], fmt.Sprintf("fn::is<true>(%%s) == %t", j == i-1)})
			case function == "coalesce" && j < i:
				guards = append(guards, guard{guarded[j], "!%s.valid"})
			case (function == "and" || function == "or") && (j < i || !other.grows):
				guards = append(guards, guard{guarded[j], fmt.Sprintf("!fn::is<%t>(%%s)", function == "or")})
			}
		}
		if len(guards) > 0 {
			guarded[i] = g.under(guards, arg, map[*node]*node{})
		}
	}
	return guarded
}

// under returns a copy of n in which the calls that grow have more guards.
func (g *graph) under(guards []guard, n *node, copies map[*node]*node) *node {
	if !n.grows {
		return n
	}
	if copies[n] == nil {
		c := *n
		g.count++
		c.id, c.args, c.guards = g.count, slices.Clone(n.args), slices.Concat(n.guards, guards)
		for i, arg := range n.args {
			c.args[i] = g.under(guards, arg, copies)
		}
		copies[n] = &c
	}
	return copies[n]
}

// listParts returns two strings from which a built list is made: the bytes of its elements, and where they end.
func listParts(list *node) (parts [2]*node) {
	for i := range parts {
		parts[i] = &node{
			expr: expr.NewColumn(0, types.Field{Type: types.Of(types.String)}), nullable: list.nullable,
			read: func(p *program) string { return p.builtValue(builtKey{list, i == 1}) },
		}
	}
	return parts
}

// assembleList makes a column of type t from the columns of its listParts.
func assembleList(s *cuda.Stream, t types.DataType, texts, ends *column.Column) (*column.Column, error) {
	const offsetBytes = 4
	var size [offsetBytes]byte
	if err := s.Download(size[:], ends.Data()+cuda.Ptr(offsetBytes*ends.Len())); err != nil {
		return nil, err
	}
	count := int(binary.LittleEndian.Uint32(size[:])) / offsetBytes
	offsets, err := s.Alloc(offsetBytes * int64(count+1))
	if err != nil {
		return nil, err
	}
	elements := column.New(column.Parts{Type: t.Elem(), Len: count, Data: offsets, Bytes: texts.BytesBuffer().Retain()})
	starts, err := s.Alloc(offsetBytes * int64(ends.Len()+1))
	list := column.New(column.Parts{Type: t, Len: ends.Len(), Data: starts, Children: []*column.Column{elements}})
	defer list.Release()
	if err != nil {
		return nil, err
	}
	job := kernels.New("OffsetElements").With(ends.Len(), texts.Data(), ends.Data(), ends.Bytes(), starts, offsets)
	if err := kernels.Launch(s, job, kernels.PerThread(ends.Len()+1)); err != nil {
		return nil, err
	}
	return list.WithValidity(texts.ValidityBuffer().Retain(), texts.KnownNullCount()), nil
}
