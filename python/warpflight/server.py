"""A server that lives and dies with the Python process that starts it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Literal

from .connection import Connection, credentials
from .errors import UnavailableError

StrPath = str | os.PathLike[str]

_STOP_SECONDS = 30
_NO_BINARY = """this package is only a client, and the warpflight program is neither beside this Python nor on PATH.
In a checkout of Warpflight, with Go and g++ installed, run

    make install PREFIX={prefix}

Or name a program that you have with WARPFLIGHT_BIN or start(binary=...), or use connect() to reach a running server."""


class Server(Connection):
    """A connection that owns its server. Closing it, losing it or ending Python in any way stops the server."""

    def __init__(self, command: Sequence[StrPath], environment: dict[str, str], **options: Any) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (_stop closes it.)
        # The server stops when its standard input closes, which even SIGKILL of this process brings about.
        # In a session of its own, it is spared the Ctrl-C that is meant for a query.
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=self._log, stderr=self._log, start_new_session=True
        )
        self._stop = weakref.finalize(self, _stop, self.process, self._log, os.getpid())
        try:
            super().__init__(self._wait_for_address(), **options)
        except BaseException:
            self._stop()
            raise

    def log(self) -> str:
        """Returns what the running server has logged: one JSON object a line."""
        return os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0).decode(errors="replace")

    def close(self) -> None:
        """Stops the server, and waits for it."""
        self._disconnect()
        self._stop()

    def _wait_for_address(self) -> str:
        while True:
            status, log = self.process.poll(), self.log()
            for line in log.split("\n")[:-1]:
                if line.startswith("{") and (entry := json.loads(line)).get("message") == "listening":
                    return str(entry["address"])
            if status is not None:
                raise UnavailableError(
                    f"the server did not start, and ended with status {status}:\n{log[-2000:].strip()}"
                )
            time.sleep(0.005)


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner:  # A fork must not stop its parent's server.
        return
    with process, log:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _find_binary(named: StrPath | None) -> str:
    if named := named or os.environ.get("WARPFLIGHT_BIN"):
        if found := shutil.which(Path(named).expanduser()) or shutil.which(os.path.abspath(named)):
            return os.fspath(found)
        raise FileNotFoundError(f"{os.fspath(named)} is no program that can be run")
    if found := shutil.which(Path(sys.prefix, "bin", "warpflight")) or shutil.which("warpflight"):
        return os.fspath(found)
    raise FileNotFoundError(_NO_BINARY.format(prefix=sys.prefix if sys.prefix != sys.base_prefix else "~/.local"))


def start(
    *,
    device: Literal["auto", "cuda", "cpu"] = "auto",
    data_dir: StrPath | None = None,
    load: StrPath | Sequence[StrPath] = (),
    binary: StrPath | None = None,
    flags: Sequence[str] = (),
    user: str | None = None,
    password: str | None = None,
    token: str | None = None,
    tls_ca: StrPath | None = None,
    insecure: bool = False,
) -> Server:
    """Starts a server on a free loopback port, and connects to it.

    Tables are saved only with a `data_dir`. `load` names Parquet or Arrow files or folders, and `flags` holds any
    other flags of `warpflight serve`. A password or token applies to both ends; the rest is as for `connect`.
    """
    command = [_find_binary(binary), "serve", "--stop-at-eof", "--listen=127.0.0.1:0", f"--device={device}"]
    command.append("--in-memory" if data_dir is None else f"--data-dir={os.path.expanduser(data_dir)}")
    command += [f"--load={os.path.expanduser(p)}" for p in ([load] if isinstance(load, str | os.PathLike) else load)]
    secrets = credentials(user, password, token)
    # VIRTUAL_ENV leads the server to an NVRTC that was installed for this Python.
    environment = {**os.environ, "VIRTUAL_ENV": sys.prefix}
    environment |= {f"WARPFLIGHT_{name.upper()}": value for name, value in secrets.items() if value is not None}
    return Server([*command, *flags], environment, tls_ca=tls_ca, insecure=insecure, **secrets)
