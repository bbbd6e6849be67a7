"""Bulk ingest, sessions and the catalog through ADBC, and pandas and Polars on top of it."""

import contextlib
import datetime as dt
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
import samples
from adbc_client import COOKIES, connect, dbapi, rows
from harness import ROOT, Server
from plans import Plan, insert
from relay import Relay

OPTION = "adbc.flight.sql.session.option."


def numbers(*values):
    return pa.table({"n": pa.array(values, pa.int64())})


@pytest.fixture
def connection(server):
    with connect(server) as opened:
        yield opened


@pytest.fixture
def cursor(connection):
    with connection.cursor() as opened:
        yield opened


@pytest.mark.parametrize("temporary", [False, True])
def test_f10_every_mode(cursor, temporary):
    def ingest(name, mode, *values):
        assert cursor.adbc_ingest(
            name, pa.record_batch([list(values)], numbers().schema), mode, temporary=temporary
        ) == len(values)
        return [n for (n,) in rows(cursor, f"SELECT n FROM {name}")]

    with pytest.raises(dbapi.Error, match="NOT_FOUND"):
        ingest("t", "append", 0)
    assert ingest("t", "create", 1) == [1]
    with pytest.raises(dbapi.Error, match="ALREADY_EXISTS"):
        ingest("t", "create", 0)
    assert ingest("t", "append", 2) == [1, 2]
    assert ingest("t", "replace", 3) == [3]
    assert ingest("t", "create_append", 4) == [3, 4]
    assert ingest("u", "create_append", 5) == [5]
    assert ingest("v", "replace") == []
    with pytest.raises(dbapi.ProgrammingError, match="a table without rows"):
        cursor.adbc_ingest("w", numbers())


def test_every_type_comes_back(chunked):
    table = pa.table(samples.COLUMNS)
    with connect(chunked) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("t", table)
        got = cursor.execute("SELECT * FROM t").fetch_arrow_table()
    for name in table.column_names:
        assert repr(got[name].to_pylist()) == repr(table[name].to_pylist()), name
        assert got[name].type == table[name].type or "dictionary" in str(table[name].type), name


@pytest.mark.parametrize("temporary", [False, True])
def test_appended_columns_are_matched_by_name_and_converted(cursor, temporary):
    def append(**columns):
        return cursor.adbc_ingest("t", pa.table(columns), "append", temporary=temporary)

    cursor.execute(f"CREATE {'TEMP' * temporary} TABLE t (id int NOT NULL, name text, score float8)")
    assert append(name=pa.array(["a", None], pa.large_string()), id=[1, 2]) == 2
    for columns in [{"id": [3, None]}, {"id": [3, 2**40]}, {"id": [3], "extra": [1]}, {"name": ["b"]}, {"id": [3.5]}]:
        with pytest.raises(dbapi.ProgrammingError):
            append(**columns)
    assert rows(cursor, "SELECT * FROM t") == [(1, "a", None), (2, None, None)]


def test_an_ingest_keeps_to_a_length(connection, cursor):
    cursor.execute("CREATE TABLE t (s varchar(2))")
    assert connection.adbc_get_table_schema("t").field("s").metadata[b"ARROW:FLIGHT:SQL:PRECISION"] == b"2"
    assert cursor.adbc_ingest("t", pa.table({"s": ["éé"]}), "append") == 1
    with pytest.raises(dbapi.ProgrammingError):
        cursor.adbc_ingest("t", pa.table({"s": ["a", "abc"]}), "append")
    assert rows(cursor, "TABLE t") == [("éé",)]


def test_plain_flight_keeps_to_a_length(server):
    server.execute("CREATE TABLE t (s varchar(2))")
    server.put("t", pa.table({"s": ["éé", None]}), "append")
    server.put("long", pa.table({"s": ["a", "abc"]}))
    with pytest.raises(pa.ArrowInvalid, match="too long"):
        server.put("t", server.get("long"), "append")
    with pytest.raises(pa.ArrowInvalid, match="too long"):
        server.query(insert("t", Plan.read("long", server.get("long").schema)))
    assert server.get("t").to_pydict() == {"s": ["éé", None]}


def test_a_column_of_untyped_nulls_says_why_it_takes_no_value(cursor):
    cursor.adbc_ingest("t", pa.table({"n": [None]}))
    with pytest.raises(dbapi.ProgrammingError, match="create the table with a type"):
        cursor.adbc_ingest("t", numbers(1), "append")


