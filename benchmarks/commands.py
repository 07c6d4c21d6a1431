"""Runs the `avforge` command as a user would, and measures it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryFile


@dataclass(frozen=True)
class Timed:
    output: dict
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of its largest process."""

    def __str__(self):
        return f"{self.wall_s:.1f} s ({self.cpu_s:.1f} s of CPU), {self.peak_mb:,.0f} MB"


def timed(*arguments):
    command = [sys.executable, "-P", "-m", "avforge", *map(str, arguments), "--json"]
    start = time.perf_counter()
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read()[-2000:])
    wall_s, cpu_s = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Timed(json.loads(output), wall_s, cpu_s, usage.ru_maxrss / 1024)
