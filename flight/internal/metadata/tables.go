package metadata

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"

	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
	"warpflight/plan/sql"
)

// The kinds of table, as JDBC names them.
const (
	temporaryTable = "LOCAL TEMPORARY"
	systemTable    = "SYSTEM TABLE"
	storedTable    = "TABLE"
)

// schemaNames are in the order of an answer. ADBC takes the first table of a
// name, and so gets a temporary table before the one that it hides.
var schemaNames = []string{sql.InformationSchema, sql.TemporarySchema, sql.PublicSchema}

// maxPatternBytes is enough to escape every character of the longest name.
const maxPatternBytes = 2 * catalog.MaxNameBytes

var (
	patternParts = regexp.MustCompile(`(?s)\\[%_\\]|%+|.`)
	anything     = func(string) bool { return true }
)

// matcher reads a pattern as LIKE does, but a backslash before an ordinary character stands for itself.
func matcher(pattern *string) (func(string) bool, error) {
	if pattern == nil {
		return anything, nil
	}
	// pandas asks whether the text of each query names a table.
	if len(*pattern)-strings.Count(*pattern, "%") > maxPatternBytes {
		return func(string) bool { return false }, nil
	}
	compiled, err := regexp.Compile(`(?s)^` + patternParts.ReplaceAllStringFunc(*pattern, func(part string) string {
		switch {
		case part == "_":
			return "."
		case part[0] == '%':
			return ".*"
		case part[0] == '\\':
			part = part[len(part)-1:]
		}
		return regexp.QuoteMeta(part)
	}) + `$`)
	if err != nil {
		return nil, fmt.Errorf("%w: the pattern %.100q", types.ErrInvalidArgument, *pattern)
	}
	return compiled.MatchString, nil
}

// matchingSchemas applies the two filters that commands share. An empty catalog asks for what is in none.
func matchingSchemas(catalogName, pattern *string) ([]string, error) {
	matches, err := matcher(pattern)
	if err != nil || catalogName != nil && *catalogName != sql.Database {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(schemaNames), func(name string) bool { return !matches(name) }), nil
}

func (a *answer) schemas(command *pb.CommandGetDbSchemas) error {
	names, err := matchingSchemas(command.Catalog, command.DbSchemaFilterPattern)
	for _, name := range names {
		a.add(sql.Database, name)
	}
	return err
}

func (t Tables) in(schema string) (kind string, tables []catalog.Summary) {
	switch {
	case schema == sql.InformationSchema:
		for _, table := range sql.InformationTables() {
			tables = append(tables, catalog.Summary{Name: table.Table, Schema: types.Schema{Fields: table.Fields}})
		}
		return systemTable, tables
	case schema == sql.PublicSchema:
		return storedTable, t.Public.List()
	case t.Temporary == nil:
		return temporaryTable, nil
	}
	return temporaryTable, t.Temporary.List()
}

func (a *answer) tables(command *pb.CommandGetTables, all Tables) error {
	schemas, err := matchingSchemas(command.Catalog, command.DbSchemaFilterPattern)
	if err != nil {
		return err
	}
	matches, err := matcher(command.TableNameFilterPattern)
	if err != nil {
		return err
	}
	for _, schema := range schemas {
		kind, tables := all.in(schema)
		// System tables show only on request, or pandas would take "columns" for a user's table.
		byDefault := len(command.GetTableTypes()) == 0 && (kind != systemTable || len(schemas) == 1)
		if !byDefault && !slices.Contains(command.GetTableTypes(), kind) {
			continue
		}
		for _, table := range tables {
			if !matches(table.Name) {
				continue
			}
			row := []any{sql.Database, schema, table.Name, kind}
			if command.GetIncludeSchema() {
				encoded, err := arrowio.EncodeSchema(tableSchema(schema, table, all.Classic))
				if err != nil {
					return err
				}
				row = append(row, encoded)
			}
			a.add(row...)
		}
	}
	return nil
}