def test_an_ingest_that_breaks_off_stores_nothing(server, cursor):
    def batches():
        yield from numbers(1, 2).to_batches()
        raise ValueError("the source failed")

    with pytest.raises(dbapi.Error, match="the source failed"):
        cursor.adbc_ingest("t", pa.RecordBatchReader.from_batches(numbers().schema, batches()))
    assert server.tables() == []


def test_an_ingest_names_its_catalog_and_schema(server, connection):
    def ingest(**place):
        with connection.cursor() as cursor:
            cursor.adbc_ingest('a "b".c', numbers(1), **place)

    for place in [{"catalog_name": "other"}, {"db_schema_name": "other"}, {"db_schema_name": "information_schema"}]:
        with pytest.raises(dbapi.Error, match="NOT_FOUND"):
            ingest(**place)
    ingest(db_schema_name="pg_temp")
    assert server.tables() == []
    ingest(catalog_name="warpflight", db_schema_name="public")
    assert server.tables() == ['a "b".c']


@pytest.mark.parametrize("options", [None, COOKIES])
def test_temporary_tables_hide_others_in_their_session_only(server, cursor, options):
    server.put("t", numbers(1))
    with connect(server, options) as connection, connection.cursor() as own:
        assert rows(own, "TABLE t") == [(1,)]
        with connection.cursor() as second:
            second.execute("CREATE TEMPORARY TABLE t AS SELECT 'mine' AS s")
        assert rows(own, "TABLE t") == [("mine",)]
        own.executemany("INSERT INTO t SELECT max(s) || ? FROM t", [("!",), ("?",)])
        assert rows(own, "SELECT max(s) FROM t") == [("mine!?",)]
        assert connection.adbc_get_table_schema("t").names == ["s"]
        assert rows(own, "TABLE public.t") == rows(cursor, "TABLE t") == [(1,)]
    assert server.drop_all() == 0


@pytest.mark.parametrize("options", [None, COOKIES])
def test_an_unseen_reconnect_never_uncovers_a_hidden_table(options):
    with Server() as first, Server() as restarted, Relay(first) as relay, connect(relay, options) as connection:

        def reconnect(target):
            target.put("t", numbers(1))
            relay.target = target
            relay.cut()
            with contextlib.suppress(dbapi.Error):  # A call may be the first to see the cut.
                connection.adbc_get_info()

        with connection.cursor() as cursor:
            with pytest.raises(dbapi.Error, match="NOT_FOUND"):  # It starts the session, and its headers are lost.
                cursor.adbc_ingest("t", numbers(2), "append", temporary=True)
            cursor.adbc_ingest("t", numbers(2, 3), temporary=True)
        reconnect(first)
        with connection.cursor() as cursor:
            assert cursor.execute("DELETE FROM t WHERE n < 3").rowcount == 1
            assert rows(cursor, "TABLE t") == [(3,)]
        reconnect(restarted)
        with connection.cursor() as cursor, pytest.raises(dbapi.Error, match="session has ended"):
            cursor.execute("DROP TABLE t")
        assert first.get("t") == restarted.get("t") == numbers(1)


def test_session_options(server, connection, cursor):
    assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("warpflight", "public")
    connection.adbc_current_db_schema = "public"
    low = connection.adbc_connection
    for name, value in [("schema", "other"), ("colour", "red"), ("statement_timeout", "-1")]:
        with pytest.raises(dbapi.Error, match=name):
            low.set_options(**{OPTION + name: value})
    low.set_options(**{OPTION + "application_name": "nightly report"})
    assert low.get_option(OPTION + "application_name") == "nightly report"
    server.put("t", numbers(*range(100_000)))
    server.wait_for_log(application="nightly report")
    low.set_options(**{OPTION + "statement_timeout": "200"})
    with pytest.raises((dbapi.Error, pa.ArrowException, OSError), match=r"timeout is 200ms.*DeadlineExceeded"):
        rows(cursor, "SELECT max(a.n + b.n + c.n) FROM t a, t b, t c")


def listed(connection, **filters):
    return {
        (catalog["catalog_name"], schema["db_schema_name"], table["table_name"], table["table_type"]): table
        for catalog in connection.adbc_get_objects(**filters).read_all().to_pylist()
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
    }


