"""The errors that calls to a server raise. Each has pyarrow's own as its cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import flight

from . import _fork


class Error(Exception):
    """The server refused a call, or failed at it."""


class NotFoundError(Error):
    """There is no such table."""


class UnauthenticatedError(Error):
    """The password or token is missing or wrong."""


class UnavailableError(Error, ConnectionError):
    """The server cannot be started or reached. A write that was under way took effect whole or not at all."""


_KINDS: dict[type, type[Error]] = {
    pa.ArrowKeyError: NotFoundError,
    flight.FlightUnauthenticatedError: UnauthenticatedError,
    flight.FlightUnavailableError: UnavailableError,
}
_WRAPPING = re.compile(
    r"^(Unknown: )?(Flight|gRPC) [a-zA-Z ,-]*with message: |\. (gRPC client debug context|Client context|Detail): .*",
    re.DOTALL,
)


@contextmanager
def translated(address: str) -> Iterator[None]:
    """Raises pyarrow's errors as ours, in the server's own words."""
    _fork.check()
    try:
        yield
    except (pa.ArrowException, flight.FlightError) as error:
        kind, message = _KINDS.get(type(error), Error), _WRAPPING.sub("", str(error))
        raise kind(f"no answer from {address}: {message}" if kind is UnavailableError else message) from error


@contextmanager
def unplaced() -> Iterator[None]:
    """Takes out of an error its place in a plan that the user did not write."""
    try:
        yield
    except Error as error:
        error.args = (re.sub(r", at relations\[\S+$", "", str(error)),)
        raise
