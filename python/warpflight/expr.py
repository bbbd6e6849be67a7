"""Expressions, written as in Polars. They only describe; the server computes them, with SQL's rules for nulls."""

from __future__ import annotations

import builtins
import datetime
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import pyarrow as pa

from . import _substrait
from ._scope import Scope, Value

if TYPE_CHECKING:
    from .accessors import Dates, Dictionaries, Lists, Strings, Structs

Type: TypeAlias = "pa.DataType | str | type"

_PYTHON_TYPES = {int: "int64", float: "float64", str: "string", bool: "bool", bytes: "binary"}
_PYTHON_TYPES |= {datetime.date: "date32", datetime.datetime: "timestamp[us]", datetime.time: "time64[us]"}


def _operator(function: str, reflected: bool = False, **options: str) -> Callable[[Expr, object], Expr]:
    def apply(self: Expr, other: object) -> Expr:
        operands = (other, self) if reflected else (self, other)
        return call(function, *operands, **options)

    return apply


def _comparison(function: str) -> Callable[[Expr, object], Expr]:
    def compare(self: Expr, other: object) -> Expr:
        if other is None:
            raise TypeError("a comparison with None is never true: use is_null() or is_not_null()")
        return _compared(function, self, other)

    return compare


def _aggregate(function: str, numeric: bool = False, fraction: bool = False) -> Callable[[Expr], Expr]:
    """A numeric one counts true as 1. One with a fraction keeps that of integers."""

    def aggregate(self: Expr) -> Expr:
        def build(rows: Scope) -> Value:
            value = self.bind(rows)
            if numeric and pa.types.is_boolean(rows.type_of(value)):
                value = rows.cast(value, pa.int32())
            if function == "median" and pa.types.is_decimal(rows.type_of(value)):  # It would drop the last half.
                value = rows.cast(value, pa.float64())
            declared = {"output_type": _substrait.type_of(pa.float64(), rows.extensions)} if fraction else {}
            return Value(rows.invocation(function, [value]) | declared)

        return Expr(self.name, lambda groups: groups.measure(build))

    return aggregate


