package substrait

import (
	"math"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
)

// quirks are the ways in which a plan means something other than today's
// specification says.
type quirks uint8

const (
	// A project without an emit returns only its expressions.
	projectReplaces quirks = 1 << iota
	// A fetch without a count returns no rows.
	absentCountIsZero
	// Undeclared type variations mark unsigned integers, timestamp units and
	// large or view layouts.
	arrowVariations
	// least and greatest pass over nulls.
	extremesSkipNulls
	// A string literal beside a date or a timestamp stands for one.
	timesAsText
)

// knownQuirks is the one place that knows producers. A row holds for plans of
// Substrait 0.1 to 0.lastMinor whose producer's name starts with its own.
var knownQuirks = []struct {
	producer  string
	lastMinor uint32
	quirks    quirks
}{
	{"", 62, absentCountIsZero},
	{"duckdb", 53, projectReplaces},
	{"duckdb", math.MaxUint32, extremesSkipNulls},
	{"ibis", math.MaxUint32, timesAsText},
	{"datafusion", 51, projectReplaces},
	{"datafusion", math.MaxUint32, arrowVariations | extremesSkipNulls},
}

// quirksOf takes a plan without a version for a current one.
func quirksOf(version *pb.Version) (all quirks) {
	if version.GetMajorNumber() > 0 || version.GetMinorNumber() == 0 {
		return 0
	}
	for _, row := range knownQuirks {
		if version.GetMinorNumber() <= row.lastMinor && strings.HasPrefix(strings.ToLower(version.GetProducer()), row.producer) {
			all |= row.quirks
		}
	}
	return all
}

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }
