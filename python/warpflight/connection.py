"""A connection to one server."""

import base64
import ipaddress
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from http.cookies import SimpleCookie
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import flight
from tqdm import tqdm

from . import _download, _flightsql, _fork, _upload
from .errors import translated
from .result import Result
from .table import Table

DEFAULT_ADDRESS = "127.0.0.1:31337"

T = TypeVar("T")
Mode = Literal["create", "append", "replace"]
# What Flight SQL's ingest does if the table exists.
_IF_EXISTS = {"create": 1, "append": 2, "replace": 3}
_COOKIE = "arrow_flight_session_id"


class Connection:
    """Calls one server, from any number of threads. `connect` and `start` make one.

    Unlike them, the constructor reads no environment variable and makes no call.
    """

    def __init__(
        self,
        address: str,
        *,
        user: str = "warpflight",
        password: str | None = None,
        token: str | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        insecure: bool = False,
    ) -> None:
        location = urlsplit(address if "://" in address else f"grpc://{address}")
        if location.scheme not in ("grpc", "grpc+tcp", "grpc+tls") or not location.hostname or not location.port:
            raise ValueError(f"an address is HOST:PORT or grpc+tls://HOST:PORT, not {address!r}")
        tls = tls_ca is not None or location.scheme == "grpc+tls"
        self.address = f"grpc+tls://{location.netloc}" if tls else f"grpc://{location.netloc}"
        """The server's URI, which every Flight client takes."""

        self.headers: list[tuple[bytes, bytes]] = []
        """The credentials, for calls of your own through `client`."""
        if password is not None:
            self.headers.append((b"authorization", b"Basic " + base64.b64encode(f"{user}:{password}".encode())))
        elif token is not None:
            if not (token.isascii() and token.isprintable()):
                raise ValueError("a token holds only ASCII letters, digits and punctuation")
            self.headers.append((b"authorization", f"Bearer {token}".encode()))
        if self.headers and not (tls or insecure or _is_loopback(location.hostname)):
            raise ValueError(f"{address} would get the secret unencrypted: use TLS, or pass insecure=True")

        self._dial(None if tls_ca is None else Path(tls_ca).read_text("utf-8-sig").encode())

    def _dial(self, roots: bytes | None) -> None:
        _fork.check()
        _fork.OPEN.add(self)
        self._roots, self._session = roots, _Session()
        self._waiters = futures.ThreadPoolExecutor(thread_name_prefix="warpflight")
        self._options = flight.FlightCallOptions(headers=self.headers)
        dial = partial(flight.FlightClient, self.address, tls_root_certs=roots)
        self._downloader = _download.Downloader(dial)
        self.client = dial(middleware=[self._session])
        """pyarrow's client."""

    def upload(self, name: str, data: Any, *, mode: Mode = "create", progress: bool = True) -> Table:
        """Stores anything with the Arrow stream interface as a table, all or nothing, and returns that table.

        An append matches columns by name and converts them. The progress bar appears after half a second.
        """
        if mode not in _IF_EXISTS:
            raise ValueError(f"mode is create, append or replace, not {mode!r}")
        command = _flightsql.descriptor("CommandStatementIngest", {1: {1: 1, 2: _IF_EXISTS[mode]}, 2: name})
        self.put(command, data, progress=name if progress else None)
        return self.table(name)

    def put(self, descriptor: flight.FlightDescriptor, data: Any, *, progress: str | None = None) -> None:
        """Makes one DoPut of data, cut to size, with a progress bar of this title if there is one."""
        reader = _upload.open_stream(data)
        schema = _upload.sent_schema(reader.schema)
        with translated(self.address):
            writer, _ = self.client.do_put(descriptor, schema, self._options)
        try:
            total = _upload.rows_of(data)
            with tqdm(
                desc=progress, total=total, unit=" rows", unit_scale=True, delay=0.5, disable=not progress
            ) as bar:
                for batch in _upload.cut(reader, schema):
                    with translated(self.address):
                        writer.write_batch(batch)
                    bar.update(batch.num_rows)
        except BaseException:
            # pyarrow cannot cancel an upload, and closing it would store the rows so far.
            with suppress(pa.ArrowException, flight.FlightError), writer:
                writer.write_metadata(b"abort")
            raise
        with translated(self.address):
            writer.close()

    def table(self, name: str) -> Table:
        """Returns a lazy table. Each run reads the stored one as it is then."""
        with translated(self.address):
            return Table.stored(self, name, self.client.get_schema(_path(name), self._options).schema)

    def tables(self) -> list[str]:
        with translated(self.address):
            return [info.descriptor.path[0].decode() for info in self.client.list_flights(options=self._options)]

    def drop(self, name: str) -> None:
        self.action("drop", name.encode())

    def info(self) -> dict[str, Any]:
        """Describes the server's device and its memory."""
        return dict(json.loads(self.action("info")))

    def sql(self, query: str, parameters: Sequence[object] = ()) -> Result:
        """Runs one statement. Its `?` or `$1` stand for the parameters: Python values or pyarrow scalars."""

        def run(options: flight.FlightCallOptions) -> Result:
            with self._statement(query, parameters, options) as info:
                rows = self._downloader.read(self.client, info.endpoints[0].ticket, options)
            return Result(rows, None if info.schema.names else max(info.total_records, 0))

        return self._call(run, _download.HEADER)

    def sql_reader(self, query: str, parameters: Sequence[object] = ()) -> pa.RecordBatchReader:
        """Is `sql` for a result that should not be in memory all at once."""

        def run(options: flight.FlightCallOptions) -> pa.RecordBatchReader:
            with self._statement(query, parameters, options) as info:
                return self.client.do_get(info.endpoints[0].ticket, options).to_reader()

        return self._call(run)

    def substrait(self, plan: Any) -> Result:
        """Runs a Substrait plan: a protobuf message, its bytes, or its JSON."""
        return Result(self._call(partial(self._downloader.read, self.client, _ticket(plan)), _download.HEADER))

    def substrait_reader(self, plan: Any) -> pa.RecordBatchReader:
        """Is `substrait` for a result that should not be in memory all at once."""
        return self._call(lambda options: self.client.do_get(_ticket(plan), options).to_reader())

    def schema_of(self, plan: Any) -> pa.Schema:
        """Checks a Substrait plan without running it, and returns its columns."""
        with translated(self.address):
            return self.client.get_schema(flight.FlightDescriptor.for_command(_bytes_of(plan)), self._options).schema

    def action(self, name: str, body: bytes = b"") -> bytes:
        """Makes one DoAction."""
        results = self._call(lambda options: list(self.client.do_action((name, body), options)))
        return b"".join(result.body.to_pybytes() for result in results)

    def close(self) -> None:
        """Drops the session's temporary tables, and disconnects."""
        if self._session.id:
            self._tell("CloseSession")
        self._disconnect()

    def _disconnect(self) -> None:
        self._downloader.close()
        self.client.close()
        _fork.OPEN.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, has the credentials and a session of its own. It owns no server."""
        return _reconnect, (self.address, self.headers, self._roots)

    def __repr__(self) -> str:
        return f"<warpflight.{type(self).__name__} {self.address}>"

    @contextmanager
    def _statement(
        self, query: str, parameters: Sequence[object], options: flight.FlightCallOptions
    ) -> Iterator[flight.FlightInfo]:
        with _flightsql.statement(self.client, query, parameters, options) as descriptor:
            yield self.client.get_flight_info(descriptor, options)

    def _call(self, work: Callable[[flight.FlightCallOptions], T], *headers: tuple[bytes, bytes]) -> T:
        """Makes calls that Ctrl-C cancels. pyarrow is deaf to it while it waits, so another thread does that."""
        with translated(self.address):
            name = os.urandom(16).hex().encode()
            options = flight.FlightCallOptions(headers=[*self.headers, *headers, (b"warpflight-call", name)])
            if threading.current_thread() is not threading.main_thread():
                return work(options)
            outcome = self._waiters.submit(work, options)
            try:
                while not outcome.done():
                    with suppress(TimeoutError):  # Once Polars is imported, Ctrl-C ends no wait that has no limit.
                        outcome.exception(timeout=0.1)
                return outcome.result()
            finally:
                while not outcome.done():  # The call may be yet to arrive.
                    self._tell("cancel", name)
                    futures.wait([outcome], timeout=0.1)

    def _tell(self, action: str, body: bytes = b"") -> None:
        """Asks for what also comes about if the server is gone."""
        with suppress(pa.ArrowException, flight.FlightError):
            list(self.client.do_action((action, body), self._options))


def _reconnect(address: str, headers: list[tuple[bytes, bytes]], roots: bytes | None) -> Connection:
    connection = Connection.__new__(Connection)
    connection.address, connection.headers = address, headers
    if not _fork.INHERITED:  # Its first call says why not. An error here would leave a pool waiting.
        connection._dial(roots)
    return connection


class _Session(flight.ClientMiddlewareFactory):
    """Returns the server's cookie, so that temporary tables outlast a reconnection. An empty one promises that."""

    id = ""

    def start_call(self, _: object) -> flight.ClientMiddleware:
        return _SessionCall(self)


