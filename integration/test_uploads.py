"""Uploads that are malformed, unfinished or unusual."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from plans import Plan, field, insert, invocation, literal, measure, sort_key

GOOD = pa.table({"x": [1, 2, 3]})


def corrupt(array, buffer, dtype, position, value):
    """Changes a buffer after pyarrow has checked the array."""
    np.frombuffer(array.buffers()[buffer], dtype)[position] = value
    return array


MALFORMED = {
    "string offsets that fall": lambda: corrupt(pa.array(["ab", "cd", "ef"]), 1, "i4", 1, 5),
    "string offset past the bytes": lambda: corrupt(pa.array(["ab", "cd", "ef"]), 1, "i4", 1, 1 << 30),
    "negative list offset": lambda: corrupt(pa.array([[1], [2], [3]]), 1, "i4", 1, -7),
    "invalid UTF-8": lambda: corrupt(pa.array(["ab", "cd", "ef"]), 2, "u1", 3, 0xFF),
    "index past the keys": lambda: corrupt(pa.array(["a", "b", "a"]).dictionary_encode(), 1, "i4", 2, 2),
    "negative index": lambda: corrupt(pa.array(["a", "b", "a"]).dictionary_encode(), 1, "i4", 2, -1),
    "view past its buffer": lambda: corrupt(pa.array(["x" * 20] * 3, pa.string_view()), 1, "i4", 3, 1 << 20),
    "decimal past its precision": lambda: corrupt(pa.array([1, 2, 3], pa.decimal32(3, 0)), 1, "i4", 0, 1000),
}


@pytest.mark.parametrize("fault", MALFORMED)
@pytest.mark.parametrize("mode", ["create", "replace"])
def test_a_malformed_batch_stores_nothing(chunked, fault, mode):
    bad = MALFORMED[fault]()
    schema = pa.schema({"broken": bad.type})
    chunked.put("old", GOOD)

    def upload():
        with chunked.start_put("new" if mode == "create" else "old", schema, mode) as writer:
            writer.write_batch(pa.record_batch([pa.nulls(7, bad.type)], schema=schema))
            writer.write_batch(pa.record_batch([bad], schema=schema))

    with pytest.raises(pa.ArrowInvalid, match="broken"):
        upload()
    assert chunked.tables() == ["old"]
    assert chunked.get("old") == GOOD


def test_a_null_in_a_required_column_is_refused(server):
    schema = pa.schema([pa.field("x", pa.int64(), nullable=False)])
    with pytest.raises(pa.ArrowInvalid, match='"x"'):
        server.put("t", pa.Table.from_arrays([pa.array([1, None])], schema=schema))
    assert server.tables() == []


DYING_CLIENT = """
import os, sys
import pyarrow as pa, pyarrow.flight as flight
client = flight.connect("grpc://" + sys.argv[1])
table = pa.table({"x": pa.repeat(7, 1_000_000)})
writer, _ = client.do_put(flight.FlightDescriptor.for_path("unfinished"), table.schema)
for _ in range(8):
    writer.write_table(table)
