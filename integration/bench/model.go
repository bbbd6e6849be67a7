package bench

import "encoding/binary"

// This file makes the inputs again in plain Go, only as far as it takes to count a result's rows.

// h is one step of SplitMix64.
func h(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

func random(i, seed uint64) uint64 { return h(i + seed<<40) }

// cell stands for a value. Cells of one encoding are equal when their values are, NaNs and nulls included.
type cell struct {
	bits      uint64
	length    uint8
	null, nan bool
}

func (r recipe) cells(rows int) []cell {
	quantiles := r.quantiles()
	cells := make([]cell, rows)
	for i := range cells {
		if random(uint64(i), r.nullSeed)%10 < r.nullTenths {
			cells[i].null = true
		} else {
			cells[i] = r.cell(r.id(uint64(i), &quantiles))
		}
	}
	return cells
}

func (i ids) id(row uint64, quantiles *[zipfSteps + 1]uint64) uint64 {
	if random(row, heavySeed)%100 < i.heavy {
		return 0
	}
	x := row / max(i.run, 1)
	if i.seed != 0 {
		x = random(x, i.seed)
	}
	if i.zipf != 0 {
		low, high := quantiles[x%zipfSteps], quantiles[x%zipfSteps+1]
		x = low + x/zipfSteps%max(high-low, 1)
	}
	if i.k != 0 {
		x %= i.k
	}
	return x * max(i.stride, 1)
}

func (e encoding) cell(id uint64) cell {
	switch {
	case e.format == formatHex:
		digits := 8 + id%9
		return cell{bits: h(id) >> (64 - 4*digits), length: uint8(digits)}
	case e.format == formatFloat && id%16 == 15:
		return cell{nan: true}
	case e.format == formatBelow && id < e.size:
		return cell{bits: 1}
	case e.format == formatBelow:
		return cell{}
	default:
		return cell{bits: id}
	}
}

// rowKeys returns, for each row of the columns, a string that equal rows share.
func rowKeys(columns []recipe, rows int) []string {
	keys := make([][]byte, rows)
	for _, r := range columns {
		for i, c := range r.cells(rows) {
			tag := c.length
			if c.null {
				tag = 'N'
			} else if c.nan {
				tag = 'n'
			}
			keys[i] = binary.LittleEndian.AppendUint64(append(keys[i], tag), c.bits)
		}
	}
	out := make([]string, rows)
	for i, key := range keys {
		out[i] = string(key)
	}
	return out
}

func frequencies[T comparable](values []T) map[T]int {
	counts := map[T]int{}
	for _, v := range values {
		counts[v]++
	}
	return counts
}

// runLengths returns the length of each run of equal neighbours.
func runLengths(keys []string) []int {
	var lengths []int
	for i, key := range keys {
		if i == 0 || key != keys[i-1] {
			lengths = append(lengths, 0)
		}
		lengths[len(lengths)-1]++
	}
	return lengths
}

// keySet returns the frequencies of the values that are not null.
func keySet(cells []cell) map[cell]int {
	keys := frequencies(cells)
	delete(keys, cell{null: true})
	return keys
}

// rowsWhere counts the rows in which every column's cell passes.
func rowsWhere(columns []recipe, rows int, pass func(cell) bool) int {
	failed := make([]bool, rows)
	for _, r := range columns {
		for i, c := range r.cells(rows) {
			failed[i] = failed[i] || !pass(c)
		}
	}
	return frequencies(failed)[false]
}
