package substrait_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/plan/extensions"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func TestTheManualsExamplesLower(t *testing.T) {
	manual, err := os.ReadFile("../../docs/plans.md")
	require.NoError(t, err)

	blocks := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(manual, -1)
	require.Len(t, blocks, 2)
	require.Contains(t, lowered(t, blocks[0][1]), "distinct [a#0] keep=first")
	call := strings.Replace(string(blocks[1][1]), `"functionReference": 1`, `"functionReference":@function(set_keys)`, 1)
	require.Contains(t, lowered(t, only("", rich, 6, Expr(call))), `set_keys [d#1, ["Lima", "Oslo"]`)

	messages := extensions.File_warpflight_proto.Messages()
	for i := 1; i < messages.Len(); i++ { // The first is Columns.
		name := string(messages.Get(i).Name())
		row := regexp.MustCompile(fmt.Sprintf("(?m)^\\| `%s` \\| `\\{(.*)\\}` \\|", name)).FindSubmatch(manual)
		require.NotNil(t, row, name)
		require.NotEmpty(t, lowered(t, Plan(rich.Extension(name, string(row[1])).Emit(0), "x")))
	}
}
