"""Measures what it costs to move rows between servers on a local Ray cluster.

Every key is distinct and `keep="none"` drops nothing early, so each row is shuffled and comes back.
WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device, which all servers share.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import DEVICE
from local_ray import local_ray, processes, psutil, ray

# isort: split
import warpflight as wf
import warpflight.ray as wr

RUNS = 3


def cpu_seconds(home: str) -> tuple[float, float]:
    """Returns those of the servers, and those of Ray and Python."""
    spent = [0.0, 0.0]
    for process in [psutil.Process(), *processes(home)]:
        with suppress(psutil.Error):
            spent[process.name() != "warpflight"] += sum(process.cpu_times()[:2])
    return spent[0], spent[1]


def report(name: str, home: str, rows: int, job: Callable[[], int]) -> None:
    runs = []
    for _ in range(1 + RUNS):  # The first compiles the kernels.
        before, start = cpu_seconds(home), time.perf_counter()
        if (got := job()) != rows:
            raise RuntimeError(f"{name} gave {got} rows, not {rows}")
        elapsed = time.perf_counter() - start
        runs.append([elapsed, *np.subtract(cpu_seconds(home), before)])
    medians = [f"{statistics.median(values):.2f}" for values in zip(*runs[1:], strict=True)]
    print("|", " | ".join([name, f"{rows:,}", *medians]), "|", flush=True)


def measure(home: str, one: wf.Connection, cluster: wr.Cluster, rows: int) -> None:
    keys = np.random.default_rng(1).permutation(rows)
    table = pa.table({name: keys * factor for name, factor in zip("kabc", (2**33 + 1, 3, 5, 7), strict=True)})
    size = -(-rows // 6)
    dataset = ray.data.from_arrow([table.slice(start, size) for start in range(0, rows, size)])
    stored = one.upload("t", table, mode="replace", progress=False)
    report("Distinct, one server", home, rows, lambda: len(stored.distinct("k", keep="none").collect()))
    report("Filter on Ray", home, rows, lambda: cluster.filter(dataset, wf.col("k") >= 0).count())
    report("Distinct on Ray", home, rows, lambda: cluster.distinct(dataset, "k", keep="none").count())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 8_000_000], help="of 32 bytes each")
    parser.add_argument("--servers", type=int, default=3)
    arguments = parser.parse_args()
    print("| Job | Rows | Elapsed s | CPU s, servers | CPU s, Ray and Python |\n|---|---|---|---|---|")
    with (
        local_ray(store_bytes=(200 << 20) + 6 * 32 * max(arguments.rows)) as home,
        wf.start(device="cuda" if DEVICE == "cuda" else "cpu") as one,
        wr.Cluster(arguments.servers, device=one.info()["device"], actor_options={"num_gpus": 0}) as cluster,
    ):
        for rows in arguments.rows:
            measure(home, one, cluster, rows)
    print(f"\nDevice {DEVICE}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}, median of {RUNS} runs")


if __name__ == "__main__":
    main()
