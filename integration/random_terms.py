"""Random tables and scalar expressions, each written both as Substrait and as SQL."""

import datetime
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
from plans import Message, call, literal, type_of

# Floats are multiples of a quarter, so that their sums are exact in any order.
VALUES: dict[str, tuple[pa.DataType, list[Any]]] = {
    "BIGINT": (pa.int64(), [-3, -1, 0, 1, 2, 3, 4, 7, 1000]),
    "DOUBLE": (pa.float64(), [-1.5, -0.0, 0.0, 0.25, 2.0, 2.5, math.inf, math.nan]),
    "VARCHAR": (
        pa.string(),
        ["", "a", "ab", "Ab", "b", "né", "a rather long text, the first", "a rather long text, 2"],
    ),
    "DECIMAL(12,2)": (pa.decimal128(12, 2), [Decimal(units).scaleb(-2) for units in (-250, 0, 1, 100, 199, 99999)]),
    "DATE": (pa.date32(), [datetime.date(1970, 1, 1) + datetime.timedelta(days) for days in (-1, 0, 59, 11016, 20000)]),
    "BOOLEAN": (pa.bool_(), [False, True]),
}
INTEGER, FLOAT, TEXT, DECIMAL, DATE, BOOLEAN = VALUES
# The kind of a result whose last digits may differ between engines. Nothing is computed from it.
ROUNDED = "rounded"

