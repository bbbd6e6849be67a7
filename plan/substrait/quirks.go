package substrait

import (
	"math"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// quirks are the ways in which a plan means something other than today's
// specification says.
type quirks uint32

const (
	// A project without an emit returns only its expressions.
	projectReplaces quirks = 1 << iota
	// A fetch without a count returns no rows.
	absentCountIsZero
	// Undeclared type variations mark unsigned integers, timestamp units,
	// dictionaries and Arrow's other layouts.
	arrowVariations
	// least and greatest pass over nulls.
	extremesSkipNulls
	// A string literal beside a date or a timestamp stands for one.
	timesAsText
	// The mark of a join is false where the specification makes it null.
	marksNeverNull
	// A key that is in several grouping sets may be listed for each.
	repeatsGroupingKeys
	// Every insert asks for its modified records, where SQL returns their number.
	writesCountRows
	// concat passes over nulls.
	concatSkipsNulls
	// A substring that starts below 1 starts left of the string.
	substringsStartLeft
	// regexp_replace replaces only the first match.
	replacesFirstMatch
	// The remainder of a division by zero is null.
	zeroModulusIsNull
	// logb has its base last, as the specification defines it, or none for 10.
	baseIsLast
	// References into structs and lists are calls of accessors.
	callsAccessors
	// The offset of lag and lead may be cast to the type of the value.
	castsOffsets
	// A cast to an integer drops the fraction.
	castsTruncate
)

// knownQuirks is the one place that knows producers. A row holds for plans of
// Substrait 0.1 to 0.lastMinor whose producer's name starts with its own.
var knownQuirks = []struct {
	producer  string
	lastMinor uint32
	quirks    quirks
}{
	{"", 62, absentCountIsZero},
	{"duckdb", 53, projectReplaces | zeroModulusIsNull},
	{"duckdb", math.MaxUint32, extremesSkipNulls | concatSkipsNulls | replacesFirstMatch},
	{"ibis", math.MaxUint32, timesAsText | baseIsLast},
	{"datafusion", 51, projectReplaces},
	{"datafusion", math.MaxUint32, arrowVariations | extremesSkipNulls | marksNeverNull | repeatsGroupingKeys},
	{"datafusion", math.MaxUint32, concatSkipsNulls | substringsStartLeft | replacesFirstMatch | baseIsLast | callsAccessors | castsTruncate},
	{"isthmus", math.MaxUint32, writesCountRows | substringsStartLeft | castsOffsets},
	{"substrait-java", math.MaxUint32, writesCountRows},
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

// habits are the ways of counting a relation's columns that a plan's version
// does not settle: Isthmus and substrait-python may not name themselves. A plan
// is read with the likely ones, and with others only if that makes it invalid.
type habits uint8

const (
	// Several grouping sets without an emit have no column that numbers them.
	noSetIndex habits = 1 << iota
	// A mark join counts the columns of both sides, though it returns only one's.
	wideMarks
	// Grouping sets without an emit have a column between the keys and the
	// measures, with a bit for each key that the set lacks.
	groupingMask

	allHabits = noSetIndex | wideMarks | groupingMask
)

// absentColumn is the name of a column that only wideMarks counts.
const absentColumn = "\x00absent"

func likelyHabits(version *pb.Version) habits {
	producer := strings.ToLower(version.GetProducer())
	is := func(name string) bool { return strings.HasPrefix(producer, name) }
	const firstWithMask = 57
	switch {
	case is("datafusion") && (version.GetMajorNumber() > 0 || version.GetMinorNumber() >= firstWithMask):
		return noSetIndex | groupingMask
	case producer == "", is("datafusion"), is("isthmus"), is("substrait-"):
		return noSetIndex
	}
	return 0
}

func (l *lowerer) hasHabit(h habits) bool {
	l.tested |= h
	return l.reading&h != 0
}

// adapt makes a scalar call mean what its producer meant, and returns the name of the function.
func (q quirks) adapt(c *callParts) (string, error) {
	byDefault := func(option, value string) {
		if !slices.ContainsFunc(c.options, func(o expr.Option) bool { return strings.EqualFold(o.Name, option) }) {
			c.options = append(c.options, expr.Option{Name: option, Values: []string{value}})
		}
	}
	name := c.function.Name
	switch {
	case q.has(extremesSkipNulls) && (name == "least" || name == "greatest"):
		name += "_skip_null"
	case q.has(concatSkipsNulls) && c.declared == "concat":
		byDefault("null_handling", "IGNORE_NULLS")
	case q.has(substringsStartLeft) && name == "substring":
		byDefault("negative_start", "LEFT_OF_BEGINNING")
	case q.has(baseIsLast) && name == "logb":
		name = "log"
		slices.Reverse(c.args)
	case q.has(zeroModulusIsNull) && name == "modulus":
		byDefault("on_domain_error", "NULL")
	case q.has(replacesFirstMatch) && c.declared == "regexp_replace" && len(c.args) == 3:
		noFlags, err := expr.NewString("")
		c.args = append(c.args, noFlags)
		return name, err
	}
	if q.has(timesAsText) {
		return name, parseTimes(c.args)
	}
	return name, nil
}

// parseTimes casts the string literals among args to the type of a timestamp among them.
func parseTimes(args []expr.Expr) (err error) {
	time := slices.IndexFunc(args, func(e expr.Expr) bool { return e.Type().IsTimestamp() })
	for i, arg := range args {
		if _, ok := arg.(*expr.Literal); ok && time >= 0 && arg.Type().ID == types.String && err == nil {
			args[i], err = expr.NewCast(arg, args[time].Type(), expr.CastError)
		}
	}
	return err
}
