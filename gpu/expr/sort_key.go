package expr

// SortKey is one key of an ordering. Where nulls go does not depend on the direction.
type SortKey struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// String prints the key with whatever differs from ascending with nulls last.
func (k SortKey) String() string {
	text := k.Expr.String()
	if k.Descending {
		text += " desc"
	}
	if k.NullsFirst {
		text += " nulls first"
	}
	return text
}

// SortExprs returns the expression of each key.
func SortExprs(keys []SortKey) []Expr {
	exprs := make([]Expr, len(keys))
	for i, k := range keys {
		exprs[i] = k.Expr
	}
	return exprs
}
