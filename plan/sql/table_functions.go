package sql

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/extensions"
	"warpflight/plan/ir"
)

// tableOperators has the message of each operator. Its fields are the arguments after the input.
var tableOperators = map[string]proto.Message{
	"distinct_rows": &extensions.DistinctRows{}, "unique_rows": &extensions.UniqueRows{},
	"drop_nulls": &extensions.DropNulls{}, "drop_nans": &extensions.DropNans{},
	"distinct_indices": &extensions.DistinctIndices{}, "match_dictionaries": &extensions.MatchDictionaries{},
	"distinct_count": &extensions.DistinctCount{}, "distinct_count_column": &extensions.DistinctCountColumn{},
	"unique_count": &extensions.UniqueCount{}, "unique_count_column": &extensions.UniqueCountColumn{},
}

func (b *binder) tableFunction(item *pg.RangeFunction, env environment) relation {
	node := item.GetFunctions()[0].GetList().GetItems()[0]
	b.enter(node)
	only(item, "lateral", "functions", "alias")
	n := node.GetFuncCall()
	name := strings.ToLower(builtIn(n.GetFuncname()))
	s, alias := b.scope(oneRow(), env, "FROM"), item.GetAlias()
	if message, ok := tableOperators[name]; ok {
		only(n, "funcname", "args", "funcformat")
		return aliased(s.tableOperator(name, message.ProtoReflect().New(), n.GetArgs()).called(Name{Table: name}), alias)
	}
	var r relation
	if _, err := expr.Lookup(name); name == "generate_series" {
		only(n, "funcname", "args", "funcformat")
		r = relationOf(s.series(s.expressions(n.GetArgs())))
	} else if _, ok := functions[name]; ok || err == nil || n == nil || missingFunctions[name] != "" {
		v := s.expression(node)
		name, r = v.name, relationOf(must(b.Project(s.input.rel, []expr.Expr{s.typed(v)})))
	} else {
		unsupported("the table function %.200q%s", name, suggest(name, append(slices.Sorted(maps.Keys(tableOperators)), "generate_series")))
	}
	if alias != nil {
		name = alias.GetAliasname()
	}
	return aliased(r.renamed([]string{name}).called(Name{Table: name}), alias)
}

func (s *scope) tableOperator(name string, message protoreflect.Message, args []*pg.Node) relation {
	place := s.place
	if len(args) == 0 {
		invalid("%s needs a table or a query in brackets", name)
	}
	input := s.operatorInput(args[0])
	keys, fields, given := ir.Positions(input.width()), message.Descriptor().Fields(), map[protoreflect.Name]bool{}
	for i, arg := range args[1:] {
		s.enter(arg)
		field := argumentField(name, fields, i, arg.GetNamedArgExpr())
		if given[field.Name()] {
			invalid("%s is given twice", field.Name())
		}
		if given[field.Name()] = true; arg.GetNamedArgExpr() != nil {
			arg = arg.GetNamedArgExpr().GetArg()
		}
		if field.Name() == "keys" {
			keys = s.columnsNamed(input, s.setting(arg, field, must(expr.NewList(textType, nil))).Elements()...)
		} else {
			message.Set(field, s.operatorArgument(input, arg, field))
		}
	}
	if s.place = place; fields.ByName("column") != nil && !given["column"] && input.width() != 1 {
		invalid("%s needs the name of a column", name)
	}
	rel := must(build.Operator(input.rel, keys, message.Interface()))
	if _, ok := rel.(*ir.Summary); ok {
		return relationOf(rel)
	}
	return relation{rel: rel, columns: input.columns}
}

func (s *scope) operatorInput(n *pg.Node) relation {
	if s.enter(n); n.GetColumnRef() != nil && !isStar(n.GetColumnRef()) {
		return s.named(qualified(words(n.GetColumnRef().GetFields())), s.environment)
	}
	if n.GetSubLink().GetSubLinkType() != pg.SubLinkType_EXPR_SUBLINK {
		invalid("the first argument is the name of a table, or a query in brackets")
	}
	return s.subselect(n.GetSubLink().GetSubselect(), s.environment)
}

// argumentField returns the field that an argument sets, by its name if it has one and else by its position.
func argumentField(function string, fields protoreflect.FieldDescriptors, position int, named *pg.NamedArgExpr) protoreflect.FieldDescriptor {
	if named == nil && position < fields.Len() {
		return fields.Get(position)
	}
	field := fields.ByName(protoreflect.Name(named.GetName()))
	if field == nil {
		names := ir.Each(ir.Positions(fields.Len()), func(i int) string { return string(fields.Get(i).Name()) })
		invalid("after its input %s takes %s%s", function, strings.Join(names, ", "), suggest(named.GetName(), names))
	}
	return field
}

// setting binds an argument that is a constant of the sample's type.
func (s *scope) setting(n *pg.Node, field protoreflect.FieldDescriptor, sample *expr.Literal) *expr.Literal {
	l, _ := fitted(s.constant(s.expression(n), "an argument", sample), sample.Type()).(*expr.Literal)
	if l.IsNull() || !l.Type().Equal(sample.Type()) {
		fail(types.ErrInvalidType, "%s must be of type %s, and not null", field.Name(), TypeName(sample.Type()))
	}
	return l
}

func (s *scope) operatorArgument(input relation, n *pg.Node, field protoreflect.FieldDescriptor) protoreflect.Value {
	switch {
	case field.Name() == "column":
		return protoreflect.ValueOfInt32(int32(s.columnsNamed(input, s.setting(n, field, textLiteral(input.columns[0].name)))[0]))
	case field.Kind() == protoreflect.BoolKind:
		return protoreflect.ValueOfBool(s.setting(n, field, expr.Bool(true)).Bool())
	case field.Kind() == protoreflect.EnumKind:
		choice := field.Enum().Values().ByName(protoreflect.Name("KEEP_" + strings.ToUpper(s.setting(n, field, textLiteral("any")).Text())))
		if choice == nil {
			invalid("keep is 'any', 'first', 'last' or 'none'")
		}
		return protoreflect.ValueOfEnum(choice.Number())
	}
	return protoreflect.ValueOfInt32(int32(ir.Constant(s.setting(n, field, expr.Int32(0)))))
}

func (s *scope) columnsNamed(input relation, names ...*expr.Literal) []int {
	finder := newFinder(input.columns)
	return ir.Each(names, func(name *expr.Literal) int {
		if s.Describe && name.IsNull() {
			return 0
		}
		return finder.need(name.Text(), input.columns, "the input").position
	})
}
