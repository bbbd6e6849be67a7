"""Varied SQL, as DataFusion and Isthmus plan it, is accepted. With WARPFLIGHT_TEST_THOROUGH=1 it runs too."""

import re
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import tpch
from answers import assert_same_rows, rows_of
from cases import check_all
from harness import THOROUGH, Server
from samples import COLUMNS

TEXT = Path(__file__).with_name("queries.sql").read_text()
QUERIES = dict(re.findall(r"^-- (\w+)\n(.*?);$", TEXT, re.MULTILINE | re.DOTALL))
# These plans do not compute their SQL; docs/plans.md says how.
MISPLANNED = {"datafusion-not_in_with_null", "datafusion-range_of_days", "isthmus-statistics"}
REFUSED = {"datafusion-row_in_list": 'function "struct"'}


@pytest.fixture
def producers():
    return pytest.importorskip("producers")


def test_varied_queries(producers, tmp_path):
    tpch.generate("0.01", tmp_path)
    cases, refusals = producers.planned(tmp_path, QUERIES)
    print(*(f"{name}: {reason[:150]}" for name, reason in refusals.items()), sep="\n")
    assert len(cases) > len(QUERIES)

    def check(case):
        if case.name in REFUSED:
            with pytest.raises(pa.ArrowNotImplementedError, match=REFUSED[case.name]):
                server.action("explain", case.plan)
        elif THOROUGH and case.name not in MISPLANNED:
            case.check(server)
        else:
            assert server.action("explain", case.plan)

    with Server("--load", tmp_path) as server:
        check_all(cases, check)


def test_datafusion_reads_every_type_that_it_can_declare(producers, server):
    tables = {f"t_{name}": pa.table({"c": column}) for name, column in COLUMNS.items()}
    schemas = {name: table.schema for name, table in tables.items()}
    plans = producers.plan_with_datafusion(schemas, {name: f"SELECT * FROM {name}" for name in tables})
    declared = [name for name in tables if isinstance(plans[name], bytes)]
    assert len(declared) > len(tables) / 2
    for name in declared:
        server.put(name, tables[name])
    check_all(
        declared, lambda name: assert_same_rows(*(rows_of(t) for t in (server.query(plans[name]), server.get(name))))
    )


def test_datafusion_reaches_into_structs_and_lists(producers, server):
    table = pa.table({"s": [{"a": 1, "b": {"tags": ["x", "y", "z"]}}] * 5, "i": [1, 3, -1, 0, 4]})
    server.put("t", table)
    plans = producers.plan_with_datafusion({"t": table.schema}, {"q": "SELECT s.a, s['b']['tags'][i] FROM t"})
    assert rows_of(server.query(plans["q"])) == [(1, "x"), (1, "z"), (1, "z"), (1, None), (1, None)]


def test_datafusions_cast_to_an_integer_drops_the_fraction(producers, server):
    table = pa.table({"f": [1.75, -1.75], "m": [Decimal("2.5"), Decimal("-2.5")]})
    server.put("t", table)
    plans = producers.plan_with_datafusion({"t": table.schema}, {"q": "SELECT CAST(f AS INT), CAST(m AS INT) FROM t"})
    assert rows_of(server.query(plans["q"])) == [(1, 2), (-1, -2)]
