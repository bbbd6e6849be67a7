"""Times upload, download and each operator as a plan, as a pyarrow client sees them.

An operator has two times: on the server alone (the analyze action), and until the client holds its result.
WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Server, command, path
from plans import Plan, call, field, keys, literal

WORDS = pa.array([f"word-{i:04}" for i in range(1000)])
KEY, VALUE, MASK, WORD, CODED, ITEMS = range(6)


def make_table(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    coded = pa.DictionaryArray.from_arrays(random.integers(0, len(WORDS), rows, dtype="i4"), WORDS)
    items = random.integers(0, 100, 2 * rows, dtype="i4")
    return pa.table(
        {
            "key": random.integers(0, max(1, rows // 100), rows),
            "value": pa.array(np.where(random.random(rows) < 0.1, np.nan, 1.5), mask=random.random(rows) < 0.1),
            "mask": random.random(rows) < 0.5,
            "word": coded.dictionary_decode(),
            "coded": coded,
            "items": pa.ListArray.from_arrays(np.arange(0, 2 * rows + 1, 2, dtype="i4"), items),
        }
    )


def make_plans(schema: pa.Schema) -> dict[str, Plan]:
    table = Plan.read("t", schema)
    numbers = table.emit(KEY, VALUE, MASK).named("key", "value", "mask")
    return {
        "filter": numbers.filter(field(MASK)),
        "drop_nulls": numbers.operator("DropNulls", [VALUE]),
        "drop_nans": numbers.operator("DropNans", [VALUE]),
        "unique": numbers.operator("UniqueRows", [MASK]),
        "distinct": numbers.operator("DistinctRows", [KEY]),
        "stable_distinct": numbers.operator("DistinctRows", [KEY], keep="KEEP_FIRST", stable=True),
        "distinct_count": numbers.operator("DistinctCount", [KEY]).named("count"),
        "encode": table.project(d=call("dictionary_encode", field(WORD))),
        "decode": table.project(s=call("dictionary_decode", field(CODED))),
        "set_keys": table.project(d=call("set_keys", field(CODED), keys(WORDS[::2]))),
        "extract_list_element": table.project(e=call("extract_list_element", field(ITEMS), literal(-1, pa.int32()))),
    }


def median_ms(work: Callable[[], object], runs: int) -> float:
    work()  # Compiles the kernels.
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(server: Server, rows: int, runs: int) -> None:
    def drain(descriptor: object) -> int:
        return sum(chunk.data.num_rows for chunk in server.stream(descriptor))

    table = make_table(rows)
    print(f"\n{f'{rows:,} rows, {table.nbytes / 1e6:,.0f} MB':<32}{'server ms':>12}{'client ms':>12}")
    transfers: dict[str, Callable[[], object]] = {
        "upload": partial(server.put, "t", table, batch_rows=1 << 16),
        "download": partial(drain, path("t")),
    }
    for name, work in transfers.items():
        elapsed = median_ms(work, runs)
        print(f"{name:<32}{'':>12}{elapsed:>12.2f}  {table.nbytes / elapsed / 1e6:.2f} GB/s", flush=True)
    for name, plan in make_plans(table.schema).items():
        alone = median_ms(partial(server.action, "analyze", bytes(plan)), runs)
        fetch = partial(drain, command(bytes(plan)))
        print(f"{name:<32}{alone:>12.2f}{median_ms(fetch, runs):>12.2f}  {fetch():,} rows out", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with Server() as server:
        print(f"Median of {options.runs} runs on {json.loads(server.action('info'))['device_name']}")
        for rows in options.rows:
            measure(server, rows, options.runs)


if __name__ == "__main__":
    main()
