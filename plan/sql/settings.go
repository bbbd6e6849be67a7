package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Version is what version() returns. Tools read the number to learn the dialect.
const (
	dialect = "17.0"
	Version = "PostgreSQL " + dialect + " (Warpflight)"
)

// settings are what SHOW and current_setting know. Each has its value, and then the other ways to write that in SET.
var settings = map[string][]string{
	"server_version": {dialect}, "server_version_num": {"170000"}, "server_encoding": {"UTF8"}, "client_encoding": {"UTF8", "UTF-8", "unicode"},
	"timezone": {"UTC", "Etc/UTC", "GMT", "0"}, "datestyle": {"ISO, YMD", "ISO"}, "search_path": {PublicSchema}, "extra_float_digits": {"1", "2", "3"},
	"standard_conforming_strings": {"on", "true"}, "transaction_isolation": {"read committed"},
}

func spellingsOf(name string) []string {
	if name == "statement_timeout" || name == "application_name" {
		unsupported("the setting %s in SQL; it is an option of the Flight SQL session", name)
	}
	spellings, ok := settings[strings.ToLower(name)]
	if !ok {
		invalid("there is no setting %.200q%s", name, suggest(name, slices.Sorted(maps.Keys(settings))))
	}
	return spellings
}

func setting(name string) *expr.Literal { return textLiteral(spellingsOf(name)[0]) }

func (b *binder) show(name string) {
	var rows [][]expr.Expr
	columns := []string{name}
	switch name {
	case "tables":
		b.Statement.Volatile = true
		columns = []string{"table_schema", "table_name"}
		rows = ir.Each(b.catalog.List(), func(t Listing) []expr.Expr { return texts(t.Schema, t.Table) })
	case "all":
		columns = []string{"name", "setting"}
		rows = ir.Each(slices.Sorted(maps.Keys(settings)), func(name string) []expr.Expr { return texts(name, settings[name][0]) })
	default:
		rows = [][]expr.Expr{{setting(name)}}
	}
	b.returns(relationOf(b.table(ir.Each(columns, func(name string) types.Field { return types.Field{Name: name, Type: textType} }), rows)))
}

// set accepts what tools send on connecting, if it asks for what is so already.
func (b *binder) set(n *pg.VariableSetStmt) {
	switch n.GetKind() { //nolint:exhaustive // The others name one setting.
	case pg.VariableSetKind_VAR_SET_MULTI:
		unsupported("SET %s; each statement commits by itself", n.GetName())
	case pg.VariableSetKind_VAR_RESET_ALL:
		unsupported("RESET ALL")
	}
	spellings := spellingsOf(n.GetName())
	wanted := strings.Join(ir.Each(n.GetArgs(), func(arg *pg.Node) string {
		if number := arg.GetAConst().GetIval(); number != nil {
			return strconv.Itoa(int(number.GetIval()))
		}
		return arg.GetAConst().GetSval().GetSval()
	}), ", ")
	if len(n.GetArgs()) > 0 && !slices.ContainsFunc(spellings, func(known string) bool { return strings.EqualFold(known, wanted) }) {
		unsupported("another value of %s, which is always %s", n.GetName(), spellings[0])
	}
	b.Statement.Action = Nothing
}
