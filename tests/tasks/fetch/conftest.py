import os
import socket
from threading import Thread

import pytest

from tests.tasks.fetch.host import Host, make_video


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("hosted") / "video.mp4")


@pytest.fixture(autouse=True)
def host(monkeypatch):
    """The only address that a test here can reach."""
    server = Host()
    resolve = socket.getaddrinfo

    def only_ours(name, port, *rest, **options):
        if (name, port) != server.server_address:
            pytest.fail(f"a test tried to reach {name}:{port}")
        return resolve(name, port, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
