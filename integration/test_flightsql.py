"""Flight SQL call by call, with pyarrow alone."""

import contextlib
import re

import numpy as np
import pyarrow as pa
import pytest
import samples
from harness import statement
from pyarrow import flight
from relay import Relay

from warpflight import _flightsql as flightsql
from warpflight._flightsql import act, descriptor

TABLE = pa.table({"n": [1, 2, 3]})
ENDLESS = "SELECT max(a.n + b.n + c.n) FROM t a, t b, t c"
MISSING_CREATE, MISSING_FAIL = 1, 2
EXISTS_FAIL, EXISTS_APPEND, EXISTS_REPLACE = 1, 2, 3
CANCELLED, CANCELLING, NOT_CANCELLABLE = 1, 2, 3


def ask(server, name, message=None):
    return server.fetch(descriptor(f"CommandGet{name}", message or {}))


def ticket_of(client, command, options=None):
    return client.get_flight_info(command, options).endpoints[0].ticket


def cancel(server, info):
    return flightsql.decode(server.action("CancelFlightInfo", flightsql.encode({1: info.serialize()})))[1]


def sql_info(server, *ids):
    return {row["info_name"]: row["value"] for row in ask(server, "SqlInfo", {1: list(ids)}).to_pylist()}


def test_the_three_schemas_agree(server):
    server.put("t", TABLE.cast(pa.schema([pa.field("n", pa.int64(), nullable=False)])))
    for text, values in [("SELECT n, 'a' AS a FROM t", []), ("SELECT n + ? AS m, n FROM t", [1])]:
        prepared = act(server.client, "CreatePreparedStatement", {1: text})
        declared = pa.ipc.read_schema(pa.py_buffer(prepared[2]))
        assert server.sql(text, *values).schema.equals(declared, check_metadata=True)
        act(server.client, "ClosePreparedStatement", {1: prepared[1]})
        with pytest.raises(pa.ArrowKeyError, match="prepared statement was closed"):
            server.fetch(descriptor("CommandPreparedStatementQuery", {1: prepared[1]}))


def test_java_gets_only_the_layouts_that_it_reads(chunked):
    table = pa.table(samples.COLUMNS)
    chunked.put("t", table)
    agent = [("grpc.primary_user_agent", "grpc-java-netty/1.71.0")]
    with flight.connect(f"grpc://{chunked.address}", generic_options=agent) as client:
        got = client.do_get(ticket_of(client, statement("TABLE t"))).read_all()
        listed = client.do_get(ticket_of(client, descriptor("CommandGetTables", {5: True}))).read_all()
    got.validate(full=True)
    assert got["uint64"].to_pylist() == table["uint64"].to_pylist()
    assert repr(got.drop("uint64").to_pydict()) == repr(table.drop("uint64").to_pydict())
    assert not re.search("uint|_view|decimal32|decimal64|dictionary<", " ".join(map(str, got.schema.types)))
    assert pa.ipc.read_schema(listed["table_schema"][0].as_buffer()).types == got.schema.types


def test_a_write_runs_in_get_flight_info_alone(server):
    server.put("t", TABLE)
    insert = statement("INSERT INTO t SELECT n FROM t")
    assert server.client.get_schema(insert).schema.names == []
    info = server.client.get_flight_info(insert)
    assert (info.total_records, info.schema.names) == (3, [])
    for _ in range(2):
        assert server.client.do_get(info.endpoints[0].ticket).read_all().shape == (0, 0)
    assert cancel(server, info) == NOT_CANCELLABLE
    assert server.get("t").num_rows == 6


def test_a_ticket_never_gives_other_columns_than_it_announced(server):
    server.put("t", TABLE)
    ticket = ticket_of(server.client, statement("SELECT * FROM t"))
    server.put("t", TABLE, "append")
    assert server.client.do_get(ticket).read_all().num_rows == 6
    server.put("t", pa.table({"n": ["text"]}))
    with pytest.raises(flight.FlightError, match="execute the statement again"):
        server.client.do_get(ticket).read_all()


