"""The lazy table: methods that build a Substrait plan, and methods that have the server run it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import pyarrow as pa

from . import _substrait
from ._scope import Groups, MisplacedAggregateError, Relation, Scope, Value
from ._substrait import Message
from .errors import unplaced
from .expr import Expr, col, count, lit
from .result import SHOWN_ROWS, Result, as_html, as_text, count_of

if TYPE_CHECKING:
    import pandas
    import polars

    from .connection import Connection, Mode

Names: TypeAlias = str | Sequence[str]
Columns: TypeAlias = str | Expr | Iterable[str | Expr]
Keep = Literal["first", "last", "any", "none"]
How = Literal["inner", "left", "right", "full", "semi", "anti", "cross"]

_KEEPS = {"first": "KEEP_FIRST", "last": "KEEP_LAST", "any": "KEEP_ANY", "none": "KEEP_NONE"}
_JOINS = {"inner": "INNER", "left": "LEFT", "right": "RIGHT", "full": "OUTER"}
_JOINS |= {"semi": "LEFT_SEMI", "anti": "LEFT_ANTI", "cross": "INNER"}
_CREATE_MODES = {"create": "ERROR_IF_EXISTS", "append": "APPEND_IF_EXISTS", "replace": "REPLACE_IF_EXISTS"}


class Table:
    """A query that has not run. Methods return a new one, and each conversion runs it anew."""

    def __init__(self, connection: Connection, relation: Relation) -> None:
        self.connection = connection
        self._relation = relation

    @classmethod
    def stored(cls, connection: Connection, name: str, schema: pa.Schema) -> Self:
        """Reads the columns of a schema, by name. It makes no call."""
        if len(set(schema.names)) < len(schema):
            raise ValueError(f"the table {name!r} is stored, but a lazy table needs different names for its columns")
        read = {"named_table": {"names": [name]}, "base_schema": {"names": schema.names}}
        return cls(connection, Relation({"read": read}, dict(zip(schema.names, schema.types, strict=True))))

    @property
    def columns(self) -> list[str]:
        return list(self._relation.columns)

    @property
    @unplaced()
    def schema(self) -> pa.Schema:
        return self.connection.schema_of(self._plan)

    def select(self, *columns: Columns, **named: object) -> Table:
        """Computes these columns. If they are aggregates, the result is one row."""
        expressions = _expressions(columns, named)
        try:
            return self._project(self._scope(), expressions)
        except MisplacedAggregateError:
            return self._project(Groups(self._scope(), {}), expressions)

    def with_columns(self, *columns: Columns, **named: object) -> Table:
        """Adds columns, or replaces those of the same names."""
        return self._project(self._scope(), _expressions(self.columns) | _expressions(columns, named))

    def drop(self, *names: Names) -> Table:
        dropped = set(map(self._scope().position, _expressions(names)))
        return self.select(name for i, name in enumerate(self.columns) if i not in dropped)

    def rename(self, names: Mapping[str, str]) -> Table:
        self._positions(list(names))
        return self.select(col(name).alias(names.get(name, name)) for name in self.columns)

    def filter(self, condition: str | Expr, *more: str | Expr) -> Table:
        """Keeps the rows for which every condition is true. A string names a boolean column."""
        scope = self._scope()
        bound = [_expression(each).bind(scope) for each in (condition, *more)]
        return self._then("filter", scope, condition=(scope.call("and", *bound) if more else bound[0]).message)

    def distinct(
        self,
        subset: Names | None = None,
        *,
        keep: Keep = "first",
        stable: bool = True,
        nulls_equal: bool = True,
        nans_equal: bool = True,
    ) -> Table:
        """Keeps one row for each value of the subset, or of all columns; in their order if `stable`."""
        options = {"stable": stable, "nullsEqual": nulls_equal, "nansEqual": nans_equal}
        return self._operator("DistinctRows", subset, keep=_choose("keep", keep, _KEEPS), **options)

    def unique(self, subset: Names | None = None, *, keep: Keep = "first", nulls_equal: bool = True) -> Table:
        """Keeps one row of each run of ADJACENT equal rows, like Unix's uniq. Polars' `unique` is `distinct` here."""
        return self._operator("UniqueRows", subset, keep=_choose("keep", keep, _KEEPS), nullsEqual=nulls_equal)

    def drop_nulls(self, subset: Names | None = None, *, threshold: int | None = None) -> Table:
        """Keeps the rows with no null in the subset, or with at least `threshold` values there that are not null."""
        return self._operator("DropNulls", subset, threshold=threshold)

    def drop_nans(self, subset: Names | None = None, *, threshold: int | None = None) -> Table:
        """Is `drop_nulls` for NaN. The subset defaults to the float columns."""
        if subset is None:
            subset = [field.name for field in self.schema if pa.types.is_floating(field.type)]
        return self._operator("DropNans", subset, threshold=threshold)

    def match_dictionaries(self, *names: Names) -> Table:
        """Gives these dictionary columns one set of keys."""
        return self._operator("MatchDictionaries", list(_expressions(names)))

    def group_by(self, *keys: Columns, **named: object) -> GroupBy:
        return GroupBy(self, _expressions(keys, named))

    def sort(
        self, *by: Columns, descending: bool | Sequence[bool] = False, nulls_last: bool | Sequence[bool] = True
    ) -> Table:
        """Sorts stably."""
        scope, keys = self._scope(), _flatten(by)
        downs, lasts = ([*f] if isinstance(f, Iterable) else [f] * len(keys) for f in (descending, nulls_last))
        if not 0 < len(keys) == len(downs) == len(lasts):
            raise ValueError("sort needs at least one key, and `descending` and `nulls_last` once for all or for each")
        sorts = [
            {
                "expr": key.bind(scope).message,
                "direction": f"SORT_DIRECTION_{'DESC' if down else 'ASC'}_NULLS_{'LAST' if last else 'FIRST'}",
            }
            for key, down, last in zip(keys, downs, lasts, strict=True)
        ]
        return self._then("sort", scope, sorts=sorts)

    def head(self, rows: int = 5, *, offset: int = 0) -> Table:
        if rows < 0 or offset < 0:
            raise ValueError("head takes no negative number")
        bounds = {"count_expr": {"literal": {"i64": rows}}, "offset_expr": {"literal": {"i64": offset}}}
        return self._then("fetch", self._scope(), **bounds)

    limit = head

    def join(
        self,
        other: Table,
        on: Names | None = None,
        how: How = "inner",
        *,
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str = "_right",
        nulls_equal: bool = False,
    ) -> Table:
        """Joins on equal keys, in no set order.

        A key of one name on both sides comes out once. The other's remaining columns get the suffix if they need it.
        """
        kind = _choose("how", how, _JOINS)
        if not isinstance(other, Table) or other.connection.address != self.connection.address:
            raise ValueError("both sides of a join must be tables of one server: upload the other first")
        if on is not None and (left_on is not None or right_on is not None):
            raise ValueError("join takes `on`, or `left_on` and `right_on`, but not both")
        left_keys, right_keys = _names(on or left_on or ()), _names(on or right_on or ())
        if len(left_keys) != len(right_keys) or bool(left_keys) == (how == "cross"):
            raise ValueError("join needs `on`, or as many `left_on` as `right_on`; a cross join takes none")

        # The sides' columns may share names, so here they go by position.
        width, types = len(self.columns), [*self._relation.columns.values(), *other._relation.columns.values()]
        extensions = self._relation.extensions | other._relation.extensions
        joined: Message = {"left": self._relation.rel, "right": other._relation.rel, "type": f"JOIN_TYPE_{kind}"}
        scope = Scope(self.connection, Relation({"join": joined}, {str(i): t for i, t in enumerate(types)}, extensions))
        values = [scope.column(str(i)) for i in range(len(types))]
        test = "is_not_distinct_from" if nulls_equal else "equal"
        pairs = zip(self._positions(left_keys), other._positions(right_keys), strict=True)
        tests = [scope.call(test, values[left], values[width + right]) for left, right in pairs]
        joined["expression"] = (scope.call("and", *tests) if tests else lit(True).bind(scope)).message
        if how in ("semi", "anti"):
            return Table(
                self.connection, Relation({"join": joined}, self._relation.columns, frozenset(scope.extensions))
            )

        shared = {left for left, right in zip(left_keys, right_keys, strict=True) if left == right}
        outputs = dict(zip(self.columns, values, strict=False))
        for name, value in zip(other.columns, values[width:], strict=True):
            if name not in shared:
                _add(outputs, name + suffix if name in self._relation.columns else name, value)
            elif how in ("right", "full"):
                outputs[name] = value if how == "right" else scope.call("coalesce", outputs[name], value)
        return Table(self.connection, scope.project(outputs))

    @unplaced()
    def collect(self) -> Result:
        return self.connection.substrait(self._plan)

    def count(self) -> int:
        return int(self.select(count()).collect().item())

    @unplaced()
    def save(self, name: str, *, mode: Mode = "create") -> Table:
        """Stores the rows on the server, all or nothing, and returns the stored table."""
        appends = mode == "append" and name.lower() in map(str.lower, self.connection.tables())
        write = {
            "named_table": {"names": [name]},
            "table_schema": {"names": self.columns if appends else self._relation.names()},
            "op": "WRITE_OP_CTAS",
            "create_mode": f"CREATE_MODE_{_choose('mode', mode, _CREATE_MODES)}",
            "input": self._relation.rel,
        }
        self.connection.substrait(_substrait.plan({"write": write}, ["count"], self._relation.extensions))
        return self.connection.table(name)

    def to_arrow(self) -> pa.Table:
        return self.collect().to_arrow()

    def to_pandas(self, **options: Any) -> pandas.DataFrame:
        return self.collect().to_pandas(**options)

    def to_polars(self) -> polars.DataFrame:
        return self.collect().to_polars()

    @unplaced()
    def to_reader(self) -> pa.RecordBatchReader:
        """Streams the rows, which need not fit in the client's memory."""
        return self.connection.substrait_reader(self._plan)

    def to_substrait(self) -> bytes:
        return self._plan

    @unplaced()
    def explain(self, *, analyze: bool = False) -> str:
        """Returns the steps of the plan; with `analyze`, after running it, and with their rows and times."""
        return self.connection.action("analyze" if analyze else "explain", self._plan).decode()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return as_text(*self._preview())

    def _repr_html_(self) -> str:
        return as_html(*self._preview())

    def _preview(self) -> tuple[pa.Table, str]:
        rows = self.head(SHOWN_ROWS + 1).to_arrow()
        return rows, f"the first {SHOWN_ROWS} rows" if len(rows) > SHOWN_ROWS else count_of(len(rows))

    @cached_property
    def _plan(self) -> bytes:
        return self._relation.plan()

    def _scope(self) -> Scope:
        return Scope(self.connection, self._relation)

    def _positions(self, names: Names) -> list[int]:
        return list(map(self._scope().position, _names(names)))

    def _project(self, scope: Scope, expressions: Mapping[str, Expr]) -> Table:
        return Table(self.connection, scope.project(_bind(scope, expressions)))

    def _then(self, kind: str, scope: Scope, **fields: object) -> Table:
        """Adds a relation that keeps the columns."""
        rel = {kind: {"input": self._relation.rel, **fields}}
        return Table(self.connection, Relation(rel, self._relation.columns, frozenset(scope.extensions)))

    def _operator(self, name: str, subset: Names | None, **options: object) -> Table:
        if subset is not None:
            options["keys"] = {"columns": self._positions(subset)}
            if not subset and "keep" in options:
                raise ValueError("the subset is empty: leave it out to compare all columns")
        detail = {"type_url": f"type.googleapis.com/warpflight.{name}", "value": json.dumps(options).encode()}
        return self._then("extension_single", self._scope(), detail=detail)


