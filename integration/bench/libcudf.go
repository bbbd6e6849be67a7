package bench

import (
	_ "embed" // The baseline is part of the binary.
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"warpflight/gpu/types"
)

// baselineCSV holds the times of libcudf 24.12 on an NVIDIA H100 80GB HBM3.
//
//go:embed libcudf-h100.csv
var baselineCSV string

type caseID struct {
	op, name string
	rows     int
}

func (c benchCase) id() caseID { return caseID{c.op, c.name, c.rows} }

type baseline struct {
	outRows int
	ms      float64
}

func readBaselines() (map[caseID]baseline, error) {
	records, err := csv.NewReader(strings.NewReader(baselineCSV)).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("baseline: %w", err)
	}
	baselines := map[caseID]baseline{}
	for _, record := range records[1:] {
		rows, rowsErr := strconv.Atoi(record[2])
		outRows, outErr := strconv.Atoi(record[3])
		ms, msErr := strconv.ParseFloat(record[4], 64)
		if err := errors.Join(rowsErr, outErr, msErr); err != nil {
			return nil, fmt.Errorf("baseline: %w", err)
		}
		baselines[caseID{record[0], record[1], rows}] = baseline{outRows, ms}
	}
	return baselines, nil
}

const fewKeys = 1000

var keyEncodings = map[string]encoding{"dense32": dense32, "sparse64": sparse64, "string": hexString}

// uniformShapes returns a shape for each number of keys, without repeats.
func uniformShapes(rows int, key string, counts ...int) []shape {
	var shapes []shape
	for i, k := range counts {
		if k > 0 && !slices.Contains(counts[:i], k) {
			shapes = append(shapes, keyed(fmt.Sprintf("%s k=%d", key, k), rows, uniform(k).as(keyEncodings[key])))
		}
	}
	return shapes
}

// libcudfCases returns the cases of the baseline, in its order, scaled to any number of rows.
func libcudfCases(rows int) []benchCase {
	var cases []benchCase
	for _, p := range []int{1, 50} {
		add := func(name string, columns ...recipe) {
			cases = append(cases, applyMask(fmt.Sprintf("%s p=%d", name, p), rows, mask(p, 1), columns...))
		}
		add("int64", payload(0))
		add("4xint64", payloads(4, false)...)
		add("int64+string", payload(0), uniform(rows).as(hexString))
		add("4xint64?", payloads(4, true)...)
	}
	cases = append(cases, shape{name: "4xint64?", rows: rows, keys: payloads(4, true)}.dropNulls())
	for _, key := range []string{"sparse64", "string"} {
		sh := keyed(key, rows, sorted(4).as(keyEncodings[key]))
		cases = append(cases, sh.unique(types.KeepFirst), sh.uniqueCount())
	}
	for _, key := range []string{"dense32", "sparse64", "string"} {
		for _, sh := range uniformShapes(rows, key, fewKeys, rows/100, rows) {
			cases = append(cases, sh.distinct(types.KeepAny), sh.distinct(types.KeepFirst))
			if key == "sparse64" {
				cases = append(cases, sh.stableDistinct(types.KeepFirst), sh.distinctCount())
			}
		}
	}
	dictionaries := slices.Concat(
		uniformShapes(rows, "sparse64", fewKeys, rows/100), uniformShapes(rows, "string", fewKeys, rows/100))
	for _, sh := range dictionaries {
		cases = append(cases, sh.encode())
	}
	for _, sh := range dictionaries {
		cases = append(cases, sh.setKeys(), sh.decode())
	}
	cases = append(cases, extract("index=-1", rows, lists(7), -1))
	return slices.Concat(cases, sortCases(rows), joinCases(rows), groupCases(rows))
}