def test_a_cancelled_query_stops(server):
    server.put("t", pa.table({"n": np.arange(100_000)}))
    info = server.client.get_flight_info(statement("SELECT a.n FROM t a, t b"))
    reader = server.client.do_get(info.endpoints[0].ticket)
    reader.read_chunk()
    assert cancel(server, info) == CANCELLING
    with pytest.raises(flight.FlightCancelledError):
        for _ in reader:
            pass
    with pytest.raises(flight.FlightCancelledError):
        server.client.do_get(info.endpoints[0].ticket).read_all()
    unread = server.client.get_flight_info(statement(ENDLESS))
    assert act(server.client, "CancelQuery", {1: unread.serialize()}) == {1: CANCELLED}


def test_a_call_that_ends_stops_its_work(server):
    server.put("t", pa.table({"n": np.arange(100_000)}))
    soon = flight.FlightCallOptions(timeout=0.5)
    ended = (flight.FlightTimedOutError, flight.FlightCancelledError)  # Either side may see the deadline first.
    with pytest.raises(ended):
        server.client.do_get(ticket_of(server.client, statement(ENDLESS)), soon).read_all()
    with pytest.raises(ended):
        server.client.get_flight_info(statement(f"CREATE TABLE u AS {ENDLESS}"), soon)
    assert server.tables() == ["t"]


@pytest.mark.parametrize(
    ("missing", "exists", "error"),
    [
        (MISSING_FAIL, EXISTS_REPLACE, "no such table"),
        (MISSING_FAIL, EXISTS_FAIL, "no such table"),
        (MISSING_CREATE, 0, "must say"),
        (0, EXISTS_APPEND, "must say"),
    ],
)
def test_ingest_modes_that_adbc_lacks(server, missing, exists, error):
    command = descriptor("CommandStatementIngest", {1: {1: missing, 2: exists}, 2: "t"})
    with pytest.raises(pa.ArrowException, match=error):
        flightsql.put(server.client, command, TABLE)
    server.put("t", pa.table({"old": [0]}))
    if exists == EXISTS_REPLACE:
        assert flightsql.put(server.client, command, TABLE) == {1: 3}
    else:
        with pytest.raises(pa.ArrowException, match=r"already exists|must say"):
            flightsql.put(server.client, command, TABLE)
    assert (server.get("t") == TABLE) == (exists == EXISTS_REPLACE)


def test_what_cannot_be_honoured_is_refused(server):
    ingest = {1: {1: MISSING_CREATE, 2: EXISTS_FAIL}, 2: "t"}
    for attempt, error in [
        (lambda: act(server.client, "BeginTransaction", {}), "transactions"),
        (lambda: server.fetch(descriptor("CommandStatementQuery", {1: "SELECT 1", 2: b"id"})), "transactions"),
        (lambda: server.fetch(descriptor("CommandStatementQuery", {1: "SELECT 1", 99: 1})), "does not know"),
        (lambda: server.fetch(descriptor("CommandStatementSubstraitPlan", {})), "no Substrait plan"),
        (lambda: server.fetch(descriptor("CommandOfTomorrow", {})), "CommandOfTomorrow"),
        (lambda: server.fetch(descriptor("CommandStatementIngest", ingest)), "does not belong"),
        (lambda: server.client.do_get(flight.Ticket(statement("SELECT 1").command)), "does not belong"),
        (lambda: server.client.do_get(flight.Ticket(flightsql.pack("TicketStatementQuery", {1: "1"}))), "ticket"),
        (lambda: server.action("CreatePreparedStatement", b"SELECT 1"), "the body is no"),
        (lambda: server.sql("SELECT ?", {"a": 1}), "parameter 1"),
        (
            lambda: flightsql.put(
                server.client, descriptor("CommandStatementIngest", {**ingest, 1000: {1: "fast", 2: "1"}}), TABLE
            ),
            "fast",
        ),
    ]:
        with pytest.raises(pa.ArrowException, match=error):
            attempt()
    assert server.tables() == []


