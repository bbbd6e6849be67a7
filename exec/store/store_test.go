package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
)

// Both columns hold a row's word.
var wordSchema = types.Schema{Fields: []types.Field{
	{Name: "plain", Type: types.Of(types.String)},
	{Name: "coded", Type: types.DictionaryOf(types.Int8, types.Of(types.String))},
}}

func batchOf(word string) arrow.Record {
	words, indices := array.NewStringBuilder(memory.DefaultAllocator), array.NewInt8Builder(memory.DefaultAllocator)
	words.Append(word)
	indices.Append(0)
	plain := words.NewArray()
	coded := array.NewDictionaryArray(wordSchema.Fields[1].Type.Arrow(), indices.NewArray(), plain)
	return array.NewRecord(wordSchema.Arrow(), []arrow.Array{plain, coded}, 1)
}

// state is the words of each table.
type state map[string][]string

// client writes as a catalog does.
type client struct {
	*Dir
	tables map[string]Table
}

func open(t testing.TB, fs FS) client {
	t.Helper()
	d, tables, err := Open(fs, zerolog.Nop())
	require.NoError(t, err)
	c := client{d, map[string]Table{}}
	for _, table := range tables {
		c.tables[table.Name] = table
	}
	return c
}

// put writes a batch for each word, after the first keep segments.
func (c client) put(name string, keep int, words ...string) error {
	w, err := c.Create(wordSchema)
	if err != nil {
		return err
	}
	defer w.Release()
	for _, word := range words {
		if err := w.Write(batchOf(word)); err != nil {
			return err
		}
	}
	file, err := w.Finish()
	if err != nil {
		return err
	}
	defer file.Release()
	segments := append(slices.Clone(c.tables[name].Segments[:keep]), Segment{file, 0, int64(len(words))})
	table := Table{Name: name, Schema: wordSchema, Segments: segments}
	if err = c.Commit(table); err == nil {
		c.tables[name] = table
	}
	return err
}

func (c client) drop(name string) error {
	err := c.Drop(name)
	if err == nil {
		delete(c.tables, name)
	}
	return err
}

func readWords(s Segment, column int) (words []string, err error) {
	r, err := s.File.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	batches, err := r.Column(column, s)
	for _, batch := range batches {
		words = append(words, batch.Column(0).ValueStr(0))
	}
	return words, err
}

func (c client) words(name string) (all []string, err error) {
	for _, s := range c.tables[name].Segments {
		plain, err := readWords(s, 0)
		coded, codedErr := readWords(s, 1)
		if err := errors.Join(err, codedErr); err != nil {
			return nil, err
		}
		if all = append(all, plain...); !slices.Equal(plain, coded) {
			return nil, fmt.Errorf("the columns hold %q and %q", plain, coded)
		}
	}
	return all, c.tables[name].Err
}

func (c client) state(t *testing.T) state {
	t.Helper()
	found := state{}
	for name := range c.tables {
		var err error
		found[name], err = c.words(name)
		require.NoError(t, err)
	}
	return found
}

