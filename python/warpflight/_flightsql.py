"""Flight SQL's messages, with nothing but pyarrow. A message is a dictionary from field numbers to values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeAlias

import pyarrow as pa
from pyarrow import flight

from ._substrait import scalar_of

Message = Mapping[int, Any]
Options: TypeAlias = flight.FlightCallOptions | None


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def encode(message: Message) -> bytes:
    """Values are integers, text, bytes, messages, or lists of them."""
    out = b""
    for field, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(field << 3) + varint(value)
                continue
            content = encode(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
            out += varint(field << 3 | 2) + varint(len(content)) + content
    return out


def decode(data: bytes) -> dict[int, Any]:
    """Returns the last integer or bytes of each field."""
    rest = iter(data)

    def number(byte: int) -> int:
        return byte if byte < 0x80 else byte & 0x7F | number(next(rest)) << 7

    message: dict[int, Any] = {}
    for first in rest:
        tag, value = number(first), number(next(rest))
        message[tag >> 3] = bytes(islice(rest, value)) if tag & 7 == 2 else value
    return message


def pack(name: str, message: Message) -> bytes:
    return encode({1: f"type.googleapis.com/arrow.flight.protocol.sql.{name}", 2: encode(message)})


def descriptor(name: str, message: Message) -> flight.FlightDescriptor:
    return flight.FlightDescriptor.for_command(pack(name, message))


def act(client: flight.FlightClient, action: str, message: Message, options: Options = None) -> dict[int, Any]:
    results = client.do_action((action, pack(f"Action{action}Request", message)), options)
    return decode(decode(b"".join(result.body.to_pybytes() for result in results)).get(2, b""))


def put(
    client: flight.FlightClient, command: flight.FlightDescriptor, rows: pa.Table, options: Options = None
) -> dict[int, Any]:
    writer, reader = client.do_put(command, rows.schema, options)
    with writer:
        writer.write_table(rows)
        writer.done_writing()
        result = reader.read()
    return decode(result.to_pybytes() if result else b"")


@contextmanager
def statement(
    client: flight.FlightClient, text: str, parameters: Sequence[object], options: Options = None
) -> Iterator[flight.FlightDescriptor]:
    """Gives the descriptor that runs a statement. One with parameters is prepared and bound for that time."""
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
        raise TypeError(f"parameters go by position in a list or tuple, not in a {type(parameters).__name__}")
    if not parameters:
        yield descriptor("CommandStatementQuery", {1: text})
        return
    row = pa.table({str(i): [scalar_of(value)] for i, value in enumerate(parameters)})
    handle = {1: act(client, "CreatePreparedStatement", {1: text}, options)[1]}
    try:
        command = descriptor("CommandPreparedStatementQuery", handle)
        put(client, command, row, options)
        yield command
    finally:
        act(client, "ClosePreparedStatement", handle, options)
