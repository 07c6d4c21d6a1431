"""Real servers and real small models, on the CPU. `scripts/test-live` runs this tier."""

import os
import socket
import subprocess
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest


@dataclass(frozen=True)
class TransformersServe:
    """It loads whichever model a request names, and holds no reply to a schema."""

    url: str
    log: Path

    TEXT = "HuggingFaceTB/SmolLM2-135M-Instruct"
    VISION = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    """Sees frames. The server drops the sound that comes with them."""
    SPEECH = "openai/whisper-tiny"

    def entry(self, model, **settings):
        """For a manifest's `models`. Models this small fail the check, so it is off."""
        usual = {"transport": "frames", "concurrency": 1, "retries": 0, "check": False}
        return {"model": model, "url": self.url, **usual, "max_tokens": 64, **settings}


@pytest.fixture(scope="session")
def transformers_serve(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    program = Path(sysconfig.get_path("scripts"), "transformers")
    # The models' own bfloat16 is slow on most CPUs.
    options = "--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"
    log = tmp_path_factory.mktemp("transformers") / "serve.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [program, "serve", *options],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        ) as process,
    ):
        try:
            _await_health(process, f"http://127.0.0.1:{port}/health", log)
            yield TransformersServe(f"http://127.0.0.1:{port}/v1", log)
        finally:
            process.kill()


def _await_health(process, url, log):
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False).is_success:
                return
        time.sleep(0.3)
    pytest.fail(f"transformers serve did not start:\n{log.read_text()[-2000:]}")
