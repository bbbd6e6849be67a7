"""Times the 22 queries of TPC-H, as DataFusion plans them, beside DuckDB, and checks the answers.

A time runs from sending the plan until the client has the last batch. The cold one starts from an empty kernel cache,
which the queries then share. WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device.
With --device-memory it also times a scan of lineitem that streams through that budget.
The figures are derived from TPC-H and are not audited results.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import harness
import monitor
import tpch
from answers import assert_same_rows, rows_of
from cases import Case, Suite

Q11_FRACTION = "0.0001"
LOADED, EVICTED = "warpflight_loaded_bytes_total", "warpflight_evicted_bytes_total"
WIDE_SCAN = """
    SELECT sum(l_orderkey + l_partkey + l_suppkey + l_linenumber), max(l_shipdate), max(l_commitdate),
        max(l_receiptdate), sum(l_quantity + l_extendedprice + l_discount + l_tax)
    FROM lineitem WHERE l_comment LIKE 'a%' AND l_returnflag <> l_linestatus AND l_shipmode <> l_shipinstruct"""


@dataclass(frozen=True)
class Timing:
    answer: pa.Table
    cold_ms: float
    warm_ms: float
    sql_ms: float = math.nan
    sql_answer: pa.Table | None = None


def plan(scale: str) -> Suite:
    """Plans the queries for a scale. That needs only schemas, so the suite's answers are those of tiny tables."""
    import producers  # A machine that is given the plans lacks what this imports.

    queries = tpch.queries(producers.JARS)
    assert queries["q11"].count(Q11_FRACTION) == 1
    queries["q11"] = queries["q11"].replace(Q11_FRACTION, f"{Decimal(Q11_FRACTION) / Decimal(scale):.12f}".rstrip("0"))
    with tempfile.TemporaryDirectory() as tiny:
        tpch.generate("0.001", Path(tiny))
        cases, refusals = producers.planned(Path(tiny), queries, ["datafusion"])
    assert not refusals, refusals
    return Suite(cases, scale=scale)


def label(case: Case) -> str:
    return case.name.split("-")[-1]


def measure(query: Callable[[], pa.Table], runs: int) -> Timing:
    times = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        answer = query()
        times.append(1000 * (time.perf_counter() - started))
    return Timing(answer, times[0], statistics.median(times[1:] or times))


def time_streamed_scan(server: harness.Server) -> None:
    """Prints, for each of a few runs, the rate at which packed columns came to the device."""
    address = monitor.metrics_address(server)
    for _ in range(5):
        before, started = monitor.scrape(address), time.perf_counter()
        server.stream(harness.statement(WIDE_SCAN)).read_all()
        seconds, after = time.perf_counter() - started, monitor.scrape(address)
        loaded, evicted = ((after[name] - before[name]) / 1e9 for name in (LOADED, EVICTED))
        rate = f"{loaded:.3f} GB in {1000 * seconds:.1f} ms, {loaded / seconds:.1f} GB/s"
        print(f"Streamed scan: {rate}; {evicted:.3f} GB evicted", flush=True)


def run_warpflight(
    cases: list[Case], data: Path, runs: int, analyze: Path | None, sql: bool, budgets: Sequence[str] = ()
) -> dict[str, Timing]:
    timings = {}
    started = time.perf_counter()
    with harness.Server("--load", data, *budgets, *([monitor.METRICS] if budgets else [])) as server:
        seconds, info = time.perf_counter() - started, json.loads(server.action("info"))
        memory = f"{info['memory_in_use'] / 1e9:.2f} of {info['memory_bytes'] / 1e9:.0f} GB in use"
        print(f"Warpflight on {info['device_name']}: started and loaded in {seconds:.1f} s, {memory}", flush=True)
        if budgets:
            time_streamed_scan(server)

        def query(case: Case) -> pa.Table:
            return server.stream(harness.command(case.plan)).read_all()

        def statement(case: Case) -> pa.Table:
            return server.stream(harness.statement(case.sql)).read_all()

        # Every kernel is compiled before any warm time is taken.
        for case in cases:
            try:
                timings[case.name] = measure(partial(query, case), 0)
            except pa.ArrowException as error:
                print(f"  {label(case)} failed: {str(error)[:300]}", flush=True)
            else:
                print(f"  {label(case)} cold {timings[case.name].cold_ms:.0f} ms", file=sys.stderr)
        cases = [case for case in cases if case.name in timings]
        for case in cases if sql else []:
            statement(case)
        for case in cases:
            timing = replace(measure(partial(query, case), runs), cold_ms=timings[case.name].cold_ms)
            if sql:
                as_text = measure(partial(statement, case), runs)
                timing = replace(timing, sql_ms=as_text.warm_ms, sql_answer=as_text.answer)
            timings[case.name] = timing
        if analyze:
            steps = {case.name: server.action("analyze", case.plan).decode() for case in cases}
            analyze.write_text(
                "\n".join(f"{label(c)} {timings[c.name].warm_ms:.2f} ms\n{steps[c.name]}" for c in cases)
            )
    return timings


