"""Parallel reads from one server, by partitioned results, and parallel writes to one, by stages."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import pyarrow as pa
import ray
from pyarrow import flight
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .. import _flightsql, _upload
from ..connection import Connection, Mode, _is_loopback, _path
from ..errors import Error, NotFoundError, UnavailableError, translated
from ..table import Table
from ._blocks import Blocks, conform, unify

if TYPE_CHECKING:
    from ray.data import Dataset

RETRIES = 3
# Unless told otherwise, a read or a write has a task for each of Ray's CPUs, up to this many.
MOST_TASKS = 256


def call_options(connection: Connection, **headers: object) -> flight.FlightCallOptions:
    """Adds the headers warpflight-NAME to the credentials, but for those that are None."""
    named = {f"warpflight-{name.replace('_', '-')}": value for name, value in headers.items() if value is not None}
    return flight.FlightCallOptions(
        headers=connection.headers + [(k.encode(), str(v).encode()) for k, v in named.items()]
    )


def read(
    connection: Connection, source: str | Table, *, partitions: int | None = None, expiry: int | None = None
) -> Dataset:
    """Returns a stored or a lazy table, as it is now, as a Dataset that reads its partitions in parallel.

    The server keeps the rows until `expiry` seconds after their last read, by default an hour.
    """
    if isinstance(source, str):
        return _read(connection, _path(source), partitions, expiry)
    if not isinstance(source, Table) or source.connection.address != connection.address:
        raise ValueError("read takes a table's name, or a lazy table of the same server")
    return _read(connection, flight.FlightDescriptor.for_command(source.to_substrait()), partitions, expiry)


def read_sql(
    connection: Connection,
    query: str,
    parameters: Sequence[object] = (),
    *,
    partitions: int | None = None,
    expiry: int | None = None,
) -> Dataset:
    """Is `read` for the result of a query, which runs once, now."""
    with (
        translated(connection.address),
        _flightsql.statement(connection.client, query, parameters, call_options(connection)) as descriptor,
    ):
        return _read(connection, descriptor, partitions, expiry)


def _read(
    connection: Connection, descriptor: flight.FlightDescriptor, partitions: int | None, expiry: int | None
) -> Dataset:
    from ._source import WarpflightDatasource

    options = call_options(connection, partitions=_tasks() if partitions is None else partitions, expiry=expiry)
    with translated(connection.address):
        info = connection.client.get_flight_info(descriptor, options)
    source = WarpflightDatasource(connection, info, _is_local(connection))
    dataset = ray.data.read_datasource(source, override_num_blocks=len(source.get_read_tasks(0)))
    context = dataset.context  # It is this dataset's own.
    context.execution_options.preserve_order = True
    context.max_map_retries = max(context.max_map_retries, RETRIES)
    if context.retried_map_errors is not True:
        context.retried_map_errors = [*(context.retried_map_errors or ()), f"no answer from {connection.address}"]
    return dataset


def write(connection: Connection, name: str, dataset: Dataset, *, mode: Mode = "create") -> Table:
    """Stores a Dataset in its order, all or nothing, and returns the table. A retried task adds no duplicate.

    An append matches columns by name, and converts them only to wider types.
    """
    blocks, placement = Blocks.of(dataset), _task_options(connection)
    schema = blocks.schema
    if mode == "append":
        with suppress(NotFoundError), translated(connection.address):
            stored = connection.client.get_schema(_path(name), call_options(connection)).schema
            schema = _appendable(schema, stored)
    with translated(connection.address):
        (answer,) = connection.client.do_action(("stage", name.encode()), call_options(connection, mode=mode))
    stage = answer.body.to_pybytes()
    try:
        put = _put.options(**placement)
        bundles = enumerate(blocks.bundles(_tasks()))
        parts = ray.get([put.remote(connection, stage, str(i), schema, *bundle) for i, bundle in bundles])
        ray.get(_publish.options(**placement).remote(connection, stage, parts))
    finally:
        with suppress(Error):  # It expires too.
            connection.action("release", stage)
    return connection.table(name)


def _appendable(schema: pa.Schema, stored: pa.Schema) -> pa.Schema:
    """Returns the stored schema if rows of the other can take it."""
    target = _upload.sent_schema(stored)
    for field in unify([target, schema]):
        if field.name not in target.names:
            raise TypeError(f"the table has no column {field.name!r}")
        if field.type != target.field(field.name).type:
            kinds = schema.field(field.name).type, stored.field(field.name).type
            raise TypeError(f"the column {field.name!r} is {kinds[0]}, which the table's {kinds[1]} may not hold")
    return stored


@ray.remote
def _put(connection: Connection, stage: bytes, part: str, schema: pa.Schema, *blocks: Any) -> str:
    connection.put(flight.FlightDescriptor.for_path("stage", stage, part), conform(blocks, schema))
    return part


@ray.remote
def _publish(connection: Connection, stage: bytes, parts: list[str]) -> None:
    connection.action("publish", json.dumps({"stage": stage.decode(), "parts": parts}).encode())


def resources() -> dict[str, float]:
    """Returns those of Ray's cluster. Like Ray's own calls, it starts Ray if need be."""
    if not ray.is_initialized():
        ray.init()
    return dict(ray.cluster_resources())


def _tasks() -> int:
    return max(1, min(MOST_TASKS, int(resources().get("CPU", 1))))


def _is_local(connection: Connection) -> bool:
    """On another node, such an address would mean another machine."""
    return _is_loopback(urlsplit(connection.address).hostname or "")


def _task_options(connection: Connection) -> dict[str, Any]:
    options: dict[str, Any] = {"max_retries": RETRIES, "retry_exceptions": [UnavailableError]}
    if _is_local(connection):
        node = ray.get_runtime_context().get_node_id()
        options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(node, soft=False)
    return options
