package jit_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/jit"
)

// echo "compiles" source to its identity and the source.
type echo struct {
	identity string
	calls    atomic.Int32
}

func (e *echo) Identity() string { return e.identity }

func (e *echo) Compile(_ context.Context, source string) ([]byte, error) {
	e.calls.Add(1)
	return []byte(e.identity + "|" + source), nil
}

func build(t *testing.T, dir string, compiler *echo, source string) string {
	t.Helper()
	cache, err := jit.Open(dir, 1<<20)
	require.NoError(t, err)
	binary, err := cache.Build(t.Context(), compiler, source)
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

func TestOpenRemovesOnlyTheEntriesUsedLongestAgo(t *testing.T) {
	dir, compiler := filepath.Join(t.TempDir(), "cache"), &echo{}
	old, recent, foreign := build(t, dir, compiler, "1"), build(t, dir, compiler, "2"), filepath.Join(dir, "notes")
	require.NoError(t, os.WriteFile(foreign, make([]byte, 100), 0o600))
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Unix(2, 0)))
	require.NoError(t, os.Chtimes(recent, time.Time{}, time.Unix(1, 0)))
	build(t, dir, compiler, "2")
	_, err := jit.Open(dir, 50)
	require.NoError(t, err)
	require.NoFileExists(t, old)
	require.FileExists(t, recent)
	require.FileExists(t, foreign)
}

func TestCacheMustBePrivate(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o777))
	_, err := jit.Open(dir, 1<<20)
	require.ErrorIs(t, err, os.ErrPermission)
}

func TestCacheStaysWithinItsLimit(t *testing.T) {
	const limit = 1000
	dir := filepath.Join(t.TempDir(), "cache")
	cache, err := jit.Open(dir, limit)
	require.NoError(t, err)
	for i := range 100 {
		binary, err := cache.Build(t.Context(), &echo{}, strconv.Itoa(i))
		require.NoError(t, err)
		require.FileExists(t, binary.Path)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		var size int64
		for _, entry := range entries {
			info, err := entry.Info()
			require.NoError(t, err)
			size += info.Size()
		}
		require.LessOrEqual(t, size, int64(limit))
	}
}

func TestRunKillsTheCompilerAndItsChildren(t *testing.T) {
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, errors.ErrUnsupported)
	defer cancel()
	// Run reads the output to its end, so it returns only when the child is gone too.
	_, err := jit.Run(ctx, exec.CommandContext(ctx, "sh", "-c", "sleep 3600 & wait"), "")
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
