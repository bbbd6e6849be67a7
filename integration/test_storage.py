"""Tables outlive the server, and a fault costs no more than the write or the table that it hits."""

import contextlib
import datetime
import json
import resource
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BINARY, DEVICE, Server, run, serve
from plans import Plan, insert
from pyarrow import flight
from samples import COLUMNS

EVERY_TYPE = pa.table(COLUMNS)
SMALL = pa.table({"id": [1, 2, 3], "tag": ["a", None, "c"]})
FORMAT_1 = Path(__file__).parent / "testdata" / "format-1"


@contextlib.contextmanager
def killed(data_dir, *flags):
    """A server that gets no chance to tidy up, and that may log errors."""
    server = Server(*flags, data_dir=data_dir)
    try:
        yield server
    finally:
        server.kill()
        server.client.close()


def keys_of(array):
    """Returns every dictionary of an array, in the order of its keys."""
    if pa.types.is_dictionary(array.type):
        return [array.dictionary]
    if pa.types.is_struct(array.type):
        return [keys_of(array.field(i)) for i in range(array.type.num_fields)]
    return keys_of(array.values) if hasattr(array, "values") else []


def assert_identical(got, want):
    assert got.schema.equals(want.schema, check_metadata=True), f"{got.schema}\n!=\n{want.schema}"
    assert got == want
    for ours, theirs in zip(got.columns, want.columns, strict=True):
        if "dictionary" in str(ours.type):
            assert [keys_of(chunk) for chunk in ours.chunks] == [keys_of(chunk) for chunk in theirs.chunks]


def coded(indices, keys, index="int8", ordered=False):
    return pa.table({"c": pa.DictionaryArray.from_arrays(pa.array(indices, index), pa.array(keys), ordered=ordered)})


def awkward_tables():
    element = pa.field("element", pa.decimal32(5, 1), nullable=False, metadata={"unit": "kg"})
    fields = [pa.field("", pa.int8(), nullable=False, metadata={b"\xff": b"\x00"}), pa.field("é", pa.list_(element))]
    null_key = coded([0, 1], ["a", None])
    return {
        "every_type": pa.concat_tables([EVERY_TYPE, EVERY_TYPE.slice(3)]),
        "no_rows": EVERY_TYPE.slice(0, 0),
        "no_columns": pa.table({}),
        "only_nulls": pa.table({"n": pa.nulls(5), "s": pa.nulls(5, pa.dictionary(pa.int8(), pa.string()))}),
        "metadata": pa.table([[1], [[Decimal("1.5")]]], schema=pa.schema(fields, metadata={"origin": "scale 7"})),
        "merged_keys": pa.concat_tables([coded([1, 0], ["z", "m", "unused"]), coded([2, 0], ["b", "z", "a"])]),
        "repeated_keys": coded([2, 0, 1], ["x", "x", None]),
        "null_key": pa.table(null_key.columns, schema=pa.schema([null_key.field(0).with_nullable(False)])),
        "two_orders": pa.concat_tables(coded([0, 1], keys, ordered=True) for keys in (["a", "b"], ["b", "a"]) * 3),
        "too_many_keys": pa.concat_tables(coded([0, 99], range(i, i + 100)) for i in range(0, 500, 100)),
    }


@pytest.mark.parametrize("flags", [[], ["--chunk-rows=3"]], ids=["one_chunk", "tiny_chunks"])
def test_a_restart_brings_everything_back(tmp_path, flags):
    with killed(tmp_path, *flags) as server:
        for name, table in awkward_tables().items():
            server.put(name, table)
        server.put("dropped", SMALL)
        server.action("drop", b"dropped")
        server.put("replaced", EVERY_TYPE)
        server.put("replaced", SMALL)
        for keys in (["z", "m"], ["b", "z"], ["q", "a"]):
            server.put("appended", coded([1, 0], keys), mode="append")
        before = {name: server.get(name) for name in server.tables()}
    assert before["every_type"] == awkward_tables()["every_type"]
    assert sorted(before) == sorted([*awkward_tables(), "replaced", "appended"])
    with Server(data_dir=tmp_path) as server:
        assert server.tables() == list(before)
        for name, table in before.items():
            assert_identical(server.get(name), table)
        server.put("no_rows", EVERY_TYPE, mode="append")
        assert server.get("no_rows") == EVERY_TYPE
        assert server.drop_all() == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["warpflight.format", "warpflight.lock"]


