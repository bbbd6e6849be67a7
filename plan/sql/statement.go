package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

func (b *binder) statement(n *pg.Node) {
	switch x := body(n).(type) {
	case *pg.SelectStmt:
		if into := x.GetIntoClause(); into != nil {
			x.IntoClause = nil
			b.createAs(into, n, false)
		} else {
			b.returns(b.query(x, environment{}))
		}
	case *pg.CreateStmt:
		b.create(x)
	case *pg.CreateTableAsStmt:
		if x.GetObjtype() != pg.ObjectType_OBJECT_TABLE {
			unsupported("CREATE MATERIALIZED VIEW")
		}
		b.createAs(x.GetInto(), x.GetQuery(), x.GetIfNotExists())
	case *pg.InsertStmt:
		b.insert(x)
	case *pg.DeleteStmt:
		b.delete(x)
	case *pg.TruncateStmt: // There are no sequences to restart, and nothing to cascade to.
		b.Statement.Action = Truncate
		for _, item := range x.GetRelations() {
			_, name := b.stored(writable(b.nameOf(item.GetRangeVar())), nil)
			b.Statement.Targets = append(b.Statement.Targets, name)
		}
	case *pg.DropStmt:
		b.drop(x)
	case *pg.ExplainStmt:
		b.explain(x)
	case *pg.VariableShowStmt:
		b.show(x.GetName())
	case *pg.VariableSetStmt:
		b.set(x)
	case *pg.TransactionStmt: // All that came before a COMMIT is committed.
		if b.Statement.Action = Nothing; x.GetKind() != pg.TransactionStmtKind_TRANS_STMT_COMMIT || x.GetChain() {
			b.refuse(n)
		}
	default:
		b.refuse(n)
	}
}

func (b *binder) returns(r relation) {
	b.Statement.Rel, b.Statement.Schema = r.rel, types.Schema{Fields: fieldsOf(r)}
}

func (b *binder) explain(n *pg.ExplainStmt) {
	b.Statement.Explain = true
	for _, item := range n.GetOptions() {
		b.enter(item)
		option := item.GetDefElem()
		choice := option.GetArg().GetString_().GetSval()
		if option.GetArg() == nil {
			choice = "true"
		} else if number := option.GetArg().GetInteger(); number != nil {
			choice = strconv.Itoa(int(number.GetIval()))
		}
		switch name := option.GetDefname(); {
		case name == "analyze":
			on, _ := b.literalOf(choice, booleanType).(*expr.Literal)
			b.Statement.Analyze = on.Bool()
		case name != "format":
			unsupported("the option %.100s of EXPLAIN", strings.ToUpper(name))
		case choice != "text":
			unsupported("the format %.100s of EXPLAIN", strings.ToUpper(choice))
		}
	}
	b.statement(n.GetQuery())
}

func writable(name Name) Name {
	if name.Schema == InformationSchema {
		invalid("%s cannot be changed", InformationSchema)
	}
	return name
}

func (b *binder) drop(n *pg.DropStmt) {
	if kind := n.GetRemoveType(); kind != pg.ObjectType_OBJECT_TABLE {
		unsupported("DROP %s", strings.ReplaceAll(strings.TrimPrefix(kind.String(), "OBJECT_"), "_", " "))
	}
	only(n, "objects", "remove_type", "behavior", "missing_ok") // Nothing depends on a table, so CASCADE has no more to do.
	b.Statement.Action, b.Statement.IfExists = Drop, n.GetMissingOk()
	b.Statement.Targets = ir.Each(n.GetObjects(), func(item *pg.Node) Name { return writable(qualified(words(item.GetList().GetItems()))) })
}

// newTable returns the name of the table that a statement creates.
func (b *binder) newTable(v *pg.RangeVar, onCommit pg.OnCommitAction) Name {
	name := writable(b.nameOf(v))
	switch {
	case onCommit != pg.OnCommitAction_ONCOMMIT_NOOP && onCommit != pg.OnCommitAction_ONCOMMIT_PRESERVE_ROWS:
		unsupported("ON COMMIT")
	case v.GetRelpersistence() == "u":
		unsupported("UNLOGGED")
	case v.GetRelpersistence() == "t" && name.Schema == PublicSchema:
		invalid("a temporary table cannot be in the schema %s", PublicSchema)
	case v.GetRelpersistence() == "t":
		name.Schema = TemporarySchema
	case name.Schema == "":
		name.Schema = PublicSchema
	}
	return name
}

