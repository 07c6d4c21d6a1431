"""The JSON Lines of the published VoiceGiraffe benchmark, written and read."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avforge.categories.category import Row
from avforge.categories.long_audio import LETTERS, LONG_AUDIO, MULTI_HOP, Letter, Task
from avforge.converters import Columns, read_sheet
from avforge.converters.media import video_id_of
from avforge.converters.recordings import language_named
from avforge.converters.sheets import Record
from avforge.core.errors import InputError, suggest
from avforge.core.source import Language
from avforge.tasks.formats.format import Exported, Format, Shipment

# The published rows use the first seven. The codes are those of the benchmark's README.
_TYPES: dict[str, tuple[Task, str | None]] = {
    "Timestamp": ("temporal", None),
    "Semantic": ("semantic", None),
    "AED": ("acoustic", None),
    "Pitch": ("paralinguistic", "pitch"),
    "Emotion": ("paralinguistic", "emotion"),
    "Causal": ("causal", None),
    "State": ("tracking", None),
    "TL": ("temporal", None),
    "SC": ("semantic", None),
    "AE": ("acoustic", None),
    "PL": ("paralinguistic", None),
    "CE": ("causal", None),
    "ST": ("tracking", None),
}
_NAMES = {kind: name for name, kind in reversed(_TYPES.items())}
_LANGUAGES = {"en": "英文", "zh": "中文"}
_COLUMNS = Columns(("question", "answer", "audio", "qa_type", "language_type"), ("id", "domain"))


@dataclass(frozen=True, slots=True)
class Published:
    id: str
    """Empty unless the file has ids."""
    recording: str
    question: str
    options: tuple[str, ...]
    answer: Letter
    task: Task
    aspect: str | None
    language: Language
    domain: str | None


def read(file: Path) -> list[Published]:
    """A row that cannot be read is an error: a benchmark with rows left out is another one."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    questions = [_published(record) for record in read_sheet(file, _COLUMNS)]
    if not questions:
        raise InputError(f"{file} has no questions")
    for name, count in Counter(each.id for each in questions if each.id).most_common(1):
        if count > 1:
            raise InputError(f"{file}: {count} rows have the id {name!r}")
    return questions


def _published(record: Record) -> Published:
    at, kinds = record.at, {name.casefold(): kind for name, kind in _TYPES.items()}
    if record.fault:
        raise InputError(f"{at}: {record.fault.problem}")
    if not (parts := _parted(record["question"].replace("\r\n", "\n"))):
        raise InputError(f"{at}: the question does not end in four lines, `A: ...` to `D: ...`")
    if (answer := record["answer"].upper()) not in LETTERS:
        raise InputError(f"{at}: the answer {record['answer']!r} is not a letter from A to D")
    if (kind := kinds.get(typed := record["qa_type"].casefold())) is None:
        raise InputError(
            f"{at}: there is no qa_type {record['qa_type']!r}. {suggest(typed, _TYPES)}"
        )
    if (language := language_named(record["language_type"])) is None:
        raise InputError(f"{at}: {record['language_type']!r} is neither 英文 nor 中文")
    if not (recording := video_id_of(record["audio"])):
        raise InputError(f"{at}: the row names no audio")
    question, *options = parts
    letter, domain = LETTERS[LETTERS.index(answer)], record["domain"] or None
    return Published(
        record["id"], recording, question, tuple(options), letter, *kind, language, domain
    )


def _parted(text: str) -> list[str] | None:
    """The question may have lines of its own, so the options are the last lettered ones."""
    options: list[str] = []
    for letter in reversed(LETTERS):
        if not (marks := list(re.finditer(rf"\n[^\S\n]*{letter} ?[:\uff1a.)]", text))):
            return None
        options.insert(0, text[marks[-1].end() :].strip())
        text = text[: marks[-1].start()]
    parts = [text.rstrip(), *options]
    return parts if all(parts) else None


def _write(shipment: Shipment, out: Path) -> Exported:
    """`<split>.jsonl`, and the recordings in `audio`."""
    splits = shipment.rows(LONG_AUDIO.name)
    names = _audio_names(rows := [row for each in splits.values() for row in each])
    (out / "audio").mkdir(parents=True)
    for name, media in {names[row["id"]]: row["media"] for row in rows if row["media"]}.items():
        shutil.copyfile(shipment.clip(media), out / "audio" / name)
    for split, held in splits.items():
        lines = (json.dumps(_line(row, names[row["id"]]), ensure_ascii=False) for row in held)
        (out / f"{split}.jsonl").write_text("".join(f"{each}\n" for each in lines), "utf-8")
    return Exported(out, len(rows))


def _audio_names(rows: Sequence[Row]) -> dict[str, str]:
    """A recording keeps its own name, unless two sources share it."""
    sources = Counter(name for _, name in {(row["dataset"], row["video_id"]) for row in rows})
    stems = {
        row["id"]: (f"{row['dataset']}-" if sources[row["video_id"]] > 1 else "") + row["video_id"]
        for row in rows
    }
    return {item: f"{Path(stem).name}.flac" for item, stem in stems.items()}


def _line(row: Row, audio: str) -> dict[str, object]:
    task = row["task"]
    return {
        "question": LONG_AUDIO.posed(row),
        "answer": LONG_AUDIO.decode(row["answer"]),
        "audio": audio,
        "qa_type": _NAMES.get((task, row["aspect"])) or _NAMES[task, None],
        "qa_level": "T2" if task in MULTI_HOP else "T1",
        "language_type": _LANGUAGES[row["language"]],
        "id": row["id"],
        "domain": row["domain"],
    }


FORMAT = Format("voicegiraffe", _write)