def test_f07_tables_and_their_filters(server):
    for name in ["a_b", "axb", "a%", "é\\(", "A_B"]:
        server.put(name, TABLE, "create")

    def names(message):
        return ask(server, "Tables", message)["table_name"].to_pylist()

    assert ask(server, "Tables").num_columns == 4
    for encoded in ask(server, "Tables", {5: True})["table_schema"]:
        assert pa.ipc.read_schema(encoded.as_buffer()) == TABLE.schema
    for pattern, want in [("a_b", ["a_b", "axb"]), (r"a\_b", ["a_b"]), (r"%\%", ["a%"]), ("_\\(", ["é\\("]), ("", [])]:
        assert names({3: pattern}) == want
    assert names({3: "SELECT " * 10_000}) == names({1: ""}) == names({1: "other"}) == names({4: "VIEW"}) == []
    assert len(names({1: "warpflight", 2: "pub%", 4: ["VIEW", "TABLE"]})) == 5
    assert {"tables", "columns"} <= set(names({4: "SYSTEM TABLE"}))
    assert ask(server, "Catalogs").to_pydict() == {"catalog_name": ["warpflight"]}
    assert ask(server, "DbSchemas", {2: "p%"})["db_schema_name"].to_pylist() == ["pg_temp", "public"]
    for keys, width in [("PrimaryKeys", 6), ("ImportedKeys", 13), ("ExportedKeys", 13), ("CrossReference", 13)]:
        assert ask(server, keys, {3: "axb"}).shape == (0, width)


def test_f05_sql_info_is_complete_and_true(server):
    info = sql_info(server)
    assert list(info) == [*range(12), 100, 101, *range(500, 577)]
    assert sql_info(server, 8, 9999, 0) == {0: "Warpflight", 8: 0}
    unknown = "SELECT no_such_function()"
    with pytest.raises(pa.ArrowException) as missing:
        server.sql(unknown)
    kind = str(missing.value).split("no_such_function")[0]
    grammar = {"COALESCE", "NULLIF", "TRIM", "EXTRACT"}
    for name in {name for functions in range(509, 513) for name in info[functions]} - grammar:
        with pytest.raises(pa.ArrowException) as wrong:
            server.sql(f"SELECT {name}()")
        assert not str(wrong.value).startswith(kind), name


def test_each_listed_type_can_be_created(server):
    listed = ask(server, "XdbcTypeInfo")
    names = listed["type_name"].to_pylist()
    assert listed["data_type"].to_pylist() == sorted(listed["data_type"].to_pylist())
    server.execute(f"CREATE TABLE t ({', '.join(f'c{i} {name}' for i, name in enumerate(names))})")
    assert [f.metadata[b"ARROW:FLIGHT:SQL:TYPE_NAME"].decode() for f in server.sql("TABLE t").schema] == names
    assert ask(server, "XdbcTypeInfo", {1: 12})["type_name"].to_pylist() == ["text"]


def test_a_session_ends_with_a_connection_that_returned_no_cookie(server):
    with flight.connect(f"grpc://{server.address}") as client:
        client.get_flight_info(statement("CREATE TEMP TABLE t AS SELECT 1 AS n"))
        ticket = ticket_of(client, statement("TABLE t"))
        assert server.client.do_get(ticket).read_all().to_pydict() == {"n": [1]}
        with pytest.raises(pa.ArrowKeyError):
            server.sql("TABLE t")
    assert server.drop_all() == 0
    with pytest.raises(pa.ArrowKeyError, match="session has ended"):
        server.client.do_get(ticket).read_all()


