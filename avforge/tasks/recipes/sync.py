"""Sync items: two edits of a video, and their pictures and sounds crossed."""

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from avforge.categories.sync import truth_of
from avforge.core.clock import Seconds, Span, frames_ceil
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.hashing import seeded
from avforge.core.item import Draft
from avforge.core.measurements import UNMEASURED, Series
from avforge.core.schema import Range
from avforge.core.timeline import Piece, Timeline, frames_inside
from avforge.gates.senses import is_silent, is_slide_show, is_still, sound_alike
from avforge.tasks.recipes.edges import keyframes_in
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Mix, Recipe, RecipeSettings, Refined
from avforge.tasks.recipes.sync_edits import EDITORS, Edit, Mechanism, Pair, Sizes
from avforge.tasks.recipes.sync_stages import has_speech, refuse_overdubs

_MARGIN: Seconds = 1.0
_ATTEMPTS = 6


class SyncSettings(RecipeSettings):
    excluded_datasets: tuple[str, ...] = ("epic_kitchens_100", "maverix")
    counterbalance: bool = True
    """False gives single items: the source as it is, or with only its sound edited."""
    mechanisms: tuple[Mechanism, ...] = Field(default=tuple(EDITORS), min_length=1)
    excerpts_per_video: PositiveInt = 1
    excerpt_s: PositiveFloat = 30.0
    clip_s: Range = (6.0, 12.0)
    offset_s: Range = (0.5, 2.0)
    region_s: Range = (2.0, 4.0)
    shift_speech: bool = True
    refuse_overdubs: bool = True
    speech_replaced_share: float = Field(default=0.5, ge=0, le=1)
    silence_db: float = -60.0
    min_motion: NonNegativeInt = Field(default=5, le=255)
    min_moving_share: float = Field(default=0.33, ge=0, le=1)
    min_contrast: float = Field(default=0.25, ge=0, le=1)

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            "counterbalance": False,
            "shift_speech": False,
            "refuse_overdubs": False,
            "refuse_giveaways": False,
            "clip_s": (10.0, 28.0),
            "silence_db": -200,
            "min_motion": 0,
            "min_contrast": 0,
        }
    }


@dataclass(frozen=True, slots=True)
class Excerpt:
    span: Span
    side: int | None
    """Without counterbalance an excerpt has two candidates, one for each label."""


@dataclass(frozen=True, slots=True)
class Options:
    pairs: tuple[Pair, ...]
    """In order of choice. A later one is for when there are no donors."""
    replaced: Series = UNMEASURED
    """The sound that a single donor would replace."""
    untouched: bool = False


