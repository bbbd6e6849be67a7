"""Kinds of fault that other Substrait consumers and SQL engines have shipped."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from answers import rows_of
from harness import DEVICE, THOROUGH, command
from plans import Plan, call, field, is_in, literal, measure, sort_key


def stored(server, name="t", **columns):
    table = pa.table(columns)
    server.put(name, table)
    return Plan.read(name, table.schema)


def rows(server, plan):
    return rows_of(server.query(bytes(plan)))


@pytest.mark.parametrize(
    ("build", "mapping"),
    [
        pytest.param(lambda t: t, (1, 1, 0), id="read"),
        pytest.param(lambda t: t.filter(literal(True)), (1, 1, 0), id="filter"),
        pytest.param(lambda t: t.sort(sort_key(t["c"])), (1, 1, 0), id="sort"),
        pytest.param(lambda t: t.fetch(0, 1), (1, 1, 0), id="fetch"),
        pytest.param(lambda t: t.join(t, call("equal", field(0), field(3))), (4, 1, 3), id="join"),
        pytest.param(lambda t: t.group("c", "a", m=measure("max", t["b"])), (2, 2, 1), id="aggregate"),
    ],
)
def test_every_relation_honours_emit(server, build, mapping):
    plan = build(stored(server, a=[5], b=[6], c=[7])).emit(*mapping).named("x", "y", "z")
    assert rows(server, plan) == [(6, 6, 5)]


@pytest.mark.parametrize(
    ("function", "x", "y", "result"),
    [
        ("multiply", ("12.50", 6, 2), ("0.4", 3, 1), ("5.000", 10, 3)),
        ("add", ("1.5", 38, 12), ("2.25", 38, 12), ("3.75", 38, 11)),
    ],
)
def test_a_decimal_result_has_the_specified_type(server, function, x, y, result):
    def column(text, precision, scale):
        return pa.array([Decimal(text)], pa.decimal128(precision, scale))

    t = stored(server, x=column(*x), y=column(*y))
    assert server.query(bytes(t.project(z=call(function, t["x"], t["y"]))))["z"].chunks == [column(*result)]


def old_plan(rel, names):
    """Returns JSON, because today's messages lack the old fields."""
    count = {"extensionFunction": {"functionAnchor": 1, "name": "count"}}
    return json.dumps({"extensions": [count], "relations": [{"root": {"input": rel, "names": names}}]}).encode()


def test_both_forms_of_fetch(chunked):
    t = stored(chunked, x=[40, 10, 30, 20])
    ordered = t.sort(sort_key(t["x"]))
    old = old_plan({"fetch": {"input": ordered.rel, "offset": 1, "count": 2}}, ["x"])
    assert rows(chunked, ordered.fetch(1, 2)) == rows(chunked, old) == [(20,), (30,)]


def test_both_forms_of_grouping(chunked):
    t = stored(chunked, g=list("mnm"))
    groupings, measures = [{"groupingExpressions": [t["g"]]}], [{"measure": {"functionReference": 1}}]
    old = old_plan({"aggregate": {"input": t.rel, "groupings": groupings, "measures": measures}}, ["g", "n"])
    for plan in (t.group("g", n=measure("count")), old):
        assert sorted(rows(chunked, plan)) == [("m", 2), ("n", 1)]


def test_keys_come_before_measures(chunked):
    t = stored(chunked, g=list("uuw"), x=[2, 9, 4])
    plan = t.group("g", least=measure("min", t["x"]), most=measure("max", t["x"]))
    assert sorted(rows(chunked, plan)) == [("u", 2, 9), ("w", 4, 4)]


@pytest.mark.parametrize(
    ("haystack", "found", "absent"),
    [([2, None], [True, None, None], set()), ([2], [True, False, None], {6}), ([], [False] * 3, {2, 6, None})],
)
def test_in_and_not_in_yield_null(chunked, haystack, found, absent):
    t = stored(chunked, x=[2, 6, None])
    test = is_in(t["x"], stored(chunked, "u", y=pa.array(haystack, pa.int64())))
    assert dict(rows(chunked, t.project(x=t["x"], found=test))) == dict(zip([2, 6, None], found, strict=True))
    assert sorted(rows(chunked, t.filter(call("not", test))), key=str) == sorted(((x,) for x in absent), key=str)


def totals(t):
    return t.group(total=measure("sum", t["x"]), values=measure("count", t["x"]), rows=measure("count"))


def test_the_sum_of_only_nulls_is_null(chunked):
    assert rows(chunked, totals(stored(chunked, x=pa.array([None, None], pa.int64())))) == [(None, 0, 2)]


def test_totals_over_appends_say_which_device_made_them(chunked):
    plan = totals(stored(chunked, x=[1, None, 3]))
    chunked.put("t", pa.table({"x": [None, 5]}), mode="append")
    assert rows(chunked, plan) == [(9, 3, 5)]
    assert json.loads(chunked.client.get_flight_info(command(bytes(plan))).app_metadata)["device"] == DEVICE


def test_a_join_of_strings_that_matches_nothing(chunked):
    left, right = stored(chunked, k=[1], s=["fig"]), stored(chunked, "u", j=[2], z=["pear"])
    got = chunked.query(bytes(left.join(right, call("equal", field(0), field(2)))))
    assert (got.num_rows, got.schema.types) == (0, [pa.int64(), pa.string()] * 2)
    assert rows(chunked, left) == [(1, "fig")]


def test_both_zeros_group_and_join_as_one(chunked):
    t = stored(chunked, k=[-0.0, 2.5, 0.0])
    assert sorted(rows(chunked, t.group("k", n=measure("count")))) == [(0, 2), (2.5, 1)]
    pairs = rows(chunked, t.join(t, call("equal", field(0), field(1))).named("a", "b"))
    assert sorted(map(str, pairs)) == ["(-0.0, -0.0)", "(-0.0, 0.0)", "(0.0, -0.0)", "(0.0, 0.0)", "(2.5, 2.5)"]


@pytest.mark.parametrize("matches", [2100, 4200] if THOROUGH else [2100])
def test_joined_strings_beyond_32_bit_offsets_are_intact(server, matches):
    text = "0123456789abcdef" * (1 << 16)
    one, many = stored(server, k=[1], s=[text]), stored(server, "u", j=[1] * matches)
    plan = one.join(many, call("equal", field(0), field(2))).emit(1).named("s")
    count = 0
    for chunk in server.stream(command(bytes(plan))):
        assert chunk.data["s"] == pa.repeat(text, chunk.data.num_rows)
        count += chunk.data.num_rows
    assert count == matches
