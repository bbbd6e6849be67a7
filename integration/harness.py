"""Starts the real server and talks to it with stock pyarrow."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyarrow import flight

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from warpflight import _flightsql as flightsql

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("WARPFLIGHT_BIN", ROOT / "bin" / "warpflight")).resolve()
DEVICE = os.environ.get("WARPFLIGHT_TEST_DEVICE", "cpu")
THOROUGH = os.environ.get("WARPFLIGHT_TEST_THOROUGH") == "1"
PATIENCE_SECONDS = 120


def serve(data_dir: Path | None = None) -> list[str]:
    """Returns the arguments of a server on a free port, which saves its tables only if it has a folder."""
    storage = f"--data-dir={data_dir}" if data_dir else "--in-memory"
    return ["serve", storage, "--listen", "127.0.0.1:0", "--device", DEVICE]


SERVE = serve()


def run(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs the command to its end."""
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)


def path(name: str) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_path(name)


def command(plan: bytes) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_command(plan)


def statement(text: str) -> flight.FlightDescriptor:
    return flightsql.descriptor("CommandStatementQuery", {1: text})


class Server:
    """A server on a free loopback port, and a client of it."""

    def __init__(self, *flags: str | Path, data_dir: Path | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([BINARY, *serve(data_dir), *flags], stderr=log)
        self.address: str = self.wait_for_log(message="listening")["address"]
        self.client = flight.connect(f"grpc://{self.address}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
        log = self._log.read_text()
        self._folder.cleanup()
        if status != 0 or '"level":"error"' in log:
            errors = [line for line in log.splitlines() if '"level":"info"' not in line]
            raise RuntimeError(f"the server ended with status {status}:\n" + "\n".join(errors[-40:]))

    def kill(self) -> None:
        """Ends the server with SIGKILL. It stands in for the end of a `with` block."""
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    def log(self) -> list[dict[str, Any]]:
        lines = self._log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def wait_for_log(self, **fields: object) -> dict[str, Any]:
        """Returns the first log line that has these fields."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            ended = self.process.poll() is not None
            for line in self.log():
                if fields.items() <= line.items():
                    return line
            if ended or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"no log line with {fields}:\n{self._log.read_text()[-4000:]}")
            time.sleep(0.01)

    def start_put(self, name: str, schema: pa.Schema, mode: str | None = None, **ipc: object) -> Any:
        options = flight.FlightCallOptions(
            headers=[(b"warpflight-mode", mode.encode())] if mode else [],
            write_options=pa.ipc.IpcWriteOptions(**ipc),
        )
        return self.client.do_put(path(name), schema, options)[0]

    def put(
        self, name: str, table: pa.Table, mode: str | None = "replace", batch_rows: int | None = None, **ipc: object
    ) -> None:
        with self.start_put(name, table.schema, mode, **ipc) as writer:
            writer.write_table(table, max_chunksize=batch_rows)

    def stream(self, descriptor: flight.FlightDescriptor) -> flight.FlightStreamReader:
        (endpoint,) = self.client.get_flight_info(descriptor).endpoints
        return self.client.do_get(endpoint.ticket)

    def fetch(self, descriptor: flight.FlightDescriptor) -> pa.Table:
        """Returns the rows, after checking them and the schema that was announced."""
        table = self.stream(descriptor).read_all()
        table.validate(full=True)
        announced = self.client.get_schema(descriptor).schema
        if not table.schema.equals(announced, check_metadata=True):
            raise AssertionError(f"announced\n{announced}\nand sent\n{table.schema}")
        return table

    def get(self, name: str) -> pa.Table:
        return self.fetch(path(name))

    def query(self, plan: bytes) -> pa.Table:
        return self.fetch(command(plan))

    def sql(self, text: str, *parameters: object) -> pa.Table:
        """Returns the rows of a query. Parameters are Python values or pyarrow scalars."""
        with flightsql.statement(self.client, text, parameters) as descriptor:
            return self.fetch(descriptor)

    def execute(self, text: str, *parameters: object) -> int:
        """Runs a statement that writes, and returns its count of rows."""
        with flightsql.statement(self.client, text, parameters) as descriptor:
            return int(self.client.get_flight_info(descriptor).total_records)

    def exchange(self, plan: bytes, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
        writer, reader = self.client.do_exchange(command(plan))
        with writer:
            writer.begin(schema)
            for batch in batches:
                writer.write_batch(batch)
            writer.done_writing()
            return reader.read_all()

    def action(self, name: str, body: bytes = b"") -> bytes:
        return b"".join(result.body.to_pybytes() for result in self.client.do_action((name, body)))

    def tables(self) -> list[str]:
        return [info.descriptor.path[0].decode() for info in self.client.list_flights()]

    def drop_all(self) -> int:
        """Drops every table, and returns the device memory that stays in use once calls have ended."""
        for name in self.tables():
            self.action("drop", name.encode())
        deadline = time.monotonic() + 10
        while (in_use := int(json.loads(self.action("info"))["memory_in_use"])) and time.monotonic() < deadline:
            time.sleep(0.01)
        return in_use
