"""The plain Flight calls and their errors."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from google.protobuf import json_format
from harness import DEVICE, Server, command, path
from plans import Plan, call, literal
from pyarrow import flight

TABLE = pa.table({"id": [1, 2, 3, 4, 5], "tag": ["a", None, "c", "a", "e"]})
READ = Plan.read("t", TABLE.schema)
ABOVE_TWO = READ.filter(call("gt", READ["id"], literal(2)))


def numbers(rows):
    return pa.table({"n": np.arange(rows)})


def test_a_table_is_described_listed_read_and_dropped(chunked):
    chunked.put("t", TABLE, mode=None)
    chunked.put("a b/../é", TABLE.slice(0, 0), mode=None)
    info = chunked.client.get_flight_info(path("t"))
    assert (info.schema, info.total_records, info.ordered) == (TABLE.schema, 5, True)
    assert chunked.tables() == ["a b/../é", "t"]
    assert [chunked.client.do_get(i.endpoints[0].ticket).read_all() for i in chunked.client.list_flights()] == [
        TABLE.slice(0, 0),
        TABLE,
    ]
    chunked.action("drop", b"t")
    assert chunked.tables() == ["a b/../é"]
    for gone in (
        lambda: chunked.client.do_get(info.endpoints[0].ticket).read_all(),
        lambda: chunked.action("drop", b"t"),
    ):
        with pytest.raises(pa.ArrowKeyError, match='no such table: "t"'):
            gone()


def test_put_modes(chunked):
    chunked.put("t", TABLE, mode="append")
    with pytest.raises(pa.ArrowException, match=r"already exists.*warpflight-mode"):
        chunked.put("t", TABLE, mode=None)
    with pytest.raises(pa.ArrowInvalid, match="upsert"):
        chunked.put("t", TABLE, mode="upsert")
    chunked.put("t", TABLE, mode="append")
    assert chunked.get("t") == pa.concat_tables([TABLE, TABLE])
    chunked.put("t", numbers(2), mode="replace")
    assert chunked.get("t") == numbers(2)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (TABLE.select(["id"]), "has 2 columns, not 1"),
        (TABLE.rename_columns(["id", "label"]), 'named "tag", not "label"'),
        (TABLE.cast(pa.schema({"id": pa.int32(), "tag": pa.string()})), '"id" is int64, not int32'),
    ],
)
def test_append_needs_the_same_columns(server, other, message):
    server.put("t", TABLE)
    with pytest.raises(pa.ArrowInvalid, match=message):
        server.put("t", other, mode="append")
    assert server.get("t") == TABLE


def test_concurrent_appends_all_land_whole(server):
    def append(worker):
        for i in range(10):
            server.put("t", pa.table({"n": [worker * 10 + i] * 4}), mode="append", batch_rows=1)
            assert server.get("t").num_rows % 4 == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(4)))
    uploads = server.get("t")["n"].to_numpy().reshape(-1, 4)
    assert sorted(uploads.tolist()) == [[n] * 4 for n in range(40)]


def test_small_appends_are_joined(server):
    for n in range(64):
        server.put("t", pa.table({"n": [n]}), mode="append")
    table = server.get("t")
    assert table == numbers(64)
    assert table["n"].num_chunks <= 7


def test_names_match_exactly_and_then_ignoring_case(server):
    server.put("Sales", numbers(1))
    assert server.get("SALES") == numbers(1)
    server.put("sales", numbers(2), mode=None)
    assert (server.get("Sales"), server.get("sales")) == (numbers(1), numbers(2))
    with pytest.raises(pa.ArrowInvalid, match="could mean"):
        server.get("SALES")


def test_a_reader_keeps_its_version(server):
    table = numbers(8_000_000)
    server.put("t", table)
    reader = server.stream(path("t"))
    first = reader.read_chunk().data
    server.put("t", numbers(1))
    server.action("drop", b"t")
    batches = [first, *(chunk.data for chunk in reader)]
    assert pa.Table.from_batches(batches) == table
    assert max(batch.nbytes for batch in batches) < 4 << 20


def test_a_cancelled_reader_frees_what_it_pinned(server):
    server.put("t", numbers(8_000_000))
    for descriptor in (path("t"), command(bytes(Plan.read("t", numbers(0).schema)))):
        reader = server.stream(descriptor)
        reader.read_chunk()
        reader.cancel()
    assert server.drop_all() == 0


def test_batches_stay_small_when_row_sizes_jump(server):
    table = pa.table({"s": [[""]] * 100_000 + [["x" * 100_000]] * 100 + [["y" * 5_000_000]] + [[]] * 1000})
    server.put("t", table)
    got = server.get("t")
    assert got == table
    assert all(batch.nbytes <= 4 << 20 or batch.num_rows == 1 for batch in got.to_batches())


def test_a_dictionary_is_sent_once(server):
    keys = pa.array(np.arange(200_000)).cast(pa.string())
    table = pa.table({"d": pa.DictionaryArray.from_arrays(np.arange(2_000_000) % len(keys), keys)})
    server.put("t", table, batch_rows=10_000)
    reader = server.stream(path("t"))
    assert reader.read_all() == table
    assert reader.stats.num_record_batches > 3
    assert reader.stats.num_dictionary_batches == 1


def test_a_plan_may_be_bytes_or_json_and_its_ticket_reused(chunked):
    chunked.put("t", TABLE)
    for plan in (bytes(ABOVE_TWO), json_format.MessageToJson(ABOVE_TWO.message()).encode()):
        ticket = chunked.client.get_flight_info(command(plan)).endpoints[0].ticket
        with flight.connect(f"grpc://{chunked.address}") as other:
            assert other.do_get(ticket).read_all() == chunked.client.do_get(ticket).read_all() == TABLE.slice(2)


def test_standard_relations(chunked):
    chunked.put("t", TABLE)
    projected = ABOVE_TWO.project(tag=READ["tag"], twice=call("multiply", READ["id"], literal(2)))
    assert chunked.query(bytes(projected.fetch(1, 5))).to_pydict() == {"tag": ["a", "e"], "twice": [8, 10]}
    assert chunked.query(bytes(ABOVE_TWO.emit(1, 1, 0).named("a", "b", "c"))).to_pylist()[0] == {
        "a": "c",
        "b": "c",
        "c": 3,
    }
    assert chunked.query(bytes(READ.group("tag")))["tag"].sort() == pa.chunked_array([pc.unique(TABLE["tag"]).sort()])


@pytest.mark.parametrize(
    ("plan", "error", "message"),
    [
        (b"", pa.ArrowInvalid, "plan"),
        (b"SELECT 1", pa.ArrowInvalid, "Plan"),
        (b'{"relations": [', pa.ArrowInvalid, "JSON"),
        (bytes(READ)[:-3], pa.ArrowInvalid, "Plan"),
        (bytes(Plan.read("absent", TABLE.schema)), pa.ArrowKeyError, "absent"),
        (bytes(Plan.read("t", pa.schema({"nope": pa.int64()}))), pa.ArrowInvalid, "nope"),
        (bytes(READ.operator("Shuffle")), pa.ArrowNotImplementedError, "Shuffle"),
        (bytes(READ.project(q=call("divide", READ["id"], literal(0)))), pa.ArrowInvalid, "zero"),
        (bytes(READ.project(q=call("multiply", READ["id"], literal(2**62)))), pa.ArrowInvalid, "overflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_plan_fails_alone(server, plan, error, message):
    server.put("t", TABLE)
    with pytest.raises(error, match=message):
        server.query(plan)
    assert server.query(bytes(READ)) == TABLE


def test_bad_requests_say_what_is_expected(server):
    with pytest.raises(pa.ArrowInvalid, match="one table name"):
        server.client.get_flight_info(flight.FlightDescriptor.for_path("a", "b"))
    with pytest.raises(pa.ArrowInvalid, match="GetFlightInfo"):
        server.client.do_get(flight.Ticket(b"t")).read_all()
    with pytest.raises(pa.ArrowInvalid, match="DoExchange"):
        server.client.do_put(command(bytes(READ)), TABLE.schema)[0].close()
    with pytest.raises(pa.ArrowNotImplementedError, match=r"vacuum.*drop"):
        server.action("vacuum")
    with pytest.raises(pa.ArrowNotImplementedError, match="criteria"):
        list(server.client.list_flights(b"t*"))
    for name in ("", "x" * 100_000):
        with pytest.raises(pa.ArrowInvalid, match="table name"):
            server.put(name, TABLE)


def test_the_device_is_named(server):
    server.put("t", TABLE)
    assert {action.type for action in server.client.list_actions()} >= {"drop", "explain", "analyze", "info"}
    info = json.loads(server.action("info"))
    assert info["device"] == server.wait_for_log(message="listening")["device"] == DEVICE
    assert json.loads(server.client.get_flight_info(path("t")).app_metadata)["device_name"] == info["device_name"]
    for action in ("explain", "analyze"):
        text = server.action(action, bytes(ABOVE_TWO)).decode()
        assert info["device_name"] in text
        assert "filter" in text


def test_a_query_is_logged(server):
    server.put("t", numbers(1234))
    server.query(bytes(Plan.read("t", numbers(0).schema).fetch(1, 1201)))
    assert "elapsed" in server.wait_for_log(message="DoGet", rows=1201)


def test_exchange_runs_a_plan_on_the_upload_and_stores_nothing(chunked):
    plan = bytes(Plan.read("input", TABLE.schema).operator("DistinctRows", [1], keep="KEEP_LAST", stable=True))
    assert chunked.exchange(plan, TABLE.schema, TABLE.to_batches(2)) == TABLE.slice(1)
    assert chunked.exchange(plan, TABLE.schema, []) == TABLE.slice(0, 0)
    assert chunked.tables() == []
    with pytest.raises(pa.ArrowKeyError, match='"t"'):
        chunked.exchange(bytes(READ), TABLE.schema, TABLE.to_batches())


def test_exchange_lets_the_client_write_everything_first(server):
    table = numbers(8_000_000)
    assert server.exchange(bytes(Plan.read("input", table.schema)), table.schema, table.to_batches(100_000)) == table


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_shutdown_lets_a_call_finish(stop):
    table = numbers(8_000_000)
    with Server() as server:
        server.put("t", table)
        reader = server.stream(path("t"))
        server.process.send_signal(stop)
        server.wait_for_log(message="stopping")
        assert reader.read_all() == table
        assert server.process.wait(60) == 0


def test_shutdown_cuts_off_a_stalled_call():
    with Server() as server:
        server.put("t", numbers(8_000_000))
        reader = server.stream(path("t"))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
        with pytest.raises(flight.FlightError):
            reader.read_all()
