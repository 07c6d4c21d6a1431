"""Named plug-ins: built in, installed through an entry point, or registered in code."""

from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import entry_points
from typing import Generic, Protocol, TypeVar

from avforge.core.errors import InputError, suggest


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


class Registry(Generic[T]):
    def __init__(self, noun: str, group: str, built_in: Iterable[T] = ()) -> None:
        self._noun = noun
        self._group = group
        self._built_in = tuple(built_in)

    @cached_property
    def entries(self) -> dict[str, T]:
        # Loaded on first use, since a plug-in imports the module that makes its registry.
        installed = [point.load() for point in entry_points(group=self._group)]
        return {entry.name: entry for entry in (*self._built_in, *installed)}

    def register(self, entry: T) -> T:
        self.entries[entry.name] = entry
        return entry

    def get(self, name: str, *, where: str = "") -> T:
        """`where` is the file and field that gave the name, for the error."""
        if name not in self.entries:
            problem = f"there is no {self._noun} {name!r}. {suggest(name, self.entries)}"
            raise InputError(f"{where}: {problem}" if where else problem)
        return self.entries[name]
