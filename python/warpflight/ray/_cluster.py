"""Operators on Ray Datasets: which rows go to which server, and what it runs on them."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import pyarrow as pa
import ray

from .._scope import Scope
from ..errors import UnavailableError
from ..expr import Expr, coalesce, col, count
from ..server import StrPath
from ..table import Columns, How, Keep, Names, Table, _expressions, _names
from ._blocks import Blocks
from ._transfer import RETRIES, resources
from ._worker import Input, Query, Shuffled, Worker

if TYPE_CHECKING:
    from ray.data import Dataset

PARTITION_BYTES = 1 << 30
MOST_PARTITIONS = 256
# Rows with equal keys agree in the first few, and those spread them well enough.
MOST_HASHED_KEYS = 64
# One call's rows travel while another's are computed.
CALLS_AT_ONCE = 2
STOP_SECONDS = 40


class Cluster:
    """One server for each GPU of a Ray cluster. Each method runs at once, and leaves its result in Ray's object store.

    `servers` defaults to the number of GPUs, and they must be up within `timeout` seconds. `partitions` is how many a
    shuffle makes, by default one for each server or GiB. `binary` and `flags` are as for `warpflight.start`, on each
    node, and `actor_options` are Ray's, such as `num_gpus` or `resources`.
    """

    def __init__(
        self,
        servers: int | None = None,
        *,
        device: Literal["cuda", "cpu"] = "cuda",
        partitions: int | None = None,
        timeout: float = 300,
        binary: StrPath | None = None,
        flags: Sequence[str] = (),
        actor_options: Mapping[str, Any] | None = None,
    ) -> None:
        if partitions is not None and not 1 <= partitions <= MOST_PARTITIONS:
            raise ValueError(f"a shuffle has 1 to {MOST_PARTITIONS} partitions, not {partitions}")
        if device not in ("cuda", "cpu"):
            raise ValueError(f"device is cuda or cpu, not {device!r}")
        if servers is None and device == "cuda":
            servers = int(resources().get("GPU", 0))
        if servers is None or servers < 1:
            raise ValueError("a cluster needs a server: Ray must have a GPU, or pass a number and device='cpu'")
        options = {
            "num_cpus": 0,  # Ray Data's tasks must find CPUs beside the servers.
            "num_gpus": int(device == "cuda"),
            "scheduling_strategy": "SPREAD",
            "max_concurrency": CALLS_AT_ONCE,
            "max_restarts": -1,
            "max_task_retries": RETRIES,
        }
        actor = ray.remote(Worker).options(**options | dict(actor_options or {}))
        self._partitions = partitions
        arguments = {"device": device, "binary": binary, "flags": flags}
        self._workers: list[Any] = [actor.remote(arguments) for _ in range(servers)]
        try:
            ray.get(self._on_each("info"), timeout=timeout)
        except BaseException as error:
            self._kill()
            if isinstance(error, ray.exceptions.GetTimeoutError):
                raise UnavailableError(f"Ray did not start {servers} servers in {timeout} s: has it room?") from error
            raise

    def info(self) -> list[dict[str, Any]]:
        """Returns each server's `Connection.info`, and its `pid`."""
        return list(ray.get(self._on_each("info")))

    def filter(self, dataset: Dataset, condition: str | Expr, *more: str | Expr) -> Dataset:
        """Is `Table.filter`. The rows keep their order, and are not shuffled."""
        blocks = Blocks.of(dataset)
        return self._compute(
            lambda table: table.filter(condition, *more),
            [([Input(len(bundle), blocks.schema)], bundle) for bundle in self._bundles(blocks)],
        )

    def distinct(
        self,
        dataset: Dataset,
        subset: Names | None = None,
        *,
        keep: Keep = "first",
        nulls_equal: bool = True,
        nans_equal: bool = True,
    ) -> Dataset:
        """Is `Table.distinct`. First and last go by the dataset's order, and the result has no set order."""

        def query(table: Table) -> Table:
            return table.distinct(subset, keep=keep, nulls_equal=nulls_equal, nans_equal=nans_equal)

        def prepare(table: Table) -> Shuffled:
            # A partition gets its rows in their order, so the first of each bundle's firsts is the first of all.
            keys = table.columns if subset is None else _names(subset)
            return Shuffled(table if keep == "none" else query(table), keys[:MOST_HASHED_KEYS])

        blocks = Blocks.of(dataset)
        self._check(query, blocks)
        return self._shuffled(query, [(blocks, prepare)])

    def group_by(self, dataset: Dataset, *keys: Columns, **named: object) -> GroupBy:
        """Is `Table.group_by`."""
        return GroupBy(self, dataset, _expressions(keys, named))

    def join(
        self,
        left: Dataset,
        right: Dataset,
        on: Names | None = None,
        how: How = "inner",
        *,
        left_on: Names | None = None,
        right_on: Names | None = None,
        suffix: str = "_right",
        nulls_equal: bool = False,
    ) -> Dataset:
        """Is `Table.join`. A cross join sends all of the right side to each server."""

        def query(a: Table, b: Table) -> Table:
            return a.join(b, on, how, left_on=left_on, right_on=right_on, suffix=suffix, nulls_equal=nulls_equal)

        a, b = Blocks.of(left), Blocks.of(right)
        self._check(query, a, b)
        if how == "cross":
            whole = Input(len(b.refs), b.schema)
            return self._compute(query, [([Input(len(x), a.schema), whole], x + b.refs) for x in self._bundles(a)])
        a_keys, b_keys = _names(on or left_on or ()), _names(on or right_on or ())
        return self._shuffled(query, [_join_side(a, a_keys, b.schema, b_keys), _join_side(b, b_keys, a.schema, a_keys)])

    def close(self) -> None:
        """Stops the servers. The results stay."""
        try:
            with suppress(ray.exceptions.RayError):  # A server also ends with its actor.
                stops = [worker.stop.options(max_task_retries=0).remote() for worker in self._workers]
                ray.get(stops, timeout=STOP_SECONDS)
        finally:
            self._kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _kill(self) -> None:
        while self._workers:
            ray.kill(self._workers.pop())

    def _servers(self) -> int:
        if not self._workers:
            raise ValueError("the cluster is closed")
        return len(self._workers)

    def _method(self, turn: int, name: str, **options: Any) -> Any:
        worker = self._workers[turn % self._servers()]
        return getattr(worker, name).options(retry_exceptions=[UnavailableError], **options)

    def _on_each(self, name: str) -> list[Any]:
        return [self._method(i, name).remote() for i in range(self._servers())]

    def _bundles(self, blocks: Blocks) -> list[list[Any]]:
        return blocks.bundles(self._servers())

    def _check(self, query: Query, *inputs: Blocks) -> None:
        """Has a query refused before any row moves."""
        ray.get(self._method(0, "check").remote(query, [blocks.schema for blocks in inputs]))

    def _compute(self, query: Query, calls: Iterable[tuple[list[Input], list[Any]]]) -> Dataset:
        results = [self._method(i, "compute").remote(query, inputs, *refs) for i, (inputs, refs) in enumerate(calls)]
        return ray.data.from_arrow_refs(results)

    def _shuffled(
        self, query: Query, sides: Sequence[tuple[Blocks, Callable[[Table], Shuffled]]], partitions: int | None = None
    ) -> Dataset:
        """Splits each side by its keys, and runs the query on each partition."""
        rounds = math.ceil(sum(sum(blocks.sizes) for blocks, _ in sides) / PARTITION_BYTES / self._servers())
        n = partitions or self._partitions or min(MOST_PARTITIONS, max(1, rounds) * self._servers())
        inputs: list[Input] = []
        pieces: list[list[Any]] = []
        for blocks, prepare in sides:
            bundles = self._bundles(blocks)
            inputs.append(Input(len(bundles)))
            for bundle in bundles:
                split = self._method(len(pieces), "split", num_returns=n + 1)
                pieces.append(split.remote(prepare, blocks.schema, n, *bundle))
        ray.get([each[n] for each in pieces])  # The first failure is raised here, and not retried with each partition.
        return self._compute(query, [(inputs, [each[i] for each in pieces]) for i in range(n)])