class GroupBy:
    """The groups of a table, in no set order. Nulls form one, and so do NaNs."""

    def __init__(self, table: Table, keys: Mapping[str, Expr]) -> None:
        self._table = table
        self._keys = keys

    def agg(self, *aggregates: Expr | Iterable[Expr], **named: Expr) -> Table:
        """Returns the keys and these columns, which may compute with aggregates and keys."""
        rows = self._table._scope()
        groups = Groups(rows, _bind(rows, self._keys))
        return self._table._project(groups, _expressions([self._keys, *aggregates], named))

    def count(self) -> Table:
        return self.agg(count())


def _expression(column: object) -> Expr:
    return col(column) if isinstance(column, str) else lit(column)


def _flatten(columns: Iterable[Columns]) -> list[Expr]:
    return [_expression(c) for each in columns for c in ([each] if isinstance(each, str | Expr) else each)]


def _expressions(columns: Iterable[Columns], named: Mapping[str, object] | None = None) -> dict[str, Expr]:
    expressions: dict[str, Expr] = {}
    for expression in _flatten(columns):
        _add(expressions, expression.name, expression)
    for name, column in (named or {}).items():
        _add(expressions, name, _expression(column))
    return expressions


def _add(columns: dict[str, Any], name: str, column: object) -> None:
    if name in columns:
        raise ValueError(f"two columns would be named {name!r}: give one another name")
    columns[name] = column


def _bind(scope: Scope, expressions: Mapping[str, Expr]) -> dict[str, Value]:
    return {name: expression.bind(scope) for name, expression in expressions.items()}


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _choose(argument: str, choice: str, choices: Mapping[str, str]) -> str:
    if choice not in choices:
        raise ValueError(f"{argument} is one of {', '.join(choices)}, not {choice!r}")
    return choices[choice]
