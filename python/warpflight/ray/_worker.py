"""The Ray actor that owns one server. A call leaves nothing on it, so any call may be repeated on a new one."""

import json
import secrets
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate, islice
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import flight

from .. import _upload
from ..connection import Connection, _path
from ..errors import UnavailableError, translated
from ..server import Server, start
from ..table import Table
from ._blocks import conform, unify
from ._transfer import call_options

# A dying server's sockets close a little before its process ends.
_DYING_SECONDS = 0.2

Query = Callable[..., Table]


class Input(NamedTuple):
    """How many of a call's blocks make one table. Blocks that servers have made need no schema."""

    blocks: int
    schema: pa.Schema | None = None


class Shuffled(NamedTuple):
    """Rows to shuffle, their keys, and the columns that are needed only to choose a row's partition."""

    rows: Table
    keys: Sequence[str]
    helpers: Sequence[str] = ()


class _Streaming(Connection):
    """Stands for a server while a query of its streamed table is built. Only an exchange can tell the types in one."""

    def __init__(self, server: Server, schema: pa.Schema) -> None:
        self.address, self._server, self._schema = server.address, server, schema

    @property
    def input(self) -> Table:
        return Table.stored(self, "input", self._schema)

    def schema_of(self, plan: Any) -> pa.Schema:
        with _exchange(self._server, plan, conform([], self._schema), call_options(self._server)) as result:
            return result.read_all().schema


class Worker:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._server: Server | None = None

    def info(self) -> dict[str, Any]:
        with self._running() as server:
            return server.info() | {"pid": server.process.pid}

    def stop(self) -> None:
        with self._lock:
            if self._server:
                self._server.close()

    def check(self, query: Query, schemas: Sequence[pa.Schema]) -> None:
        """Raises what a query of such tables would, whatever their rows."""
        self.compute(lambda *tables: query(*tables).head(0), [Input(0, schema) for schema in schemas])

    def compute(self, query: Query, inputs: Sequence[Input], *blocks: Any) -> pa.Table:
        """Runs a query of some tables. The first is streamed, and the others are stored for the time."""
        rest = iter(blocks)
        first, *others = [_reader(list(islice(rest, count)), schema) for count, schema in inputs]
        with self._running() as server, ExitStack() as stored:
            tables = [_Streaming(server, first.schema).input]
            for rows in others:
                name = secrets.token_hex()
                server.put(_path(name), rows)
                stored.callback(server.drop, name)
                tables.append(Table.stored(server, name, rows.schema))
            with _exchange(server, query(*tables).to_substrait(), first, call_options(server)) as result:
                return result.read_all()

    def split(self, prepare: Callable[[Table], Shuffled], schema: pa.Schema, partitions: int, *blocks: Any) -> Any:
        """Returns a table for each partition, and then None, by which to wait for the call without fetching rows."""
        with self._running() as server:
            rows, keys, helpers = prepare(_Streaming(server, schema).input)
            options = call_options(server, partitions=partitions, partition_by=json.dumps(keys) if keys else None)
            with _exchange(server, rows.to_substrait(), conform(blocks, schema), options) as result:
                counts = json.loads(result.read_chunk().app_metadata.to_pybytes())["rows"]
                table = result.read_all().drop_columns(helpers)
        return [*(table.slice(end - n, n) for n, end in zip(counts, accumulate(counts), strict=True)), None]

    @contextmanager
    def _running(self) -> Iterator[Server]:
        """Gives the server, a new one if it has ended. Whatever its end makes a call raise is an UnavailableError."""
        with self._lock:
            if self._server is None or self._server.process.poll() is not None:
                self._server = start(**self._options, token=secrets.token_hex())
            server = self._server
        try:
            yield server
        except Exception as error:
            with suppress(subprocess.TimeoutExpired):
                status = server.process.wait(_DYING_SECONDS)
                raise UnavailableError(f"the server ended with status {status}:\n{server.log()[-2000:]}") from error
            raise


def _reader(blocks: list[Any], schema: pa.Schema | None) -> pa.RecordBatchReader:
    # A server widens a dictionary's indices if they cannot number the keys of all its batches.
    return conform(blocks, unify([block.schema for block in blocks]) if schema is None else schema)


@contextmanager
def _exchange(
    server: Server, plan: bytes, rows: pa.RecordBatchReader, options: flight.FlightCallOptions
) -> Iterator[flight.FlightStreamReader]:
    descriptor = flight.FlightDescriptor.for_command(plan)
    with translated(server.address):
        writer, reader = server.client.do_exchange(descriptor, options)
        with writer:
            writer.begin(rows.schema)
            for batch in _upload.cut(rows, rows.schema):
                writer.write_batch(batch)
            writer.done_writing()
            yield reader
