"""What a category of question is, whatever recipe makes its items."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter

from avforge.core.clock import Seconds, Span
from avforge.core.item import Draft

A = TypeVar("A")


class Category(ABC, Generic[A]):
    """`A` is the type of an answer. The checks raise Reject."""

    name: str
    alias: ClassVar[str | None] = None
    answer_type: ClassVar[Any]
    columns: ClassVar[Mapping[str, type[str] | type[float]]] = {}
    extra_clips: ClassVar[tuple[str, ...]] = ()
    response_format: ClassVar[str]
    """Tells a model how to write its answer."""

    def spans(self, answer: A) -> Sequence[Span]:
        """The times that the answer names. A moment is a span of no length."""
        return ()

    def retimed(self, answer: A, clock: Callable[[Seconds], Seconds]) -> A:
        """The same answer on another clock, such as that of a cropped clip."""
        return answer

    @abstractmethod
    def check(self, bundle: Sequence[Draft]) -> None:
        """What must hold under any rules."""

    def check_giveaways(self, draft: Draft) -> None:
        """Whether the question or the clip hands over the answer."""

    def encode(self, answer: A) -> str:
        return self._adapter.dump_json(answer, warnings="error").decode()

    def decode(self, text: str) -> A:
        return self._adapter.validate_json(text, strict=True)

    @cached_property
    def _adapter(self) -> TypeAdapter[A]:
        return TypeAdapter(self.answer_type)
