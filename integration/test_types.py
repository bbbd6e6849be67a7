"""What Arrow carries survives a round trip, and other types are refused by name."""

import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from plans import Plan, field
from samples import COLUMNS

EVERY_TYPE = pa.table(COLUMNS)


def assert_same(got, want):
    assert got.schema.equals(want.schema, check_metadata=True), f"{got.schema}\n!=\n{want.schema}"
    assert got == want


@pytest.mark.parametrize("name", COLUMNS)
def test_round_trip(chunked, name):
    table = EVERY_TYPE.select([name])
    for rows in (table, table.slice(3), table.slice(0, 0)):
        for batch_rows in (None, 2):
            chunked.put("t", rows, batch_rows=batch_rows)
            assert_same(chunked.get("t"), rows)


def test_every_type_passes_through_a_filter(chunked):
    keep = [True, True, False, True, False, True, True]
    table = EVERY_TYPE.add_column(0, "keep", pa.array(keep))
    chunked.put("t", table)
    got = chunked.query(bytes(Plan.read("t", table.schema).filter(field(0))))
    assert got.schema == table.schema
    assert got == pa.concat_tables(table.slice(row, 1) for row in range(len(keep)) if keep[row])


@pytest.mark.parametrize("name", ["struct", "struct_of_decimals", "map", "string_view", "fixed_size_list", "uuid"])
def test_keys_of_any_form(chunked, name):
    table = pa.concat_tables([EVERY_TYPE.select([name])] * 2)
    chunked.put("t", table)
    plan = Plan.read("t", table.schema).operator("DistinctRows", keep="KEEP_FIRST", stable=True)
    rows = table.to_pylist()
    assert chunked.query(bytes(plan)).to_pylist() == [row for i, row in enumerate(rows) if row not in rows[:i]]


def test_names_nullability_and_metadata(chunked):
    element = pa.field("element", pa.decimal32(5, 1), nullable=False, metadata={"unit": "kg"})
    fields = [
        pa.field("", pa.int8(), nullable=False, metadata={b"\xff": b"\x00"}),
        pa.field("weights é", pa.list_(element)),
        pa.field("same", pa.struct([element, pa.field("Other", pa.string(), metadata={"a": ""})])),
        pa.field("same", pa.int8()),
    ]
    columns = [[1], [[Decimal("1.5")]], [{"element": Decimal("2.5"), "Other": None}], [None]]
    table = pa.table(columns, schema=pa.schema(fields, metadata={"origin": "scale 7"}))
    chunked.put("t", table)
    assert_same(chunked.get("t"), table)


def test_deep_nesting(server):
    value = Decimal("1.25")
    kind = pa.decimal64(10, 2)
    for _ in range(30):
        value, kind = {"f": [value, None]}, pa.struct({"f": pa.list_(kind)})
    table = pa.table({"deep": pa.array([value, None], kind)})
    server.put("t", table)
    assert_same(server.get("t"), table)


def test_pandas(chunked):
    frame = pd.DataFrame(
        {
            "text": ["a", None, "c", "d"],
            "grade": pd.Categorical(["lo", "hi", None, "lo"], ["lo", "mid", "hi"], ordered=True),
            "count": pd.array([1, None, 3, 4], "Int16"),
            "when": pd.date_range("2024-03-30", periods=4, tz="Europe/Oslo"),
            "took": pd.to_timedelta([1, None, 3, 4], "s"),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "band": pd.interval_range(0, 4),
            "price": [Decimal("1.10"), None, Decimal("-3.00"), Decimal("4.25")],
            "opens": [datetime.time(9), None, datetime.time(23, 59), datetime.time(0)],
        },
        index=pd.Index(list("wxyz"), name="key"),
    )
    chunked.put("t", pa.Table.from_pandas(frame))
    pd.testing.assert_frame_equal(chunked.get("t").to_pandas(), frame)


@pytest.mark.parametrize("level", ["oldest", "newest"])
def test_polars(chunked, level):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        [
            pl.Series("text", ["a", None, "longer than twelve bytes", ""]),
            pl.Series("bytes", [b"\xff", None, b"longer than twelve bytes", b""]),
            pl.Series("category", ["b", None, "a key of more than twelve bytes", "b"], pl.Categorical),
            pl.Series("enum", ["hi", None, "lo", "hi"], pl.Enum(["lo", "mid", "hi"])),
            pl.Series("tags", [["x"], None, [], ["y", None]], pl.List(pl.Categorical)),
            pl.Series("pair", [[1, 2], None, [3, None], [5, 6]], pl.Array(pl.UInt8, 2)),
            pl.Series("point", [{"x": 1, "s": "a"}, None, {"x": None, "s": None}, {"x": 4, "s": "d"}]),
            pl.Series("price", [Decimal("1.10"), None, Decimal("-3.00"), Decimal("4.25")]),
            pl.Series("opens", [datetime.time(9), None, datetime.time(23, 59), datetime.time(0)]),
            pl.Series("when", [0, None, 1, 2]).cast(pl.Datetime("ms", "Asia/Tokyo")),
            pl.Series("nothing", [None] * 4),
        ]
    )
    chunked.put("t", frame.to_arrow(compat_level=getattr(pl.CompatLevel, level)()))
    got = pl.from_arrow(chunked.get("t"))
    assert got.schema == frame.schema
    assert got.to_dicts() == frame.to_dicts()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (pa.float16(), "float16"),
        (pa.decimal256(40, 2), "decimal256"),
        (pa.month_day_nano_interval(), "interval"),
        (pa.dense_union([pa.field("a", pa.int8())]), "union"),
        (pa.run_end_encoded(pa.int32(), pa.int64()), "run_end_encoded"),
        (pa.list_(pa.struct({"half": pa.float16()})), "float16"),
        (pa.dictionary(pa.int32(), pa.list_(pa.int8())), "dictionary"),
    ],
    ids=str,
)
def test_other_types_are_refused(server, kind, name):
    with pytest.raises(pa.ArrowNotImplementedError, match=f'"odd".*{name}'):
        server.start_put("t", pa.schema({"fine": pa.int8(), "odd": kind})).close()
    assert server.tables() == []
