"""Columns of every type that the server holds, and ways to disguise their layout."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa

STRINGS = ["", None, "élan", "longer than the twelve bytes of a view", "a\0", "a", None]
BYTES = [b"", None, b"\xff\x00", b"longer than the twelve bytes \x80", b"a", b"a", None]
LISTS = [[1, None], None, [], [4], [5, 6, 7], [8], None]
MONEY = [Decimal("-9999999.99"), None, Decimal("0.01"), Decimal("12.34"), Decimal(0), Decimal("9999999.99"), None]
TICKS = [0, None, 1, 86_399, 3_600, 7, None]
INDICES = [2, None, 0, 2, 1, 0, None]


def _integers(name: str) -> pa.Array:
    limits = np.iinfo(name)
    return pa.array([limits.min, None, limits.max, 0, 1, 1, None], name)


def _dictionary(index: str, keys: pa.Array, *, ordered: bool = False) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(INDICES, index), keys, ordered=ordered)


def _point(x: int | None, tags: list[str | None] | None) -> dict[str, object]:
    return {"x": x, "inner": {"tags": tags}}


COLUMNS: dict[str, pa.Array] = {
    "nulls": pa.nulls(7),
    "bool": pa.array([True, None, False, True, False, False, None]),
    **{name: _integers(name) for sign in ("", "u") for name in (f"{sign}int{bits}" for bits in (8, 16, 32, 64))},
    **{name: pa.array([-0.0, None, np.inf, 1.5, -np.inf, 0.0, None], name) for name in ("float32", "float64")},
    "date32": pa.array([datetime.date(1, 1, 1), None, datetime.date(9999, 12, 31), 0, 1, -1, None], pa.date32()),
    "date64": pa.array([0, None, 86_400_000, -86_400_000, 0, 0, None], pa.date64()),
    **{f"timestamp_{unit}": pa.array(TICKS, pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")},
    "timestamp_zone": pa.array(TICKS, pa.timestamp("us", "America/Lima")),
    "timestamp_offset": pa.array(TICKS, pa.timestamp("ns", "+05:30")),
    **{f"duration_{unit}": pa.array(TICKS, pa.duration(unit)) for unit in ("s", "ms", "us", "ns")},
    **{f"time_{unit}": pa.array(TICKS, pa.time32(unit)) for unit in ("s", "ms")},
    **{f"time_{unit}": pa.array(TICKS, pa.time64(unit)) for unit in ("us", "ns")},
    "decimal32": pa.array(MONEY, pa.decimal32(9, 2)),
    "decimal64": pa.array(MONEY, pa.decimal64(18, 4)),
    "decimal64_few_digits": pa.array(MONEY, pa.decimal64(9, 2)),
    "decimal128": pa.array(MONEY, pa.decimal128(38, 30)),
    "decimal128_few_digits": pa.array(MONEY, pa.decimal128(9, 2)),
    **{name: pa.array(STRINGS, name) for name in ("string", "large_string", "string_view")},
    **{name: pa.array(BYTES, name) for name in ("binary", "large_binary", "binary_view")},
    "fixed_size_binary": pa.array([b"abc", None, b"\0\0\0", b"xyz", b"abc", b"123", None], pa.binary(3)),
    **{kind.__name__: pa.array(LISTS, kind(pa.int32())) for kind in (pa.list_, pa.large_list, pa.list_view)},
    "large_list_view": pa.array(LISTS, pa.large_list_view(pa.int32())),
    "fixed_size_list": pa.array([[1, 2], None, [None, 4], [5, 6], [7, 8], [1, 2], None], pa.list_(pa.int16(), 2)),
    "list_of_lists": pa.array([[item, item] if item else item for item in LISTS], pa.list_(pa.list_(pa.int64()))),
    "list_of_decimal32": pa.array([[item] for item in MONEY], pa.list_(pa.decimal32(9, 2))),
    "list_of_dictionary": pa.array([[item, "z"] for item in STRINGS], pa.list_(pa.dictionary(pa.int32(), pa.string()))),
    "map": pa.array([[("a", 1), ("b", None)], None, [], [("c", 3)], [], [], None], pa.map_(pa.string(), pa.int64())),
    "struct": pa.array([_point(1, ["a", None]), None, _point(None, None), *[_point(4, [])] * 3, {"x": 7}]),
    "struct_of_decimals": pa.array(
        [{"wide": item, "narrow": [item]} for item in MONEY],
        pa.struct([("wide", pa.decimal128(20, 2)), ("narrow", pa.large_list(pa.decimal64(12, 3)))]),
    ),
    "dictionary": _dictionary("int32", pa.array(["pea", "hop", "kale", "unused"])),
    "dictionary_ordered": _dictionary("int8", pa.array(["low", "mid", "high", "unused"]), ordered=True),
    "dictionary_unsigned": _dictionary("uint16", pa.array([30, 10, 10])),
    "dictionary_float": _dictionary("int64", pa.array([1.0, 1.0 + 1e-9, -0.0])),
    "dictionary_decimal64": _dictionary("int16", pa.array(MONEY[2:5], pa.decimal64(10, 2))),
    "uuid": pa.array([uuid.UUID(int=i).bytes if i else None for i in range(7)], pa.uuid()),
    "json": pa.array(["{}", None, "[1]", "2", '"s"', "null", None], pa.json_()),
}


def with_junk(array: pa.Array) -> pa.Array:
    """Returns equal values as a slice of a longer array, with leftovers under the nulls and varied NaNs."""
    padding = 11
    valid = array.is_valid().to_numpy(zero_copy_only=False)
    if not valid.any():
        return pa.concat_arrays([pa.nulls(padding, array.type), array]).slice(padding)
    rows = np.arange(len(array))
    filler = rows[valid][np.arange(padding + len(array)) % valid.sum()]
    full = array.take(np.concatenate([filler[:padding], np.where(valid, rows, filler[padding:]), filler[:padding]]))
    mask = pa.array(np.concatenate([np.arange(padding) % 2 == 0, valid, np.ones(padding, bool)]))
    return _with_validity(full, mask.buffers()[1]).slice(padding, len(array))


def _with_validity(array: pa.Array, validity: pa.Buffer) -> pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(_with_validity(array.indices, validity), array.dictionary)
    buffers = [validity, *array.buffers()[1 : kind.num_buffers]]
    children = None
    if pa.types.is_list(kind):
        children = [with_junk(array.values)]
    elif pa.types.is_struct(kind):
        children = [with_junk(array.field(i)) for i in range(kind.num_fields)]
    elif pa.types.is_floating(kind):
        values = array.to_numpy().copy()
        bits = values.view(f"u{kind.byte_width}")
        nans = np.flatnonzero(np.isnan(values)).astype(bits.dtype)
        bits[nans] |= nans + 1 | (nans % 2) << (kind.bit_width - 1)
        buffers[1] = pa.py_buffer(values)
    return pa.Array.from_buffers(kind, len(array), buffers, children=children)
