"""The long chains of comparisons, and the many measures, that dashboards and data frames generate."""

import math

import pyarrow as pa
import pytest
from plans import Plan, call, literal, measure

BRANCHES = 1000


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (pa.array(["k7", None, "", "k999", "k1000"]), [f"k{i}" for i in range(BRANCHES)]),
        (pa.array([7, None, -128, 127, -1], pa.int8()), list(range(BRANCHES))),
        (pa.array([7.0, None, -0.0, math.nan, 0.5]), [math.nan, *map(float, range(BRANCHES))]),
    ],
    ids=["strings", "narrow integers", "floats"],
)
def test_a_thousand_equalities_are_one_search(server, values, keys):
    keys = keys[::-1] + keys[:10]
    table = pa.table({"x": values})
    server.put("t", table)
    t = Plan.read("t", table.schema)
    tests = [call("equal", t["x"], literal(key)) for key in keys]
    branches = [{"if": test, "then": literal(f"at {i}")} for i, test in enumerate(tests)]
    plan = bytes(t.project(any=call("or", *tests), case={"if_then": {"ifs": branches, "else": literal("none")}}))
    assert b"equal(" not in server.action("explain", plan)

    def first(x):
        return next((f"at {i}" for i, key in enumerate(keys) if key == x or str(key) == str(x) == "nan"), "none")

    assert server.query(plan).to_pylist() == [
        {"any": None if x is None else first(x) != "none", "case": first(x)} for x in values.to_pylist()
    ]


@pytest.mark.parametrize("keys", [["k"], []], ids=["grouped", "whole"])
def test_a_sum_of_each_of_many_columns(server, keys):
    names = [f"c{i}" for i in range(320)]
    table = pa.table({"k": ["a", None, "a", None, "b"], **{c: [i, 1, 2, i, None] for i, c in enumerate(names)}})
    server.put("t", table)
    t = Plan.read("t", table.schema)
    got = server.query(bytes(t.group(*keys, **{f"{c}_sum": measure("sum", t[c]) for c in names})))
    want = table.group_by(keys).aggregate([(c, "sum") for c in names]).select(got.column_names)
    assert sorted(got.to_pylist(), key=str) == sorted(want.to_pylist(), key=str)
