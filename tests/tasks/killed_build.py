"""Builds a manifest, and dies without warning at the n-th time that a file takes its place."""

import itertools
import os
import signal
import sys
from pathlib import Path

from avforge.tasks.pipeline.building import build
from avforge.tasks.project import load_project
from avforge.tasks.scheduling import Threads

if __name__ == "__main__":
    renames, last = itertools.count(1), int(sys.argv[2])

    def watch(event, arguments):
        if event == "os.rename" and next(renames) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    project = load_project(Path(sys.argv[1]))
    sys.addaudithook(watch)
    with project.workspace.claimed():
        build(project, Threads(workers=1))
    print(next(renames) - 1)
