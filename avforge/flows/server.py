"""A Prefect server of our own, by default on loopback, for as long as a block runs.

Prefect's temporary server has no UI, and is killed before it has recorded the last task states.
"""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from avforge.core.errors import BuildError

_STOP_LIMIT_S = 20


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def await_ready(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.readline():
            raise self.failure()

    def failure(self) -> BuildError:
        self.process.wait()
        self.log.seek(0)
        ending = self.log.read().decode(errors="replace").strip()[-1500:]
        return BuildError(f"the Prefect server stopped. Its last words:\n{ending}")


@contextmanager
def own_server(
    *, host: str = "127.0.0.1", port: int = 0, ui: bool = False, login: str | None = None
) -> Iterator[Server]:
    """It is still starting when the block begins, so that the caller can do its imports.

    `login` is a name and a password, with a colon between them.
    """
    guard = {"PREFECT_SERVER_API_AUTH_STRING": login} if login else {}
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise BuildError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
    with listener, tempfile.TemporaryFile() as log:
        url = "http://{}:{}".format(*listener.getsockname())
        process = subprocess.Popen(
            # -P keeps the user's own `flows` or `tasks.py` off the module path.
            [sys.executable, "-P", "-m", "avforge.flows.serve", str(listener.fileno())],
            env=os.environ | _settings(url, ui=ui) | guard,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # It must outlive a Ctrl-C, to record it. It ends when its standard input closes.
            start_new_session=True,
        )
        listener.close()
        with process:
            try:
                yield Server(url, process, log)
            finally:
                try:
                    process.communicate(timeout=_STOP_LIMIT_S)
                except subprocess.TimeoutExpired:
                    process.kill()


def _settings(url: str, *, ui: bool) -> dict[str, str]:
    # The database may hold the user's deployments, whose runs this server must not touch.
    idle = "SCHEDULER", "LATE_RUNS", "FOREMAN", "TRIGGERS"
    return {
        "PREFECT_SERVER_UI_ENABLED": str(ui),
        # Relative, so that the UI works through a tunnel on any port.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default any web page could call the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": url,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in idle},
    }
