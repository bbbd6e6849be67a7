"""Times DoPut and DoGet with one client and with four, beside pyarrow's own Flight server, with the same client code.

Each client is a process with a table of its own. WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose our server and its
device.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import flight

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Server, path

PROCESSES = multiprocessing.get_context("spawn")
COLUMNS = 4
BATCH_ROWS = 1 << 16
PATIENCE_SECONDS = 300


class Reference(flight.FlightServerBase):
    """Keeps tables in host memory, and checks nothing. Any SQL statement gives the table `t`."""

    def __init__(self) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self.tables: dict[bytes, pa.Table] = {}

    def do_put(self, _context: Any, descriptor: Any, reader: Any, _writer: Any) -> None:
        self.tables[descriptor.path[0]] = reader.read_all()

    def get_flight_info(self, _context: Any, descriptor: Any) -> flight.FlightInfo:
        if not descriptor.path and b"CommandStatementQuery" not in descriptor.command:
            raise NotImplementedError
        (name,) = descriptor.path or [b"t"]
        return flight.FlightInfo(self.tables[name].schema, descriptor, [flight.FlightEndpoint(name, [])])

    def do_get(self, _context: Any, ticket: Any) -> flight.RecordBatchStream:
        return flight.RecordBatchStream(self.tables[ticket.ticket])

    def do_action(self, _context: Any, action: Any) -> list[bytes]:
        if action.type != "drop":
            raise NotImplementedError
        del self.tables[action.body.to_pybytes()]
        return []


def serve_reference(ports: Any) -> None:
    server = Reference()
    ports.put(server.port)
    server.serve()


@contextmanager
def reference() -> Iterator[str]:
    ports = PROCESSES.Queue()
    process = PROCESSES.Process(target=serve_reference, args=(ports,))
    process.start()
    try:
        yield f"127.0.0.1:{ports.get(timeout=PATIENCE_SECONDS)}"
    finally:
        process.kill()
        process.join()


def transfer(address: str, name: str, rows: int, runs: int, together: Any) -> list[list[tuple[float, float]]]:
    """Is one client. Returns when each of its uploads and downloads started and ended."""
    table = pa.table({f"c{i}": np.random.default_rng(i).integers(0, 1 << 62, rows) for i in range(COLUMNS)})
    client = flight.connect(f"grpc://{address}")

    def put() -> None:
        with client.do_put(path(name), table.schema)[0] as writer:
            writer.write_table(table, max_chunksize=BATCH_ROWS)

    def get() -> None:
        (endpoint,) = client.get_flight_info(path(name)).endpoints
        assert sum(chunk.data.num_rows for chunk in client.do_get(endpoint.ticket)) == rows

    spans: list[list[tuple[float, float]]] = [[], []]
    for _ in range(runs):
        for work, times in zip((put, get), spans, strict=True):
            together.wait(PATIENCE_SECONDS)
            started = time.monotonic()
            work()
            times.append((started, time.monotonic()))
        together.wait(PATIENCE_SECONDS)
        list(client.do_action(("drop", name.encode())))
    return spans


def measure(label: str, address: str, clients: int, gigabytes: float, runs: int) -> None:
    rows = int(gigabytes * 1e9) // (8 * COLUMNS)
    with PROCESSES.Manager() as manager, ProcessPoolExecutor(clients, PROCESSES) as pool:
        together = manager.Barrier(clients)
        futures = [pool.submit(transfer, address, f"t{i}", rows, runs, together) for i in range(clients)]
        results = [future.result() for future in futures]
    rates = []
    for call in zip(*results, strict=True):
        seconds = [max(end for _, end in run) - min(start for start, _ in run) for run in zip(*call, strict=True)]
        rates.append(clients * gigabytes / statistics.median(seconds))
    print(f"{label:12}{clients:8}{rates[0]:12.2f}{rates[1]:12.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4, help="the size of each client's table")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with Server() as server, reference() as theirs:
        device = json.loads(server.action("info"))["device_name"]
        print(f"{options.gigabytes} GB for each client, median of {options.runs} runs on {device}")
        print(f"{'server':12}{'clients':>8}{'DoPut GB/s':>12}{'DoGet GB/s':>12}")
        for clients in options.clients:
            for label, address in {"warpflight": server.address, "pyarrow": theirs}.items():
                measure(label, address, clients, options.gigabytes, options.runs)


if __name__ == "__main__":
    main()
