"""Statements and parameters through the ADBC Flight SQL driver."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import samples
from adbc_client import connect, dbapi, rows
from harness import Server
from plans import Plan, call, type_of

PEOPLE = pa.table({"id": [1, 2, 3, 4], "name": ["Ada", "Bo", None, "it's; --"]})


@pytest.fixture
def cursor(server):
    server.put("people", PEOPLE)
    with connect(server) as connection, connection.cursor() as opened:
        yield opened


def test_f01_a_query_has_its_columns_from_the_start(cursor):
    assert cursor.adbc_execute_schema("SELECT 42 AS n").names == ["n"]
    assert rows(cursor, "SELECT 42 AS n") == [(42,)]
    empty = cursor.execute("SELECT * FROM people WHERE id < 0").fetch_arrow_table()
    assert (empty.num_rows, empty.schema) == (0, PEOPLE.schema)
    assert empty.schema.field("id").metadata == {b"ARROW:FLIGHT:SQL:TYPE_NAME": b"bigint"}


@pytest.mark.parametrize("fetch", [False, True])
def test_f02_a_write_runs_exactly_once(server, cursor, fetch):
    cursor.execute("CREATE TABLE t (i int)")
    for count, text, values in [(1, "(5)", ()), (2, "(5)", ()), (3, "(?)", (5,)), (4, "(?)", (5,))]:
        cursor.execute(f"INSERT INTO t VALUES {text}", values)
        assert cursor.rowcount == 1
        if fetch:
            assert cursor.fetchall() == []
        assert server.get("t")["i"].to_pylist() == [5] * count
    cursor.adbc_execute_schema("DELETE FROM t")
    cursor.adbc_prepare("DROP TABLE t")
    cursor.executemany("DELETE FROM t", None)
    assert cursor.rowcount == 4


def test_values_are_bound_in_their_own_types(cursor):
    assert cursor.adbc_prepare("SELECT 1 FROM people WHERE id = $2 AND name = $1").types == [pa.string(), pa.int64()]
    assert rows(cursor, "SELECT id FROM people WHERE name = ?", "it's; --") == [(4,)]
    assert rows(cursor, "SELECT id FROM people WHERE name = ?", None) == []
    assert rows(cursor, "SELECT id FROM people WHERE id < ?", 2.4) == [(1,), (2,)]
    assert rows(cursor, "SELECT id FROM people WHERE id = ANY(?)", [3, 1, None]) == [(1,), (3,)]
    assert rows(cursor, "SELECT id FROM people ORDER BY id DESC LIMIT ?", 1) == [(4,)]
    moment = dt.datetime(2001, 9, 9, 1, 46, 40, 123456)
    values = (-7, 2.5, "é", b"\xff", True, Decimal("-12.345"), moment, moment.date(), moment.time())
    assert rows(cursor, f"SELECT {', '.join('?' * len(values))}", *values) == [values]


def test_the_wrong_number_of_values_is_refused(cursor):
    for values in [(), (1, 2)]:
        with pytest.raises(dbapi.ProgrammingError, match=f"1 parameters, and {len(values)} values"):
            cursor.execute("SELECT id FROM people WHERE id = ?", values)


def test_a_query_runs_for_each_row_of_values(cursor):
    text = "SELECT name FROM people WHERE id >= ? ORDER BY id"
    got = cursor.execute(text, pa.table({"id": [4, None, 3]})).fetch_arrow_table()
    assert got["name"].to_pylist() == ["it's; --", None, "it's; --"]
    none = cursor.execute(text, pa.table({"id": pa.array([], pa.int64())})).fetch_arrow_table()
    assert (none.num_rows, none.column_names) == (0, ["name"])


@pytest.mark.parametrize("name", ["large_string", "binary_view", "fixed_size_binary", "list_view"])
def test_the_layout_of_values_does_not_show(cursor, name):
    values = samples.COLUMNS[name]
    got = cursor.execute("SELECT ?", pa.table({name: values})).fetch_arrow_table()
    assert got[0].to_pylist() == values.to_pylist()


def test_a_prepared_statement_follows_its_tables(server, cursor):
    text = "SELECT * FROM people LIMIT 1"
    assert rows(cursor, text) == [(1, "Ada")]
    server.put("people", pa.table({"other": [0.5]}))
    assert rows(cursor, text) == [(0.5,)]
    server.action("drop", b"people")
    with pytest.raises(dbapi.ProgrammingError, match="people"):
        cursor.execute(text)


def test_a_query_is_planned_once(server, cursor):
    before = len(server.log())
    for _ in range(3):
        assert rows(cursor, "SELECT count(*) FROM people") == [(4,)]
    assert [line["message"] for line in server.log()[before:] if line.get("planned")] == ["DoAction"]


def test_f08_moments_are_declared_in_milliseconds(server, cursor):
    cursor.execute("CREATE TABLE t (at timestamp)")
    assert cursor.adbc_prepare("INSERT INTO t VALUES (?)").types == [pa.timestamp("ms")]
    for unit, ticks in [("ms", 10**12), ("us", 10**15 + 1)]:
        cursor.executemany("INSERT INTO t VALUES (?)", pa.table({"at": pa.array([ticks], pa.timestamp(unit))}))
    assert server.get("t")["at"].cast(pa.int64()).to_pylist() == [10**15, 10**15 + 1]


def test_f09_values_may_be_dictionaries(cursor):
    cursor.execute("CREATE TABLE t (s text)")
    values = pa.table({"s": pa.DictionaryArray.from_arrays([1, None, 0], ["lo", "hi"])})
    cursor.executemany("INSERT INTO t VALUES (?)", values)
    assert rows(cursor, "SELECT s FROM t") == [("hi",), (None,), ("lo",)]
    assert cursor.execute("SELECT upper(?)", values).fetchall() == [("HI",), (None,), ("LO",)]


def test_a_large_batch_is_one_durable_write(tmp_path):
    values = pa.table({"n": np.arange(300_000), "s": np.arange(300_000).astype(str)})
    with Server(data_dir=tmp_path) as server, connect(server) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (s text, n int, fixed int)")
        cursor.executemany("INSERT INTO t (n, s, fixed) VALUES (? + 1, ?, 7)", values.to_reader(50_000))
        assert cursor.rowcount == len(values)
        cursor.executemany("DELETE FROM t WHERE n = ?", [(n,) for n in range(200_001, 300_001)] * 2)
        assert cursor.rowcount == 100_000
        cursor.executemany("INSERT INTO t SELECT 'last', max(n) + ?, 7 FROM t", [(1,), (1,)])
    with Server(data_dir=tmp_path) as server:
        got = server.get("t")
    assert got["n"].to_pylist() == list(range(1, 200_003))
    assert got["s"].to_pylist() == [*map(str, range(200_000)), "last", "last"]


def test_a_batch_sees_its_earlier_rows(server, cursor):
    text = "INSERT INTO people SELECT $1, $2 WHERE NOT EXISTS (SELECT 1 FROM public.people WHERE id = $1)"
    cursor.executemany(text, [(5, "new"), (1, "old"), (5, "again"), (6, None)])
    assert cursor.rowcount == 2
    cursor.executemany("DELETE FROM people WHERE id = (SELECT min(id) FROM people WHERE id > ?)", [(0,), (0,), (3,)])
    assert cursor.rowcount == 3
    assert server.get("people").to_pydict() == {"id": [3, 5, 6], "name": [None, "new", None]}


@pytest.mark.parametrize(
    "text",
    [
        "INSERT INTO people VALUES (6 / ?, 'x')",
        "INSERT INTO people SELECT id / ?, name FROM people",
        "DELETE FROM people WHERE id = 2 / ?",
        "DELETE FROM people WHERE id IN (SELECT max(id) / ? FROM people)",
    ],
)
def test_a_batch_that_fails_changes_nothing(server, cursor, text):
    with pytest.raises(dbapi.ProgrammingError, match="zero"):
        cursor.executemany(text, [(1,), (2,), (0,), (3,)])
    assert server.get("people") == PEOPLE
    cursor.executemany(text, pa.table({"n": pa.array([], pa.int64())}))
    assert (cursor.rowcount, server.get("people")) == (0, PEOPLE)


def test_a_table_is_created_for_one_row_of_values_only(server, cursor):
    text = "CREATE TABLE t AS SELECT id FROM people WHERE id > ?"
    with pytest.raises(dbapi.ProgrammingError, match="one row of values"):
        cursor.executemany(text, [(1,), (2,)])
    cursor.execute(text, (3,))
    assert server.get("t").to_pydict() == {"id": [4]}


def test_substrait_takes_parameters_in_the_order_of_their_anchors(server, cursor):
    def parameter(anchor):
        return {"dynamic_parameter": {"type": type_of(pa.int32()), "parameter_reference": anchor}}

    people = Plan.read("people", PEOPLE.schema)
    assert cursor.execute(bytes(people)).fetch_arrow_table() == PEOPLE
    plan = people.filter(call("gt", people["id"], parameter(9))).project(n=call("add", people["id"], parameter(4)))
    assert cursor.adbc_prepare(bytes(plan)).types == [pa.int32(), pa.int32()]
    assert rows(cursor, bytes(plan), 100, 2) == [(103,), (104,)]
    with pytest.raises(dbapi.ProgrammingError):
        rows(cursor, bytes(plan), 100, 2.5)
    with pytest.raises(pa.ArrowInvalid, match="2 parameters"):
        server.query(bytes(plan))
    message = plan.message()
    message.parameter_bindings.add(parameter_anchor=9, value={"i32": 3})
    assert rows(cursor, message.SerializeToString(), 100) == [(104,)]


def test_only_dictionary_functions_give_dictionaries(chunked):
    city = pa.array(["Oslo", None, "Lima", "Oslo", "Bern"])
    coded = city.dictionary_encode()

    def table(values):
        nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 2, 2, 3, 5, 5], values)], ["in"])
        return pa.table({"city": values, "nested": nested})

    chunked.put("t", table(coded))
    with connect(chunked) as connection, connection.cursor() as cursor:
        assert cursor.execute("SELECT * FROM t").fetch_arrow_table() == table(city)
        assert connection.adbc_get_table_schema("t") == table(city).schema
        got = cursor.execute(
            "SELECT * FROM (SELECT city FROM t) a JOIN (SELECT set_keys(city, ARRAY['Lima']) AS k FROM t) b ON city = k"
        ).fetch_arrow_table()
    assert got.to_pydict() == {"city": ["Lima"], "k": ["Lima"]}
    assert [pa.types.is_dictionary(t) for t in got.schema.types] == [False, True]


def test_a_dictionary_larger_than_a_message_arrives_as_values(server, cursor):
    text = pa.array([f"{n:01000}" for n in range(20_000)])
    server.put("t", pa.table({"s": text.dictionary_encode()}))
    assert cursor.execute("TABLE t").fetch_arrow_table() == pa.table({"s": text})
    with connect(server, {"adbc.flight.sql.client_option.with_max_msg_size": str(2**30)}) as c, c.cursor() as roomy:
        got = roomy.execute("SELECT dictionary_encode(dictionary_decode(s)) AS s FROM t").fetch_arrow_table()
    assert got["s"].chunk(0).dictionary == text


def test_a_partition_is_read_again_and_elsewhere(server, cursor):
    (partition,), _ = cursor.adbc_execute_partitions("SELECT id FROM people WHERE id > ?", (2,))
    cursor.close()
    with connect(server) as connection, connection.cursor() as other:
        for _ in range(2):
            other.adbc_read_partition(partition)
            assert other.fetchall() == [(3,), (4,)]


def test_the_low_level_interface_needs_no_prepare(server, cursor):
    manager = pytest.importorskip("adbc_driver_manager")
    with manager.AdbcStatement(cursor.connection.adbc_connection) as statement:
        statement.set_sql_query("DELETE FROM people WHERE id > 1")
        assert statement.execute_update() == 3
        statement.set_substrait_plan(bytes(Plan.read("people", PEOPLE.schema)))
        assert pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all() == PEOPLE[:1]


def test_errors_keep_their_kind_and_the_connection(server, cursor):
    for text, status in [("SELEC 1", "INVALID_ARGUMENT"), ("TABLE nobody", "NOT_FOUND"), ("BEGIN", "NOT_IMPLEMENTED")]:
        with pytest.raises(dbapi.Error, match=status):
            cursor.execute(text)
    assert rows(cursor, "SELECT 1") == [(1,)]
    with pytest.warns(Warning, match="autocommit"):
        dbapi.connect(f"grpc://{server.address}").close()
