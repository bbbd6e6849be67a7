"""The Python client of Warpflight, which keeps Arrow tables in GPU memory.

`start` or `connect` gives a connection. It uploads tables and runs SQL, Substrait plans and lazy tables.
The server does all computing.
"""

from .connection import Connection, connect
from .errors import Error, NotFoundError, UnauthenticatedError, UnavailableError
from .expr import Expr, call, coalesce, col, count, lit, when
from .result import Result
from .server import Server, start
from .table import GroupBy, Table

__all__ = [
    "Connection",
    "Error",
    "Expr",
    "GroupBy",
    "NotFoundError",
    "Result",
    "Server",
    "Table",
    "UnauthenticatedError",
    "UnavailableError",
    "call",
    "coalesce",
    "col",
    "connect",
    "count",
    "lit",
    "start",
    "when",
]
