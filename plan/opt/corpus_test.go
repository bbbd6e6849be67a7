package opt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/substrait"
)

// warehouse describes TPC-H at scale 100.
func warehouse(name string) (ir.Table, error) {
	const million, firstDay = 1_000_000, 8035
	i32, date, money := types.Of(types.Int32), types.Of(types.TimestampDays), types.Decimal(types.Decimal128, 15, 2)
	t, prefix := new(stored), ""
	add := func(typ types.DataType, first, distinct int64, names string) {
		for _, name := range strings.Fields(names) {
			t.with(prefix+name, typ, first, distinct)
		}
	}
	key := func(distinct int64, names string) { add(int64Type, 1, distinct, names) }
	text := func(distinct int64, names string) { add(types.Of(types.String), 0, distinct, names) }
	switch strings.ToLower(name) {
	case "region":
		t.count, prefix = 5, "r_"
		add(i32, 0, 5, "regionkey")
		text(5, "name comment")
	case "nation":
		t.count, prefix = 25, "n_"
		add(i32, 0, 25, "nationkey")
		add(i32, 0, 5, "regionkey")
		text(25, "name comment")
	case "supplier", "customer":
		t.count, prefix = million, "s_"
		if strings.EqualFold(name, "customer") {
			t.count, prefix = 15*million, "c_"
		}
		key(t.count, strings.ToLower(name[:4])+"key")
		add(i32, 0, 25, "nationkey")
		add(money, -99999, million, "acctbal")
		text(t.count, "name address phone comment")
		text(5, "mktsegment")
	case "part":
		t.count, prefix = 20*million, "p_"
		key(t.count, "partkey")
		add(i32, 1, 50, "size")
		add(money, 90000, 120000, "retailprice")
		text(t.count, "name comment")
		text(25, "brand mfgr")
		text(150, "type")
		text(40, "container")
	case "partsupp":
		t.count, prefix = 80*million, "ps_"
		key(20*million, "partkey")
		key(million, "suppkey")
		key(9999, "availqty")
		add(money, 100, 99900, "supplycost")
		text(t.count, "comment")
	case "orders":
		t.count, prefix = 150*million, "o_"
		key(t.count, "orderkey")
		key(10*million, "custkey")
		add(i32, 0, 1, "shippriority")
		add(money, 80000, 50*million, "totalprice")
		add(date, firstDay, 2406, "orderdate")
		text(3, "orderstatus")
		text(5, "orderpriority")
		text(t.count, "clerk comment")
	default:
		t.count, prefix = 600*million, "l_"
		key(150*million, "orderkey")
		key(20*million, "partkey")
		key(million, "suppkey")
		key(7, "linenumber")
		add(money, 100, 4901, "quantity")
		add(money, 90000, 10*million, "extendedprice")
		add(money, 0, 11, "discount tax")
		add(date, firstDay, 2526, "shipdate commitdate receiptdate")
		text(3, "returnflag linestatus")
		text(4, "shipinstruct")
		text(7, "shipmode")
		text(t.count, "comment")
	}
	first := &t.statistics[0] // Each table is in the order of its first key.
	first.Ascending, first.Increasing = true, first.Distinct == t.count
	return t, nil
}

// eachWarehousePlan lowers the TPC-H plans of real producers that are known to be right.
func eachWarehousePlan(tb testing.TB, visit func(name string, plan ir.Rel)) {
	tb.Helper()
	corpus := os.Getenv("WARPFLIGHT_CORPUS")
	if corpus == "" {
		tb.Skip("WARPFLIGHT_CORPUS does not name the folder of producers' plans")
	}
	read := func(name string) []byte {
		return must(os.ReadFile(filepath.Clean(filepath.Join(corpus, "plans", name))))
	}
	for line := range strings.Lines(string(read("manifest.tsv"))) {
		if entry := strings.Split(line, "\t"); strings.Contains(entry[0], "/tpch/") && entry[1] == "ok" {
			plan, _, err := substrait.Lower(read(entry[0]+".json"), warehouse)
			require.NoError(tb, err, entry[0])
			visit(entry[0], plan)
		}
	}
}

// Whatever the producer wrote, no cross product is left and no table of a join is huge.
func TestWarehouseJoins(t *testing.T) {
	eachWarehousePlan(t, func(name string, plan ir.Rel) {
		plan, err := Optimize(plan, nil)
		require.NoError(t, err, name)
		t.Logf("%s\n%s", name, ir.Format(plan))
		var estimator pass
		for r := range ir.Readers(plan) {
			if j, ok := r.(*ir.Join); ok {
				most := 150e6 // All orders, whose key is indexed without a search.
				if len(j.LeftKeys) == 0 {
					most = 1
				}
				if built := estimator.rows(j.Right); built > most {
					t.Errorf("%s builds %g rows for %s", name, built, j)
				}
			}
		}
	})
}

func BenchmarkWarehouse(b *testing.B) {
	eachWarehousePlan(b, func(name string, plan ir.Rel) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(Optimize(plan, nil))
			}
		})
	})
}
