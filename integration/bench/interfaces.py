"""Times each operator through Go, plain Flight, SQL and Python on the same rows, and prints one table.

Go is warpflight-bench, whose results stay on the device. Engine is the server's analyze action, which sends no rows.
The other three end when a pyarrow table holds the result, and Python includes building the lazy table.
All must agree on the size of each result. WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import BINARY, DEVICE, Server, command, statement

import warpflight
from warpflight import Table, col

FEW = 1000
BATCH_ROWS = 1 << 18
# A time is the median of up to MOST_RUNS runs, which stop once they have taken PATIENCE_SECONDS.
MOST_RUNS = 21
PATIENCE_SECONDS = 0.04
# Up to this size a first run is not timed, as it may compile the kernels of a download.
WARM_ROWS = 1_000_000


def mix(x: np.ndarray) -> np.ndarray:
    """Is h in generate.cuh."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> 31


@cache
def words() -> pa.Array:
    return pa.array([f"{h:016x}"[: 8 + i % 9] for i, h in enumerate(mix(np.arange(FEW, dtype="u8")))])


def make_batch(rows: int, start: int) -> pa.RecordBatch:
    """Makes the columns of interfaces.go, with the seeds of recipe.go. Only the elements of the lists differ."""
    row = np.arange(start, min(start + BATCH_ROWS, rows), dtype="u8")
    key, mask, length, amount, null = (mix(row + (seed << 40)) for seed in (1, 3, 5, 10, 21))
    few = (key % FEW).astype("i4")
    offsets = np.insert(np.cumsum(length % 3, dtype="i4"), 0, 0)
    columns = {
        "key": (key % max(rows // 100, 1)).astype("i4"),
        "mask": mask % 100 < 10,
        "value": pa.array(np.where(few % 16 == 15, np.nan, few / 4), mask=null % 10 < 9),
        "run": (row // 16).astype("i4"),
        "word": words().take(few),
        "coded": pa.DictionaryArray.from_arrays(few, np.arange(FEW, dtype="i4"), safe=False),
        "items": pa.ListArray.from_arrays(offsets, np.resize(amount, offsets[-1]).view("i8")),
        "amount": (amount % 1000).view("i8"),
    }
    return pa.record_batch(columns)


def valid_rows(result: pa.Table) -> int:
    return int(result.num_rows - result.column(0).null_count)


@dataclass(frozen=True)
class Operator:
    name: str
    sql: str
    query: Callable[[Table, Table], Table]
    size: Callable[[pa.Table], int] = len
    """What warpflight-bench reports as out_rows."""


EVEN = list(range(0, 2 * FEW, 2))
OPERATORS = [
    Operator("apply_boolean_mask", "SELECT key FROM t WHERE mask", lambda t, _: t.filter("mask").select("key")),
    Operator(
        "drop_nulls", "SELECT * FROM drop_nulls((SELECT value FROM t))", lambda t, _: t.select("value").drop_nulls()
    ),
    Operator(
        "drop_nans", "SELECT * FROM drop_nans((SELECT value FROM t))", lambda t, _: t.select("value").drop_nans("value")
    ),
    Operator("unique", "SELECT * FROM unique_rows((SELECT run FROM t))", lambda t, _: t.select("run").unique()),
    Operator("distinct", "SELECT DISTINCT key FROM t", lambda t, _: t.select("key").distinct(keep="any", stable=False)),
    Operator(
        "stable_distinct",
        "SELECT * FROM distinct_rows((SELECT key FROM t), keep => 'first', stable => true)",
        lambda t, _: t.select("key").distinct(),
    ),
    Operator(
        "distinct_count",
        "SELECT count(DISTINCT key) FROM t",
        lambda t, _: t.select(col("key").n_unique()),
        lambda result: int(result.column(0)[0].as_py()),
    ),
    Operator(
        "encode",
        "SELECT dictionary_encode(word) FROM t",
        lambda t, _: t.select(col("word").dict.encode()),
        lambda result: len(result.column(0).chunk(0).dictionary),
    ),
    Operator("decode", "SELECT dictionary_decode(coded) FROM t", lambda t, _: t.select(col("coded").dict.decode())),
    Operator(
        "set_keys",
        f"SELECT set_keys(coded, ARRAY{EVEN}) FROM t",
        lambda t, _: t.select(col("coded").dict.set_keys(EVEN)),
        valid_rows,
    ),
    Operator(
        "extract_list_element",
        "SELECT extract_list_element(items, -1) FROM t",
        lambda t, _: t.select(col("items").list.last()),
        valid_rows,
    ),
    Operator("sort", "SELECT key FROM t ORDER BY key", lambda t, _: t.select("key").sort("key")),
    Operator("inner_join", "SELECT key FROM t JOIN u USING (key)", lambda t, u: t.select("key").join(u, "key")),
    Operator(
        "group_sum",
        "SELECT key, sum(amount) FROM t GROUP BY key",
        lambda t, _: t.group_by("key").agg(col("amount").sum()),
    ),
]


def median_ms(work: Callable[[], Any]) -> tuple[float, Any]:
    """Returns the last result too."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < PATIENCE_SECONDS:
        result, start = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), result


def through_go(rows: int) -> dict[str, dict[str, str]]:
    flags = ["--suite=interfaces", f"--rows={rows}", f"--device={DEVICE}", "--check-rows=0"]
    done = subprocess.run([BINARY.with_name("warpflight-bench"), "operators", *flags], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return {case["op"]: case for case in csv.DictReader(done.stdout.splitlines())}


def show(name: str, rows: str, *cells: object) -> None:
    texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {name:<20} | {rows:>11} |", *(f"{text:>9} |" for text in texts), flush=True)


def measure(server: Server, db: warpflight.Connection, rows: int, go: dict[str, dict[str, str]]) -> None:
    with ThreadPoolExecutor() as pool:
        table = pa.Table.from_batches(list(pool.map(partial(make_batch, rows), range(0, rows, BATCH_ROWS))))
        u = db.upload("u", pa.table({"key": np.arange(max(rows // 100, 1), dtype="i4")}), mode="replace")
        db.upload("t", table.slice(0, WARM_ROWS), mode="replace", progress=False)
        upload_ms, t = median_ms(partial(db.upload, "t", table, mode="replace", progress=False))
        show("upload", f"{rows:,}", f"{table.nbytes / 1e6:,.2f}", "", "", "", "", upload_ms)
        # Kernels compile here, side by side.
        list(pool.map(lambda o: (o.query(t, u).explain(analyze=True), db.sql(f"EXPLAIN ANALYZE {o.sql}")), OPERATORS))

    def fetch(descriptor: object) -> pa.Table:
        return server.stream(descriptor).read_all()

    def build_and_run(operator: Operator) -> pa.Table:
        return operator.query(t, u).to_arrow()

    for operator in OPERATORS:
        plan, case = operator.query(t, u).to_substrait(), go[operator.name]
        times = [float(case["ms"]), median_ms(partial(server.action, "analyze", plan))[0]]
        for work in (
            partial(fetch, command(plan)),
            partial(fetch, statement(operator.sql)),
            partial(build_and_run, operator),
        ):
            if rows <= WARM_ROWS:
                work()
            elapsed, result = median_ms(work)
            times.append(elapsed)
            if (size := operator.size(result)) != int(case["out_rows"]):
                sys.exit(f"{operator.name} of {rows} rows: the server gave {size}, and Go {case['out_rows']}")
            megabytes = result.get_total_buffer_size() / 1e6
            del result
        show(operator.name, f"{rows:,}", f"{megabytes:,.2f}", *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000, 100_000_000])
    go = {rows: through_go(rows) for rows in parser.parse_args().rows}
    with Server() as server, warpflight.connect(server.address) as db:
        print(f"Milliseconds on {db.info()['device_name']}, and the megabytes that travel.\n")
        show("Operator", "Rows", "MB", "Go", "Engine", "Flight", "SQL", "Python")
        show("---", "--:", *["--:"] * 6)
        for rows, cases in go.items():
            measure(server, db, rows, cases)


if __name__ == "__main__":
    main()
