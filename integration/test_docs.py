"""Runs the commands and snippets of README.md and docs/, as a reader would.

Each page gets an empty server and a folder that looks like a checkout, with the real one inside it as `warpflight`.
Its sh blocks run as one script, its python blocks as one program, and then its sql and go blocks. What a text block
shows must have been printed. A line `<!-- not run: REASON -->` before a block exempts it.
"""

import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sysconfig
import textwrap
import venv
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pytest
from harness import BINARY, ROOT, Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?: *<!-- not run: (.+) -->\n+)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
RUN = {"sh", "python", "sql", "go"}
SHOWN = {"", "text", "json", "ini"}
MOST_EXEMPT = 12

ORDERS = pa.table({"id": [1, 2], "city": ["Oslo", "Lima"], "price": [20, 135]})
# What a page's prose takes for granted.
TABLES = {
    "command.md": {"orders": ORDERS},
    "sql.md": {"t": pa.table({"a": [1], "b": [2], "city": ["Lima"], "tags": [[1]]})},
}
FILES = {"command.md": {"setup.sql": "CREATE TABLE t (n int);"}}
GO_PROGRAM = """package main

import (
    "context"
    "strings"

    "github.com/apache/arrow/go/v17/arrow"
    "github.com/apache/arrow/go/v17/arrow/array"
    "github.com/apache/arrow/go/v17/arrow/memory"

    "warpflight/cuda"
    "warpflight/gpu"
    "warpflight/gpu/column"
    "warpflight/gpu/types"
)

func main() {
    ctx, n, row := context.Background(), arrow.PrimitiveTypes.Int64, strings.NewReader(`[{"a": 1, "b": 2, "c": 3}]`)
    schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: n}, {Name: "b", Type: n}, {Name: "c", Type: n}}, nil)
    batch, _, _ := array.RecordFromJSON(memory.DefaultAllocator, schema, row)
%s}
"""

# A server goes to the background, at the test's address, and stops with the script.
SHELL = """
set -euo pipefail
pip() { python -m pip "$@"; }
warpflight() {
  [[ $1 == serve ]] || { command warpflight "$@"; return; }
  [[ $* == *--listen* ]] || set -- "$@" --listen "$WARPFLIGHT_ADDR"
  "$(type -P warpflight)" "$@" 2>serve.log &
  until grep -qs listening serve.log; do kill -0 $! || { cat serve.log; exit 1; }; sleep 0.02; done
}
trap 'kill $(jobs -p) 2>/dev/null || :; wait' EXIT
"""

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ["go", "make", "mvn"])), reason="needs the build tools")


def blocks_of(page):
    """Returns the reason for exemption, language and text of each block."""
    return [(reason, language, textwrap.dedent(text)) for reason, language, text in BLOCK.findall(page.read_text())]


def make_checkout(folder):
    """Returns the environment of a reader in the folder. Their Python has the tests' packages, but installs apart."""
    for name in ("examples", "python"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("target", "__pycache__"))
    (folder / "integration").symlink_to(ROOT / "integration")
    (folder / "warpflight").symlink_to(ROOT)
    (folder / "bin").symlink_to(BINARY.parent)
    venv.create(folder / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder / ".venv"}))
    (packages / "tests.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("WARPFLIGHT_", "MAKE"))}
    path = f"{folder}/.venv/bin:{folder}/bin:{os.environ['PATH']}"
    return environment | {"PATH": path, "PIP_COMPILE": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def go_program(text):
    """The snippets are fragments, which neither check their errors nor use every result."""
    checked = re.sub(r"^(\w+), err := .*", r"\g<0>\nif _ = \1; err != nil { panic(err) }", text, flags=re.MULTILINE)
    return GO_PROGRAM % checked.replace("sales", "table")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(not r and k in RUN for r, k, _ in blocks_of(p))], ids=lambda p: p.name
)
def test_page(page, tmp_path):
    blocks = blocks_of(page)
    code = {kind: "".join(text for reason, k, text in blocks if k == kind and not reason) for kind in RUN}
    environment = make_checkout(tmp_path)
    if not re.search("pip install .*warpflight", code["sh"]):
        environment["PYTHONPATH"] = str(ROOT / "python")
    script = SHELL + code["sh"]
    files = {"page.py": code["python"], "page.sql": code["sql"], "page.go": go_program(code["go"])}
    for kind, command in {
        "python": "python page.py",
        "sql": "warpflight sql <page.sql",
        "go": f"go run -C {shlex.quote(str(ROOT))} -ldflags='-s -w' \"$PWD/page.go\"",
    }.items():
        script += f"cd {shlex.quote(str(tmp_path))} && {command}\n" * bool(code[kind])

    with nullcontext() if "warpflight serve" in code["sh"] else Server() as server:
        address = server.address if server else f"127.0.0.1:{free_port()}"
        for name, table in TABLES.get(page.name, {}).items():
            server.put(name, table)
        for name, text in (files | FILES.get(page.name, {}) | {"page.sh": script}).items():
            # Nothing leaves this machine.
            local = text.replace("gpu1.example.com", "localhost").replace("0.0.0.0", "127.0.0.1")
            (tmp_path / name).write_text(local.replace(":31337", f":{address.split(':')[1]}"))
        done = subprocess.run(
            ["bash", "page.sh"],
            cwd=tmp_path,
            env=environment | {"WARPFLIGHT_ADDR": address},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-4000:]
    for _, kind, text in blocks:
        assert kind != "text" or text in done.stdout, done.stdout[-4000:]


def test_few_blocks_are_left_out():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    assert {kind for _, kind, _ in blocks} <= RUN | SHOWN
    exempt = [text for reason, _, text in blocks if reason]
    assert len(exempt) <= MOST_EXEMPT
    assert all((ROOT / name).exists() for name in re.findall(r"integration/\S+", "".join(exempt)))


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", page.read_text())
        ):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], (
                f"{page.name}: {anchor}"
            )


def test_the_chart_shows_the_table():
    drawn = runpy.run_path(str(ROOT / "integration/bench/chart.py"))["draw"]((ROOT / "docs/benchmarks.md").read_text())
    assert drawn == (ROOT / "docs/tpch.svg").read_text()
