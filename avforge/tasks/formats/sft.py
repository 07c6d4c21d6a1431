"""A training set: the train split as chat records, with clips cropped around their answers."""

import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from avforge.categories import CATEGORIES, Category
from avforge.categories.category import Row
from avforge.core.clock import Seconds, Span
from avforge.core.errors import InputError, Reject
from avforge.core.footage import Footage
from avforge.core.hashing import digest, seeded
from avforge.core.profile import Profile
from avforge.core.schema import first_fault
from avforge.core.timeline import Timeline
from avforge.renderers.probe import MediaFile, probe
from avforge.renderers.render import render
from avforge.tasks.formats.format import Exported, Format, Shipment
from avforge.tasks.formats.lines import prompt_of
from avforge.tasks.parquet import write_rows
from avforge.tasks.scheduling import Threads
from avforge.tasks.training.cropping import window_in
from avforge.tasks.training.holdout import HOLDOUT, Holdout
from avforge.tasks.training.records import GOLD, conversation, write_records

_WINDOW: Seconds = 30.0
_SHORTEST_WINDOW: Seconds = 1.0
_CARRIED = "id", "category", "split", "group_id", "dataset", "origin_id", "license"
_REJECTED: dict[str, type] = dict.fromkeys(("id", "category", "reason", "detail"), str)


@dataclass(frozen=True, slots=True)
class _Bundle:
    """Its items get one window. Otherwise a sync four's crops would differ by their labels."""

    category: Category[Any]
    rows: Sequence[Row]


@dataclass(frozen=True, slots=True)
class _Cropper:
    shipment: Shipment
    window: Seconds
    out: Path

    def shard(self, bundles: list[_Bundle]) -> list[list[Row] | Reject]:
        results: list[list[Row] | Reject] = []
        for bundle in bundles:
            try:
                results.append(self._records(bundle))
            except Reject as reject:
                results.append(reject.with_traceback(None))
        return results

    def _records(self, bundle: _Bundle) -> list[Row]:
        category, rows = bundle.category, bundle.rows
        if category.material != "video":
            raise Reject("not_a_clip", "its questions are about a whole recording")
        answers = [_answer(category, row) for row in rows]
        held = [span for pair in zip(answers, rows, strict=True) for span in category.kept(*pair)]
        return [self._record(category, *pair, held) for pair in zip(answers, rows, strict=True)]

    def _record(self, category: Category[Any], answer: Any, row: Row, held: list[Span]) -> Row:
        clip = self._clip(row)
        footage, method = clip.footage, self.shipment.release.methods.get(category.name)
        window = self.window if category.croppable else footage.span.end
        rng = seeded("crop", method and method.seed, _bundle_of(row))
        crop = Timeline.of(footage, [window_in(footage, held, window, rng)])
        path = self._written(crop, clip, method.render if method else Profile())

        def rebased(time: Seconds) -> Seconds:
            return crop.span_in_clip(footage.ref, Span(time, time)).start

        answer = category.retimed(answer, rebased)
        prompt = prompt_of(category, row)
        # A chat template takes only the picture of a video, unless its sound is a part too.
        media = ("video", path), ("audio", path)
        return {column: row.get(column) for column in _CARRIED} | {
            "category": category.name,
            "messages": conversation(media, prompt, category.taught(answer, row)),
            "answer": category.encode(answer),
            "target": "gold",
            "media": path,
            "start": round(crop.to_source("picture", 0)[1], 3),
            "duration": round(crop.duration, 3),
        }

    def _clip(self, row: Row) -> MediaFile:
        ref = self.shipment.shelf.media(row)
        file = self.shipment.clip(ref.id)
        try:
            return MediaFile(file, Footage(ref, probe(file)))
        except Reject as reject:
            raise InputError(f"{file} cannot be read: {reject.detail}") from None

    def _written(self, crop: Timeline, clip: MediaFile, profile: Profile) -> str:
        path = f"media/{digest(crop)}.mp4"
        if crop.frames == clip.footage.streams.picture.frames:
            shutil.copyfile(clip.path, self.out / path)
            return path
        with TemporaryDirectory(dir=self.out) as scratch:
            made = render([crop], {crop.lead: clip}, profile, Path(scratch))[crop]
            if isinstance(made, Reject):
                raise InputError(f"{clip.path} cannot be cropped: {made.detail}")
            made.replace(self.out / path)
        return path


def _write(shipment: Shipment, out: Path) -> Exported:
    window = shipment.options.get("window", _WINDOW)
    if not _SHORTEST_WINDOW <= window < math.inf:
        raise InputError(f"--window: expected {_SHORTEST_WINDOW:g} s or more")
    bundles, holdout = _bundles(shipment), Holdout.of(shipment.shelf)
    holdout.refuse((f"item {row['id']}", row) for bundle in bundles for row in bundle.rows)

    (out / "media").mkdir(parents=True)
    results = Threads(shipment.progress).map("crop", _Cropper(shipment, window, out).shard, bundles)
    records = [each for result in results if not isinstance(result, Reject) for each in result]
    rejected = [
        {"id": row["id"], "category": bundle.category.name}
        | {"reason": result.reason, "detail": result.detail}
        for bundle, result in zip(bundles, results, strict=True)
        if isinstance(result, Reject)
        for row in bundle.rows
    ]
    if not records:
        raise InputError(f"no item can be exported. For one, {rejected[0]['detail']}.")
    write_rows(out / "rejected.parquet", _REJECTED, rejected)
    holdout.write(out / HOLDOUT)
    # Last, so that an export that was killed cannot be trained on.
    write_records(out / GOLD, sorted(records, key=lambda record: record["id"]))

    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rejected:
        reasons[row["category"]][row["reason"]] += 1
    return Exported(out, len(records), {name: dict(each) for name, each in reasons.items()})


def _bundles(shipment: Shipment) -> list[_Bundle]:
    if "train" not in shipment.splits:
        raise InputError(f"--split {shipment.splits[0]}: a training set is of the train split only")
    train = replace(shipment, splits=("train",))
    bundles: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for name, counts in shipment.release.counts.items():
        for row in train.rows(name)["train"] if counts.get("train") else ():
            bundles[name, _bundle_of(row)].append(row)
    if not bundles:
        raise InputError(f"{shipment.folder} has no train items")
    where = str(shipment.folder)
    return [_Bundle(CATEGORIES.get(name, where=where), rows) for (name, _), rows in bundles.items()]


def _bundle_of(row: Row) -> str:
    return str(row.get("bundle_id") or row["id"])


def _answer(category: Category[Any], row: Row) -> Any:
    try:
        answer = category.decode(row["answer"])
    except ValidationError as error:
        raise InputError(f"item {row['id']}: its answer: {first_fault(error)}") from None
    if any(not 0 <= s.start <= s.end <= row["duration"] for s in category.spans(answer)):
        raise InputError(f"item {row['id']}: its answer lies outside its clip")
    return answer


FORMAT = Format("sft", _write, options=("window",))
