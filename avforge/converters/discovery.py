"""Recognises official downloads, users' tables and folders of videos, and pairs them up."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from avforge.converters import CONVERTERS, Conversion, Converter, convert, maverix
from avforge.converters.errors import MissingColumn
from avforge.converters.listing import list_folder
from avforge.converters.table import NAMING_COLUMNS, read_table
from avforge.core.errors import InputError
from avforge.core.manifest import SourceEntry

# Datasets cut different clips from one YouTube video and name them alike, so a folder is a
# dataset's only if nearly all of its videos are.
_OFFICIAL_SHARE = 0.8
_HEAD_BYTES = 65_536
_SPREADSHEETS = ".csv", ".tsv", ".xlsx", ".xls", ".ods"


@dataclass(frozen=True, slots=True)
class Found:
    entry: SourceEntry
    """With absolute paths."""
    videos: int
    with_media: int
    advice: str = ""


@dataclass(frozen=True, slots=True)
class Skipped:
    path: Path
    reason: str


@dataclass(frozen=True, slots=True)
class Findings:
    found: tuple[Found, ...]
    skipped: tuple[Skipped, ...]


def find_datasets(folder: Path) -> Findings:
    """Every entry that is found has been converted once, so it is known to work."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    search = _Search(folder.resolve())
    search.official()
    search.tables()
    search.bare_videos(search.top)
    search.stray_sheets()
    return Findings(tuple(search.found), tuple(search.skipped))


