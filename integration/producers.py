"""Plans SQL with DataFusion and Isthmus, and answers it with DuckDB."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import datafusion
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from cases import Case
from datafusion.substrait import Serde
from harness import ROOT

JARS = ROOT / ".tools" / "isthmus"
SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.string_view(): "VARCHAR",
    pa.date32(): "DATE",
    pa.timestamp("us"): "TIMESTAMP(6)",
}

Schemas = Mapping[str, pa.Schema]
# Each query's plan, or the producer's reason for giving none.
Plans = dict[str, bytes | str]


def plan_with_datafusion(schemas: Schemas, queries: Mapping[str, str]) -> Plans:
    context = datafusion.SessionContext()
    for name, schema in schemas.items():
        context.register_record_batches(
            name, [[pa.record_batch([pa.nulls(0, t) for t in schema.types], schema=schema)]]
        )
    plans: Plans = {}
    for name, sql in queries.items():
        try:
            plans[name] = Serde.serialize_bytes(sql, context)
        except Exception as refusal:  # DataFusion raises nothing narrower.
            plans[name] = str(refusal)
    return plans


def _declare(column: pa.Field) -> str:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    name = f"DECIMAL({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else SQL_TYPES[kind]
    return f"{column.name} {name}{'' if column.nullable else ' NOT NULL'}"


def plan_with_isthmus(schemas: Schemas, queries: Mapping[str, str]) -> Plans:
    tables = ";".join(f"CREATE TABLE {name} ({', '.join(map(_declare, s))})" for name, s in schemas.items())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, sql in queries.items():
            (folder / name).write_text(sql)
        java = ["java", "-XX:TieredStopAtLevel=1", "-Dslf4j.internal.verbosity=ERROR", "-cp", f"{JARS}{os.sep}*"]
        subprocess.run([*java, ROOT / "integration/isthmus/Planner.java", tables, *queries], cwd=folder, check=True)
        plans: Plans = {path.stem: path.read_bytes() for path in folder.glob("*.plan")}
        return plans | {path.stem: path.read_text() for path in folder.glob("*.error")}


PRODUCERS = {"datafusion": plan_with_datafusion, "isthmus": plan_with_isthmus}


def oracle(tables: Mapping[str, pa.Table]) -> duckdb.DuckDBPyConnection:
    """Returns a DuckDB that holds copies: over registered Arrow tables it has lost rows."""
    connection = duckdb.connect()
    connection.execute("SET integer_division = true")
    for name, table in tables.items():
        connection.from_arrow(table).create(name)
    return connection


def answer(connection: duckdb.DuckDBPyConnection, sql: str) -> pa.Table:
    return pa.table(connection.sql(sql))


def _ordered_by(sql: str, columns: list[str]) -> list[int]:
    """Returns the positions of the result's columns that the outermost ORDER BY names."""
    clause = re.search(r"ORDER BY\s([^()]*?)(\sLIMIT\s[^()]*)?$", sql)
    terms = [term.split()[0] for term in clause[1].split(",")] if clause else []
    return [int(term) - 1 if term.isdigit() else columns.index(term) for term in terms]


def planned(
    data: Path, queries: Mapping[str, str], producers: Iterable[str] = PRODUCERS
) -> tuple[list[Case], dict[str, str]]:
    """Returns a case for each producer's plan of each query over a folder of Parquet files, and their refusals."""
    connection, schemas = oracle({}), {}
    for file in data.glob("*.parquet"):
        connection.read_parquet(str(file)).create_view(file.stem)
        schemas[file.stem] = pq.read_schema(file)
    answers = {name: answer(connection, sql) for name, sql in queries.items()}
    cases, refusals = [], {}
    for producer in producers:
        for name, plan in sorted(PRODUCERS[producer](schemas, queries).items()):
            if isinstance(plan, str):
                refusals[f"{producer}-{name}"] = plan
            else:
                order = _ordered_by(queries[name], answers[name].column_names)
                cases.append(Case(f"{producer}-{name}", queries[name], plan, answers[name], order))
    return cases, refusals
