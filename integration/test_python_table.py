"""The lazy table. The same function builds a query with it and with Polars, which gives the answer."""

import datetime as dt
import functools
import operator
import random
from decimal import Decimal
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from answers import assert_same_rows, rows_of

import warpflight as wf
from warpflight import col

NAN = float("nan")
DAY = dt.datetime(2024, 2, 28, 22, 30)


def make_table(rows=60):
    pick = random.Random(1).choices
    columns = {
        "k": pa.array(pick([1, 2, 3, -7, None], k=rows), pa.int32()),
        "n": pick([5, -5, 12, 2**40, None], k=rows),
        "x": pick([0.5, 2.5, -1.25, 0.0, -0.0, NAN, None], k=rows),
        "s": pick(["Oslo", " lima ", "a.c", "abc", "été'); --", "", None], k=rows),
        "b": pick([True, False, None], k=rows),
        "t": pick([DAY, DAY + dt.timedelta(hours=30), None], k=rows),
        "l": pick([[1, 2, 3], [], [None, 4], None], k=rows),
        "p": pick([{"a": 1, "in": {"z": "y"}}, {"a": None, "in": None}, None], k=rows),
    }
    return pa.table({"id": range(rows), **columns})


TABLE = make_table()
OTHER = pa.table({"k": [1, 1, 3, 9, None], "n": [10, 20, 30, 40, 50], "j": [3, 2, 1, 0, None]})

ORDERED = {
    "arithmetic": lambda t, m: t.select(
        a=1 + m.col("k") * 2 - m.col("n"), b=m.col("n") / m.col("k"), c=m.col("n") // m.col("k"), d=m.col("n") % 7
    ),
    "floats": lambda t, m: t.select(
        a=3 / m.col("x"), b=m.col("x") // 2, c=m.col("x") % 2, d=(-m.col("x")).abs() ** 2, e=m.col("x").round()
    ),
    "conditions": lambda t, m: t.filter((m.col("k") > 1) | ~m.col("b") & (m.col("s") != "abc"), m.col("id") >= 3),
    "tests": lambda t, m: t.select(
        a=m.col("s").is_in(["Oslo", "été'); --"]),
        b=m.col("k").is_between(1, 2),
        c=m.col("x").is_nan(),
        d=m.col("n").is_null(),
        e=m.col("t") > DAY,
        f=~m.col("k").is_in([1, None]),
        g=m.col("t") > np.datetime64("2024-02-29"),
    ),
    "nulls": lambda t, m: t.select(
        m.col("k").fill_null(0),
        m.col("x").fill_nan(None),
        size=m.when(m.col("n") > 5).then(m.lit("large")).when(m.col("n") > 0).then(m.col("s")),
    ),
    "strings": lambda t, m: t.select(
        a=m.col("s").str.contains("a.c"),
        b=m.col("s").str.contains("a.c", literal=True),
        c=m.col("s").str.strip_chars().str.to_uppercase(),
        d=m.col("s").str.slice(1, 2),
        e=m.col("s").str.slice(-2),
        f=("<" + m.col("s") + m.col("s")).str.len_chars(),
        g=m.col("s").str.replace_all("[ao]", "_"),
        h=m.col("s").str.slice(-5, 2).str.to_lowercase() + (m.col("s") + "\u00a0").str.strip_chars(),
    ),
    "dates": lambda t, m: t.select(
        a=m.col("t").dt.day(), b=m.col("t").dt.weekday(), c=m.col("t") + dt.timedelta(days=-1, microseconds=5)
    ),
    "nested": lambda t, m: t.select(m.col("l").list.last(), m.col("p").struct.field("in"), "p"),
    "columns": lambda t, _: t.with_columns(k="n", again="k").drop("l", "x").rename({"s": "text"}),
    "drop_nulls": lambda t, _: t.select("id", "k", "x").drop_nulls("k").drop_nans(),
    "sort": lambda t, m: t.select("id", "k", "x").sort(
        "k", -m.col("x"), "id", descending=[True, False, True], nulls_last=[True, False, True]
    ),
    "top": lambda t, _: t.select("s", "id").sort(["s", "id"], nulls_last=False).head(15),
    "totals": lambda t, m: t.select(
        m.col("k").sum(), mean=m.col("k").mean(), share=m.col("b").sum() / m.col("b").count()
    ),
}
UNORDERED = {
    "groups": lambda t, m: t.group_by("x", odd=m.col("id") % 2).agg(
        m.col("id").sum(), span=m.col("k").max() - m.col("k").min(), mid=m.col("k").median(), n=m.col("id").n_unique()
    ),
    "spread": lambda t, m: t.group_by("b").agg(m.col("k").std(), late=(m.col("id") > 30).mean()),
}


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


@pytest.fixture
def table(db):
    return db.upload("t", TABLE)


