package exec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func castConstant(e Expr, to Type) Expr {
	return Expr(fmt.Sprintf(`{"cast":{"type":%s,"input":%s}}`, to, e))
}

// What Go folds has the value and type that the device gives it.
func TestFoldedConstantsAgreeWithTheDevice(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1))
	day := castConstant(Literal("string", `"1996-02-28"`), Simple("date"))
	months := Literal("intervalYearToMonth", `{"years":1,"months":11}`)
	hours := Literal("intervalDayToSecond", `{"days":2,"seconds":7200,"precision":0}`)
	decimal := castConstant(Int(-7), `{"decimal":{"precision":5,"scale":2}}`)
	root := table.Project(
		day, Call("add", day, months), Call("subtract", day, months), Call("add", hours, day), Call("subtract", day, hours),
		Call("multiply", decimal, decimal), Call("subtract", Literal("i32", 3), decimal), Call("add", Literal("i8", 3), Int(-9)),
		Call("not", Call("lt", Int(1), Int(2))), Call("gte", Literal("fp64", `"NaN"`), Literal("fp64", 1)),
	)
	require.NotRegexp(t, `\nproject .*[a-z]{2}\([a-z0-9"-]+:`, w.prepare(Plan(root, Names(11)...)).Explain())
	folded := w.run(root, 11)
	w.options.Unoptimized = true
	for i, want := range w.run(root, 11) {
		gputest.RequireSame(t, want, folded[i])
	}
}

func TestTheDeviceFoldsTheOtherConstantsOfACondition(t *testing.T) {
	w := newWorld(t)
	w.store(9, ints(-4, -3, 5))
	above := func(e Expr) Rel { return table.Filter(Call("gte", Col(0), e)) }
	for want, constant := range map[string]Expr{
		"-3::int64":   Call("divide", Int(-7), Int(2)),
		"-3.5::float": Call("divide", Literal("fp64", -7), Literal("fp64", 2)),
	} {
		require.Contains(t, w.prepare(Plan(above(constant), "x")).Explain(), want)
		w.expect(above(constant), ints(-3, 5))
	}
	failing := Call("divide", Int(1), Int(0))
	require.ErrorIs(t, w.failure(above(failing), 1), types.ErrInvalidArgument)
	w.expect(above(If(Call("gt", Col(0), Int(9)), failing, Int(0))), ints(5))
}

// A condition that can fail is tried beneath a join, but raises only on a row that has a match.
func TestAPushedConditionRaisesOnlyOnJoinedRows(t *testing.T) {
	w := newWorld(t)
	w.store(9, ints(0, 1, 2, 8), ints(9, 1, 2, 8), ints(0, 1, 1, 1))
	large := Call("gt", Call("divide", Int(8), Col(0)), Int(4))
	w.expect(joinOn("INNER", table, table, 0, 4).Filter(large).Emit(0), ints(1))
	require.ErrorIs(t, w.failure(joinOn("INNER", table, table, 0, 5).Filter(large).Emit(0), 1), types.ErrInvalidArgument)
}
