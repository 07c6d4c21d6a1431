"""A category that avforge has never heard of: which video is this, and is its number even?

A model reads the number off the clip that it is sent. A second one is asked about that
number, so the second call cannot be made before the first is answered.
"""

import os
from typing import ClassVar

from avforge.categories import Category
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.forms import Form
from avforge.core.item import Draft
from avforge.core.timeline import Timeline, frames_inside
from avforge.tasks.recipes import Recipe, RecipeSettings, Refined
from tests.selftiming import _read

PROMPTS = {"parity/number": "Which video is this?", "parity/even": "Is this even? {{ number }}"}
ENTRY_POINTS = """\
[avforge.categories]
parity = tests.toy:PARITY
[avforge.recipes]
parity = tests.toy:ParityRecipe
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


class Number(Form):
    number: int


class Even(Form):
    even: bool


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
        seen = await effects.ask("omni", "parity/number", Number, candidate.plan)
        judged = await effects.ask("text", "parity/even", Even, number=seen.number)
        return Refined((candidate.plan, seen.number, judged.even))

    def compose(self, candidate, pool):
        timeline, number, even = candidate.plan
        return [Draft("Is the number even?", even, "model", timeline, {"number": number})]


HANDLERS = {
    "parity/number": lambda call: {"number": _read(call.frames[0][1]).number},
    # It is wrong about three, for the category's check to catch.
    "parity/even": lambda call: {"even": int(call.prompt.split()[-1]) in (0, 2, 3, 4)},
}


def write_prompts(folder, prompts):
    for name, text in prompts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.j2").write_text(text, encoding="utf-8")
    return str(folder)


def note(what):
    with open(os.environ["TOY_LOG"], "a") as log:  # noqa: PTH123
        print(what, os.getpid(), file=log)
