"""Seeded random relational trees, each written both as Substrait and as SQL, with DuckDB's answers.

Usage: random_plans.py COUNT FOLDER [FIRST_SEED]. The folder is then what WARPFLIGHT_RANDOM_CASES names.
"""

import itertools
import random
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cases import Case, Suite
from plans import Message, Plan, field, invocation, is_in, measure, sort_key
from random_terms import (
    BOOLEAN,
    COMPARISONS,
    DECIMAL,
    FLOAT,
    INTEGER,
    ROUNDED,
    STORED,
    TABLE_ROWS,
    Scope,
    Term,
    apply,
    both,
    cast,
    compare,
    constant,
    make_table,
)

DIRECTIONS = ["ASC_NULLS_FIRST", "ASC_NULLS_LAST", "DESC_NULLS_FIRST", "DESC_NULLS_LAST"]
PAIRING_JOINS = {"INNER": "INNER", "LEFT": "LEFT", "RIGHT": "RIGHT", "OUTER": "FULL"}
PAIRING_JOINS |= {"LEFT_SINGLE": "LEFT", "RIGHT_SINGLE": "RIGHT"}
TESTING_JOINS = [f"{side}_{test}" for side in ("LEFT", "RIGHT") for test in ("SEMI", "ANTI", "MARK")]
SET_OPERATIONS = {
    "UNION_ALL": "UNION ALL",
    "UNION_DISTINCT": "UNION",
    "MINUS_PRIMARY": "EXCEPT",
    "MINUS_PRIMARY_ALL": "EXCEPT ALL",
    "INTERSECTION_MULTISET": "INTERSECT",
    "INTERSECTION_MULTISET_ALL": "INTERSECT ALL",
}
SET_COMPARISONS = dict(zip(COMPARISONS.values(), ["EQ", "NE", "LT", "LE", "GT", "GE"], strict=True))
# A tree runs over this many choices of tables, which costs few more kernels than one.
# The last choice starts from the large table.
VARIANTS = 4
MOST_ROWS = 10_000


@dataclass(frozen=True)
class Query:
    """A relation whose columns have names that no other has, so that SQL needs no qualifiers."""

    plan: Plan
    sql: str
    kinds: list[str]
    ordered_by: Sequence[int] = ()

    def columns(self, first: int = 0, steps_out: int = 0) -> list[Term]:
        named = enumerate(zip(self.plan.names, self.kinds, strict=True), first)
        return [Term(field(i, steps_out), name, kind) for i, (name, kind) in named]


