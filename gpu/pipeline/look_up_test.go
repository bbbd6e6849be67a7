package pipeline_test

import (
	"slices"
	"testing"

	"warpflight/gpu/expr"
)

func TestLookUpGivesTheResultOfTheFirstEqualKey(t *testing.T) {
	b := newBench(t, 300)
	x := b.integers("int64", -2, 40)
	var (
		numbers       []int64
		words         []string
		keys, results []*expr.Literal
	)
	for range 30 {
		number, word := b.rng.Int64N(38), b.word(5, "a", "é")
		result, _ := b.must(expr.NewString(word)).(*expr.Literal)
		numbers, words = append(numbers, number), append(words, word)
		keys, results = append(keys, expr.Int64(number)), append(results, result)
	}
	b.expect(claim{expr.NewLookUp(x.Expr, keys, results), func(row int) any {
		if i := slices.Index(numbers, x.at[row]); i >= 0 {
			return words[i]
		}
		return nil
	}})
}
