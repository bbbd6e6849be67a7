package cuda_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
)

func TestTransfers(t *testing.T) {
	s := cudatest.Stream(t)
	// The largest goes round a GPU's ring of staging buffers more than once.
	for _, size := range []int{0, 1, 4097, 2 << 20, 2<<20 + 1, 37<<20 + 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			want := asBytes(randomWords(size/8 + 1))[:size]
			b, err := s.Alloc(int64(2*size + 1))
			require.NoError(t, err)
			defer b.Release()
			from, to := b.Ptr()+1, b.Ptr()+1+cuda.Ptr(size)

			scratch := slices.Clone(want)
			require.NoError(t, s.Upload(from, scratch))
			clear(scratch)
			require.NoError(t, s.Copy(to, from, int64(size)))
			require.NoError(t, s.Fill(to+cuda.Ptr(size/2), 7, int64(size/4)))
			copy(want[size/2:], bytes.Repeat([]byte{7}, size/4))
			require.NoError(t, s.Download(scratch, to))
			require.True(t, bytes.Equal(want, scratch))
		})
	}
}

func TestDownloadOfManyRanges(t *testing.T) {
	s, data := cudatest.Stream(t), asBytes(randomWords(1<<20))
	b, err := s.Alloc(int64(len(data)))
	require.NoError(t, err)
	defer b.Release()
	require.NoError(t, s.Upload(b.Ptr(), data))
	// On a GPU these share staging buffers, straddle them and nearly fill one.
	var ranges []cuda.Range
	for i, size := range []int{2<<20 - 1, 1, 0, 63, 5<<20 + 7, 64, 1 << 20, 3} {
		ranges = append(ranges, cuda.Range{Host: make([]byte, size), Device: b.Ptr() + cuda.Ptr(1001*i)})
	}
	require.NoError(t, s.DownloadAll(ranges...))
	for i, r := range ranges {
		require.True(t, bytes.HasPrefix(data[1001*i:], r.Host), "range %d", i)
	}
}

func TestConcurrentStreams(t *testing.T) {
	d := cudatest.Device(t)
	k := addKernel(t, d)
	work := func(id int) error {
		s, err := d.NewStream()
		if err != nil {
			return err
		}
		defer s.Close()
		words := slices.Repeat([]uint64{uint64(id)}, 300_000+id)
		b, err := s.Alloc(int64(len(words)) * 8)
		if err != nil {
			return err
		}
		defer b.Release()
		if err := s.Upload(b.Ptr(), asBytes(words)); err != nil {
			return err
		}
		if err := s.Launch(k, 7, 0, args(b.Ptr(), b.Ptr()+1000*8, 1000, 5)); err != nil {
			return err
		}
		got := make([]uint64, len(words))
		if err := s.Download(asBytes(got), b.Ptr()); err != nil {
			return err
		}
		copy(words[1000:], slices.Repeat([]uint64{uint64(id + 5)}, 1000))
		if !slices.Equal(words, got) {
			return fmt.Errorf("stream %d got the wrong words", id)
		}
		return nil
	}
	var g errgroup.Group
	for id := range 24 {
		g.Go(func() error { return work(id) })
	}
	require.NoError(t, g.Wait())
}

