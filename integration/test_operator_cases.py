"""The specification's operator cases, as plans."""

import json
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from harness import ROOT
from plans import Plan, call, field, keys, literal, nested_names
from samples import with_junk

TABLE_OPERATORS = {
    "drop_nulls": "DropNulls",
    "drop_nans": "DropNans",
    "unique": "UniqueRows",
    "distinct": "DistinctRows",
    "stable_distinct": "DistinctRows",
    "match_dictionaries": "MatchDictionaries",
    "distinct_indices": "DistinctIndices",
    "unique_count": "UniqueCount",
    "distinct_count": "DistinctCount",
}
FUNCTIONS = {"encode": "dictionary_encode", "decode": "dictionary_decode"}


def length(column):
    return len(column.get("values", column.get("indices")))


def is_one_table(case):
    """Arrow cannot carry columns of different lengths. Dictionaries to be matched are padded with nulls."""
    return case["op"] == "match_dictionaries" or len({length(c) for c in case["input"].values()}) == 1


CASES = [c for c in json.loads((ROOT / "gpu/testdata/operator-cases.json").read_text()) if is_one_table(c)]


def parse_type(text):
    name, _, inner = text.removesuffix(">").partition("<")
    if name == "list":
        return pa.list_(parse_type(inner))
    if name == "dictionary":
        return pa.dictionary(pa.int32(), parse_type(inner))
    if name == "struct":
        return pa.struct([(n, parse_type(t)) for n, t in (part.split(":") for part in inner.split(","))])
    if match := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return pa.decimal128(int(match[1]), int(match[2]))
    return pa.type_for_alias(name)


def parse_value(value, kind):
    if value is None:
        return None
    if pa.types.is_list(kind):
        return [parse_value(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {child.name: parse_value(value[child.name], child.type) for child in kind}
    if pa.types.is_floating(kind):
        return float(value)
    return Decimal(value) if pa.types.is_decimal(kind) else value


def parse_column(column, rows=0):
    kind = parse_type(column["type"])
    if pa.types.is_dictionary(kind):
        indices = column["indices"] + [None] * (rows - length(column))
        values = pa.array([parse_value(key, kind.value_type) for key in column["keys"]], kind.value_type)
        return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), values)
    return pa.array([parse_value(value, kind) for value in column["values"]], kind)


def parse_table(columns):
    rows = max(map(length, columns.values()), default=0)
    return pa.table({name: parse_column(column, rows) for name, column in columns.items()})


def make_plan(case, schema):
    op, args, read = case["op"], dict(case["args"]), Plan.read("t", schema)

    def position(name):
        return schema.names.index(name) if name in schema.names else len(schema)

    if op == "apply_boolean_mask":
        mask = position(args["mask"])
        names = Plan.read("t", schema.remove(mask)).names
        return read.filter(field(mask)).emit(*(i for i in range(len(schema)) if i != mask)).named(*names)
    if op in TABLE_OPERATORS:
        name = TABLE_OPERATORS[op]
        if "column" in args:
            name, args["column"] = name + "Column", position(args["column"])
        if "keys" in args:
            args["keys"] = [position(key) for key in args["keys"]]
        if "keep" in args:
            args["keep"] = "KEEP_" + args["keep"].upper()
        if op == "stable_distinct":
            args["stable"] = True
        plan = read.operator(name, **args)
        return plan.named("result") if op.endswith(("_count", "_indices")) else plan
    arguments = [field(position(args["column"]))]
    if "new_keys" in args:
        arguments.append(keys(parse_column(args["new_keys"])))
    if "index" in args:
        arguments.append(literal(args["index"], pa.int32()))
    if "indices" in args:
        arguments.append(field(position(args["indices"])))
    plan = read.project(len(schema), result=call(FUNCTIONS.get(op, op), *arguments))
    return plan.named("result", *nested_names(schema.field(args["column"]).type))


def expected_table(case):
    expect = case["expect"]
    if isinstance(expect, int):
        return pa.table({"result": [expect]})
    if case["op"] == "distinct_indices":
        return pa.table({"result": parse_column(expect).cast(pa.int64())})
    return parse_table({"result": expect} if isinstance(expect.get("type"), str) else expect)


def rows_of(table, *, ordered):
    """Printing tells the zeros apart and makes all NaNs alike, as the cases ask."""
    rows = [repr(row) for row in table.to_pylist()]
    return rows if ordered else sorted(rows)


@pytest.mark.parametrize("layout", ["compact", "junk"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(chunked, case, layout):
    table = parse_table(case["input"])
    if layout == "junk":
        table = pa.table({name: with_junk(table[name].chunk(0)) for name in table.column_names})
    with chunked.start_put("t", table.schema) as writer:
        writer.write_batch(pa.record_batch([column.chunk(0) for column in table.columns], schema=table.schema))
    plan = bytes(make_plan(case, table.schema))
    if "error" in case:
        with pytest.raises(pa.ArrowInvalid, match=case["error"].replace("_", " ")):
            chunked.query(plan)
        return
    got, want = chunked.query(plan), expected_table(case)
    assert (got.column_names, got.schema.types) == (want.column_names, want.schema.types)
    assert rows_of(got, ordered=case["ordered"]) == rows_of(want, ordered=case["ordered"])
    for column, wanted in zip(got.columns, want.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            for chunk in column.chunks:
                assert repr(chunk.dictionary.to_pylist()) == repr(wanted.chunk(0).dictionary.to_pylist())
