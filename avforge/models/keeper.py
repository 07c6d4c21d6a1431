"""Runs a server until standard input closes, then stops it and all its workers.

The kernel closes the pipe however its owner dies, so even a killed build leaves no GPU taken.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from select import select


def keep(limit_s: float, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        while server.poll() is None and not select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(limit_s)
        _clear(server)


def _clear(server: subprocess.Popen[bytes]) -> None:
    """A worker holds its GPU memory until it is gone, and the next role needs that memory."""
    with suppress(ProcessLookupError):
        for _ in range(100):
            os.killpg(server.pid, signal.SIGKILL)
            server.poll()
            time.sleep(0.05)


if __name__ == "__main__":
    keep(float(sys.argv[1]), sys.argv[2:])