class SyncRecipe(Recipe[SyncSettings, Excerpt, Options]):
    name = "sync"
    settings_type = SyncSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Excerpt | Reject]]:
        if not video.source.in_sync:
            yield None, Reject("not_in_sync", "the dataset's authors altered sound or picture")
            return
        sides = [None] if self.settings.counterbalance else [0, 1]
        for (number, span), side in product(enumerate(self._excerpts(video)), sides):
            yield (number, side), Excerpt(span, side)

    async def refine(self, candidate: Candidate[Excerpt], effects: Effects) -> Refined[Options]:
        video, excerpt, rng = candidate.video, candidate.plan, candidate.rng("edits")
        footage, settings = video.footage, self.settings
        # The fingerprint keeps an id from telling its label to someone who has this code.
        untouched = excerpt.side is not None and excerpt.side == seeded(footage.ref).randrange(2)
        mechanisms = rng.sample(settings.mechanisms, len(settings.mechanisms))
        panel = Panel.of(self.models, footage, effects)
        if not (untouched or settings.shift_speech) and await (
            has_speech(panel, excerpt.span) if panel else effects.speech(footage, excerpt.span)
        ):
            if rng.random() >= settings.speech_replaced_share or "local_replace" not in mechanisms:
                raise Reject("speech", "a video with speech gets no shift")
            mechanisms = ["local_replace"]

        motion = await self._motion(video, excerpt.span, effects)
        spectrum = await effects.spectrum(footage, excerpt.span)
        pairs: list[Pair] = []
        faults: list[Reject] = []
        for mechanism in mechanisms:
            try:
                pairs.append(self._pair(mechanism, candidate, rng, spectrum, motion))
            except Reject as fault:
                faults.append(fault)
                continue
            if mechanism != "local_replace":
                break
        if not pairs:
            raise min(faults, key=lambda fault: fault.reason == "too_short")
        await self._refuse_overdubs(video, excerpt.span, effects)
        replaced = UNMEASURED
        if pairs[0].mechanism == "local_replace" and (own := pairs[0].first[1]):
            replaced = spectrum.during(own.span(footage.rate))
        stratum = pairs[0].mechanism if excerpt.side is None else "yes" if untouched else "no"
        return Refined(Options(tuple(pairs), replaced, untouched), stratum)

    def compose(self, candidate: Candidate[Options], pool: Pool) -> Sequence[Draft]:
        options, footage = candidate.plan, candidate.video.footage
        for pair in options.pairs:
            if options.untouched:
                crossed = [(_filled(pair.first), _filled(pair.first))]
            elif edits := self._with_donors(candidate, pair, pool):
                crossed = list(product(edits, edits)) if self.settings.counterbalance else [edits]
            else:
                continue
            # A place in the bundle goes into the item's id, so it must not tell the label.
            candidate.rng("order", footage.ref.fingerprint).shuffle(crossed)
            question = self.prompts.word_question("sync/question", candidate.rng("wording"))
            mechanism = {"mechanism": "none" if options.untouched else pair.mechanism}
            drafts = []
            for picture, sound in crossed:
                timeline = Timeline.of(footage, picture, sound)
                answer, columns = truth_of(timeline)
                drafts.append(Draft(question, answer, "rendered", timeline, mechanism | columns))
            return drafts
        raise Reject("no_donor", "too few videos that it may borrow from sound different enough")

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        """The opening of the video's first excerpt whose every part can be seen and heard."""
        if not video.source.in_sync or "local_replace" not in self.settings.mechanisms:
            return None
        excerpt = self._excerpts(video)[0]
        motion = await self._motion(video, excerpt, effects)
        spectrum = await effects.spectrum(video.footage, excerpt)
        shortest, longest = self.settings.region_s
        for second in range(int(excerpt.length - longest - _MARGIN / 2) + 1):
            span = Span(excerpt.start + second, excerpt.start + second + longest + _MARGIN / 2)
            opening = Span(span.start, span.start + shortest)
            if span.end <= excerpt.end and not self._lifeless([opening], spectrum, motion):
                # A donor is in the clips that are in sync, too.
                await self._refuse_overdubs(video, excerpt, effects)
                return Stock(video, span, spectrum.during(span))
        return None

    @property
    def mix(self) -> Mix:
        return Mix(bundle_size=4) if self.settings.counterbalance else Mix(balanced=("yes", "no"))

    def _excerpts(self, video: Video) -> list[Span]:
        """One from each of a few equal parts of the video."""
        whole, settings = video.footage.sounding, self.settings
        if whole.length <= settings.excerpt_s:
            return [whole]
        count = min(settings.excerpts_per_video, int(whole.length // settings.excerpt_s))
        part, rng = whole.length / count, seeded(self.seed, video.source.id)
        starts = [
            whole.start + number * part + int(rng.uniform(0, part - settings.excerpt_s))
            for number in range(count)
        ]
        return [Span(start, start + settings.excerpt_s) for start in starts]

    async def _motion(self, video: Video, excerpt: Span, effects: Effects) -> Series:
        motion = await effects.motion(video.footage, excerpt)
        if is_slide_show(motion, self.settings.min_motion, self.settings.min_moving_share):
            raise Reject("still_picture", "the picture is still most of the time")
        return motion

    async def _refuse_overdubs(self, video: Video, excerpt: Span, effects: Effects) -> None:
        panel = Panel.of(self.models, video.footage, effects)
        if panel and self.settings.refuse_overdubs:
            await refuse_overdubs(panel, excerpt)

    def _pair(
        self,
        mechanism: Mechanism,
        candidate: Candidate[Excerpt],
        rng: random.Random,
        spectrum: Series,
        motion: Series,
    ) -> Pair:
        """The first of a few random tries that someone could decide."""
        rate = candidate.video.footage.rate
        fault = Reject("too_short", f"{candidate.plan.span.length:.1f} s is too little to edit")
        for attempt in range(_ATTEMPTS):
            sizes = self._sizes(candidate, rng, smallest=attempt == _ATTEMPTS - 1)
            if (edits := EDITORS[mechanism](sizes, rng)) is None:
                continue
            pair = Pair(mechanism, *edits, sizes.region)
            if spectrum is UNMEASURED:
                return pair
            changed = [(a.span(rate), b.span(rate)) for a, b in zip(*edits) if a and b and a != b]  # noqa: B905
            # Around a donor, the source's own parts must be in sync for a "yes".
            judged = [span for both in changed for span in both]
            if lifeless := self._lifeless(judged or [candidate.plan.span], spectrum, motion):
                fault = lifeless
            elif any(self._alike(spectrum.during(a), spectrum.during(b)) for a, b in changed):
                fault = Reject("same_sound", "the edit leaves the sound much as it was")
            else:
                return pair
        raise fault

    def _sizes(self, candidate: Candidate[Excerpt], rng: random.Random, *, smallest: bool) -> Sizes:
        video, span, settings = candidate.video, candidate.plan.span, self.settings
        rate = video.footage.rate

        def frames(bounds: tuple[Seconds, Seconds]) -> int:
            # In tenths, the step of the spectra by which the edit is judged.
            drawn = max(bounds[0], round(rng.uniform(*bounds), 1))
            return frames_ceil(bounds[0] if smallest else drawn, rate)

        starts = [
            e.span.start for e in video.source.events if span.start <= e.span.start < span.end
        ]
        return Sizes(
            excerpt=frames_inside(video.footage, span),
            clip=frames(settings.clip_s),
            region=frames(settings.region_s),
            offset=frames(settings.offset_s),
            margin=frames_ceil(_MARGIN, rate),
            both_edited=settings.counterbalance,
            event=frames_ceil(rng.choice(starts), rate) if starts else None,
            keyframes=keyframes_in(video.footage, span),
        )

    def _lifeless(self, spans: Sequence[Span], spectrum: Series, motion: Series) -> Reject | None:
        if any(is_silent(spectrum.during(span), self.settings.silence_db) for span in spans):
            return Reject("silent", "there is nothing to hear")
        if any(is_still(motion.during(span), self.settings.min_motion) for span in spans):
            return Reject("still_picture", "nothing moves")
        return None

    def _alike(self, one: Series, other: Series) -> bool:
        return sound_alike(one, other, self.settings.min_contrast)

    def _with_donors(
        self, candidate: Candidate[Options], pair: Pair, pool: Pool
    ) -> tuple[list[Piece], list[Piece]] | None:
        video, rate = candidate.video, candidate.video.footage.rate
        # What the next donor must differ from: the source itself, or the donor before.
        rival, sound, labels = video, candidate.plan.replaced, video.source.labels
        edits = []
        for number, edit in enumerate((pair.first, pair.second)):
            donor = None
            if None in edit:
                key = candidate.seed, candidate.id, number
                for stock in pool.offer(video, key, unlike=labels):
                    piece = Piece(
                        stock.video.footage.ref, frames_ceil(stock.span.start, rate), pair.region
                    )
                    heard = stock.spectrum.during(piece.span(rate))
                    fits = piece.span(rate).end <= stock.span.end
                    if fits and stock.video.group != rival.group and not self._alike(sound, heard):
                        donor, rival, sound = piece, stock.video, heard
                        labels = rival.source.labels
                        break
                else:
                    return None
            edits.append(_filled(edit, donor))
        return edits[0], edits[1]


def _filled(edit: Edit, donor: Piece | None = None) -> list[Piece]:
    return [filled for piece in edit if (filled := piece or donor)]
