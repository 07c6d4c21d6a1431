"""Results of effects, in plain files named by what went in. Any of them may be deleted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from avforge.core.errors import Reject
from avforge.core.files import replacing

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Refusal:
    reason: str
    detail: str


# Building an adapter costs far more than using one.
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(lambda shape: TypeAdapter(_Refusal | shape))


def encoded(result: T | Reject, shape: type[T]) -> bytes:
    stored = _Refusal(result.reason, result.detail) if isinstance(result, Reject) else result
    return _adapter(shape).dump_json(stored)


def decoded(entry: bytes | None, shape: type[T]) -> T | Reject | None:
    try:
        stored = None if entry is None else _adapter(shape).validate_json(entry)
    except ValidationError:
        return None
    return Reject(stored.reason, stored.detail) if isinstance(stored, _Refusal) else stored


@dataclass(frozen=True, slots=True)
class Cache:
    folder: Path

    def path(self, effect: str, key: str, suffix: str = ".json") -> Path:
        return Path(self.locate(effect, key, suffix))

    def locate(self, effect: str, key: str, suffix: str) -> str:
        """As `path`, for loops over a whole release: a Path costs more than a `stat`."""
        return f"{self.folder}/{effect}/{key[:2]}/{key}{suffix}"

    def get(self, effect: str, key: str, shape: type[T]) -> T | Reject | None:
        """None if the entry is absent or damaged."""
        return decoded(self.read(effect, key), shape)

    def read(self, effect: str, key: str) -> bytes | None:
        try:
            return self.path(effect, key).read_bytes()
        except FileNotFoundError:
            return None

    def put(self, effect: str, key: str, shape: type[T], result: T | Reject) -> None:
        with replacing(self.path(effect, key)) as partial:
            partial.write_bytes(encoded(result, shape))

    def remember(self, effect: str, key: str, shape: type[T], compute: Callable[[], T]) -> T:
        """Compute once. A Reject is a fact about the input, so it is remembered too."""
        result = self.get(effect, key, shape)
        if result is None:
            try:
                result = compute()
            except Reject as reject:
                result = reject
            self.put(effect, key, shape, result)
        if isinstance(result, Reject):
            raise result
        return result


def note_whole(path: Path) -> None:
    """For cached media that has no facts: a power cut can leave a renamed file short."""
    with replacing(path.with_suffix(".size")) as partial:
        partial.write_text(str(path.stat().st_size), encoding="ascii")


def is_whole(path: Path) -> bool:
    try:
        return path.with_suffix(".size").read_bytes() == b"%d" % path.stat().st_size
    except FileNotFoundError:
        return False
