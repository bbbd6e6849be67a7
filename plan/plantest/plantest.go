// Package plantest writes Substrait plans as JSON text, for tests. It checks
// nothing, so it writes malformed plans as readily as good ones.
package plantest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type (
	// Rel is the JSON of a relation.
	Rel string
	// Expr is the JSON of an expression.
	Expr string
	// Type is the JSON of a type.
	Type string
)

func array[T any](format string, items []T) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = fmt.Sprintf(format, item)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

var functionName = regexp.MustCompile(`@function\((.*?)\)`)

// Plan returns a whole plan, which declares the functions that root calls.
func Plan(root Rel, names ...string) []byte { return PlanWith("", root, names...) }

// PlanWith is Plan with more members, each followed by a comma. Type anchor 1
// is Arrow's u32.
func PlanWith(members string, root Rel, names ...string) []byte {
	var functions []string
	declarations := []string{`{"extensionType":{"typeAnchor":1,"name":"u32"}}`}
	body := functionName.ReplaceAllStringFunc(string(root), func(use string) string {
		name := functionName.FindStringSubmatch(use)[1]
		if !slices.Contains(functions, name) {
			declarations = append(declarations, fmt.Sprintf(`{"extensionFunction":{"functionAnchor":%d,"name":%q}}`, len(functions), name))
			functions = append(functions, name)
		}
		return fmt.Sprint(slices.Index(functions, name))
	})
	return fmt.Appendf(nil, `{%s"extensions":%s,"relations":[{"root":{"input":%s,"names":%s}}]}`,
		members, array("%s", declarations), body, array("%q", names))
}

// Names returns n names for the columns of a result.
func Names(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return names
}

// Read reads all columns of a table, and declares none.
func Read(table string) Rel { return Rel(fmt.Sprintf(`{"read":{"namedTable":{"names":[%q]}}}`, table)) }

// Declare adds a base schema to a read. names is separated by spaces.
func (r Rel) Declare(names string, columns ...Type) Rel {
	return r.With(fmt.Sprintf(`"baseSchema":{"names":%s,"struct":{"types":%s}}`, array("%q", strings.Fields(names)), array("%s", columns)))
}

// With adds members to the outermost relation.
func (r Rel) With(members string) Rel { return r[:len(r)-2] + Rel(","+members+"}}") }

// Over returns a relation of the given kind whose input is r.
func (r Rel) Over(kind, members string) Rel {
	return Rel(fmt.Sprintf(`{%q:{"input":%s,%s}}`, kind, r, members))
}

// Emit adds an output mapping to the outermost relation.
func (r Rel) Emit(columns ...int) Rel {
	return r.With(`"common":{"emit":{"outputMapping":` + array("%d", columns) + `}}`)
}

// Filter keeps the rows of r that meet a condition.
func (r Rel) Filter(condition Expr) Rel { return r.Over("filter", `"condition":`+string(condition)) }

// Project appends expressions to the columns of r.
func (r Rel) Project(exprs ...Expr) Rel {
	return r.Over("project", `"expressions":`+array("%s", exprs))
}

// Fetch skips and limits the rows of r.
func (r Rel) Fetch(offset, count int) Rel {
	return r.Over("fetch", fmt.Sprintf(`"offset":%d,"count":%d`, offset, count))
}

// Extension applies the named message of plan/extensions, with the given members.
func (r Rel) Extension(name string, members ...string) Rel {
	all := append([]string{`"@type":"type.googleapis.com/warpflight.` + name + `"`}, members...)
	return r.Over("extensionSingle", `"detail":{`+strings.Join(all, ",")+`}`)
}

// Keys is the keys member of an extension.
func Keys(columns ...int) string { return `"keys":{"columns":` + array("%d", columns) + `}` }

// Col refers to a column, and then to fields of its structs.
func Col(path ...int) Expr {
	segment := ""
	for _, field := range slices.Backward(path) {
		if segment != "" {
			segment = `,"child":` + segment
		}
		segment = fmt.Sprintf(`{"structField":{"field":%d%s}}`, field, segment)
	}
	return Expr(`{"selection":{"directReference":` + segment + `,"rootReference":{}}}`)
}

// Literal is a literal of the given kind, such as "i32", with a value in JSON.
func Literal(kind string, value any) Expr {
	return Expr(fmt.Sprintf(`{"literal":{%q:%v}}`, kind, value))
}

// Int is an i64 literal.
func Int(v int) Expr { return Literal("i64", v) }

// List is a list literal of one kind, with values in JSON.
func List[T any](kind string, values ...T) Expr {
	if len(values) == 0 {
		return Literal("emptyList", `{"type":`+Simple(kind)+`}`)
	}
	return Literal("list", `{"values":`+array(`{"`+kind+`":%v}`, values)+`}`)
}

// Call calls a function.
func Call(name string, args ...Expr) Expr {
	return Expr(fmt.Sprintf(`{"scalarFunction":{"functionReference":@function(%s),"arguments":%s}}`, name, array(`{"value":%s}`, args)))
}

// Enum adds an enum argument to a call.
func (e Expr) Enum(value string) Expr {
	return e[:len(e)-3] + Expr(fmt.Sprintf(`,{"enum":%q}]}}`, value))
}

// If chooses between two values.
func If(condition, then, otherwise Expr) Expr {
	return `{"ifThen":{"ifs":[{"if":` + condition + `,"then":` + then + `}],"else":` + otherwise + `}}`
}

// Simple is a type without parameters, such as "i32".
func Simple(kind string) Type { return Type(fmt.Sprintf(`{%q:{}}`, kind)) }
