"""Operators whose inputs are several times the device budget give DuckDB's answers."""

import resource

import numpy as np
import pyarrow as pa
import pytest
from harness import Server, statement

ROWS = 60_000


def make(seed):
    """Key `k` is mostly spread out. A fifth of the rows have one value, and a tenth none."""
    rng = np.random.default_rng(seed)
    share = rng.random(ROWS)
    keys = np.where(share < 0.2, seed, rng.integers(10, ROWS, ROWS))
    text = pa.array([f"the text of key number {key}" for key in keys], mask=share > 0.9)
    return pa.table({"id": np.arange(ROWS), "k": pa.array(keys, mask=share > 0.9), "text": text, "one": np.ones(ROWS)})


TABLES = {"a": make(1), "b": make(2), "few": pa.table({"k": [2, 5, None, 77], "id": [ROWS - 9, 0, 7, ROWS]})}
KEPT = "SELECT id, text FROM (SELECT *, {} OVER (PARTITION BY id % 30000, k) n FROM a) WHERE {} ORDER BY id"
STABLE = "SELECT id, text FROM distinct_rows((SELECT *, id % 30000 AS m FROM a), ARRAY['m', 'k'], '{}', stable => true)"

UNORDERED = [
    *(f"SELECT a.id, b.id, b.text FROM a {kind} JOIN b ON a.k = b.k" for kind in ("LEFT", "RIGHT", "FULL")),
    "SELECT a.id, b.id FROM a JOIN b ON a.text = b.text AND a.id < b.id",
    "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE a.text = b.text)",
    "SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.text = b.text AND a.id < b.id)",
    "SELECT id FROM a WHERE text NOT IN (SELECT text FROM b WHERE k > 0)",
    "SELECT id, text IN (SELECT text FROM b), text IN (SELECT text FROM b WHERE k > 0) FROM a",
    "SELECT id, (SELECT text FROM b WHERE b.id = a.k) FROM a",
    "SELECT text, count(*), sum(id)::bigint, median(id * one) FROM a WHERE k > 2 GROUP BY text",
    "SELECT count(DISTINCT text), count(DISTINCT id) FILTER (WHERE k > 9), sum(id)::bigint FROM a",
    "SELECT DISTINCT text FROM a",
    "SELECT text FROM a EXCEPT SELECT text FROM b",
    "SELECT id, rank() OVER (PARTITION BY text ORDER BY id) FROM a WHERE k > 2",
    "WITH s AS (SELECT text, max(id) m FROM a GROUP BY text) SELECT x.m, y.text FROM s x JOIN s y ON x.m = y.m + 1",
]
# The large side is built only without the optimiser. No hash takes these apart.
SKEWED = [
    *(f"SELECT f.k, b.id, b.text FROM few f {kind} JOIN b ON f.k = b.k AND f.id < b.id" for kind in ("LEFT", "FULL")),
    "SELECT f.k, b.text FROM few f JOIN b ON f.id + 59000 < b.id",
    "SELECT k, k::text IN (SELECT k::text FROM b WHERE b.id > few.id) FROM few",
    "SELECT k FROM few WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.one = few.k - 1 AND b.id > few.id AND b.text > '')",
]
# Ours, and DuckDB's if that is another.
ORDERED = {
    "SELECT id, text FROM a ORDER BY text DESC NULLS LAST": "SELECT id, text FROM a ORDER BY text DESC NULLS LAST, id",
    "SELECT id, text FROM a ORDER BY k, id LIMIT 40000": None,
    "SELECT k, string_agg(id::text, ',') FROM a WHERE k > 2 GROUP BY k ORDER BY k": (
        "SELECT k, string_agg(id::text, ',' ORDER BY id) FROM a WHERE k > 2 GROUP BY k ORDER BY k"
    ),
    STABLE.format("last"): KEPT.format("max(id)", "n = id"),
    STABLE.format("none"): KEPT.format("count(*)", "n = 1"),
}


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("producers").oracle(TABLES)


def tight(*flags):
    server = Server("--device-memory=1MiB", "--host-memory=2MiB", *flags)
    for name, table in TABLES.items():
        server.put(name, table)
    return server


def numbered(table):
    return table.rename_columns([str(i) for i in range(table.num_columns)])


def check(server, oracle, sql, ordered_sql=None):
    got = numbered(server.fetch(statement(sql)))
    want = numbered(oracle.cursor().sql(ordered_sql or sql).to_arrow_table()).cast(got.schema)
    if not ordered_sql:
        got, want = (table.sort_by([(name, "ascending") for name in got.column_names]) for table in (got, want))
    assert got.equals(want), f"{sql}: {got.num_rows} rows for {want.num_rows}"


def test_operators_beyond_the_budget(oracle):
    with tight() as server:
        for sql in UNORDERED:
            check(server, oracle, sql)
        for sql, theirs in ORDERED.items():
            check(server, oracle, sql, theirs or sql)
        assert "spilled=" in str(server.sql(f"EXPLAIN ANALYZE {UNORDERED[0]}").to_pylist())
        assert server.drop_all() == 0


def test_joins_that_build_one_large_key(oracle):
    with tight("--unoptimized") as server:
        for sql in SKEWED:
            check(server, oracle, sql)
        assert server.drop_all() == 0


def test_a_delete_judges_the_right_rows_through_a_join_that_spills(oracle):
    with tight() as server:
        server.execute("DELETE FROM a WHERE text IN (SELECT text FROM b)")
        kept = "SELECT * FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.text = b.text) ORDER BY id"
        check(server, oracle, "SELECT * FROM a", kept)


def test_ranks_of_partitions_that_do_not_fit(oracle):
    ranks = "SELECT id, rank() OVER w, dense_rank() OVER w, row_number() OVER w FROM a WINDOW w AS ({})"
    with tight() as server:
        for window in ("PARTITION BY id % 9 > 0 ORDER BY text DESC NULLS LAST", "ORDER BY k"):
            theirs = ranks.replace("row_number() OVER w", f"row_number() OVER ({window}, id)") + " ORDER BY id"
            check(server, oracle, ranks.format(window), theirs.format(window))
        server.put("long", pa.table({"id": np.arange(5 * ROWS)}))  # A DELETE with a subquery numbers the rows.
        assert server.execute("DELETE FROM long WHERE id IN (SELECT id FROM few)") == 4
        assert np.array_equal(server.get("long")["id"], np.delete(np.arange(5 * ROWS), TABLES["few"]["id"]))
        assert server.drop_all() == 0


def test_a_partition_that_cannot_fit():
    with tight() as server:
        with pytest.raises(pa.ArrowException, match=r"(?s)exhausted.*window has 60000 rows .*--device-memory"):
            server.sql("SELECT lag(id) OVER (PARTITION BY one ORDER BY text) FROM a")
        assert server.drop_all() == 0


def test_a_full_disk_fails_only_the_query(oracle):
    with tight() as server:
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8 << 20, before[1]))
        with pytest.raises(pa.ArrowException, match=r"(?s)exhausted.*is full.*--host-memory"):
            server.sql("SELECT a.* FROM a, few ORDER BY text")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        check(server, oracle, "SELECT DISTINCT text FROM a")
        assert server.drop_all() == 0
