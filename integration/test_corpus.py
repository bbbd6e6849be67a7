"""The plans of real producers that lie in WARPFLIGHT_CORPUS give their recorded answers, or are refused clearly."""

import csv
import datetime
import os
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from answers import assert_same_rows, rows_of
from cases import check_all
from harness import Server, command

CORPUS = os.environ.get("WARPFLIGHT_CORPUS")
# This plan divides integers, and its recorded answer is from a SQL that divides floats.
DIVIDES_INTEGERS = "datafusion/function-arithmetic/divide"
SMALL_TABLE = {
    "a": pa.array([1, 2, 3, -4, 5, -6, 7, 8, 9, None], pa.int32()),
    "b": pa.array([1] * 5 + [2] * 5, pa.int32()),
    "c": [flag == "t" for flag in "tfttftftff"],
    "d": [True] * 10,
}

pytestmark = pytest.mark.skipif(not CORPUS, reason="WARPFLIGHT_CORPUS does not name the folder of producers' plans")


def parse(text, kind):
    """Reads a recorded value for a column of the result. Fractions are recorded as the floats that DuckDB made."""
    if text == r"\N":
        return None
    if pa.types.is_boolean(kind):
        return {"true": True, "false": False}[text.lower()]
    if pa.types.is_temporal(kind):
        return datetime.datetime.fromisoformat(text)
    if pa.types.is_decimal(kind) and Decimal(text).as_tuple().exponent == -kind.scale:
        return Decimal(text)
    if pa.types.is_integer(kind):
        return Decimal(text)
    return float(text) if pa.types.is_decimal(kind) or pa.types.is_floating(kind) else text


def check_answer(server, plan, recorded, rows):
    if not recorded.exists():
        assert sum(chunk.data.num_rows for chunk in server.stream(command(plan))) == rows
        return
    got = server.query(plan)
    with recorded.open(newline="") as file:
        lines = list(csv.reader(file))[1:]
    want = [tuple(parse(*cell) for cell in zip(line or [""], got.schema.types, strict=True)) for line in lines]
    assert_same_rows(rows_of(got), want)


def test_the_corpus():
    plans = Path(CORPUS) / "plans"
    with (plans / "manifest.tsv").open() as file:
        manifest = {entry["plan"]: entry for entry in csv.DictReader(file, delimiter="\t")}

    def check(file):
        name = str(file.relative_to(plans).with_suffix(""))
        if name == DIVIDES_INTEGERS:
            rows = rows_of(server.query(file.read_bytes()))
            assert [quotient for _, quotient in rows] == [key // 10 for key, _ in rows] != []
            return
        if manifest[name]["status"] == "ok":
            check_answer(server, file.read_bytes(), file.with_suffix(".csv"), int(manifest[name]["rows"]))
            return
        try:
            server.query(file.read_bytes())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as refusal:
            print(f"{name}: {refusal}")

    files = [plans / (name + ending) for ending in (".bin", ".json") for name in manifest]
    with Server("--load", Path(CORPUS) / "tpch-sf0.01") as server:
        server.put("t", pa.table(SMALL_TABLE))
        check_all(filter(Path.exists, files), check)
