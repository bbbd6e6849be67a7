"""TPC-H, as DataFusion and Isthmus plan it, gives DuckDB's answers.

WARPFLIGHT_TPCH_CASES names a folder that tpch.py prepared; otherwise the cases are made here. With pytest's -s,
WARPFLIGHT_TPCH_REPORT=times prints each query's warm time at the client, and =analyze its steps too.
"""

import json
import os
import time
from pathlib import Path

import pytest
import tpch
from cases import Suite, check_all
from harness import Server, command

REPORT = os.environ.get("WARPFLIGHT_TPCH_REPORT")
# The size of the tables on the device at scale 1, when they are packed.
PACKED_BYTES = 600e6


def report(server, cases, runs=5):
    for case in cases:
        seconds = []
        for _ in range(runs):
            started = time.perf_counter()
            server.stream(command(case.plan)).read_all()
            seconds.append(time.perf_counter() - started)
        print(f"\n{case.name:16}{sorted(seconds)[runs // 2] * 1000:9.2f} ms", end="")
        if REPORT == "analyze":
            print("\n" + server.action("analyze", case.plan).decode())


def prepared(data, scale=tpch.SCALE):
    """Writes the tables to a folder, and returns their cases."""
    if folder := os.environ.get("WARPFLIGHT_TPCH_CASES"):
        suite = Suite.load(Path(folder))
        tpch.generate(suite.scale, data)
        return suite
    pytest.importorskip("producers")
    tpch.generate(scale, data)
    return tpch.prepare(scale, data)


def test_every_query_of_both_producers(tmp_path):
    suite = prepared(tmp_path)
    assert len(suite.cases) == 2 * 22
    with Server("--load", tmp_path) as server:
        try:
            check_all(suite.cases, lambda case: case.check(server))
        finally:
            if REPORT:
                report(server, suite.cases)


def test_a_budget_of_a_tenth_of_the_data(tmp_path):
    suite = prepared(tmp_path, max(tpch.SCALE, "0.02", key=float))
    cases = [case for case in suite.cases if case.name.startswith("datafusion")]
    assert len(cases) == 22
    with Server("--load", tmp_path, f"--device-memory={float(suite.scale) * PACKED_BYTES / 10:.0f}") as server:
        check_all(cases, lambda case: case.check(server))
        if REPORT:
            report(server, cases, runs=1)
        (q18,) = (case for case in cases if case.name.endswith("q18"))
        assert b"spilled=" in server.action("analyze", q18.plan)


def kernel_counts(server):
    info = json.loads(server.action("info"))
    return info["kernels_loaded"], info["kernels_compiled"]


def test_a_restart_and_other_parameters_compile_nothing(tmp_path):
    producers = pytest.importorskip("producers")
    tpch.generate(tpch.SCALE, tmp_path)
    standard = tpch.queries(producers.JARS)
    # On small tables the standard container has no part of the brand, and steps without rows take other kernels.
    similar = standard | {"q17": standard["q17"].replace("MED BOX", "SM PACK")}
    first, _ = producers.planned(tmp_path, tpch.with_other_parameters(standard), ["datafusion"])
    second, _ = producers.planned(tmp_path, similar, ["datafusion"])
    assert len(first) == len(second) == 22
    with Server("--load", tmp_path) as server:
        check_all(first, lambda case: case.check(server))
    with Server("--load", tmp_path) as server:
        check_all(first, lambda case: case.check(server))
        loaded, compiled = kernel_counts(server)
        assert loaded > 0
        assert compiled == 0
        for case in second:
            case.check(server)
            assert kernel_counts(server) == (loaded, 0), case.name
