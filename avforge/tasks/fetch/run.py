"""Works through the downloads, a few at a time, and remembers the dead."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeAlias

from filelock import FileLock, Timeout
from pydantic import Field

from avforge.core.errors import BuildError, InputError, Outage, Reject
from avforge.core.hashing import digest
from avforge.core.manifest import Manifest
from avforge.core.stored import Stored
from avforge.core.workspace import Workspace
from avforge.tasks.fetch.cut import deliver
from avforge.tasks.fetch.download import DownloadFailed, Gone, Throttled, download, require_yt_dlp
from avforge.tasks.fetch.jobs import Job, Outcome, Refusal, Status, survey

Attempt: TypeAlias = tuple[list[Outcome], DownloadFailed | None]

_WORKERS = 2
_FAILURES_IN_A_ROW = 10


class DeadList(Stored):
    reasons: dict[str, str] = Field(default_factory=dict)
    """By URL and window."""


@dataclass(frozen=True, slots=True)
class FetchReport:
    present: int
    """Videos that were there already."""
    outcomes: tuple[Outcome, ...]
    refusals: tuple[Refusal, ...]

    def count(self, status: Status) -> int:
        return sum(outcome.status == status for outcome in self.outcomes)


def dead_list(manifest: Manifest) -> Path:
    return manifest.workspace / "state" / "dead.json"


def fetch(
    manifest: Manifest,
    *,
    where: str = "manifest",
    only: Collection[str] | None = None,
    retry_dead: bool = False,
    cookies: Path | None = None,
    progress: Callable[[Outcome, int, int], None] = lambda outcome, done, total: None,
) -> FetchReport:
    """`where` names the manifest in errors, and `only` holds ids as `Source.id` gives them."""
    if cookies and not cookies.is_file():
        raise InputError(f"there is no cookie file {cookies}")
    found = survey(manifest, None if only is None else set(only), where=where)
    outcomes: list[Outcome] = []
    if found.jobs:
        require_yt_dlp()
        try:
            with closing(_work(found.jobs, manifest, retry_dead, cookies)) as work:
                for outcome in work:
                    outcomes.append(outcome)
                    progress(outcome, len(outcomes), len(found.jobs))
        except Timeout:
            raise BuildError(f"another fetch is running in {manifest.workspace}") from None
        except OSError as error:
            raise BuildError(f"fetch cannot go on: {error}") from None
    outcomes.sort(key=lambda outcome: outcome.source_id)
    return FetchReport(found.present, tuple(outcomes), found.refusals)


def _work(
    jobs: Sequence[Job], manifest: Manifest, retry_dead: bool, cookies: Path | None
) -> Generator[Outcome, None, None]:
    manifest.workspace.mkdir(parents=True, exist_ok=True)
    with FileLock(manifest.workspace / ".fetch.lock", blocking=False):
        file = dead_list(manifest)
        dead = dict(DeadList.read(file).reasons) if file.exists() else {}
        by_url: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            if job.address in dead and not retry_dead:
                yield job.ends("dead", dead[job.address])
            else:
                by_url[job.link.url].append(job)

        addresses = {job.source.id: job.address for job in jobs}
        stop = Event()
        attempt = partial(_attempt, manifest=manifest, cookies=cookies, stop=stop)
        workers = manifest.run.workers or _WORKERS
        with ThreadPoolExecutor(workers) as pool:
            try:
                for outcome in _paced(by_url.values(), partial(pool.submit, attempt), workers):
                    address = addresses[outcome.source_id]
                    if outcome.status == "dead":
                        dead[address] = outcome.detail
                        DeadList(reasons=dead).write(file)
                    elif outcome.status == "fetched" and address in dead:
                        del dead[address]
                        DeadList(reasons=dead).write(file)
                    yield outcome
            finally:
                stop.set()


def _paced(
    groups: Iterable[list[Job]], submit: Callable[[list[Job]], Future[Attempt]], workers: int
) -> Iterator[Outcome]:
    """Leaves a host alone once it asks for a pause, or keeps failing."""
    running: dict[Future[Attempt], str] = {}
    failures: Counter[str] = Counter()
    paused: dict[str, str] = {}

    def collect() -> Iterator[Outcome]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            host = running.pop(future)
            outcomes, failure = future.result()
            failures[host] = 0 if failure is None else failures[host] + 1
            if isinstance(failure, Throttled) or failures[host] >= _FAILURES_IN_A_ROW:
                paused[host] = f"not tried, after this from {host}: {failure}"
            yield from outcomes

    for jobs in groups:
        while len(running) >= workers:
            yield from collect()
        host = jobs[0].link.url.split("/")[2]
        if host in paused:
            yield from (job.ends("failed", paused[host]) for job in jobs)
        else:
            running[submit(jobs)] = host
    while running:
        yield from collect()


def _attempt(jobs: list[Job], *, manifest: Manifest, cookies: Path | None, stop: Event) -> Attempt:
    """One download serves every clip of its video. It is kept only while it is unfinished."""
    url = jobs[0].link.url
    folder = Workspace(manifest.workspace).cache.folder / "downloads" / digest(url)
    outcomes: list[Outcome] = []
    seen = any(job.source.material == "video" for job in jobs)
    height = manifest.render.max_height if seen else None
    try:
        video = download(url, folder, height=height, cookies=cookies, stop=stop)
        for outcome in deliver(video, jobs):
            outcomes.append(outcome)
    except Gone as gone:
        outcomes = [job.ends("dead", str(gone)) for job in jobs]
    except DownloadFailed as failure:
        return [job.ends("failed", str(failure)) for job in jobs], failure
    except (Reject, Outage) as error:
        problem = error.detail if isinstance(error, Reject) else str(error)
        ended = {outcome.source_id for outcome in outcomes}
        outcomes += [job.ends("failed", problem) for job in jobs if job.source.id not in ended]
    shutil.rmtree(folder, ignore_errors=True)
    return outcomes, None
