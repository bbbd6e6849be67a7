"""SQL over Flight SQL gives DuckDB's answers.

WARPFLIGHT_RANDOM_SQL is a number of seeds to try. WARPFLIGHT_TPCH_CASES names a folder that tpch.py prepared, and with
pytest's -s, WARPFLIGHT_TPCH_REPORT=times prints each query's warm time as DataFusion's plan and as SQL.
"""

import os
import re
import statistics
import time
from pathlib import Path

import pyarrow as pa
import pytest
import random_plans
import random_sql
import tpch
from answers import rows_of
from cases import Suite, check_all
from harness import THOROUGH, Server

SEEDS = int(os.environ.get("WARPFLIGHT_RANDOM_SQL", 200 if THOROUGH else 6))
TIMED_RUNS = 15


def steps(explanation):
    """The tables, joins and other operators of each line. Filters and projects may be spelled in many ways."""
    step = re.compile(r"(?:^ *|\| )(scan \w+|join \w+|shared @\d+|aggregate|sort|distinct|window)")
    return [found for line in explanation if (found := step.findall(line))]


def report(server, plan, sql):
    seconds = {plan.name: [], sql.name: []}
    for case in [plan, sql] * TIMED_RUNS:
        descriptor, started = case.descriptor(), time.perf_counter()
        server.stream(descriptor).read_all()
        seconds[case.name].append(time.perf_counter() - started)
    as_plan, as_sql = (statistics.median(times) * 1000 for times in seconds.values())
    print(f"\n{sql.name:8}{as_plan:9.2f} ms as Substrait{as_sql:9.2f} ms as SQL{as_sql / as_plan:7.2f}", end="")


def test_tpch_as_text_is_right_and_planned_as_from_datafusion(tmp_path):
    if folder := os.environ.get("WARPFLIGHT_TPCH_CASES"):
        suite = Suite.load(Path(folder))
        tpch.generate(suite.scale, tmp_path)
        cases = suite.cases
    else:
        producers = pytest.importorskip("producers")
        tpch.generate(tpch.SCALE, tmp_path)
        cases, _ = producers.planned(tmp_path, tpch.queries(producers.JARS), ["datafusion"])
    pairs = [(case, case.as_sql(case.name.replace("datafusion", "sql"))) for case in cases if "datafusion" in case.name]
    assert len(pairs) == 22
    with Server("--load", tmp_path) as server:
        check_all([sql for _, sql in pairs], lambda case: case.check(server))
        for plan, sql in pairs if os.environ.get("WARPFLIGHT_TPCH_REPORT") else []:
            report(server, plan, sql)
        for plan, sql in pairs:
            ours = server.sql(f"EXPLAIN {sql.sql}").column(0).to_pylist()
            assert steps(ours) == steps(server.action("explain", plan.plan).decode().splitlines()), sql.name


@pytest.mark.parametrize("source", [random_plans, random_sql], ids=["trees", "forms"])
def test_random_queries(server, source):
    pytest.importorskip("producers")
    suite = source.prepare(range(SEEDS if source is random_sql else SEEDS * 2 // 3))
    suite.upload(server)
    check_all([case.as_sql(case.name) for case in suite.cases], lambda case: case.check(server))


def test_uploaded_types_take_inserts_and_deletes(chunked):
    table = pa.table(
        {
            "Id": pa.array(range(8), pa.uint16()),
            "city": pa.array(["Oslo", "Lima"] * 4).dictionary_encode().cast(pa.dictionary(pa.uint8(), pa.string())),
            "key": pa.array([b"ab"] * 8, pa.binary(2)),
            "nothing": pa.nulls(8),
            "at": pa.array([0] * 8, pa.timestamp("ns", "Europe/Oslo")),
            "s": [{"A": {"b": [1, 2]}}] * 8,
        }
    )
    chunked.put("Trips", table)
    assert chunked.execute("INSERT INTO trips VALUES (8, ?, ?, ?, '1970-01-01 01:00:01')", "Rome", b"cd", None) == 1
    with pytest.raises(pa.ArrowInvalid, match="cast"):
        chunked.execute("INSERT INTO trips (key) VALUES (?)", b"abc")
    assert chunked.execute("DELETE FROM trips WHERE id < 4 OR id IN (SELECT max(id) - 2 FROM trips)") == 5
    stored = chunked.get("Trips")
    assert stored.schema == table.schema
    assert stored["at"].cast(pa.int64()).to_pylist() == [0, 0, 0, 10**9]
    result = chunked.sql("SELECT id, city, key, (trips.s.a.b)[2] FROM trips WHERE at >= TIMESTAMP '1970-01-01 01:00'")
    assert result.column_names == ["Id", "city", "key", "b"]
    assert rows_of(result) == [
        (4, "Oslo", b"ab", 2),
        (5, "Lima", b"ab", 2),
        (7, "Lima", b"ab", 2),
        (8, "Rome", b"cd", None),
    ]


def test_the_zone_of_a_parameter_is_no_part_of_its_value(server):
    instant = pa.scalar(-1800, pa.timestamp("s", "Europe/Oslo"))
    result = server.sql("SELECT $1::date::text, extract(hour FROM $1), TIMESTAMP '1969-12-31 23:30' = $1", instant)
    assert rows_of(result) == [("1969-12-31", 23, True)]
