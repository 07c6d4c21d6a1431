"""What runs in the process whose memory is capped."""

import io
import resource
import sys
from contextlib import redirect_stderr, redirect_stdout

import psutil
import pyarrow as pa

from avforge.cli import main
from tests.benches import rejections_of

# Less than the files that are refused for their size, so reading one first would fail.
ROOM = 400_000_000


def under_cap(function, *arguments):
    # Threads and Arrow's arena take address space by the machine's size, not the input's.
    pa.set_memory_pool(pa.system_memory_pool())
    pa.set_cpu_count(1)
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + ROOM, hard))
    return function(*arguments)


def command(arguments):
    sys.argv = ["avforge", *map(str, arguments)]
    with redirect_stderr(output := io.StringIO()), redirect_stdout(output):
        try:
            main()
        except SystemExit as ended:
            return ended.code, output.getvalue()


def rejected(bench):
    bench.build(run={"workers": 1})
    return {row["video_id"]: (row["reason"], row["detail"]) for row in rejections_of(bench.latest)}
