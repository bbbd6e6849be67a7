"""The servers that the tests share, and the rule against skipping."""

import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest
from harness import Server

from warpflight import Connection, connect

TINY_CHUNK_ROWS = 3


@pytest.fixture(scope="session")
def one_chunk_server() -> Iterator[Server]:
    with Server() as started:
        yield started


@pytest.fixture(scope="session")
def tiny_chunk_server() -> Iterator[Server]:
    with Server(f"--chunk-rows={TINY_CHUNK_ROWS}") as started:
        yield started


@pytest.fixture
def server(one_chunk_server: Server) -> Iterator[Server]:
    """An empty server, which must hold no device memory once its tables are dropped."""
    yield one_chunk_server
    assert one_chunk_server.drop_all() == 0


@pytest.fixture(params=["one_chunk", "tiny_chunk"])
def chunked(request: pytest.FixtureRequest) -> Iterator[Server]:
    """The same as `server`, and then one that cuts tables into chunks of a few rows."""
    started = request.getfixturevalue(f"{request.param}_server")
    yield started
    assert started.drop_all() == 0


@pytest.fixture
def db(server: Server) -> Iterator[Connection]:
    """The Python package's connection to `server`."""
    with connect(server.address) as connection:
        yield connection


def forbid_skip(report: Any) -> Any:
    if report.skipped and os.environ.get("WARPFLIGHT_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"skipped although WARPFLIGHT_NO_SKIP=1: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, Any]:
    return forbid_skip((yield))
