"""Large results that are fetched over several connections."""

import json

import numpy as np
import pyarrow as pa
import pytest
from harness import PATIENCE_SECONDS, Server, path, statement
from pyarrow import flight
from relay import Relay

from warpflight import _download, col, connect

COUNT = 200_003
N = np.arange(COUNT)
WORDS = pa.array([f"word {i}" for i in range(100)])
ROWS = pa.table(
    {
        "n": pa.array(N, mask=N % 3 == 0),
        "word": WORDS.take(pa.array(N % 100, mask=N % 7 == 0)),
        "coded": pa.DictionaryArray.from_arrays((N % 100).astype("i4"), WORDS),
        "items": pa.ListArray.from_arrays(np.arange(COUNT + 1, dtype="i4") // 2, N.astype("i4")),
    }
)


def open_stream(server, descriptor, connections=3):
    headers = [(b"warpflight-connections", str(connections).encode()), (b"warpflight-call", b"mine")]
    options = flight.FlightCallOptions(headers=headers, timeout=PATIENCE_SECONDS)
    return server.client.do_get(server.client.get_flight_info(descriptor).endpoints[0].ticket, options)


def tickets_of(reader):
    batch, note = reader.read_chunk()
    assert batch.num_rows == 0
    return [flight.Ticket(ticket) for ticket in json.loads(note.to_pybytes())["tickets"]]


@pytest.mark.parametrize("descriptor", [path("t"), statement("SELECT n, word, items FROM t")])
def test_shares_hold_the_rows_in_order(server, descriptor):
    server.put("t", ROWS)
    reader = open_stream(server, descriptor)
    tickets = tickets_of(reader)
    assert len(tickets) == 3
    shares = [server.client.do_get(ticket).read_all() for ticket in reversed(tickets)]
    assert pa.concat_tables([*reversed(shares), reader.read_all()]) == ROWS.select(reader.schema.names)
    with pytest.raises(KeyError, match="read already"):
        server.client.do_get(tickets[0])


@pytest.mark.parametrize("rows", [ROWS.slice(0, 1000), pa.table({"keys": pa.array(N.repeat(2)).dictionary_encode()})])
def test_few_rows_or_many_keys_are_not_shared(server, rows):
    server.put("t", rows)
    assert open_stream(server, path("t")).read_all() == rows


@pytest.mark.parametrize("connections", [0, 17, "many"])
def test_a_bad_count_is_refused(server, connections):
    server.put("t", ROWS.slice(0, 1))
    with pytest.raises(pa.ArrowInvalid, match="warpflight-connections is 1 to 16"):
        open_stream(server, path("t"), connections)


def test_cancelling_a_result_stops_its_shares(server):
    server.put("t", pa.table({"n": np.arange(12_000_000)}))
    reader = open_stream(server, statement("SELECT n + 1 FROM t"), 2)
    begun, unread = tickets_of(reader)
    share = server.client.do_get(begun)
    server.action("cancel", b"mine")
    for stream in (reader, share):
        with pytest.raises(flight.FlightCancelledError):
            list(stream)
    with pytest.raises(flight.FlightCancelledError):
        server.client.do_get(unread)


def test_a_result_with_an_unread_share_fails():
    with Server("--stall-timeout=1s") as server:
        server.put("t", ROWS)
        with pytest.raises(flight.FlightTimedOutError, match="stalled"):
            open_stream(server, path("t")).read_all()
        assert server.drop_all() == 0


@pytest.mark.parametrize(("most", "shares"), [(3, 0), (5, 2)])
def test_shares_leave_calls_for_others(most, shares):
    with Server(f"--max-calls={most}") as server:
        server.put("t", ROWS)
        reader = open_stream(server, path("t"))
        tickets = tickets_of(reader) if shares else []
        assert len(tickets) == shares
        assert pa.concat_tables([server.client.do_get(t).read_all() for t in tickets] + [reader.read_all()]) == ROWS


def test_the_package_reads_shares(db, server, monkeypatch):
    monkeypatch.setattr(_download, "HEADER", (_download.HEADER[0], b"4"))
    table = db.upload("t", ROWS)
    assert table.to_arrow() == ROWS
    assert db.sql("SELECT n, items FROM t WHERE n IS NULL OR n >= ?", [0]).to_arrow() == ROWS.select(["n", "items"])
    assert table.filter(col("n") < 0).to_arrow().num_rows == 0
    assert len(db._downloader._clients) == 4
    db._downloader._threads.shutdown()  # As when the main thread ends before this one.
    assert table.to_arrow() == ROWS


def test_the_package_reads_shares_behind_a_load_balancer(server, monkeypatch):
    monkeypatch.setattr(_download, "HEADER", (_download.HEADER[0], b"4"))
    server.put("t", ROWS)
    with Server() as replica, Relay(server) as balancer, connect(balancer.address) as db:
        balancer.target = replica
        assert db.table("t").to_arrow() == ROWS
        replica.wait_for_log(message="DoGet", code="NotFound")
