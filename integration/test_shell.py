"""warpflight sql: with an argument, with a script, and at a terminal."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import stat
import struct
import subprocess
import termios
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, PATIENCE_SECONDS, run
from pyarrow import flight

CITIES = pa.table({"id": [1, 20, 300], "city": ["東京", "São Paulo", None], "n": [7, 8, 9]})
PROMPT, MORE = "warpflight> ", "... "
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"


@pytest.fixture
def sql(server):
    server.put("cities", CITIES)

    def run_sql(*arguments, script=b""):
        command = [BINARY, "sql", "--addr", server.address, *arguments]
        done = subprocess.run(command, input=script, capture_output=True, timeout=PATIENCE_SECONDS, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run_sql


def test_one_query(sql):
    rows = "id   city       n\n1    東京       7\n20   São Paulo  8\n300  null       9\n(3 rows)\n"
    assert sql("SELECT * FROM cities") == (0, rows, "")
    assert sql("-- A comment.\nSELECT * FROM cities") == (0, rows, "")
    assert (
        sql("-f", "vertical", "SELECT id, city FROM cities LIMIT 1;")[1] == "-- row 1\nid    1\ncity  東京\n(1 row)\n"
    )
    assert re.fullmatch(r"Time: [\d.]+ ms\n", sql("--timing", "SELECT * FROM cities")[2])


def test_explain_keeps_its_indentation(sql):
    assert re.search(r"^ +scan cities", sql("EXPLAIN SELECT count(*) FROM cities WHERE n > 7")[1], re.MULTILINE)


def test_an_error_points_at_its_place(sql):
    status, out, error = sql("SELECT ctiy FROM cities")
    assert (status, out) == (1, "")
    query, caret = (next(line for line in error.splitlines() if mark in line) for mark in ("SELECT ctiy", "^"))
    assert caret.index("^") == query.index("ctiy")
    assert "rpc error" not in error


SCRIPT = """\
-- A comment; it ends nothing.
CREATE TEMPORARY TABLE notes (body text);
INSERT INTO notes VALUES ('a;
b'), ($$'; $$); /* ; */
\\format jsonl
SELECT * FROM notes
"""


@pytest.mark.parametrize(
    "script",
    [SCRIPT.encode(), *(("\ufeff" + SCRIPT.replace("\n", "\r\n")).encode(codec) for codec in ("utf-8", "utf-16-le"))],
    ids=["clean", "utf-8 with a mark and CRLF", "utf-16"],
)
def test_a_script(sql, script):
    assert sql(script=script) == (0, '{"body":"a;\\nb"}\n{"body":"\'; "}\n', "OK\nOK, 2 rows\n")


def test_a_quoted_crlf_stays_in_a_script_of_lf(sql):
    assert json.loads(sql("-f", "jsonl", script=b"SELECT 'a\r\nb' AS s;\n")[1]) == {"s": "a\r\nb"}


def test_a_script_stops_at_its_first_error(server, sql):
    status, _, error = sql(script=b"CREATE TABLE a (i int);\n\nSELECT * FROM absent;\nCREATE TABLE b (i int);\n")
    assert status == 1
    assert "the statement on line 3" in error
    assert server.tables() == ["a", "cities"]


@pytest.mark.parametrize("script", [b"SELECT 'open", b"/* open", b"SELECT '\xff'", b"\\nonsense", b"\\d absent"])
def test_bad_scripts_fail(sql, script):
    assert sql(script=script)[:2] == (1, "")


def test_tables_are_listed_and_described(sql):
    assert sql("-f", "csv", r"\d")[1] == "schema,name,kind,columns\npublic,cities,table,3\n"
    for name in ("cities", "CITIES;", 'public."cities"'):
        columns = json.loads(sql("-f", "json", rf"\d {name}")[1])
        assert [(c["column"], c["type"], c["nullable"]) for c in columns] == [
            ("id", "bigint", "yes"),
            ("city", "text", "yes"),
            ("n", "bigint", "yes"),
        ]


def test_output_files(sql, tmp_path):
    assert sql("-o", tmp_path / "out.parquet", "SELECT * FROM cities") == (0, "", "")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == CITIES.to_pylist()
    for failing in ("SELECT 1 / (n - 9) FROM cities", "SELECT * FROM cities; SELECT * FROM cities"):
        assert sql("-o", tmp_path / "out.csv", failing)[0] == 1
    assert os.listdir(tmp_path) == ["out.parquet"]
    assert sql("-o", "-", "-f", "csv", "SELECT 1 AS n") == (0, "n\n1\n", "")


def test_repeated_names_lose_no_column(sql, tmp_path):
    query, row = "SELECT id AS a, n AS a, city AS a_1 FROM cities LIMIT 1", {"a": 1, "a_2": 7, "a_1": "東京"}
    assert json.loads(sql("-f", "jsonl", query)[1]) == row
    sql("-o", tmp_path / "out.parquet", query)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [row]


def test_a_long_table_keeps_every_row(server, sql):
    server.put("long", pa.table({"n": range(25_000), "m": range(25_000)}))
    lines = sql("SELECT * FROM long")[1].splitlines()
    assert [line.split() for line in lines[1:-1]] == [[str(n)] * 2 for n in range(25_000)]


def test_a_closed_pipe_ends_the_session_quietly(server):
    server.put("long", pa.table({"n": range(200_000)}))
    query = "CREATE TEMP TABLE long AS SELECT * FROM long; SELECT * FROM long"
    command = [BINARY, "sql", "--addr", server.address, "-f", "csv", query]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"n\n"
        process.stdout.close()
        assert process.stderr.read() == b"OK, 200000 rows\n"
    assert process.returncode == 128 + signal.SIGPIPE


def test_without_a_server():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = run("sql", "--addr", f"127.0.0.1:{reserved.getsockname()[1]}", "SELECT 1")
    assert result.returncode == 1
    assert "start one with `warpflight serve`" in result.stderr


class Stalled(flight.FlightServerBase):
    """Takes a call, and answers it only once it is cancelled."""

    def __init__(self):
        super().__init__("grpc://127.0.0.1:0")
        self.called, self.cancelled = threading.Event(), threading.Event()

    def get_flight_info(self, context, descriptor):
        self.called.set()
        while not context.is_cancelled():
            self.cancelled.wait(0.01)
        self.cancelled.set()
        raise flight.FlightCancelledError("cancelled")


def test_an_interrupt_cancels_the_call_and_leaves_no_file(tmp_path):
    with Stalled() as stalled:
        command = [BINARY, "sql", "--addr", f"127.0.0.1:{stalled.port}", "-o", tmp_path / "out.csv", "SELECT 1"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            assert stalled.called.wait(PATIENCE_SECONDS)
            process.send_signal(signal.SIGINT)
            assert b"cancelled" in process.communicate(timeout=PATIENCE_SECONDS)[1]
        assert stalled.cancelled.wait(PATIENCE_SECONDS)
    assert (process.returncode, os.listdir(tmp_path)) == (1, [])


class Terminal:
    """The shell on a pseudo-terminal."""

    def __init__(self, address, history):
        self.keyboard, self.device = pty.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", 40, 200, 0, 0))
        self.modes = termios.tcgetattr(self.device)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", BINARY, "sql", "--addr", address, "--history", history],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.device),
            env=os.environ | {"TERM": "xterm"},
        )
        self.unread = b""

    def until(self, text):
        """Returns what was printed before the text."""
        while text.encode() not in self.unread:
            assert select.select([self.keyboard], [], [], PATIENCE_SECONDS)[0], self.unread
            self.unread += os.read(self.keyboard, 1 << 16)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode().replace("\r", "")

    def press(self, keys):
        os.write(self.keyboard, keys.encode())

    def enter(self, keys, prompt=PROMPT):
        """Types a line, and returns the answer."""
        self.press(keys + "\r")
        self.until("\n")
        return self.until(prompt)

    def close(self):
        self.process.send_signal(signal.SIGHUP)  # As when its window closes.
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
        os.close(self.keyboard)
        os.close(self.device)


@pytest.fixture
def shell(server, tmp_path):
    server.put("cities", CITIES)
    opened = []

    def start():
        opened.append(Terminal(server.address, tmp_path / "history"))
        opened[-1].until(PROMPT)
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()


def test_shell_runs_statements_of_many_lines(shell):
    terminal = shell()
    terminal.enter("SELECT\tid, city", MORE)
    table, time = terminal.enter("FROM cities;").split("Time: ")
    assert table == "  id │ city\n─────┼───────────\n   1 │ 東京\n  20 │ São Paulo\n 300 │ null\n(3 rows)\n"
    assert re.fullmatch(r"[\d.]+ ms\n", time)
    assert "cities" in terminal.enter(r"\d")
    terminal.enter(r"\timing")
    terminal.enter(r"\x")
    assert terminal.enter("SELECT 'a\tb' AS s;") == '-- row 1\ns  "a\\tb"\n(1 row)\n'


def test_shell_outlives_errors_and_keeps_its_session(shell):
    terminal = shell()
    assert terminal.enter("CREATE TEMP TABLE mine AS SELECT * FROM cities;").startswith("OK, 3 rows")
    assert terminal.enter("SELECT * FROM absent; DROP TABLE mine;").startswith("Error: ")
    terminal.enter("DROP TABLE mine", MORE)
    terminal.press("CASCADE")
    terminal.until("CASCADE")
    terminal.press(CTRL_C)
    terminal.until("^C")
    terminal.until(PROMPT)
    assert "(3 rows)" in terminal.enter("SELECT * FROM mine;")


def test_shell_cuts_long_results_and_ctrl_c_ends_only_the_query(server, shell):
    server.put("long", pa.table({"n": range(2_000_000)}))
    terminal = shell()
    assert " 99\n(2000000 rows, the first 100 shown)" in terminal.enter("SELECT * FROM long;")
    terminal.enter(r"\limit 0")
    terminal.press("SELECT * FROM long;\r")
    terminal.until(" 500\r\n")  # The shell now waits for the terminal to take more.
    terminal.press(CTRL_C)
    assert "1999999" not in terminal.until("Error: cancelled")
    terminal.until(PROMPT)
    assert "(3 rows)" in terminal.enter("SELECT * FROM cities;")


def test_shell_remembers_statements(shell, tmp_path):
    first = shell()
    first.enter("SELECT city", MORE)
    first.enter("FROM cities;")
    first.press("\\q\r")
    assert first.process.wait(PATIENCE_SECONDS) == 0
    assert (tmp_path / "history").read_text() == "SELECT city FROM cities;\n\\q\n"
    assert stat.S_IMODE((tmp_path / "history").stat().st_mode) == 0o600
    assert "São Paulo" in shell().enter(UP + UP)


@pytest.mark.parametrize("ending", ["Ctrl-D", "SIGTERM"])
def test_shell_restores_the_terminal(shell, ending):
    terminal = shell()
    if ending == "SIGTERM":
        terminal.press("SELECT")
        terminal.until("SELECT")
        terminal.process.terminate()
    else:
        terminal.press(CTRL_D)
    assert terminal.process.wait(PATIENCE_SECONDS) == (ending == "SIGTERM")
    assert termios.tcgetattr(terminal.device) == terminal.modes