func (b *binder) writes(name Name, w *ir.Write) {
	w.Name, b.Statement.Action, b.Statement.Rel, b.Statement.Targets = name.Table, Write, w, []Name{name}
}

func (b *binder) creates(name Name, input ir.Rel, fields []types.Field, ifNotExists bool) {
	seen := map[string]bool{}
	for _, f := range fields {
		if seen[f.Name] {
			invalid("the table would have two columns named %.200q", f.Name)
		}
		seen[f.Name] = true
	}
	if len(fields) == 0 {
		unsupported("a table without columns")
	}
	w := &ir.Write{Input: input, Mode: ir.Create, Stored: fields}
	if ifNotExists {
		w.Mode = ir.CreateOrIgnore
	}
	b.writes(name, w)
}

func (b *binder) createAs(into *pg.IntoClause, query *pg.Node, ifNotExists bool) {
	name := b.newTable(into.GetRel(), into.GetOnCommit())
	only(into, "rel", "col_names", "on_commit", "skip_data")
	r := b.subselect(query, environment{})
	b.place = into.GetRel().GetLocation()
	if r = r.renamed(words(into.GetColNames())); into.GetSkipData() {
		r.rel = &ir.Fetch{Input: r.rel}
	}
	b.creates(name, r.rel, ir.Nullable(fieldsOf(r)), ifNotExists)
}

func (b *binder) create(n *pg.CreateStmt) {
	name := b.newTable(n.GetRelation(), n.GetOncommit())
	only(n, "relation", "table_elts", "oncommit", "if_not_exists")
	var fields []types.Field
	for _, item := range n.GetTableElts() {
		b.enter(item)
		switch element := body(item).(type) {
		case *pg.ColumnDef:
			fields = append(fields, b.columnDefinition(element))
		case *pg.TableLikeClause:
			only(element, "relation")
			like, _ := b.stored(writable(b.nameOf(element.GetRelation())), nil)
			fields = append(fields, like.Stored()...)
			check(b.Count(len(like.Stored())))
		default:
			refuseConstraint(item.GetConstraint())
		}
	}
	b.place = n.GetRelation().GetLocation()
	b.creates(name, b.table(fields, nil), fields, n.GetIfNotExists())
}

func refuseConstraint(c *pg.Constraint) {
	name := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(c.GetContype().String(), "CONSTR_"), "ATTR_"), "_", " ")
	if slices.Contains([]string{"PRIMARY", "FOREIGN"}, name) {
		name += " KEY"
	}
	unsupported("%s; a column may only be NULL or NOT NULL", name)
}

func (b *binder) columnDefinition(n *pg.ColumnDef) types.Field {
	only(n, "colname", "type_name", "is_local", "constraints")
	t := b.typeOf(n.GetTypeName())
	if t.fields != 0 && !t.IsMonthInterval() {
		unsupported("a column of intervals of some fields")
	}
	f := types.Field{Name: n.GetColname(), Type: t.DataType, Nullable: true}
	if t.length > 0 {
		f.Metadata = arrow.NewMetadata([]string{build.LengthKey}, []string{strconv.Itoa(int(t.length))})
	}
	for _, item := range n.GetConstraints() {
		switch b.enter(item); item.GetConstraint().GetContype() { //nolint:exhaustive // The others are refused.
		case pg.ConstrType_CONSTR_NULL:
		case pg.ConstrType_CONSTR_NOTNULL:
			f.Nullable = false
		default:
			if item.GetConstraint().GetContype() != pg.ConstrType_CONSTR_DEFAULT || !item.GetConstraint().GetRawExpr().GetAConst().GetIsnull() {
				refuseConstraint(item.GetConstraint())
			}
		}
	}
	return f
}
