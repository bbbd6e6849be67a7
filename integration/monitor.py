"""Reads what a server says of itself."""

import time
import urllib.request
from collections.abc import Callable

from harness import PATIENCE_SECONDS, Server

METRICS = "--metrics=127.0.0.1:0"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def metrics_address(server: Server) -> str:
    return str(server.wait_for_log(message="serving metrics")["address"])


def scrape(address: str) -> dict[str, float]:
    """Returns each sample under its name and labels."""
    with DIRECT.open(f"http://{address}/metrics", timeout=PATIENCE_SECONDS) as response:
        lines = response.read().decode().splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}


def eventually(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> bool:
    """Reports whether the condition comes to hold."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
