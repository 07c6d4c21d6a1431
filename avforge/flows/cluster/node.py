"""The process behind `ray_node`. It prints its address when ready, and stops when its input ends.

`ray start` cannot keep a cluster on loopback. Even with usage statistics off, it also runs a
process that asks three clouds' metadata services where it is and reports to Ray's makers.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from select import select
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import psutil
from ray._private import utils
from ray._private.node import Node
from ray._private.parameter import RayParams

_LONGEST_TEMP = 20  # The paths of Ray's sockets must fit in 107 bytes.


class _Node(Node):  # type: ignore[misc]
    def start_api_server(self, **_: object) -> None:
        """The dashboard, which does that reporting."""


def _start(folder: str, **given: Any) -> Node:
    # Each node's agent then serves no metrics, which it would do on every interface.
    utils.get_dashboard_dependency_error = lambda: ImportError("no dashboard is wanted")
    settings = RayParams(
        temp_dir=folder,
        no_monitor=True,
        include_log_monitor=False,
        # Shards pass paths. The default is 30% of the machine's memory.
        object_store_memory=100 << 20,
        # Ray takes any device in /dev/vfio for a TPU, and asks Google's metadata service about it.
        resources={"TPU": 0},
        **given,
    )
    return _Node(settings, head="gcs_address" not in given, shutdown_at_exit=False)


def _clear_session() -> None:
    """It has Ray's servers and workers, and the ffmpeg of any worker that was killed."""

    def others() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                alive = process.status() != psutil.STATUS_ZOMBIE
                if alive and os.getsid(process.pid) == os.getpid() != process.pid:
                    found.append(process)
        return found

    while left := others():
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ready = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    temp = gettempdir() if len(gettempdir()) <= _LONGEST_TEMP else "/tmp"
    with TemporaryDirectory(prefix="ray-", dir=temp, ignore_cleanup_errors=True) as folder:
        try:
            node = _start(folder, **json.loads(sys.argv[1]))
            os.write(ready, f"{node.gcs_address}\n".encode())
            while not node.dead_processes() and not select([sys.stdin], [], [], 0.5)[0]:
                pass
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _clear_session()


if __name__ == "__main__":
    main()
