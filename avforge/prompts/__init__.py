"""Wordings of questions, as Jinja2 templates in a folder for each category."""

import random
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

__all__ = ["word_question"]

_ENVIRONMENT = Environment(undefined=StrictUndefined)


def word_question(name: str, rng: random.Random, **values: object) -> str:
    """One of the wordings in `<name>.j2`. Values are inserted as text, never evaluated."""
    return rng.choice(_wordings(name)).render(values)


@cache
def _wordings(name: str) -> list[Template]:
    """Each line of the file is a wording."""
    text = (files(__name__) / f"{name}.j2").read_text(encoding="utf-8")
    return [_ENVIRONMENT.from_string(line) for line in text.splitlines() if line]
