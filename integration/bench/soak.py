"""Many clients mix queries, uploads, drops and cancels. NumPy checks every answer, and the server must end as it began.

WARPFLIGHT_BIN and WARPFLIGHT_TEST_DEVICE choose the server and its device. Other flags go to `warpflight serve`.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import DEVICE, Server, statement
from monitor import METRICS, eventually, metrics_address, scrape
from pyarrow import flight
from soak_client import ENDLESS, LEDGER_ROWS, Client, Facts, Tally, ledger_entry

MIB = 1 << 20
# The server keeps up to 128 MiB of result buffers for reuse, and its last tickets.
HEAP_SLACK = 144 * MIB
# The CPU device keeps freed blocks, which are resident memory too.
CPU_SPARE = 1024 * MIB


def work(address: str, rows: int, numbers: range, seconds: float, alarm: Path) -> list[Tally]:
    if DEVICE == "cuda":  # Kernels on the CPU would starve them.
        os.nice(19)  # Checking answers takes every core, and real clients have machines of their own.
    facts = Facts(rows)
    with ThreadPoolExecutor(len(numbers)) as threads:
        return list(threads.map(lambda number: Client(address, facts, number).run(seconds, alarm), numbers))


def compile_endless(server: Server) -> None:
    """Cancels stop the compiler too, so without this they might never meet a running kernel."""
    for seconds in (0.5, 2, 4, 8, 16, 32):
        compiled = json.loads(server.action("info"))["kernels_compiled"]
        ticket = server.client.get_flight_info(statement(ENDLESS)).endpoints[0].ticket
        with suppress(flight.FlightTimedOutError, flight.FlightCancelledError):
            server.client.do_get(ticket, flight.FlightCallOptions(timeout=seconds))
        if json.loads(server.action("info"))["kernels_compiled"] == compiled:
            return


def phase(server: Server, options: argparse.Namespace, seconds: float, alarm: Path) -> list[Tally]:
    """Starts and ends with no tables and no clients."""
    facts = Facts(options.rows)
    server.put("facts", facts.table(), batch_rows=1 << 16)
    server.put("kinds", facts.kinds())
    server.put("ledger", ledger_entry(1))
    compile_endless(server)
    count = min(options.clients, 2 * len(os.sched_getaffinity(0)), 16)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as processes:
        shares = [range(first, options.clients, count) for first in range(count)]
        futures = [processes.submit(work, server.address, options.rows, share, seconds, alarm) for share in shares]
        tallies = [tally for future in futures for tally in future.result()]
    entries = 1 + sum(tally.done["add_to_ledger"] for tally in tallies)
    if (rows := server.get("ledger").num_rows) != entries * LEDGER_ROWS:
        raise AssertionError(f"{entries} appends of {LEDGER_ROWS} rows were acknowledged, and the table has {rows}")
    server.drop_all()
    return tallies


def at_rest(address: str, goroutines: float) -> dict[str, float]:
    """Waits for calls to end, and makes garbage by scraping until Go has collected."""
    eventually(lambda: scrape(address)["go_goroutines"] <= goroutines, 10)
    eventually(lambda: not scrape(address)["warpflight_host_memory_bytes"], 10)
    collections, deadline = "go_gc_duration_seconds_count", time.monotonic() + 130
    now = scrape(address)
    target = now[collections] + 2
    while now[collections] < target and time.monotonic() < deadline:
        now = scrape(address)
    unused = now["go_memstats_heap_idle_bytes"] - now["go_memstats_heap_released_bytes"]
    return {
        "device memory": now["warpflight_device_memory_bytes"],
        "host budget": now["warpflight_host_memory_bytes"],
        "scratch files": now["warpflight_scratch_bytes"],
        "live heap": now["go_memstats_next_gc_bytes"] / 2,  # Go collects at twice what was alive.
        "resident memory": now["process_resident_memory_bytes"] - unused,
        "goroutines": min(scrape(address)["go_goroutines"] for _ in range(10)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the table that all clients query")
    parser.add_argument("--resident-slack", type=int, default=256, help="MiB by which resident memory may grow")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder, Server(METRICS, *flags, data_dir=Path(folder)) as server:
        address, alarm = metrics_address(server), Path(folder) / "alarm"
        server.tables()
        idle = scrape(address)["go_goroutines"]
        phase(server, options, 0, alarm)  # Each client does each thing once, to compile kernels and fill caches.
        before = at_rest(address, idle)
        warm_lines = len(server.log())
        tallies = phase(server, options, options.seconds, alarm)
        after = at_rest(address, before["goroutines"])
        last, device = scrape(address), server.wait_for_log(message="listening")
        stops = [line["stop_ms"] for line in server.log()[warm_lines:] if "stop_ms" in line]
    restarts = last["warpflight_query_restarts_total"]
    done = sum((tally.done for tally in tallies), Counter[str]())
    cancels = [1000 * seconds for tally in tallies for seconds in tally.cancels]
    print(f"{device['device_name']}: {options.clients} clients, {options.seconds:g} s, {options.rows} rows")
    print(f"{done.total()} operations, none wrong; {restarts:.0f} restarts by admission; {dict(done)}")
    for where, times in {"as the client sees them": sorted(cancels), "in the server": sorted(stops)}.items():
        print(
            f"{len(times)} cancels, {where}: median {statistics.median(times):.1f} ms,",
            f"99th percentile {times[len(times) * 99 // 100]:.1f} ms, worst {times[-1]:.1f} ms",
        )
    spare = min(CPU_SPARE, last["warpflight_device_memory_limit_bytes"]) if device["device"] == "cpu" else 0
    slack = {"live heap": HEAP_SLACK, "resident memory": options.resident_slack * MIB + spare}
    leaks = [name for name in before if after[name] > before[name] + slack.get(name, 0)]
    for name in before:
        print(f"{name:16} {before[name]:15,.0f} -> {after[name]:15,.0f}", "LEAK" if name in leaks else "")
    return 1 if leaks else 0


if __name__ == "__main__":
    sys.exit(main())
