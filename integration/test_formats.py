"""The command's CSV, JSON and Parquet, as other programs read them."""

import csv
import datetime
import json
import os
import random
import stat
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import run
from plans import Plan
from samples import COLUMNS

TEXTS = ["", None, "null", 'say "hi", twice', "two\nlines", "cr\r", " padded ", "\ufeff東京", "\\N", "<&>\u2028"]
FLOATS = [0.1 + 0.2, -0.0, 1e6, 5e-324, 1.7976931348623157e308, float("inf"), float("-inf"), float("nan"), 1e-7, None]
SPELLED = [
    *("0.30000000000000004", "-0.0", "1000000.0", "5e-324", "1.7976931348623157e+308"),
    *("Infinity", "-Infinity", "NaN", "1e-07", ""),
]


@pytest.fixture
def export(server, tmp_path):
    def run_plan(table, name, *, fails=False):
        server.put("t", table)
        (tmp_path / "plan").write_bytes(bytes(Plan.read("t", table.schema)))
        result = run("plan", "--addr", server.address, "--output", tmp_path / name, tmp_path / "plan")
        assert (result.returncode, result.stdout) == (int(fails), ""), result.stderr
        return result.stderr if fails else tmp_path / name

    return run_plan


def same(a, b):
    """Tells the zeros apart, and takes NaN as itself."""
    return repr(a) == repr(b)


