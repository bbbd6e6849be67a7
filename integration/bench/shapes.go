package bench

import (
	"fmt"
	"slices"

	"warpflight/gpu/types"
)

// shapeCases returns inputs that libcudf was not timed on, chosen to find where speed falls off. Inputs with
// wide rows have fewer rows than asked for, one has a thousand at most, and one has ten times as many.
func shapeCases(rows int) []benchCase {
	var cases []benchCase
	for _, sh := range slices.Concat(distributions(rows), keyTypes(rows), sizes(rows)) {
		cases = append(cases, sh.distinct(types.KeepAny), sh.stableDistinct(types.KeepFirst), sh.distinctCount(),
			sh.unique(types.KeepFirst))
		key := sh.keys[0]
		if len(sh.keys) == 1 && !key.dictionary && key.format != formatList && key.format != formatStruct {
			cases = append(cases, sh.encode(), sh.decode(), sh.setKeys())
		}
	}
	for _, sh := range slices.Concat(
		uniformShapes(rows, "sparse64", fewKeys, rows/100, rows), uniformShapes(rows, "string", rows/100),
	) {
		cases = append(cases, sh.distinct(types.KeepLast), sh.distinct(types.KeepNone), sh.distinctIndices(),
			sh.addKeys(), sh.removeKeys(), sh.removeUnusedKeys(), sh.matchDictionaries())
	}
	for _, run := range []int{1, 2, 10_000} {
		sh := keyed(fmt.Sprintf("sparse64 run=%d", run), rows, sorted(run).as(sparse64))
		cases = append(cases, sh.unique(types.KeepLast), sh.unique(types.KeepNone), sh.uniqueCount())
	}
	return slices.Concat(cases, filters(rows), []benchCase{
		extract("index=0", rows, lists(7), 0),
		extract("index=3 nulls=50%", rows, lists(7).withNulls(5), 3),
		extract("index=-1 longest=1000", fraction(rows, 100), lists(1000), -1),
	})
}

func fraction(rows, divisor int) int { return max(rows/divisor, 1) }

func distributions(rows int) []shape {
	var shapes []shape
	add := func(name string, key recipe) { shapes = append(shapes, keyed(name, rows, key)) }
	for _, exponent := range []float64{0.5, 1, 1.5} {
		add(fmt.Sprintf("sparse64 zipf=%g", exponent), ids{seed: keySeed, zipf: exponent, k: uint64(rows)}.as(sparse64))
	}
	add("string zipf=1", ids{seed: keySeed, zipf: 1, k: uint64(rows)}.as(hexString))
	add("sparse64 all distinct", sorted(1).as(sparse64))
	for _, tenths := range []int{1, 5} {
		add(fmt.Sprintf("sparse64 heavy=%d0%%", tenths), ids{heavy: uint64(tenths) * 10}.as(sparse64))
		add(fmt.Sprintf("sparse64 nulls=%d0%%", tenths), sorted(1).as(sparse64).withNulls(tenths))
	}
	for _, run := range []int{4, 10_000} {
		add(fmt.Sprintf("int64 sorted run=%d", run), sorted(run).as(encoding{format: formatInt64}))
	}
	add("sparse64 all equal", uniform(1).as(sparse64))
	add("string all equal", uniform(1).as(hexString))
	add("sparse64 all null", uniform(1).as(sparse64).withNulls(10))
	return append(shapes, uniformShapes(rows, "sparse64", 2, 10, 30_000, 5_000_000, 20_000_000)...)
}

// independent returns key columns of k values each, drawn apart from one another and from the payloads.
func independent(k int, encodings ...encoding) []recipe {
	recipes := make([]recipe, len(encodings))
	for c, e := range encodings {
		recipes[c] = ids{seed: 100 + uint64(c), k: uint64(k)}.as(e)
	}
	return recipes
}

// together returns key columns that all follow one id, so that there are k distinct rows.
func together(k int, encodings ...encoding) []recipe {
	recipes := make([]recipe, len(encodings))
	for c, e := range encodings {
		recipes[c] = uniform(k).as(e)
	}
	return recipes
}

const (
	wideColumns = 50
	longString  = 1024
)

