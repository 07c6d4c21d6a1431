"""Builds on a head and two workers, while things break.

Every ffmpeg and every model call waits at a gate until the rig lets it through. A fault strikes at
a gate, so it hits work that is under way however fast or loaded the machine is.
"""

import errno
import json
import os
import queue
import shutil
import signal
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from random import Random

import psutil

from avforge.tasks.release.verifying import verify
from tests.flows import clusters
from tests.flows.clusters import alive, contents, family, until
from tests.modelserver import ModelServer, Refusal, Said

TIMEOUT_S = 10
_STOPPED = psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP
GATES = {
    "kill ffmpeg": ("ffmpeg",),
    "kill a worker": ("ffmpeg",),
    "kill a node": ("ffmpeg",),
    "kill the driver": ("ffmpeg", "call"),
    "kill the driver as it publishes": ("publish",),
    "SIGTERM": ("ffmpeg", "call"),
    "Ctrl-C": ("ffmpeg", "call"),
    "model down": ("call",),
    "model slow": ("call",),
    "Prefect restarts": ("ffmpeg", "call"),
    "Prefect down": ("ffmpeg", "call"),
    "disk full": ("ffmpeg", "call"),
    "truncate a cache file": ("ffmpeg", "call"),
}
SURVIVED = {"kill ffmpeg", "kill a worker", "kill a node", "model slow"}
"""The build that they hit must not even stop."""


@dataclass
class Held:
    gate: str
    ffmpeg: psutil.Process | None = None
    passed: threading.Event | None = None

    def release(self):
        if self.passed:
            self.passed.set()
        if self.ffmpeg:
            with suppress(psutil.NoSuchProcess):
                self.ffmpeg.resume()


