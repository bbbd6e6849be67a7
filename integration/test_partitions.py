"""Partitioned results and staged writes, through stock pyarrow."""

import json
import math
import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from harness import PATIENCE_SECONDS, Server, command, path, statement
from pyarrow import flight

from warpflight import Table, _flightsql, col

ROWS = pa.table({"n": range(20), "city": ["Oslo", "Lima", None, "Pune"] * 5}, metadata={"origin": "test"})
OTHER_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8000000000123))[0]


def options(**headers):
    named = {f"warpflight-{name.replace('_', '-')}": value for name, value in headers.items()}
    text = {name: json.dumps(value) if isinstance(value, list) else str(value) for name, value in named.items()}
    return flight.FlightCallOptions(headers=[(name.encode(), value.encode()) for name, value in text.items()])


def lazy(name, schema=ROWS.schema):
    return Table.stored(None, name, schema)


@pytest.fixture
def partition():
    """Gives GetFlightInfo with headers, and releases the results. It must follow a server among a test's fixtures."""
    kept = []

    def describe(server, descriptor, **headers):
        info = server.client.get_flight_info(descriptor, options(**headers))
        kept.append((server, info.endpoints[0].ticket.ticket))
        return info

    yield describe
    for server, ticket in kept:
        server.action("release", ticket)


def read(server, info):
    with flight.connect(f"grpc://{server.address}") as other:
        parts = [other.do_get(endpoint.ticket).read_all() for endpoint in info.endpoints]
    assert [json.loads(endpoint.app_metadata)["rows"] for endpoint in info.endpoints] == list(map(len, parts))
    assert sum(map(len, parts)) == info.total_records
    assert all(part.schema.equals(info.schema, check_metadata=True) for part in parts)
    return parts


@pytest.mark.parametrize("count", [1, 3, 25])
def test_partitions_are_one_version_in_order(chunked, partition, count):
    chunked.put("t", ROWS)
    plan = command(lazy("t").filter(col("n") >= 0).to_substrait())
    infos = [partition(chunked, d, partitions=count) for d in (path("t"), plan, statement("SELECT * FROM t"))]
    chunked.put("t", ROWS, "append")
    chunked.action("drop", b"t")
    for info in infos * 2:
        parts = read(chunked, info)
        assert info.ordered and len(parts) == count
        assert max(map(len, parts)) - min(map(len, parts)) <= 1
        assert pa.concat_tables(parts).to_pylist() == ROWS.to_pylist()


def test_packed_tables_and_parameters(server, partition):
    table = pa.table({"n": range(200_000), "s": ["a", "b", None, "d"] * 50_000})
    server.put("t", table)
    assert pa.concat_tables(read(server, partition(server, path("t"), partitions=7))) == table
    parts = read(server, partition(server, path("t"), partitions=256, partition_by=["n"]))
    assert pa.concat_tables(parts).sort_by("n") == table
    assert min(map(len, parts)) > 600 and max(map(len, parts)) < 1000
    with _flightsql.statement(server.client, "SELECT n FROM t WHERE n < ?", [5]) as descriptor:
        info = partition(server, descriptor, partitions=2)
    assert [part["n"].to_pylist() for part in read(server, info)] == [[0, 1], [2, 3, 4]]


def test_partitions_and_parts_may_exceed_the_device():
    table = pa.table({"n": [n * (2**40 + 1) for n in range(1 << 20)], "s": [f"row {n}" for n in range(1 << 20)]})
    with Server("--device-memory=16MiB") as server:
        stage = begin(server)
        for i in range(4):
            put_part(server, stage, str(i), pa.Table.from_batches(table.slice(i << 18, 1 << 18).to_batches(1 << 14)))
        publish(server, stage, *"0123")
        info = server.client.get_flight_info(path("t"), options(partitions=3, partition_by=["s"]))
        first, second = read(server, info), read(server, info)
    assert [part.to_batches() for part in first] == [part.to_batches() for part in second]
    assert pa.concat_tables(first).sort_by("n") == table


