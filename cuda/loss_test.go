package cuda_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
)

func TestALostDeviceFailsItsWaits(t *testing.T) {
	for _, kind := range []cuda.Kind{cuda.CPU, cuda.Simulated} {
		t.Run(kind.String(), func(t *testing.T) {
			d, err := cuda.Open(cuda.Options{Kind: kind})
			require.NoError(t, err)
			defer d.Close()
			lose, err := d.Losable()
			require.NoError(t, err)
			s, err := d.NewStream()
			require.NoError(t, err)
			require.NoError(t, s.Sync())
			reply, err := s.Reply(1)
			require.NoError(t, err)

			lose()
			require.ErrorIs(t, s.Sync(), cuda.ErrDeviceLost)
			_, err = reply.Wait()
			require.ErrorIs(t, err, cuda.ErrDeviceLost)
			require.ErrorIs(t, s.Download(make([]byte, 8), s.Counters()), cuda.ErrDeviceLost)
		})
	}
}
