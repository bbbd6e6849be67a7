package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
)

func TestGeneratedValues(t *testing.T) {
	const rows = 700
	id := func(i uint64) uint64 { return random(i, 1) % 50 }
	hex := func(i uint64) string { return fmt.Sprintf("%016x", h(id(i))) }
	element := uint64(0)
	for name, c := range map[string]struct {
		recipe
		want func(i uint64) any
	}{
		"dense32":  {uniform(50).as(dense32), func(i uint64) any { return id(i) }},
		"sparse64": {uniform(50).as(sparse64), func(i uint64) any { return int64(h(id(i))) }},
		"string":   {uniform(50).as(hexString), func(i uint64) any { return hex(i)[:8+id(i)%9] }},
		"padded":   {uniform(50).as(encoding{formatPadded, 20}), func(i uint64) any { return "////" + hex(i) }},
		"mask":     {mask(30, 1), func(i uint64) any { return random(i, 3)%100 < 30 }},
		"payload?": {payloads(3, true)[2], func(i uint64) any {
			if random(i, 22)%10 == 0 {
				return "(null)"
			}
			return int64(random(i, 12))
		}},
		"lists": {lists(7), func(i uint64) any {
			var elements []string
			for range random(i, 5) % 8 {
				elements, element = append(elements, fmt.Sprint(int64(random(element, 10)))), element+1
			}
			return "[" + strings.Join(elements, ",") + "]"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := cudatest.Stream(t)
			column, err := generate(t.Context(), s, c.recipe, rows)
			require.NoError(t, err)
			defer column.Release()
			got, err := column.ToArrow(s, memory.DefaultAllocator)
			require.NoError(t, err)
			defer got.Release()
			require.Equal(t, rows, got.Len())
			for i := range rows {
				require.Equal(t, fmt.Sprint(c.want(uint64(i))), got.ValueStr(i), "row %d", i)
			}
		})
	}
}
