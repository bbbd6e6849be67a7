// Package zone turns Go's time zone rules into tables for device code.
//
// A table is a sorted list of periods, each of 16 little-endian bytes: an int64 of
// seconds since the epoch at which it starts, an int32 of seconds ahead of UTC, and
// an int32 that is 1 during daylight saving. It covers the years to 2500. The rules
// of later years repeat those of 400 years before.
package zone

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // For machines without a database of their own.

	"warpflight/gpu/types"
)

var (
	// The zones of Go's lib/time/zoneinfo.zip. time.LoadLocation makes a path of a name, so it gets no other.
	//go:embed names.txt
	names string

	offsetPattern = regexp.MustCompile(`^[+-]([01]\d|2[0-3]):[0-5]\d$`)

	locations, tables sync.Map // By name.
)

// Table returns the table of an IANA zone, or of an offset such as +05:30.
func Table(name string) (string, error) {
	if table, ok := tables.Load(name); ok {
		return fmt.Sprint(table), nil
	}
	location, err := Locate(name)
	if err != nil {
		return "", err
	}
	table := periods(location)
	tables.Store(name, table)
	return table, nil
}

// Locate finds a zone by its IANA name or its offset.
func Locate(name string) (*time.Location, error) {
	if location, ok := locations.Load(name); ok {
		return location.(*time.Location), nil
	}
	location, err := load(name)
	if err != nil {
		return nil, fmt.Errorf("%w: unknown time zone %.200q", types.ErrInvalidArgument, name)
	}
	locations.Store(name, location)
	return location, nil
}

// Spell returns the IANA name that differs from name at most in case, or else name.
func Spell(name string) string {
	for known := range strings.FieldsSeq(names) {
		if strings.EqualFold(known, name) {
			return known
		}
	}
	return name
}

func load(name string) (*time.Location, error) {
	switch {
	case offsetPattern.MatchString(name):
		t, err := time.Parse("-07:00", name)
		_, offset := t.Zone()
		return time.FixedZone(name, offset), err
	case slices.Contains(strings.Fields(names), name):
		return time.LoadLocation(name)
	}
	return nil, types.ErrInvalidArgument
}

func periods(location *time.Location) string {
	var table []byte
	var previous uint64
	for t := time.Date(1, 1, 2, 0, 0, 0, 0, location); t.Year() <= 2500; {
		_, offset := t.Zone()
		rule := uint64(uint32(offset))
		if t.IsDST() {
			rule |= 1 << 32
		}
		if table == nil || rule != previous {
			table = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(table, uint64(t.Unix())), rule)
		}
		_, end := t.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(t) { // Go ends a leap year a day early where it works from a rule.
			end = t.Add(24 * time.Hour)
		}
		t, previous = end, rule
	}
	return string(table)
}
