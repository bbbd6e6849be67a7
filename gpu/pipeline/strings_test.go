package pipeline_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

var letters = []string{"a", "a", "a", "b", "b", "A", " ", "é", "É", "ⱥ", "Ⱥ", "😊", "%", "_", "`"}

// characters is those of s from begin to end, as far as it has them.
func characters(s string, begin, end int64) string {
	runes := []rune(s)
	end = min(max(end, 0), int64(len(runes)))
	return string(runes[min(max(begin, 0), end):end])
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

func positionOf(s string, index int) int64 {
	if index < 0 {
		return 0
	}
	return length(s[:index]) + 1
}

// likeOracle translates a pattern whose escape is a backtick.
func likeOracle(s, pattern string) bool {
	translated := regexp.MustCompile("(?s)`?.").ReplaceAllStringFunc(pattern, func(piece string) string {
		if wildcard, ok := map[string]string{"%": ".*", "_": "."}[piece]; ok {
			return wildcard
		}
		last, _ := utf8.DecodeLastRuneInString(piece)
		return regexp.QuoteMeta(string(last))
	})
	return regexp.MustCompile("(?s)^" + translated + "$").MatchString(s)
}

func TestPartsOfStrings(t *testing.T) {
	b := newBench(t, 1500)
	x, y, n, m := b.words(30, letters...), b.words(3, letters...), b.integers("int32", -9, 9), b.integers("int64", 0, 9)
	digits := b.cast(n.Expr, "string", expr.CastError) // A temporary.
	lower := strings.ToLower
	const anyCase = " case_sensitivity=CASE_INSENSITIVE"
	b.expect(
		claim{b.call("char_length", x.Expr), func(i int) any { return length(x.at[i]) }},
		claim{b.call("char_length", digits), func(i int) any { return len(strconv.Itoa(int(n.at[i]))) }},
		claim{b.call("contains", digits, b.string("-3")), func(i int) any { return n.at[i] == -3 }},
		claim{b.call("substring negative_start=LEFT_OF_BEGINNING", x.Expr, n.Expr, m.Expr), func(i int) any {
			return characters(x.at[i], n.at[i]-1, n.at[i]-1+m.at[i])
		}},
		claim{b.call("substring", x.Expr, n.Expr), func(i int) any {
			if n.at[i] < 0 {
				return characters(x.at[i], length(x.at[i])+n.at[i], math.MaxInt)
			}
			return characters(x.at[i], n.at[i]-1, math.MaxInt)
		}},
		claim{b.call("left", x.Expr, b.call("negate", m.Expr)), func(i int) any { return characters(x.at[i], 0, (length(x.at[i])-m.at[i])*min(m.at[i], 1)) }},
		claim{b.call("right", x.Expr, m.Expr), func(i int) any { return characters(x.at[i], length(x.at[i])-m.at[i], math.MaxInt) }},
		claim{b.call("trim", x.Expr, y.Expr), func(i int) any { return strings.Trim(x.at[i], y.at[i]) }},
		claim{b.call("rtrim", x.Expr), func(i int) any { return strings.TrimRight(x.at[i], " ") }},
		claim{b.call("starts_with", x.Expr, y.Expr), func(i int) any { return strings.HasPrefix(x.at[i], y.at[i]) }},
		claim{b.call("ends_with", x.Expr, y.Expr), func(i int) any { return strings.HasSuffix(x.at[i], y.at[i]) }},
		claim{b.call("ends_with"+anyCase, x.Expr, y.Expr), func(i int) any { return strings.HasSuffix(lower(x.at[i]), lower(y.at[i])) }},
		claim{b.call("strpos", x.Expr, y.Expr), func(i int) any { return positionOf(x.at[i], strings.Index(x.at[i], y.at[i])) }},
		claim{b.call("strpos"+anyCase, x.Expr, y.Expr), func(i int) any { return positionOf(lower(x.at[i]), strings.Index(lower(x.at[i]), lower(y.at[i]))) }},
		claim{b.call("count_substring", x.Expr, y.Expr), func(i int) any { return strings.Count(x.at[i], y.at[i]) * min(len(y.at[i]), 1) }},
		claim{b.call("split_part", x.Expr, b.string("a"), n.Expr), func(i int) any {
			fields, k := strings.Split(x.at[i], "a"), int(n.at[i])
			if k < 0 {
				k += len(fields) + 1
			}
			if k < 1 || k > len(fields) {
				return ""
			}
			return fields[k-1]
		}},
	)
}

func TestLike(t *testing.T) {
	b := newBench(t, 600)
	x, patterns := b.words(24, letters...), b.words(5, slices.Concat(letters, []string{"%", "%", "%", "%", "%", "_"})...)
	escape := b.string("`")
	b.expect(
		claim{b.call("like", x.Expr, patterns.Expr, escape), func(i int) any { return likeOracle(x.at[i], patterns.at[i]) }},
		claim{b.call("ilike", x.Expr, patterns.Expr, escape), func(i int) any { return likeOracle(strings.ToLower(x.at[i]), strings.ToLower(patterns.at[i])) }},
	)
	for range 40 {
		pattern := b.word(6, "%", "%", "%", "a", "a", "b", "é", "`%", "`_") + gputest.Pick(b.rng, "", "%", "%", "`")
		b.expect(claim{b.call("like", x.Expr, b.string(pattern), escape), func(i int) any { return likeOracle(x.at[i], pattern) }})
	}
}

func TestBuiltStrings(t *testing.T) {
	b := newBench(t, 700)
	x, y, n := b.words(12, letters...), b.words(2, letters...), b.integers("int32", -2, 20)
	anything := draw(b, typeNamed("string"), func() string {
		r := gputest.Pick(b.rng, unicode.CaseRanges...)
		return string([]rune{rune(r.Lo) - 1, rune(r.Lo), rune(r.Lo) + 1, rune(r.Hi), rune(r.Hi) + 1})
	})
	padding := func(i int) string { return characters(strings.Repeat(y.at[i], 20), 0, n.at[i]-length(x.at[i])) }
	b.expect(
		claim{b.call("upper", anything.Expr), func(i int) any { return strings.ToUpper(anything.at[i]) }},
		claim{b.call("lower", anything.Expr), func(i int) any { return strings.ToLower(anything.at[i]) }},
		claim{b.call("lpad", x.Expr, n.Expr, y.Expr), func(i int) any { return padding(i) + characters(x.at[i], 0, n.at[i]) }},
		claim{b.call("initcap", x.Expr), func(i int) any {
			return regexp.MustCompile(`\pL+`).ReplaceAllStringFunc(x.at[i], func(word string) string {
				return strings.ToTitle(characters(word, 0, 1)) + strings.ToLower(characters(word, 1, math.MaxInt))
			})
		}},
		claim{b.call("string_split", b.call("concat", x.Expr, b.cast(n.Expr, "string", expr.CastError)), b.string("a")), func(i int) any {
			return list(strings.Split(x.at[i]+strconv.Itoa(int(n.at[i])), "a"))
		}},
		claim{b.call("char_length", b.call("replace", x.Expr, b.string("aa"), y.Expr)), func(i int) any {
			return length(strings.ReplaceAll(x.at[i], "aa", y.at[i]))
		}},
	)
}

func TestOtherBuiltStrings(t *testing.T) {
	b := newBench(t, 1)
	for want, e := range map[string]expr.Expr{
		"The End Of an Éra": b.call("title", b.string("the END of AN éra")),
		"**é*":              b.call("center padding=LEFT", b.string("é"), expr.Int32(4), b.string("*")),
		"aXd":               b.call("replace_slice", b.string("aébd"), expr.Int64(2), expr.Int64(2), b.string("X")),
		"Ab é":              b.call("swapcase", b.string("aB É")),
	} {
		b.expect(claim{e, func(int) any { return want }})
	}
}

// Each row that is left out would need 2 GB, so this passes only if none is built.
func TestStringsAreBuiltOnlyWhereUsed(t *testing.T) {
	const rows, vast = 3000, 1 << 30
	b := newBench(t, rows)
	counts, want := gputest.Values{Type: typeNamed("int64")}, []any{}
	for i := range rows {
		if counts.Rows = append(counts.Rows, int64(vast-1)); i%100 == 0 {
			counts.Rows[i], want = int64(i/100), append(want, strings.Repeat("ab", i/100))
		}
	}
	n := b.add(counts)
	small, repeated := b.call("lt", n, expr.Int64(100)), b.call("repeat", b.string("ab"), n)
	filter := b.call("and", b.call("not_equal", repeated, b.string("x")), small)
	got, err := b.run(pipeline.Pipeline{Filter: filter, Outputs: []expr.Expr{repeated}}, b.upload(counts), rows)
	require.NoError(t, err)
	require.Equal(t, want, got[0].Rows)

	chosen := pipeline.Pipeline{Outputs: []expr.Expr{b.call("case", small, repeated, expr.Null(types.DataType{}))}}
	got, err = b.run(chosen, b.upload(counts), rows)
	require.NoError(t, err)
	require.Equal(t, want, slices.DeleteFunc(got[0].Rows, func(v any) bool { return v == nil }))

	_, err = b.run(pipeline.Pipeline{Outputs: []expr.Expr{repeated}}, b.upload(gputest.Col(counts.Type, vast, 1, math.MaxInt64)), 3)
	require.ErrorIs(t, err, types.ErrOverflow)
	require.ErrorContains(t, err, "repeat")
}

func TestGroupsOfBuiltStrings(t *testing.T) {
	b := newBench(t, 2000)
	x := b.words(2, "a", "A", "é", "É", " a key too long for a word ")
	want := map[any]int64{}
	for _, v := range b.inputs[0].Rows {
		if s, ok := v.(string); ok && !strings.HasSuffix(strings.ToUpper(s), "É") {
			want[strings.ToUpper(s)]++
		}
	}
	upper := b.call("upper", x.Expr)
	count, err := expr.NewAggregate(expr.Count, nil)
	require.NoError(t, err)
	groups, err := pipeline.NewAggregator(b.s, []expr.Expr{upper}, []*expr.Aggregate{count})
	require.NoError(t, err)
	defer groups.Release()
	kept := b.call("not", b.call("ends_with", upper, b.string("É")))
	require.NoError(t, groups.Add(t.Context(), pipeline.From(b.upload(b.inputs...), b.rows).Filter(kept)))
	result, err := groups.Result(t.Context())
	require.NoError(t, err)
	table, _, err := result[0].Materialize(t.Context(), b.s)
	require.NoError(t, err)
	defer table.Release()
	got, columns := map[any]int64{}, gputest.ReadTable(t, b.s, table)
	for i, key := range columns[0].Rows {
		got[key] += as[int64](columns[1].Rows[i])
	}
	require.Equal(t, want, got)
}

func TestResidualOfBuiltStrings(t *testing.T) {
	b := newBench(t, 0)
	text := typeNamed("string")
	x, y := expr.NewColumn(0, types.Field{Type: text, Nullable: true}), expr.NewColumn(1, types.Field{Type: text, Nullable: true})
	join := pipeline.Join{Kind: pipeline.LeftJoin, Residual: b.call("equal", b.call("concat", x, y), b.string("abc"))}
	table, err := join.Build(t.Context(), b.s, b.upload(gputest.Col(text, "c", "bc", nil, "x", "c")), 5)
	require.NoError(t, err)
	defer table.Release()
	flow := pipeline.From(b.upload(gputest.Col(text, "a", "z", "ab", nil)), 4)
	left := pipeline.Left{Types: []types.DataType{text}, Flows: func(out func(pipeline.Flow) error) error { return out(flow) }}
	var partners []any
	require.NoError(t, table.Run(t.Context(), b.s, left, func(f pipeline.Flow) error {
		pairs, _, err := f.Materialize(t.Context(), b.s)
		if err == nil {
			defer pairs.Release()
			partners = append(partners, gputest.ReadTable(t, b.s, pairs)[1].Rows...)
		}
		return err
	}))
	require.Equal(t, []any{"bc", nil, "c", "c", nil}, partners)
}
