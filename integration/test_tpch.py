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
TIMED_RUNS = 5


def report(server, cases):
    for case in cases:
        seconds = []
        for _ in range(TIMED_RUNS):
            started = time.perf_counter()
            server.stream(command(case.plan)).read_all()
            seconds.append(time.perf_counter() - started)
        print(f"\n{case.name:16}{sorted(seconds)[TIMED_RUNS // 2] * 1000:9.2f} ms", end="")
        if REPORT == "analyze":
            print("\n" + server.action("analyze", case.plan).decode())


def test_every_query_of_both_producers(tmp_path):
    if folder := os.environ.get("WARPFLIGHT_TPCH_CASES"):
        suite = Suite.load(Path(folder))
        tpch.generate(suite.scale, tmp_path)
    else:
        pytest.importorskip("producers")
        tpch.generate(tpch.SCALE, tmp_path)
        suite = tpch.prepare(tpch.SCALE, tmp_path)
    assert len(suite.cases) == 2 * 22
    with Server("--load", tmp_path) as server:
        try:
            check_all(suite.cases, lambda case: case.check(server))
        finally:
            if REPORT:
                report(server, suite.cases)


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