def assert_same(got, want, ordered=False):
    assert got.columns == want.columns
    got, want = rows_of(got.to_arrow()), rows_of(want.to_arrow())
    assert_same_rows(got, want, range(len(want[0])) if ordered else ())


@pytest.mark.parametrize("name", [*ORDERED, *UNORDERED])
def test_queries(table, pl, name):
    query = (ORDERED | UNORDERED)[name]
    assert_same(query(table, wf), query(pl.DataFrame(TABLE), pl), name in ORDERED)


@pytest.mark.parametrize("keep", ["first", "last", "none"])
def test_distinct(table, pl, keep):
    want = pl.DataFrame(TABLE).select("id", "k", "x").sort("id", descending=True)
    got = table.select("id", "k", "x").sort("id", descending=True).distinct(["k", "x"], keep=keep)
    assert_same(got, want.unique(["k", "x"], keep=keep, maintain_order=True), ordered=True)


def test_unique_keeps_one_row_of_each_run(table):
    runs = groupby(TABLE.select(["id", "b"]).to_pylist(), key=operator.itemgetter("b"))
    assert table.select("id", "b").unique("b", keep="last").collect().to_pylist() == [[*run][-1] for _, run in runs]


@pytest.mark.parametrize(
    "options",
    [
        *({"on": "k", "how": how} for how in ("inner", "left", "right", "full", "semi", "anti")),
        {"on": "k", "nulls_equal": True, "suffix": "_2"},
        {"left_on": "k", "right_on": "j"},
        {"how": "cross"},
    ],
    ids=str,
)
def test_joins(db, table, pl, options):
    got = table.select("id", "k", "n").join(db.upload("u", OTHER), **options)
    merges = {} if options.get("how") == "cross" else {"coalesce": "on" in options}
    want = pl.DataFrame(TABLE).select("id", "k", "n").join(pl.DataFrame(OTHER), **options, **merges)
    assert sorted(got.columns) == sorted(want.columns)
    assert_same(got, want.select(got.columns))


def test_dictionaries(db):
    table = db.upload(
        "t", pa.table({"s": ["b", "c", None, "b"], "n": pa.array([3, 1, 1, 2], pa.uint8()), "z": [*"azaz"]})
    )
    coded = col("s").dict.encode("int8")
    cases = [
        (coded, ["b", "c"], ["b", "c", None, "b"]),
        (coded.dict.set_keys(["b", "a"]), ["a", "b"], ["b", None, None, "b"]),
        (coded.dict.add_keys(["z"]).dict.remove_keys(["b"]), ["c", "z"], [None, "c", None, None]),
        (coded.dict.add_keys(["z"]).dict.remove_unused_keys(), ["b", "c"], ["b", "c", None, "b"]),
        (coded.dict.set_keys([]), [], [None] * 4),
        (col("n").dict.encode().dict.set_keys([1, 200]), [1, 200], [None, 1, 1, None]),
        (col("n").cast("int16").dict.encode().dict.remove_keys([1]), [2, 3], [3, None, None, 2]),
        (col("n").cast("float32").dict.encode().dict.set_keys([0.5, 3]), [0.5, 3], [3, None, None, None]),
    ]
    for expression, keys, values in cases:
        column = table.select(expression).to_arrow().column(0).combine_chunks()
        assert (column.dictionary.to_pylist(), column.to_pylist()) == (keys, values)
    assert table.select(coded).schema.types == [pa.dictionary(pa.int8(), pa.string())]
    assert table.select(coded.dict.decode()).schema.types == [pa.string()]
    matched = table.select(coded, col("z").dict.encode()).match_dictionaries("s", "z").to_arrow()
    assert [column.chunk(0).dictionary.to_pylist() for column in matched.columns] == [[*"abcz"]] * 2


def test_literals_keep_their_values(table):
    values = [
        *(True, -(2**63), 2**64 - 1, np.float32(0.5), np.int16(3), "é\0'", b"\xff", Decimal("-0.001"), Decimal("1E+3")),
        *(Decimal("9" * 36 + ".99"), DAY, DAY.date(), DAY.time(), dt.timedelta(seconds=-1.5)),
        DAY.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))),
    ]
    got = table.head(1).select(wf.lit(value).alias(str(i)) for i, value in enumerate(values))
    assert list(rows_of(got.to_arrow())[0]) == values


def test_python_values_meet_columns_as_in_pandas(db):
    frame = pd.DataFrame({"x": np.float32([0.1, 0.2, 0.3]), "s": ["a", None, "b"], "day": [DAY.date()] * 3})
    x, week = col("x"), dt.timedelta(7)
    got = db.upload("t", frame).select(
        a=x == 0.1,
        b=-x < -0.2,
        c=x.is_between(0.2, 0.3),
        d=x.is_in([0.3]),
        e=col("s").is_in(frame.s),
        f=week + col("day"),
    )
    want = [
        frame.x == 0.1,
        -frame.x < -0.2,
        frame.x.between(0.2, 0.3),
        frame.x == 0.3,
        [True, None, True],
        week + frame.day,
    ]
    assert list(got.to_arrow().to_pydict().values()) == list(map(list, want))


