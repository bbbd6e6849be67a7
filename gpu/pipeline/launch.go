package pipeline

import (
	"slices"
	"strconv"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// sink is the text that a kind of kernel puts around the code for a batch.
type sink struct {
	name string
	// open begins a function in which rows holds a batch's positions, and close
	// ends it. live says whether row j of the batch exists.
	open, live, close string
	// finish runs after the last phase, on a whole warp, unless it has no live row.
	finish string
}

// job is the sink of a kernel that walks a source. before and after run once on
// every thread, around all its batches. The code in between sees the RowBatch batch.
func (p *program) job(name string, source rows.Source, before, finish, after string) sink {
	return sink{
		name: name, live: "batch.live(j)", finish: finish, close: "    });\n" + after + "  }\n",
		open: "  WF_FN void run() const {\n" + before + "    for_each_batch<ROWS>(" + p.member("source", source.Term) +
			", [&](const RowBatch<ROWS>& batch) {\n    const auto& rows = batch.rows;\n",
	}
}

// term completes the struct. Its last member, which the caller adds, is the
// address of the error word.
func (p *program) term(k sink) (kernels.Term, error) {
	p.endPhase(k.finish)
	p.phases.add("    } while (false);\n    errors.report(error_word);\n", k.close)
	return p.complete(k.name, "LANE_ROWS<"+strconv.Itoa(p.laneRows())+">", "  u64* error_word;\n\n", k.open, `    fn::Errors errors;
    bool live[ROWS];
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) live[j] = `, k.live, ";\n    do {\n")
}

// complete returns the struct with the members so far, the literals, the given text, and then the phases.
func (p *program) complete(name, rows string, open ...string) (kernels.Term, error) {
	const spareWords = 4 // For the members that callers add.
	if p.err == nil {
		p.err = p.declareLiterals()
	}
	headers := make([]string, 0, 16)
	for header := range p.headers {
		headers = append(headers, header)
	}
	slices.Sort(headers)
	source := &p.body // It is empty between phases.
	for _, header := range headers {
		source.add(`#include "`, header, "\"\n")
	}
	source.add(p.sources, "struct ", name, " {\n  static constexpr int ROWS = ", rows, ";\n")
	*source = append(*source, p.members...)
	source.add(open...)
	*source = append(*source, p.phases...)
	source.add("};\n")
	return kernels.Term{Type: name, Words: append(make([]uint64, 0, len(p.words)+spareWords), p.words...), Source: string(*source)}, p.err
}

// launch completes the kernel and queues it.
func (p *program) launch(k sink, shape kernels.Shape) (verdict, error) {
	job, err := p.term(k)
	if err != nil || shape.Blocks == 0 {
		return verdict{}, err
	}
	return p.start(job, shape)
}

// start queues the kernel that term has completed.
func (p *program) start(job kernels.Term, shape kernels.Shape) (verdict, error) {
	outcome, word, err := p.verdict()
	if err != nil {
		return verdict{}, err
	}
	return outcome, kernels.Launch(p.stream, job.With(word), shape)
}

// site is a part of a kernel that can fail on a row, such as a call.
type site interface{ Err(fault expr.Fault) error }

// verdict is the error word of a kernel.
type verdict struct {
	reply *cuda.Reply // Nil if the kernel cannot fail.
	sites []site
}

// verdict makes the error word.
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

// resident is the launch of a job whose blocks each end in atomics.
func resident(tiling rows.Tiling) kernels.Shape {
	shape := tiling.Shape()
	shape.Resident = true
	return shape
}

// ask runs a job whose last members are the stream's counters and a reply, and returns the reply.
// guess has a likely value for each word of it.
func ask(s *cuda.Stream, job kernels.Term, shape kernels.Shape, guess ...uint64) ([]uint64, error) {
	reply, err := s.Reply(len(guess))
	if err != nil {
		return nil, err
	}
	reply.Guess(guess...)
	if err := kernels.Launch(s, job.With(s.Counters(), reply.Ptr()), shape); err != nil {
		return nil, err
	}
	return reply.Wait()
}
