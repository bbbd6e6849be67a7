"""Seeded random queries in the forms that only SQL has, over tables that share their columns' names."""

import itertools
import random
from collections.abc import Iterable

from cases import Case, Suite
from random_terms import DECIMAL, INTEGER, STORED, TABLE_ROWS, TEXT, Scope, Term, make_table

TABLES = ["one", "few", "several", "many"]
JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


def columns_of(alias: str, names: Iterable[str] = STORED) -> list[Term]:
    return [Term({}, f"{alias}.{name}" if alias else name, STORED[name]) for name in names]


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.aliases = (f"t{n}" for n in itertools.count())
        self.tables = list(TABLES)

    def table(self) -> tuple[str, list[Term]]:
        alias = next(self.aliases)
        return f"{self.rng.choice(self.tables)} {alias}", columns_of(alias)

    def source(self) -> tuple[str, list[Term]]:
        """Returns a FROM clause and its columns."""
        (left, outer), (right, inner) = self.table(), self.table()
        link, alias = Scope(self.rng, outer).link(Scope(self.rng, inner)).sql, next(self.aliases)
        keys = self.rng.sample(["i", "j", "s", "d"], self.rng.randint(1, 2))
        match self.rng.choice(["table", "on", "using", "natural", "lateral", "comma"]):
            case "table":
                return left, outer
            case "on":
                return f"{left} {self.rng.choice(JOINS)} {right} ON {link}", outer + inner
            case "using":
                joined = f"{left} {self.rng.choice(JOINS)} {right} USING ({', '.join(keys)})"
                return joined, columns_of("", keys) * 6 + outer + inner
            case "natural":
                narrow = f"(SELECT {', '.join(keys)} FROM {right}) {alias}"
                return f"{left} NATURAL {self.rng.choice(JOINS)} {narrow}", columns_of("") + columns_of(alias, keys)
            case "lateral":
                best = f"(SELECT * FROM {right} WHERE {link} ORDER BY n DESC LIMIT 2) {alias}"
                return f"{left} {self.rng.choice(JOINS[:2])} LATERAL {best} ON true", outer + columns_of(alias)
        summary = f"(SELECT count(*) AS i, max(s) AS s FROM {right} WHERE {link}) {alias}"
        return f"{left}, LATERAL {summary}", outer + columns_of(alias, ["i", "s"])

    def against_aggregate(self, scope: Scope) -> str:
        table, columns = self.table()
        inner, kind = Scope(self.rng, columns), self.rng.choice([INTEGER, DECIMAL])
        measure = f"{self.rng.choice(['', '0.5 * '])}{self.rng.choice(['min', 'sum', 'count'])}({inner.leaf(kind).sql})"
        query = f"(SELECT {measure} FROM {table} WHERE {scope.link(inner).sql})"
        return f"{scope.leaf(kind).sql} {self.rng.choice(['=', '<', '>='])} {query}"

    def select(self) -> tuple[str, range]:
        """Returns a query, and the columns that it is ordered by."""
        source, columns = self.source()
        scope = Scope(self.rng, columns)
        where = self.rng.choice(["true", scope.condition().sql, self.against_aggregate(scope)])
        rest = f"FROM {source} WHERE {where}"
        key, other = scope.value(scope.column().kind).sql, scope.column().sql
        named = self.rng.choice(["1", "k"])
        order = f"ORDER BY {named} {self.rng.choice(['ASC', 'DESC'])}, 2 {self.rng.choice(['', 'DESC NULLS LAST'])}"
        match self.rng.choice(["plain", "distinct", "distinct on", "group", "rank"]):
            case "plain":
                return f"SELECT {key} AS k, {other} AS v {rest} {order} LIMIT 20 OFFSET 1", range(2)
            case "distinct":
                return f"SELECT DISTINCT {key} AS k, {other} AS v {rest} {order}", range(2)
            case "distinct on":
                return f"SELECT DISTINCT ON ({named}) {key} AS k, {other} AS v {rest} {order}", range(2)
            case "group":
                measures = f"count(DISTINCT {other}) AS v, min({scope.leaf(TEXT).sql}) || '!' AS w"
                return f"SELECT {key} AS k, {measures} {rest} GROUP BY {named} HAVING count(*) > 1 {order}", range(2)
        rank = f"rank() OVER (ORDER BY sum({scope.leaf(INTEGER).sql}) DESC)"
        return f"SELECT {other} AS k, {rank} AS v, grouping({other}) {rest} GROUP BY ROLLUP ({other})", range(0)

    def query(self) -> tuple[str, range]:
        if self.rng.random() < 0.7:
            return self.select()
        table, columns = self.table()
        common = f"WITH few AS (SELECT * FROM {table} WHERE {Scope(self.rng, columns).condition().sql})"
        self.tables = ["few", "few", "many"]
        sql, ordered_by = self.select()
        return f"{common} {sql}", ordered_by


def prepare(seeds: Iterable[int]) -> Suite:
    import producers  # A machine that only checks a saved suite lacks what this imports.

    tables = {name: make_table(TABLE_ROWS[name]) for name in TABLES}
    connection, cases = producers.oracle(tables), []
    connection.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    for seed in seeds:
        sql, ordered_by = Generator(seed).query()
        cases.append(Case(f"sql-{seed}", sql, b"", producers.answer(connection, sql), ordered_by))
    return Suite(cases, tables)
