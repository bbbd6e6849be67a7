"""Kinds of fault that other dataframe engines have shipped."""

import numpy as np
import pyarrow as pa
import pytest
from plans import Plan, call, field, keys, literal


def run(server, table, build):
    server.put("t", table)
    return server.query(bytes(build(Plan.read("t", table.schema))))


def keep(which):
    return lambda t: t.operator("DistinctRows", [0], keep=f"KEEP_{which}", stable=True)


@pytest.mark.parametrize(("which", "kept"), [("FIRST", "abd"), ("LAST", "def"), ("NONE", "d")])
def test_keep_follows_the_input_order(chunked, which, kept):
    table = pa.table({"k": [7, 3, 7, 9, 3, 7], "v": list("abcdef")})
    assert run(chunked, table, keep(which))["v"].to_pylist() == list(kept)


@pytest.mark.parametrize(("which", "kept"), [("FIRST", [0, 1, 2]), ("LAST", [999997, 999998, 999999]), ("NONE", [])])
def test_keep_follows_the_input_order_of_a_long_table(server, which, kept):
    rows = np.arange(1_000_000)
    assert run(server, pa.table({"k": rows % 3, "v": rows}), keep(which))["v"].to_pylist() == kept


def test_nulls_inside_a_struct_count(chunked):
    inner = pa.StructArray.from_arrays([pa.array([4, 4, None, 8])], ["x"], mask=pa.array([False, True, False, True]))
    table = pa.table({"s": pa.StructArray.from_arrays([inner], ["p"]), "row": range(4)})
    assert run(chunked, table, keep("FIRST"))["row"].to_pylist() == [0, 1, 2]


def test_both_zeros_are_one_key_and_keep_their_sign(chunked):
    assert repr(run(chunked, pa.table({"k": [-0.0, 2.5, 0.0]}), keep("FIRST"))["k"].to_pylist()) == "[-0.0, 2.5]"


def test_a_filter_invents_no_null_at_a_word_edge(chunked):
    table = pa.table({"x": pa.array([*range(299), None], pa.int32())})
    for n in (31, 32, 33, 64, 65, 128, 129, 257):
        got = run(chunked, table, lambda t, n=n: t.filter(call("lt", t["x"], literal(n, pa.int32()))))
        assert (got["x"].to_pylist(), got["x"].null_count) == (list(range(n)), 0)


@pytest.mark.parametrize("kind", [pa.int8(), pa.int16()], ids=str)
@pytest.mark.parametrize("dropped", [13, None])
def test_a_null_mask_entry_with_its_bit_set_drops_a_narrow_row(chunked, kind, dropped):
    mask = pa.Array.from_buffers(pa.bool_(), 5, [pa.py_buffer(bytes([0b11101])), pa.py_buffer(bytes([0b11011]))])
    table = pa.table({"x": pa.array([11, 12, dropped, 14, 15], kind), "m": mask})
    assert run(chunked, table, lambda t: t.filter(t["m"]))["x"].to_pylist() == [11, 14, 15]


def test_a_filter_of_no_rows_keeps_its_columns(chunked):
    table = pa.schema({"id": pa.int64(), "tag": pa.string()}).empty_table()
    assert run(chunked, table, lambda t: t.filter(call("gt", t["id"], literal(0)))) == table


def test_a_slice_keeps_its_validity(chunked):
    table = pa.table({"s": [None if row in (40, 69) else str(row) for row in range(70)]})
    sliced = table.slice(13, 57)
    assert run(chunked, sliced, lambda t: t.operator("DropNulls")) == sliced.drop_null()
    assert chunked.get("t") == sliced
    assert run(chunked, table, lambda t: t.fetch(13, 57).operator("DropNulls")) == sliced.drop_null()


@pytest.mark.parametrize(
    ("values", "new_keys", "indices"),
    [
        (["oak", "elm", "elm", "elm", "yew"], ["ash", "oak", "yew"], [1, None, None, None, 2]),
        ([30, 10, 20, 30], [30, 10], [1, 0, None, 1]),
    ],
)
def test_set_keys_sorts_the_keys_and_moves_no_value(chunked, values, new_keys, indices):
    table = pa.table({"d": pa.array(values).dictionary_encode()})
    got = run(chunked, table, lambda t: t.project(d=call("set_keys", t["d"], keys(pa.array(new_keys)))))["d"]
    assert [index for chunk in got.chunks for index in chunk.indices.to_pylist()] == indices
    assert all(chunk.dictionary.to_pylist() == sorted(new_keys) for chunk in got.chunks)


def test_a_sliced_dictionary_decodes(chunked):
    def build(t):
        return (
            t.project(d=call("dictionary_encode", field(0))).fetch(2, 3).project(c=call("dictionary_decode", field(0)))
        )

    table = pa.table({"c": ["red", "blue", None, "green", "blue"]})
    assert run(chunked, table, build) == table.slice(2)


def test_a_sliced_struct_keeps_its_rows_and_names(chunked):
    table = pa.table({"s": [{"w": word} for word in ("ant", "bee", "cat", "doe")]})
    assert run(chunked, table, lambda t: t.fetch(2, 2)) == table.slice(2)
    assert run(chunked, table.slice(2), lambda t: t) == table.slice(2)


def test_appends_with_unaligned_validity(chunked):
    for values in ([1, None, 3], [None, 5]):
        chunked.put("t", pa.table({"x": values}), mode="append")
    plan = Plan.read("t", pa.schema({"x": pa.int64()})).operator("DropNulls")
    assert chunked.query(bytes(plan))["x"].to_pylist() == [1, 3, 5]
