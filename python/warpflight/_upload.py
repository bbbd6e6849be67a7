"""Turns what a user uploads into batches of a size that travels well."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

BATCH_ROWS = 1 << 18
BATCH_BYTES = 4 << 20


def open_stream(data: Any) -> pa.RecordBatchReader:
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            f"cannot upload a {type(data).__name__}: pass a table, a data frame or the like, with __arrow_c_stream__"
        )
    if hasattr(type(data), "iloc"):
        data = data.to_frame() if data.ndim == 1 else data
        if data.index.names == [None] and data.index.dtype.kind not in "iu":
            data = data.rename_axis("index")
        if data.index.name is not None:  # Its own stream would leave out a range.
            data = pa.Table.from_pandas(data, preserve_index=True)
    if isinstance(data, pa.Table):  # Its batches then share their dictionaries, which spares comparing them.
        return data.to_reader()
    return data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)


def rows_of(data: Any) -> int | None:
    """Returns the number of rows if it is at hand. `len` would make a lazy source run twice."""
    if hasattr(type(data), "num_rows"):
        return int(data.num_rows)
    return len(data) if hasattr(type(data), "iloc") or hasattr(type(data), "height") else None


def sent_schema(schema: pa.Schema) -> pa.Schema:
    """Leaves out pandas' row numbers, an index of integers without a name, which would make every row distinct."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in indexes if re.fullmatch(r"__index_level_\d+__", str(name))]
    kept = [f for f in schema if not (f.name in unnamed and pa.types.is_integer(f.type))]
    return pa.schema(map(_without_views, kept), schema.metadata)


def _without_views(field: pa.Field) -> pa.Field:
    """A slice of a string view would be sent with the text of every other slice."""
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field), kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), getattr(kind, "list_size", -1))
    return field if kind == field.type else field.with_type(kind)


def cut(reader: pa.RecordBatchReader, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Gives the reader's rows in the schema that `sent_schema` made of its own."""
    for batch in reader:
        if batch.num_columns != len(schema):
            batch = batch.select(schema.names)
        for start in range(0, batch.num_rows, BATCH_ROWS):
            part = batch.slice(start, BATCH_ROWS)
            yield from _halved(part if part.schema == schema else part.cast(schema))


def _halved(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.num_rows == 1 or pa.ipc.get_record_batch_size(batch) <= BATCH_BYTES:
        yield batch
    else:
        yield from _halved(batch.slice(0, batch.num_rows // 2))
        yield from _halved(batch.slice(batch.num_rows // 2))
