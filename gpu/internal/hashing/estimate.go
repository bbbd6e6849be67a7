package hashing

import (
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// estimate is what a sample suggests about all the rows.
type estimate struct {
	// keys is the likely number of keys, leaving out a long tail of rare ones.
	keys int
	// unseen is the likely number of rows whose key is not in the sample, which bounds that tail.
	unseen int
	// repeats says that most rows have the key of the row before.
	repeats bool
}

func (q search) estimate(in subset) (estimate, error) {
	s := q.stream
	samples := min(Tuning.Samples, q.rows)
	slots, err := rows.Filled(s, int64(16*samples), 0)
	if err != nil {
		return estimate{}, err
	}
	defer slots.Release()
	reply, err := s.Reply(5)
	if err != nil {
		return estimate{}, err
	}
	job := kernels.New("SampleKeys", q.key.Term(tableSeed)).
		With(q.scan(in.only), samples, q.rows/samples, slots, s.Counters(), reply.Ptr())
	if err := kernels.Launch(s, job, kernels.PerThread(kernels.Ceil(samples, 2))); err != nil {
		return estimate{}, err
	}
	counts, err := reply.Wait()
	if err != nil {
		return estimate{}, err
	}
	taken, seen := int(counts[0]), int(counts[1])
	once, twice := seen-int(counts[2]), int(counts[2]-counts[3])
	if taken == 0 {
		return estimate{keys: in.count, unseen: in.count}, nil
	}
	// Chao's estimator, and Good and Turing's.
	return estimate{
		keys:    min(seen+once*(once-1)/(2*(twice+1)), in.count),
		unseen:  in.count * once / taken,
		repeats: 2*int(counts[4]) > taken && seen > 64,
	}, nil
}
