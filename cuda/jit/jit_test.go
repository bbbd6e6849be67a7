package jit_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda/jit"
)

// echo "compiles" source to its identity and the source.
type echo struct {
	identity string
	calls    atomic.Int32
}

func (e *echo) Identity() string { return e.identity }

func (e *echo) Compile(source string) ([]byte, error) {
	e.calls.Add(1)
	return []byte(e.identity + "|" + source), nil
}

func build(t *testing.T, dir string, compiler *echo, source string) string {
	t.Helper()
	cache, err := jit.Open(dir)
	require.NoError(t, err)
	binary, err := cache.Build(compiler, source)
	require.NoError(t, err)
	require.Equal(t, compiler.identity+"|"+source, string(binary.Image))
	return binary.Path
}

func TestCacheKeysOnCompilerAndSource(t *testing.T) {
	dir, a, ab := filepath.Join(t.TempDir(), "cache"), &echo{identity: "a"}, &echo{identity: "ab"}
	for range 2 {
		build(t, dir, a, "bc")
		build(t, dir, a, "c")
		build(t, dir, ab, "c")
	}
	require.EqualValues(t, 2, a.calls.Load())
	require.EqualValues(t, 1, ab.calls.Load())
}

func TestDamagedEntryIsRebuilt(t *testing.T) {
	dir, compiler := filepath.Join(t.TempDir(), "cache"), &echo{}
	other, err := os.ReadFile(build(t, dir, compiler, "other"))
	require.NoError(t, err)
	path := build(t, dir, compiler, "source")
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, damaged := range [][]byte{nil, good[:len(good)-1], append([]byte{^good[0]}, good[1:]...), other} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		build(t, dir, compiler, "source")
		repaired, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, good, repaired)
	}
}

func TestTrimRemovesOnlyTheOldestEntries(t *testing.T) {
	dir, compiler := filepath.Join(t.TempDir(), "cache"), &echo{}
	old, recent, foreign := build(t, dir, compiler, "1"), build(t, dir, compiler, "2"), filepath.Join(dir, "notes")
	require.NoError(t, os.WriteFile(foreign, make([]byte, 100), 0o600))
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Unix(1, 0)))
	cache, err := jit.Open(dir)
	require.NoError(t, err)
	cache.Trim(50)
	require.NoFileExists(t, old)
	require.FileExists(t, recent)
	require.FileExists(t, foreign)
}

func TestCacheMustBePrivate(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o777))
	_, err := jit.Open(dir)
	require.ErrorIs(t, err, os.ErrPermission)
}

func TestMemoBuildsEachKeyOnceAndKeysSideBySide(t *testing.T) {
	var memo jit.Memo[string]
	var builds atomic.Int32
	var g errgroup.Group
	meet := make(chan struct{})
	got := make([]string, 16)
	for i := range got {
		key := []string{"a", "b"}[i%2]
		g.Go(func() (err error) {
			got[i], err = memo.Get(key, func() (string, error) {
				builds.Add(1)
				select { // Neither build ends unless the other is running.
				case meet <- struct{}{}:
				case <-meet:
				}
				return key, nil
			})
			return err
		})
	}
	require.NoError(t, g.Wait())
	require.EqualValues(t, 2, builds.Load())
	for i, value := range got {
		require.Equal(t, []string{"a", "b"}[i%2], value)
	}
}

func TestMemoForgetsFailures(t *testing.T) {
	var memo jit.Memo[int]
	_, err := memo.Get("key", func() (int, error) { return 0, errors.ErrUnsupported })
	require.ErrorIs(t, err, errors.ErrUnsupported)
	value, err := memo.Get("key", func() (int, error) { return 7, nil })
	require.NoError(t, err)
	require.Equal(t, 7, value)
}
