"""Tables with more rows, and more bytes of strings, than one column holds.

They have that size with WARPFLIGHT_TEST_HUGE=1, which takes about 20 GB of device memory. Otherwise they are small,
and the budget is smaller. With pytest's -s the times are printed.
"""

import os
import time
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from harness import Server, statement

HUGE = os.environ.get("WARPFLIGHT_TEST_HUGE") == "1"
DOUBLINGS = 7
SEED_ROWS, KEYS = (2**24 + 2**16, 1_000_003) if HUGE else (5000, 1009)
SEED_STRINGS = 2**17 if HUGE else 2**8
PREFIX = "some text " * 14


@pytest.fixture(scope="module")
def server():
    with Server(*([] if HUGE else ["--device-memory=2MiB"])) as started:
        yield started
        assert started.drop_all() == 0


@contextmanager
def timed(what):
    started = time.perf_counter()
    yield
    print(f"\n{what:60}{time.perf_counter() - started:8.3f} s", end="")


def ask(server, sql):
    for run in ("first", "again"):
        with timed(f"{sql[:50]} ({run})"):
            result = server.stream(statement(sql)).read_all()
    return [column.to_numpy() for column in result.columns]


def test_more_rows_than_a_column_holds(server):
    seed, rows = np.arange(SEED_ROWS, dtype=np.int32) % KEYS, SEED_ROWS << DOUBLINGS
    assert rows > 2**31 or not HUGE
    with timed(f"make {rows:,} rows"):
        server.put("n", pa.table({"k": seed}))
        for _ in range(DOUBLINGS):
            server.execute("INSERT INTO n SELECT * FROM n")
    totals = ask(server, "SELECT count(*), sum(k), count(DISTINCT k) FROM n")
    assert [int(total[0]) for total in totals] == [rows, int(seed.sum(dtype=np.int64)) << DOUBLINGS, KEYS]
    assert np.array_equal(np.sort(ask(server, "SELECT DISTINCT k FROM n")[0]), np.arange(KEYS))
    (last,) = ask(server, "SELECT * FROM distinct_rows(n, keep => 'last', stable => true)")
    assert np.array_equal(last, seed[-KEYS:])
    (positions,) = ask(server, "SELECT * FROM distinct_indices(n, keep => 'last')")
    assert np.array_equal(np.sort(positions), np.arange(rows - KEYS, rows))


def test_more_string_bytes_than_a_column_holds(server):
    rows = SEED_STRINGS << DOUBLINGS
    with timed(f"make {rows:,} strings"):
        server.put("seed", pa.table({"id": np.arange(SEED_STRINGS)}))
        server.execute("CREATE TABLE s AS SELECT id, $1::text || id::text AS text FROM seed", PREFIX)
        for doubling in range(DOUBLINGS):
            more = "INSERT INTO s SELECT id + $2, $1::text || (id + $2)::text FROM s"
            server.execute(more, PREFIX, SEED_STRINGS << doubling)
    ids = np.arange(rows)
    (found,) = ask(server, "SELECT id FROM s WHERE text LIKE '%777'")
    assert np.array_equal(found, ids[ids % 1000 == 777])
    with timed("fetch the strings that do not end in 77"):
        kept = server.stream(statement("SELECT * FROM s WHERE text NOT LIKE '%77'")).read_all()
    assert np.array_equal(kept["id"].to_numpy(), ids[ids % 100 != 77])
    assert pc.sum(pc.binary_length(kept["text"])).as_py() > 2**31 or not HUGE
    for batch in kept.to_batches():
        assert batch["text"].equals(pc.binary_join_element_wise(PREFIX, batch["id"].cast(pa.string()), ""))
