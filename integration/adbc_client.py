"""Connects the ADBC driver to a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from harness import Server

dbapi = pytest.importorskip("adbc_driver_flightsql.dbapi")

COOKIES = {"adbc.flight.sql.rpc.with_cookie_middleware": "true"}


@contextmanager
def connect(server: Server, options: dict[str, str] | None = None) -> Iterator[Any]:
    with dbapi.connect(f"grpc://{server.address}", db_kwargs=options, autocommit=True) as connection:
        yield connection


def rows(cursor: Any, text: str | bytes, *parameters: object) -> list[tuple[Any, ...]]:
    return list(cursor.execute(text, parameters).fetchall())
