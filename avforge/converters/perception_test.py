"""Perception Test: short scripted scenes, with timed actions and sounds, and untimed questions.

A file is `{<video id>: {"metadata": {...}, <task>: [...]}}`, with times in microseconds. Files
overlap, so each task of a video is read from the first file that has it.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import (
    as_list,
    as_number,
    as_object,
    as_positive,
    as_text,
    as_times,
    is_number,
    keyed_records,
)
from avforge.converters.rows import Fault, Row, Tags, Timed
from avforge.core.clock import Seconds
from avforge.core.source import Question

# The fullest come first: the challenge's sound files leave six classes out.
_STEMS = ("all", "action_localisation", "sound_localisation", "mc_question")
_CHALLENGE = ("challenge_action_localisation", "challenge_sound_localisation")
_NAMES = [f"{stem}_{split}" for stem in _STEMS + _CHALLENGE for split in ("train", "valid", "test")]
_OFFICIAL = [[f"{top}{name}.json" for top in ("", "data/", "annotations/")] for name in _NAMES]
_SAMPLES = [["sample.json", "data/sample.json"], ["explorer/data.json"]]


def _rows(inputs: Inputs) -> Iterator[Row]:
    files = [file for paths in _OFFICIAL + _SAMPLES if (file := inputs.locate(*paths))]
    done: dict[str, set[str]] = {}
    bare: dict[str, Row] = {}
    for file in files or [inputs.require(*(paths[0] for paths in _OFFICIAL + _SAMPLES))]:
        name = file.name
        for video_id, record in keyed_records(file):
            at, length = f"{name} video {video_id}", _length(as_object(record.get("metadata")))
            if not record:
                yield Row(at, "", Tags(), Fault("malformed_row", "it has no metadata and no task"))
                continue
            tasks = done.setdefault(video_id, set())
            bare.setdefault(video_id, Row(at, video_id, Tags(), annotated_s=length))
            # The website's sample lists each video's questions with no record around them.
            listed = {"mc_question": record.get(""), **record}
            for task, read in _TASKS.items():
                if task not in tasks and (entries := as_list(listed.get(task))):
                    tasks.add(task)
                    for number, entry in enumerate(map(as_object, entries), 1):
                        place = f"{at} {task} row {number}"
                        yield Row(place, video_id, read(entry), annotated_s=length)
    yield from (row for video_id, row in bare.items() if not done[video_id])


def _length(metadata: Mapping[str, Any]) -> Seconds | None:
    lengths = [
        round(count / rate, 6)
        for keys in (("num_frames", "frame_rate"), ("audio_samples", "audio_sample_rate"))
        if (count := as_positive(metadata.get(keys[0])))
        and (rate := as_positive(metadata.get(keys[1])))
    ]
    return max(lengths, default=None)


def _segment(entry: Mapping[str, Any]) -> Timed:
    label = as_text(entry.get("label"))
    start, end = (
        time / 1e6 if is_number(time) else f"the timestamp {time!r}"
        for time in as_times(entry.get("timestamps"))
    )
    named = {"other", "muted"}.isdisjoint(part.strip() for part in label.casefold().split(":"))
    return Timed(label, ((start, end),), named=named)


def _action(entry: Mapping[str, Any]) -> Timed:
    return _segment(entry)._replace(kind="step")


def _sound(entry: Mapping[str, Any]) -> Timed:
    seen = entry.get("is_visible") is True or as_number(entry.get("is_visible")) == 1
    return _segment(entry)._replace(modality="both" if seen else "audio")


def _question(entry: Mapping[str, Any]) -> Question:
    options, chosen = as_list(entry.get("options")), as_number(entry.get("answer_id"))
    # The test split withholds its answers.
    answer = next((as_text(each) for place, each in enumerate(options) if place == chosen), "")
    return Question(as_text(entry.get("question")), answer or None)


_TASKS: dict[str, Callable[[Mapping[str, Any]], Timed | Question]] = {
    "action_localisation": _action,
    "sound_localisation": _sound,
    "mc_question": _question,
}

CONVERTER = Converter(
    name="perception_test",
    license="CC BY 4.0",
    credit=(
        "Viorica Pătrăucean, Lucas Smaira, Ankush Gupta, Adrià Recasens and colleagues, "
        "NeurIPS 2023"
    ),
    read=_rows,
    # Names such as `sample.json` and `all_train.json` could be anyone's.
    known_by=(
        *(path for paths in _OFFICIAL for path in paths if "all_" not in path),
        "explorer/data.json",
    ),
    why_no_link="Perception Test was filmed for the dataset; use its archives of videos",
    resolution_s=0.0,
)
