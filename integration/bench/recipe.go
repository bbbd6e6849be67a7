package bench

import "math"

// A recipe describes a column without regard to its length. Each row gets an id, and the id decides
// the row's value. generate.cuh makes the column on the device, and model.go makes it again in Go.
type recipe struct {
	ids
	encoding
	// A row is null where r(row, nullSeed) mod 10 < nullTenths.
	nullSeed, nullTenths uint64
	// dictionary encodes the column after it is made.
	dictionary bool
}

// ids gives row i an id in these steps, each skipped if its field is zero.
type ids struct {
	run    uint64  // x = i / run
	seed   uint64  // x = r(x, seed)
	zipf   float64 // x = a rank below k, drawn with this exponent
	k      uint64  // x = x mod k
	heavy  uint64  // x = 0 in this percentage of rows
	stride uint64  // x = x * stride
}

// encoding turns an id into a value.
type encoding struct {
	format format
	size   uint64
}

// format matches Format in generate.cuh.
type format uint64

const (
	formatInt32   format = iota // The id.
	formatInt64                 // The id.
	formatSparse                // h(id), as int64.
	formatFloat                 // id / 4, or NaN for one id in 16.
	formatDecimal               // h(id), with the id in the upper half, as decimal128.
	formatBelow                 // Whether id < size.
	formatHex                   // The first 8 + id mod 9 hex digits of h(id).
	formatPadded                // size bytes that end in all 16 hex digits of h(id).
	formatList                  // 1 + id mod 4 elements, h(id + j).
	formatSized                 // id elements; those of all rows together are payload 0.
	formatStruct                // The fields are formatInt32 and formatSparse.
)

var (
	dense32    = encoding{format: formatInt32}
	sparse64   = encoding{format: formatSparse}
	hexString  = encoding{format: formatHex}
	float      = encoding{format: formatFloat}
	decimal128 = encoding{format: formatDecimal}
)

// The seeds of libcudf's inputs, and heavySeed.
const (
	keySeed     = 1
	maskSeed    = 3
	heavySeed   = 4
	listSeed    = 5
	payloadSeed = 10
	nullSeed    = 20
)

func uniform(k int) ids { return ids{seed: keySeed, k: uint64(k)} }

func sorted(run int) ids { return ids{run: uint64(run)} }

func (i ids) as(e encoding) recipe { return recipe{ids: i, encoding: e} }

func (r recipe) withNulls(tenths int) recipe {
	r.nullSeed, r.nullTenths = nullSeed+r.seed, uint64(tenths)
	return r
}

func payload(c int) recipe {
	return ids{seed: payloadSeed + uint64(c)}.as(encoding{format: formatInt64})
}

func payloads(n int, nullable bool) []recipe {
	recipes := make([]recipe, n)
	for c := range recipes {
		recipes[c] = payload(c)
		if nullable {
			recipes[c].nullSeed, recipes[c].nullTenths = nullSeed+uint64(c), 1
		}
	}
	return recipes
}

// mask is true in percent of its runs of rows.
func mask(percent, run int) recipe {
	return ids{run: uint64(run), seed: maskSeed, k: 100}.as(encoding{formatBelow, uint64(percent)})
}

func lists(longest int) recipe {
	return ids{seed: listSeed, k: uint64(longest) + 1}.as(encoding{format: formatSized})
}

// evenKeys has the ids 0, 2, 4 and so on, in r's encoding.
func (r recipe) evenKeys() recipe { return ids{stride: 2}.as(r.encoding) }

// zipfSteps is the number of equally likely ranges of ranks that stand in for a Zipf distribution. With a
// table the device needs no floating point, and so agrees with Go to the bit.
const zipfSteps = 1024

// quantiles returns where each range of ranks starts, by the continuous power law on [1, k+1).
func (i ids) quantiles() (table [zipfSteps + 1]uint64) {
	if i.zipf == 0 {
		return table
	}
	end, e := float64(i.k+1), 1-i.zipf
	for step := range table {
		p := float64(step) / zipfSteps
		rank := math.Pow(end, p)
		if e != 0 {
			rank = math.Pow(1+p*(math.Pow(end, e)-1), 1/e)
		}
		table[step] = min(uint64(max(rank, 1))-1, i.k)
	}
	return table
}