def test_large_and_packed_tables(tmp_path):
    ids = np.arange(1_500_000)
    table = pa.table(
        {
            "id": ids,
            "text": pa.array(ids * 7919).cast(pa.string()),
            "city": pa.array(["Lima", None, "Oslo"]).take(ids % 3),
            "grade": coded(ids % 2, ["lo", "hi", "unused"])["c"],
        }
    )
    with killed(tmp_path, "--chunk-rows=1400000") as server:
        server.put("uploaded", table, batch_rows=50_000)
        for _ in range(2):  # The second append joins two packed chunks, and saves them from the device.
            server.put("joined", table.slice(0, 100_000), mode="append")
    with Server(data_dir=tmp_path) as server:
        assert server.get("uploaded") == table
        assert server.get("joined") == pa.concat_tables([table.slice(0, 100_000)] * 2)


def test_what_a_plan_writes_is_saved(tmp_path):
    with killed(tmp_path) as server:
        server.put("source", EVERY_TYPE)
        server.put("copy", EVERY_TYPE.slice(0, 0))
        server.query(insert("copy", Plan.read("source", EVERY_TYPE.schema).fetch(1, 5)))
        before = server.get("copy")
    with Server(data_dir=tmp_path) as server:
        assert_identical(server.get("copy"), before)
        assert before == EVERY_TYPE.slice(1, 5)


def test_what_sql_writes_is_saved(tmp_path):
    with killed(tmp_path, "--chunk-rows=2") as server:
        server.put("source", EVERY_TYPE)
        server.execute(
            "CREATE TABLE computed AS SELECT int8 / 2 AS half, upper(string), date32 - date32 AS d FROM source"
        )
        server.execute("CREATE TABLE declared (id bigint NOT NULL, price numeric(9, 2), at timestamptz, took interval)")
        server.execute("INSERT INTO declared VALUES (1, 2.5, '2024-01-01 00:00Z', '1 day'), (2, NULL, NULL, NULL)")
        server.execute("CREATE TABLE dropped (id int)")
        server.execute("DROP TABLE dropped")
        assert server.execute("DELETE FROM source WHERE int8 = 0") == 1
        before = {name: server.get(name) for name in server.tables()}
    assert before["source"] == pa.concat_tables([EVERY_TYPE.slice(0, 3), EVERY_TYPE.slice(4)])
    with Server(data_dir=tmp_path) as server:
        assert server.tables() == ["computed", "declared", "source"]
        for name, table in before.items():
            assert_identical(server.get(name), table)
        assert server.execute("INSERT INTO declared SELECT * FROM declared") == 2


def test_no_query_reads_a_file(tmp_path, server):
    file = tmp_path / "t.parquet"
    pq.write_table(SMALL, file)
    server.put("t", SMALL.slice(0, 0))
    read = Plan.read("t", SMALL.schema)
    del read.rel["read"]["named_table"]
    read.rel["read"]["local_files"] = {"items": [{"uri_file": file.as_uri(), "parquet": {}}]}
    with pytest.raises(pa.ArrowNotImplementedError, match="local_files"):
        server.query(bytes(read))
    for query in (f'TABLE "{file}"', f"SELECT * FROM read_parquet('{file}')", f"COPY t FROM '{file}'"):
        with pytest.raises(pa.ArrowException):
            server.sql(query)
    assert server.get("t").num_rows == 0


