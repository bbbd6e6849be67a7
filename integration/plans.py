"""Builds Substrait plans from the `substrait` package's messages."""

import datetime
import decimal
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
from substrait import proto

STANDARD = "extension:io.substrait:functions_"
FUNCTIONS = {
    name: urn
    for urn, names in {
        STANDARD + "comparison": "equal not_equal lt lte gt gte is_null is_not_null is_not_distinct_from coalesce",
        STANDARD + "boolean": "and or not bool_and bool_or",
        STANDARD + "arithmetic": "add subtract multiply divide modulus abs sum avg min max median std_dev "
        "row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value",
        STANDARD + "aggregate_generic": "count",
        STANDARD + "string": "like upper concat substring char_length",
        "extension:warpflight:functions": "dictionary_encode dictionary_decode set_keys add_keys remove_keys "
        "remove_unused_keys extract_list_element",
    }.items()
    for name in names.split()
}
KINDS = {
    pa.bool_(): "bool",
    pa.int8(): "i8",
    pa.int16(): "i16",
    pa.int32(): "i32",
    pa.int64(): "i64",
    pa.float32(): "fp32",
    pa.float64(): "fp64",
    pa.string(): "string",
    pa.string_view(): "string",
    pa.date32(): "date",
}

Message = dict[str, Any]


def type_of(arrow: pa.DataType) -> Message:
    nullable = {"nullability": proto.Type.NULLABILITY_NULLABLE}
    if pa.types.is_decimal(arrow):
        return {"decimal": {"precision": arrow.precision, "scale": arrow.scale, **nullable}}
    return {KINDS[arrow]: nullable}


def field(position: int, steps_out: int = 0) -> Message:
    root = {"outer_reference": {"steps_out": steps_out}} if steps_out else {"root_reference": {}}
    return {"selection": {"direct_reference": {"struct_field": {"field": position}}, **root}}


def _literal(scalar: pa.Scalar) -> Message:
    value, arrow = scalar.as_py(), scalar.type
    if value is None:
        return {"null": type_of(arrow)}
    if pa.types.is_list(arrow):
        if not value:
            return {"empty_list": {"type": type_of(arrow.value_type)}}
        return {"list": {"values": [_literal(item) for item in scalar.values]}}
    if isinstance(value, decimal.Decimal):
        units = int(value.scaleb(arrow.scale)).to_bytes(16, "little", signed=True)
        return {"decimal": {"value": units, "precision": arrow.precision, "scale": arrow.scale}}
    if isinstance(value, datetime.date):
        return {"date": scalar.value}
    return {"boolean" if isinstance(value, bool) else KINDS[arrow]: value}


def literal(value: object, arrow: pa.DataType | None = None) -> Message:
    return {"literal": _literal(pa.scalar(value, arrow))}


def keys(values: pa.Array) -> Message:
    """Returns the list literal that the key functions take."""
    return {"literal": _literal(pa.ListArray.from_arrays([0, len(values)], values)[0])}


def invocation(function: str, *arguments: Message) -> Message:
    """Returns what scalar, aggregate and window calls have in common."""
    return {
        "function_reference": list(FUNCTIONS).index(function) + 1,
        "arguments": [{"value": argument} for argument in arguments],
    }


def call(function: str, *arguments: Message) -> Message:
    return {"scalar_function": invocation(function, *arguments)}


def measure(function: str, *arguments: Message, distinct: bool = False, where: Message | None = None) -> Message:
    how = f"AGGREGATION_INVOCATION_{'DISTINCT' if distinct else 'ALL'}"
    return {"measure": {**invocation(function, *arguments), "invocation": how}, "filter": where}


def sort_key(value: Message, direction: str = "ASC_NULLS_LAST") -> Message:
    return {"expr": value, "direction": f"SORT_DIRECTION_{direction}"}


def is_in(needle: Message, haystack: "Plan") -> Message:
    return {"subquery": {"in_predicate": {"needles": [needle], "haystack": haystack.rel}}}


def nested_names(arrow: pa.DataType) -> list[str]:
    """Returns the names of the struct fields inside a type, depth first."""
    if pa.types.is_map(arrow):
        return nested_names(arrow.key_type) + nested_names(arrow.item_type)
    names = []
    for i in range(arrow.num_fields):
        child = arrow.field(i)
        names += [child.name] * pa.types.is_struct(arrow) + nested_names(child.type)
    return names


