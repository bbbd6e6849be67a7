"""Rows that have come back from a server."""

from __future__ import annotations

from html import escape
from itertools import count
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ._substrait import is_number

if TYPE_CHECKING:
    import pandas
    import polars

SHOWN_ROWS = 10
SHOWN_COLUMNS = 20
SHOWN_CHARACTERS = 40


class Result:
    """Rows in the client's memory, which may be read any number of times."""

    def __init__(self, rows: pa.Table, rows_written: int | None = None) -> None:
        self._rows = rows
        self.rows_written = rows_written
        """The count that a statement such as INSERT or DELETE reports. None for a query."""

    @property
    def schema(self) -> pa.Schema:
        return self._rows.schema

    def to_arrow(self) -> pa.Table:
        return self._rows

    def to_pandas(self, **options: Any) -> pandas.DataFrame:
        """The options are those of `pyarrow.Table.to_pandas`. Integers with nulls stay integers."""
        import pandas

        frame = self._rows.to_pandas(**options)
        for i, column in enumerate(self._rows.columns if frame.shape == self._rows.shape else ()):
            if pa.types.is_integer(column.type) and frame.dtypes.iloc[i].kind == "f":
                nullable = pandas.api.types.pandas_dtype(str(column.type).replace("u", "U").replace("int", "Int"))
                frame.isetitem(i, nullable.__from_arrow__(column))
        return frame

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self._named_apart())

    def to_pylist(self) -> list[dict[str, Any]]:
        return list(self._named_apart().to_pylist())

    def item(self) -> Any:
        """Returns the value of a result that has one row and one column."""
        if self._rows.shape != (1, 1):
            raise ValueError(f"item() needs one row and one column, and the shape is {self._rows.shape}")
        return self._rows.column(0)[0].as_py()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def __repr__(self) -> str:
        return self._explanation() or as_text(self._rows, self._caption())

    def _repr_html_(self) -> str:
        text = self._explanation()
        return f"<pre>{escape(text)}</pre>" if text else as_html(self._rows, self._caption())

    def _explanation(self) -> str:
        """Returns the lines of an EXPLAIN, which are of no use if they are cut."""
        return "\n".join(map(str, self._rows[0])) if self.schema.names == ["QUERY PLAN"] else ""

    def _named_apart(self) -> pa.Table:
        """Adds _1, _2 and so on to a repeated name, as `SELECT sum(a), sum(b)` gives."""
        given = self.schema.names
        names: dict[str, None] = {}
        for name in given:
            others = (other for n in count(1) if (other := f"{name}_{n}") not in names and other not in given)
            names[next(others) if name in names else name] = None
        return self._rows.rename_columns(list(names))

    def _caption(self) -> str:
        return count_of(len(self)) if self.rows_written is None else f"OK, {count_of(self.rows_written)}"


def count_of(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"


def as_text(rows: pa.Table, caption: str) -> str:
    columns = []
    for cells, numeric in _columns(rows):
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True)) + f"({caption})"


def as_html(rows: pa.Table, caption: str) -> str:
    columns = []
    for (name, kind, *cells), numeric in _columns(rows):
        style = f'style="text-align: {"right" if numeric else "left"}; white-space: pre"'
        head = f'<th {style}>{escape(name)}<br><small style="font-weight: normal">{escape(kind)}</small></th>'
        columns.append([head, *(f"<td {style}>{escape(cell)}</td>" for cell in cells)])
    lines = [f"<tr>{''.join(line)}</tr>" for line in zip(*columns, strict=True)]
    return (
        f"<table><thead>{''.join(lines[:1])}</thead><tbody>{''.join(lines[1:])}</tbody></table><small>{caption}</small>"
    )


def _columns(rows: pa.Table) -> list[tuple[list[str], bool]]:
    """Returns each shown column's name, type and values as text, and whether they are numbers."""
    more = ["…"] * (rows.num_rows > SHOWN_ROWS)
    columns = []
    for field, values in zip(list(rows.schema)[:SHOWN_COLUMNS], rows.slice(0, SHOWN_ROWS).columns, strict=False):
        kind = f"dictionary<{field.type.value_type}>" if pa.types.is_dictionary(field.type) else str(field.type)
        cells = [_shorten(text) for text in (field.name, kind, *map(_text, values), *more)]
        columns.append((cells, is_number(field.type)))
    if hidden := rows.num_columns - len(columns):
        columns.append(([f"{hidden} more", *["…"] * (len(columns[0][0]) - 1)], False))
    return columns


def _text(scalar: pa.Scalar) -> str:
    try:
        value = scalar.as_py()
    except (OverflowError, ValueError):  # Python has no year 10000, and no nanoseconds.
        return str(scalar.value)
    if isinstance(value, str) and (value in ("", "null") or not value.isprintable()):
        return repr(value)
    return "null" if value is None else str(value)


def _shorten(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"