def test_f06_the_catalog_lists_tables_and_columns(connection, cursor):
    table = pa.table({"id": [1], "tag": ["a"]})
    cursor.adbc_ingest("t", table)
    cursor.adbc_ingest("u", table, temporary=True)
    assert connection.adbc_get_table_schema("t") == table.schema
    tables = listed(connection)
    assert list(tables) == [("warpflight", "pg_temp", "u", "LOCAL TEMPORARY"), ("warpflight", "public", "t", "TABLE")]
    for found in tables.values():
        columns = [(column["column_name"], column["xdbc_type_name"]) for column in found["table_columns"]]
        assert columns == [("id", "bigint"), ("tag", "text")]
    assert [key[2] for key in listed(connection, table_types_filter=["TABLE"])] == ["t"]
    for key, found in listed(connection, db_schema_filter="information_schema").items():
        cursor.execute(f"SELECT * FROM information_schema.{key[2]}")
        assert [c[0] for c in cursor.description] == [c["column_name"] for c in found["table_columns"]]
    assert connection.adbc_get_table_types() == ["LOCAL TEMPORARY", "SYSTEM TABLE", "TABLE"]
    assert connection.adbc_get_info()["vendor_name"] == "Warpflight"
    with pytest.raises(dbapi.Error, match="NOT_FOUND"):
        connection.adbc_get_table_schema("missing")


def test_pandas(connection):
    frame = pd.DataFrame(
        {
            "Order Id": [1, 2, 3],
            "city": ["Oslo", None, "Lima"],
            "price": [1.5, None, 3.0],
            "paid": [True, False, True],
            "at": pd.to_datetime(["2024-02-29 01:02:03.456", None, "1969-12-31 00:00:00.000"]),
        }
    )
    name = "columns"  # A table of information_schema has this name too.
    assert frame.to_sql(name, connection, index=False) == 3
    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql(name, connection, index=False)
    for mode, want in [("append", pd.concat([frame, frame])), ("replace", frame), ("delete_rows", frame)]:
        frame.to_sql(name, connection, index=False, if_exists=mode)
        pd.testing.assert_frame_equal(pd.read_sql(name, connection), want.reset_index(drop=True))
    got = pd.read_sql('SELECT "Order Id" FROM columns WHERE price > 2', connection)
    assert got.to_dict("list") == {"Order Id": [3]}


def test_pandas_appends_other_categories_and_missing_values(connection):
    for kinds, counts in [(["a", "b"], [1, 2]), (["c", "a"], [3, None]), (["b"], [None])]:
        frame = pd.DataFrame({"kind": pd.Categorical(kinds), "count": counts})
        frame.to_sql("t", connection, index=False, if_exists="append")
    got = pd.read_sql("SELECT kind, sum(count) AS n FROM t GROUP BY kind ORDER BY kind", connection)
    assert got.to_dict("list") == {"kind": ["a", "b", "c"], "n": [1, 2, 3]}


def test_polars(connection):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "id": [1, 2],
            "text": ["longer than the twelve bytes of a view", None],
            "tags": [["a"], []],
            "point": [{"x": 1.5}, None],
            "day": [dt.date(2024, 2, 29), None],
        }
    )

    def write(name, data, mode):
        return data.write_database(name, connection, engine="adbc", if_table_exists=mode)

    for mode, want in [("append", frame), ("append", pl.concat([frame, frame])), ("replace", frame)]:
        assert write("public.t", frame, mode) == 2
        assert pl.read_database("SELECT * FROM t", connection).equals(want)
    with pytest.raises(dbapi.Error, match="ALREADY_EXISTS"):
        write("t", frame, "fail")
    got = pl.read_database("SELECT id FROM t WHERE id > ?", connection, execute_options={"parameters": (1,)})
    assert got["id"].to_list() == [2]
    write("kinds", pl.DataFrame({"kind": pl.Series(["a", None, "b"], dtype=pl.Categorical)}), "fail")
    batches = pl.read_database("SELECT * FROM kinds", connection, iter_batches=True, batch_size=2)
    assert pl.concat(batches)["kind"].to_list() == ["a", None, "b"]


def test_the_example(server):
    example = [sys.executable, ROOT / "examples/python/adbc_pandas.py", f"grpc://{server.address}"]
    lines = [line.split() for line in subprocess.check_output(example, text=True, timeout=300).splitlines()]
    assert ["Lima", "2", "140.50"] in lines
    assert ["Oslo", "Norway", "140.0"] in lines