def test_pandas_times_keep_their_nanoseconds(db):
    moment, span = pd.Timestamp("2024-01-01 00:00:00.000000005", tz="Asia/Tokyo"), pd.Timedelta(-1005)
    table = db.upload("t", pd.DataFrame({"at": [moment, moment + span], "span": [span, None]}))
    assert table.filter(col("at") == moment, col("span") == span).count() == 1
    assert db.sql('SELECT count(*) FROM t WHERE "at" = ?', [moment]).item() == 1
    assert table.filter(col("at") > pd.NaT).count() == 0


def test_a_sort_holds_through_later_steps(table):
    got = table.sort("s", descending=True).unique("s").drop_nulls("s").select(col("s").dict.encode()).save("u")
    assert got.to_arrow()["s"].to_pylist() == sorted(set(TABLE["s"].drop_null().to_pylist()), reverse=True)


def test_casts_and_decimals(db):
    table = db.upload("t", pa.table({"s": ["200", "x"], "d": [Decimal("1.00"), Decimal("-0.25")]}))
    got = table.select(col("s").cast("uint8", strict=False), third=col("d") / 3, whole=col("d") // 1).to_arrow()
    assert got.schema.types[0] == pa.uint8()
    assert [round(third, 6) for third in got["third"].to_pylist()] == [Decimal("0.333333"), Decimal("-0.083333")]
    assert got.select(["s", "whole"]).to_pydict() == {"s": [200, None], "whole": [1, -1]}
    assert table.select(col("d").mean()).collect().item() == Decimal("0.375")
    assert table.select(col("d").median()).collect().item() == 0.375
    with pytest.raises(wf.Error, match="cast"):
        table.select(col("s").cast(int)).collect()


def test_long_queries(table):
    chain = functools.reduce(operator.or_, (col("id") == 50 + i for i in range(400)))
    assert table.filter(chain).schema.names == TABLE.column_names
    assert table.filter(col("id").is_in(range(50, 20_000))).count() == 10
    assert table.filter(col("id").is_in([])).count() == 0
    steps = functools.reduce(lambda t, i: t.rename({f"c{i}": f"c{i + 1}"}), range(300), table.select(c0="id"))
    assert steps.to_arrow() == pa.table({"c300": TABLE["id"]})


def test_a_field_is_found_by_name_after_its_table_is_replaced(db):
    field = db.upload("points", pa.table({"p": [{"x": 1, "y": 2}]})).select(col("p").struct.field("x"))
    db.upload(
        "points", pa.table({"p": pa.array([{"y": 4, "x": 3}], pa.struct({"y": "int64", "x": "int64"}))}), mode="replace"
    )
    assert field.to_arrow().to_pylist() == [{"x": 3}]
    db.upload("points", pa.table({"p": [{"y": 5}]}), mode="replace")
    with pytest.raises(wf.Error, match='no single field "x"'):
        field.to_arrow()


def test_a_table_is_lazy_and_can_be_saved(db, table):
    few = table.select("id", "p").head(2)
    db.upload("t", TABLE.slice(5).select(reversed(TABLE.column_names)), mode="replace")
    want = TABLE.slice(5, 2).select(["id", "p"]).to_pylist()
    assert few.save("u", mode="append").collect().to_pylist() == want
    assert few.select("p", "id").save("u", mode="append").collect().to_pylist() == want * 2
    with pytest.raises(wf.Error, match="exists"):
        few.save("u")
    assert few.save("u", mode="replace").count() == 2
    assert "scan" in few.explain()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda t: t.select("idd"), KeyError, "did you mean 'id'"),
        (lambda t: t.drop("idd"), KeyError, "no column"),
        (lambda t: t.rename({"k": "n"}), ValueError, "two columns"),
        (lambda t: t.filter(col("k") > 1 and col("k") < 3), TypeError, "no truth value"),
        (lambda t: t.filter(col("k") == None), TypeError, "is_null"),  # noqa: E711
        (lambda t: t.filter(col("k") > col("k").mean()), ValueError, "aggregate belongs"),
        (lambda t: t.select(col("k").sum().max()), ValueError, "aggregate belongs"),
        (lambda t: t.group_by("k").agg(col("n")), ValueError, "needs an aggregate"),
        (lambda t: t.filter(col("s").is_in("Oslo")), TypeError, "list of values"),
        (lambda t: t.distinct(keep="all"), ValueError, "keep is one of"),
        (lambda t: t.distinct([]), ValueError, "empty"),
        (lambda t: t.join(t), ValueError, "needs `on`"),
        (lambda t: t.filter(col("s") * 2 > 0).collect(), wf.Error, r"multiply.*int64\)$"),
    ],
)
def test_mistakes_are_named(table, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(table)
