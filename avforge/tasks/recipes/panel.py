"""The models as a recipe meets them: one that watches a video, and one that reads and writes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeVar

from avforge.core.clock import Seconds, Span
from avforge.core.effects import Effects
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.footage import Footage
from avforge.core.forms import Form, Interval, Wording
from avforge.core.timeline import Piece, Timeline, frames_inside

F = TypeVar("F", bound=Form)


@dataclass(frozen=True, slots=True)
class View:
    """A stretch of a source as a model is shown it. The model's clock starts with it."""

    timeline: Timeline

    @property
    def span(self) -> Span:
        return self.timeline.picture[0].span(self.timeline.rate)

    def source_time(self, time: Seconds) -> Seconds:
        if time >= self.timeline.duration:
            return self.span.end
        return self.timeline.to_source("picture", time)[1]

    def source_span(self, said: Interval) -> Span:
        return Span(self.source_time(said.start), self.source_time(said.end))

    def interval(self, span: Span) -> Interval:
        """As much of a span of the source as is in view."""
        held = self.timeline.span_in_clip(self.timeline.lead, span.within(self.span))
        return Interval.model_construct(start=held.start, end=held.end)


class Written(Form):
    question: Wording


@dataclass(frozen=True, slots=True)
class Panel:
    effects: Effects
    footage: Footage
    window_s: Seconds
    reader: Role

    @classmethod
    def of(
        cls, models: Mapping[Role, ModelEntry], footage: Footage, effects: Effects
    ) -> Self | None:
        """None without an omni model. Without a text model, omni does its work too."""
        if (omni := models.get("omni")) is None:
            return None
        return cls(effects, footage, omni.longest_clip_s, "text" if "text" in models else "omni")

    def views(self, span: Span) -> list[View]:
        """The whole span, in as few equal windows as the model can take."""
        whole = frames_inside(self.footage, span)
        count = math.ceil(whole.length / math.floor(self.window_s * self.footage.rate))
        seams = (whole.start + whole.length * number // count for number in range(count + 1))
        pieces = (Piece(whole.source, start, end - start) for start, end in pairwise(seams))
        return [View(Timeline.of(self.footage, [piece])) for piece in pieces]

    def around(self, span: Span, wanted: Span) -> list[View]:
        """The span, with as much of `wanted` as will not split it over two windows."""
        spare = max(0.0, self.window_s - span.length - 2 / self.footage.rate)
        wanted = wanted.within(self.footage.span)
        return self.views(
            wanted if wanted.length <= self.window_s else wanted.within(span.widened(spare / 2))
        )

    async def watch(self, stage: str, view: View, assume: F, /, **values: Any) -> F:
        """The reply has the form of `assume`, which a dry run takes in its place."""
        shown, seconds = view.timeline, round(view.timeline.duration, 1)
        return await self.effects.ask(
            "omni", stage, type(assume), shown, assume=assume, duration=seconds, **values
        )

    async def read(self, stage: str, assume: F, /, **values: Any) -> F:
        return await self.effects.ask(self.reader, stage, type(assume), assume=assume, **values)

    async def question(self, stage: str, /, **values: object) -> str:
        return (await self.read(stage, Written(question=UNASKED), **values)).question


UNASKED = "(not asked yet)"
"""What a dry run takes a model's words to be."""