def test_no_temporary_table_hides_another_from_a_client_that_returns_no_cookie(server):
    server.put("t", TABLE)
    with Relay(server) as relay, flight.connect(f"grpc://{relay.address}") as client:

        def run(text):
            return client.do_get(ticket_of(client, statement(text))).read_all().to_pydict()

        def ingest(name, temporary):
            message = {1: {1: MISSING_CREATE, 2: EXISTS_APPEND}, 2: name, 5: temporary}
            return flightsql.put(client, descriptor("CommandStatementIngest", message), pa.table({"n": [7]}))

        ingest("u", temporary=True)
        assert run("TABLE u") == {"n": [7]}
        for text in ['CREATE TEMP TABLE "T" (n int)', "SELECT 1 INTO pg_temp.t", "CREATE TABLE u (n int)"]:
            with pytest.raises(pa.ArrowInvalid, match=r"another name.*cookie"):
                run(text)
        for name, temporary in [("t", True), ("u", False)]:
            with pytest.raises(pa.ArrowInvalid, match="another name"):
                ingest(name, temporary)

        server.put("u", TABLE)
        for text in ["TABLE u", "DROP TABLE IF EXISTS u", "DELETE FROM u", "TRUNCATE u", "INSERT INTO u VALUES (1)"]:
            with pytest.raises(pa.ArrowInvalid, match=r"write pg_temp\. or public\."):
                run(text)
        ingest("u", temporary=True)
        assert (run("TABLE pg_temp.u"), run("TABLE public.u")) == ({"n": [7, 7]}, TABLE.to_pydict())

        relay.cut()
        with contextlib.suppress(flight.FlightUnavailableError):  # A call may be the first to see the cut.
            run("SELECT 1")
        with pytest.raises(pa.ArrowKeyError):
            run("DROP TABLE pg_temp.u")
    assert server.get("t") == server.get("u") == TABLE


class Jar(flight.ClientMiddleware):
    def __init__(self, cookies):
        self.cookies = cookies

    def received_headers(self, headers):
        self.cookies += headers.get("set-cookie", [])


class Jars(flight.ClientMiddlewareFactory):
    def __init__(self):
        self.cookies = []

    def start_call(self, _info):
        return Jar(self.cookies)


@pytest.mark.parametrize("proxy", [[], [(b"x-forwarded-proto", b"http")]])
def test_a_cookie_carries_a_session_to_another_connection(server, proxy):
    jars, read = Jars(), statement("TABLE t")
    with flight.connect(f"grpc://{server.address}", middleware=[jars]) as client:
        without = flight.FlightCallOptions(headers=proxy)
        client.get_flight_info(statement("SELECT 1"), without)
        assert jars.cookies == []
        client.get_flight_info(statement("CREATE TEMP TABLE t AS SELECT 1 AS n"), without)
        (cookie,) = jars.cookies
        returned = flight.FlightCallOptions(headers=[(b"cookie", f"other=1; {cookie}".encode())])
        ticket_of(client, read, returned)
        if proxy:
            with pytest.raises(pa.ArrowKeyError):
                ticket_of(client, read, without)
    assert server.client.do_get(ticket_of(server.client, read, returned)).read_all().num_rows == 1
    for _ in range(2):
        list(server.client.do_action(("CloseSession", b""), returned))
    server.put("t", TABLE)
    with pytest.raises(pa.ArrowKeyError, match="session has ended"):
        ticket_of(server.client, read, returned)


def test_a_connection_has_a_limit_of_prepared_statements(server):
    limit = sql_info(server, 558)[558]
    with flight.connect(f"grpc://{server.address}") as client:
        handles = {act(client, "CreatePreparedStatement", {1: "SELECT 1"})[1] for _ in range(limit)}
        with pytest.raises(pa.ArrowException, match=f"{limit} open prepared statements"):
            act(client, "CreatePreparedStatement", {1: "SELECT 1"})
        assert server.sql("SELECT ? AS n", 2).to_pydict() == {"n": [2]}
        act(client, "ClosePreparedStatement", {1: handles.pop()})
        act(client, "CreatePreparedStatement", {1: "SELECT 1"})
    assert server.fetch(descriptor("CommandPreparedStatementQuery", {1: handles.pop()})).num_rows == 1
