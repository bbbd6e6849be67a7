"""Starts a Warpflight server, uploads a table with pyarrow, and queries it with SQL and with Substrait plans."""

import argparse
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import flight
from substrait import proto

BINARY = os.environ.get("WARPFLIGHT_BIN", Path(__file__).resolve().parents[2] / "bin" / "warpflight")

ORDERS = pa.table(
    {
        "id": [1, 2, 3, 4, 5, 6, 7],
        "city": ["Oslo", "Lima", "Lima", "Kyoto", "Oslo", "Lima", None],
        "price": [Decimal(p) for p in ("20.00", "35.50", "105.00", "64.25", "140.00", "250.00", "99.99")],
    }
)
ID, CITY, PRICE = range(3)

SQL = "SELECT city, count(*) AS orders, sum(price) AS total FROM orders GROUP BY city ORDER BY total DESC"

# A plan declares the functions that it calls, and refers to each by its anchor.
FUNCTIONS = {
    "gt": "extension:io.substrait:functions_comparison",
    "multiply": "extension:io.substrait:functions_arithmetic_decimal",
    "dictionary_encode": "extension:warpflight:functions",
}
ANCHORS = {name: anchor for anchor, name in enumerate(FUNCTIONS, start=1)}

# The substrait package's messages take nested dicts.
Message = dict[str, Any]


def column(position: int) -> Message:
    return {"selection": {"direct_reference": {"struct_field": {"field": position}}, "root_reference": {}}}


def money(amount: str) -> Message:
    cents = int(Decimal(amount) * 100).to_bytes(16, "little", signed=True)
    return {"literal": {"decimal": {"value": cents, "precision": 9, "scale": 2}}}


def call(function: str, *arguments: Message) -> Message:
    return {
        "scalar_function": {"function_reference": ANCHORS[function], "arguments": [{"value": a} for a in arguments]}
    }


def read(table: str) -> Message:
    return {"read": {"named_table": {"names": [table]}}}


def where(rows: Message, condition: Message) -> Message:
    return {"filter": {"input": rows, "condition": condition}}


def operator(rows: Message, name: str, **options: object) -> Message:
    """Applies one of Warpflight's table operators. Its options may be JSON, so they need no generated code."""
    detail = {"type_url": f"type.googleapis.com/warpflight.{name}", "value": json.dumps(options).encode()}
    return {"extension_single": {"input": rows, "detail": detail}}


def select(rows: Message, **outputs: Message) -> bytes:
    """Returns the plan that computes the outputs from rows of ORDERS."""
    # A projection appends its expressions to its input's columns, and the emit picks them out.
    emit = {"output_mapping": [ORDERS.num_columns + i for i in range(len(outputs))]}
    project = {"common": {"emit": emit}, "input": rows, "expressions": outputs.values()}
    plan: Message = {
        "extension_urns": [{"extension_urn_anchor": ANCHORS[name], "urn": urn} for name, urn in FUNCTIONS.items()],
        "extensions": [
            {"extension_function": {"extension_urn_reference": anchor, "function_anchor": anchor, "name": name}}
            for name, anchor in ANCHORS.items()
        ],
        "relations": [{"root": {"input": {"project": project}, "names": outputs.keys()}}],
    }
    return bytes(proto.Plan(**plan).SerializeToString())


def upload(client: flight.FlightClient, name: str, table: pa.Table) -> None:
    writer, _ = client.do_put(flight.FlightDescriptor.for_path(name), table.schema)
    writer.write_table(table, max_chunksize=1 << 16)
    writer.close()  # The table is stored, or an error raised, here.


def query(client: flight.FlightClient, plan: bytes) -> pa.Table:
    info = client.get_flight_info(flight.FlightDescriptor.for_command(plan))
    return client.do_get(info.endpoints[0].ticket).read_all()


def action(client: flight.FlightClient, name: str, body: bytes = b"") -> str:
    (result,) = client.do_action((name, body))
    return str(result.body.to_pybytes().decode())


def show(title: str, table: pa.Table) -> None:
    print(f"\n{title}")
    for row in [table.column_names, *(row.values() for row in table.to_pylist())]:
        print("".join(f"{'null' if value is None else value!s:>10}" for value in row))


@contextmanager
def server(device: str) -> Iterator[str]:
    """Runs a server on a free port, and yields its address."""
    command = [BINARY, "serve", "--in-memory", "--listen", "127.0.0.1:0", "--device", device]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr or sys.exit("the server has no log")
        try:
            first = log.readline()
            if '"listening"' not in first:
                sys.exit(first + log.read())
            threading.Thread(target=log.read, daemon=True).start()  # A full pipe would stall the server.
            yield json.loads(first)["address"]
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
    with server(parser.parse_args().device) as address, flight.connect(f"grpc://{address}") as client:
        info = json.loads(action(client, "info"))
        print(f"Warpflight at {address}, on {info['device']} ({info['device_name']})")

        upload(client, "orders", ORDERS)
        show("The table orders:", ORDERS)

        print(f'\nSQL, from the command line:\n$ warpflight sql --addr {address} "{SQL}"', flush=True)
        subprocess.run([BINARY, "sql", "--addr", address, SQL], check=True)

        large = where(read("orders"), call("gt", column(PRICE), money("100")))
        first = operator(large, "DistinctRows", keys={"columns": [CITY]}, keep="KEEP_FIRST", stable=True)
        plan = select(first, city=column(CITY), id=column(ID), with_tax=call("multiply", column(PRICE), money("1.25")))
        show("A Substrait plan for each city's first order above 100, with 25% tax:", query(client, plan))
        print(f"\nHow that ran:\n{action(client, 'analyze', plan).rstrip()}")

        encoded = query(client, select(read("orders"), city=call("dictionary_encode", column(CITY))))
        cities = encoded["city"].combine_chunks()
        print(f"\nThe cities as a dictionary:\n  keys: {', '.join(cities.dictionary.to_pylist())}")
        print(f"  indices: {cities.indices.to_pylist()}")


if __name__ == "__main__":
    main()
