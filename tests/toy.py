"""A category that avforge has never heard of: which video is this, and is its number even?

A scripted model reads the number off the clip that it is sent. A second one is asked about that
number, so the second call cannot be made before the first is answered.
"""

import os
from typing import ClassVar

from avforge.categories import Category
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.timeline import Timeline, frames_inside
from avforge.models import Backend
from avforge.tasks.recipes import Recipe, RecipeSettings, Refined
from tests.selftiming import frames_of

MODELS = {role: {"model": role, "backend": "scripted"} for role in ("omni", "text")}
ENTRY_POINTS = """\
[avforge.categories]
parity = tests.toy:PARITY
[avforge.recipes]
parity = tests.toy:ParityRecipe
[avforge.backends]
scripted = tests.toy:SCRIPTED
"""


class Parity(Category):
    name = "parity"
    answer_type = bool
    columns: ClassVar = {"number": float}
    response_format = "Answer true or false."

    def check(self, bundle):
        if any(draft.answer != (draft.columns["number"] % 2 == 0) for draft in bundle):
            raise Reject("wrong_parity", "the answer does not fit the number")


PARITY = Parity()


class ParitySettings(RecipeSettings):
    seconds: float = 1.0


class ParityRecipe(Recipe):
    name = "parity"
    settings_type = ParitySettings
    roles = ("omni", "text")

    def propose(self, video):
        piece = frames_inside(video.footage, Span(0, self.settings.seconds))
        yield "opening", Timeline.of(video.footage, [piece])

    async def refine(self, candidate, effects):
        note("refine")
        number = await effects.ask("omni", "Which video is this?", candidate.plan)
        even = await effects.ask("text", f"Is this even? {number}")
        return Refined((candidate.plan, int(number), even == "yes"))

    def compose(self, candidate, pool):
        timeline, number, even = candidate.plan
        return [Draft("Is the number even?", even, "model", timeline, {"number": number})]


async def _reply(model, prompt, clip):
    note(model.model)
    if clip:
        return str(frames_of(clip)[0].number)
    # It is wrong about three, for the category's check to catch.
    return "yes" if int(prompt.split()[-1]) in (0, 2, 3, 4) else "no"


SCRIPTED = Backend("scripted", _reply)


def note(what):
    with open(os.environ["TOY_LOG"], "a") as log:  # noqa: PTH123
        print(what, os.getpid(), file=log)
