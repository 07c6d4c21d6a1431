"""How busy a build keeps a server that only waits: 64 slots, and 1 s a request.

    python benchmarks/model_slots.py FOLDER [CASE ...]

FOLDER keeps the videos and their rendered inputs. The figure is the share of slot time that is
in use from a build's first request to its last reply, over all its shards and rounds.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

SLOTS = 64
VIDEOS = 8
CALLS = 1920


@dataclass(frozen=True)
class Case:
    seconds: int
    transport: str = "video"
    category: str = "onset"
    rounds: int = 1
    """Calls of a candidate that must follow one another."""


CASES = {
    "short": Case(10),
    "long": Case(120),
    "rounds": Case(10, category="span", rounds=2),
    "shared_path": Case(120, "shared_path"),
    "frames": Case(10, "frames"),
}
REPLIES = {
    "onset": {"heard": True, "seconds": 4.5},
    "span": {"seen": "a dog", "heard": "a bark", "presence": "present"},
}


async def wait_and_reply(listener, reply, wait_s):
    slots, held, sizes = asyncio.Semaphore(SLOTS), [], []
    completion = {"choices": [{"message": {"content": json.dumps(reply)}}]}

    async def answer(reader):
        head = await reader.readuntil(b"\r\n\r\n")
        if head.startswith(b"GET /slots"):
            return {"held": held, "sizes": sizes}
        if head.startswith(b"GET"):
            return {"data": []}
        sizes.append(left := int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        while left and (block := await reader.read(left)):
            left -= len(block)
        async with slots:
            began = time.monotonic()
            await asyncio.sleep(wait_s)
        # A late wake-up on a loaded machine is not counted as work.
        held.append((began, began + wait_s))
        return completion

    async def converse(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                body = json.dumps(await answer(reader)).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    server = await asyncio.start_server(converse, sock=listener, limit=2**22, backlog=256)
    await server.serve_forever()


def serve(*arguments):
    asyncio.run(wait_and_reply(*arguments))


@contextmanager
def waiting_server(reply, wait_s):
    """In a process of its own, so that it takes no turns with the client."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        spawn = multiprocessing.get_context("spawn")
        process = spawn.Process(target=serve, args=(listener, reply, wait_s))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()


def film(folder, seconds):
    """As inputs, these are about as large as busy real footage: 30 kB a second."""
    if (folder / f"{VIDEOS - 1}.mp4").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    ffmpeg, first = ["ffmpeg", "-loglevel", "error", "-y"], folder.parent / "picture.mp4"
    picture = f"testsrc2=s=640x352:r=2:d={seconds}"
    subprocess.run(
        [*ffmpeg, "-f", "lavfi", "-i", picture, "-preset", "veryfast", first], check=True
    )
    for number in range(VIDEOS):
        sound = "-f", "lavfi", "-i", f"anoisesrc=d={seconds}:seed={number}:a=0.2"
        codecs = "-c:v", "copy", "-aac_coder", "fast"
        subprocess.run(
            [*ffmpeg, "-i", first, *sound, *codecs, folder / f"{number}.mp4"], check=True
        )


def write_manifest(folder, case, url, candidates):
    rows = (f"{number % VIDEOS},2,8,sound {number}\n" for number in range(candidates))
    (folder / "events.csv").write_text("video,start,end,label\n" + "".join(rows))
    omni = {"model": "waits", "url": f"{url}/v1", "check": False, "transport": case.transport}
    manifest = {
        "name": "slots",
        "rules": "paper",
        "categories": [case.category],
        "splits": {},
        "caps": {"per_category": 1},
        "sources": [{"dataset": "table", "annotations": "events.csv", "media": "videos"}],
        # A new revision finds no stored replies.
        "models": {"omni": omni | {"revision": uuid.uuid4().hex}},
        "render": {"preset": "ultrafast", "max_height": 64},
    }
    (folder / "slots.yaml").write_text(json.dumps(manifest))
    return folder / "slots.yaml"


def prepare(folder, case):
    """One candidate a video renders all the inputs that the timed build will send."""
    from avforge.tasks.pipeline.sampling import sample
    from avforge.tasks.project import load_project

    film(folder / "videos", case.seconds)
    with waiting_server(REPLIES[case.category], 0) as url:
        sample(project := load_project(write_manifest(folder, case, url, VIDEOS)), VIDEOS)
    return project


def measure(folder, case):
    from avforge.flows.launch import run_build

    with waiting_server(REPLIES[case.category], 1) as url:
        run_build(write_manifest(folder, case, url, CALLS // case.rounds))
        seen = httpx.get(f"{url}/slots", trust_env=False).json()
    starts, ends = zip(*seen["held"], strict=True)
    busy = (sum(ends) - sum(starts)) / SLOTS / (max(ends) - min(starts))
    return f"{len(ends):,} calls of up to {max(seen['sizes']) / 1e6:.2f} MB, slots {busy:.1%} busy"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--prepare", action="store_true", help="only render the inputs")
    given = parser.parse_args()
    from avforge.flows.launch import connected

    cases = {name: CASES[name] for name in given.cases or CASES}
    projects = [prepare(given.folder / f"{case.seconds}s", case) for case in cases.values()]
    if not given.prepare:
        with connected(projects[0]):
            for name, case in cases.items():
                print(f"{name}: {measure(given.folder / f'{case.seconds}s', case)}", flush=True)


if __name__ == "__main__":
    main()
