"""Divides the clips that have to be rendered among workers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from avforge.core.footage import MediaRef
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Timeline
from avforge.renderers.canvas import Canvas
from avforge.renderers.cutting import Encoded, plan_of
from avforge.renderers.probe import Library, MediaFile
from avforge.tasks.pipeline.intake import Intake

# Bounds the scratch space of a job, and lets the clips of one long video use several workers.
_CLIPS_PER_JOB = 32
# Encoding so many pixels takes as long as all else that is done for a second of a clip.
_PIXELS_PER_SECOND = 1e6
# Decoding a second of sound takes this share of that.
_SOUND_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class Job:
    """Clips of one video."""

    timelines: tuple[Timeline, ...]
    library: Library
    cost: float


@dataclass(frozen=True, slots=True)
class Loan:
    """A video that clips borrow from, and what of it they cannot copy."""

    lender: MediaFile
    stretches: Collection[Encoded]
    cost: float


def divide(
    bundles: Collection[Collection[Timeline]], intake: Intake, profile: Profile, workers: int
) -> tuple[list[Loan], list[Job]]:
    """The loans are prepared first. A clip with much filler would otherwise hold up the end."""
    borrowed: dict[MediaRef, set[Encoded]] = defaultdict(set)
    jobs = []
    for batch in _batches(bundles, workers):
        library = intake.library({ref for timeline in batch for ref in timeline.sources})
        own: set[Encoded] = set()
        cost = sum(timeline.duration for timeline in batch)
        # A model's input has few frames, and borrows none.
        for timeline in batch if batch[0].picture and not isinstance(profile, InputProfile) else ():
            for lender in timeline.sources - {timeline.lead}:
                borrowed.setdefault(lender, set())
            if not (plan := plan_of(timeline, library, profile)):
                cost += _encoding_cost(Canvas.of(timeline, library, profile), timeline.frames)
            for stretch in plan:
                if isinstance(stretch, Encoded):
                    source = stretch.run.source
                    (own if source == timeline.lead else borrowed[source]).add(stretch)
        jobs.append(Job(tuple(batch), library, cost + _cost_of(own)))
    loans = [
        Loan(file, borrowed[ref], _cost_of(borrowed[ref]) + _SOUND_SHARE * file.footage.span.length)
        for ref, file in intake.library(borrowed).items()
    ]
    return loans, jobs


def _batches(bundles: Collection[Collection[Timeline]], workers: int) -> Iterator[list[Timeline]]:
    batches: dict[MediaRef, list[list[Timeline]]] = defaultdict(lambda: [[]])
    # A build from a few videos still uses every core.
    most = min(_CLIPS_PER_JOB, sum(map(len, bundles)) / workers)
    # In the source's order, so that two jobs seldom need the same frames.
    for bundle in sorted(bundles, key=_start_in_source):
        of_source = batches[next(iter(bundle)).lead]
        if len(of_source[-1]) >= most:
            of_source.append([])
        of_source[-1] += bundle
    return (batch for of_source in batches.values() for batch in of_source)


def _start_in_source(bundle: Collection[Timeline]) -> int:
    first = next(iter(bundle))
    return next((piece.start for piece in first.picture if piece.source == first.lead), 0)


def _cost_of(stretches: Iterable[Encoded]) -> float:
    return sum(_encoding_cost(each.run.canvas, each.length) for each in stretches)


def _encoding_cost(canvas: Canvas, frames: int) -> float:
    return frames * canvas.width * canvas.height / _PIXELS_PER_SECOND
