"""The user's own long recordings: any audio or video, of which only the sound is used.

A row of `annotations` is a recording: `file`, and optionally `language`, `domain`, `url` and
`origin_id`. With no `annotations` and no `search`, every file in `media` is one.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from avforge.converters.columns import Columns, heading_key
from avforge.converters.converter import Converter, Inputs
from avforge.converters.errors import MissingColumn
from avforge.converters.media import video_id_of
from avforge.converters.rows import Fault, Row, Tags
from avforge.converters.sheets import Record, read_sheet
from avforge.converters.table import keyword, video_ids
from avforge.core.hashing import digest
from avforge.core.source import Language, Link

FOUND = "found.csv"
"""In `media`: what `fetch` found by keyword. Users may edit it."""

_EXTRAS = ("language", "domain", "origin_id")
_BY_FILE = Columns(("file",), ("url", *_EXTRAS))
_BY_URL = Columns(("url",), ("file", *_EXTRAS))
_LANGUAGES: dict[str, Language] = {
    **dict.fromkeys(("en", "eng", "english", "英文", "英语"), "en"),
    **dict.fromkeys(("zh", "zho", "chi", "cn", "chinese", "mandarin", "中文", "汉语"), "zh"),
}
_YOUTUBE = re.compile(
    r"https?://(?:\w+\.)?(?:youtube\.com/watch\?(?:.*&)?v=|youtu\.be/)([\w-]{11})"
)


def language_named(typed: str) -> Language | None:
    """`English`, `en` and `en-GB` are one."""
    return _LANGUAGES.get(heading_key(keyword(typed)).partition("_")[0])


def id_of_url(url: str) -> str:
    return hosted[1] if (hosted := _YOUTUBE.match(url)) else digest(url)[:12]


def _rows(inputs: Inputs) -> Iterator[Row]:
    entry = inputs.entry
    listed = list(_listed(entry.annotations, entry.columns, inputs)) if entry.annotations else []
    yield from listed
    known = {row.video_id for row in listed}
    if entry.media and (entry.media / FOUND).is_file() and entry.media / FOUND != entry.annotations:
        found = [r for r in _listed(entry.media / FOUND, {}, inputs) if r.video_id not in known]
        known |= {row.video_id for row in found}
        yield from found
    # The file of a row that was deleted from the findings must not come back unlisted.
    if not (entry.annotations or entry.search):
        yield from (Row(name, name, Tags()) for name in inputs.media.listed() if name not in known)


def _listed(file: Path, renames: dict[str, str], inputs: Inputs) -> Iterator[Row]:
    try:
        records = read_sheet(file, _BY_FILE.renaming(renames))
    except MissingColumn as no_file:
        try:
            records = read_sheet(file, _BY_URL.renaming(renames))
        except MissingColumn:
            raise no_file from None
    ids = video_ids(records, inputs.media.ids, "file")
    return (_row(record, ids[record["file"]]) for record in records)


def _row(record: Record, video_id: str) -> Row:
    name, url, language = record["file"], record["url"], language_named(record["language"])
    fault = record.fault
    if record["language"] and not language:
        fault = fault or Fault("unknown_language", f"{record['language']!r} is neither en nor zh")
    return Row(
        record.at,
        video_id or (id_of_url(url) if url else ""),
        Tags(),
        fault,
        origin_id="" if record.fault else record["origin_id"],
        file="" if video_id_of(name) == name else name,
        link=Link(url) if url and not record.fault else None,
        language=language,
        domain="" if record.fault else heading_key(keyword(record["domain"])),
    )


CONVERTER = Converter(
    name="recordings",
    license="unspecified",
    credit="",
    read=_rows,
    why_no_link="the table gives no `url`",
    takes_table=True,
    material="recording",
)