func keyTypes(rows int) []shape {
	k := fraction(rows, 100)
	shapes := []shape{
		keyed("2xint32 k=1000x1000", rows, independent(fewKeys, dense32, dense32)...),
		keyed("3xint64 k=1000x1000x1000", rows, independent(fewKeys, sparse64, sparse64, sparse64)...),
	}
	add := func(name string, rows, k int, keys ...recipe) {
		shapes = append(shapes, keyed(fmt.Sprintf("%s k=%d", name, k), rows, keys...))
	}
	add("3xint64", rows, k, together(k, sparse64, sparse64, sparse64)...)
	add("int64+string", rows, k, together(k, sparse64, hexString)...)
	add("float64", rows, k, uniform(k).as(float))
	add("decimal128", rows, k, uniform(k).as(decimal128))
	add("dictionary", rows, k, encoded(uniform(k).as(hexString)))
	add("list", rows, k, uniform(k).as(encoding{format: formatList}))
	add("struct", rows, k, uniform(k).as(encoding{format: formatStruct}))
	add("string40", fraction(rows, 2), k, uniform(k).as(encoding{formatPadded, 40}))
	add("string1024", k, fraction(k, 10), uniform(fraction(k, 10)).as(encoding{formatPadded, longString}))
	add("50xint64", fraction(rows, 10), k, together(k, slices.Repeat([]encoding{sparse64}, wideColumns)...)...)
	return append(shapes, shape{
		fmt.Sprintf("sparse64+49xint64 k=%d", k), fraction(rows, 10), together(k, sparse64), payloads(wideColumns-1, false),
	})
}

func sizes(rows int) []shape {
	return slices.Concat(
		uniformShapes(min(rows, 1000), "sparse64", 100), uniformShapes(min(rows, 1000), "string", 100),
		uniformShapes(10*rows, "sparse64", fewKeys, 10*rows))
}

func filters(rows int) []benchCase {
	four, half := payloads(4, false), mask(50, 1)
	one := func(e encoding) recipe { return uniform(rows).as(e) }
	cases := []benchCase{
		applyMask("4xint64 p=50 nulls=10%", rows, half.withNulls(1), four...),
		applyMask("int32 p=50", rows, half, one(dense32)),
		applyMask("bool p=50", rows, half, one(encoding{formatBelow, uint64(rows / 2)})),
		applyMask("decimal128 p=50", rows, half, one(decimal128)),
		applyMask("dictionary p=50", rows, half, encoded(uniform(fewKeys).as(hexString))),
		applyMask("list p=50", rows, half, lists(7)),
		applyMask("struct p=50", rows, half, one(encoding{format: formatStruct})),
		applyMask("string40 p=50", fraction(rows, 2), half, one(encoding{formatPadded, 40})),
		applyMask("string1024 p=50", fraction(rows, 100), half, one(encoding{formatPadded, longString})),
		applyMask("50xint64 p=50", fraction(rows, 10), half, payloads(wideColumns, false)...),
		applyMask("50xint64? p=1", fraction(rows, 10), mask(1, 1), payloads(wideColumns, true)...),
		applyMask("4xint64 p=50", min(rows, 1000), half, four...),
		applyMask("int64 p=50", 10*rows, half, payload(0)),
		keyed("sparse64 nulls=50%", rows, one(sparse64).withNulls(5)).dropNulls(),
		keyed("sparse64 all null", rows, one(sparse64).withNulls(10)).dropNulls(),
		keyed("string nulls=10%", rows, one(hexString).withNulls(1)).dropNulls(),
		shape{name: "50xint64?", rows: fraction(rows, 10), keys: payloads(wideColumns, true)}.dropNulls(),
		keyed("float64", rows, one(float)).dropNaNs(),
	}
	for _, p := range []int{0, 99, 100} {
		cases = append(cases, applyMask(fmt.Sprintf("4xint64 p=%d", p), rows, mask(p, 1), four...))
	}
	for _, p := range []int{1, 50} {
		for _, run := range []int{100, 100_000} {
			cases = append(cases, applyMask(fmt.Sprintf("4xint64 p=%d run=%d", p, run), rows, mask(p, run), four...))
		}
	}
	return cases
}