@dataclass(frozen=True)
class Plan:
    """A relation and the names of its output."""

    rel: Message
    names: list[str]

    @classmethod
    def read(cls, table: str, schema: pa.Schema) -> Self:
        """Reads a table, and declares its schema if Substrait has the types."""
        names = [name for column in schema for name in (column.name, *nested_names(column.type))]
        read: Message = {"named_table": {"names": [table]}}
        if all(t in KINDS or pa.types.is_decimal(t) for t in schema.types):
            read["base_schema"] = {"names": names, "struct": {"types": [type_of(t) for t in schema.types]}}
        return cls({"read": read}, names)

    def __getitem__(self, name: str) -> Message:
        """Refers to a column of a relation without structs."""
        return field(self.names.index(name))

    def named(self, *names: str) -> Self:
        return replace(self, names=list(names))

    def filter(self, condition: Message) -> Self:
        return replace(self, rel={"filter": {"input": self.rel, "condition": condition}})

    def project(self, width: int | None = None, /, **outputs: Message) -> Self:
        """Returns only the outputs. An input with structs needs its number of columns."""
        first = len(self.names) if width is None else width
        emit = {"output_mapping": range(first, first + len(outputs))}
        project = {"common": {"emit": emit}, "input": self.rel, "expressions": list(outputs.values())}
        return replace(self, rel={"project": project}, names=list(outputs))

    def emit(self, *positions: int) -> Self:
        ((kind, rel),) = self.rel.items()
        return replace(self, rel={kind: {**rel, "common": {"emit": {"output_mapping": positions}}}})

    def fetch(self, offset: int, count: int) -> Self:
        bounds = {"offset_expr": literal(offset), "count_expr": literal(count)}
        return replace(self, rel={"fetch": {"input": self.rel, **bounds}})

    def group(self, *names: str, sets: Sequence[Sequence[int]] = (), **measures: Message) -> Self:
        """Groups by the names, or by each of `sets` of their positions."""
        aggregate = {
            "input": self.rel,
            "grouping_expressions": [self[name] for name in names],
            "groupings": [{"expression_references": keys} for keys in sets or [range(len(names))]],
            "measures": list(measures.values()),
        }
        return replace(self, rel={"aggregate": aggregate}, names=[*names, *measures])

    def sort(self, *keys: Message) -> Self:
        return replace(self, rel={"sort": {"input": self.rel, "sorts": keys}})

    def join(self, right: "Plan", condition: Message, kind: str = "INNER") -> Self:
        """Names the columns of both sides, which is wrong for the kinds that return one."""
        join = {"left": self.rel, "right": right.rel, "expression": condition, "type": f"JOIN_TYPE_{kind}"}
        return replace(self, rel={"join": join}, names=[*self.names, *right.names])

    def operator(self, name: str, keys: list[int] | None = None, **options: object) -> Self:
        """Applies one of the table operators of warpflight.proto."""
        if keys is not None:
            options["keys"] = {"columns": keys}
        detail = {"type_url": f"type.googleapis.com/warpflight.{name}", "value": json.dumps(options).encode()}
        return replace(self, rel={"extension_single": {"input": self.rel, "detail": detail}})

    def message(self) -> proto.Plan:
        urns = list(dict.fromkeys(FUNCTIONS.values()))
        plan: Message = {
            "version": {"minor_number": 85, "producer": "warpflight-tests"},
            "extension_urns": [{"extension_urn_anchor": i + 1, "urn": urn} for i, urn in enumerate(urns)],
            "extensions": [
                {
                    "extension_function": {
                        "extension_urn_reference": urns.index(urn) + 1,
                        "function_anchor": i + 1,
                        "name": name,
                    }
                }
                for i, (name, urn) in enumerate(FUNCTIONS.items())
            ],
            "relations": [{"root": {"input": self.rel, "names": self.names}}],
        }
        return proto.Plan(**plan)

    def __bytes__(self) -> bytes:
        return bytes(self.message().SerializeToString())


def insert(table: str, rows: Plan) -> bytes:
    write = {"named_table": {"names": [table]}, "op": "WRITE_OP_INSERT", "input": rows.rel}
    return bytes(Plan({"write": write}, ["count"]))
