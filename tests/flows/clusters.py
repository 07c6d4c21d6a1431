"""A small benchmark, the processes that build it on Ray, and ways to compare the results."""

import hashlib
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import av
import psutil

from tests.benches import AVFORGE, items_of, rejections_of
from tests.selftiming import Film

TWO_HERE = {"nodes": 2, "interface": "lo"}
ANSWERS = {
    "onset/locate": lambda call: {"heard": True, "seconds": call.beeps[0][0]},
    "sync/probe": lambda call: {"speech": False, "voice_over": False, "added_music": False},
}


def lay_out(bench, films=3):
    """Each film gives an onset item and a sync four, with a model call for each of the two."""
    for number in range(films):
        bench.add(Film(number, 6, events=((4.3, 5),)))
        bench.row(f"v{number}", 4, 5, f"class{number}")
    bench.settings |= {
        "categories": ["onset", "sync"],
        "render": {"preset": "ultrafast"},
        "settings": {
            "onset": {"context_s": [5, 5]},
            "sync": {"mechanisms": ["global_shift"], "clip_s": [3, 3], "region_s": [2, 2]},
        },
    }
    return bench


def contents(release):
    """All that a user of the release gets, with each clip as its decoded frames and samples."""
    items = [item | {"clip": _decoded(item["clip"])} for item in items_of(release)]
    return items, rejections_of(release)


def _decoded(clip):
    with av.open(str(clip)) as container:
        frames = container.decode(video=0, audio=0)
        return hashlib.sha256(b"".join(frame.to_ndarray().tobytes() for frame in frames)).digest()


def start(*arguments, log, env=None):
    with log.open("ab") as output:
        command = [*AVFORGE, *map(str, arguments)]
        return subprocess.Popen(
            command, stdout=output, stderr=output, env=env, start_new_session=True
        )


@contextmanager
def running(*arguments, **options):
    process = start(*arguments, **options)
    try:
        yield process
    finally:
        stop(process)


def stop(process):
    process.terminate()
    try:
        process.wait(120)
    finally:
        process.kill()


def until(condition, limit_s=400, every_s=0.05):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(every_s)
    return found


def family(*processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [root := psutil.Process(process.pid), *root.children(recursive=True)]
    return found


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def addresses_of(processes):
    """Those that they listen on or talk to."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for each in process.net_connections():
                found |= {end.ip.removeprefix("::ffff:") for end in (each.laddr, each.raddr) if end}
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def with_program(folder, name, script, env=None):
    """An environment in which `name` runs the script."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    env = env or os.environ
    return {**env, "PATH": f"{folder}{os.pathsep}{env['PATH']}"}