func TestRepliesOutliveTheMailbox(t *testing.T) {
	s := cudatest.Stream(t)
	k, in := addKernel(t, s.Device()), zeros(t, s, 1)
	const words = cuda.MaxReplyWords/3 - 1
	replies := make([]*cuda.Reply, 10)
	for i := range replies {
		var err error
		replies[i], err = s.Reply(words)
		require.NoError(t, err)
		require.NoError(t, s.Launch(k, 1, 0, args(in, replies[i].Ptr()+cuda.Ptr(8*i), 1, i+1)))
	}
	for i, reply := range slices.Backward(replies) {
		want := make([]uint64, words)
		want[i] = uint64(i + 1)
		got, err := reply.Wait()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestAReplyIsValidUntilItsWait(t *testing.T) {
	s := cudatest.Stream(t)
	k, in := addKernel(t, s.Device()), zeros(t, s, 1)
	early, err := s.Reply(2)
	require.NoError(t, err)
	for i := range 2 {
		for range 3 {
			other, err := s.Reply(cuda.MaxReplyWords / 2)
			require.NoError(t, err)
			require.NoError(t, s.Launch(k, 1, 0, args(in, other.Ptr(), 1, 99)))
			_, err = other.Wait()
			require.NoError(t, err)
		}
		require.NoError(t, s.Launch(k, 1, 0, args(in, early.Ptr()+cuda.Ptr(8*i), 1, i+1)))
	}
	got, err := early.Wait()
	require.NoError(t, err)
	require.Equal(t, []uint64{1, 2}, got)
}

func TestDiscardedRepliesAreUsedAgain(t *testing.T) {
	s := cudatest.Stream(t)
	k, in := addKernel(t, s.Device()), zeros(t, s, 1)
	first, err := s.Reply(cuda.MaxReplyWords)
	require.NoError(t, err)
	require.NoError(t, s.Launch(k, 1, 0, args(in, first.Ptr(), 1, 7)))
	first.Discard()
	require.NoError(t, s.Sync())
	second, err := s.Reply(1)
	require.NoError(t, err)
	require.Equal(t, first.Ptr(), second.Ptr())
	require.NoError(t, s.Close())
	got, err := second.Wait()
	require.NoError(t, err)
	require.Equal(t, []uint64{0}, got)
}

func TestLargestArguments(t *testing.T) {
	s := cudatest.Stream(t)
	k, err := s.Device().Kernel("largest", func() cuda.Source {
		return cuda.Source{Name: "largest", Threads: 1024, MinBlocks: 1, Text: `
struct Args { wf::u64* out; wf::u64 words[4094]; };
WF_KERNEL(Args, a) { for (int i = wf::thread_index(); i < 4094; i += wf::BLOCK) a.out[i] = a.words[i]; }`}
	})
	require.NoError(t, err)
	words := randomWords(cuda.MaxArgWords)
	out := zeros(t, s, len(words))
	words[0] = uint64(out)
	require.NoError(t, s.Launch(k, 1, 0, words))
	require.Equal(t, words[1:], download(t, s, out, len(words)-1))
}

func TestEventsOrderStreams(t *testing.T) {
	producer, consumer := cudatest.Stream(t), cudatest.Stream(t)
	const n = 100_000
	in, out := zeros(t, producer, n), zeros(t, producer, n)
	start, err := producer.Record()
	require.NoError(t, err)
	defer start.Close()
	require.NoError(t, producer.Launch(addKernel(t, producer.Device()), 1, 0, args(in, out, n, 9)))
	end, err := producer.Record()
	require.NoError(t, err)

	require.NoError(t, consumer.WaitFor(end))
	require.Equal(t, []uint64{9}, download(t, consumer, out+8*(n-1), 1))
	require.NoError(t, end.Sync())
	elapsed, err := end.Since(start)
	require.NoError(t, err)
	require.Positive(t, elapsed)
	end.Close()
	require.ErrorIs(t, end.Sync(), cuda.ErrClosed)
}

func TestTrace(t *testing.T) {
	s := cudatest.Stream(t)
	k, p := addKernel(t, s.Device()), zeros(t, s, 16)
	s.StartTrace()
	require.NoError(t, s.Fill(p, 1, 64))
	require.NoError(t, s.WithMemory(&cudatest.Memory{}).Launch(k, 2, 0, args(p, p+64, 8, 0)))
	download(t, s, p, 3)
	spans, err := s.StopTrace()
	require.NoError(t, err)
	for i := range spans {
		spans[i].Start, spans[i].Duration = 0, 0
	}
	require.Equal(t, []cuda.Span{{Name: "fill", Bytes: 64}, {Name: "add", Blocks: 2}, {Name: "download", Bytes: 24}}, spans)
}

func TestInvalidCalls(t *testing.T) {
	s := cudatest.Stream(t)
	k, p := addKernel(t, s.Device()), zeros(t, s, 1)
	_, negativeSize := s.Alloc(-1)
	_, longReply := s.Reply(cuda.MaxReplyWords + 1)
	for name, err := range map[string]error{
		"negative size":   negativeSize,
		"long reply":      longReply,
		"no address":      s.Copy(p, 0, 8),
		"negative fill":   s.Fill(p, 0, -1),
		"negative blocks": s.Launch(k, -1, 0, args(p, p, 0, 0)),
		"many blocks":     s.Launch(k, math.MaxInt32+1, 0, args(p, p, 0, 0)),
		"shared memory":   s.Launch(k, 1, s.Device().Info().MaxSharedBytes+1, args(p, p, 0, 0)),
		"many arguments":  s.Launch(k, 1, 0, make([]uint64, cuda.MaxArgWords+1)),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalidArgument, name)
	}
	require.NoError(t, s.Launch(k, 0, 0, nil))
}

func TestBuffersOutliveTheirStream(t *testing.T) {
	first := cudatest.Stream(t)
	p := upload(t, first, []uint64{42})
	require.NoError(t, first.Close())
	require.ErrorIs(t, first.Fill(p, 0, 8), cuda.ErrClosed)
	_, err := first.Alloc(1)
	require.ErrorIs(t, err, cuda.ErrClosed)
	require.Equal(t, []uint64{42}, download(t, cudatest.Stream(t), p, 1))
}

func BenchmarkLaunchAndWait(b *testing.B) {
	s := cudatest.Stream(b)
	k, in := addKernel(b, s.Device()), zeros(b, s, 1)
	b.ReportAllocs()
	for b.Loop() {
		reply, err := s.Reply(1)
		if err == nil {
			err = s.Launch(k, k.Resident(0), 0, args(in, reply.Ptr(), 1, 0))
		}
		if err != nil || s.Sync() != nil {
			b.Fatal(err)
		}
	}
}