def test_names_never_become_paths(tmp_path):
    names = ["../outside", str(tmp_path / "absolute"), "a/b", ".", "nul\0", "T", "t", "é" * 512, 'quo"te\n', "\u2028<"]
    with killed(tmp_path / "new" / "data") as server:
        for number, name in enumerate(names):
            server.put(name, pa.table({"n": [number]}), mode="create")
    with Server(data_dir=tmp_path / "new" / "data") as server:
        assert [server.get(name)["n"].to_pylist() for name in names] == [[number] for number in range(len(names))]
    for file in tmp_path.rglob("*"):
        assert file.is_dir() or (file.parent.name == "data" and file.name.startswith(("wf-", "warpflight.")))


def test_the_default_directory_is_private_and_no_table_of_a_load(tmp_path):
    pq.write_table(SMALL, tmp_path / "t.parquet")
    arguments = [BINARY, "serve", "--listen=127.0.0.1:0", f"--device={DEVICE}", "--load=."]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        messages = [json.loads(process.stderr.readline())["message"] for _ in range(2)]
        process.kill()
    assert messages == ["loaded", "listening"]
    assert (tmp_path / "warpflight-data").stat().st_mode & 0o077 == 0
    assert not list((tmp_path / "warpflight-data").glob("wf-*"))


def assert_refused(data_dir, *phrases, flags=()):
    result = run(*serve(data_dir), *flags)
    assert result.returncode == 1, result.stderr
    for phrase in phrases:
        assert str(phrase) in result.stderr


def test_a_second_server_is_refused(tmp_path):
    with Server(data_dir=tmp_path) as server:
        with server.start_put("t", SMALL.schema) as writer:
            writer.write_table(SMALL)
            assert_refused(tmp_path, tmp_path, "another server")
        assert server.get("t") == SMALL


def test_a_loaded_name_may_not_be_stored(tmp_path):
    pq.write_table(EVERY_TYPE.select(["bool"]), tmp_path / "t.parquet")
    with Server(data_dir=tmp_path / "data") as server:
        server.put("t", SMALL)
    assert_refused(tmp_path / "data", "t.parquet", "in the data directory", flags=["--load", tmp_path / "t.parquet"])
    with Server(data_dir=tmp_path / "data") as server:
        assert server.get("t") == SMALL


def test_files_of_others_stay(tmp_path):
    others = ["notes.txt", "x.arrows", "x.tmp", "wf-1.table", f"wf-{'0' * 32}.arrows.bak", f"sub/wf-{'0' * 32}.arrows"]
    (tmp_path / "sub").mkdir()
    for name in others:
        (tmp_path / name).write_text(name)
    for _ in range(2):
        with Server(data_dir=tmp_path) as server:
            server.put("t", SMALL)
            assert server.tables() == ["t"]
            server.drop_all()
    assert [(tmp_path / name).read_text() for name in others] == others


def test_a_data_file_is_an_arrow_stream(tmp_path):
    with Server(data_dir=tmp_path) as server:
        server.put("t", EVERY_TYPE)
    (file,) = tmp_path.glob("*.arrows")
    assert pa.ipc.open_stream(file).read_all() == EVERY_TYPE


def test_an_abandoned_upload_leaves_no_file(tmp_path):
    with Server("--chunk-rows=2", data_dir=tmp_path) as server:
        bad = pa.table({"id": [4], "tag": pa.array([b"\xff"]).view(pa.string())})
        with pytest.raises(pa.ArrowInvalid, match="UTF-8"):
            server.put("t", pa.concat_tables([SMALL] * 20 + [bad]))
    assert not list(tmp_path.glob("wf-*"))


def flip(file):
    content = bytearray(file.read_bytes())
    content[40] ^= 1  # In a header. Damage to rows is met only when they are read.
    file.write_bytes(content)


