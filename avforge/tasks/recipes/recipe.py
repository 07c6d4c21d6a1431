"""How the items of a category are made: propose, refine, compose."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeAlias, TypeVar

from avforge.categories.category import Annexes
from avforge.core.effects import Effects
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import Draft
from avforge.core.schema import Settings
from avforge.prompts import Prompts
from avforge.tasks.recipes.pool import Pool, Stock

P = TypeVar("P", covariant=True)


class RecipeSettings(Settings):
    excluded_datasets: tuple[str, ...] = ()
    """A source's own `categories` overrides this."""
    refuse_giveaways: bool = True


class Study(Protocol):
    """What all the candidates of one video draw on."""

    def annexes(self) -> Annexes:
        """What a release says of the video, in the category's own tables."""


@dataclass(frozen=True, slots=True)
class Candidate(Generic[P]):
    id: str
    video: Video
    plan: P
    seed: int
    stratum: str = ""
    """Validation and test are spread evenly over strata."""
    trail: tuple[str, ...] = ()
    study: Study | None = None
    """Only `refine` is given it."""

    def rng(self, *purpose: object) -> random.Random:
        """The same numbers in every build, whatever other candidates there are."""
        return random.Random(f"{self.seed} {self.id} {purpose}")


Judge: TypeAlias = Callable[[Candidate[Any]], Literal["approved", "rejected"] | None]
"""What people have said of a candidate's items, just as it would be composed now."""


@dataclass(frozen=True, slots=True)
class Refined(Generic[P]):
    plan: P
    stratum: str = ""
    trail: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Mix:
    """What a split must look like, beyond being even over strata."""

    bundle_size: int = 1
    balanced: tuple[str, ...] = ()
    """Strata that are equal in number in every split."""
    max_stratum_share: float = 1.0
    """Of a held-out split."""


S = TypeVar("S", bound=RecipeSettings)
Proposed = TypeVar("Proposed")
Settled = TypeVar("Settled")


@dataclass(frozen=True)
class Recipe(ABC, Generic[S, Proposed, Settled]):
    """`refine` and `compose` raise Reject to drop a candidate."""

    name: ClassVar[str]
    """That of its category."""
    settings_type: ClassVar[type[RecipeSettings]]
    roles: ClassVar[tuple[Role, ...]] = ()
    """Models that it cannot do without."""

    settings: S
    seed: int
    prompts: Prompts = field(default_factory=Prompts)
    models: Mapping[Role, ModelEntry] = field(default_factory=dict)

    @classmethod
    def lacking(cls, models: Collection[Role]) -> list[str]:
        return [role for role in cls.roles if role not in models]

    @abstractmethod
    def propose(self, video: Video) -> Iterable[tuple[Hashable, Proposed | Reject]]:
        """Each candidate under a key that is unique in the video and outlasts edits to others."""

    async def study(self, video: Video, effects: Effects) -> Study | None:
        """Runs once, before the video's candidates are refined. A Reject drops them all."""
        return None

    @abstractmethod
    async def refine(self, candidate: Candidate[Proposed], effects: Effects) -> Refined[Settled]:
        """May run several times, so it does nothing but await effects and return."""

    @abstractmethod
    def compose(self, candidate: Candidate[Settled], pool: Pool) -> Sequence[Draft]: ...

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        """A stretch of this video that other videos' clips may borrow."""
        return None

    def curate(
        self, candidates: Sequence[Candidate[Settled]], judge: Judge
    ) -> Iterable[tuple[Candidate[Settled], Reject | None]]:
        """What can be settled only with all in view. Each comes back, dropped or maybe changed."""
        return ((candidate, None) for candidate in candidates)

    def guessable(self, candidates: Sequence[Candidate[Settled]]) -> Set[str]:
        """Ids of those that are too easy for validation and test."""
        return frozenset()

    def crowded(self, candidates: Sequence[Candidate[Settled]]) -> Mapping[str, float]:
        """Ids without which these would be hard to guess as a set, and how much each one harms.

        Validation and test take them only to fill an exact size.
        """
        return {}

    @property
    def mix(self) -> Mix:
        return Mix()


AnyRecipe = Recipe[Any, Any, Any]
