"""--load serves a file as pyarrow reads it, or does not start."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from harness import SERVE, Server, run
from samples import COLUMNS

SMALL = pa.table({"id": [1, 2, 3], "tag": ["a", None, "c"]})
EVERY_TYPE = pa.concat_tables([pa.table(COLUMNS)] * 3)
# pyarrow cannot read back null fixed-size lists, nor nested dictionaries from several row groups.
PARQUET_TYPES = EVERY_TYPE.drop_columns(["fixed_size_list", "list_of_dictionary"])


def assert_same_values(got, want, name):
    assert got.column_names == want.column_names, name
    for column in want.column_names:
        assert got.schema.field(column) == want.schema.field(column), (name, column)
        if pa.types.is_dictionary(want[column].type):
            assert got[column].to_pylist() == want[column].to_pylist(), (name, column)
        else:
            assert got[column].equals(want[column]), (name, column)


def assert_served_as_pyarrow_reads(folder):
    files = sorted(folder.iterdir())
    with Server("--load", folder) as server:
        assert server.tables() == sorted(file.stem for file in files)
        for file in files:
            assert_same_values(server.get(file.stem), pq.ParquetFile(file).read(), file.name)


def assert_refused(target, *phrases):
    result = run(*SERVE, "--load", target)
    assert result.returncode == 1, result.stderr
    for phrase in phrases:
        assert str(phrase) in result.stderr


def long_table(rows=300_000):
    random = np.random.default_rng(7)
    nulls = random.random(rows) < 0.2
    offsets = np.concatenate([[0], np.cumsum(random.integers(0, 4, rows))]).astype("i4")
    return pa.table(
        {
            "int": pa.array(random.integers(-(2**40), 2**40, rows), mask=nulls),
            "float": pa.array(random.random(rows), mask=nulls),
            "text": pa.array(random.integers(0, 50_000, rows), mask=nulls).cast(pa.string()),
            "flag": pa.array(random.random(rows) < 0.5, mask=nulls),
            "list": pa.ListArray.from_arrays(offsets, pa.array(np.arange(offsets[-1])).cast(pa.string())),
        }
    )


def test_parquet_from_pyarrow(tmp_path):
    variants = {
        "default": {},
        "no_arrow_schema": {"store_schema": False},
        "row_groups": {"row_group_size": 4},
        "plain": {"use_dictionary": False},
        "version_1": {"version": "1.0", "allow_truncated_timestamps": True, "coerce_timestamps": "us"},
        "version_2_pages": {"data_page_version": "2.0", "row_group_size": 1},
        "spark": {"flavor": "spark", "use_deprecated_int96_timestamps": True},
        "old_lists": {"use_compliant_nested_type": False},
        "integer_decimals": {"store_decimal_as_integer": True},
        "indexed": {"write_page_index": True, "write_page_checksum": True},
        **{codec: {"compression": codec} for codec in ("none", "gzip", "brotli", "zstd", "lz4")},
    }
    for name, options in variants.items():
        pq.write_table(PARQUET_TYPES, tmp_path / f"{name}.parquet", **options)
    pq.write_table(PARQUET_TYPES.slice(0, 0), tmp_path / "empty.parquet")
    pq.write_table(EVERY_TYPE.select(["list_of_dictionary"]), tmp_path / "nested_dictionary.parquet")
    assert_served_as_pyarrow_reads(tmp_path)


def test_parquet_keeps_what_arrow_wrote(tmp_path):
    table = EVERY_TYPE.select(["fixed_size_list", "dictionary_ordered"]).replace_schema_metadata({"origin": "here"})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=5)
    with Server("--load", tmp_path / "t.parquet") as server:
        got = server.get("t")
    assert got.to_pydict() == table.to_pydict()
    assert got.schema.metadata == {b"origin": b"here"}
    assert got["dictionary_ordered"].type.ordered
    assert got["dictionary_ordered"].chunk(0).dictionary.to_pylist() == ["low", "mid", "high", "unused"]


def test_parquet_encodings_over_many_pages(tmp_path):
    table = long_table()
    encodings = {
        "delta": {"int": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY", "flag": "RLE"},
        "split": {"int": "BYTE_STREAM_SPLIT", "float": "BYTE_STREAM_SPLIT", "text": "DELTA_LENGTH_BYTE_ARRAY"},
    }
    for name, encoding in encodings.items():
        pq.write_table(table, tmp_path / f"{name}.parquet", use_dictionary=False, column_encoding=encoding)
    pq.write_table(table, tmp_path / "fallback.parquet", dictionary_pagesize_limit=4096, data_page_version="2.0")
    assert_served_as_pyarrow_reads(tmp_path)


def test_row_groups_read_side_by_side_keep_their_order(tmp_path):
    table = long_table(700_000)
    cents = pa.array(np.arange(-350_000, 350_000) * 1001).cast(pa.decimal128(21, 2))
    table = table.append_column("price", cents.cast(pa.decimal128(15, 2))).append_column("wide", cents)
    table = table.append_column("view", table["text"].cast(pa.string_view()))
    pq.write_table(table, tmp_path / "many.parquet", row_group_size=30_000, store_decimal_as_integer=True)
    pq.write_table(table, tmp_path / "one.parquet")
    assert_served_as_pyarrow_reads(tmp_path)


def test_a_bad_value_is_blamed_on_its_own_file(tmp_path):
    (tmp_path / "t").mkdir()
    for number in range(8):
        text = pa.array([b"\xff" if number == 2 else b"a"]).view(pa.string())
        pq.write_table(pa.table({"s": text}), tmp_path / "t" / f"{number}.parquet")
    assert_refused(tmp_path, f"load {tmp_path / 't' / '2.parquet'}: column", "UTF-8")


def test_parquet_from_duckdb(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    query = """
        SELECT i, i::TINYINT t, i::UBIGINT u, (i / 7)::FLOAT f, i / 3 d, i % 2 = 0 b, nullif(i % 5, 0)::VARCHAR s,
            (i - 50.5)::DECIMAL(4, 1) d4, (i - 50.5)::DECIMAL(15, 2) d15, (i - 50.5)::DECIMAL(38, 9) d38,
            DATE '2020-01-01' + i::INT AS day, to_timestamp(i) tz, make_timestamp(i) ts, TIME '01:02:03' AS time,
            [i, NULL] l, {'a': i, 'b': [{'c': i::VARCHAR}]} st, MAP {'k': i} m, uuid() id, 'x'::BLOB bytes,
            'lo'::ENUM('lo', 'hi') e, '{}'::JSON j, [1, 2]::INT[2] pair
        FROM range(100) r(i)"""
    for version in ("V1", "V2"):
        duckdb.execute(f"COPY ({query}) TO '{tmp_path / version}.parquet' (PARQUET_VERSION {version})")
    assert_served_as_pyarrow_reads(tmp_path)


def test_duckdb_deltas_that_need_33_bits(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    query = "SELECT (hash(i) >> 32)::UINTEGER u, nullif(u::BIGINT - 2147483648, 0)::INT s FROM range(5000) r(i)"
    duckdb.execute(f"COPY ({query}) TO '{tmp_path}/t.parquet' (PARQUET_VERSION V2)")
    with Server("--load", tmp_path) as server:
        assert server.get("t") == pa.table(duckdb.sql(query))


def test_parquet_from_spark():
    """Spark wrote it with writeLegacyFormat, the lz4 codec and version 2 pages. One page has several LZ4 blocks."""
    folder = Path(__file__).parent / "testdata" / "spark"
    with Server("--load", folder) as server:
        assert server.tables() == ["spark"]
        got = server.get("spark")
    assert got["long"].to_pylist() == ["a" * 600_000] + ["a"] * 11  # pyarrow cannot read this column.
    assert_same_values(got.drop_columns("long"), pq.read_table(folder, columns=got.column_names[:-1]), "spark")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_deltas_of_fixed_size_values(tmp_path, version):
    source = long_table(5000)
    for encoding, values in {
        "DELTA_BINARY_PACKED": source["int"].cast(pa.int32(), safe=False),
        "DELTA_BYTE_ARRAY": source["int"].cast(pa.decimal128(25, 2)),
    }.items():
        column = pa.concat_arrays([*values.chunks, pa.nulls(3000, values.type), values.chunk(0).slice(0, 1)])
        offsets = np.arange(len(column) + 1, dtype="i4") // 3 * 3
        table = pa.table({"flat": column, "list": pa.ListArray.from_arrays(offsets, column)})
        options = {"column_encoding": encoding, "data_page_version": version, "max_rows_per_page": 1000}
        pq.write_table(table, tmp_path / f"{encoding}.parquet", use_dictionary=False, **options)
    assert_served_as_pyarrow_reads(tmp_path)


def test_a_very_large_page(tmp_path):
    pq.write_table(pa.table({"blob": [b"x" * (65 << 20)]}), tmp_path / "t.parquet", compression="none")
    assert_served_as_pyarrow_reads(tmp_path)


def test_files_whose_writer_chose_types_by_their_values(tmp_path):
    def file_of(keys, index, nullable, text, element):
        lists = pa.list_(pa.field(element, pa.int8(), nullable))
        fields = [
            ("c", pa.dictionary(index, pa.string())),
            pa.field("n", pa.int8(), nullable),
            ("s", text),
            ("l", lists),
        ]
        number = None if nullable else 1
        columns = [[str(key) for key in range(keys)], [number] * keys, ["s"] * keys, [[number]] * keys]
        return pa.table(columns, schema=pa.schema(fields))

    untyped = pa.table({name: pa.nulls(2) for name in EVERY_TYPE.column_names})
    tables = {
        "loose": [file_of(3, pa.int8(), False, pa.string(), "item"), file_of(300, pa.int16(), True, "large_utf8", "e")],
        "untyped": [untyped, EVERY_TYPE, untyped],
    }
    for name, files in tables.items():
        (tmp_path / name).mkdir()
        for number, table in enumerate(files):
            with pa.ipc.new_file(tmp_path / name / f"{number}.arrow", table.schema) as writer:
                writer.write_table(table)
    with Server("--load", tmp_path) as server:
        for name, files in tables.items():
            assert server.get(name).to_pylist() == [row for table in files for row in table.to_pylist()]
        assert server.get("untyped").schema == EVERY_TYPE.schema


def test_parquet_field_ids(tmp_path):
    schema = pa.schema([pa.field("id", pa.int8(), metadata={"PARQUET:field_id": "7"})])
    pq.write_table(schema.empty_table(), tmp_path / "t.parquet", store_schema=False)
    with Server("--load", tmp_path) as server:
        assert server.get("t").schema.equals(schema, check_metadata=True)


def test_files_from_polars(tmp_path):
    pl = pytest.importorskip("polars")
    frame = pl.from_arrow(long_table(1000)).with_columns(
        category=pl.col("text").cast(pl.Categorical),
        enum=pl.lit("hi", pl.Enum(["lo", "hi"])),
        point=pl.struct("int", "list"),
        took=pl.col("int").cast(pl.Duration("us")),
        when=pl.col("int").cast(pl.Datetime("ms", "Asia/Tokyo")),
        price=pl.lit(Decimal("-1.25")),
    )
    frame.write_ipc(tmp_path / "file.arrow", compression="zstd")
    frame.write_ipc_stream(tmp_path / "stream.arrows", compression="lz4")
    frame.write_parquet(tmp_path / "whole.parquet")
    frame.write_parquet(tmp_path / "parts", partition_by="flag")
    with Server("--load", tmp_path) as server:
        for name in ("file", "stream", "whole"):
            assert server.get(name).to_pylist() == frame.to_dicts()
        assert server.get("whole").schema == pq.read_schema(tmp_path / "whole.parquet")
        parts = server.get("parts")
        assert (parts.column_names, parts.num_rows) == (frame.columns, frame.height)


def test_arrow_files_and_streams(tmp_path):
    for codec in (None, "lz4", "zstd"):
        for new in (pa.ipc.new_file, pa.ipc.new_stream):
            options = pa.ipc.IpcWriteOptions(compression=codec)
            with new(tmp_path / f"{new.__name__}_{codec}.arrow", EVERY_TYPE.schema, options=options) as writer:
                writer.write_table(EVERY_TYPE)
    with Server("--load", tmp_path, "--chunk-rows=5") as server:
        assert [server.get(name) for name in server.tables()] == [EVERY_TYPE] * 6


def test_folders_and_read_only_tables(tmp_path):
    first, second = tmp_path / "a, b", tmp_path / "other.parquet"
    (first / "events" / "_temporary").mkdir(parents=True)
    for file in (second, first / "one.parquet", *(first / "events" / f"part-{i}.snappy.parquet" for i in range(2))):
        pq.write_table(SMALL, file)
    for junk in ("README.md", ".DS_Store", "events/_SUCCESS", "events/.part-0.crc", "events/_temporary/part-9.parquet"):
        (first / junk).write_text("junk")
    with Server("--load", first, "--load", second) as server:
        assert server.tables() == ["events", "one", "other"]
        assert server.get("events") == pa.concat_tables([SMALL] * 2)
        assert "README.md" in server.wait_for_log(level="warn")["message"]
        for change in (lambda: server.action("drop", b"one"), lambda: server.put("ONE", SMALL, mode="append")):
            with pytest.raises(pa.ArrowInvalid, match="read-only"):
                change()
        assert server.get("one") == SMALL


def test_partition_folders_become_columns(tmp_path):
    table = pa.table(
        {"v": range(4), "year": pa.array([2023, 2023, 2024, None], pa.int32()), "city": ["a/b é", "7", None, "x"]}
    )
    ds.write_dataset(
        table, tmp_path / "sales", format="parquet", partitioning=["year", "city"], partitioning_flavor="hive"
    )
    for target in (tmp_path, tmp_path / "sales"):
        with Server("--load", target) as server:
            assert server.tables() == ["sales"]
            assert server.get("sales").sort_by("v") == table


def test_a_csv_file_gets_advice(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert_refused(tmp_path / "t.csv", "t.csv", "pyarrow.csv.read_csv", "do_put")


def test_folders_that_would_give_wrong_rows(tmp_path):
    assert_refused(tmp_path / "absent", "absent", "no such file")
    assert_refused(tmp_path, tmp_path, "no Parquet")
    (tmp_path / "t").mkdir()
    pq.write_table(SMALL, tmp_path / "t" / "a.parquet")
    pq.write_table(SMALL, tmp_path / "t.parquet")
    assert_refused(tmp_path, "t.parquet", "already exists")
    pq.write_table(SMALL.select(["tag", "id"]), tmp_path / "t" / "b.parquet")
    assert_refused(tmp_path, "b.parquet", 'named "id", not "tag"')
    (tmp_path / "t" / "b.parquet").rename(tmp_path / "t" / "b.json").write_text("{}")
    assert_refused(tmp_path, "b.json", "not a Parquet")
    (tmp_path / "t" / "_delta_log").mkdir()
    assert_refused(tmp_path, "Delta Lake")


def test_values_that_cannot_be_held(tmp_path):
    file = tmp_path / "t.parquet"
    pq.write_table(pa.table({"half": pa.array([1.0], pa.float16())}), file)
    assert_refused(file, file, '"half"', "Float16")
    never = pa.array([datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)])
    pq.write_table(pa.table({"never": never}), file, use_deprecated_int96_timestamps=True)
    assert_refused(file, file, '"never"', "INT96")


@pytest.mark.parametrize("group", [0, 2])
def test_a_damaged_page_header_drops_no_rows(tmp_path, group):
    file = tmp_path / "t.parquet"
    pq.write_table(long_table(300), file, row_group_size=100, use_dictionary=False)
    start = pq.read_metadata(file).row_group(group).column(1).data_page_offset
    content = bytearray(file.read_bytes())
    content[start : start + 8] = b"\xff" * 8
    file.write_bytes(content)
    assert_refused(file, file, f"row group {group}", '"float"')


def test_a_page_that_fails_its_checksum(tmp_path):
    file = tmp_path / "t.parquet"
    pq.write_table(long_table(30_000), file, compression="none", use_dictionary=False, write_page_checksum=True)
    chunk = pq.read_metadata(file).row_group(0).column(1)
    content = bytearray(file.read_bytes())
    content[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
    file.write_bytes(content)
    assert_refused(file, file, '"float"', "checksum")


@pytest.mark.parametrize("write", [pq.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_file(tmp_path, write, kept):
    file, table = tmp_path / "t.arrow", long_table(1000)
    with write(file, table.schema) as writer:
        writer.write_table(table)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert_refused(file, file)
