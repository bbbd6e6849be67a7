package shell

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/flight/flightsql"

	"warpflight/flight/client"
	"warpflight/flight/client/render"
	"warpflight/gpu/types"
)

const help = `End a statement with a semicolon. Ctrl-C cancels it, and Ctrl-R searches the history.
  \d                list the tables
  \d TABLE          list a table's columns
  \format FORMAT    print results as table, vertical, csv, json or jsonl
  \x                switch between table and vertical
  \limit ROWS       show at most this many rows of a result; 0 shows all
  \timing [on|off]  report how long each statement takes
  \q                quit, as Ctrl-D does
`

var textFormats = []render.Format{render.Table, render.Vertical, render.CSV, render.JSON, render.JSONLines}

// command runs a line that starts with a backslash.
func (s *Session) command(ctx context.Context, line string) error {
	line = strings.TrimSpace(strings.TrimSuffix(line, ";"))
	name := strings.Fields(line)[0]
	argument := strings.TrimSpace(line[len(name):])
	switch {
	case line == `\q`:
		return errQuit
	case line == `\?`, line == `\h`:
		fmt.Fprint(s.Messages, help)
	case line == `\d`, line == `\dt`:
		return s.list(ctx)
	case name == `\d`:
		return s.describe(ctx, argument)
	case line == `\x` && s.Output.Format == render.Vertical:
		return s.Output.SetFormat(render.Table)
	case line == `\x`:
		return s.Output.SetFormat(render.Vertical)
	case name == `\format` && slices.Contains(textFormats, render.Format(argument)):
		return s.Output.SetFormat(render.Format(argument))
	case name == `\limit`:
		rows, err := strconv.ParseUint(argument, 10, 31)
		if err != nil {
			return types.Invalidf(`\limit takes a number of rows, or 0 for all`)
		}
		s.Output.MaxRows = int(rows)
	case name == `\timing` && slices.Contains([]string{"", "on", "off"}, argument):
		s.Timing = argument == "on" || argument == "" && !s.Timing
	default:
		return types.Invalidf("%s is no command\n%s", line, strings.TrimSpace(help))
	}
	return nil
}

func (s *Session) list(ctx context.Context) error {
	tables, err := s.Server.Tables(ctx)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, table := range tables {
		if table.Schema != "information_schema" {
			rows = append(rows, []string{table.Schema, table.Name, strings.ToLower(table.Kind), strconv.Itoa(len(table.Columns))})
		}
	}
	return s.Output.WriteAll(ctx, render.Strings([]string{"schema", "name", "kind", "columns"}, rows))
}

func (s *Session) describe(ctx context.Context, name string) error {
	tables, err := s.Server.Tables(ctx)
	if err != nil {
		return err
	}
	table, err := find(tables, name)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, column := range table.Columns {
		sqlType, _ := column.Metadata.GetValue(flightsql.TypeNameKey)
		nullable := map[bool]string{true: "yes", false: "no"}[column.Nullable]
		rows = append(rows, []string{column.Name, sqlType, column.Type.String(), nullable})
	}
	return s.Output.WriteAll(ctx, render.Strings([]string{"column", "type", "arrow_type", "nullable"}, rows))
}

// find looks a name up as a query does: temporary tables first, and exactly
// before ignoring case. The name may be quoted, and may start with a schema.
func find(tables []client.Table, name string) (client.Table, error) {
	quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
	for _, schema := range []string{"pg_temp", "public", "information_schema"} {
		for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
			var found []client.Table
			for _, table := range tables {
				spellings := []string{table.Name, quote(table.Name), schema + "." + table.Name, schema + "." + quote(table.Name)}
				if table.Schema == schema && slices.ContainsFunc(spellings, func(spelling string) bool { return equal(spelling, name) }) {
					found = append(found, table)
				}
			}
			if len(found) > 1 {
				return client.Table{}, types.Invalidf("%s could be %q or %q", name, found[0].Name, found[1].Name)
			} else if len(found) == 1 {
				return found[0], nil
			}
		}
	}
	return client.Table{}, types.Invalidf(`there is no table %s; \d lists them`, name)
}
