"""What an expression is bound in: the columns of a table's rows, or its groups."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from . import _substrait
from ._substrait import Message
from .errors import unplaced

if TYPE_CHECKING:
    from .connection import Connection


class Value(NamedTuple):
    """A bound expression. The server derives types, so one is known only if it is plain to see, or holds a struct."""

    message: Message
    type: pa.DataType | None = None


class Relation(NamedTuple):
    """A relation, its columns with their types where known, and the functions and types that it needs declared."""

    rel: Message
    columns: Mapping[str, pa.DataType | None]
    extensions: frozenset[str] = frozenset()

    def names(self) -> list[str]:
        return [name for column, kind in self.columns.items() for name in (column, *_substrait.nested_names(kind))]

    def plan(self) -> bytes:
        return bytes(_substrait.plan(self.rel, self.names(), self.extensions).SerializeToString())


class MisplacedAggregateError(ValueError):
    """An aggregate stands where each row needs a value."""


class Scope:
    """The rows of a relation. It gathers what the expressions bound in it need declared."""

    def __init__(self, connection: Connection, source: Relation) -> None:
        self.connection = connection
        self.source = source
        self.extensions = set(source.extensions)
        self._positions = {name: i for i, name in enumerate(source.columns)}

    def position(self, name: str) -> int:
        if name not in self._positions:
            close = difflib.get_close_matches(str(name), self._positions, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the columns are {list(self._positions)[:50]}"
            raise KeyError(f"no column {name!r}; {hint}")
        return self._positions[name]

    def column(self, name: str) -> Value:
        return Value(_substrait.field(self.position(name)), self.source.columns[name])

    def measure(self, build: Callable[[Scope], Value]) -> Value:
        raise MisplacedAggregateError("an aggregate belongs in agg(), or in a select() of nothing but aggregates")

    def invocation(self, function: str, arguments: Sequence[Value], **options: str) -> Message:
        """Returns what scalar and aggregate calls have in common."""
        self.extensions.add(function)
        return {
            "function_reference": _substrait.anchor(function),
            "arguments": [{"value": argument.message} for argument in arguments],
            "options": [{"name": name, "preference": [choice.upper()]} for name, choice in options.items()],
        }

    def call(self, function: str, *arguments: Value, **options: str) -> Value:
        return Value({"scalar_function": self.invocation(function, arguments, **options)})

    def literal(self, scalar: pa.Scalar) -> Value:
        kind = None if pa.types.is_unsigned_integer(scalar.type) else scalar.type
        return Value({"literal": _substrait.literal(scalar, self.extensions)}, kind)

    def cast(self, value: Value, to: pa.DataType, strict: bool = True) -> Value:
        failure = f"FAILURE_BEHAVIOR_{'THROW_EXCEPTION' if strict else 'RETURN_NULL'}"
        kind = _substrait.type_of(to, self.extensions)
        return Value({"cast": {"input": value.message, "type": kind, "failure_behavior": failure}}, to)

    @unplaced()
    def type_of(self, value: Value) -> pa.DataType:
        """Returns the type of the values, past any dictionary. It asks the server if it must."""
        kind = value.type or self.connection.schema_of(self.project({"value": value}).plan()).types[0]
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    def project(self, outputs: Mapping[str, Value]) -> Relation:
        if not outputs:
            raise ValueError("a table needs at least one column")
        rel = _substrait.project(*self._input(), [value.message for value in outputs.values()])
        return Relation(rel, {name: value.type for name, value in outputs.items()}, frozenset(self.extensions))

    def _input(self) -> tuple[Message, int]:
        return self.source.rel, len(self.source.columns)


class Groups(Scope):
    """The groups of some rows. Its columns are the keys, and each aggregate that is bound adds a measure."""

    def __init__(self, rows: Scope, keys: Mapping[str, Value]) -> None:
        super().__init__(rows.connection, Relation({}, {name: key.type for name, key in keys.items()}))
        self.extensions = rows.extensions
        self._rows = rows
        self._keys = [key.message for key in keys.values()]
        self._measures: list[Message] = []

    def column(self, name: str) -> Value:
        if name not in self.source.columns:
            self._rows.position(name)
            raise ValueError(f"the column {name!r} is no key of the groups, so it needs an aggregate such as sum()")
        return super().column(name)

    def measure(self, build: Callable[[Scope], Value]) -> Value:
        measure = build(self._rows)
        self._measures.append({"measure": measure.message})
        return Value(_substrait.field(len(self._keys) + len(self._measures) - 1), measure.type)

    def _input(self) -> tuple[Message, int]:
        aggregate = {
            "input": self._rows.source.rel,
            "grouping_expressions": self._keys,
            "groupings": [{"expression_references": list(range(len(self._keys)))}],
            "measures": list(self._measures),
        }
        return {"aggregate": aggregate}, len(self._keys) + len(self._measures)