func withSuffix(contents map[string][]byte, suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(contents)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

// restart returns the tables in some files, and checks that nothing else stays.
func restart(t *testing.T, contents map[string][]byte) state {
	t.Helper()
	fs := newMemoryFS(contents)
	c := open(t, fs)
	files := 1
	for _, table := range c.tables {
		files += 2 + len(table.Segments)
	}
	require.Len(t, fs.contents(), files)
	return c.state(t)
}

var history = []struct {
	write func(client) error
	after state
}{
	{func(c client) error { return c.put("a", 0, "1", "2") }, state{"a": {"1", "2"}}},
	{func(c client) error { return c.put("b", 0, "3") }, state{"a": {"1", "2"}, "b": {"3"}}},
	{func(c client) error { return c.put("a", 1, "4") }, state{"a": {"1", "2", "4"}, "b": {"3"}}},
	{func(c client) error { return c.put("a", 1, "5") }, state{"a": {"1", "2", "5"}, "b": {"3"}}},
	{func(c client) error { return c.put("b", 0, "6") }, state{"a": {"1", "2", "5"}, "b": {"6"}}},
	{func(c client) error { return c.drop("a") }, state{"b": {"6"}}},
	{func(c client) error { return c.put("a", 0, "7") }, state{"a": {"7"}, "b": {"6"}}},
}

func TestALossOfPowerLeavesTheOldVersionOrTheNew(t *testing.T) {
	fs, chance := newMemoryFS(nil), rand.New(rand.NewPCG(1, 2))
	var crashes []map[string][]byte
	crash := func(string) error {
		for range 12 {
			crashes = append(crashes, fs.afterCrash(func() bool { return chance.IntN(2) == 0 }))
		}
		return nil
	}
	fs.before = crash
	c, before := open(t, fs), state{}
	for _, step := range history {
		require.NoError(t, step.write(c))
		c.emptyTrash()
		for _, contents := range crashes {
			require.Contains(t, []state{before, step.after}, restart(t, contents))
		}
		crashes = nil
		require.NoError(t, crash("acknowledged"))
		for _, contents := range crashes {
			require.Equal(t, step.after, restart(t, contents))
		}
		before = step.after
	}
}

func TestEachFailureOfTheDiskLosesNothingAndCanBeRetried(t *testing.T) {
	for failing, left := 0, -1; left < 0; failing++ {
		fs := newMemoryFS(nil)
		c, before := open(t, fs), state{}
		left = failing
		fs.before = func(string) error {
			if left--; left == -1 {
				return syscall.ENOSPC
			}
			return nil
		}
		for _, step := range history {
			err := step.write(c)
			if c.emptyTrash(); err != nil {
				require.ErrorIs(t, err, syscall.ENOSPC)
				require.ErrorIs(t, err, ErrFull)
				require.Equal(t, before, c.state(t))
				possible := []state{before}
				if strings.Contains(err.Error(), "a restart may find it made") {
					possible = append(possible, step.after)
				}
				require.Contains(t, possible, restart(t, fs.contents()))
				require.Contains(t, possible, restart(t, fs.afterCrash(func() bool { return false })))
				require.NoError(t, step.write(c))
				c.emptyTrash()
			}
			require.Equal(t, step.after, restart(t, fs.afterCrash(func() bool { return false })))
			before = step.after
		}
	}
}

func TestAFailedSyncBesideTheWriterFailsTheWrite(t *testing.T) {
	fs := newMemoryFS(nil)
	c, failure := open(t, fs), error(syscall.EIO)
	fs.before = func(operation string) (err error) {
		if operation == "sync" {
			err, failure = failure, nil
		}
		return err
	}
	require.ErrorIs(t, c.put("t", 0, strings.Repeat("w", syncBytes/2), "last"), syscall.EIO)
}

func twoTables(t *testing.T) (contents map[string][]byte, hurt []string) {
	t.Helper()
	fs := newMemoryFS(nil)
	c := open(t, fs)
	require.NoError(t, c.put("hurt", 0, "1", "2"))
	hurt = slices.Concat(withSuffix(fs.contents(), dataSuffix), withSuffix(fs.contents(), manifestSuffix))
	require.NoError(t, c.put("fine", 0, "3"))
	return fs.contents(), hurt
}

func TestEveryByteIsUnderAChecksum(t *testing.T) {
	contents, hurt := twoTables(t)
	for name, whole := range contents {
		for at := range whole {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << (at % 8)
			for _, content := range [][]byte{flipped, whole[:at]} {
				fs := newMemoryFS(contents)
				fs.files[name].content = content
				c := open(t, fs)
				require.Len(t, fs.contents(), len(contents))
				if !slices.Contains(hurt, name) {
					if _, suffix := splitName(name); suffix == nameSuffix || name == FormatName {
						require.Equal(t, contents, fs.contents(), "it is written again")
					}
					words, err := c.words("hurt")
					require.NoError(t, err)
					require.Equal(t, []string{"1", "2"}, words)
					continue
				}
				_, err := c.words("hurt")
				require.ErrorIs(t, err, ErrDamaged, "byte %d of %s", at, name)
				require.ErrorContains(t, err, "data/"+name)
			}
		}
	}
}

func TestATableThatLostItsNameTooCanBeDropped(t *testing.T) {
	contents, hurt := twoTables(t)
	id, _ := splitName(hurt[1])
	contents[id+manifestSuffix], contents[id+nameSuffix] = nil, nil
	fs := newMemoryFS(contents)
	c := open(t, fs)
	require.ErrorIs(t, c.tables[id].Err, ErrDamaged)
	require.NoError(t, c.drop(id))
	c.Close()
	require.NotContains(t, fs.contents(), hurt[0])
	require.Equal(t, state{"fine": {"3"}}, restart(t, fs.contents()))
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	contents, hurt := twoTables(t)
	contents[newID()+draftSuffix] = nil
	body := " warpflight format 2\nanything"
	for _, name := range []string{FormatName, hurt[1]} {
		fs := newMemoryFS(contents)
		fs.files[name].content = fmt.Appendf(nil, "%08x%s", checksum([]byte(body)), body)
		fs.before = func(operation string) error { return errors.New("unwanted " + operation) }
		_, _, err := Open(fs, zerolog.Nop())
		require.ErrorIs(t, err, ErrNewerFormat)
		require.ErrorContains(t, err, "has format 2, and this release reads format 1")
	}
}

func TestOneColumnOfOneChunkIsReadAndVerifiedAlone(t *testing.T) {
	const size = 10_000
	fs := newMemoryFS(nil)
	c := open(t, fs)
	words := []string{strings.Repeat("a", size), strings.Repeat("b", size), strings.Repeat("b", size), strings.Repeat("c", size)}
	require.NoError(t, c.put("t", 0, words...))
	file := c.tables["t"].Segments[0].File
	stored := fs.files[file.info.Name].content
	stored[bytes.LastIndex(stored, []byte(words[2]))] = 'x' // The plain column of the third batch.
	for column, row := range []int64{3, 2} {
		fs.read = 0
		got, err := readWords(Segment{file, row, 1}, column)
		require.NoError(t, err)
		require.Equal(t, words[row:row+1], got)
		require.Less(t, fs.read, size*3/2)
	}
	_, err := readWords(Segment{file, 2, 1}, 0)
	require.ErrorIs(t, err, ErrDamaged)
	_, err = readWords(Segment{file, 3, 2}, 0)
	require.ErrorIs(t, err, ErrDamaged)
}

func TestAFileStaysWhileItIsHeld(t *testing.T) {
	fs := newMemoryFS(nil)
	c := open(t, fs)
	require.NoError(t, c.put("t", 0, "1"))
	held := c.tables["t"].Segments[0]
	held.File.Retain()
	require.NoError(t, c.drop("t"))
	c.emptyTrash()
	words, err := readWords(held, 0)
	require.NoError(t, err)
	require.Equal(t, []string{"1"}, words)
	held.File.Release()
	c.Close()
	require.Len(t, fs.contents(), 1)
}

// FuzzManifest gives the reader a manifest whose checksum is right, and one whose checksum need not be.
func FuzzManifest(f *testing.F) {
	fs := newMemoryFS(nil)
	require.NoError(f, open(f, fs).put("t", 0, "1", "2"))
	contents := fs.contents()
	name, data := withSuffix(contents, manifestSuffix)[0], withSuffix(contents, dataSuffix)[0]
	fixed := "wf-" + strings.Repeat("0", 32) + dataSuffix // Each fuzzing process makes its own files.
	contents[fixed] = contents[data]
	whole := bytes.ReplaceAll(contents[name], []byte(data), []byte(fixed))
	f.Add(whole[8:], true)
	f.Add(whole, false)
	f.Add(bytes.ReplaceAll(whole[8:], []byte(fixed), []byte("../"+fixed)), true)
	f.Fuzz(func(t *testing.T, content []byte, sum bool) {
		if sum {
			content = fmt.Appendf(nil, "%08x%s", checksum(content), content)
		}
		fs := newMemoryFS(contents)
		fs.files[name].content = content
		_, tables, err := Open(fs, zerolog.Nop())
		if err != nil {
			require.ErrorIs(t, err, ErrNewerFormat)
			return
		}
		require.Len(t, tables, 1)
		for _, s := range tables[0].Segments {
			require.Regexp(t, ours, s.File.info.Name)
			words, err := readWords(s, 1)
			if err != nil {
				require.ErrorIs(t, err, ErrDamaged)
			} else {
				require.Equal(t, []string{"1", "2"}[s.First:s.First+s.Rows], words)
			}
		}
	})
}
