"""A server that stays up: admission, stalled clients, a lost device, health and metrics."""

import base64
import os
import re
import signal
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
from certificates import PASSWORD, TOKEN, USER, make_secrets
from harness import DEVICE, PATIENCE_SECONDS, ROOT, SERVE, Server, flightsql, path, run, statement
from monitor import DIRECT, METRICS, eventually, metrics_address, scrape
from pyarrow import flight

SERVING, NOT_SERVING = 1, 2
SMALL = pa.table({"n": [1, 2, 3]})
WIDE = pa.table({"n": np.arange(1 << 23)})  # More than gRPC and the sockets buffer.
NUMBERS = pa.table({"n": np.arange(1 << 20)})
NO_END = "a.n * b.n < a.n + b.n - 5"
ENDLESS = f"SELECT count(*) FROM numbers a, numbers b WHERE {NO_END}"


def running(server):
    return server.sql("SELECT state, query FROM information_schema.running_queries ORDER BY id").to_pylist()


def is_running(server, text):
    return any(row["query"] == text for row in running(server))


def cancel(server, info):
    server.action("CancelFlightInfo", flightsql.encode({1: info.serialize()}))


@contextmanager
def in_background(server, text):
    """Runs a statement in another process, which is killed at the end."""
    script = (
        "import sys; from harness import statement; from pyarrow import flight; c = flight.connect(sys.argv[1]);"
        "c.do_get(c.get_flight_info(statement(sys.argv[2])).endpoints[0].ticket).read_all()"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script, f"grpc://{server.address}", text], env=environment) as client:
        try:
            assert eventually(lambda: is_running(server, text))
            yield client
        finally:
            client.kill()


def health(address, certificate=None, service="", **call):
    grpc = pytest.importorskip("grpc")
    direct = [("grpc.enable_http_proxy", 0)]
    if certificate:
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate.read_bytes()), direct)
    else:
        channel = grpc.insecure_channel(address, direct)
    with channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        return flightsql.decode(check(flightsql.encode({1: service}), timeout=PATIENCE_SECONDS, **call))[1]


@pytest.fixture(scope="module")
def impatient():
    with Server("--stall-timeout=2s") as started:
        yield started


def test_a_short_query_passes_long_ones_and_their_clients_may_die(server):
    server.put("numbers", NUMBERS)
    with in_background(server, ENDLESS):
        assert server.sql("SELECT count(*) FROM numbers")[0].to_pylist() == [NUMBERS.num_rows]
        assert {"state": "running", "query": ENDLESS} in running(server)
    assert eventually(lambda: not running(server))


def test_large_queries_wait_their_turn_and_are_right():
    values = np.random.default_rng(1).integers(1 << 40, size=300_000)
    with Server("--device-memory=64MiB", METRICS) as server, ThreadPoolExecutor(8) as threads:
        server.put("t", pa.table({"n": values}))
        server.put("log", pa.table({"n": [0]}))

        def work(_):
            assert np.array_equal(server.sql("SELECT n FROM t ORDER BY n")[0].to_numpy(), np.sort(values))
            assert server.execute("INSERT INTO log SELECT count(DISTINCT n) FROM t") == 1
            with pytest.raises(pa.ArrowException, match="--device-memory"):
                server.sql("SELECT repeat('x', 200000000 + n::int) FROM log LIMIT 1")

        list(threads.map(work, range(24)))
        assert server.get("log")["n"].to_pylist() == [0] + 24 * [len(np.unique(values))]
        assert scrape(metrics_address(server))["warpflight_query_restarts_total"] > 0
        assert server.drop_all() == 0


