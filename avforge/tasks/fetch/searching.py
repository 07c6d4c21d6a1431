"""Keywords become rows of `found.csv`, which a person may prune before or after the download."""

import csv
import io
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_plus

from filelock import FileLock, Timeout
from pydantic import Field

from avforge.converters.recordings import FOUND, id_of_url
from avforge.core.errors import BuildError, InputError
from avforge.core.files import write_durably
from avforge.core.hashing import digest
from avforge.core.manifest import Search
from avforge.core.stored import Stored
from avforge.tasks.fetch.download import DownloadFailed, Throttled, listing, require_yt_dlp
from avforge.tasks.project import Project
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings
from avforge.tasks.scheduling import Progress, unwatched

_HEADINGS = "url", "language", "domain", "title", "seconds"


class SearchLedger(Stored):
    """Of one source. It keeps a row that someone deleted from coming back."""

    searches: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The ids that each one added."""


@dataclass(frozen=True, slots=True)
class Searched:
    keyword: str
    added: int = 0
    failure: str = ""


def search(
    project: Project, *, cookies: Path | None = None, progress: Progress = unwatched
) -> list[Searched]:
    """Each keyword is searched once, so that a benchmark does not drift with a site's ranking."""
    done: list[Searched] = []
    for entry in project.manifest.sources:
        if entry.search and entry.media:
            require_yt_dlp()
            ledger = project.workspace.root / "state" / "searches" / f"{digest(entry.title)}.json"
            ledger.parent.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(project.workspace.root / ".fetch.lock", blocking=False):
                    done += _search(entry.search, entry.media, ledger, project, cookies, progress)
            except Timeout:
                raise BuildError(f"another fetch is running in {project.workspace.root}") from None
    return done


def _search(
    given: Search,
    media: Path,
    ledger: Path,
    project: Project,
    cookies: Path | None,
    progress: Progress,
) -> Iterator[Searched]:
    table, downloads = media / FOUND, project.workspace.cache.folder / "downloads"
    searches = SearchLedger.read(ledger).searches if ledger.exists() and table.exists() else {}
    shortest, longest = bounds = project.settings(LongAudioSettings, "long_audio").duration_s
    queries = [
        (domain, language, keyword)
        for domain, lists in given.keywords.items()
        for language, keywords in lists.items()
        for keyword in keywords
    ]
    for number, (domain, language, keyword) in enumerate(queries):
        progress("search", number, len(queries))
        address = _address(given, keyword)
        if (key := digest(address, given.results, bounds)) in searches:
            continue
        try:
            listed = listing(address, given.results, downloads, cookies)
        except DownloadFailed as failure:
            yield Searched(keyword, failure=str(failure))
            if isinstance(failure, Throttled):
                return
            continue
        known = {name for names in searches.values() for name in names}
        fresh = {
            name: (each.url, language, domain, _as_text(each.title), each.duration)
            for each in listed
            if (name := id_of_url(each.url)) not in known
            and shortest <= (each.duration or shortest) <= longest
        }
        _append(table, list(fresh.values()))
        searches[key] = tuple(fresh)
        SearchLedger(searches=searches).write(ledger)
        yield Searched(keyword, len(fresh))


def _address(given: Search, keyword: str) -> str:
    query = quote_plus(keyword) if "://" in given.address else keyword
    return given.address.replace("{results}", str(given.results)).replace("{query}", query)


def _as_text(title: str) -> str:
    """A spreadsheet would run a stranger's title as a formula."""
    title = " ".join(title.split())
    return f"'{title}" if title.startswith(("=", "+", "-", "@")) else title


def _append(table: Path, rows: Sequence[Sequence[object]]) -> None:
    headings = ",".join(_HEADINGS).encode()
    # The mark makes Excel read Chinese titles as UTF-8.
    before = table.read_bytes() if table.exists() else BOM_UTF8 + headings
    if not before.removeprefix(BOM_UTF8).startswith(headings):
        raise InputError(
            f"{table} no longer begins with {headings.decode()}, so no rows can be added. Save it "
            "with those columns and with commas, or rename it and name it as `annotations`."
        )
    added = io.StringIO()
    csv.writer(added, lineterminator="\n").writerows(rows)
    write_durably(table, before.rstrip(b"\r\n") + b"\n" + added.getvalue().encode())
