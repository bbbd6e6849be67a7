package sql

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/types"
)

// nowhere is the place of what has none.
const nowhere = -1

// failure carries an error to the exported function that started the binding.
type failure struct{ err error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func fail(kind error, format string, args ...any) {
	panic(failure{fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))})
}

func invalid(format string, args ...any)     { fail(types.ErrInvalidArgument, format, args...) }
func unsupported(format string, args ...any) { fail(types.ErrUnsupported, format, args...) }

func (b *binder) catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		if *err = caught.err; b.place != nowhere {
			*err = pointAt(caught.err, b.text.source, b.text.original(b.place))
		}
	default:
		panic(caught)
	}
}

// pointAt adds to err the line and column of an offset in source, and shows the place.
func pointAt(err error, source string, offset int) error {
	const shown = 60 // characters on each side
	offset = min(offset, len(source))
	start := strings.LastIndexByte(source[:offset], '\n') + 1
	before, after := []rune(strings.TrimPrefix(source[start:offset], byteOrderMark)), source[offset:]
	column := len(before) + 1
	if len(before) > shown {
		before = append([]rune("..."), before[len(before)-shown:]...)
	}
	if after, _, _ = strings.Cut(after, "\n"); utf8.RuneCountInString(after) > shown {
		after = fmt.Sprintf("%.*s...", shown, after)
	}
	excerpt := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(before)+after)
	return fmt.Errorf("%w\nat line %d, column %d:\n  %s\n  %*s^",
		err, strings.Count(source[:start], "\n")+1, column, strings.TrimRight(excerpt, " "), len(before), "")
}

// body returns the message that n holds.
func body(n *pg.Node) proto.Message {
	if n.GetNode() == nil {
		return nil
	}
	m, _ := reflect.ValueOf(n.GetNode()).Elem().Field(0).Interface().(proto.Message)
	return m
}

// enter makes n the place of any error, if it has one. It returns the place before.
func (b *binder) enter(n *pg.Node) (before int32) {
	before = b.place
	if located, ok := body(n).(interface{ GetLocation() int32 }); ok && located.GetLocation() >= 0 {
		b.place = located.GetLocation()
	}
	return before
}

// suggest returns a question that offers the candidate nearest to name, or nothing if none is near.
func suggest(name string, candidates []string) string {
	const longest = 256
	best, least := "", min(3, 1+len(name)/4)+1
	for _, candidate := range candidates {
		if len(name) > longest || max(len(candidate)-len(name), len(name)-len(candidate)) >= least {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least && d < len(name) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the edits from a to b. It is 1 where just two neighbours have changed places.
func distance(a, b string) int {
	for i := 1; i < len(a) && len(a) == len(b); i++ {
		if a[i-1] != b[i-1] && a[i-1] == b[i] && a[i] == b[i-1] && a[:i-1] == b[:i-1] && a[i+1:] == b[i+1:] {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}

// syntaxOf has the SQL for the parser's nodes and fields whose own names do not say it.
var syntaxOf = map[string]string{
	"locking_clause": "FOR UPDATE and FOR SHARE", "returning_list": "RETURNING", "on_conflict_clause": "ON CONFLICT",
	"into_clause": "INTO here", "inh_relations": "INHERITS", "partspec": "PARTITION BY", "partbound": "PARTITION OF", "of_typename": "OF",
	"options": "WITH options", "tablespacename": "TABLESPACE", "table_space_name": "TABLESPACE", "access_method": "USING",
	"search_clause": "SEARCH", "cycle_clause": "CYCLE", "recursive": "WITH RECURSIVE", "ordinality": "WITH ORDINALITY",
	"is_rowsfrom": "ROWS FROM", "coldeflist": "a column definition list", "coll_clause": "COLLATE", "storage_name": "STORAGE",
	"func_variadic": "VARIADIC", "use_op": "ORDER BY ... USING", "indirection": "a target that is part of a column",
	"pct_type": "%TYPE", "concurrent": "CONCURRENTLY", "agg_order": "ORDER BY in this call", "agg_filter": "FILTER in this call",
	"agg_distinct": "DISTINCT in this call", "agg_star": "* in this call", "agg_within_group": "WITHIN GROUP in this call",
	"CreateStmt": "CREATE TABLE here", "IndexStmt": "CREATE INDEX", "ViewStmt": "CREATE VIEW", "VacuumStmt": "VACUUM and ANALYZE", "CreateSeqStmt": "CREATE SEQUENCE",
	"TransactionStmt": "transactions; each statement commits by itself", "RangeTableSample": "TABLESAMPLE", "TableLikeClause": "LIKE",
	"CollateClause": "COLLATE; strings compare by their bytes", "RowExpr": "a row value here", "SetToDefault": "DEFAULT here",
	"NamedArgExpr": "a named argument here", "RenameStmt": "ALTER ... RENAME", "RangeTableFunc": "XMLTABLE",
}

// syntax turns the name of a node or field, such as AlterTableStmt, into SQL.
func syntax(name protoreflect.Name) string {
	if known, ok := syntaxOf[string(name)]; ok {
		return known
	}
	var words strings.Builder
	for i, r := range strings.TrimSuffix(strings.TrimSuffix(string(name), "Stmt"), "Expr") {
		if i > 0 && unicode.IsUpper(r) {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToUpper(r))
	}
	return strings.ReplaceAll(words.String(), "_", " ")
}

// refuse fails on a node that we do not run.
func (b *binder) refuse(n *pg.Node) {
	if b.enter(n); body(n) == nil {
		invalid("an expression is missing")
	}
	unsupported("%s", syntax(body(n).ProtoReflect().Descriptor().Name()))
}

// only fails if m has any field but its location and those that are listed.
func only(m proto.Message, handled ...protoreflect.Name) {
	r := m.ProtoReflect()
	for i, fields := 0, r.Descriptor().Fields(); i < fields.Len(); i++ {
		if f := fields.Get(i); f.Name() != "location" && !slices.Contains(handled, f.Name()) && r.Has(f) {
			unsupported("%s", syntax(f.Name()))
		}
	}
}