@pytest.mark.parametrize("write", ["upload", "drop action", "INSERT INTO numbers VALUES (-1)", "DROP TABLE numbers"])
def test_a_write_that_waits_for_another_can_be_given_up(server, write):
    server.put("numbers", NUMBERS)
    hasty = flight.FlightCallOptions(timeout=1, headers=[(b"warpflight-mode", b"replace")])
    blocker = f"DELETE FROM numbers WHERE n = ({ENDLESS})"
    with in_background(server, blocker):
        with pytest.raises((flight.FlightTimedOutError, flight.FlightCancelledError)):
            if write == "upload":
                with server.client.do_put(path("numbers"), SMALL.schema, hasty)[0] as writer:
                    writer.write_table(SMALL)
            elif write == "drop action":
                list(server.client.do_action(("drop", b"numbers"), hasty))
            else:
                server.client.get_flight_info(statement(write), hasty)
        assert eventually(lambda: [row["query"] for row in running(server)] == [blocker])
    assert eventually(lambda: not running(server))
    assert server.get("numbers").equals(NUMBERS)


@pytest.mark.parametrize("descriptor", [path("wide"), statement("SELECT * FROM wide")], ids=["table", "query"])
def test_a_client_that_stops_reading_is_let_go(impatient, descriptor):
    impatient.put("wide", WIDE, batch_rows=1 << 16)
    reader = impatient.stream(descriptor)
    assert impatient.drop_all() == 0
    with pytest.raises(flight.FlightTimedOutError, match="--stall-timeout"):
        reader.read_all()


def test_a_client_that_stops_uploading_is_let_go(impatient):
    writer = impatient.start_put("half", WIDE.schema)
    writer.write_table(WIDE, max_chunksize=1 << 16)
    impatient.wait_for_log(message="DoPut", table="half", code="DeadlineExceeded")
    with pytest.raises(flight.FlightTimedOutError, match="--stall-timeout"):
        writer.close()
    assert "half" not in impatient.tables()
    assert impatient.drop_all() == 0


def test_a_client_that_answers_nothing_is_let_go_and_one_that_waits_is_not(impatient):
    impatient.put("numbers", NUMBERS)
    with in_background(impatient, ENDLESS) as client:
        elapsed = "SELECT elapsed_ms FROM information_schema.running_queries ORDER BY id LIMIT 1"
        assert eventually(lambda: impatient.sql(elapsed)[0][0].as_py() > 2500)
        client.send_signal(signal.SIGSTOP)
        assert eventually(lambda: not running(impatient))
    assert impatient.drop_all() == 0


def test_a_cancel_frees_a_result_that_nobody_reads(server):
    server.put("wide", WIDE, batch_rows=1 << 16)
    info = server.client.get_flight_info(statement("SELECT * FROM wide"))
    reader = server.client.do_get(info.endpoints[0].ticket)
    assert is_running(server, "SELECT * FROM wide")
    cancel(server, info)
    assert eventually(lambda: not running(server))
    with pytest.raises(flight.FlightCancelledError):
        list(reader)  # read_all would take it for Ctrl-C.


def test_calls_past_the_limit_are_refused():
    with Server("--max-calls=2", METRICS) as server:
        address = metrics_address(server)
        writers = [server.start_put(name, SMALL.schema) for name in "ab"]
        assert eventually(lambda: scrape(address)["warpflight_calls_in_progress"] == 2)
        with pytest.raises(pa.ArrowException, match="--max-calls"):
            server.tables()
        assert health(server.address) == SERVING
        for writer in writers:
            writer.close()
        assert server.tables() == ["a", "b"]


@pytest.mark.skipif(DEVICE == "cuda", reason="a GPU is never made to fail")
@pytest.mark.parametrize("busy", [False, True])
def test_a_lost_device_stops_the_server_and_keeps_the_data(tmp_path, busy):
    server = Server("--losable", data_dir=tmp_path)
    try:
        server.put("numbers", NUMBERS)
        assert health(server.address) == SERVING
        with ThreadPoolExecutor() as threads:
            doomed = f"DELETE FROM numbers WHERE n <> ({ENDLESS})"
            if busy:
                write = threads.submit(server.execute, doomed)
                assert eventually(lambda: is_running(server, doomed))
            server.process.send_signal(signal.SIGUSR1)
            server.wait_for_log(message="stopping, as the device is lost")
            if busy:
                assert isinstance(write.exception(), flight.FlightUnavailableError)
        assert health(server.address) == NOT_SERVING
        with pytest.raises(flight.FlightUnavailableError, match="device lost"):
            server.tables()
        assert server.process.wait(PATIENCE_SECONDS) == 1
    finally:
        server.kill()
    with Server(data_dir=tmp_path) as again:
        assert again.get("numbers").equals(NUMBERS)