class Generator:
    def __init__(self, seed: int, variant: int) -> None:
        self.rng = random.Random(seed)
        self.table_rng = random.Random(seed * VARIANTS + variant)
        self.names = (f"c{number}" for number in itertools.count())
        self.first_tables = ["large"] if variant == VARIANTS - 1 else []
        self.enclosing: list[Query] = []

    def scope(self, query: Query, first: int = 0, steps_out: int = 0) -> Scope:
        return Scope(self.rng, [column for column in query.columns(first, steps_out) if column.kind != ROUNDED])

    def some(self, query: Query, least: int, most: int) -> list[Term]:
        columns = self.scope(query).columns
        return self.rng.sample(columns, min(len(columns), self.rng.randint(least, most)))

    def relation(self, depth: int) -> Query:
        if depth <= 0:
            return self.read()
        steps = [self.join] * 3 + [self.aggregate, self.window, self.subquery] * 2
        steps += [self.filter, self.project, self.set_operation, self.sort]
        return self.rng.choice(steps)(self.relation(depth - 1), depth - 1)

    def read(self) -> Query:
        (table,) = self.first_tables or self.table_rng.choices(list(TABLE_ROWS), [1, 1, 5, 8, 5, 0])
        self.first_tables = []
        stored = [self.rng.choice("ijn"), *self.rng.sample([name for name in STORED if name not in "in"], 3)]
        stored = list(dict.fromkeys(stored))
        names = [next(self.names) for _ in stored]
        plan = Plan({"read": {"named_table": {"names": [table]}, "base_schema": {"names": stored}}}, names)
        sql = f"SELECT {', '.join(map('{} AS {}'.format, stored, names))} FROM {table}"
        query = Query(plan, sql, [STORED[name] for name in stored])
        if self.enclosing and self.rng.random() < 0.7:
            steps = self.rng.randint(1, len(self.enclosing))
            return self.where(query, self.scope(query).link(self.scope(self.enclosing[-steps], 0, steps)))
        return query

    def where(self, query: Query, condition: Term) -> Query:
        sql = f"SELECT * FROM ({query.sql}) WHERE {condition.sql}"
        return Query(query.plan.filter(condition.message), sql, query.kinds)

    def select(self, query: Query, terms: Sequence[Term]) -> Query:
        named = {next(self.names): term for term in terms}
        plan = query.plan.project(**{name: term.message for name, term in named.items()})
        sql = f"SELECT {', '.join(f'{term.sql} AS {name}' for name, term in named.items())} FROM ({query.sql})"
        return Query(plan, sql, [term.kind for term in terms])

    def filter(self, query: Query, _: int) -> Query:
        return self.where(query, self.scope(query).condition(2))

    def project(self, query: Query, _: int) -> Query:
        scope = self.scope(query)
        return self.select(query, [*self.some(query, 0, 2), *(scope.value(scope.column().kind, 2) for _ in range(2))])

    def order(self, terms: Iterable[Term]) -> tuple[list[Message], str]:
        keys = [(term, self.rng.choice(DIRECTIONS)) for term in terms]
        sql = ", ".join(f"{term.sql} {direction.replace('_', ' ')}" for term, direction in keys)
        return [sort_key(term.message, direction) for term, direction in keys], sql

    def sort(self, query: Query, _: int) -> Query:
        """Sorts by every column, so that a limit keeps the same rows in any engine."""
        query = self.select(query, self.some(query, 1, 4))
        keys, order = self.order(query.columns())
        plan, sql = query.plan.sort(*keys), f"{query.sql} ORDER BY {order}"
        if self.rng.random() < 0.7:
            offset, count = self.rng.choice([0, 0, 2]), self.rng.choice([1, 3, 12, 40])
            plan, sql = plan.fetch(offset, count), f"{sql} LIMIT {count} OFFSET {offset}"
        return Query(plan, sql, query.kinds, range(len(keys)))

    def join(self, left: Query, depth: int) -> Query:
        kind = self.rng.choice([*PAIRING_JOINS, *TESTING_JOINS, "INNER", "LEFT", "cross"])
        right = self.relation(self.rng.randint(0, min(depth, 1)))
        if kind.startswith("RIGHT"):
            left, right = right, left
        if kind.endswith("SINGLE"):
            return self.single_join(kind, left, right)
        condition = self.scope(left).link(self.scope(right, len(left.kinds)))
        if kind in PAIRING_JOINS:
            return self.pair(kind, left, right, condition)
        if kind == "cross":
            plan = Plan({"cross": {"left": left.plan.rel, "right": right.plan.rel}}, left.plan.names + right.plan.names)
            cross = Query(plan, f"SELECT * FROM ({left.sql}), ({right.sql})", left.kinds + right.kinds)
            return self.where(cross, condition)

        kept, other = (left, right) if kind.startswith("LEFT") else (right, left)
        plan = left.plan.join(right.plan, condition.message, kind).named(*kept.plan.names)
        exists = f"EXISTS (SELECT * FROM ({other.sql}) WHERE {condition.sql}"
        if not kind.endswith("MARK"):
            return Query(plan, f"SELECT * FROM ({kept.sql}) WHERE {'NOT' * ('ANTI' in kind)} {exists})", kept.kinds)
        mark = next(self.names)
        sql = f"CASE WHEN {exists}) THEN true WHEN NOT {exists} IS NULL) THEN false END"
        return Query(
            plan.named(*plan.names, mark), f"SELECT *, {sql} AS {mark} FROM ({kept.sql})", [*kept.kinds, BOOLEAN]
        )

    def pair(self, kind: str, left: Query, right: Query, condition: Term) -> Query:
        sql = f"SELECT * FROM ({left.sql}) {PAIRING_JOINS[kind]} JOIN ({right.sql}) ON {condition.sql}"
        return Query(left.plan.join(right.plan, condition.message, kind), sql, left.kinds + right.kinds)

    def single_join(self, kind: str, left: Query, right: Query) -> Query:
        """Groups the side that may match only once by its key."""
        if kind == "LEFT_SINGLE":
            right = self.group(right, self.some(right, 1, 1))
            key = right.columns(len(left.kinds))[0]
            other = self.scope(left).leaf(key.kind)
        else:
            left = self.group(left, self.some(left, 1, 1))
            key = left.columns()[0]
            other = self.scope(right, len(left.kinds)).leaf(key.kind)
        residual = Scope(self.rng, [key, other]).condition(0)
        condition = compare("equal", key, other)
        return self.pair(kind, left, right, both(condition, residual) if self.rng.random() < 0.3 else condition)

    def measure(self, scope: Scope, plain: bool = False) -> Term:
        """Returns a Measure message. A plain one is exact, and neither distinct nor filtered."""
        x = scope.value(scope.column().kind, int(self.rng.random() < 0.3))
        forms = [("count", INTEGER), ("min", x.kind), ("max", x.kind)]
        if x.kind in (INTEGER, FLOAT, DECIMAL):
            forms += [("sum", x.kind)] * 3 + [("avg", ROUNDED)] * (not plain)
        if x.kind == BOOLEAN:
            forms += [("bool_and", BOOLEAN), ("bool_or", BOOLEAN)]
        if x.kind == INTEGER and not plain:
            forms.append(("median", ROUNDED))
        function, kind = self.rng.choice(forms)
        arguments = [cast(x, FLOAT) if kind == ROUNDED and x.kind == INTEGER else x]
        distinct = not plain and self.rng.random() < 0.25
        if self.rng.random() < 0.15:
            function, kind, arguments, distinct = "count", INTEGER, [], False
        sql = f"{function}({'DISTINCT ' * distinct}{arguments[0].sql if arguments else '*'})"
        where = None
        if not plain and self.rng.random() < 0.25:
            condition = scope.condition(0)
            where, sql = condition.message, f"{sql} FILTER (WHERE {condition.sql})"
        return Term(measure(function, *(a.message for a in arguments), distinct=distinct, where=where), sql, kind)

    def group(self, query: Query, keys: list[Term], sets: Sequence[Sequence[int]] = ()) -> Query:
        count = self.rng.randint(0 if keys else 1, 3)
        measures = {next(self.names): self.measure(self.scope(query), not keys and i == 0) for i in range(count)}
        names = [key.sql for key in keys]
        plan = query.plan.group(*names, sets=sets, **{name: m.message for name, m in measures.items()})
        listed = ", ".join(f"({', '.join(names[i] for i in chosen)})" for chosen in sets)
        outputs = ", ".join([*names, *(f"{m.sql} AS {name}" for name, m in measures.items())])
        grouping = f"GROUPING SETS ({listed})" if sets else ", ".join(names) or "()"
        sql = f"SELECT {outputs} FROM ({query.sql}) GROUP BY {grouping}"
        return Query(plan.emit(*range(len(plan.names))), sql, [term.kind for term in (*keys, *measures.values())])

    def aggregate(self, query: Query, _: int) -> Query:
        keys = self.some(query, int(self.rng.random() < 0.8), 2)
        rollup = [range(count) for count in range(len(keys), -1, -1)]
        return self.group(query, keys, rollup if keys and self.rng.random() < 0.25 else ())

    def set_operation(self, query: Query, depth: int) -> Query:
        first = self.select(query, self.some(query, 1, 2))
        other = query if self.rng.random() < 0.2 else self.relation(min(depth, 1))
        second = self.select(other, [self.scope(other).value(kind) for kind in first.kinds])
        operation, words = self.rng.choice(list(SET_OPERATIONS.items()))
        rel = {"set": {"inputs": [first.plan.rel, second.plan.rel], "op": f"SET_OP_{operation}"}}
        return Query(replace(first.plan, rel=rel), f"({first.sql}) {words} ({second.sql})", first.kinds)

    def frame(self, unit: str, offsets: bool) -> tuple[Message, str]:
        def bound(offset: int | None, unbounded: str) -> tuple[Message, str]:
            if not offset:
                return ({"current_row": {}}, "CURRENT ROW") if offset == 0 else ({"unbounded": {}}, unbounded)
            side = "following" if offset > 0 else "preceding"
            return {side: {"offset": abs(offset)}}, f"{abs(offset)} {side}"

        low, high = sorted(self.rng.choices([-5, -2, -1, 0, 0, 1, 3] if offsets else [0], k=2))
        lower, start = bound(self.rng.choice([low, low, None]), "UNBOUNDED PRECEDING")
        upper, end = bound(self.rng.choice([high, high, None]), "UNBOUNDED FOLLOWING")
        message = {"bounds_type": f"BOUNDS_TYPE_{unit}", "lower_bound": lower, "upper_bound": upper}
        return message, f"{unit} BETWEEN {start} AND {end}"

    def window(self, query: Query, _: int) -> Query:
        """A call that tells peers apart orders by every column, so that peers are the same row."""
        query = self.select(query, self.some(query, 2, 3))
        scope, partition = self.scope(query), self.some(query, 0, 1)
        by_row = self.rng.random() < 0.6
        ordering = self.some(query, 3, 3) if by_row else self.some(query, 1, 2)
        keys, order = self.order(ordering)
        over = f"PARTITION BY {partition[0].sql} ORDER BY {order}" if partition else f"ORDER BY {order}"

        def draw() -> Term:
            x, two = scope.column(), constant(2, INTEGER)
            forms: list[tuple[str, str, list[Term]]] = [("rank", INTEGER, []), ("dense_rank", INTEGER, [])]
            forms += [("percent_rank", ROUNDED, []), ("cume_dist", ROUNDED, [])]
            if by_row:
                forms = [("row_number", INTEGER, []), ("ntile", INTEGER, [constant(3, INTEGER)]), ("lag", x.kind, [x])]
                forms += [("lead", x.kind, [x, two, scope.constant(x.kind)]), ("nth_value", x.kind, [x, two])]
                forms += [("first_value", x.kind, [x]), ("last_value", x.kind, [x])]
            function, kind, arguments = self.rng.choice(forms)
            message = invocation(function, *(argument.message for argument in arguments))
            term = Term(message, f"{function}({', '.join(argument.sql for argument in arguments)})", kind)
            if aggregates := self.rng.random() < 0.5:
                term = self.measure(scope, plain=True)
                message = term.message["measure"]
            measurable = by_row or [key.kind for key in ordering] == [INTEGER]
            framed = aggregates or function.endswith("value")
            frame, words = self.frame("ROWS" if by_row else "RANGE", measurable) if framed else ({}, "")
            message = {**message, **frame, "partitions": [key.message for key in partition], "sorts": keys}
            return Term({"window_function": message}, f"{term.sql} OVER ({over} {words})", term.kind)

        return self.select(query, [*query.columns(), *(draw() for _ in range(self.rng.randint(1, 2)))])

    def subquery(self, query: Query, depth: int) -> Query:
        self.enclosing.append(query)
        inner = self.relation(self.rng.randint(0, min(depth + 1, 2)) if len(self.enclosing) == 1 else 0)
        self.enclosing.pop()
        form, item = self.rng.choice(["exists", "in", "compare", "scalar"]), self.scope(inner).column()
        x = self.scope(query).leaf(item.kind)
        inner = self.group(inner, []) if form == "scalar" else self.select(inner, [item])
        if form == "exists":
            exists = {"predicate_op": "PREDICATE_OP_EXISTS", "tuples": inner.plan.rel}
            term = Term({"subquery": {"set_predicate": exists}}, f"EXISTS ({inner.sql})", BOOLEAN)
        elif form == "in":
            term = Term(is_in(x.message, inner.plan), f"({x.sql} IN ({inner.sql}))", BOOLEAN)
        elif form == "compare":
            (sign, operation), reduction = self.rng.choice([*SET_COMPARISONS.items()]), self.rng.choice(["ANY", "ALL"])
            how = {"reduction_op": f"REDUCTION_OP_{reduction}", "comparison_op": f"COMPARISON_OP_{operation}"}
            message = {"subquery": {"set_comparison": {**how, "left": x.message, "right": inner.plan.rel}}}
            term = Term(message, f"({x.sql} {sign} {reduction} ({inner.sql}))", BOOLEAN)
        else:
            inner = self.select(inner, inner.columns()[:1])
            term = Term({"subquery": {"scalar": {"input": inner.plan.rel}}}, f"({inner.sql})", inner.kinds[0])

        if self.rng.random() < 0.4:
            return self.select(query, [*self.some(query, 1, 3), term])
        if form == "scalar":
            term = compare(self.rng.choice(list(COMPARISONS)), self.scope(query).leaf(term.kind), term)
        if self.rng.random() < 0.4:
            term = apply("not", "NOT {}", BOOLEAN, term)
        if self.rng.random() < 0.25:
            term = apply("or", "{} OR {}", BOOLEAN, term, self.scope(query).condition(0))
        return self.where(query, term)


def prepare(seeds: Iterable[int]) -> Suite:
    import producers  # A machine that only checks a saved suite lacks what this imports.

    tables = {name: make_table(rows) for name, rows in TABLE_ROWS.items()}
    connection, cases = producers.oracle(tables), {}
    for seed, variant in itertools.product(seeds, range(VARIANTS)):
        query = Generator(seed, variant).relation(1 + seed % 3)
        answer = producers.answer(connection, query.sql)
        if answer.num_rows <= MOST_ROWS:
            cases[query.sql] = Case(f"seed-{seed}-{variant}", query.sql, bytes(query.plan), answer, query.ordered_by)
    return Suite(list(cases.values()), tables)


if __name__ == "__main__":
    first_seed = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    prepare(range(first_seed, first_seed + int(sys.argv[1]))).save(Path(sys.argv[2]))