class Rig(ExitStack):
    def __init__(self, bench, seed):
        super().__init__()
        self.bench, self.random, self.logs = bench, Random(seed), bench.folder / "logs"
        self.struck, self.exits, self.stops_s = Counter(), Counter(), []
        self.releases, self.repeated, self.addresses = 0, [], set()
        self._calls, self._serials = queue.SimpleQueue(), defaultdict(set)
        self._repairs, self._build, self._doomed = [], None, False
        self._gated = self._model_down = False

    def __enter__(self):
        super().__enter__()
        bench, handlers = self.bench, dict.fromkeys(clusters.ANSWERS, self._answer)
        self.model = ModelServer(handlers).__enter__()
        self.callback(lambda: self._model_down or self.model.__exit__())
        omni = self.model.entry(check=False, retries=2, timeout_s=TIMEOUT_S)
        self.expected = contents(bench.build(models={"omni": omni}).release)
        self._start_afresh()
        self._gated = True

        self.manifest = bench.manifest(cluster=clusters.TWO_HERE)
        (gate := bench.folder / "gate").mkdir()
        hold = f'case "$*" in *-version) ;; *) : >{gate}/$$; kill -STOP $$;; esac'
        script = f'{hold}\nexec {shutil.which("ffmpeg")} "$@"'
        self.port = clusters.free_port()
        self.env = clusters.with_program(self.logs, "ffmpeg", script) | {
            "PREFECT_API_URL": f"http://127.0.0.1:{self.port}/api",
            "PREFECT_CLIENT_MAX_RETRIES": "2",
        }
        self.workers = [self._join(), self._join()]
        self.callback(self._stop_all)
        self._start_prefect()
        return self

    def run(self, faults):
        """Each is a name, and the gates to let pass first. Ends with a build that succeeds."""
        self._waiting = deque([name, passes] for name, passes in faults)
        while True:
            self._build = clusters.start("build", self.manifest, log=self._log, env=self.env)
            self._doomed, looked = False, False
            deadline = time.monotonic() + 600
            while self._build.poll() is None:
                assert time.monotonic() < deadline, self.log
                self._refuse_partial_release()
                for held in self._arrivals():
                    if not looked:
                        looked = True
                        self.addresses |= clusters.addresses_of(family(self._build, *self.workers))
                    self._strike(held)
                    held.release()
                time.sleep(0.01)
            if self._judge_exit():
                if not self._waiting:
                    return
                self._start_afresh()

    @property
    def log(self):
        return self._log.read_text()[-4000:]

    @property
    def _log(self):
        return self.logs / "build.log"

    def _judge_exit(self):
        code = self._build.returncode
        self.exits[code] += 1
        assert "Traceback" not in self._log.read_text(), self.log
        assert code == 0 or self._doomed, self.log
        for held in self._arrivals():
            held.release()
        while self._repairs:
            self._repairs.pop()()
        for release in self.bench.work.glob("releases/v*"):
            assert (release.name, verify(release).ok) == ("v0001", True)
            assert contents(release) == self.expected
        if code == 0:
            assert contents(self.bench.latest) == self.expected
            self.releases += 1
        return code == 0

    def _refuse_partial_release(self):
        for release in self.bench.work.glob("releases/[!.]*"):
            listed = json.loads((release / "release.json").read_text())["files"]
            assert all((release / path).is_file() for path in listed)

    def _start_afresh(self):
        for name in ("cache", "state", "releases"):
            shutil.rmtree(self.bench.work / name)
        self._serials.clear()

    def _answer(self, call):
        """Serial numbers tell a reply that was stored from one that was lost on its way."""
        earlier = self._serials[call.stage, call.prompt, call.media_id]
        stored = self.bench.work.glob("state/replies/*/*.json")
        if earlier & {json.loads(path.read_text()).get("reasoning") for path in stored}:
            self.repeated.append(call.stage)
        earlier.add(serial := os.urandom(8).hex())
        if self._gated:
            self._calls.put(held := Held("call", passed=threading.Event()))
            held.passed.wait(120)
        if self._model_down:
            return Refusal(503, "The engine is dead.")
        return Said(json.dumps(clusters.ANSWERS[call.stage](call)), reasoning=serial)

    def _arrivals(self):
        for mark in (self.bench.folder / "gate").iterdir():
            try:
                if (ffmpeg := psutil.Process(int(mark.name))).status() in _STOPPED:
                    mark.unlink()
                    yield Held("ffmpeg", ffmpeg)
            except psutil.NoSuchProcess:
                mark.unlink(missing_ok=True)
        while not self._calls.empty():
            yield self._calls.get()
        if any(self.bench.work.glob("releases/.staging/media/*")):
            yield Held("publish")

    def _strike(self, held):
        if self._doomed or not self._waiting or held.gate not in GATES[self._waiting[0][0]]:
            return
        name, passes = fault = self._waiting[0]
        if passes:
            fault[1] -= 1
        elif held.ffmpeg and held.ffmpeg not in family(*self.workers):
            return
        elif self._inflict(name, held):
            self._waiting.popleft()
            self._doomed = name not in SURVIVED
            self.struck[name] += 1
            print(name, "at", held.gate, flush=True)

    def _inflict(self, name, held):
        """False if it missed."""
        match name:
            case "kill ffmpeg":
                held.release()
                time.sleep(self.random.uniform(0, 0.08))
                if not alive(held.ffmpeg):
                    return False
                held.ffmpeg.kill()
            case "kill a worker":
                held.ffmpeg.parent().kill()
            case "kill a node":
                [node] = [each for each in self.workers if held.ffmpeg in family(each)]
                for process in family(node):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                node.wait()
                self.workers[self.workers.index(node)] = self._join()
            case "kill the driver" | "kill the driver as it publishes":
                self._signal(signal.SIGKILL, held)
            case "SIGTERM":
                self._signal(signal.SIGTERM, held)
            case "Ctrl-C":
                self._signal(signal.SIGINT, held)
            case "model down":
                self._model_down = True
                self.model.__exit__()
                self._repairs.append(self._start_model)
            case "model slow":
                threading.Timer(TIMEOUT_S + 1, held.passed.set).start()
                held.passed = None
            case "Prefect restarts":
                self._kill_prefect()
                self._start_prefect(wait=False)
                self._repairs.append(self._await_prefect)
            case "Prefect down":
                self._kill_prefect()
                self._repairs.append(self._start_prefect)
            case "disk full":
                self._fill_disk()
            case "truncate a cache file":
                return self._truncate(held)
        return True

    def _signal(self, number, held):
        """The work that is held never ends by itself, so a build that waited for it would hang."""
        left = [*family(self._build), *filter(None, [held.ffmpeg])]
        began = time.monotonic()
        self._build.send_signal(number)
        assert self._build.wait(120) != 0
        until(lambda: not any(map(alive, left)), 120)
        if number != signal.SIGKILL:
            self.stops_s.append(round(time.monotonic() - began, 1))

    def _truncate(self, held):
        """As a power cut does."""
        if not any(self.bench.work.glob("cache/clips/*/*.mp4")):
            return False
        self._signal(signal.SIGKILL, held)
        pattern = self.random.choice(["clips/*/*.mp4", "*/??/*.json"])
        file = self.random.choice(sorted((self.bench.work / "cache").glob(pattern)))
        os.truncate(file, self.random.randrange(file.stat().st_size))
        return True

    def _fill_disk(self):
        assert self.bench.work.is_mount(), "the workspace needs a small filesystem of its own"
        with (ballast := self.bench.work / "ballast").open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 16))
            except OSError as error:
                assert error.errno == errno.ENOSPC
        self._repairs.append(ballast.unlink)

    def _join(self):
        arguments = "cluster", "join", self.manifest, "--cpus", 1
        return clusters.start(*arguments, log=self.logs / "join.log", env=self.env)

    def _start_model(self):
        self._model_down = False
        self.model.__enter__()

    def _start_prefect(self, *, wait=True):
        (log := self.logs / "prefect.log").unlink(missing_ok=True)
        self.prefect = clusters.start("ui", "--port", self.port, log=log)
        if wait:
            self._await_prefect()

    def _await_prefect(self):
        until(lambda: "is at" in (self.logs / "prefect.log").read_text())

    def _kill_prefect(self):
        for process in (servers := family(self.prefect)):
            process.kill()
        self.prefect.wait()
        until(lambda: not any(map(alive, servers)))

    def _stop_all(self):
        roots = [*filter(None, [self._build]), *self.workers, self.prefect]
        left = family(*(each for each in roots if each.poll() is None))
        for process in roots:
            clusters.stop(process)
        until(lambda: not any(map(alive, left)), 60)
