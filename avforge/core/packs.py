"""Copies of cache entries, many to a file.

A build of the paper's size reads over 100,000 entries. As single files, that takes minutes on a
cold disk or a network filesystem.
"""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, TypeVar

import pyarrow as pa

from avforge.core.cache import Cache, decoded, encoded
from avforge.core.errors import Reject
from avforge.core.files import replacing

T = TypeVar("T")

_MOST_BYTES = 32 << 20


class Uncached(Exception):
    """An effect has yet to be computed, and that is not to happen here."""


class _Packs:
    """Of one effect. Where several hold a key, the newest counts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, tuple[pa.Array, int]] = {}
        self._added: dict[str, bytes] = {}
        self._added_bytes = 0
        for path in packs_in(folder):
            with suppress(pa.ArrowException, OSError):
                self._open(path)

    def get(self, key: str) -> bytes | None:
        if key in self._added or key not in self._held:
            return self._added.get(key)
        entries, index = self._held[key]
        return bytes(entries[index].as_py())

    def add(self, key: str, entry: bytes) -> None:
        self._added[key] = entry
        self._added_bytes += len(entry)
        if self._added_bytes > _MOST_BYTES:
            self.save()

    def save(self) -> None:
        if not self._added:
            return
        batch = pa.record_batch({"key": [*self._added], "entry": [*self._added.values()]})
        with pa.ipc.new_file(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write(batch)
        content = sink.getvalue()
        path = self._folder / f"{time.time_ns()}{_ending(content)}"
        with replacing(path) as partial:
            partial.write_bytes(content)
        self._added, self._added_bytes = {}, 0
        self._open(path)

    def _open(self, path: Path) -> None:
        content = pa.memory_map(str(path)).read_buffer()
        if not path.name.endswith(_ending(content)):
            return
        batch = pa.ipc.open_file(content).get_batch(0)
        entries = batch["entry"]
        self._held |= {key: (entries, index) for index, key in enumerate(batch["key"].to_pylist())}


@dataclass(frozen=True, slots=True)
class Packed(Cache):
    """Reads the packs first, and packs what it had to read singly. It serves one thread."""

    computing: bool = True
    effects: dict[str, _Packs] = field(default_factory=dict)

    def get(self, effect: str, key: str, shape: type[T]) -> T | Reject | None:
        if (found := decoded(self._packs(effect).get(key), shape)) is None:
            entry = self.read(effect, key)
            if (found := decoded(entry, shape)) is not None and entry:
                self._packs(effect).add(key, entry)
        return found

    def renew(self, effect: str, key: str, shape: type[T], result: T | Reject) -> None:
        """For an entry that a worker has just written, which a pack may hold an older form of."""
        self._packs(effect).add(key, encoded(result, shape))

    def remember(self, effect: str, key: str, shape: type[T], compute: Callable[[], T]) -> T:
        return Cache.remember(self, effect, key, shape, compute if self.computing else _refuse)

    def _packs(self, effect: str) -> _Packs:
        if effect not in self.effects:
            self.effects[effect] = _Packs(self.folder / effect)
        return self.effects[effect]


def _ending(content: pa.Buffer) -> str:
    """A pack is named by its checksum, since damage could otherwise outrank a sound entry."""
    return f"-{zlib.crc32(content):08x}.pack"


def packs_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.pack"))


@contextmanager
def packed(cache: Cache) -> Iterator[Packed]:
    yield (opened := Packed(cache.folder))
    for packs in opened.effects.values():
        packs.save()


def _refuse() -> NoReturn:
    raise Uncached
