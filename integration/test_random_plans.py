"""Random plans give DuckDB's answers, however the server is told to run them.

WARPFLIGHT_RANDOM_PLANS is a number of seeds to try, and WARPFLIGHT_RANDOM_CASES a folder that random_plans.py prepared.
"""

import os
from pathlib import Path

import pytest
import random_plans
from cases import Suite, check_all
from harness import Server

DEFAULT_SEEDS = 4
MODES = {
    "default": [],
    "tiny_packed_chunks": ["--chunk-rows=4", "--pack-rows=1", "--sieve-rows=1"],
    "unoptimized": ["--unoptimized"],
    "unfused": ["--unfused"],
    "unoptimized_unfused_tiny_chunks": ["--unoptimized", "--unfused", "--chunk-rows=7"],
    "spilling": ["--spill-bytes=16000"],
}


@pytest.fixture(scope="module")
def suite():
    if folder := os.environ.get("WARPFLIGHT_RANDOM_CASES"):
        return Suite.load(Path(folder))
    pytest.importorskip("producers")
    return random_plans.prepare(range(int(os.environ.get("WARPFLIGHT_RANDOM_PLANS", DEFAULT_SEEDS))))


@pytest.mark.parametrize("mode", MODES)
def test_random_plans(suite, mode):
    with Server(*MODES[mode]) as server:
        suite.upload(server)
        check_all(suite.cases, lambda case: case.check(server))
        assert server.drop_all() == 0
