"""Three servers on Ray against one server, whose answers the other tests check."""

import ipaddress
import math
import os
import random
import re
import threading
from collections import Counter
from decimal import Decimal
from importlib.util import find_spec
from itertools import count

import pyarrow as pa
import pytest
from harness import DEVICE, ROOT

if not find_spec("ray"):
    pytest.skip("needs Ray", allow_module_level=True)

from local_ray import local_ray, processes, psutil, ray

# isort: split
import warpflight as wf
import warpflight.ray as wr
from warpflight import col

FLOATS = [None, math.nan, -math.nan, 0.0, -0.0, 1.5, 2.0, math.inf]


def sample(rows, seed, integers):
    choose = random.Random(seed).choice
    return pa.table(
        {
            "row": range(rows),
            "x": pa.array([choose(FLOATS) for _ in range(rows)], pa.float64()),
            "n": pa.array([choose([None, *range(-20, 20)]) for _ in range(rows)], integers),
            "s": [choose([None, "", "Oslo", "Lima", "longer than sixteen bytes"]) for _ in range(rows)],
        }
    )


LEFT, RIGHT = sample(600, 1, pa.int64()), sample(90, 2, pa.int8())


def dataset(table, blocks=5):
    size = -(-len(table) // blocks)
    return ray.data.from_arrow([table.slice(start, size) for start in range(0, len(table), size)])


def collect(result):
    return pa.concat_tables(ray.get(result.to_arrow_refs()))


def rows(table, zeros=False):
    """A group's key may be either zero, but a row that is kept has its own."""
    return [repr([v if zeros or v != 0 else 0 for v in row.values()]) for row in table.to_pylist()]


def assert_same(result, want, zeros=True):
    got, want = collect(result), want.to_arrow()
    assert got.schema == want.schema
    assert Counter(rows(got, zeros)) == Counter(rows(want, zeros))


@pytest.fixture(scope="module")
def home():
    with local_ray() as folder:
        yield folder


@pytest.fixture(scope="module")
def cluster(home):
    with wr.Cluster(3, device=DEVICE, actor_options={"num_gpus": 0}) as started:
        yield started
        assert [info["memory_in_use"] for info in started.info()] == [0] * 3
        servers = [psutil.Process(info["pid"]) for info in started.info()]
    assert not any(server.is_running() for server in servers)


@pytest.fixture(scope="module")
def one(home):
    with wf.start(device=DEVICE, token="secret") as server:
        server.upload("l", LEFT)
        server.upload("r", RIGHT)
        yield server


@pytest.fixture(scope="module")
def left(home):
    return dataset(LEFT)


@pytest.fixture(scope="module")
def right(home):
    return dataset(RIGHT, 2)


def test_filter_keeps_order(cluster, one, left):
    condition = (col("x") >= 0) & (col("n") * 2 < 19.5)
    assert rows(collect(cluster.filter(left, condition)), True) == rows(
        one.table("l").filter(condition).to_arrow(), True
    )
    nothing = cluster.filter(left, col("n") > 100)
    assert_same(cluster.distinct(nothing, "x"), one.table("l").head(0))


@pytest.mark.parametrize(
    "options",
    [
        {"subset": "x", "keep": "first"},
        {"subset": "x", "keep": "last"},
        {"subset": ["x", "n"], "keep": "none"},
        {"subset": ["x", "n"], "keep": "last", "nulls_equal": False, "nans_equal": False},
        {},
    ],
    ids=str,
)
def test_distinct(cluster, one, left, options):
    assert_same(cluster.distinct(left, **options), one.table("l").distinct(**options))


def test_first_is_by_the_datasets_order_and_not_by_its_tasks(cluster, one, left, tmp_path):
    def first_block_last(block):
        import time

        (tmp_path / str(block["row"][0])).touch()
        while block["row"][0].as_py() == 0 and len(os.listdir(tmp_path)) < 3:
            time.sleep(0.01)
        return block

    late = left.map_batches(first_block_last, batch_format="pyarrow", batch_size=None, num_cpus=0.5)
    assert_same(cluster.distinct(late, "x"), one.table("l").distinct("x"))
    assert not late.context.execution_options.preserve_order


AGGREGATES = {"total": col("n").sum(), "kinds": col("n").n_unique(), "rows": wf.count()}
AGGREGATES["computed"] = (col("n") * col("row")).sum() / wf.count()


@pytest.mark.parametrize("keys", [["x", "s"], [col("n") > 0], []], ids=["columns", "computed", "none"])
def test_group_by(cluster, one, left, keys):
    want = one.table("l").group_by(keys).agg(**AGGREGATES)
    assert_same(cluster.group_by(left, keys).agg(**AGGREGATES), want, zeros=False)


@pytest.mark.parametrize(
    "options",
    [
        {"on": ["x", "n"], "how": "inner"},
        {"on": ["x", "n"], "how": "full", "nulls_equal": True},
        {"on": ["x", "n"], "how": "anti"},
        {"left_on": "n", "right_on": "x", "how": "left"},
    ],
    ids=str,
)
def test_join(cluster, one, left, right, options):
    assert_same(cluster.join(left, right, **options), one.table("l").join(one.table("r"), **options))


def test_blocks_of_other_types_and_dictionaries(cluster):
    words = [pa.array(each).dictionary_encode() for each in (["a", "b"], ["b", "c"], ["c", "a"])]
    numbers = [[None, None], [1, 2], [2.0, 0.5]]
    blocks = ray.data.from_arrow([pa.table({"s": s, "v": v}) for s, v in zip(words, numbers, strict=True)])
    sums = collect(cluster.group_by(blocks, "s").agg(col("v").sum())).to_pydict()
    assert dict(zip(sums["s"], sums["v"], strict=True)) == {"a": 0.5, "b": 1, "c": 4}
    prices = ray.data.from_arrow(pa.table({"s": ["c", "a"], "v": [Decimal("2.00"), Decimal("0.50")]}))
    matched = collect(cluster.join(blocks, prices, ["s", "v"], "semi"))
    assert sorted(matched["s"].to_pylist()) == ["a", "c", "c"]
    assert len(collect(cluster.join(blocks, prices, how="cross"))) == 12


@pytest.mark.parametrize("victim", ["server", "actor"])
def test_a_kill_midway_changes_no_answer(cluster, one, left, right, tmp_path, victim):
    driver = os.getpid()

    def trip(name, *fatal):
        """Counts the plans that actors build. At a fatal one the server hangs, and dies in the call that follows."""
        if os.getpid() == driver:
            return
        for turn in count():
            try:
                (tmp_path / f"{name}{turn}").touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        if turn in fatal:
            (tmp_path / f"killed {name}{turn}").touch()
            if victim == "actor":
                os._exit(1)
            (server,) = psutil.Process().children()
            server.suspend()
            threading.Timer(0.1, server.kill).start()

    def keys(name, names, *fatal):
        class Tripwire(list):
            def __iter__(self):
                trip(name, *fatal)
                return super().__iter__()

            def __reduce__(self):
                return Tripwire, (names,)

        return Tripwire(names)

    before, a, b = {info["pid"] for info in cluster.info()}, one.table("l"), one.table("r")
    # Turn 0 is the check of the plan. A join's later ones come with its right side stored.
    assert_same(cluster.join(left, right, keys("join", ["x", "n"], 3)), a.join(b, ["x", "n"]))
    if victim == "server":
        assert_same(cluster.distinct(left, keys("distinct", ["x"], 3), keep="last"), a.distinct("x", keep="last"))
        x = wf.Expr("x", lambda scope: trip("group", 9) or scope.column("x"))
        want = a.group_by("x", "s").agg(**AGGREGATES)
        assert_same(cluster.group_by(left, x, "s").agg(**AGGREGATES), want, zeros=False)
    assert len(list(tmp_path.glob("killed*"))) == (3 if victim == "server" else 1)
    assert {info["pid"] for info in cluster.info()} != before


def test_errors_reach_the_caller(cluster, left, right):
    with pytest.raises(KeyError, match="no column 'm'"):
        cluster.distinct(left, "m")
    with pytest.raises(wf.Error, match="common type"):
        cluster.join(left, right, left_on="s", right_on="n")
    with pytest.raises(wf.Error, match="zero"):
        cluster.group_by(left, col("row") % col("n")).count()
    with pytest.raises(TypeError, match="Ray Dataset"):
        cluster.filter(LEFT, col("n") > 0)
    with pytest.raises(ValueError, match="must have a GPU"):
        wr.Cluster()


def test_reads_are_of_one_version(one):
    one.upload("changing", LEFT)
    table, lazy = wr.read(one, "changing", partitions=4), wr.read(one, one.table("changing").head(0))
    query = wr.read_sql(one, "SELECT count(*) AS n FROM changing WHERE n > ?", [-100])
    one.drop("changing")
    assert table.to_pandas()["row"].tolist() == LEFT["row"].to_pylist()
    assert rows(wr.write(one, "copy", table).to_arrow(), True) == rows(LEFT, True)
    assert query.take_all() == [{"n": len(LEFT) - LEFT["n"].null_count}]
    assert wr.write(one, "copy", lazy, mode="replace").to_arrow() == LEFT.slice(0, 0)


def test_a_read_that_is_cut_off_goes_on(one, tmp_path):
    numbers, cut = pa.table({"n": range(1_000_000)}), tmp_path / "cut"
    one.upload("numbers", numbers)

    class CutOnce:
        def __init__(self, client):
            self.client = client

        def do_get(self, *arguments):
            for chunk in self.client.do_get(*arguments):
                yield chunk
                if not cut.exists():
                    cut.touch()
                    raise pa.flight.FlightUnavailableError("cut off")

    def connect(address):
        connection = wf.Connection(address, token="secret")
        connection.client = CutOnce(connection.client)
        return connection

    class Flaky(wf.Connection):
        def __reduce__(self):
            return connect, (self.address,)

    with Flaky(one.address, token="secret") as flaky:
        assert collect(wr.read(flaky, "numbers", partitions=1)) == numbers
    assert cut.exists()


def test_a_retried_write_adds_no_duplicate(one, left, right, tmp_path):
    def lose_answer(name):
        if not (tmp_path / name).exists():
            (tmp_path / name).touch()
            raise wf.UnavailableError("the answer is lost")

    class Flaky(wf.Connection):
        def __reduce__(self):
            return lambda address: Flaky(address, token="secret"), (self.address,)

        def put(self, descriptor, data):
            super().put(descriptor, data)
            lose_answer(descriptor.path[2].decode())

        def action(self, name, body=b""):
            super().action(name, body)
            if name == "publish":
                lose_answer(name)

    one.upload("target", LEFT)
    with Flaky(one.address, token="secret") as flaky:
        wr.write(flaky, "target", right, mode="append")
    assert sorted(os.listdir(tmp_path)) == ["0", "1", "publish"]
    want = rows(pa.concat_tables([LEFT, RIGHT.cast(LEFT.schema)]), True)
    with pytest.raises(TypeError, match="may not hold"):
        wr.write(one, "r", left, mode="append")
    with pytest.raises(wf.Error, match="already exists"):
        wr.write(one, "target", left)
    assert rows(one.table("target").to_arrow(), True) == want


def test_the_page(home, capsys):
    page = (ROOT / "docs" / "ray.md").read_text()
    (program,), (shown,) = (re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL) for kind in ("python", "text"))
    exec(program, {})
    assert shown in capsys.readouterr().out


def test_nothing_leaves_the_machine(cluster, home):
    sockets = [each for process in processes(home) if process.is_running() for each in process.net_connections()]
    assert len(sockets) > 3
    for each in sockets:
        address = ipaddress.ip_address((each.raddr or each.laddr).ip)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, each
