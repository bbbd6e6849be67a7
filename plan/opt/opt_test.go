package opt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
	"warpflight/plan/substrait"
)

func lower(t *testing.T, root Rel, width int) ir.Rel {
	t.Helper()
	rel, _, err := substrait.Lower(Plan(root, Names(width)...), Tables)
	require.NoError(t, err)
	return rel
}

// Each golden file shows plans before and after the optimiser, chosen for one rule.
func TestRules(t *testing.T) {
	type example struct {
		name string
		root Rel // with one column
	}
	table, sum := Read("t"), Call("add", Col(0), Col(1))
	positive := func(c int) Expr { return Call("gt", Col(c), Int(0)) }
	for rule, examples := range map[string][]example{
		"prune-columns": {
			{"a filter's column goes no further", table.Filter(positive(2)).Fetch(0, 5).Emit(0)},
			{"keys stay", table.Extension("DistinctRows", Keys(2)).Emit(1)},
			{"a count reads only its keys", table.Extension("DistinctCount", Keys(2, 0))},
			{"no column at all", table.Project(Int(1)).Emit(3)},
			{"an unused call goes", table.Project(Call("dictionary_encode", Col(0)), Call("dictionary_decode", Call("dictionary_encode", Col(2)))).Emit(4)},
		},
		"merge-projects": {
			{"a value that is used once", table.Project(sum).Project(Call("negate", Col(3))).Emit(4)},
			{"a value that is used twice", table.Project(sum).Project(Call("multiply", Col(3), Col(3))).Emit(4)},
		},
		"push-filters": {
			{"a chain", table.Filter(positive(2)).Project(sum).Filter(positive(1)).Emit(3)},
			{"not past a fetch", table.Fetch(0, 5).Filter(positive(0)).Emit(0)},
			{"not past a distinct", table.Extension("DistinctRows", Keys(1)).Filter(positive(0)).Emit(0)},
			{"not past a whole-column function", table.Project(Call("dictionary_encode", Col(0))).Filter(positive(1)).Emit(3)},
		},
		"push-fetches": {
			{"past a project", table.Project(sum).Fetch(1, 2).Emit(3)},
			{"not past a whole-column function", table.Project(Call("dictionary_encode", Col(0))).Fetch(1, 2).Emit(3)},
		},
	} {
		t.Run(rule, func(t *testing.T) {
			var text strings.Builder
			for _, e := range examples {
				before := lower(t, e.root, 1)
				after, err := Optimize(before, nil)
				require.NoError(t, err)
				fmt.Fprintf(&text, "# %s\n%s----\n%s\n", e.name, ir.Format(before), ir.Format(after))
			}
			Golden(t, rule, text.String())
		})
	}
}

func TestLongChainsStayWithinTheLimitsOfAnExpression(t *testing.T) {
	root := Read("t").Emit(0)
	for range expr.MaxDepth + 100 {
		root = root.Project(Call("add", Col(0), Int(1))).Emit(1)
	}
	after, err := Optimize(lower(t, root, 1), nil)
	require.NoError(t, err)
	printed := ir.Format(after)
	require.Equal(t, 2, strings.Count(printed, "project"))
	require.Equal(t, expr.MaxDepth+100, strings.Count(printed, "add("))
}