class _Search:
    def __init__(self, top: Path) -> None:
        self.top = top
        # Those that borrow another dataset's videos come after it.
        self.converters = sorted(CONVERTERS.entries.values(), key=lambda c: bool(c.media_from))
        frames = {name for converter in self.converters for name in converter.frame_folders}
        self.listing = list_folder(top, skipping=frames)
        self.found: list[Found] = []
        self.skipped = [Skipped(*unread) for unread in self.listing.unread.items()]
        self.roots: list[Path] = []
        self.owners: dict[Path, str] = {}
        """The source that uses each folder of videos."""

    def official(self) -> None:
        by_name = defaultdict(list)
        for file in self.listing.documents:
            by_name[file.name].append(file)
        marks = {c.name: list(self._marks(c, by_name)) for c in self.converters}
        entries = []
        for converter in self.converters:
            others = {file for name in marks.keys() - {converter.name} for _, file in marks[name]}
            for root in _roots(marks[converter.name], others):
                self.roots.append(root)
                entries.append(SourceEntry(dataset=converter.name, root=root))

        converted: dict[str, tuple[SourceEntry, Conversion]] = {}
        for entry in entries:
            place = entry.root or self.top
            if entry.dataset in converted:
                self.skipped.append(Skipped(place, f"a second copy of {entry.dataset}"))
            elif conversion := self._converted(entry, place):
                converted[entry.dataset] = entry, conversion
                self._claim(entry, conversion)
        # Only now is it known which folders are nobody's.
        for entry, conversion in converted.values():
            lender = CONVERTERS.get(entry.dataset).media_from
            if not any(source.media for source in conversion.sources):
                folders = [folder for folder, owner in self.owners.items() if owner == lender]
                media = _common(folders) or self._media_of(conversion, _OFFICIAL_SHARE)
                entry, conversion = self._with_media(entry, conversion, media)
            self._add(entry, conversion)

    def tables(self) -> None:
        for file in self.listing.documents:
            if file.match(maverix.QUESTIONS):
                advice = "add it as `dataset: maverix`, with `columns` for `video` and `label`"
                self.skipped.append(Skipped(file, f"MAVERIX's field names are unknown: {advice}"))
            elif not self._in_download(file) and _is_table(file):
                entry = SourceEntry(dataset="table", name=self._name(file.stem), annotations=file)
                if conversion := self._converted(entry, file):
                    media = self._media_of(conversion, 0.0, near=file)
                    self._add(*self._with_media(entry, conversion, media))

    def bare_videos(self, folder: Path) -> None:
        """The widest folders whose videos nothing else uses."""
        holders = [each for each in self.listing.videos if each.is_relative_to(folder)]
        if not holders or self._in_download(folder):
            return
        free = not any(each in self.owners or self._in_download(each) for each in holders)
        ids = self.listing.under(folder)
        if free and len(set(ids)) == len(ids) and (folder != self.top or folder in holders):
            entry = SourceEntry(dataset="table", name=self._name(folder.name), media=folder)
            if conversion := self._converted(entry, folder):
                self._add(entry, conversion)
            return
        if folder in holders and folder not in self.owners:
            reason = "its videos lie beside other sources' or share names; move them to a folder"
            self.skipped.append(Skipped(folder, reason))
        for name in sorted({each.relative_to(folder).parts[0] for each in {*holders} - {folder}}):
            self.bare_videos(folder / name)

    def stray_sheets(self) -> None:
        """One that lies by videos with no annotations is likely theirs, under other headings."""
        entries = [each.entry for each in self.found]
        bare = [e.media for e in entries if e.media and e.dataset == "table" and not e.annotations]
        near = {*bare, *(folder.parent for folder in bare)}
        known = {entry.annotations for entry in entries} | {each.path for each in self.skipped}
        reason = "it lacks the headings video, start, end and label. If it annotates the videos, "
        reason += f"give it as their `annotations`. {NAMING_COLUMNS}"
        for file in self.listing.documents:
            sheet = file.suffix.lower() in _SPREADSHEETS and file.parent in near
            if sheet and file not in known and file.parent not in self.roots:
                self.skipped.append(Skipped(file, reason))

    def _marks(
        self, converter: Converter, by_name: dict[str, list[Path]]
    ) -> Iterator[tuple[Path, Path]]:
        """Each annotation file, with each root under which the converter would look for it."""
        for parts in (PurePosixPath(path).parts for path in converter.known_by):
            for file in by_name[parts[-1]]:
                if file.parts[-len(parts) :] == parts:
                    root = file.parents[len(parts) - 1]
                    if root.is_relative_to(self.top):
                        yield root, file

    def _in_download(self, path: Path) -> bool:
        return any(root != self.top and path.is_relative_to(root) for root in self.roots)

    def _converted(self, entry: SourceEntry, place: Path) -> Conversion | None:
        try:
            conversion = convert(entry, where=entry.dataset)
        except InputError as error:
            self.skipped.append(Skipped(place, str(error).partition(": ")[2]))
            return None
        if not conversion.kept:
            cause = "".join(f" ({first.detail})" for first in conversion.rejections[:1])
            self.skipped.append(Skipped(place, f"no row can be used{cause}"))
            return None
        return conversion

    def _media_of(
        self, conversion: Conversion, share: float, near: Path | None = None
    ) -> Path | None:
        """The folder of the conversion's videos, if they are more than `share` of its own."""
        ids = {source.video_id for source in conversion.sources}

        def fits(videos: Collection[str]) -> bool:
            return sum(video in ids for video in videos) > share * len(videos)

        def matching(top: Path) -> list[Path]:
            return [
                folder
                for folder, videos in self.listing.videos.items()
                if folder.is_relative_to(top) and fits(videos)
            ]

        if near:
            # Names such as `001` recur from project to project, so the nearest videos win.
            return _common(next(filter(None, map(matching, near.parents)), []))
        media = _common([folder for folder in matching(self.top) if folder not in self.owners])
        return media if media and fits(self.listing.under(media)) else None

    def _with_media(
        self, entry: SourceEntry, conversion: Conversion, media: Path | None
    ) -> tuple[SourceEntry, Conversion]:
        paired = entry.model_copy(update={"media": media})
        again = media and self._converted(paired, media)
        return (paired, again) if again else (entry, conversion)

    def _claim(self, entry: SourceEntry, conversion: Conversion) -> None:
        for source in conversion.sources:
            if source.media:
                self.owners.setdefault(source.media.parent, entry.title)

    def _add(self, entry: SourceEntry, conversion: Conversion) -> None:
        self._claim(entry, conversion)
        missing = [source for source in conversion.sources if not source.media]
        advice = ""
        if conversion.from_folder:
            advice = "With no `annotations`, they serve only sync."
        elif any(source.link for source in missing) and (entry.root or entry.media):
            advice = "`avforge fetch` downloads missing ones."
        elif len(missing) == len(conversion.sources):
            advice = "Set `media` to the folder of its videos."
        videos = len(conversion.sources)
        self.found.append(Found(entry, videos, videos - len(missing), advice))

    def _name(self, wanted: str) -> str:
        letters = "".join(c if c.isalpha() or c.isdecimal() else " " for c in wanted)
        stem = "_".join(letters.split()) or "videos"
        taken = {found.entry.title for found in self.found} | CONVERTERS.entries.keys()
        names = (stem if n == 1 else f"{stem}_{n}" for n in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)


def _roots(marks: list[tuple[Path, Path]], others: Collection[Path]) -> list[Path]:
    """For each file the highest root, which sees the most, unless other datasets are in it."""
    options = defaultdict(list)
    for root, file in marks:
        options[file].append(root)
    chosen = set()
    for roots in options.values():
        alone = [root for root in roots if not any(file.is_relative_to(root) for file in others)]
        chosen.add(min(alone) if alone else max(roots))
    return sorted(root for root in chosen if chosen.isdisjoint(root.parents))


def _is_table(file: Path) -> bool:
    """Whether it has our columns. If it has, its other faults are worth reporting."""
    try:
        if file.suffix.lower() in (".csv", ".tsv", ".txt", ".json", ".jsonl"):
            with file.open("rb") as opened:
                head = opened.read(_HEAD_BYTES).lower().replace(b"\0", b"")
            if not all(re.search(rb"\b%b\b" % word, head) for word in (b"video", b"label")):
                return False
        read_table(file, {})
    except (MissingColumn, OSError):
        return False
    except InputError:
        return file.suffix.lower() not in (".txt", ".json")
    return True


def _common(folders: list[Path]) -> Path | None:
    return Path(os.path.commonpath(folders)) if folders else None
