"""Varied SQL, as DataFusion and Isthmus plan it, is accepted. With WARPFLIGHT_TEST_THOROUGH=1 it runs too."""

import os
import re
from pathlib import Path

import pytest
import tpch
from cases import check_all
from harness import Server

THOROUGH = os.environ.get("WARPFLIGHT_TEST_THOROUGH") == "1"
TEXT = Path(__file__).with_name("queries.sql").read_text()
QUERIES = dict(re.findall(r"^-- (\w+)\n(.*?);$", TEXT, re.MULTILINE | re.DOTALL))


def test_varied_queries(tmp_path):
    producers = pytest.importorskip("producers")
    tpch.generate("0.01", tmp_path)
    cases, refusals = producers.planned(tmp_path, QUERIES)
    print(*(f"{name}: {reason[:150]}" for name, reason in refusals.items()), sep="\n")
    assert len(cases) > len(QUERIES)
    with Server("--load", tmp_path) as server:
        check_all(cases, lambda case: case.check(server) if THOROUGH else server.action("explain", case.plan))
