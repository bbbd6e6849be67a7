"""The Python package: servers, connections, uploads and results."""

import contextlib
import datetime
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import samples
from certificates import PASSWORD, TOKEN, USER, make_secrets
from harness import BINARY, DEVICE, PATIENCE_SECONDS, ROOT, Server
from plans import Plan
from relay import Relay

import warpflight
from warpflight import _upload

TABLE = pa.table({"n": [1, 2, 3], "city": ["Oslo", None, "<b>Lima"]})
ENDLESS = "SELECT max(a.n + b.n + c.n) FROM t a, t b, t c"
SUM_OF_THREE = warpflight.col("n") + warpflight.col("n_right") + warpflight.col("n2")


def start(**options):
    return warpflight.start(binary=BINARY, device=DEVICE, **options)


def wait_for_end(pid):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return
        except (FileNotFoundError, ProcessLookupError):
            return
        time.sleep(0.01)
    pytest.fail("the server is still running")


def test_a_started_server_saves_loads_and_stops(tmp_path):
    pq.write_table(TABLE, tmp_path / "loaded.parquet")
    with start(data_dir=tmp_path / "data") as db:
        db.upload("saved", TABLE)
    assert db.process.returncode == 0
    with start(data_dir=tmp_path / "data", load=tmp_path / "loaded.parquet") as db:
        assert db.table("saved").to_arrow() == db.table("loaded").to_arrow() == TABLE
        assert '"listening"' in db.log()


def test_a_server_outlives_its_thread_but_not_its_last_table():
    tables = []
    thread = threading.Thread(target=lambda: tables.append(start().upload("t", TABLE)))
    thread.start()
    thread.join()
    gc.collect()
    assert tables[0].to_arrow() == TABLE
    process = tables.pop().connection.process
    gc.collect()
    assert process.returncode == 0


