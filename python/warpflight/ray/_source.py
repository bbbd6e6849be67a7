"""A partitioned result as a Ray Datasource. It stands apart because importing Ray Data costs a worker seconds."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import flight
from ray.data.block import BlockMetadata
from ray.data.datasource import Datasource, ReadTask

from ..connection import Connection
from ..errors import translated
from ._transfer import call_options


class WarpflightDatasource(Datasource):
    def __init__(self, connection: Connection, info: flight.FlightInfo, local: bool) -> None:
        super().__init__()
        self._connection = connection
        self._local = local
        self._schema = info.schema
        partitions = [(each.ticket.ticket, json.loads(each.app_metadata)["rows"]) for each in info.endpoints]
        self._partitions = [(ticket, rows) for ticket, rows in partitions if rows] or partitions[:1]

    @property
    def supports_distributed_reads(self) -> bool:
        return not self._local

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ReadTask]:
        return [
            ReadTask(
                partial(_fetch, self._connection, ticket),
                BlockMetadata(num_rows=rows, size_bytes=None, input_files=None, exec_stats=None),
                self._schema,
                per_task_row_limit,
            )
            for ticket, rows in self._partitions
        ]


def _fetch(connection: Connection, ticket: bytes) -> Iterator[pa.Table]:
    with translated(connection.address):
        reader = connection.client.do_get(flight.Ticket(ticket), call_options(connection))
        empty = True
        for chunk in reader:
            empty = False
            yield pa.Table.from_batches([chunk.data])
        if empty:
            yield reader.schema.empty_table()
