"""Substrait's messages, as the nested dictionaries that the official bindings take."""

import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any

import pyarrow as pa
from substrait import proto

Message = dict[str, Any]

_FAMILIES = {
    "comparison": "equal not_equal lt lte gt gte between is_null is_not_null is_nan is_not_distinct_from coalesce",
    "boolean": "and or xor not bool_and bool_or",
    "arithmetic": "add subtract multiply divide modulus power negate abs sqrt sum avg min max median std_dev variance",
    "aggregate_generic": "count",
    "rounding": "round floor ceil",
    "string": "concat contains starts_with ends_with upper lower trim char_length substring replace string_split",
    "datetime": "strftime strptime_date",
}
_URNS = {name: f"extension:io.substrait:functions_{f}" for f, names in _FAMILIES.items() for name in names.split()}
_OUR_URN = "extension:warpflight:functions"
_ARROW_URN = "extension:org.apache.arrow:extension_types"

_KINDS = {
    pa.bool_(): "bool",
    pa.int8(): "i8",
    pa.int16(): "i16",
    pa.int32(): "i32",
    pa.int64(): "i64",
    pa.float32(): "fp32",
    pa.float64(): "fp64",
    pa.string(): "string",
    pa.large_string(): "string",
    pa.string_view(): "string",
    pa.binary(): "binary",
    pa.large_binary(): "binary",
    pa.binary_view(): "binary",
    pa.date32(): "date",
}
_UNSIGNED = {pa.uint8(): "u8", pa.uint16(): "u16", pa.uint32(): "u32", pa.uint64(): "u64"}
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def anchor(name: str) -> int:
    """Numbers a function or a type by its name alone, so that parts of plans can be joined as they are."""
    return zlib.crc32(name.encode())


def is_number(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or pa.types.is_decimal(arrow))


def type_of(arrow: pa.DataType, extensions: set[str]) -> Message:
    """Adds to `extensions` what a plan must declare for the type."""
    if arrow in _UNSIGNED:
        extensions.add(_UNSIGNED[arrow])
        kind, details = "user_defined", {"type_reference": anchor(_UNSIGNED[arrow])}
    elif arrow in _KINDS:
        kind, details = _KINDS[arrow], {}
    elif pa.types.is_decimal(arrow):
        kind, details = "decimal", {"precision": arrow.precision, "scale": arrow.scale}
    elif pa.types.is_timestamp(arrow) and arrow.tz in (None, "UTC"):
        kind, details = "precision_timestamp" + "_tz" * bool(arrow.tz), {"precision": _DIGITS[arrow.unit]}
    elif pa.types.is_time(arrow) or pa.types.is_duration(arrow):
        kind = "precision_time" if pa.types.is_time(arrow) else "interval_day"
        details = {"precision": _DIGITS[arrow.unit]}
    else:
        raise TypeError(f"a plan cannot name the type {arrow}")
    return {kind: {**details, "nullability": proto.Type.NULLABILITY_NULLABLE}}


def scalar_of(value: object) -> pa.Scalar:
    """Is `pyarrow.scalar`, without the digits that it would lose."""
    if isinstance(value, pa.Scalar):
        return value.value if isinstance(value, pa.DictionaryScalar) else value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return pa.scalar(Decimal(value))
    if isinstance(value, Decimal):
        return pa.scalar(Decimal(f"{value:f}"))  # Substrait has no negative scale.
    if str(getattr(value, "dtype", "")) == "datetime64[D]":  # pyarrow takes NumPy's days only in an array.
        return pa.array([value.item()], pa.date32())[0]  # type: ignore[attr-defined]
    scalar = pa.scalar(value, from_pandas=not isinstance(value, Number))  # NaT is null, and NaN is not.
    if scalar.is_valid and getattr(value, "nanosecond", 0):
        return pa.scalar(value, pa.timestamp("ns", scalar.type.tz))
    return pa.scalar(value, pa.duration("ns")) if scalar.is_valid and getattr(value, "nanoseconds", 0) else scalar


