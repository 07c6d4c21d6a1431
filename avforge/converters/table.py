"""The user's own annotations, a row an event: `video,start,end,label`. Or just a folder."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.errors import MissingColumn
from avforge.converters.media import video_id_of
from avforge.converters.rows import Fault, Kind, Row, Tags, Timed
from avforge.converters.sheets import Record, read_sheet
from avforge.converters.times import refuse_ambiguous
from avforge.core.errors import InputError, suggest
from avforge.core.source import Link, Modality, Question

NAMING_COLUMNS = "Name your headings in the source, as in `columns: {video: Clip, label: Event}`."

_EXTRAS = ("modality", "kind", "origin_id", "answer", "url")
_UNTIMED = Columns(("video", "label"), ("start", "end", *_EXTRAS))
_TIMED = Columns(("video", "start", "end", "label"), _EXTRAS)
_KINDS: dict[str, Kind | None] = {"event": "event", "step": "step", "question": None}
_MODALITIES: dict[str, Modality] = {"audio": "audio", "visual": "visual", "both": "both"}


def _rows(inputs: Inputs) -> Iterator[Row]:
    if inputs.entry.annotations is None:
        yield from (Row(video_id, video_id, Tags()) for video_id in inputs.media.listed())
        return
    try:
        records = read_table(inputs.entry.annotations, inputs.entry.columns)
    except MissingColumn as error:
        raise MissingColumn(f"{error} {NAMING_COLUMNS}") from None
    refuse_ambiguous((record.at, record[time]) for record in records for time in ("start", "end"))
    yield from table_rows(records, inputs)


def table_rows(records: list[Record], inputs: Inputs, *, kind: str = "event") -> Iterator[Row]:
    """`kind` is that of the rows which give none."""
    ids = video_ids(records, inputs.media.ids)
    above = ""
    for record in records:
        row = _row(record, ids[record["video"]], kind)
        if record["video"]:
            above = row.video_id
        elif above:
            # People name a video once, or merge its cells. The row may well be of that video.
            fault = row.fault or Fault("no_video", f"it names no video, and follows {above!r}")
            row = Row(row.at, above, row.says, fault)
        yield row


def read_table(file: Path, renames: dict[str, str]) -> list[Record]:
    records = read_sheet(file, _UNTIMED.renaming(renames))
    lacks_times = records and not {"start", "end"} <= records[0].cells.keys()
    if lacks_times and any(keyword(record["kind"]) != "question" for record in records):
        # Only questions do without times. Asking for them names the nearest heading.
        return read_sheet(file, _TIMED.renaming(renames))
    return records


def video_ids(
    records: list[Record], on_disk: Collection[str], column: str = "video"
) -> dict[str, str]:
    """The id of each name in the column."""
    names = {record[column]: record.at for record in reversed(records)}
    # A spreadsheet takes an id that starts with "-" for a formula, and saves its error.
    ids = {name: "" if name == "#NAME?" else video_id_of(name) for name in names}
    _refuse_namesakes(names, ids)

    # It also turns 00028 into 28. The media folder still has the zeros.
    padded = defaultdict(list)
    for video_id in sorted(set(on_disk) - set(ids.values())):
        if video_id.isdecimal():
            padded[video_id.lstrip("0")].append(video_id)
    for name, at in names.items():
        if name.isdecimal() and name not in on_disk and str(name.lstrip("0") or 0) == name:
            fitting = padded[name.lstrip("0")]
            if len(fitting) > 1:
                raise InputError(f"{at}: the video {name} may be {fitting[0]} or {fitting[1]}")
            ids[name] = fitting[0] if fitting else name
    return ids


def _refuse_namesakes(names: dict[str, str], ids: dict[str, str]) -> None:
    """`a/clip.mp4` and `b/clip.mp4` must not pool their events, even before media is there."""
    seen: dict[str, tuple[str, str]] = {}
    for name, at in names.items():
        if ids[name] and (folder := name.replace("\\", "/").removeprefix("./").rpartition("/")[0]):
            first_folder, first = seen.setdefault(ids[name], (folder, name))
            if folder != first_folder:
                raise InputError(
                    f"{at}: {name!r} and {first!r} would both be the video {ids[name]!r}. "
                    "Rename one."
                )


def _row(record: Record, video_id: str, default_kind: str) -> Row:
    kind = keyword(record["kind"]) or default_kind
    modality = keyword(record["modality"]) or "both"
    label = " ".join(record["label"].split())
    fault = record.fault
    says: Timed | Question
    if kind == "question":
        says = Question(label, record["answer"] or None)
    else:
        # The cells of a malformed row may have shifted, so its times say nothing.
        times = () if fault else ((record["start"], record["end"]),)
        says = Timed(label, times, _KINDS.get(kind), _MODALITIES.get(modality, "both"))
        fault = (
            fault or _unknown("kind", kind, _KINDS) or _unknown("modality", modality, _MODALITIES)
        )
    return Row(
        record.at,
        video_id,
        says,
        fault,
        origin_id="" if record.fault else record["origin_id"],
        file="" if video_id_of(record["video"]) == record["video"] else record["video"],
        link=Link(record["url"]) if record["url"] and not record.fault else None,
    )


def keyword(cell: str) -> str:
    """`Audio.` and `audio` typed in full width are both `audio`."""
    return unicodedata.normalize("NFKC", cell).casefold().rstrip(".\u3002")


def _unknown(column: str, value: str, valid: Collection[str]) -> Fault | None:
    if value in valid:
        return None
    return Fault(f"unknown_{column}", f"there is no {column} {value!r}. {suggest(value, valid)}")


CONVERTER = Converter(
    name="table",
    license="unspecified",
    credit="",
    read=_rows,
    why_no_link="the table gives no `url`",
    takes_table=True,
)
