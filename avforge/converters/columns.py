"""The columns that a reader wants, found among a file's headings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from avforge.converters.errors import FieldError, MissingColumn
from avforge.core.errors import InputError, suggest

_GAP = re.compile(r"[\s_\ufeff-]+")


def heading_key(heading: object) -> str:
    """`Origin ID`, `origin-id` and ` origin_id ` are one heading."""
    return _GAP.sub("_", str(heading).casefold()).strip("_")


@dataclass(frozen=True, slots=True)
class Columns:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The file's heading for each of our names that it does not use."""
    leading: str = ""
    """Our name for the first column, whatever its heading."""

    def renaming(self, given: Mapping[str, str]) -> "Columns":
        """Takes {ours: theirs}, or {theirs: ours} where only that reading fits."""
        ours = {*self.required, *self.optional}
        keys, values = ([heading_key(name) for name in side] for side in (given, given.values()))
        names, headings = list(given), list(given.values())
        if len(ours.intersection(values)) > len(ours.intersection(keys)):
            keys, names, headings = values, headings, names
        for key, name in zip(keys, names, strict=True):
            if key not in ours:
                raise FieldError("columns", f"a table has no {name!r}. {suggest(key, ours)}")
            if keys.count(key) > 1:
                raise FieldError("columns", f"two columns are given for {key!r}")
        return Columns(self.required, self.optional, dict(zip(keys, headings, strict=True)))

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each column. One that a renaming took does not also serve its namesake."""
        taken = set(map(heading_key, self.renamed.values()))
        names = [*self.required, *(name for name in self.optional if name not in taken)]
        return {name: name for name in names} | dict(self.renamed)

    def matches(self, header: Sequence[object]) -> int:
        return len(set(map(heading_key, header)) & set(map(heading_key, self.headings.values())))

    def positions(self, header: Sequence[object], *, at: str) -> dict[str, int]:
        keys = [heading_key(heading) for heading in header]
        found = {self.leading: 0} if self.leading else {}
        for name, heading in self.headings.items():
            key = heading_key(heading)
            if keys.count(key) > 1:
                raise InputError(f"{at}: two columns are called {heading!r}")
            if key in keys:
                found[name] = keys.index(key)
            elif name in self.required or name in self.renamed:
                present = {str(each).strip()[:60] for each in header} - {""}
                hint = suggest(key, present)
                raise MissingColumn(f"{at}: there is no column {heading!r}. {hint}")
        return found
