"""One of four options, about a whole recording (VoiceGiraffe)."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import ClassVar, Literal, TypeAlias, get_args

from pydantic import TypeAdapter, ValidationError

from avforge.categories.category import Annexes, Category, Landmark, Row
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import canonical, contains
from avforge.core.source import Language
from avforge.scoring.choices import chosen
from avforge.scoring.strata import Stratum, binned, named

Letter: TypeAlias = Literal["A", "B", "C", "D"]
LETTERS: tuple[Letter, ...] = get_args(Letter)
Task: TypeAlias = Literal[
    "temporal", "semantic", "acoustic", "paralinguistic", "causal", "tracking"
]
TASKS: tuple[Task, ...] = get_args(Task)
MULTI_HOP: tuple[Task, ...] = ("causal", "tracking")

TRAITS = "emotion", "age", "gender", "timbre", "pitch", "loudness"
"""Of a voice."""

SEGMENTS = "recordings/segments.parquet"
CAPTIONS = "recordings/captions.parquet"
SUMMARIES = "recordings/summaries.parquet"

_INTERVAL = re.compile(r"\[(\d+(?:\.\d+)?), ?(\d+(?:\.\d+)?)\]")
_SPANS = TypeAdapter(list[Span])
_TIMED: dict[str, type] = {"segment": int, "start": float, "end": float}


def encode_spans(spans: Sequence[Span]) -> str:
    return _SPANS.dump_json(list(spans)).decode()


def decode_spans(text: str) -> list[Span]:
    return _SPANS.validate_json(text)


def with_options(question: str, options: Sequence[str]) -> str:
    lines = (f"{letter}: {option}" for letter, option in zip(LETTERS, options, strict=True))
    return "\n".join([question, *lines])


def check_options(question: str, options: Sequence[str], right: str) -> None:
    if len(set(map(canonical, options))) < len(options):
        raise Reject("same_options", f"two of {options} are the same")
    if [option for option in options if contains(question, option)] == [right]:
        raise Reject("answer_in_question", f"the question holds {right!r}")


class LongAudio(Category[Letter]):
    name = "long_audio"
    material = "recording"
    answer_type = Letter
    columns: ClassVar[Mapping[str, type]] = {
        "options": list,
        "task": str,
        "aspect": str,
        "language": str,
        "domain": str,
        "evidence": str,
    }
    annexes: ClassVar[Mapping[str, Mapping[str, type]]] = {
        SEGMENTS: _TIMED | dict.fromkeys(("speech", "transcript", "gap"), str),
        CAPTIONS: _TIMED
        | dict.fromkeys(("kind", "text", "speaker", *TRAITS), str)
        | {"pitch_hz": float, "loudness_db": float},
        SUMMARIES: dict.fromkeys(("language", "domain", "summary"), str),
    }
    response_format = (
        "Answer with the letter of one option: A, B, C or D. "
        "An interval [start, end] is in seconds from the start of the recording."
    )
    macro_over = "task"
    tabled = "task", "tier"
    contrast = "language", "en", "zh"
    rivals = "task", "causal", "tracking"
    # VoiceGiraffe reads a choice by rule, and a normalizer could pick where the model did not.
    normalizable = False
    blind_size = 150
    blind_strata = "language", "domain"
    labels = LETTERS
    method = (
        "A model writes the question and its options from captions of the recording. A text-only "
        "model must fail it, and a listening model must find its evidence."
    )

    def posed(self, row: Row) -> str:
        return with_options(row["question"], row["options"])

    def options(self, row: Row) -> Sequence[str]:
        return list(row["options"])

    def mentions(self, row: Row) -> Sequence[Landmark]:
        texts = {"question": row["question"], **dict(zip(LETTERS, row["options"], strict=True))}
        return [
            Landmark(float(start), float(end), name)
            for name, text in texts.items()
            for start, end in _INTERVAL.findall(text)
        ]

    def landmarks(self, row: Row) -> Sequence[Landmark]:
        spans = enumerate(decode_spans(row["evidence"]), 1)
        return [Landmark(span.start, span.end, f"evidence {number}") for number, span in spans]

    def captions(self, annexes: Annexes) -> Iterator[Landmark]:
        for row in annexes.get(CAPTIONS, ()):
            manner = ", ".join(filter(None, map(row.get, TRAITS)))
            text = f"{row['speaker'] or row['kind']}: {row['text']}"
            yield Landmark(row["start"], row["end"], f"{text} ({manner})" if manner else text)

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            columns, length = draft.columns, draft.timeline.duration
            if len(options := columns["options"]) != len(LETTERS) or not all(
                map(str.strip, options)
            ):
                raise Reject("schema", f"{options} are not four options")
            if columns["task"] not in TASKS or columns["language"] not in get_args(Language):
                raise Reject("schema", f"{columns['task']}, {columns['language']} is not known")
            try:
                evidence = decode_spans(columns["evidence"])
            except ValidationError:
                raise Reject("schema", "the evidence is not a list of spans") from None
            if outside := [span for span in evidence if not 0 <= span.start < span.end <= length]:
                raise Reject("outside_clip", f"{outside[0]} is not in a recording of {length} s")

    def check_giveaways(self, draft: Draft) -> None:
        options = draft.columns["options"]
        check_options(draft.question, options, options[LETTERS.index(draft.answer)])

    def evidence(self, answer: Letter, row: Row) -> Sequence[Span]:
        # Only the whole recording can show that something happens nowhere else.
        if row["task"] == "tracking" and row["duration"]:
            return [Span(0.0, row["duration"])]
        return decode_spans(row.get("evidence") or "[]")

    def check_annexes(self, annexes: Annexes, durations: Mapping[str, Seconds]) -> Iterator[str]:
        clips: dict[str, dict[int, Span]] = defaultdict(dict)
        for row in annexes[SEGMENTS]:
            clips[row["media"]][row["segment"]] = Span(row["start"], row["end"])
        for media, duration in durations.items():
            edges = [Span(0, 0), *sorted(clips[media].values()), Span(duration, duration)]
            if any(one.end != other.start for one, other in pairwise(edges)):
                yield f"{SEGMENTS}: the segments of {media} do not tile it"
        for row in annexes[CAPTIONS]:
            clip = clips[row["media"]].get(row["segment"])
            if not (clip and clip.start <= row["start"] <= row["end"] <= clip.end):
                yield f"{CAPTIONS}: {row['media']} at {row['start']} s is outside its segment"

    def read(self, text: str, row: Row) -> Letter:
        return LETTERS[LETTERS.index(chosen(text, row["options"]))]

    def strata(self, answer: Letter, row: Row) -> dict[str, Stratum]:
        strata = {"task": Stratum(row["task"], TASKS.index(row["task"]))} | named(
            tier="multi_hop" if row["task"] in MULTI_HOP else "single_hop",
            **{column: row.get(column) for column in ("aspect", "language", "domain")},
            source=row["dataset"],
        )
        if row["duration"]:
            strata["duration"] = binned(row["duration"] / 60, (40, 60, 90), "min")
        return strata


LONG_AUDIO = LongAudio()