class GroupBy:
    """The groups of a Dataset. Each is computed whole on one server, so every aggregate is exact."""

    def __init__(self, cluster: Cluster, dataset: Dataset, keys: Mapping[str, Expr]) -> None:
        self._cluster = cluster
        self._dataset = dataset
        self._keys = keys

    def agg(self, *aggregates: Expr | Iterable[Expr], **named: Expr) -> Dataset:
        """Is `GroupBy.agg`. Only the columns that it reads are shuffled."""
        keys = [key.alias(name) for name, key in self._keys.items()]
        outputs = [output.alias(name) for name, output in _expressions(aggregates, named).items()]

        def query(table: Table) -> Table:
            return table.group_by(keys).agg(outputs)

        def prepare(table: Table) -> Shuffled:
            watched = _Watched(table)
            query(watched)
            helpers = {_fresh_name(): key for key in keys[:MOST_HASHED_KEYS]}
            used = [name for name in table.columns if name in watched.read] or table.columns[:1]
            return Shuffled(table.select(used, **helpers), list(helpers), list(helpers))

        blocks = Blocks.of(self._dataset)
        self._cluster._check(query, blocks)
        return self._cluster._shuffled(query, [(blocks, prepare)], None if keys else 1)

    def count(self) -> Dataset:
        return self.agg(count())


class _Watched(Table):
    """A table that notes which of its columns are read."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.connection, table._relation)
        self.read: set[str] = set()

    def _scope(self) -> Scope:
        read = self.read

        class Noting(Scope):
            def position(self, name: str) -> int:
                read.add(name)
                return super().position(name)

        return Noting(self.connection, self._relation)


def _fresh_name() -> str:
    return secrets.token_hex(8)


def _join_side(
    blocks: Blocks, keys: list[str], other: pa.Schema, other_keys: list[str]
) -> tuple[Blocks, Callable[[Table], Shuffled]]:
    """A key is hashed in the type in which it is compared: that of its coalesce with a null of the other side."""
    schema, hashed, helpers = blocks.schema, [], {}
    for key, other_key in list(zip(keys, other_keys, strict=True))[:MOST_HASHED_KEYS]:
        kinds = [_value_type(blocks.schema.field(key).type), _value_type(other.field(other_key).type)]
        if kinds[0] != kinds[1] and not all(map(pa.types.is_integer, kinds)):
            name = _fresh_name()
            schema = schema.append(pa.field(name, kinds[1]))
            key, helpers[name] = name, coalesce(col(key), col(name))
        hashed.append(key)
    return blocks._replace(schema=schema), partial(_with_helpers, hashed, helpers)


def _with_helpers(keys: list[str], helpers: dict[str, Expr], table: Table) -> Shuffled:
    return Shuffled(table.with_columns(**helpers) if helpers else table, keys, list(helpers))


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind
