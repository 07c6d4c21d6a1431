"""The task that runs one shard, wherever that is."""

import ctypes
import pickle
import threading
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from avforge.core.errors import BuildError, Outage, explaining_io

_THREADS: dict[Path, int] = {}
"""By job, those of this process that are at work."""


class _Halt(BaseException):
    """No Exception, so that nothing takes it for a fault of the media."""


def run_shard(title: str, job: Path, out: Path) -> None:
    """Prefect walks and stores what a task is given, so it is given paths."""
    try:
        with explaining_io():
            try:
                _THREADS[job] = threading.get_ident()
                work, units = pickle.loads(job.read_bytes())
                out.write_bytes(pickle.dumps(work(units)))
            finally:
                _THREADS.pop(job, None)
    except (_Halt, Outage) as error:
        if isinstance(error, _Halt) or not job.exists():
            raise BuildError("the build has stopped") from None
        raise


def withdraw(job: Path) -> None:
    """It is not tried again. If a thread here runs it, that is interrupted as if by Ctrl-C."""
    job.unlink(missing_ok=True)
    if thread := _THREADS.pop(job, None):
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Halt))


def _is_outage(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), Outage)


SHARD_TASK = task(
    task_run_name="{title}",
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=2,
    retry_delay_seconds=[1, 4],
    retry_condition_fn=_is_outage,
)(run_shard)
