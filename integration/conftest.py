"""The servers that the tests share, and the rule against skipping."""

import os

import pytest
from harness import Server

TINY_CHUNK_ROWS = 3


@pytest.fixture(scope="session")
def one_chunk_server():
    with Server() as started:
        yield started


@pytest.fixture(scope="session")
def tiny_chunk_server():
    with Server(f"--chunk-rows={TINY_CHUNK_ROWS}") as started:
        yield started


@pytest.fixture
def server(one_chunk_server):
    """An empty server, which must hold no device memory once its tables are dropped."""
    yield one_chunk_server
    assert one_chunk_server.drop_all() == 0


@pytest.fixture(params=["one_chunk", "tiny_chunk"])
def chunked(request):
    """The same as `server`, and then one that cuts tables into chunks of a few rows."""
    started = request.getfixturevalue(f"{request.param}_server")
    yield started
    assert started.drop_all() == 0


def forbid_skip(report):
    if report.skipped and os.environ.get("WARPFLIGHT_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"skipped although WARPFLIGHT_NO_SKIP=1: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))