STORED = {"i": INTEGER, "j": INTEGER, "n": INTEGER, "f": FLOAT, "s": TEXT, "e": TEXT, "m": DECIMAL, "d": DATE}
STORED |= {"b": BOOLEAN}
TABLE_ROWS = {"none": 0, "one": 1, "few": 6, "several": 19, "many": 45, "large": 2500}
COMPARISONS = {"equal": "=", "not_equal": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


def make_table(rows: int) -> pa.Table:
    """Column n is a narrower integer that is unique and never null, and e is a dictionary."""
    rng = random.Random(rows)
    columns = {}
    for name, kind in STORED.items():
        arrow, values = VALUES[kind]
        columns[name] = pa.array([None if rng.random() < 0.15 else rng.choice(values) for _ in range(rows)], arrow)
    columns["n"] = pa.array(rng.sample(range(rows), rows), pa.int32())
    columns["e"] = columns["e"].dictionary_encode()
    return pa.table(columns)


@dataclass(frozen=True)
class Term:
    message: Message
    sql: str
    kind: str


def constant(value: Any, kind: str) -> Term:
    text = "NULL" if value is None else f"'{value}'"
    return Term(literal(value, VALUES[kind][0]), f"CAST({text} AS {kind})", kind)


def apply(function: str, template: str, kind: str, *arguments: Term) -> Term:
    sql = template.format(*(argument.sql for argument in arguments))
    return Term(call(function, *(argument.message for argument in arguments)), f"({sql})", kind)


def cast(term: Term, kind: str) -> Term:
    message = {"cast": {"input": term.message, "type": type_of(VALUES[kind][0])}}
    return Term(message, f"CAST({term.sql} AS {kind})", kind)


def compare(function: str, left: Term, right: Term) -> Term:
    return apply(function, "{} " + COMPARISONS.get(function, "IS NOT DISTINCT FROM") + " {}", BOOLEAN, left, right)


def both(left: Term, right: Term) -> Term:
    return apply("and", "{} AND {}", BOOLEAN, left, right)


@dataclass(frozen=True)
class Scope:
    """Draws expressions over some columns."""

    rng: random.Random
    columns: Sequence[Term]

    def column(self) -> Term:
        return self.rng.choice(self.columns)

    def constant(self, kind: str) -> Term:
        return constant(None if self.rng.random() < 0.05 else self.rng.choice(VALUES[kind][1]), kind)

    def leaf(self, kind: str) -> Term:
        fitting = [column for column in self.columns if column.kind == kind]
        return self.rng.choice(fitting) if fitting else self.constant(kind)

    def value(self, kind: str, depth: int = 1) -> Term:
        if depth <= 0 or self.rng.random() < 0.5:
            return self.leaf(kind)
        if kind == BOOLEAN:
            return self.condition(depth - 1)
        x, y = self.value(kind, depth - 1), self.rng.choice([self.leaf, self.constant])(kind)
        forms: list[Callable[[], Term]] = [
            lambda: apply("coalesce", "coalesce({}, {})", kind, x, y),
            lambda: self._case(x, y),
        ]
        if kind in (INTEGER, FLOAT, DECIMAL):
            forms += [lambda: apply("add", "{} + {}", kind, x, y), lambda: apply("subtract", "{} - {}", kind, x, y)]
        if kind == INTEGER:
            forms += [
                lambda: apply("modulus", "{} % {}", kind, x, constant(3, kind)),
                lambda: apply("char_length", "length({})", kind, self.leaf(TEXT)),
            ]
        if kind == TEXT:
            forms += [
                lambda: apply("upper", "upper({})", kind, x),
                lambda: apply("concat", "{} || {}", kind, x, y),
                lambda: apply("substring", "substring({}, {}, {})", kind, x, *[constant(2, INTEGER)] * 2),
            ]
        if kind in (FLOAT, DECIMAL):
            forms.append(lambda: cast(self.leaf(INTEGER), kind))
        return self.rng.choice(forms)()

    def _case(self, then: Term, otherwise: Term) -> Term:
        test = self.condition(0)
        message = {"if_then": {"ifs": [{"if": test.message, "then": then.message}], "else": otherwise.message}}
        return Term(message, f"(CASE WHEN {test.sql} THEN {then.sql} ELSE {otherwise.sql} END)", then.kind)

    def condition(self, depth: int = 1) -> Term:
        draw, x = self.rng.random(), self.column()
        if depth > 0 and draw < 0.45:
            function = self.rng.choice(["and", "or", "or"])
            return apply(function, f"{{}} {function} {{}}", BOOLEAN, self.condition(depth - 1), self.condition(0))
        if depth > 0 and draw < 0.55:
            return apply("not", "NOT {}", BOOLEAN, self.condition(depth - 1))
        draw = self.rng.random()
        if draw < 0.15:
            function = self.rng.choice(["is_null", "is_not_null"])
            return apply(function, "{} " + function.replace("_", " "), BOOLEAN, x)
        if draw < 0.3:
            options = [self.constant(x.kind) for _ in range(3)]
            message = {"singular_or_list": {"value": x.message, "options": [option.message for option in options]}}
            return Term(message, f"({x.sql} IN ({', '.join(option.sql for option in options)}))", BOOLEAN)
        if draw < 0.5 and x.kind == TEXT:
            return apply("like", "{} LIKE {}", BOOLEAN, x, constant(self.rng.choice(["a%", "%b", "_%e%"]), TEXT))
        other = self.value(x.kind, depth) if self.rng.random() < 0.3 else self.constant(x.kind)
        return compare(self.rng.choice(list(COMPARISONS)), x, other)

    def link(self, other: "Scope") -> Term:
        """Returns a condition between this scope and another: mostly keys, and often a residual."""

        def pair(functions: Sequence[str]) -> Term:
            shared = [column.kind for column in self.columns if column.kind in {c.kind for c in other.columns}]
            kind = self.rng.choice(shared or [INTEGER])
            depth = int(self.rng.random() < 0.3)
            return compare(self.rng.choice(functions), self.value(kind, depth), other.value(kind, depth))

        equalities = ["equal"] * 4 + ["is_not_distinct_from"]
        link = pair(equalities if self.rng.random() < 0.85 else list(COMPARISONS))
        draw = self.rng.random()
        if draw < 0.15:
            return both(link, pair(equalities))
        if draw < 0.3:
            return both(link, pair(list(COMPARISONS)))
        if draw < 0.5:
            return both(link, Scope(self.rng, [*self.columns, *other.columns]).condition())
        return apply("or", "{} OR {}", BOOLEAN, link, pair(equalities)) if draw < 0.55 else link
