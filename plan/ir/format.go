package ir

import (
	"fmt"
	"strings"

	"warpflight/gpu/types"
)

// Format prints a plan with one relation a line, each above its indented
// inputs. A shared subplan is printed once, after a number that stands for it
// from then on. Equal plans print alike.
func Format(r Rel) string {
	var text strings.Builder
	readers, numbers := Readers(r), map[Rel]int{}
	var write func(r Rel, indent string)
	write = func(r Rel, indent string) {
		if n, ok := numbers[r]; ok {
			fmt.Fprintf(&text, "%s@%d\n", indent, n)
			return
		}
		text.WriteString(indent)
		if readers[r] > 1 {
			numbers[r] = len(numbers) + 1
			fmt.Fprintf(&text, "@%d = ", numbers[r])
		}
		text.WriteString(r.String() + "\n")
		for _, input := range r.Inputs() {
			write(input, indent+"  ")
		}
	}
	write(r, "")
	return text.String()
}

func list[T any](items []T, show func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = show(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func stringers[T fmt.Stringer](items []T) string { return list(items, T.String) }

// FormatFields prints names and types, as in "[a:int64, b:string]". It shows
// a dictionary's index type too.
func FormatFields(fields []types.Field) string {
	return list(fields, func(f types.Field) string {
		if f.Type.IsDictionary() {
			return fmt.Sprintf("%s:%s/%s", f.Name, f.Type, f.Type.Index)
		}
		return f.Name + ":" + f.Type.String()
	})
}

func (r *Scan) String() string { return fmt.Sprintf("scan %s %s", r.Name, FormatFields(r.Output)) }

func (r *Values) String() string {
	return fmt.Sprintf("values rows=%d %s", r.Rows, FormatFields(r.Output))
}

func (r *Filter) String() string { return "filter " + r.Condition.String() }

func (r *Project) String() string { return "project " + stringers(r.Exprs) }

func (r *Fetch) String() string {
	if r.Count == NoLimit {
		return fmt.Sprintf("fetch offset=%d", r.Offset)
	}
	return fmt.Sprintf("fetch offset=%d count=%d", r.Offset, r.Count)
}

var keepNames = [...]string{"any", "first", "last", "none"}

func (e Equality) String() string {
	return fmt.Sprintf("nulls_equal=%t nans_equal=%t", e.Nulls == types.NullsEqual, e.NaNs == types.NaNsEqual)
}

func (op CompactOp) String() string {
	return [...]string{"distinct", "stable_distinct", "unique", "drop_nulls", "drop_nans"}[op]
}

func (r *Compact) String() string {
	keys := stringers(Pick(r.Input, r.Keys).Exprs)
	if r.Op == DropNulls || r.Op == DropNaNs {
		return fmt.Sprintf("%s %s threshold=%d", r.Op, keys, r.Threshold)
	}
	return fmt.Sprintf("%s %s keep=%s %s", r.Op, keys, keepNames[r.Keep], r.Equality)
}

func (op SummaryOp) String() string {
	return [...]string{
		"distinct_indices", "unique_count", "distinct_count", "unique_count_column", "distinct_count_column",
	}[op]
}

func (r *Summary) String() string {
	switch r.Op {
	case DistinctIndices:
		return fmt.Sprintf("%s keep=%s %s", r.Op, keepNames[r.Keep], r.Equality)
	case UniqueCountColumn, DistinctCountColumn:
		return fmt.Sprintf("%s include_nulls=%t nan_is_null=%t",
			r.Op, r.NullPolicy == types.IncludeNulls, r.NaNPolicy == types.NaNIsNull)
	default:
		return fmt.Sprintf("%s %s", r.Op, r.Equality)
	}
}

func (c Call) String() string {
	return fmt.Sprintf("%s %s as %s", c.Name, stringers(c.Args), FormatFields(c.Output))
}

func (r *Extend) String() string { return "extend " + stringers(r.Calls) }

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "left_semi", "left_anti", "right_semi", "right_anti", "left_single", "left_mark"}[k]
}

func (r *Join) String() string {
	text := "join " + r.Kind.String()
	if len(r.LeftKeys) > 0 {
		text += " " + list(Positions(len(r.LeftKeys)), func(i int) string {
			operator := " = "
			if r.NullAware && i == len(r.LeftKeys)-1 {
				operator = " in "
			} else if r.NullsMatch[i] {
				operator = " <=> "
			}
			return r.LeftKeys[i].String() + operator + r.RightKeys[i].String()
		})
	}
	if r.Residual != nil {
		text += " where " + r.Residual.String()
	}
	return text
}

func (r *Aggregate) String() string {
	return fmt.Sprintf("aggregate %s %s", stringers(r.Keys), stringers(r.Measures))
}

func (r *Sort) String() string {
	if r.Limit == NoLimit {
		return "sort " + stringers(r.Keys)
	}
	return fmt.Sprintf("sort %s limit=%d", stringers(r.Keys), r.Limit)
}

func (r *Window) String() string {
	return fmt.Sprintf("window partition=%s order=%s %s", stringers(r.Partition), stringers(r.Order), stringers(r.Calls))
}

func (*Union) String() string { return "union" }

func (m WriteMode) String() string {
	return [...]string{"create", "create_or_replace", "create_or_append", "create_or_ignore", "append"}[m]
}

func (r *Write) String() string {
	return fmt.Sprintf("write %s mode=%s %s", r.Name, r.Mode, FormatFields(r.Stored))
}
