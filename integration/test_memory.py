"""Tables far larger than the device budget behave as those that fit."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import SERVE, Server, run
from monitor import METRICS, eventually, metrics_address, scrape
from pyarrow import flight
from samples import COLUMNS

BUDGET = 2 << 20
TIGHT = [f"--device-memory={BUDGET}", "--pack-rows=100", METRICS]
ROWS = 400_000
IDS = np.arange(ROWS)
LARGE = pa.table(
    {
        "id": IDS,
        "small": pa.array(IDS % 200 - 7, mask=IDS % 11 == 0),
        "city": pa.array(["Lima", None, "Oslo", "Pune"]).take(IDS % 4),
        "batch": pc.binary_join_element_wise("batch ", pa.array(IDS // 50).cast(pa.string()), ""),
        "text": pa.array(IDS * 7919).cast(pa.string()),
        "real": IDS / 4,
    }
)
BY_CITY = "SELECT city, count(small) AS n, sum(id)::bigint AS total FROM {} GROUP BY city ORDER BY city"


def by_city(table):
    groups = table.group_by("city").aggregate([("small", "count"), ("id", "sum")]).sort_by("city")
    return groups.rename_columns(["city", "n", "total"]).to_pylist()


def where_is(server, name):
    (row,) = server.sql("SELECT * FROM information_schema.table_memory WHERE table_name = $1", name).to_pylist()
    return row


def assert_left_nothing(server):
    assert server.drop_all() == 0
    address = metrics_address(server)
    assert eventually(lambda: scrape(address)["warpflight_host_memory_bytes"] == 0)
    assert eventually(lambda: scrape(address)["warpflight_scratch_bytes"] == 0)


@pytest.mark.parametrize("durable", [False, True], ids=["in_memory", "durable"])
@pytest.mark.parametrize("host", ["0", "3MiB", "1GiB"])
def test_every_write_and_read(tmp_path, host, durable):
    assert LARGE.nbytes > 10 * BUDGET
    with Server(*TIGHT, f"--host-memory={host}", data_dir=tmp_path if durable else None) as server:
        server.put("t", LARGE)
        places = where_is(server, "t")
        assert places["device_bytes"] <= BUDGET
        assert (places["host_bytes"] > 0) == (host != "0")
        assert (places["scratch_bytes"] > BUDGET) == (host != "1GiB" and not durable)
        assert server.get("t") == LARGE
        assert server.sql(BY_CITY.format("t")).to_pylist() == by_city(LARGE)

        assert server.execute("CREATE TABLE copy AS SELECT * FROM t") == ROWS
        assert server.execute("DELETE FROM copy WHERE id % 3 = 0 AND id > 1000") == (ROWS - 1000) // 3
        kept = LARGE.filter((IDS % 3 > 0) | (IDS <= 1000))
        for start in range(0, 20_000, 1000):
            server.put("copy", LARGE.slice(start, 1000), mode="append")
        kept = pa.concat_tables([kept, LARGE.slice(0, 20_000)])
        assert server.get("copy") == kept
        assert server.sql(BY_CITY.format("copy")).to_pylist() == by_city(kept)
        assert_left_nothing(server)


@pytest.mark.parametrize("durable", [False, True], ids=["in_memory", "durable"])
def test_every_type_is_evicted(tmp_path, durable):
    table = pa.concat_tables([pa.table(COLUMNS)] * 50)
    with Server(*TIGHT, "--host-memory=0", data_dir=tmp_path if durable else None) as server:
        server.put("types", table)
        before = server.get("types")
        server.put("t", LARGE)
        assert where_is(server, "types")["device_bytes"] == 0
        assert server.get("types") == before
        assert_left_nothing(server)


def test_load_of_row_groups_larger_than_the_budget(tmp_path):
    pq.write_table(LARGE, tmp_path / "t.parquet", row_group_size=100_000)
    with Server(*TIGHT, "--host-memory=4MiB", "--load", tmp_path) as server:
        assert server.get("t") == LARGE
        assert server.sql(BY_CITY.format("t")).to_pylist() == by_city(LARGE)


def test_a_restart_reads_only_what_is_asked_for_and_under_any_budget(tmp_path):
    with Server(data_dir=tmp_path) as server:
        server.put("t", LARGE)
    with Server(*TIGHT, data_dir=tmp_path) as server:
        assert json.loads(server.action("info"))["memory_in_use"] == 0
        assert server.sql("SELECT max(id) FROM t")[0].to_pylist() == [ROWS - 1]
        places = where_is(server, "t")
        assert 0 < places["device_bytes"] + places["host_bytes"] <= LARGE["id"].nbytes
        assert server.sql(BY_CITY.format("t")).to_pylist() == by_city(LARGE)
        server.put("t", LARGE.slice(0, 1), mode="append")
    with Server(data_dir=tmp_path) as server:
        assert where_is(server, "t")["chunks"] <= 2
    with Server(*TIGHT, data_dir=tmp_path) as server:
        assert server.execute("DELETE FROM t WHERE id BETWEEN 123456 AND 234567") == 111_112
    with Server(data_dir=tmp_path) as server:
        assert server.get("t") == pa.concat_tables([LARGE.slice(0, 123_456), LARGE.slice(234_568), LARGE.slice(0, 1)])


def test_clients_read_while_others_evict(tmp_path):
    def work(number):
        if number % 3 == 0:
            part = LARGE.slice(number * 1000, 150_000)
            server.put(f"own{number}", part)
            assert server.get(f"own{number}") == part
            server.action("drop", f"own{number}".encode())
        elif number % 3 == 1:
            assert server.sql(BY_CITY.format("t")).to_pylist() == by_city(LARGE)
        else:
            assert server.get("t") == LARGE

    flags = ["--device-memory=4MiB", "--host-memory=6MiB", *TIGHT[1:]]
    with Server(*flags, data_dir=tmp_path) as server, ThreadPoolExecutor(8) as pool:
        server.put("t", LARGE)
        list(pool.map(work, range(24)))
        assert_left_nothing(server)


def test_damage_that_is_met_on_demand_stays_with_its_table(tmp_path):
    with Server(data_dir=tmp_path) as server:
        server.put("hurt", LARGE.select(["id", "text"]))
        (file,) = tmp_path.glob("*.arrows")
        server.put("fine", LARGE)
    backup = file.read_bytes()
    at = backup.index(LARGE["text"][1234].as_buffer().to_pybytes())
    file.write_bytes(backup[:at] + b"?" + backup[at + 1 :])
    server = Server(*TIGHT, "--host-memory=0", data_dir=tmp_path)
    with contextlib.ExitStack() as stack:
        stack.callback(server.kill)  # It logs errors.
        assert server.sql("SELECT max(id) FROM hurt")[0].to_pylist() == [ROWS - 1]
        for harm in (lambda: None, file.unlink):
            harm()
            for use in (lambda: server.get("hurt"), lambda: server.sql("SELECT max(text) FROM hurt")):
                with pytest.raises(pa.ArrowException, match=f"damaged file .*{file.name}.*drop or replace"):
                    use()
        assert server.get("fine") == LARGE
        file.write_bytes(backup)
        assert server.get("hurt") == LARGE.select(["id", "text"])
        assert_left_nothing(server)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_list(pa.struct({"s": pa.string()}))], ids=["text", "nested"])
def test_a_batch_whose_long_values_lie_together(kind):
    values = [""] * 100_000 + ["x" * 4000] * 1000
    rows = pa.table({"v": pa.array(values if kind == pa.string() else [[{"s": v}] for v in values], kind)})
    with Server(*TIGHT) as server:
        server.put("t", rows)
        assert server.get("t") == rows


def test_a_row_that_cannot_fit_names_the_flag():
    with Server(*TIGHT) as server:
        server.put("t", LARGE.slice(0, 10))
        with pytest.raises((pa.ArrowException, flight.FlightError), match=r"3.0 MiB wanted.*2.0 MiB.*--device-memory"):
            server.put("t", pa.table({"s": ["x" * (3 << 20)]}))
        assert server.get("t") == LARGE.slice(0, 10)


@pytest.mark.parametrize("size", ["", "lots", "-1", "1,5GB", "0", "100kB", "900PB", "99EB"])
def test_a_bad_budget_is_refused(size):
    result = run(*SERVE, f"--device-memory={size}")
    assert result.returncode != 0
    assert "--device-memory" in result.stderr
