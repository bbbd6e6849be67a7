"""After SIGKILL at any moment of writing, every acknowledged write is there, and no part of any other."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from harness import PATIENCE_SECONDS, THOROUGH, Server
from pyarrow import flight

KILLS = int(os.environ.get("WARPFLIGHT_TEST_KILLS", "200" if THOROUGH else "15"))
WRITERS = 3


def rows_of(write, count):
    numbers = pa.array(np.arange(count))
    return pa.table({"write": np.full(count, write), "row": numbers, "text": numbers.cast(pa.string())})


def table_of(state):
    return None if state is None else pa.concat_tables(rows_of(*part) for part in [(0, 0), *state])


@dataclass
class Writer:
    """Changes one table at random. A state is the (write, rows) that the table holds, or None if it is absent."""

    name: str
    chance: random.Random
    acknowledged: list | None = None
    attempted: list | None = None
    writes: int = 0
    started: threading.Event = field(default_factory=threading.Event)

    def write_until_killed(self, server):
        try:
            while True:
                self.write(server)
                self.acknowledged = self.attempted
                self.started.set()
        except (flight.FlightUnavailableError, flight.FlightCancelledError, flight.FlightInternalError):
            server.process.wait(PATIENCE_SECONDS)
        finally:
            self.started.set()

    def write(self, server):
        self.writes += 1
        held = self.acknowledged
        (action,) = self.chance.choices(["append", "replace", "drop", "delete"], [12, 2, 1, 2])
        if action == "drop" and held is not None:
            self.attempted = None
            server.action("drop", self.name.encode())
        elif action == "delete" and held:
            write, _ = self.chance.choice(held)
            self.attempted = [part for part in held if part[0] != write]
            server.execute(f"DELETE FROM {self.name} WHERE write = {write}")
        else:
            part = (self.writes, self.chance.choice([1, 1, 10, 100, 1000, 20_000]))
            self.attempted = [*held, part] if held and action == "append" else [part]
            mode = "create" if held is None else "replace" if action == "replace" else "append"
            server.put(self.name, rows_of(*part), mode=mode, batch_rows=3000)

    def check(self, server):
        found = server.get(self.name) if self.name in server.tables() else None
        states = [self.acknowledged, self.attempted]
        matching = [state for state in states if table_of(state) == found]
        assert matching, f"{self.name} is neither {states[0]} nor {states[1]}"
        self.acknowledged = self.attempted = matching[0]


def test_kills_at_random_moments(tmp_path):
    chance = random.Random(1)
    writers = [Writer(f"t{number}", random.Random(number)) for number in range(WRITERS)]
    for _ in range(KILLS):
        server = Server("--chunk-rows=8000", data_dir=tmp_path)
        with ThreadPoolExecutor(WRITERS) as pool:
            try:
                for writer in writers:
                    writer.check(server)
                    writer.started.clear()
                running = [pool.submit(writer.write_until_killed, server) for writer in writers]
                for writer in writers:
                    writer.started.wait(PATIENCE_SECONDS)
                threading.Event().wait(chance.uniform(0, 0.1))
                assert not [line for line in server.log() if line["level"] != "info"]
            finally:
                server.kill()
            for future in running:
                future.result()
        server.client.close()
    with Server(data_dir=tmp_path) as server:
        for writer in writers:
            writer.check(server)
        server.drop_all()
    assert not list(tmp_path.glob("wf-*"))
    print(f"{KILLS} kills in {sum(writer.writes for writer in writers)} writes")
