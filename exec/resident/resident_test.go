package resident_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/resident"
	"warpflight/exec/resident/residenttest"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	cellBytes = 16 << 10
	budget    = 64 * cellBytes
)

func stream(t *testing.T, device *cuda.Device) *cuda.Stream {
	t.Helper()
	s, err := device.NewStream()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// addCell returns a cell whose every byte is id.
func addCell(s *cuda.Stream, id byte) (*resident.Cell, error) {
	data, err := s.Alloc(cellBytes)
	if err != nil {
		return nil, err
	}
	c := column.New(column.Parts{Type: types.Of(types.Uint8), Len: cellBytes, Data: data})
	defer c.Release()
	if err := s.Fill(c.Data(), id, cellBytes); err != nil {
		return nil, err
	}
	return resident.Of(s.Device()).Add(c), nil
}

func addCells(t *testing.T, s *cuda.Stream, n int) []*resident.Cell {
	t.Helper()
	cells := make([]*resident.Cell, n)
	for i := range cells {
		var err error
		cells[i], err = addCell(s, byte(i))
		require.NoError(t, err)
		t.Cleanup(cells[i].Release)
	}
	require.NoError(t, s.Sync())
	return cells
}

// scan checks some cells in turn, with the next one on its way.
func scan(s *cuda.Stream, cells []*resident.Cell, from, to int) error {
	r := resident.NewReader(s)
	defer r.Close()
	current, ahead := resident.Transfer{}, r.Start([]resident.Want{{Cell: cells[from]}})
	defer current.Release()
	defer ahead.Release()
	for i := from; i < to; i++ {
		current.Release()
		if current, ahead = ahead, (resident.Transfer{}); i+1 < to {
			ahead = r.Start([]resident.Want{{Cell: cells[i+1]}})
		}
		if err := current.Wait(); err != nil {
			return err
		}
		var last [8]byte
		if err := s.Download(last[:], current.Wants[0].Data.Data()+cellBytes-8); err != nil {
			return err
		}
		if got := binary.LittleEndian.Uint64(last[:]); got != uint64(i)*0x0101010101010101 {
			return fmt.Errorf("cell %d holds %#x", i, got)
		}
	}
	return nil
}

// loadsOfScan returns how many cells a scan had to bring to the device.
func loadsOfScan(t *testing.T, s *cuda.Stream, cells []*resident.Cell, from, to int) int {
	t.Helper()
	before := resident.Of(s.Device()).Stats().Loads
	require.NoError(t, scan(s, cells, from, to))
	return int(resident.Of(s.Device()).Stats().Loads - before)
}

func TestARepeatedScanKeepsAPartAndEvictsNothing(t *testing.T) {
	s := stream(t, residenttest.Device(t, budget, 16*budget))
	cells, cache := addCells(t, s, 100), resident.Of(s.Device())
	for range 3 {
		loadsOfScan(t, s, cells, 0, 100)
	}
	evictions := cache.Stats().Evictions
	require.LessOrEqual(t, loadsOfScan(t, s, cells, 0, 100), 50)
	require.Equal(t, evictions, cache.Stats().Evictions)
	require.LessOrEqual(t, s.Device().Memory().Peak(), int64(budget))
}

func TestWhatIsUsedAgainDisplacesWhatIsNot(t *testing.T) {
	s := stream(t, residenttest.Device(t, budget, 2*budget))
	cells := addCells(t, s, 250)
	for _, from := range []int{0, 100, 200, 0} {
		loadsOfScan(t, s, cells, from, from+40)
		loadsOfScan(t, s, cells, from, from+40)
		require.Zero(t, loadsOfScan(t, s, cells, from, from+40))
	}
	for range 2 { // These fit the host and the device together.
		loadsOfScan(t, s, cells, 130, 210)
	}
	for _, cell := range cells[130:210] {
		device, host, _ := cell.Bytes()
		require.Positive(t, device+host)
	}
}

func TestAHeldColumnStaysAndTheErrorGivesTheSizes(t *testing.T) {
	s := stream(t, residenttest.Device(t, budget, budget))
	cells := addCells(t, s, 100)
	held, err := cells[0].Get(s)
	require.NoError(t, err)
	defer held.Release()

	_, err = s.Alloc(budget - cellBytes)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "1008 KiB wanted, with 16 KiB of 1.0 MiB in use; raise --device-memory")
	again, err := cells[0].Get(s)
	require.NoError(t, err)
	defer again.Release()
	require.Same(t, held, again)
	require.NoError(t, scan(s, cells, 0, 100))
}

func TestWithoutADiskNothingIsLost(t *testing.T) {
	device, err := cuda.Open(cudatest.Options(t))
	require.NoError(t, err)
	cache, err := resident.Attach(device, resident.Budgets{DeviceBytes: budget, ScratchDir: filepath.Join(t.TempDir(), "missing")})
	require.NoError(t, err)
	t.Cleanup(func() {
		cache.Close()
		require.NoError(t, device.Close())
	})
	s := stream(t, device)
	cells := addCells(t, s, 63)
	_, err = addCell(s, 63)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "missing")
	require.NoError(t, scan(s, cells, 0, 63))

	cells[62].SetRecoverable()
	cell, err := addCell(s, 63)
	require.NoError(t, err)
	cell.Release()
}

func TestReadersWhileCellsComeAndGo(t *testing.T) {
	device := residenttest.Device(t, budget, budget)
	cells := addCells(t, stream(t, device), 200)
	var group errgroup.Group
	for worker := range uint64(8) {
		s, rng := stream(t, device), rand.New(rand.NewPCG(worker, 0))
		group.Go(func() error {
			for range 60 {
				passing, err := addCell(s, 0)
				if err != nil {
					return err
				}
				from := rng.IntN(150)
				err = scan(s, cells, from, from+1+rng.IntN(50))
				if passing.Release(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.LessOrEqual(t, device.Memory().Peak(), int64(budget))
}
