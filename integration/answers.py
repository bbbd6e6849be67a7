"""Compares a result with an oracle's, whose types may differ."""

import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

Row = tuple[Any, ...]
RELATIVE_ERROR = 1e-9
ABSOLUTE_ERROR = 1e-11


def rows_of(table: pa.Table) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def same_value(got: Any, want: Any) -> bool:
    """Exact numbers must be equal. A decimal may stand for a float that rounds to it."""
    if got is None or want is None:
        return got is want
    if isinstance(got, datetime.date) and isinstance(want, datetime.date):
        return _moment(got) == _moment(want)
    if float in (type(got), type(want)) and {type(got), type(want)} <= {float, int, Decimal}:
        last_place = 10.0 ** int(got.as_tuple().exponent) if isinstance(got, Decimal) else 0
        slack = max(ABSOLUTE_ERROR, last_place * 0.500001 if last_place < 1e-3 else 0)
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=RELATIVE_ERROR, abs_tol=slack)
    return bool(got == want) and isinstance(got, bool) == isinstance(want, bool)


def _moment(value: datetime.date) -> datetime.datetime:
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None) - (value.utcoffset() or datetime.timedelta())
    return datetime.datetime.combine(value, datetime.time())


def _same_row(got: Row, want: Row) -> bool:
    return all(map(same_value, got, want))


def _sort_key(row: Row) -> list[tuple[int, Any]]:
    def key(value: Any) -> tuple[int, Any]:
        if isinstance(value, int | float | Decimal):
            return (1, 0) if math.isnan(value) else (2, float(f"{float(value):.9g}"))
        return (0, 0) if value is None else (3, str(value))

    return [key(value) for value in row]


def assert_same_rows(got: Sequence[Row], want: Sequence[Row], ordered_by: Sequence[int] = ()) -> None:
    """Rows may come in any order that gives the columns `ordered_by` in the oracle's sequence."""
    assert {len(row) for row in got} == {len(row) for row in want} or not (got and want), "the widths differ"
    spare, missing = sorted(got, key=_sort_key, reverse=True), []
    for row in sorted(want, key=_sort_key):
        match = next((i for i in reversed(range(len(spare))) if _same_row(spare[i], row)), None)
        if match is not None:
            del spare[match]
            continue
        missing.append(row)
        assert len(missing) < 4, f"{len(got)} rows for {len(want)}; missing {missing}; unmatched {spare[-4:]}"
    assert not missing and not spare, f"{len(got)} rows for {len(want)}; missing {missing}; extra {spare[-4:]}"
    for position, (mine, theirs) in enumerate(zip(got, want, strict=True)):
        assert all(same_value(mine[i], theirs[i]) for i in ordered_by), f"row {position} is {mine}, not {theirs}"
