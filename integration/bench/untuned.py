"""Times queries that the engine was not tuned to, as SQL, beside DuckDB on the same tables, and checks the answers.

Four suites vary TPC-H: its parameters, the order of its rows, and the type of its keys. The fifth is a wide event log
with a row for each of lineitem's. WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import harness
import run_tpch
import tpch
from cases import Case, Suite, check_all

BATCH_ROWS = 1 << 17
ROWS_AT_SCALE_1 = 6_000_000

# For each variant of TPC-H, what becomes of a key column, and the order of a table's rows.
VARIANTS = {
    "other-parameters": ("{}", ""),
    "shuffled": ("{}", "ORDER BY hash(file_row_number)"),
    "sparse-keys": ("(hash({}) >> 1)::BIGINT", ""),
    "string-keys": ("'id-' || {}", ""),
}

# Small numbers are the most common users, sites and pages.
EVENTS = """
CREATE TABLE events AS
WITH draws AS (
    SELECT i, pow(hash(i, 1) % 1000000 / 1e6, 2) AS who, pow(hash(i, 2) % 1000000 / 1e6, 4) AS place,
        hash(i, 3) % 1000 AS dice
    FROM numbers)
SELECT i AS event_id, TIMESTAMP '2026-01-01' + to_microseconds((i * 2.6e12 / $rows)::BIGINT) AS happened,
    (hash((who * $rows / 5)::BIGINT) >> 1)::BIGINT AS user_id, md5((i // 7)::TEXT) AS visit,
    'https://' || ['www', 'shop', 'blog'][1 + i % 3] || '.site' || (place * 5000)::INT || '.example/'
        || ['item', 'search', 'cart', 'help', 'news/today'][1 + (dice % 5)::INT] || '/' || (place * 1e6)::INT AS url,
    CASE WHEN dice < 150 THEN 'how to ' || (hash(i, 4) % ($rows // 50)) ELSE '' END AS phrase,
    CASE WHEN dice % 4 > 0 THEN 'https://ref' || hash(i, 5) % 300 || '.example/' END AS referrer,
    chr(65 + (dice % 26)::INT) || chr(65 + (dice % 7)::INT) AS country,
    (CASE WHEN dice < 960 THEN 200 WHEN dice < 990 THEN 404 ELSE 500 END)::SMALLINT AS status,
    (hash(i, 6) % 100000)::INT AS bytes, hash(i, 7) % 1000000 / 1e3 AS millis, {metrics}
FROM draws
""".format(metrics=", ".join(f"(hash(i, {10 + n}) % {2 << n})::INT AS m{n}" for n in range(24)))

EVENT_QUERIES = [
    "SELECT count(*) FROM events WHERE url LIKE '%/cart/%'",
    "SELECT count(DISTINCT user_id) FROM events",
    "SELECT count(DISTINCT visit) FROM events",
    "SELECT url, count(*) AS n FROM events GROUP BY url ORDER BY n DESC, url LIMIT 10",
    "SELECT user_id, count(*) AS n, sum(bytes) FROM events GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10",
    "SELECT country, count(DISTINCT user_id), avg(millis) FROM events GROUP BY country",
    "SELECT phrase, count(*) AS n FROM events WHERE phrase <> '' AND url NOT LIKE '%.site1%'"
    " GROUP BY phrase ORDER BY n DESC, phrase LIMIT 10",
    "SELECT user_id, phrase, count(*) AS n FROM events GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10",
    "SELECT date_trunc('hour', happened), status, count(*), max(millis) FROM events GROUP BY 1, 2",
    "SELECT split_part(url, '/', 3) AS site, count(*) AS n FROM events GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10",
    "SELECT * FROM events WHERE url LIKE '%search%' AND status = 500 ORDER BY millis DESC, event_id LIMIT 10",
    f"SELECT {', '.join(f'sum(m{n})' for n in range(24))} FROM events WHERE referrer IS NOT NULL",
    "SELECT count(*) FROM (SELECT row_number() OVER (PARTITION BY user_id ORDER BY event_id) AS n, status"
    " FROM events) AS numbered WHERE n = 1 AND status = 404",
]


def vary_tpch(connection: duckdb.DuckDBPyConnection, data: Path, variant: str, cases: list[Case]) -> list[Case]:
    key, order = VARIANTS[variant]
    for file in data.glob("*.parquet"):
        names = connection.read_parquet(str(file)).columns
        columns = ", ".join(f"{key.format(name)} AS {name}" if name.endswith("key") else name for name in names)
        rows = f"SELECT {columns} FROM read_parquet(?, file_row_number = true) {order}"
        connection.execute(f"CREATE TABLE {file.stem} AS {rows}", [str(file)])
    if variant != "other-parameters":
        return cases
    texts = tpch.with_other_parameters({run_tpch.label(case): case.sql for case in cases})
    return [replace(case, sql=texts[run_tpch.label(case)]) for case in cases]


def make_events(connection: duckdb.DuckDBPyConnection, scale: str) -> list[Case]:
    rows = {"rows": int(float(scale) * ROWS_AT_SCALE_1)}
    connection.execute("CREATE TABLE numbers AS SELECT range AS i FROM range($rows)", rows)  # So that all cores work.
    connection.execute(EVENTS, rows)
    connection.execute("DROP TABLE numbers")
    return [Case(f"e{i:02}", sql, b"", pa.table({})) for i, sql in enumerate(EVENT_QUERIES, 1)]


def compare(connection: duckdb.DuckDBPyConnection, cases: list[Case], runs: int, analyze: Path | None) -> bool:
    """Uploads DuckDB's tables and times both. The kernels are compiled beforehand, side by side."""

    def time_each(run: Callable[[Case], pa.Table]) -> dict[str, run_tpch.Timing]:
        return {case.name: replace(run_tpch.measure(partial(run, case), runs), cold_ms=math.nan) for case in cases}

    with harness.Server() as server:
        for (name,) in connection.sql("SHOW TABLES").fetchall():
            server.put(name, pa.table(connection.table(name)), batch_rows=BATCH_ROWS)

        def query(case: Case) -> pa.Table:
            return server.stream(harness.statement(case.sql)).read_all()

        check_all(cases, query)
        ours = time_each(query)
        if analyze:
            with analyze.open("a") as file:
                for case in cases:
                    steps = server.stream(harness.statement(f"EXPLAIN ANALYZE {case.sql}")).read_all().column(0)
                    print(run_tpch.label(case), f"{ours[case.name].warm_ms:.2f} ms", file=file)
                    print(*steps.to_pylist(), sep="\n", file=file)
    return run_tpch.report(cases, ours, time_each(lambda case: pa.table(connection.sql(case.sql))), True)


def main() -> None:
    suites = [*VARIANTS, "events"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", default="1")
    parser.add_argument("--plans", type=Path, help="a folder that run_tpch.py --save-plans wrote, for the SQL in it")
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--runs", type=int, default=3, help="the warm runs whose median is taken")
    parser.add_argument("--analyze", type=Path, help="a file to which the rows, time and memory of each step are added")
    options = parser.parse_args()

    standard = (Suite.load(options.plans) if options.plans else run_tpch.plan(options.scale)).cases
    good = True
    with tempfile.TemporaryDirectory() as scratch:
        tpch.generate(options.scale, Path(scratch))
        for suite in options.suites:
            print(f"\n{suite} at scale {options.scale}", flush=True)
            with duckdb.connect() as connection:
                if suite == "events":
                    cases = make_events(connection, options.scale)
                else:
                    cases = vary_tpch(connection, Path(scratch), suite, standard)
                good &= compare(connection, cases, options.runs, options.analyze)
    sys.exit(0 if good else 1)


if __name__ == "__main__":
    main()
