package pipeline_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
)

func (b *bench) pattern(depth int) string {
	if depth == 0 {
		return gputest.Pick(b.rng, "a", "a", "b", "é", ".", "[^a]", `\w`, `\pL`, "^", "$", `\b`, `\B`, "(?i:É)", "(?m:^)", "(?m:$)", "(?s:.)", "")
	}
	x, y := b.pattern(depth-1), b.pattern(b.rng.IntN(depth))
	repeat := gputest.Pick(b.rng, "*", "+", "?", "*?", "+?", "??", "{1,2}")
	return gputest.Pick(b.rng, x+y, x+y, y+x, "(?:"+x+"|"+y+")", "("+x+")"+y, "("+x+")"+repeat, y+"(?:"+x+")"+repeat)
}

func TestRegularExpressions(t *testing.T) {
	b := newBench(t, 100)
	x := b.words(10, "a", "a", "b", "é", "É", " ", "\n", "😊")
	for range 60 {
		text := "(" + b.pattern(2) + ")" + b.pattern(b.rng.IntN(3))
		re, whole, pattern := regexp.MustCompile(text), regexp.MustCompile("^(?:"+text+")$"), b.string(text)
		longest := regexp.MustCompile(text)
		longest.Longest()
		group := 1 + b.rng.IntN(re.NumSubexp())
		b.expect(
			claim{b.call("regexp_like", x.Expr, pattern), func(i int) any { return re.MatchString(x.at[i]) }},
			claim{b.call("regexp_full_match", x.Expr, pattern), func(i int) any { return whole.MatchString(x.at[i]) }},
			claim{b.call("regexp_strpos", x.Expr, pattern), func(i int) any { return positionOf(x.at[i], append(re.FindStringIndex(x.at[i]), -1)[0]) }},
			claim{b.call("regexp_match_substring", x.Expr, pattern, expr.Int64(1), expr.Int64(1), expr.Int64(int64(group))), func(i int) any {
				if at := re.FindStringSubmatchIndex(x.at[i]); at != nil && at[2*group] >= 0 {
					return x.at[i][at[2*group]:at[2*group+1]]
				}
				return nil
			}},
			claim{b.call("regexp_replace", x.Expr, pattern, b.string(`<\1\\\0>`)), func(i int) any { return re.ReplaceAllString(x.at[i], `<${1}\${0}>`) }},
			claim{b.call("regexp_extract match=LONGEST", x.Expr, pattern), func(i int) any { return longest.FindString(x.at[i]) }},
			claim{b.call("regexp_string_split", x.Expr, pattern), func(i int) any { return list(re.Split(x.at[i], -1)) }},
		)
	}
}

func TestLargeAutomataAndOccurrences(t *testing.T) {
	b := newBench(t, 200)
	x, position, occurrence := b.words(70, "a", "b", "é"), b.integers("int64", 1, 30), b.integers("int64", 1, 3)
	const vast, long = `a.{20}b\b`, `(a[bé]{1,40})a?`
	matches := b.call("regexp_like", x.Expr, b.string(vast))
	require.Contains(t, strings.Join(as[*expr.Call](matches).Code().Steps, ""), "nfa")
	all := func(i int) [][]string {
		return regexp.MustCompile(long).FindAllStringSubmatch(characters(x.at[i], position.at[i]-1, 99), -1)
	}
	b.expect(
		claim{matches, func(i int) any { return regexp.MustCompile(vast).MatchString(x.at[i]) }},
		claim{b.call("regexp_count_substring", x.Expr, b.string(long), position.Expr), func(i int) any { return len(all(i)) }},
		claim{b.call("regexp_match_substring", x.Expr, b.string(long), position.Expr, occurrence.Expr, expr.Int64(1)), func(i int) any {
			if found := all(i); int64(len(found)) >= occurrence.at[i] {
				return found[occurrence.at[i]-1][1]
			}
			return nil
		}},
		claim{b.call("regexp_match_substring_all", x.Expr, b.string(long)), func(i int) any {
			return list(regexp.MustCompile(long).FindAllString(x.at[i], -1))
		}},
	)
}