class Expr:
    """A column that a table's methods can compute. It is named after its first column, unless by `alias`."""

    def __init__(self, name: builtins.str, bind: Callable[[Scope], Value]) -> None:
        self.name = name
        self.bind = bind

    def alias(self, name: builtins.str) -> Expr:
        return Expr(name, self.bind)

    def call(self, function: builtins.str, *arguments: object, **options: builtins.str) -> Expr:
        """Calls any of the server's scalar functions, with this as the first argument."""
        return call(function, self, *arguments, **options)

    def cast(self, to: Type, *, strict: bool = True) -> Expr:
        """Converts to a pyarrow type, its name or a Python type. A failure is an error, or null if not strict."""
        named = _PYTHON_TYPES.get(to) if isinstance(to, type) else to
        kind = pa.type_for_alias(named) if isinstance(named, str) else named
        if not isinstance(kind, pa.DataType):
            raise TypeError(f"cannot cast to {to!r}: name a pyarrow type")
        return Expr(self.name, lambda scope: scope.cast(self.bind(scope), kind, strict))

    __eq__ = _comparison("equal")  # type: ignore[assignment]
    __ne__ = _comparison("not_equal")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "lte", "gt", "gte"))
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __mod__ = _operator("modulus", division_type="FLOOR")
    __rmod__ = _operator("modulus", reflected=True, division_type="FLOOR")
    __xor__ = __rxor__ = _operator("xor")
    __array_ufunc__ = None  # A NumPy number on the left then leaves the operation to us.

    def __and__(self, other: object) -> Expr:
        return _Junction("and", self, other)

    def __or__(self, other: object) -> Expr:
        return _Junction("or", self, other)

    __rand__, __ror__ = __and__, __or__

    def __add__(self, other: object) -> Expr:
        if isinstance(other, datetime.timedelta):  # In Substrait a date stays one only in a difference.
            return self.call("subtract", -other)
        return _combine(_add, self, other)

    def __radd__(self, other: object) -> Expr:
        return self + other if isinstance(other, datetime.timedelta) else _combine(_add, other, self)

    def __truediv__(self, other: object) -> Expr:
        return _combine(_divide, self, other)

    def __rtruediv__(self, other: object) -> Expr:
        return _combine(_divide, other, self)

    def __floordiv__(self, other: object) -> Expr:
        return _combine(_floor_divide, self, other)

    def __rfloordiv__(self, other: object) -> Expr:
        return _combine(_floor_divide, other, self)

    def __invert__(self) -> Expr:
        return self.call("not")

    def __neg__(self) -> Expr:
        return self.call("negate")

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth value: use &, | and ~, with brackets around each comparison")

    def __repr__(self) -> builtins.str:
        return f"<warpflight.Expr {self.name!r}>"

    def is_null(self) -> Expr:
        return self.call("is_null")

    def is_not_null(self) -> Expr:
        return self.call("is_not_null")

    def is_nan(self) -> Expr:
        return self.call("is_nan")

    def is_between(self, low: object, high: object) -> Expr:
        """Includes both ends."""
        return _compared("between", self, low, high)

    def is_in(self, values: Iterable[object]) -> Expr:
        """Passes over missing values among those given."""
        given = values_of(values.dropna() if hasattr(values, "dropna") else values)
        options = [value for value in given if isinstance(value, Expr) or _substrait.scalar_of(value).is_valid]

        def build(scope: Scope, value: Value) -> Value:
            bound = _beside(scope, value, options)
            return Value({"singular_or_list": {"value": value.message, "options": [v.message for v in bound]}})

        return _combine(build, self)

    def fill_null(self, value: object) -> Expr:
        return self.call("coalesce", value)

    def fill_nan(self, value: object) -> Expr:
        return when(self.is_nan()).then(value).otherwise(self).alias(self.name)

    def abs(self) -> Expr:
        return self.call("abs")

    __abs__ = abs

    def round(self, decimals: int = 0) -> Expr:
        """Rounds halves to even, as Python does."""
        return self.call("round", decimals, rounding="TIE_TO_EVEN")

    def floor(self) -> Expr:
        return self.call("floor")

    def ceil(self) -> Expr:
        return self.call("ceil")

    def sqrt(self) -> Expr:
        return self.call("sqrt")

    # Aggregates pass over nulls, and all but the counts are null for no values.
    count = _aggregate("count")
    min, max = _aggregate("min"), _aggregate("max")
    sum = _aggregate("sum", numeric=True)
    mean = _aggregate("avg", numeric=True, fraction=True)
    median = _aggregate("median", numeric=True, fraction=True)
    std, var = _aggregate("std_dev", numeric=True), _aggregate("variance", numeric=True)
    any, all = _aggregate("bool_or"), _aggregate("bool_and")

    def n_unique(self) -> Expr:
        """Counts the different values other than null."""

        def build(rows: Scope) -> Value:
            return Value(
                rows.invocation("count", [self.bind(rows)]) | {"invocation": "AGGREGATION_INVOCATION_DISTINCT"}
            )

        return Expr(self.name, lambda groups: groups.measure(build))

    @property
    def str(self) -> Strings:
        from .accessors import Strings

        return Strings(self)

    @property
    def dt(self) -> Dates:
        from .accessors import Dates

        return Dates(self)

    @property
    def dict(self) -> Dictionaries:
        from .accessors import Dictionaries

        return Dictionaries(self)

    @property
    def list(self) -> Lists:
        from .accessors import Lists

        return Lists(self)

    @property
    def struct(self) -> Structs:
        from .accessors import Structs

        return Structs(self)


class _Junction(Expr):
    """An `and` or an `or`. A chain of them is one call, so that it may be long."""

    def __init__(self, function: str, left: Expr, right: object) -> None:
        self.function = function
        self.operands: list[object] = []
        for side in (left, right):
            self.operands += side.operands if isinstance(side, _Junction) and side.function == function else [side]
        super().__init__(left.name, lambda scope: call(function, *self.operands).bind(scope))


