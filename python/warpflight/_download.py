"""Reads whole results, the large ones over several connections at once."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from pyarrow import flight

# One core reads each. Eight gain little over four.
CONNECTIONS = min(8, os.cpu_count() or 1)
HEADER = (b"warpflight-connections", b"%d" % CONNECTIONS)


class Downloader:
    """Has clients of its own, each of which connects when it is first used."""

    def __init__(self, dial: Callable[[], flight.FlightClient]) -> None:
        self._dial = dial
        self._clients: dict[int, flight.FlightClient] = {}
        self._threads = ThreadPoolExecutor(CONNECTIONS, "warpflight-download")

    def read(self, client: flight.FlightClient, ticket: flight.Ticket, options: flight.FlightCallOptions) -> pa.Table:
        """Reads a result, and the shares that it names if the options have HEADER."""

        def fetch(number: int, share: str) -> pa.Table:
            own = self._clients.get(number) or self._clients.setdefault(number, self._dial())
            try:
                return own.do_get(flight.Ticket(share), options).read_all()
            except KeyError:  # A load balancer gave that connection to another server.
                return client.do_get(flight.Ticket(share), options).read_all()

        reader, batches = client.do_get(ticket, options), []
        try:
            for batch, note in reader:
                if note is None:
                    batches.append(batch)
                    continue
                tickets = json.loads(note.to_pybytes())["tickets"]
                try:
                    shares = self._threads.map(fetch, range(len(tickets)), tickets)
                except RuntimeError:  # A pool takes no work from a thread that outlives the main one.
                    shares = map(fetch, range(len(tickets)), tickets)
                for share in shares:
                    batches += share.to_batches()
        except BaseException:
            reader.cancel()
            raise
        return pa.Table.from_batches(batches, reader.schema)

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()