@pytest.mark.parametrize("harm", [flip, lambda file: file.write_bytes(b""), Path.unlink], ids=["flip", "empty", "lose"])
@pytest.mark.parametrize("suffix", ["arrows", "table"])
def test_damage_stays_with_its_table(tmp_path, suffix, harm):
    with Server(data_dir=tmp_path) as server:
        server.put("hurt", SMALL)
        (file,) = tmp_path.glob(f"*.{suffix}")
        server.put("fine", SMALL)
    backup = file.read_bytes()
    harm(file)
    with killed(tmp_path) as server:
        assert file.name in server.wait_for_log(level="error")["message"]
        assert server.tables() == ["fine", "hurt"]
        assert "hurt" in server.sql("SELECT table_name FROM information_schema.tables")[0].to_pylist()
        for use in (
            lambda: server.get("hurt"),
            lambda: server.query(bytes(Plan.read("hurt", SMALL.schema))),
            lambda: server.put("hurt", SMALL, mode="append"),
            lambda: server.execute("DELETE FROM hurt"),
        ):
            with pytest.raises(pa.ArrowException, match=f"damaged file .*{file.name}.*drop or replace"):
                use()
        server.put("fine", SMALL, mode="append")

    file.write_bytes(backup)
    with Server(data_dir=tmp_path) as server:
        assert server.get("hurt") == SMALL
        assert server.get("fine") == pa.concat_tables([SMALL] * 2)

    harm(file)
    with killed(tmp_path) as server:
        if harm is flip:
            server.execute("DROP TABLE hurt")
        server.put("hurt", EVERY_TYPE, mode="create" if harm is flip else "replace")
    with Server(data_dir=tmp_path) as server:
        assert server.get("hurt") == EVERY_TYPE
        assert len(list(tmp_path.glob("*.arrows"))) == 2


def test_a_write_without_room_changes_nothing(tmp_path):
    large = pa.table({"id": np.arange(500_000), "tag": pa.nulls(500_000, pa.string())})
    with Server("--pack-rows=1000000", data_dir=tmp_path) as server:  # The limit would hit a compiler too.
        server.put("t", SMALL)
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        for mode in ("append", "replace"):
            with pytest.raises((pa.ArrowException, flight.FlightError), match="no room in the data directory"):
                server.put("t", large, mode=mode)
        assert server.get("t") == SMALL
        server.put("other", SMALL)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        server.put("large", large)
    assert len(list(tmp_path.glob("*.arrows"))) == 3
    with Server(data_dir=tmp_path) as server:
        assert [server.get(name) for name in ("t", "other", "large")] == [SMALL, SMALL, large]


def test_small_appends_leave_few_files(tmp_path):
    with Server(data_dir=tmp_path) as server:
        for number in range(300):
            server.put("t", pa.table({"n": [number]}), mode="append")
    assert len(list(tmp_path.glob("*.arrows"))) <= 9
    with Server(data_dir=tmp_path) as server:
        assert server.get("t")["n"].to_pylist() == list(range(300))


def format_1_tables():
    """Returns what testdata/format-1 holds. Neither may ever change."""
    fields = [
        pa.field("id", pa.int64(), nullable=False),
        pa.field("price", pa.decimal64(10, 2), metadata={"unit": "EUR"}),
        pa.field("day", pa.date32()),
        pa.field("tags", pa.list_(pa.string())),
        pa.field("grade", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    ]
    columns = [
        [1, 2, 3, 4],
        [Decimal("1.25"), None, Decimal("-3.00"), Decimal("0.01")],
        [datetime.date(2024, 2, 29), datetime.date(1969, 12, 31), None, datetime.date(2000, 1, 1)],
        [["a", None], [], None, ["é"]],
        coded([1, 0, None, 1], ["low", "high", "unused"], ordered=True)["c"],
    ]
    orders = pa.table(columns, schema=pa.schema(fields, metadata={"origin": "shop"}))
    return {"Empty / table": orders.slice(0, 0), "orders": orders}


def test_a_directory_of_format_1_opens(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "data")
    with Server(data_dir=tmp_path / "data") as server:
        assert server.tables() == list(format_1_tables())
        for name, table in format_1_tables().items():
            assert server.get(name).equals(table, check_metadata=True)
