"""Times ADBC's ingest and fetch beside plain Flight's DoPut and DoGet, on one server and one table.

The fetch is timed from pyarrow's own server too, which shows what the driver can take.
WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from adbc_driver_flightsql import dbapi
from pyarrow import flight

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Server, path
from wire import BATCH_ROWS, COLUMNS, reference

# As many as our server sends in a batch.
FETCH_ROWS = 32_000

Work = Callable[[], object]


def compare(label: str, gigabytes: float, runs: int, before: Work, plain: Work, adbc: Work) -> None:
    """Takes turns, after a run of each that warms it up."""

    def seconds(work: Work) -> float:
        before()
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    turns = [(seconds(plain), seconds(adbc)) for _ in range(runs + 1)][1:]
    rates = [gigabytes / statistics.median(times) for times in zip(*turns, strict=True)]
    print(f"{label:24}{rates[0]:14.2f}{rates[1]:12.2f}{rates[1] / rates[0]:16.2f}", flush=True)


def compare_fetches(label: str, gigabytes: float, runs: int, address: str, rows: int) -> None:
    with (
        flight.connect(f"grpc://{address}") as client,
        dbapi.connect(f"grpc://{address}", autocommit=True) as connection,
        connection.cursor() as cursor,
    ):

        def get() -> None:
            (endpoint,) = client.get_flight_info(path("t")).endpoints
            assert sum(chunk.data.num_rows for chunk in client.do_get(endpoint.ticket)) == rows

        def fetch() -> None:
            assert sum(batch.num_rows for batch in cursor.execute("SELECT * FROM t").fetch_record_batch()) == rows

        compare(label, gigabytes, runs, lambda: None, get, fetch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2, help="the size of the table")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    rows = int(options.gigabytes * 1e9) // (8 * COLUMNS)
    whole = pa.table({f"c{i}": np.random.default_rng(i).integers(0, 1 << 62, rows) for i in range(COLUMNS)})
    table = pa.Table.from_batches(whole.to_batches(BATCH_ROWS))

    with (
        Server() as server,
        dbapi.connect(f"grpc://{server.address}", autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        device = json.loads(server.action("info"))["device_name"]
        print(f"{options.gigabytes} GB, median of {options.runs} runs on {device}")
        print(f"{'':24}{'Flight GB/s':>14}{'ADBC GB/s':>12}{'ADBC / Flight':>16}")
        size = (options.gigabytes, options.runs)
        compare(
            "ingest", *size, server.drop_all, lambda: server.put("t", table), lambda: cursor.adbc_ingest("t", table)
        )
        compare_fetches("fetch", *size, server.address, rows)
    with reference() as address, flight.connect(f"grpc://{address}") as client:
        with client.do_put(path("t"), table.schema)[0] as writer:
            writer.write_table(table, max_chunksize=FETCH_ROWS)
        compare_fetches("fetch, pyarrow's server", *size, address, rows)


if __name__ == "__main__":
    main()
