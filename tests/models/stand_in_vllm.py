"""Takes the place of the `vllm` command: the test server, set up by the flags that it is given.

Its first argument is a folder that stands for the GPUs. Like vLLM it has a worker, which holds
them until it is killed.
"""

import argparse
import fcntl
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.modelserver import ModelServer

HANDLERS = {
    "onset/summarise": lambda call: {"summary": "A bell rings."},
    "onset/rewrite": lambda call: {"question": "When does it ring?"},
    "onset/locate": lambda call: {"heard": True, "seconds": call.beeps[0][0]},
}


def command(gpus):
    gpus.mkdir(exist_ok=True)
    return [sys.executable, "-m", __name__, str(gpus)]


def seize(gpus):
    """Raises BlockingIOError while any process of an earlier server lives."""
    memory = (gpus / "memory").open("w")
    try:
        fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        memory.close()
        raise
    return memory


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("gpus", type=Path)
    parser.add_argument("verb", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--port", type=int)
    parser.add_argument("--allowed-local-media-path", type=Path)
    parser.add_argument("--trust-request-mm-kwargs", action="store_true")
    given, _ = parser.parse_known_args()
    if given.model == "too/large":
        sys.exit("CUDA out of memory")
    memory = seize(given.gpus)
    subprocess.Popen(["sleep", "600"], pass_fds=[memory.fileno()])
    with (given.gpus / "loaded").open("a") as loaded:
        print(given.model, file=loaded)
    with ModelServer(
        HANDLERS,
        given.model,
        port=given.port,
        key=os.environ.get("VLLM_API_KEY"),
        trusts_kwargs=given.trust_request_mm_kwargs,
        allowed_path=given.allowed_local_media_path,
    ):
        signal.pause()


if __name__ == "__main__":
    main()
