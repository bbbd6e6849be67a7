package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"strconv"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// Format is the version of the directory's layout, which docs/storage.md states.
const Format = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(content []byte) uint32 { return crc32.Checksum(content, castagnoli) }

// sealed matches the start of a small file in any format, present or future.
var sealed = regexp.MustCompile(`^([0-9a-f]{8}) warpflight format ([1-9][0-9]{0,8})\n`)

// seal returns the content of a small file: a checksum of all that follows it, the format, and value as JSON.
func seal(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	body = fmt.Appendf(nil, " warpflight format %d\n%s\n", Format, body)
	return fmt.Appendf(nil, "%08x%s", checksum(body), body), err
}

// unseal is the reverse of seal.
func unseal(content []byte, value any) error {
	line := sealed.FindSubmatch(content)
	if line == nil {
		return errors.New("its first line is not that of a Warpflight file")
	}
	if fmt.Sprintf("%08x", checksum(content[len(line[1]):])) != string(line[1]) {
		return errChecksum
	}
	if format := string(line[2]); format != strconv.Itoa(Format) {
		return fmt.Errorf("%w: it has format %s, and this release reads format %d; run a newer Warpflight", ErrNewerFormat, format, Format)
	}
	decoder := json.NewDecoder(bytes.NewReader(content[len(line[0]):]))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

var errChecksum = errors.New("a checksum does not match")

// manifest is one version of one table.
type manifest struct {
	Name   string          `json:"name"`
	Schema []byte          `json:"schema"`
	Chunks []manifestChunk `json:"chunks"`
}

type manifestChunk struct {
	fileInfo
	First int64 `json:"first_row"`
	Rows  int64 `json:"rows"`
}

// fileInfo names a data file, and anchors its checksums.
type fileInfo struct {
	Name          string `json:"file"`
	Bytes         int64  `json:"bytes"`
	IndexBytes    int64  `json:"index_bytes"`
	IndexChecksum uint32 `json:"index_checksum"`
}

func encodeManifest(t Table) ([]byte, error) {
	schema, err := arrowio.EncodeSchema(t.Schema)
	if err != nil {
		return nil, err
	}
	m := manifest{Name: t.Name, Schema: schema, Chunks: make([]manifestChunk, len(t.Segments))}
	for i, s := range t.Segments {
		m.Chunks[i] = manifestChunk{s.File.info, s.First, s.Rows}
	}
	// What a restart would refuse must not be acknowledged.
	if _, err := m.check(); err != nil {
		return nil, err
	}
	return seal(m)
}

func decodeManifest(content []byte) (m manifest, schema types.Schema, err error) {
	if err = unseal(content, &m); err == nil {
		schema, err = m.check()
	}
	return m, schema, err
}

// check returns the schema of a manifest that makes sense.
func (m manifest) check() (types.Schema, error) {
	if m.Name == "" {
		return types.Schema{}, errors.New("the table has no name")
	}
	for i, c := range m.Chunks {
		if _, suffix := splitName(c.Name); suffix != dataSuffix || c.IndexBytes <= 0 || c.IndexBytes > c.Bytes ||
			c.Rows <= 0 || c.Rows > math.MaxInt32 || c.First < 0 || c.First > math.MaxInt64-c.Rows {
			return types.Schema{}, fmt.Errorf("chunk %d makes no sense", i)
		}
	}
	return arrowio.DecodeSchema(m.Schema)
}