SMALL = [None, 0, 1, 2, 3, 5, 8, 13, 100, 127]
SIGNED = [*SMALL, -1, -2, -128]
FLOATS = [None, 0.0, -0.0, math.nan, OTHER_NAN, 1.5, -2.25, math.inf, 7.0, 8.0]
WORDS = [None, "", "a", "b", "ü", "longer than sixteen bytes", "longer than sixteen bytez"]
CENTS = [None, *(Decimal(n) / 100 for n in (-250, -1, 0, 1, 99, 12345))]
ALIKE = {
    "integers": [
        pa.array(SIGNED, pa.int8()),
        pa.array(SIGNED, pa.int64()),
        pa.array(SMALL, pa.uint16()),
        pa.array(SIGNED, pa.int32()).dictionary_encode(null_encoding="encode"),
        pa.nulls(3),
    ],
    "floats": [pa.array(FLOATS), pa.array(FLOATS, pa.float32()), pa.array(FLOATS).dictionary_encode()],
    "strings": [pa.array(WORDS), pa.array(WORDS, pa.string_view()), pa.array(WORDS[::-1]).dictionary_encode()],
    "decimals": [pa.array(CENTS, pa.decimal32(7, 2)), pa.array(CENTS, pa.decimal128(30, 2))],
    "lists": [pa.array([None, [], [None], [0.0], [-0.0], [math.nan, 1], [OTHER_NAN, 1]])],
}


@pytest.mark.parametrize("kind", ALIKE)
def test_equal_keys_share_a_partition_on_every_server(server, tiny_chunk_server, partition, kind):
    def value(key):
        return repr([value(each) for each in key] if isinstance(key, list) else key + 0 if key == 0 else key)

    places = {}
    for i, keys in enumerate(ALIKE[kind]):
        host = (server, tiny_chunk_server)[i % 2]
        host.put("t", pa.table({"k": pa.chunked_array([keys, keys]), "row": range(2 * len(keys))}))
        parts = read(host, partition(host, path("t"), partitions=16, partition_by=["k"]))
        host.action("drop", b"t")
        assert sorted(row for part in parts for row in part["row"].to_pylist()) == list(range(2 * len(keys)))
        for place, part in enumerate(parts):
            assert part["row"].to_pylist() == sorted(part["row"].to_pylist())
            assert part.schema.field("k").type == keys.type
            for key in part["k"].to_pylist():
                assert places.setdefault(value(key), place) == place, (keys.type, key)
    assert len(set(places.values())) > 2


@pytest.mark.parametrize("rows", [ROWS, ROWS.slice(0, 0)], ids=["some", "none"])
def test_an_exchange_sends_the_same_partitions(chunked, partition, rows):
    chunked.put("t", rows)
    parts = read(chunked, partition(chunked, path("t"), partitions=5, partition_by=["city"]))
    plan = command(lazy("input").to_substrait())
    writer, reader = chunked.client.do_exchange(plan, options(partitions=5, partition_by=["city"]))
    with writer:
        writer.begin(rows.schema)
        writer.write_table(rows)
        writer.done_writing()
        assert json.loads(reader.read_chunk().app_metadata.to_pybytes()) == {"rows": list(map(len, parts))}
        assert reader.read_all().to_pylist() == pa.concat_tables(parts).to_pylist()


@pytest.mark.parametrize(
    ("descriptor", "headers", "message"),
    [
        (path("t"), {"partitions": 0}, "1 to 4096"),
        (path("t"), {"partitions": 4097}, "1 to 4096"),
        (path("t"), {"partitions": 257, "partition_by": ["n"]}, "256 by keys"),
        (path("t"), {"partitions": "many"}, "is a number"),
        (path("t"), {"partition_by": ["n"]}, "is a number"),
        (path("t"), {"partitions": 2, "partition_by": "n"}, "JSON array"),
        (path("t"), {"partitions": 2, "partition_by": []}, "JSON array"),
        (path("t"), {"partitions": 2, "partition_by": ["m"]}, "exactly one column"),
        (statement("SELECT n, n FROM t"), {"partitions": 2, "partition_by": ["n"]}, "exactly one column"),
        (path("t"), {"partitions": 2, "expiry": 0}, "1 to 86400 seconds"),
        (statement("DELETE FROM t"), {"partitions": 2}, "writes"),
        (statement("SELECT 1 / (n - 19) FROM t"), {"partitions": 2}, "zero"),
    ],
)
def test_bad_partitioning_is_refused(chunked, descriptor, headers, message):
    chunked.put("t", ROWS)
    with pytest.raises(pa.ArrowInvalid, match=message):
        chunked.client.get_flight_info(descriptor, options(**headers))
    assert chunked.get("t") == ROWS


def begin(server, name="t", **headers):
    (result,) = server.client.do_action(("stage", name.encode()), options(**headers))
    return result.body.to_pybytes().decode()


def put_part(server, stage, name, rows, abort=False):
    with flight.connect(f"grpc://{server.address}") as other:
        writer, _ = other.do_put(flight.FlightDescriptor.for_path("stage", stage, name), rows.schema)
        with writer:
            writer.write_table(rows)
            if abort:
                writer.write_metadata(b"abort")


def publish(server, stage, *parts):
    return json.loads(server.action("publish", json.dumps({"stage": stage, "parts": parts}).encode()))["rows"]