def run_duckdb(cases: list[Case], data: Path, runs: int, in_memory: bool) -> dict[str, Timing]:
    import duckdb

    started = time.perf_counter()
    with duckdb.connect() as connection:
        for file in data.glob("*.parquet"):
            rows = connection.read_parquet(str(file))
            (rows.create if in_memory else rows.create_view)(file.stem)
        if in_memory:
            cores, seconds = len(os.sched_getaffinity(0)), time.perf_counter() - started
            print(f"DuckDB {duckdb.__version__} on {cores} cores: loaded in {seconds:.1f} s", flush=True)

        def query(case: Case) -> pa.Table:
            return pa.table(connection.sql(case.sql))

        return {case.name: measure(partial(query, case), runs if in_memory else 0) for case in cases}


def verdict(case: Case, ours: Timing | None, theirs: Timing | None) -> str:
    if not ours or not theirs:
        return "unchecked" if ours else "FAILED"
    try:
        for answer in (ours.answer, ours.sql_answer):
            if answer is not None:
                assert_same_rows(rows_of(answer), rows_of(theirs.answer), case.ordered_by)
    except AssertionError as difference:
        return f"WRONG: {str(difference)[:300]}"
    return "right"


def report(cases: list[Case], ours: dict[str, Timing], theirs: dict[str, Timing], compare: bool) -> bool:
    """Prints the times that were taken, and returns whether no query failed or was wrong."""
    unknown = Timing(pa.table({}), math.nan, math.nan)
    mine, others = ([timings.get(case.name, unknown) for case in cases] for timings in (ours, theirs))
    columns = {
        "cold ms": [timing.cold_ms for timing in mine],
        "warm ms": [timing.warm_ms for timing in mine],
        "as SQL": [timing.sql_ms for timing in mine],
        "DuckDB ms": [timing.warm_ms if compare else math.nan for timing in others],
    }
    columns = {title: [*times, sum(times)] for title, times in columns.items() if not all(map(math.isnan, times))}
    if {"warm ms", "DuckDB ms"} <= columns.keys():
        columns["speedup"] = [duck / warm for duck, warm in zip(columns["DuckDB ms"], columns["warm ms"], strict=True)]
    notes = [verdict(case, ours.get(case.name), theirs.get(case.name)) for case in cases]
    print(f"\n{'query':6}{''.join(f'{title:>11}' for title in columns)}  answer")
    for name, note, *figures in zip([*map(label, cases), "total"], [*notes, ""], *columns.values(), strict=True):
        print(f"{name:6}{''.join(f'{figure:11.2f}' for figure in figures)}  {note}", flush=True)
    return set(notes) <= {"right", "unchecked"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", default="1")
    parser.add_argument("--data", type=Path, help="where the Parquet files of this scale are, or are made and kept")
    parser.add_argument("--save-plans", type=Path, help="only write the plans, for a machine without DataFusion")
    parser.add_argument("--plans", type=Path, help="a folder that --save-plans wrote for this scale")
    parser.add_argument(
        "--duckdb",
        choices=["tables", "files", "none"],
        default="tables",
        help="tables: time it on in-memory tables; files: only check answers, from Parquet; none: check nothing",
    )
    parser.add_argument("--queries", type=int, nargs="+", choices=range(1, 23), default=range(1, 23), metavar="N")
    parser.add_argument("--runs", type=int, default=5, help="the warm runs whose median is taken")
    parser.add_argument("--sql", action="store_true", help="also time each query as SQL text, through Flight SQL")
    parser.add_argument("--analyze", type=Path, help="a file for the rows, time and memory of each step")
    parser.add_argument("--keep-kernels", action="store_true", help="use your kernel cache, so that cold is a restart")
    parser.add_argument(
        "--device-memory",
        metavar="SIZE",
        help="the server's budget; with --duckdb none, answers are checked against a server without one",
    )
    parser.add_argument("--host-memory", metavar="SIZE", help="the server's budget for what does not fit the device")
    options = parser.parse_args()
    sizes = {"--device-memory": options.device_memory, "--host-memory": options.host_memory}
    budgets = [f"{flag}={size}" for flag, size in sizes.items() if size]

    suite = Suite.load(options.plans) if options.plans else plan(options.scale)
    if Decimal(suite.scale) != Decimal(options.scale):
        parser.error(f"the plans are for scale {suite.scale}, not {options.scale}")
    if options.save_plans:
        suite.save(options.save_plans)
        return
    cases = [suite.cases[number - 1] for number in options.queries]
    harness.PATIENCE_SECONDS = 3600
    with tempfile.TemporaryDirectory() as scratch:
        data = options.data or Path(scratch, "data")
        if not any(data.glob("*.parquet")):
            tpch.generate(options.scale, data)
        if not options.keep_kernels:
            os.environ["XDG_CACHE_HOME"] = scratch
        print(f"TPC-H at scale {options.scale}; a warm time is the median of {options.runs} runs", flush=True)
        ours = run_warpflight(cases, data, options.runs, options.analyze, options.sql, budgets)
        in_memory = options.duckdb == "tables"
        theirs = {} if options.duckdb == "none" else run_duckdb(cases, data, options.runs, in_memory)
        if budgets and not theirs:
            theirs = run_warpflight(cases, data, 0, None, False)
    sys.exit(0 if report(cases, ours, theirs, in_memory) else 1)


if __name__ == "__main__":
    main()
