"""The process behind `own_server`. It prints a line when ready, and stops when its input ends."""

import os
import socket
import sys
import threading

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings
from starlette.middleware.trustedhost import TrustedHostMiddleware


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        home = get_current_settings().home
        home.mkdir(parents=True, exist_ok=True)
        # Two first builds at once would both create the database.
        with FileLock(home / "avforge-startup.lock"):
            await super().startup(sockets)
        if self.started:
            os.write(_READY, b"ready\n")


def _stop_at_end_of_input(server: uvicorn.Server) -> None:
    """The pipe also closes when the parent is killed, so no server is ever left behind."""
    os.read(sys.stdin.fileno(), 1)
    server.should_exit = True


if __name__ == "__main__":
    _READY = os.dup(sys.stdout.fileno())
    # Nobody reads the pipe after the first line, so stray output would fill it.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    listener = socket.socket(fileno=int(sys.argv[1]))
    hosts = [listener.getsockname()[0], "localhost"]
    app = TrustedHostMiddleware(create_app(final=True), allowed_hosts=hosts)
    server = _Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))
    threading.Thread(target=_stop_at_end_of_input, args=[server], daemon=True).start()
    server.run([listener])
