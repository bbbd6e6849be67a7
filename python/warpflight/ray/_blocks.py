"""The blocks of a Ray Dataset, as ordered Arrow tables of one schema."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import ray

from .. import _upload

if TYPE_CHECKING:
    from ray.data import Dataset

BUNDLE_BYTES = 256 << 20


class Blocks(NamedTuple):
    """References to blocks, their sizes, and a schema that `conform` can give each."""

    refs: list[Any]
    sizes: list[int]
    schema: pa.Schema

    @classmethod
    def of(cls, dataset: Dataset) -> Blocks:
        """Runs a dataset into Ray's object store."""
        if not isinstance(dataset, ray.data.Dataset):
            raise TypeError(f"expected a Ray Dataset, not a {type(dataset).__name__}: see ray.data.from_arrow")
        ordered = ray.data.Dataset.copy(dataset, _deep_copy=True)
        ordered.context.execution_options.preserve_order = True  # Or blocks come as their tasks finish.
        refs = [ref for bundle in ordered.iter_internal_ref_bundles() for ref in bundle.block_refs]
        described = ray.get([_describe.remote(ref) for ref in refs])
        # A block without rows may have any schema, or none.
        schemas = [schema for schema, size in described if size] or [schema for schema, _ in described]
        if not any(schemas):
            raise ValueError("the dataset has no columns; Ray forgets them when no row is left")
        kept = [(ref, size) for ref, (_, size) in zip(refs, described, strict=True) if size]
        return cls([ref for ref, _ in kept], [size for _, size in kept], unify(schemas))

    def bundles(self, wanted: int) -> list[list[Any]]:
        """Groups neighbouring blocks, to be worth a call each. There is at least one group."""
        most, size = min(BUNDLE_BYTES, sum(self.sizes) / wanted), 0
        groups: list[list[Any]] = [[]]
        for ref, more in zip(self.refs, self.sizes, strict=True):
            if size and size + more / 2 > most:
                groups.append([])
                size = 0
            groups[-1].append(ref)
            size += more
        return groups


@ray.remote
def _describe(block: Any) -> tuple[pa.Schema, int]:
    table = _as_arrow(block)
    return _upload.sent_schema(table.schema), table.num_rows and max(1, table.nbytes)


def _as_arrow(block: Any) -> pa.Table:
    return block if isinstance(block, pa.Table) else ray.data.block.BlockAccessor.for_block(block).to_arrow()


def unify(schemas: list[pa.Schema]) -> pa.Schema:
    """Ray infers types block by block, so one may have only nulls or integers where another has floats."""
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise TypeError(f"the columns do not go together: {error}") from error
    for field in (field for schema in schemas for field in schema if pa.types.is_decimal(field.type)):
        if pa.types.is_floating(unified.field(field.name).type):  # It is the one cast that would round in silence.
            raise TypeError(f"the column {field.name!r} has both decimals and floats: cast it first")
    everywhere = set(unified.names).intersection(*(schema.names for schema in schemas))
    return pa.schema((f if f.name in everywhere else f.with_nullable(True) for f in unified), unified.metadata)


def conform(blocks: Iterable[Any], schema: pa.Schema) -> pa.RecordBatchReader:
    """Gives blocks the columns of a schema, by name. Those that they lack are null."""

    def convert(table: pa.Table) -> pa.Table:
        names = set(table.column_names)
        columns = [table[f.name] if f.name in names else pa.nulls(table.num_rows, f.type) for f in schema]
        return pa.table(columns, names=schema.names).cast(schema)

    batches = (batch for block in blocks for batch in convert(_as_arrow(block)).to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)