class _SessionCall(flight.ClientMiddleware):
    def __init__(self, session: _Session) -> None:
        self._session = session

    def sending_headers(self) -> dict[str, str]:
        return {"cookie": f"{_COOKIE}={self._session.id}"}

    def received_headers(self, headers: dict[str, list[str]]) -> None:
        for header in headers.get("set-cookie", ()):
            if cookie := SimpleCookie(header).get(_COOKIE):
                self._session.id = cookie.value


def _path(name: str) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_path(name)


def _bytes_of(plan: Any) -> bytes:
    if hasattr(plan, "SerializeToString"):
        plan = plan.SerializeToString()
    return plan.encode() if isinstance(plan, str) else bytes(memoryview(plan))


def _ticket(plan: Any) -> flight.Ticket:
    """Spares the round trip of GetFlightInfo."""
    return flight.Ticket(b"plan:" + _bytes_of(plan))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def credentials(user: str | None, password: str | None, token: str | None) -> dict[str, Any]:
    """Fills in credentials from the variables that the command reads. An argument outranks them."""
    if password is None and token is None:
        password, token = os.environ.get("WARPFLIGHT_PASSWORD"), os.environ.get("WARPFLIGHT_TOKEN")
    return {
        "user": user or os.environ.get("WARPFLIGHT_USER") or "warpflight",
        "password": password and password.removeprefix("\ufeff").rstrip("\r\n"),
        "token": token and token.removeprefix("\ufeff").strip(),
    }


def connect(
    address: str | None = None,
    *,
    user: str | None = None,
    password: str | None = None,
    token: str | None = None,
    tls_ca: str | os.PathLike[str] | None = None,
    insecure: bool = False,
) -> Connection:
    """Connects to a running server at `HOST:PORT` or `grpc+tls://HOST:PORT`, and checks that it answers.

    `tls_ca` names a PEM file of certificates to trust. A secret goes to another machine only with TLS or `insecure`.
    Defaults come from WARPFLIGHT_ADDR, WARPFLIGHT_USER, WARPFLIGHT_PASSWORD, WARPFLIGHT_TOKEN and WARPFLIGHT_TLS_CA.
    """
    connection = Connection(
        address or os.environ.get("WARPFLIGHT_ADDR") or DEFAULT_ADDRESS,
        tls_ca=tls_ca or os.environ.get("WARPFLIGHT_TLS_CA") or None,
        insecure=insecure,
        **credentials(user, password, token),
    )
    connection.info()
    return connection
