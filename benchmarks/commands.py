"""Runs the `avforge` command as a user would, and measures it."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import psutil


@dataclass(frozen=True)
class Timed:
    output: dict
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of its largest process."""
    tree_mb: float
    """Of all its processes together, such as Prefect's server, sampled twice a second."""

    def __str__(self):
        memory = f"{self.peak_mb:,.0f} MB ({self.tree_mb:,.0f} MB in all processes)"
        return f"{self.wall_s:.1f} s ({self.cpu_s:.1f} s of CPU), {memory}"


def timed(*arguments, module="avforge"):
    command = [sys.executable, "-P", "-m", module, *map(str, arguments), "--json"]
    start, ended = time.perf_counter(), threading.Event()
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
        ThreadPoolExecutor(1) as sampler,
    ):
        tree_bytes = sampler.submit(peak_of_tree, psutil.Process(process.pid), ended)
        try:
            output = process.stdout.read()
        finally:
            ended.set()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read()[-2000:])
    wall_s, cpu_s = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak_mb = usage.ru_maxrss / 1024
    return Timed(
        json.loads(output), wall_s, cpu_s, peak_mb, max(peak_mb, tree_bytes.result() >> 20)
    )


def peak_of_tree(top, ended):
    peak = 0
    while not ended.wait(0.5):
        with suppress(psutil.NoSuchProcess):
            tree = top, *top.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in tree))
    return peak