class When:
    """A condition that waits for its value."""

    def __init__(self, condition: Expr, earlier: Sequence[Expr] = ()) -> None:
        self._clauses = [*earlier, condition]

    def then(self, value: object) -> Then:
        return Then([*self._clauses, lit(value)])


class Then(Expr):
    """The value after the first true condition, or else null."""

    def __init__(self, clauses: Sequence[Expr]) -> None:
        self._clauses = clauses
        super().__init__(clauses[1].name, lambda scope: self.otherwise(None).bind(scope))

    def when(self, condition: Expr) -> When:
        return When(condition, self._clauses)

    def otherwise(self, value: object) -> Expr:
        def build(_: Scope, *bound: Value) -> Value:
            ifs = [{"if": c.message, "then": v.message} for c, v in zip(bound[:-1:2], bound[1::2], strict=True)]
            return Value({"if_then": {"ifs": ifs, "else": bound[-1].message}})

        return _combine(build, *self._clauses, value).alias(self.name)


def col(name: str) -> Expr:
    return Expr(name, lambda scope: scope.column(name))


def lit(value: object) -> Expr:
    """A constant: a Python value or a pyarrow scalar. Operands that are no expressions become one, strings too."""
    if isinstance(value, Expr):
        return value
    scalar = _substrait.scalar_of(value)
    return Expr("literal", lambda scope: scope.literal(scalar))


def call(function: str, *arguments: object, **options: str) -> Expr:
    """Calls any of the server's scalar functions, with its options."""
    return _combine(lambda scope, *values: scope.call(function, *values, **options), *arguments)


def coalesce(*values: object) -> Expr:
    return call("coalesce", *values)


def when(condition: Expr) -> When:
    return When(condition)


def count() -> Expr:
    """The aggregate that counts rows."""
    return Expr("count", lambda groups: groups.measure(lambda rows: Value(rows.invocation("count", []))))


def values_of(values: Iterable[object]) -> list[object]:
    if isinstance(values, str | bytes):
        raise TypeError(f"expected a list of values, not the one value {values!r}")
    return list(values)


def _combine(build: Callable[..., Value], *operands: object) -> Expr:
    """Returns the expression that `build` makes of a scope and the bound operands."""
    parts = [lit(operand) for operand in operands]
    name = next((operand.name for operand in operands if isinstance(operand, Expr)), "literal")
    return Expr(name, lambda scope: build(scope, *[part.bind(scope) for part in parts]))


def _compared(function: str, left: Expr, *others: object) -> Expr:
    return _combine(lambda scope, value: scope.call(function, value, *_beside(scope, value, others)), left)


def _beside(scope: Scope, value: Value, others: Sequence[object]) -> list[Value]:
    """Binds what a value is compared with. As in NumPy, a Python float is a float32 beside one, so 0.1 equals 0.1."""
    if float in map(type, others) and scope.type_of(value) == pa.float32():
        others = [pa.scalar(other, pa.float32()) if type(other) is float else other for other in others]
    return [lit(other).bind(scope) for other in others]


def _add(scope: Scope, x: Value, y: Value) -> Value:
    if scope.type_of(x if x.type and x.type != pa.null() else y) in (pa.string(), pa.large_string(), pa.string_view()):
        return scope.call("concat", x, y)._replace(type=pa.string())
    return scope.call("add", x, y)


def _divide(scope: Scope, x: Value, y: Value) -> Value:
    """Python's `/`: decimals stay exact, and other numbers become floats."""
    kinds = scope.type_of(x), scope.type_of(y)
    if any(map(pa.types.is_decimal, kinds)) and not any(map(pa.types.is_floating, kinds)):
        return scope.call("divide", x, y)
    return scope.call("divide", scope.cast(x, pa.float64()), y, on_division_by_zero="IEEE")


def _floor_divide(scope: Scope, x: Value, y: Value) -> Value:
    if pa.types.is_floating(scope.type_of(x)) or pa.types.is_floating(scope.type_of(y)):
        return scope.call("floor", _divide(scope, x, y))
    multiple = scope.call("subtract", x, scope.call("modulus", x, y, division_type="FLOOR"))
    return scope.call("divide", multiple, y)
