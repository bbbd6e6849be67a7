"""Plans with their answers, in a folder that a machine with only pyarrow can check."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import pyarrow as pa
from answers import assert_same_rows, rows_of
from harness import Server, command, statement
from pyarrow import flight

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    name: str
    sql: str
    plan: bytes
    answer: pa.Table
    ordered_by: Sequence[int] = ()

    def as_sql(self, name: str) -> Self:
        """Returns the case that sends the text in place of the plan."""
        return replace(self, name=name, plan=b"")

    def descriptor(self) -> flight.FlightDescriptor:
        return command(self.plan) if self.plan else statement(self.sql)

    def check(self, server: Server) -> None:
        assert_same_rows(rows_of(server.fetch(self.descriptor())), rows_of(self.answer), self.ordered_by)

    def __str__(self) -> str:
        return f"{self.name}: {self.sql}"


@dataclass(frozen=True)
class Suite:
    """Cases, and either the tables that they read or the scale of TPC-H that they are for."""

    cases: list[Case]
    tables: dict[str, pa.Table] = field(default_factory=dict)
    scale: str = ""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for case in self.cases:
            (folder / f"{case.name}.plan").write_bytes(case.plan)
        for name, table in {**self.tables, **{case.name: case.answer for case in self.cases}}.items():
            options = pa.ipc.IpcWriteOptions(compression="zstd")
            with pa.ipc.new_stream(folder / f"{name}.arrows", table.schema, options=options) as writer:
                writer.write_table(table)
        cases = [{"name": case.name, "sql": case.sql, "ordered_by": list(case.ordered_by)} for case in self.cases]
        (folder / "suite.json").write_text(json.dumps({"scale": self.scale, "tables": [*self.tables], "cases": cases}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        def table(name: str) -> pa.Table:
            return pa.ipc.open_stream((folder / f"{name}.arrows").read_bytes()).read_all()

        index = json.loads((folder / "suite.json").read_text())
        cases = [
            Case(**entry, plan=(folder / f"{entry['name']}.plan").read_bytes(), answer=table(entry["name"]))
            for entry in index["cases"]
        ]
        return cls(cases, {name: table(name) for name in index["tables"]}, index["scale"])

    def upload(self, server: Server) -> None:
        for name, table in self.tables.items():
            server.put(name, table)


def check_all(items: Iterable[T], check: Callable[[T], Any]) -> None:
    """Checks items side by side, so that kernels compile on every core, and reports each failure."""

    def attempt(item: T) -> str | None:
        try:
            check(item)
        except (AssertionError, pa.ArrowException) as error:
            return f"{item}\n    {type(error).__name__}: {str(error)[:1000]}"
        return None

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(attempt, items))
    failures = [outcome for outcome in outcomes if outcome]
    assert outcomes, "nothing was checked"
    if failures:
        raise AssertionError(f"{len(failures)} of {len(outcomes)} failed:\n" + "\n".join(failures))