os._exit(0)
"""


def test_an_upload_whose_client_dies_stores_nothing(server):
    subprocess.run([sys.executable, "-c", DYING_CLIENT, server.address], check=True)
    assert server.wait_for_log(message="DoPut", table="unfinished")["code"] == "Canceled"
    assert server.tables() == []


def test_an_upload_is_invisible_until_it_ends_and_one_creator_wins(server):
    writer = server.start_put("t", GOOD.schema)
    writer.write_table(GOOD)
    assert server.tables() == []
    server.put("t", GOOD.slice(2), mode=None)
    with pytest.raises(pa.ArrowException, match="already exists"):
        writer.close()
    assert server.get("t") == GOOD.slice(2)


def test_metadata_messages_and_empty_batches_are_passed_over(server):
    with server.start_put("t", GOOD.schema) as writer:
        writer.write_metadata(b"first")
        writer.write_batch(GOOD.to_batches()[0].slice(0, 0))
        writer.write_with_metadata(GOOD.to_batches()[0], b"second")
        writer.write_metadata(b"last")
    assert server.get("t") == GOOD


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_compressed_batches(server, codec):
    table = pa.table({"x": np.arange(3_000_000), "s": pa.repeat("abc", 3_000_000).dictionary_encode()})
    server.put("t", table, compression=codec)
    assert server.get("t") == table


@pytest.mark.parametrize("deltas", [False, True])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "dictionaries",
    [
        [["b", "a"], ["b", "a", "c"], ["b", "a", "c", "d"]],
        [["b", "a"], ["a", "b"], ["z"]],
        [["a", "b", "c"], ["a\0", "b", "c"]],
        [[1.0, 2.0, 3.0], [1.0 + 1e-9, 2.0, 3.0], [1.0, 2.0, 3.0]],
        [[f"{batch}-{key}" for key in range(100)] for batch in range(3)],
    ],
    ids=["growing", "replaced", "nearly equal strings", "nearly equal floats", "outgrowing int8"],
)
def test_batches_with_different_dictionaries(chunked, dictionaries, ordered, deltas):
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(len(keys)), pa.int8()), keys, ordered=ordered)
        for keys in dictionaries
    ]
    table = pa.table({"d": pa.chunked_array(chunks)})
    chunked.put("t", table, emit_dictionary_deltas=deltas)
    got = chunked.get("t")
    assert got.schema == table.schema
    assert got.to_pydict() == table.to_pydict()


@pytest.mark.parametrize("ordered", [False, True])
def test_a_long_upload_and_an_append_keep_their_keys_as_they_came(server, ordered):
    keys = pa.array(["pea", None, "hop", "pea", "unused"])
    table = pa.table({"d": pa.DictionaryArray.from_arrays(np.arange(5_000_000) % 4, keys, ordered=ordered)})
    server.put("t", table, batch_rows=100_000)
    for _ in range(2):
        server.put("t", table.slice(0, 4), mode="append")
    got = server.get("t")["d"]
    assert all(chunk.dictionary == keys for chunk in got.chunks)
    assert got.cast(pa.string()) == pa.concat_tables([table, *[table.slice(0, 4)] * 2])["d"].cast(pa.string())


def test_plans_read_dictionaries_that_together_outgrow_their_indices(server):
    """Each of pandas's small categoricals has int8 indices."""
    days = [pa.array([f"{day}-{key:02}" for key in range(100)]) for day in range(3)]
    for keys in days:
        d = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), keys)
        day = pa.table({"d": d, "l": pa.ListArray.from_arrays(range(101), d)})
        server.put("t", day, mode="append")
    values = pa.concat_arrays(days).to_pylist()[::-1]
    t = Plan.read("t", day.schema)
    got = server.query(bytes(t.sort(sort_key(field(0), "DESC_NULLS_LAST"))))
    assert got.to_pydict() == {"d": values, "l": [[v] for v in values]}
    assert server.get("t").schema == day.schema

    server.put("new", day)
    server.query(insert("t", Plan.read("new", day.schema)))
    assert server.get("t").num_rows == 400
    with pytest.raises(pa.ArrowNotImplementedError, match='column "l"'):
        server.query(insert("t", t))


def test_nothing_makes_up_the_order_of_a_dictionary(server):
    table = pa.table({"d": pa.DictionaryArray.from_arrays([1, 0], ["low", "high"], ordered=True)})
    server.put("t", table)
    t = Plan.read("t", table.schema)
    server.query(insert("t", t))
    with pytest.raises(pa.ArrowNotImplementedError, match='"d" is an ordered dictionary'):
        server.query(insert("t", t.project(d=literal("high"))))
    for plan in (t.group(m=measure("max", field(0))), t.project(m={"window_function": invocation("max", field(0))})):
        with pytest.raises(pa.ArrowNotImplementedError, match="max by the order of an ordered dictionary"):
            server.query(bytes(plan))
    assert server.query(bytes(t.sort(sort_key(field(0)))))["d"].to_pylist() == ["low", "low", "high", "high"]


def test_many_small_deltas_around_a_replacement(server):
    chunks = []
    for prefix in "ab":
        keys = pa.array([f"{prefix}{key}" for key in range(5_050)])
        chunks += [pa.DictionaryArray.from_arrays([0, n - 1], keys[:n]) for n in range(5_000, 5_050)]
    table = pa.table({"d": pa.chunked_array(chunks)})
    server.put("t", table, emit_dictionary_deltas=True)
    assert server.get("t").to_pydict() == table.to_pydict()