def parse(value, kind):
    """Reads a value of JSON or CSV, as the docs describe it, into what pyarrow's as_py gives."""
    if value is None:
        return None
    if isinstance(kind, pa.BaseExtensionType):
        return pa.scalar(parse(value, kind.storage_type), kind.storage_type).cast(kind).as_py()
    if pa.types.is_dictionary(kind):
        return parse(value, kind.value_type)
    if pa.types.is_struct(kind):
        return {field.name: parse(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(parse(pair["key"], kind.key_type), parse(pair["value"], kind.item_type)) for pair in value]
    if pa.types.is_nested(kind):
        return [parse(item, kind.value_type) for item in value]
    if "binary" in str(kind):
        return bytes.fromhex(value.removeprefix("0x"))
    if pa.types.is_duration(kind):
        return pa.scalar(int(value.removesuffix(kind.unit)), kind).as_py()
    if pa.types.is_time(kind):
        return datetime.time.fromisoformat(value)
    if pa.types.is_decimal(kind):
        return Decimal(value)
    return pa.scalar(str(value)).cast(kind).as_py()


def load(text):
    return json.loads(text, parse_float=str, parse_constant=pytest.fail)


def every_type():
    # Python's times hold no nanoseconds, so those are checked as text.
    return pa.table(COLUMNS).set_column(
        list(COLUMNS).index("time_ns"), "time_ns", COLUMNS["time_us"].cast("time64[ns]")
    )


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_json_holds_every_type(export, name):
    table = every_type()
    text = export(table, name).read_text()
    rows = load(text) if name == "out.json" else [load(line) for line in text.splitlines()]
    for field in table.schema:
        assert same([parse(row[field.name], field.type) for row in rows], table[field.name].to_pylist()), field


def test_csv_holds_every_type(export):
    table = every_type()
    as_text = pa.csv.ConvertOptions(
        column_types=dict.fromkeys(COLUMNS, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    cells = pa.csv.read_csv(export(table, "out.csv"), convert_options=as_text).to_pydict()
    for field in table.schema:
        values = [load(cell) if cell and pa.types.is_nested(field.type) else cell for cell in cells[field.name]]
        assert same([parse(value, field.type) for value in values], table[field.name].to_pylist()), field


def test_awkward_text_and_floats(export):
    table = pa.table({"a,b": TEXTS, "f": FLOATS})
    with export(table, "out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file))[1:] == [[text or "", cell] for text, cell in zip(TEXTS, SPELLED, strict=True)]
    rows = json.loads(export(table, "out.json").read_text())
    assert [row["a,b"] for row in rows] == TEXTS
    assert same([row["f"] and float(row["f"]) for row in rows], FLOATS)
    assert same(pq.read_table(export(table, "out.parquet")).to_pylist(), table.to_pylist())


def test_extreme_times(export):
    limits = [-(2**63) + 1, -1, 2**63 - 1]
    units = ("s", "ms", "us", "ns")
    table = pa.table({unit: pa.array(limits, pa.timestamp(unit)) for unit in units})
    table = table.append_column("D", pa.array([-(2**31), -1, 2**31 - 1], pa.date32()))
    table = table.append_column("time", pa.array([0, 1, 86_399_999_999_999], pa.time64("ns")))
    rows = json.loads(export(table, "out.json").read_text())
    for unit in (*units, "D"):
        ticks = table[unit].cast("int32" if unit == "D" else "int64").to_pylist()
        for row, tick in zip(rows, ticks, strict=True):
            expected = str(np.datetime64(tick, unit)).replace("T", " ")
            assert row[unit] == (expected.rstrip("0") if "." in expected else expected)
    assert [row["time"] for row in rows] == ["00:00:00", "00:00:00.000000001", "23:59:59.999999999"]


def test_parquet_holds_every_type(export):
    table = pa.table(COLUMNS)
    read = pq.read_table(export(table, "out.parquet"))
    read.validate(full=True)
    changed = {field.name: str(read[field.name].type) for field in table.schema if read[field.name].type != field.type}
    assert changed == {
        "date64": "date32[day]",
        "timestamp_s": "timestamp[ms]",
        "time_s": "time32[ms]",
        "list_of_dictionary": "list<element: string>",
        "dictionary": "string",
        "dictionary_ordered": "string",
        "dictionary_unsigned": "int64",
        "dictionary_float": "double",
        "dictionary_decimal64": "decimal64(10, 2)",
    }
    for name in COLUMNS:
        assert same(read[name].to_pylist(), table[name].to_pylist()), name
    assert read["time_ns"].cast("int64") == table["time_ns"].cast("int64")


def nested_type(rng, depth):
    def field(name):
        return pa.field(name, nested_type(rng, depth - 1), nullable=rng.random() < 0.7)

    match rng.randrange(4) if depth else None:
        case 0 | 1:
            return pa.list_(field("element"))
        case 2:
            return pa.struct([field("a"), field("b")])
        case 3:
            return pa.map_(pa.string(), field("value"))
    return rng.choice([pa.int16(), pa.string()])


def nested_value(rng, field):
    kind = field.type
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_struct(kind):
        return {child.name: nested_value(rng, child) for child in kind}
    if pa.types.is_map(kind):
        return [(str(key), nested_value(rng, kind.item_field)) for key in range(rng.randrange(3))]
    if pa.types.is_list(kind):
        return [nested_value(rng, kind.value_field) for _ in range(rng.randrange(3))]
    return rng.randrange(-9, 9) if kind == pa.int16() else "x" * rng.randrange(3)


def test_parquet_of_random_nestings(export):
    rng = random.Random(1)
    schema = pa.schema([pa.field(f"c{i}", nested_type(rng, 3), nullable=i % 3 > 0) for i in range(8)])
    rows = [{field.name: nested_value(rng, field) for field in schema} for _ in range(200)]
    read = pq.read_table(export(pa.Table.from_pylist(rows, schema), "out.parquet"))
    assert (read.schema, read.to_pylist()) == (schema, rows)


def test_duckdb_reads_the_parquet(export):
    duckdb = pytest.importorskip("duckdb")
    names = ["uint64", "int8", "decimal32", "decimal128", "date32", "string_view", "list_of_lists", "map", "struct"]
    table = pa.table(COLUMNS).select(names)
    read = duckdb.read_parquet(str(export(table, "out.parquet"))).to_arrow_table()
    assert read.to_pylist() == table.to_pylist()


def test_parquet_widens_what_it_lacks(export):
    table = pa.table(
        {
            "hundreds": pa.array([Decimal("-999e2"), None], pa.decimal32(3, -2)),
            "tiny": pa.array([12, None], pa.decimal128(2)).view(pa.decimal128(2, 5)),
            "nothing": pa.array([b"", None], pa.binary(0)),
        }
    )
    assert pq.read_table(export(table, "out.parquet")).to_pylist() == table.to_pylist()


def test_parquet_of_many_row_groups(export):
    rows = np.arange(1_300_000)
    lists = pa.ListArray.from_arrays(np.arange(len(rows) + 1) // 2, pa.array(rows).cast("string"))
    schema = pa.schema([pa.field("n", "int64", nullable=False), ("odd", "bool"), ("lists", lists.type)])
    table = pa.table([rows, pa.array(rows % 2 == 1, mask=rows % 7 == 0), lists], schema)
    file = pq.ParquetFile(export(table, "out.parquet"))
    assert file.num_row_groups == 2
    assert file.read() == table


def test_empty_results(export):
    table = pa.table({"a": [1], "b": ["x"]}).slice(0, 0)
    texts = [export(table, f"out.{kind}").read_text() for kind in ("csv", "json", "jsonl", "txt")]
    assert texts == ["a,b\n", "[]\n", "", "a  b\n(0 rows)\n"]
    assert pq.read_table(export(table, "out.parquet")) == table


def test_a_failure_midway_leaves_the_file_as_it_was(export, tmp_path):
    seconds = np.append(np.arange(600_000), 2**62)
    (tmp_path / "out.parquet").write_text("before")
    error = export(pa.table({"at": pa.array(seconds, pa.timestamp("s"))}), "out.parquet", fails=True)
    assert 'column "at"' in error
    assert (tmp_path / "out.parquet").read_text() == "before"
    assert sorted(os.listdir(tmp_path)) == ["out.parquet", "plan"]


def test_a_file_keeps_its_link_and_its_permissions(export, tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private")
    assert export(pa.table({"a": [1]}), "link.csv").is_symlink()
    assert (tmp_path / "private").read_text() == "a\n1\n"
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_pipe_is_written_in_place(export, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with open(os.open(tmp_path / "pipe.csv", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert export(pa.table({"a": [1]}), "pipe.csv").is_fifo()
        assert pipe.read() == "a\n1\n"


def test_unusable_outputs(export):
    table = pa.table({"a": [1]})
    assert "pass --format" in export(table, "out.xlsx", fails=True)
    assert "no such file" in export(table, "absent/out.csv", fails=True)
