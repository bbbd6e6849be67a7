"""What docs/limits.md says is refused, is, and the server goes on."""

import pyarrow as pa
import pytest
from harness import command

READ = '{"read": {"namedTable": {"names": ["t"]}}}'


def plan(relation):
    return f'{{"relations": [{{"root": {{"input": {relation}, "names": ["n"]}}}}]}}'.encode()


def nested(depth):
    kind = pa.int8()
    for _ in range(depth):
        kind = pa.struct([("x", kind)])
    return pa.schema([("x", kind)])


STATEMENTS = {
    "bytes": (lambda: "SELECT 1" + " " * (16 << 20), r"more than \d+ bytes"),
    "depth": (lambda: "SELECT " + "(" * 4001 + "1" + ")" * 4001, "4000"),
    "parameters": (lambda: "SELECT $65537", "65536"),
    "columns": (lambda: "SELECT * FROM " + "(SELECT *, * FROM " * 21 + "t" + ") t" * 21, "columns"),
    "subqueries": (lambda: "SELECT 1" + ", (SELECT n FROM t)" * 1025, "1024"),
    "grouping sets": (lambda: "SELECT 1 FROM t GROUP BY CUBE (n" + ", n" * 12 + ")", "4096"),
    "expression depth": (lambda: "SELECT n" + " + n" * 1001 + " FROM t", "1000"),
}
PLANS = {
    "bytes": (lambda: plan(READ) + b" " * (64 << 20), "67108864"),
    "depth": (lambda: plan('{"fetch": {"input": ' * 2001 + READ + "}}" * 2001), "depth|deep|nest"),
    "relations": (
        lambda: plan('{"set": {"op": "SET_OP_UNION_ALL", "inputs": [' + ",".join([READ] * 16385) + "]}}"),
        "16384",
    ),
}
SCHEMAS = {
    "fields": (lambda: pa.schema([(str(i), pa.int8()) for i in range(100_001)]), "100000"),
    "depth": (lambda: nested(66), "64"),
    "bytes": (lambda: pa.schema([("n", pa.int8())], {"k": "v" * (65 << 20)}), "64|67108864"),
}


@pytest.fixture
def served(server):
    server.put("t", pa.table({"n": [1]}))
    yield server
    assert server.tables() == ["t"]


@pytest.mark.parametrize("limit", STATEMENTS)
def test_a_statement(served, limit):
    make, message = STATEMENTS[limit]
    with pytest.raises(pa.ArrowException, match=message):
        served.sql(make())


@pytest.mark.parametrize("limit", PLANS)
def test_a_plan(served, limit):
    make, message = PLANS[limit]
    with pytest.raises(pa.ArrowException, match=message):
        served.client.get_flight_info(command(make()))


@pytest.mark.parametrize("limit", SCHEMAS)
def test_a_schema(served, limit):
    make, message = SCHEMAS[limit]
    with pytest.raises(pa.ArrowException, match=message):
        served.start_put("u", make()).close()
