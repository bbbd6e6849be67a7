"""gRPC hangs in a process that was forked while any of its connections was open. This makes that an error."""

import os
import weakref

OPEN: weakref.WeakSet[object] = weakref.WeakSet()
INHERITED: list[object] = []
os.register_at_fork(after_in_child=lambda: INHERITED.extend(OPEN))


def check() -> None:
    if INHERITED:
        raise RuntimeError(
            "this process was forked while a connection was open, after which gRPC cannot work: "
            'use threads, or multiprocessing.get_context("spawn")'
        )