def literal(scalar: pa.Scalar, extensions: set[str]) -> Message:
    arrow = scalar.type
    if not scalar.is_valid:
        return {"null": {} if pa.types.is_null(arrow) else type_of(arrow, extensions)}
    if pa.types.is_list(arrow):
        if len(scalar) == 0:
            return {"empty_list": {"type": type_of(arrow.value_type, extensions)}}
        return {"list": {"values": literals(scalar.values, extensions)}}
    if arrow in _UNSIGNED:
        return literal(scalar_of(scalar.as_py()), extensions)
    if pa.types.is_decimal(arrow):
        units = int(f"{scalar.as_py():.{arrow.scale}f}".replace(".", "")).to_bytes(16, "little", signed=True)
        return {"decimal": {"value": units, "precision": max(arrow.precision, arrow.scale), "scale": arrow.scale}}
    if pa.types.is_duration(arrow):
        seconds, subseconds = divmod(scalar.value, 10 ** _DIGITS[arrow.unit])
        days, seconds = divmod(seconds, 24 * 60 * 60)
        span = {"days": days, "seconds": seconds, "subseconds": subseconds, "precision": _DIGITS[arrow.unit]}
        return {"interval_day_to_second": span}
    if pa.types.is_timestamp(arrow) or pa.types.is_time(arrow):
        kind = "precision_time" if pa.types.is_time(arrow) else "precision_timestamp" + "_tz" * bool(arrow.tz)
        return {kind: {"value": scalar.value, "precision": _DIGITS[arrow.unit]}}
    if arrow not in _KINDS:
        raise TypeError(f"a plan cannot hold a value of the type {arrow}")
    return {
        "boolean" if arrow == pa.bool_() else _KINDS[arrow]: scalar.value if arrow == pa.date32() else scalar.as_py()
    }


def literals(array: pa.Array, extensions: set[str]) -> list[Message]:
    kind = _KINDS.get(array.type)
    if kind in (None, "bool", "date") or array.null_count:
        return [literal(item, extensions) for item in array]
    return [{kind: value} for value in array.to_pylist()]


def field(position: int) -> Message:
    return {"selection": {"direct_reference": {"struct_field": {"field": position}}, "root_reference": {}}}


def project(rel: Message, width: int, expressions: Sequence[Message]) -> Message:
    """Returns only the expressions, over a relation of `width` columns."""
    emit = {"output_mapping": list(range(width, width + len(expressions)))}
    return {"project": {"common": {"emit": emit}, "input": rel, "expressions": list(expressions)}}


def nested_names(arrow: pa.DataType | None) -> list[str]:
    """Returns the names of the struct fields inside a type, depth first."""
    if arrow is None:
        return []
    if isinstance(arrow, pa.BaseExtensionType):
        return nested_names(arrow.storage_type)
    if pa.types.is_map(arrow):
        return nested_names(arrow.key_type) + nested_names(arrow.item_type)
    children = [arrow.field(i) for i in range(arrow.num_fields)]
    return [name for child in children for name in [child.name] * pa.types.is_struct(arrow) + nested_names(child.type)]


def plan(rel: Message, names: Sequence[str], extensions: Iterable[str]) -> proto.Plan:
    urns, declarations = set(), []
    for name in sorted(extensions):
        kind, urn = ("type", _ARROW_URN) if name in _UNSIGNED.values() else ("function", _URNS.get(name, _OUR_URN))
        urns.add(urn)
        declared = {"extension_urn_reference": anchor(urn), f"{kind}_anchor": anchor(name), "name": name}
        declarations.append({f"extension_{kind}": declared})
    message: Message = {
        "version": {"minor_number": 85, "producer": "warpflight"},
        "extension_urns": [{"extension_urn_anchor": anchor(urn), "urn": urn} for urn in sorted(urns)],
        "extensions": declarations,
        "relations": [{"root": {"input": rel, "names": names}}],
    }
    return proto.Plan(**message)