def test_results_and_stages_end(server):
    server.put("t", ROWS)
    released, expiring = (server.client.get_flight_info(path("t"), options(partitions=2, expiry=s)) for s in (600, 1))
    assert released.endpoints[0].expiration_time.as_py().timestamp() > time.time()
    with pytest.raises(pa.ArrowInvalid, match="no partition 2"):
        server.client.do_get(flight.Ticket(released.endpoints[0].ticket.ticket[:-1] + b"2")).read_all()
    stages = [begin(server, "u", expiry=600), begin(server, "u", expiry=3)]
    for stage in reversed(stages):
        put_part(server, stage, "0", ROWS)
    for _ in range(2):
        server.action("release", released.endpoints[1].ticket.ticket)
        server.action("release", stages[0].encode())
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.drop_all():
        assert time.monotonic() < deadline
    for info, stage in zip((released, expiring), stages, strict=True):
        with pytest.raises(pa.ArrowKeyError, match="expired"):
            read(server, info)
        with pytest.raises(pa.ArrowKeyError, match="expired"):
            publish(server, stage, "0")
    with pytest.raises(pa.ArrowInvalid, match="release takes"):
        server.action("release", b"t")


@pytest.mark.parametrize("mode", ["create", "append", "replace"])
def test_a_stage_is_published_whole_and_once(chunked, mode):
    if mode != "create":
        chunked.put("t", ROWS)
    stage = begin(chunked, mode=mode)
    attempts = [*range(5), *range(5), 7]
    random.Random(1).shuffle(attempts)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: put_part(chunked, stage, str(i), ROWS.slice(i * 5, 5)), attempts))
        put_part(chunked, stage, "unlisted", ROWS)
        with pytest.raises(flight.FlightCancelledError):
            put_part(chunked, stage, "0", ROWS, abort=True)
        assert chunked.tables() == [] if mode == "create" else chunked.get("t") == ROWS
        assert list(pool.map(lambda _: publish(chunked, stage, *"01234"), range(4))) == [20] * 4
    with pytest.raises(pa.ArrowInvalid, match="is published"):
        put_part(chunked, stage, "0", ROWS)
    with pytest.raises(pa.ArrowInvalid, match="other parts"):
        publish(chunked, stage, "0")
    assert chunked.get("t").equals(pa.concat_tables([ROWS] * (1 + (mode == "append"))), check_metadata=True)


def test_a_refused_publish_loses_nothing(server):
    stage = begin(server)
    put_part(server, stage, "a", ROWS)
    put_part(server, stage, "b", ROWS.select(["n"]))
    for parts, message in {"": "at least one", "aa": "twice", "ac": 'no part "c"', "ab": "part 2 differs"}.items():
        with pytest.raises(pa.ArrowException, match=message.replace('"', r"\W*")):
            publish(server, stage, *parts)
    for body in (b"", b"{}", b'{"stage": "x", "part": []}', b'{"stage": "x"} 1'):
        with pytest.raises(pa.ArrowInvalid, match="publish takes"):
            server.action("publish", body)
    with pytest.raises(pa.ArrowInvalid, match="1 to 128 bytes"):
        put_part(server, stage, "x" * 129, ROWS)
    server.put("t", ROWS.slice(0, 1))
    for late in (lambda: begin(server), lambda: publish(server, stage, "a")):
        with pytest.raises(pa.ArrowException, match="already exists"):
            late()
    appending = begin(server, mode="append")
    with pytest.raises(pa.ArrowInvalid, match="2 columns"):
        put_part(server, appending, "a", ROWS.select(["n"]))
    server.action("drop", b"t")
    assert publish(server, stage, "a") == 20
    assert server.get("t") == ROWS


def test_only_published_parts_outlast_a_crash(tmp_path):
    server = Server(data_dir=tmp_path)
    try:
        stage = begin(server)
        for name in ("a", "a", "b", "unlisted"):
            put_part(server, stage, name, ROWS)
        publish(server, stage, "a", "b")
        files = set(tmp_path.iterdir())
        released, lost = begin(server, mode="append"), begin(server, mode="append")
        put_part(server, released, "a", ROWS)
        server.action("release", released.encode())
        put_part(server, lost, "a", ROWS)
    finally:
        server.kill()
    with Server(data_dir=tmp_path) as server:
        assert server.get("t") == pa.concat_tables([ROWS] * 2)
        assert {file.name for file in tmp_path.glob("wf-*")} <= {file.name for file in files}
        with pytest.raises(pa.ArrowKeyError, match="restart"):
            publish(server, lost, "a")
        server.action("drop", b"t")
    assert not list(tmp_path.glob("wf-*"))
