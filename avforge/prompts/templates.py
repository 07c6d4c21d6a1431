"""Jinja2 templates by name: the user's own, or else ours."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from avforge.categories import CATEGORIES
from avforge.core.errors import InputError, suggest
from avforge.core.limits import TEMPLATE_BYTES

_ENVIRONMENT = ImmutableSandboxedEnvironment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


@dataclass(frozen=True, slots=True)
class Prompts:
    """Values are inserted as text, and never evaluated."""

    folder: Path | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    """Read once, so that an edit during a build cannot split it in two."""

    @classmethod
    def load(cls, folder: Path | None) -> Self:
        """A name that is not ours is a typo, unless its folder is a plug-in's."""
        overrides, ours = _read(folder) if folder else {}, _built_in()
        folders = {name.partition("/")[0] for name in ours}
        for name in overrides.keys() - ours.keys():
            category, slash, _ = name.partition("/")
            if not slash or category in folders or category not in CATEGORIES.entries:
                raise InputError(f"{folder}/{name}.j2 overrides no prompt. {suggest(name, ours)}")
        return cls(folder, overrides)

    def render(self, name: str, /, **values: object) -> str:
        return self._filled(name, self._text(name), values)

    def word_question(self, name: str, rng: random.Random, /, **values: object) -> str:
        """Each line of the file is a wording."""
        return self._filled(name, rng.choice(_lines(self._text(name))), values)

    def texts(self, category: str) -> dict[str, str]:
        every = sorted({**_built_in(), **self.overrides}.items())
        return {name: text for name, text in every if name.startswith(f"{category}/")}

    def _text(self, name: str) -> str:
        if text := self.overrides.get(name) or _built_in().get(name):
            return text
        raise InputError(f"prompts: there is no template {name}.j2")

    def _filled(self, name: str, text: str, values: Mapping[str, object]) -> str:
        try:
            return _compiled(text).render(values).strip()
        # A template is a small program, and can raise whatever Python does.
        except Exception as error:
            folder = self.folder if name in self.overrides else Path(__file__).parent
            known = ", ".join(values) or "no names"
            raise InputError(f"{folder}/{name}.j2: {error}. It may use {known}.") from None


def _read(folder: Path) -> dict[str, str]:
    texts = {}
    for file in sorted(folder.rglob("[!.]*.j2")):
        TEMPLATE_BYTES.check(file.stat().st_size, file)
        try:
            text = file.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            text = "\0"
        if not text or "\0" in text:
            raise InputError(f"{file} is empty, or is not saved as UTF-8")
        texts[file.relative_to(folder).with_suffix("").as_posix()] = text
    return texts


@cache
def _built_in() -> dict[str, str]:
    return _read(Path(__file__).parent)


@cache
def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


@cache
def _compiled(text: str) -> Template:
    template = _ENVIRONMENT.from_string(text)
    # Each rendering copies them, which for Jinja's own ChainMap takes longer than all the rest.
    template.globals = dict(template.globals)
    return template