@pytest.mark.parametrize("end", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_server_ends_with_python(end):
    program = (
        f"import os, warpflight; db = warpflight.start(device={DEVICE!r}); print(db.process.pid, flush=True); {end}"
    )
    environment = os.environ | {"WARPFLIGHT_BIN": str(BINARY)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, cwd=ROOT / "python", stdout=subprocess.PIPE)
    assert done.returncode in (0, -signal.SIGKILL)
    wait_for_end(int(done.stdout))


def test_start_says_what_is_wrong(monkeypatch, tmp_path):
    with pytest.raises(warpflight.UnavailableError, match=r"absent\.parquet"):
        start(load=[tmp_path / "absent.parquet"])
    with pytest.raises(FileNotFoundError, match="absent is no program"):
        warpflight.start(binary=tmp_path / "absent")
    monkeypatch.delenv("WARPFLIGHT_BIN", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=f"make install PREFIX={tmp_path}"):
        warpflight.start()


def test_credentials_and_tls(tmp_path, monkeypatch):
    secrets = make_secrets(tmp_path)
    with Server(*secrets.flags()) as server:
        with warpflight.connect(server.address, user=USER, password=PASSWORD, tls_ca=secrets.certificate) as db:
            assert db.upload("t", TABLE).to_arrow() == TABLE
            assert db.sql("SELECT n FROM t WHERE city = ?", ["Oslo"]).item() == 1
        with pytest.raises(warpflight.UnauthenticatedError):
            warpflight.connect(server.address, token="wrong", tls_ca=secrets.certificate)
        with pytest.raises(warpflight.UnavailableError, match=server.address):
            warpflight.connect(f"grpc+tls://{server.address}", token=TOKEN)
        for name, value in {"ADDR": server.address, "TOKEN": TOKEN + "\r\n", "TLS_CA": secrets.certificate}.items():
            monkeypatch.setenv(f"WARPFLIGHT_{name}", str(value))
        with warpflight.connect() as db:
            assert db.tables() == ["t"]
    with start(password=PASSWORD) as db:
        assert db.tables() == []
        with pytest.raises(warpflight.UnauthenticatedError):
            warpflight.Connection(db.address).tables()


def test_a_secret_goes_unencrypted_only_to_loopback(monkeypatch):
    monkeypatch.setattr("pyarrow.flight.FlightClient", lambda *_, **__: None)  # Nothing is dialled.
    with pytest.raises(ValueError, match="unencrypted"):
        warpflight.Connection("gpu.invalid:1", token=TOKEN)
    assert warpflight.Connection("gpu.invalid:1", token=TOKEN, insecure=True).headers
    assert warpflight.Connection("[::1]:1", token=TOKEN).address == "grpc://[::1]:1"
    with pytest.raises(ValueError, match="HOST:PORT"):
        warpflight.Connection("no-port")


def test_every_type_comes_back_and_shows(db):
    table = pa.table(samples.COLUMNS)
    result = db.upload("t", table).collect()
    assert repr(result.to_arrow().to_pydict()) == repr(table.to_pydict())
    for name in table.column_names:
        assert name[:30] in repr(warpflight.Result(table.select([name])))


def test_pandas_without_its_unnamed_index(db):
    frame = pd.DataFrame({"n": [1, 2, 3, 3], "city": pd.Categorical(["a", "b", None, "a"])}).iloc[[0, 2, 3]]
    pd.testing.assert_frame_equal(db.upload("t", frame).to_pandas(), frame.reset_index(drop=True))
    assert db.upload("u", frame.set_index("n")).columns == ["city", "n"]
    assert db.upload("v", frame.reset_index(drop=True).rename_axis("id")).columns == ["n", "city", "id"]


def test_an_unnamed_index_of_other_than_numbers_is_data(db):
    series = pd.Series([1.5, 2.5], pd.date_range("2024", periods=2), name="price")
    pd.testing.assert_frame_equal(db.upload("t", series).to_pandas(), series.reset_index(), check_like=True)
    assert db.upload("u", pa.table(series.to_frame())).to_arrow() == pa.table(series.to_frame())


def test_columns_of_one_name_are_all_kept(db):
    pytest.importorskip("polars")
    result = db.sql("SELECT sum(1), sum(2), 3 AS sum_1, sum(4)")
    assert result.to_pylist() == result.to_polars().to_dicts() == [{"sum": 1, "sum_2": 2, "sum_1": 3, "sum_3": 4}]


def test_pandas_gets_every_digit(db):
    frame = pd.DataFrame({"n": pd.array([2**60 + 1, None], "Int64"), "u": pd.array([None, 255], "UInt8"), "m": [1, 2]})
    pd.testing.assert_frame_equal(db.upload("t", frame).to_pandas(), frame)


def test_polars_and_duckdb_in_and_out(db):
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    frame = pl.DataFrame({"n": [1, 2], "tags": [["a"], None], "kind": pl.Series(["x", "y"], dtype=pl.Categorical)})
    lazy = db.upload("t", frame)
    assert lazy.to_polars().equals(frame)
    assert pl.DataFrame(lazy).equals(frame)
    result = db.upload("u", duckdb.sql("SELECT range AS n FROM range(5000)")).collect()
    assert duckdb.sql("SELECT sum(n), (SELECT sum(n) FROM lazy) FROM result").fetchall() == [(12_497_500, 3)]
    assert len(result) == len(pa.table(result)) == len(result.to_polars()) == 5000


def test_uploads_are_cut_to_size(db, monkeypatch):
    monkeypatch.setattr(_upload, "BATCH_ROWS", 700)
    monkeypatch.setattr(_upload, "BATCH_BYTES", 10_000)
    texts = pa.array([f"{i:>30}" for i in range(2000)] + ["x" * 20_000], pa.string_view())
    lists = pa.ListArray.from_arrays(np.arange(len(texts) + 1), texts)
    table = pa.table({"text": texts, "nested": pa.StructArray.from_arrays([lists], ["items"])})
    batches = list(_upload.cut(table.to_reader(), _upload.sent_schema(table.schema)))
    sizes = [pa.ipc.get_record_batch_size(batch) for batch in batches]
    assert max(sizes[:-1]) <= 10_000
    assert sum(sizes) < 2 * table.get_total_buffer_size()
    assert db.upload("t", table).to_arrow().to_pylist() == table.to_pylist()


def test_upload_modes(db):
    assert db.upload("t", TABLE.slice(0, 0)).to_arrow() == TABLE.slice(0, 0)
    with pytest.raises(warpflight.Error, match=r"^table already exists"):
        db.upload("t", TABLE)
    assert db.upload("t", TABLE, mode="replace").to_arrow() == TABLE
    more = pd.DataFrame({"city": ["Kyoto"], "n": np.array([4], "int8")})
    assert db.upload("t", more, mode="append").to_arrow().to_pylist() == [*TABLE.to_pylist(), {"n": 4, "city": "Kyoto"}]
    with pytest.raises(TypeError, match="cannot upload a list"):
        db.upload("u", [1])
    db.drop("t")
    with pytest.raises(warpflight.NotFoundError, match=r'^no such table: "t"$'):
        db.table("t")


@pytest.mark.parametrize("batches", [0, 2])
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_upload_whose_source_fails_stores_nothing(db, batches, error):
    def source():
        yield from TABLE.slice(1).to_batches() * batches
        raise error

    db.upload("t", TABLE)
    for name in ("t", "u"):
        with pytest.raises(error):
            db.upload(name, pa.RecordBatchReader.from_batches(TABLE.schema, source()), mode="replace")
    assert db.tables() == ["t"]
    assert db.table("t").to_arrow() == TABLE


def test_a_slow_upload_shows_its_progress(db, capsys):
    def slow():
        time.sleep(0.6)
        yield from TABLE.to_batches()

    for progress in (True, False):
        db.upload("t", pa.RecordBatchReader.from_batches(TABLE.schema, slow()), mode="replace", progress=progress)
        assert ("t: 3.00 rows" in capsys.readouterr().err) == progress


def test_a_forked_process_is_told_why_it_cannot_call(server):
    program = f"""import multiprocessing, warpflight
db = warpflight.connect({server.address!r})
multiprocessing.get_context("fork").Pool(1).apply_async(db.tables).get({PATIENCE_SECONDS})"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT / "python", capture_output=True, text=True)
    assert done.returncode == 1 and "RuntimeError: this process was forked" in done.stderr
    assert "Fatal" not in done.stderr


def test_parameters_stay_values(db):
    values = ["'; DROP TABLE t; --", 2**62, 0.1, Decimal("1.50"), datetime.date(2024, 2, 29), True, b"\xff"]
    assert [*db.sql("SELECT ? a, ? b, ? c, ? d, ? e, ? f, ? g", values).to_pylist()[0].values()] == values
    assert db.sql("SELECT ?::int", [None]).item() is None
    assert db.sql_reader("SELECT $1 AS n", [pa.scalar(7, pa.int8())]).read_all().to_pydict() == {"n": [7]}
    with pytest.raises(TypeError, match="list or tuple"):
        db.sql("SELECT ?", "a")


def test_a_temporary_table_outlasts_its_connection(server):
    server.put("t", pa.table({"n": [0]}))
    with Relay(server) as relay, warpflight.connect(relay.address) as db:
        db.sql("CREATE TEMP TABLE t (n int)")
        relay.cut()
        with contextlib.suppress(warpflight.UnavailableError):  # A call may be the first to see the cut.
            db.info()
        assert db.sql("INSERT INTO t VALUES (?), (2)", [1]).rows_written == 2
        assert db.sql("TABLE t").to_pylist() == [{"n": 1}, {"n": 2}]
        assert server.sql("TABLE t").to_pylist() == [{"n": 0}]


@pytest.mark.parametrize(
    "endless",
    [
        lambda db, _: db.sql(ENDLESS),
        lambda db, _: db.sql(f"CREATE TABLE u AS {ENDLESS}"),
        lambda _, t: t.join(t, how="cross").join(t, how="cross", suffix="2").select(SUM_OF_THREE.max()).collect(),
    ],
)
def test_ctrl_c_cancels(db, endless, request):
    # A process that was started in the background ignores the signal.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    table = db.upload("t", pa.table({"n": range(20_000)}))
    interrupt = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        endless(db, table)
    assert db.tables() == ["t"]  # The fixture checks that the query's memory is free.


def test_substrait_in_every_form(db):
    db.upload("t", TABLE)
    plan = Plan.read("t", TABLE.schema)
    text = '{"relations": [{"root": {"input": {"read": {"namedTable": {"names": ["t"]}}}, "names": ["n", "city"]}}]}'
    for form in (plan.message(), bytes(plan), text):
        assert db.substrait(form).to_arrow() == TABLE
    with pytest.raises(warpflight.Error):
        db.substrait(b"no plan")


def test_results_show_as_text_and_html(db):
    result = db.upload("t", TABLE).collect()
    assert repr(result).splitlines() == [
        "    n  city",
        "int64  string",
        "    1  Oslo",
        "    2  null",
        "    3  <b>Lima",
        "(3 rows)",
    ]
    assert "&lt;b&gt;Lima" in result._repr_html_()
    large = db.upload("u", pa.table({f"c{i}": range(1000) for i in range(30)}))
    assert "c29:int64" in repr(db.sql("EXPLAIN TABLE u"))
    assert large._repr_html_().count("<tr>") == 12
    assert "10 more" in repr(large)
    assert repr(large.collect()).endswith("(1,000 rows)")