def test_a_probe_needs_no_credentials_and_metrics_do(tmp_path):
    grpc, secrets = pytest.importorskip("grpc"), make_secrets(tmp_path)
    with Server(METRICS, *secrets.flags()) as server:
        assert health(server.address, secrets.certificate) == SERVING
        assert health(server.address, secrets.certificate, "arrow.flight.protocol.FlightService") == SERVING
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            health(server.address, secrets.certificate, "other", metadata=[("authorization", f"Bearer {TOKEN}")])
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=secrets.certificate))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)

        def get(**headers):
            return opener.open(
                urllib.request.Request(f"https://{metrics_address(server)}/metrics", None, headers)
            ).read()

        for good in (f"Bearer {TOKEN}", "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()):
            assert b"warpflight_device_healthy 1" in get(Authorization=good)
        for bad in ({}, {"Authorization": "Bearer wrong"}):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                get(**bad)
        with pytest.raises(urllib.error.HTTPError, match="400"):
            DIRECT.open(f"http://{metrics_address(server)}/metrics")


def test_unprotected_metrics_stay_on_loopback():
    refused = run(*SERVE, "--metrics=0.0.0.0:0")
    assert refused.returncode == 1
    assert "--metrics" in refused.stderr
    assert "--insecure" in refused.stderr


def test_metrics_and_system_tables_tell_the_truth(tmp_path):
    with Server(METRICS, data_dir=tmp_path) as server:
        server.put("numbers", NUMBERS)
        server.execute("CREATE TEMPORARY TABLE mine AS SELECT 1")
        with pytest.raises(KeyError):
            server.get("missing")
        mine, numbers = server.sql("SELECT * FROM information_schema.table_memory ORDER BY table_name").to_pylist()
        assert (mine["table_schema"], mine["row_count"], mine["file_bytes"]) == ("pg_temp", 1, 0)
        assert (numbers["table_schema"], numbers["row_count"]) == ("public", NUMBERS.num_rows)
        assert numbers["file_bytes"] == sum(file.stat().st_size for file in tmp_path.glob("*.arrows"))
        got = scrape(metrics_address(server))
        assert 0 < numbers["device_bytes"] <= got["warpflight_device_table_bytes"]
        assert got['warpflight_calls_total{code="OK",method="DoPut"}'] == 1
        assert got['warpflight_calls_total{code="NotFound",method="GetFlightInfo"}'] == 1
        assert (got["warpflight_tables"], got["warpflight_sessions"]) == (1, 1)
    names = {re.sub(r"_(bucket|sum|count)$", "", name.partition("{")[0]) for name in got}
    documented = set(re.findall(r"`(warpflight_\w+)`", (ROOT / "docs/operations.md").read_text()))
    assert {name for name in names if name.startswith("warpflight_")} == documented


def test_a_damaged_kernel_cache_is_rebuilt_and_compiling_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    query, cache = "SELECT n + 1 FROM generate_series(1, 2) t(n)", tmp_path / "warpflight/kernels"
    with Server("--compile-limit=1ms") as server:
        with pytest.raises(pa.ArrowException, match="compiling kernels took too long"):
            server.sql(query)
        assert server.tables() == []
    for _ in range(2):
        with Server() as server:
            assert server.sql(query)[0].to_pylist() == [2, 3]
        assert list(cache.iterdir())
        for entry in cache.iterdir():
            entry.write_bytes(entry.read_bytes()[::-1])
    stale = cache / (64 * "0")
    with stale.open("wb") as file:
        file.truncate(513 << 20)
    with Server():
        assert not stale.exists()
