package sorting

import (
	"encoding/binary"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
)

// Cut is a step in merging sorted runs. Their first sizes[i] rows were put end to end, and order sorts
// those. It returns how many rows of each are sure to come before all that more[i] says are still to come.
func Cut(s *cuda.Stream, order *column.Column, sizes []int, more []bool) ([]int, error) {
	var ends []byte
	var all []uint64
	end := uint64(0)
	for i, size := range sizes {
		end, all = end+uint64(size), append(all, uint64(size))
		word := 2 * end
		if more[i] {
			word++
		}
		ends = binary.LittleEndian.AppendUint64(ends, word)
	}
	buffer, err := column.UploadBuffer(s, ends)
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	places, err := Inverse(s, order)
	if err != nil {
		return nil, err
	}
	defer places.Release()
	reply, err := s.Reply(len(sizes))
	if err != nil {
		return nil, err
	}
	reply.Guess(all...)
	if err := kernels.Launch(s, kernels.New("SortCut").With(places.Data(), buffer, len(sizes), reply.Ptr()), kernels.PerThread(len(sizes))); err != nil {
		return nil, err
	}
	words, err := reply.Wait()
	taken := make([]int, len(words))
	for i, word := range words {
		taken[i] = int(word)
	}
	return taken, err
}
