"""Plans over TPC-H lineitem give what pyarrow.compute gives."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tpch
from harness import Server
from plans import Plan, call, literal

CUTOFF = datetime.date(1995, 6, 17)
QUANTITY = Decimal("24.00")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    tpch.generate(tpch.SCALE, folder, "--tables=lineitem")
    return folder / "lineitem.parquet"


@pytest.fixture(scope="module")
def lineitem(file):
    table = pq.read_table(file)
    # pyarrow.compute has few kernels for string views.
    return table.cast(pa.schema(f.with_type(pa.string()) if f.type == pa.string_view() else f for f in table.schema))


@pytest.fixture(scope="module", params=[1, 7], ids=["one_chunk", "seven_chunks"])
def loaded(request, lineitem):
    with Server(f"--chunk-rows={min(lineitem.num_rows // request.param + 1, 1 << 26)}") as server:
        server.put("lineitem", lineitem)
        yield server
        assert server.drop_all() == 0


@pytest.fixture
def read(lineitem):
    return Plan.read("lineitem", lineitem.schema)


def shipped_small(read):
    early = call("lte", read["l_shipdate"], literal(CUTOFF))
    return read.filter(call("and", early, call("lt", read["l_quantity"], literal(QUANTITY, pa.decimal128(15, 2)))))


def shipped_small_rows(table):
    return table.filter((pc.field("l_shipdate") <= CUTOFF) & (pc.field("l_quantity") < QUANTITY))


def keep_first(read, names):
    return read.operator("DistinctRows", [read.names.index(n) for n in names], keep="KEEP_FIRST", stable=True)


def first_rows(table, names):
    numbered = table.select(names).append_column("row", pa.array(np.arange(table.num_rows)))
    return table.take(numbered.group_by(names).aggregate([("row", "min")])["row_min"].sort())


def assert_values(got, want):
    assert got.column_names == want.column_names
    assert want.num_rows > 0
    for name in want.column_names:
        assert got[name].equals(want[name]), name


def assert_encodes(got, plain):
    keys = pc.unique(plain).sort()
    assert all(chunk.dictionary.equals(keys) for chunk in got.chunks)
    assert pa.chunked_array(chunk.indices for chunk in got.chunks).equals(pc.index_in(plain, keys))


def test_round_trip(loaded, lineitem):
    assert_values(loaded.get("lineitem"), lineitem)


def test_load(file):
    with Server("--load", file) as server:
        assert_values(server.get("lineitem"), pq.read_table(file))


def test_filter(loaded, lineitem, read):
    assert_values(loaded.query(bytes(shipped_small(read))), shipped_small_rows(lineitem))


def test_filter_and_exact_arithmetic(loaded, lineitem, read):
    plan = shipped_small(read).project(discount=call("multiply", read["l_extendedprice"], read["l_discount"]))
    rows = shipped_small_rows(lineitem)
    assert_values(
        loaded.query(bytes(plan)), pa.table({"discount": pc.multiply(rows["l_extendedprice"], rows["l_discount"])})
    )


@pytest.mark.parametrize(
    "names", [["l_orderkey"], ["l_partkey", "l_suppkey"], ["l_returnflag", "l_linestatus"], ["l_comment"]], ids="+".join
)
def test_deduplicate(loaded, lineitem, read, names):
    assert_values(loaded.query(bytes(keep_first(read, names))), first_rows(lineitem, names))


@pytest.mark.parametrize("name", ["l_shipmode", "l_partkey", "l_shipdate", "l_extendedprice", "l_comment"])
def test_encode(loaded, lineitem, read, name):
    assert_encodes(loaded.query(bytes(read.project(d=call("dictionary_encode", read[name]))))["d"], lineitem[name])


def test_filter_deduplicate_and_encode(loaded, lineitem, read):
    plan = keep_first(shipped_small(read), ["l_orderkey"])
    got = loaded.query(bytes(plan.project(key=read["l_orderkey"], mode=call("dictionary_encode", read["l_shipmode"]))))
    want = first_rows(shipped_small_rows(lineitem), ["l_orderkey"])
    assert got["key"].equals(want["l_orderkey"])
    assert_encodes(got["mode"], want["l_shipmode"])
