"""A Ray cluster of this machine alone, which talks to nothing else and leaves nothing behind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

# Ray reads this as it is imported. It then keeps to the loopback address, and seeks no route to the outside.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import ray

# isort: split
import psutil  # Ray brings it.
from harness import BINARY, PATIENCE_SECONDS, ROOT


def processes(home: str) -> list[psutil.Process]:
    """Returns those of the cluster with this home, even if their parents have gone."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == home:
                found.append(process)
    return found


@contextmanager
def local_ray(store_bytes: int = 200 << 20) -> Iterator[str]:
    """Gives the cluster's folder, whose name is short because Ray's sockets lie in it."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file Ray asks the clouds' metadata services where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),  # For the kernels.
            "PYTHONPATH": str(ROOT / "python"),
            "WARPFLIGHT_BIN": str(BINARY),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
            "SPT_NOENV": "1",  # A worker's title must not overwrite its environment.
        }
        with patch.dict(os.environ, environment):
            try:
                ray.init(
                    "local",
                    num_cpus=2,
                    num_gpus=0,
                    object_store_memory=store_bytes,
                    include_dashboard=False,
                    _temp_dir=home,
                )
                yield home
            finally:
                ray.shutdown()
                _, left = psutil.wait_procs(processes(home), timeout=PATIENCE_SECONDS / 4)
                left = [process for process in left if process in processes(home)]  # A zombie has no environment.
                for process in left:
                    process.kill()
                if left:
                    raise RuntimeError(f"Ray left processes behind: {left}")
