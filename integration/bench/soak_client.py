"""One client of the soak: what it does, and what NumPy says the answers are."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from harness import PATIENCE_SECONDS, flightsql, path, statement
from pyarrow import flight

KINDS, VALUES, LEDGER_ROWS = 100, 1_000_000, 10
# It compares every row with every other, so it runs until it is stopped.
ENDLESS = "SELECT count(*) FROM facts a, facts b, kinds c WHERE a.v * b.v < a.id + b.id + c.weight"
PATIENT = flight.FlightCallOptions(timeout=PATIENCE_SECONDS)


class Facts:
    """The table that every client reads."""

    def __init__(self, rows: int) -> None:
        rng = np.random.default_rng(1)
        self.id, self.k, self.v = np.arange(rows), rng.integers(KINDS, size=rows), rng.integers(VALUES, size=rows)
        self.weight = rng.integers(1000, size=KINDS)
        self.names = pa.array([f"kind {k:02}" for k in range(KINDS)])

    def table(self) -> pa.Table:
        return pa.table({"id": self.id, "k": self.k, "v": self.v, "name": self.names.take(self.k)})

    def kinds(self) -> pa.Table:
        return pa.table({"k": np.arange(KINDS), "weight": self.weight})


def ledger_entry(amount: int) -> pa.Table:
    """Returns rows that sum to zero only when all are there."""
    return pa.table({"amount": [amount] * (LEDGER_ROWS - 1) + [-amount * (LEDGER_ROWS - 1)]})


@dataclass
class Tally:
    done: Counter[str] = field(default_factory=Counter)
    cancels: list[float] = field(default_factory=list)


def fails(kinds: Any, call: Callable[[], object]) -> None:
    try:
        call()
    except kinds:
        return
    raise AssertionError(f"a call should have raised {kinds}")


class Client:
    def __init__(self, address: str, facts: Facts, number: int) -> None:
        self.client = flight.connect(f"grpc://{address}", generic_options=[("grpc.use_local_subchannel_pool", 1)])
        self.facts, self.rng, self.tally = facts, random.Random(number), Tally()
        self.own = f"own_{number}"
        self.model: Any = None  # The values of that table, or None if there is no such table.

    def run(self, seconds: float, alarm: Path) -> Tally:
        """Does everything once, and then at random until the time is up or a client that failed has made `alarm`."""
        reads = [self.total, self.group, self.join, self.top, self.distinct, self.select, self.check_ledger]
        writes = [self.upload, self.delete, self.add_to_ledger, self.replace_common, self.abandon_upload, self.drop]
        others = [self.cancel, self.abandon_result, self.miss_deadline, self.divide_by_zero]
        first, deadline = reads + writes + others, time.monotonic() + seconds
        with self.client:
            while (first or time.monotonic() < deadline) and not alarm.exists():
                act = first.pop(0) if first else self.rng.choice(3 * reads + [self.upload] + writes + others)
                try:
                    act()
                except Exception:
                    alarm.touch()
                    raise
                self.tally.done[act.__name__] += 1
        return self.tally

    def open(self, descriptor: flight.FlightDescriptor, options: Any = PATIENT) -> flight.FlightStreamReader:
        return self.client.do_get(self.client.get_flight_info(descriptor, PATIENT).endpoints[0].ticket, options)

    def expect(self, text: str, *columns: Any) -> None:
        got = self.open(statement(text)).read_all()
        for have, want in zip(got.columns, columns, strict=True):
            wanted = want if isinstance(want, pa.Array) else pa.array(want)
            if not have.cast(wanted.type).equals(pa.chunked_array([wanted])):
                raise AssertionError(f"{text}\ngave {have}\nand not {wanted}")

    def start_put(self, name: str, table: pa.Table, mode: bytes, timeout: float = PATIENCE_SECONDS) -> Any:
        options = flight.FlightCallOptions(timeout=timeout, headers=[(b"warpflight-mode", mode)])
        writer = self.client.do_put(path(name), table.schema, options)[0]
        writer.write_table(table, max_chunksize=4096)
        return writer

    def some(self) -> tuple[str, Any]:
        """Returns a condition on the facts, and the rows that meet it."""
        least = self.rng.randrange(VALUES * 9 // 10)
        most = least + self.rng.randrange(VALUES // 100, VALUES // 10)
        return f"v BETWEEN {least} AND {most}", np.flatnonzero((self.facts.v >= least) & (self.facts.v <= most))

    def total(self) -> None:
        where, rows = self.some()
        self.expect(f"SELECT count(*), sum(v) FROM facts WHERE {where}", [len(rows)], [self.facts.v[rows].sum()])

    def group(self) -> None:
        where, rows = self.some()
        kinds, counts = np.unique(self.facts.k[rows], return_counts=True)
        text = f"SELECT name, count(*) FROM facts WHERE {where} GROUP BY name ORDER BY name"
        self.expect(text, self.facts.names.take(kinds), counts)

    def join(self) -> None:
        where, rows = self.some()
        want = (self.facts.v[rows] * self.facts.weight[self.facts.k[rows]]).sum()
        self.expect(f"SELECT sum(v * weight) FROM facts JOIN kinds USING (k) WHERE {where}", [want])

    def top(self) -> None:
        where, rows = self.some()
        first = rows[np.argsort(self.facts.v[rows], kind="stable")[:10]]
        self.expect(f"SELECT id FROM facts WHERE {where} ORDER BY v, id LIMIT 10", first)

    def distinct(self) -> None:
        where, rows = self.some()
        self.expect(f"SELECT count(DISTINCT v) FROM facts WHERE {where}", [len(np.unique(self.facts.v[rows]))])

    def select(self) -> None:
        where, rows = self.some()
        names = self.facts.names.take(self.facts.k[rows])
        self.expect(f"SELECT id, name FROM facts WHERE {where} ORDER BY id", rows, names)

    def add_to_ledger(self) -> None:
        self.start_put("ledger", ledger_entry(self.rng.randrange(1, 1000)), b"append").close()

    def check_ledger(self) -> None:
        self.expect(f"SELECT sum(amount), count(*) % {LEDGER_ROWS} FROM ledger", [0], [0])

    def check_own(self) -> None:
        if self.model is None:
            fails(KeyError, lambda: self.open(path(self.own)))
        elif not np.array_equal(self.open(path(self.own)).read_all()["n"].to_numpy(), self.model):
            raise AssertionError(f"{self.own} is not what was written")

    def upload(self) -> None:
        values = np.random.default_rng(self.rng.getrandbits(32)).integers(VALUES, size=self.rng.randrange(1, 20_000))
        appends = self.model is not None and self.rng.random() < 0.7
        self.start_put(self.own, pa.table({"n": values}), b"append" if appends else b"replace").close()
        self.model = np.concatenate([self.model, values]) if appends else values
        self.check_own()

    def delete(self) -> None:
        if self.model is None:
            self.upload()
        bound = self.rng.randrange(VALUES)
        info = self.client.get_flight_info(statement(f"DELETE FROM {self.own} WHERE n < {bound}"), PATIENT)
        if info.total_records != (self.model < bound).sum():
            raise AssertionError(f"{info.total_records} rows were deleted from {self.own}")
        self.model = self.model[self.model >= bound]
        self.check_own()

    def drop(self) -> None:
        self.client.get_flight_info(statement(f"DROP TABLE IF EXISTS {self.own}"), PATIENT)
        self.model = None
        self.check_own()

    def replace_common(self) -> None:
        """Every version of this table has n rows of n, and others replace and drop it while it is read."""
        n = self.rng.randrange(1, 10_000)
        self.start_put("common", pa.table({"n": np.full(n, n)}), b"replace").close()
        try:
            self.expect("SELECT min(n) - count(*), max(n) - count(*) FROM common", [0], [0])
        except KeyError:
            return
        if self.rng.random() < 0.3:
            self.client.get_flight_info(statement("DROP TABLE IF EXISTS common"), PATIENT)

    def abandon_upload(self) -> None:
        def upload() -> None:
            writer = self.start_put(self.own, pa.table({"n": np.arange(10_000)}), b"replace", timeout=0.05)
            while True:  # Until the deadline, as closing the writer would store the table.
                time.sleep(0.01)
                writer.write_table(pa.table({"n": [1]}))

        fails((flight.FlightError, pa.ArrowInvalid, OSError), upload)
        self.check_own()

    def abandon_result(self) -> None:
        reader = self.open(statement("SELECT * FROM facts"))
        ids = reader.read_chunk().data["id"].to_numpy()
        reader.cancel()
        if not np.array_equal(ids, self.facts.id[: len(ids)]):
            raise AssertionError("the first batch of facts is wrong")

    def miss_deadline(self) -> None:
        hasty = flight.FlightCallOptions(timeout=0.02)
        ended = (flight.FlightTimedOutError, flight.FlightCancelledError)  # Either side may see the deadline first.
        fails(ended, lambda: self.open(statement(ENDLESS), hasty).read_all())

    def divide_by_zero(self) -> None:
        try:
            self.open(statement("SELECT sum(v / k) FROM facts")).read_all()
        except pa.ArrowInvalid as error:
            if "zero" in str(error):
                return
            raise
        raise AssertionError("a division by zero gave a result")

    def cancel(self) -> None:
        """Times from sending CancelFlightInfo until DoGet fails, which it does once the run has freed its memory."""
        info, sent = self.client.get_flight_info(statement(ENDLESS), PATIENT), []
        request = ("CancelFlightInfo", flightsql.encode({1: info.serialize()}))

        def send() -> None:
            sent.append(time.monotonic())
            list(self.client.do_action(request, PATIENT))

        timer = threading.Timer(self.rng.uniform(0.01, 0.05), send)
        timer.start()
        fails(flight.FlightCancelledError, lambda: self.client.do_get(info.endpoints[0].ticket, PATIENT).read_all())
        self.tally.cancels.append(time.monotonic() - sent[0])
        timer.join()
