"""A vLLM server of our own, by default on loopback, for as long as a block runs."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError
from avforge.models.client import api_key

_STOP_LIMIT_S = 60.0
_PERCEIVING: tuple[Role, ...] = ("omni", "holistic")


def vllm_arguments(
    role: Role, entry: ModelEntry, port: int, clips: Path, host: str = "127.0.0.1"
) -> list[str]:
    """What follows `vllm`. The user's own arguments come last, so that they win."""
    serve = entry.serve
    flags: dict[str, object] = {
        "--host": host,
        "--port": port,
        "--tensor-parallel-size": serve.gpus,
    }
    if role != "asr":
        flags["--max-model-len"] = serve.max_model_len
        # Otherwise a reply held to a schema can loop on whitespace until it is cut off.
        flags["--structured-outputs-config"] = (
            '{"backend": "xgrammar", "disable_any_whitespace": true}'
        )
    if role in _PERCEIVING:
        # The encoder's cache is at least this large, and must hold a whole input.
        flags["--max-num-batched-tokens"] = serve.max_model_len
        # That cache confuses clips that share their picture or their sound.
        flags["--mm-processor-cache-gb"] = 0
        flags["--trust-request-mm-kwargs"] = None
        if entry.transport == "shared_path":
            flags["--allowed-local-media-path"] = clips
    words = [str(word) for flag in flags.items() for word in flag if word is not None]
    return ["serve", entry.model, *words, *serve.args]


@dataclass(frozen=True, slots=True)
class Server:
    role: Role
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def failure(self, what: str = "stopped") -> BuildError:
        ending = self.log.read_text(errors="replace").strip()[-1500:]
        return BuildError(f"vLLM for {self.role} {what}. The end of {self.log}:\n{ending}")


@contextmanager
def serving(
    role: Role, entry: ModelEntry, *, clips: Path, log: Path, port: int = 0, host: str = "127.0.0.1"
) -> Iterator[Server]:
    """The server is healthy when the block begins, and its GPUs are free when it has ended."""
    port = _free(host, port)
    command = [*_program(entry), *vllm_arguments(role, entry, port, clips, host)]
    key = api_key(entry)
    for folder in (clips, log.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "avforge.models.keeper", str(_STOP_LIMIT_S), *command],
            env={
                "VLLM_NO_USAGE_STATS": "1",
                **os.environ,
                **({"VLLM_API_KEY": key} if key else {}),
            },
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    # Leaving closes the keeper's standard input, and waits for it to stop the server.
    with process:
        server = Server(role, f"http://{host}:{port}/v1", process, log)
        _await_health(server, entry.serve.startup_s)
        yield server


def _await_health(server: Server, limit_s: float) -> None:
    deadline, health = time.monotonic() + limit_s, server.url.removesuffix("/v1") + "/health"
    with httpx.Client(trust_env=False) as client:
        while time.monotonic() < deadline:
            if server.process.poll() is not None:
                raise server.failure()
            with suppress(httpx.TransportError):
                if client.get(health).is_success:
                    return
            time.sleep(0.2)
    raise server.failure(f"was not healthy after `serve.startup_s`, {limit_s:g} s")


def _program(entry: ModelEntry) -> list[str]:
    name, *rest = entry.serve.command
    # An environment that is not activated has its programs off PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if (program := shutil.which(name, path=path)) is None:
        raise BuildError(
            f"{name} is not installed. Run `pip install '.[gpu]'` in avforge's folder, or give "
            "the model the `url` of a running server."
        )
    return [program, *rest]


def _free(host: str, port: int) -> int:
    """Another server on the port would answer the health check in our own one's place."""
    try:
        with socket.create_server((host, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise BuildError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
