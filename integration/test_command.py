"""The warpflight command, and the Python example."""

import socket
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pytest
from google.protobuf import json_format
from harness import DEVICE, ROOT, run
from plans import Plan, call, literal
from samples import COLUMNS

TABLE = pa.table({"id": [1, 20, 300], "city": ["Oslo", "São Paulo", None], "n": [7, 8, 9]})
READ = Plan.read("t", TABLE.schema)
PLAN = READ.filter(call("gt", READ["id"], literal(1)))
JSON = json_format.MessageToJson(PLAN.message())
ROWS = """\
id   city       n
20   São Paulo  8
300  null       9
(2 rows)
"""


@pytest.fixture
def run_plan(server, tmp_path):
    server.put("t", TABLE)

    def run_file(content, *flags):
        (tmp_path / "plan").write_bytes(content)
        return run("plan", "--addr", server.address, *flags, tmp_path / "plan")

    return run_file


@pytest.mark.parametrize(
    "content",
    [
        bytes(PLAN),
        JSON.encode(),
        *(("\ufeff" + JSON.replace("\n", "\r\n")).encode(codec) for codec in ("utf-8", "utf-16-le", "utf-16-be")),
    ],
    ids=["binary", "json", "utf-8 with a mark", "utf-16-le", "utf-16-be"],
)
def test_plan_prints_aligned_rows(run_plan, content):
    result = run_plan(content)
    assert (result.returncode, result.stdout, result.stderr) == (0, ROWS, "")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (pa.scalar(Decimal("-1234567890123456789012345678.0123456789")), "-1234567890123456789012345678.0123456789"),
        (pa.scalar([Decimal("-0.05"), None], pa.list_(pa.decimal32(4, 2))), "[-0.05, null]"),
        (pa.scalar({"a": "x\ty\x1b", "b": b"\xff", "c": "null"}), r'{a: "x\ty\x1b", b: 0xff, c: "null"}'),
        (pa.scalar(1_500_000, pa.timestamp("us", "Asia/Tokyo")), "1970-01-01 00:00:01.5Z"),
        (pa.scalar(2**64 - 1, pa.uint64()), "18446744073709551615"),
        (pa.scalar(0.1 + 0.2), "0.30000000000000004"),
    ],
)
def test_plan_prints_values_exactly(server, run_plan, value, text):
    table = pa.table({"v": pa.repeat(value, 1)})
    server.put("t", table)
    assert run_plan(bytes(Plan.read("t", table.schema))).stdout == f"v\n{text}\n(1 row)\n"


def test_plan_prints_every_type(server, run_plan):
    table = pa.table(COLUMNS)
    server.put("t", table)
    lines = run_plan(bytes(Plan.read("t", table.schema))).stdout.splitlines()
    assert (lines[0].split(), lines[-1]) == (table.column_names, "(7 rows)")


@pytest.mark.parametrize("flag", ["--explain", "--analyze"])
def test_plan_tells_how_it_runs(run_plan, flag):
    result = run_plan(bytes(PLAN), flag)
    assert result.returncode == 0
    assert DEVICE in result.stdout
    assert "filter" in result.stdout


def test_plan_reports_the_servers_error(run_plan):
    result = run_plan(bytes(Plan.read("absent", TABLE.schema)))
    assert (result.returncode, result.stdout) == (1, "")
    assert 'no such table: "absent"' in result.stderr
    assert "rpc error" not in result.stderr


def test_plan_without_a_server(tmp_path):
    (tmp_path / "plan").write_bytes(bytes(PLAN))
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = run("plan", "--addr", f"127.0.0.1:{reserved.getsockname()[1]}", tmp_path / "plan")
    assert result.returncode == 1
    assert "warpflight serve" in result.stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--in-memory", "--data-dir", "unused"], "can't be used together"),
        (["--in-memory", "--listen", "31337"], "missing port"),
        (["--in-memory", "--listen", "127.0.0.1:0", "--device", "tpu"], "cuda"),
    ],
)
def test_serve_refuses_with_advice(flags, advice):
    result = run("serve", *flags)
    assert result.returncode != 0
    assert advice in result.stderr


def test_serve_on_a_port_in_use(server):
    result = run("serve", "--in-memory", "--listen", server.address)
    assert result.returncode == 1
    assert "already in use" in result.stderr


def test_python_example():
    demo = [sys.executable, ROOT / "examples/python/demo.py", "--device", DEVICE]
    lines = [line.split() for line in subprocess.check_output(demo, text=True, timeout=300).splitlines()]
    assert ["Lima", "3", "390.50"] in lines
    assert ["Lima", "3", "131.2500"] in lines
    assert ["Oslo", "5", "175.0000"] in lines
    assert ["keys:", "Kyoto,", "Lima,", "Oslo"] in lines
