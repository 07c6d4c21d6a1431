"""Which model does which job on one recording. A role that is missing has a stand-in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from avforge.core.clock import Span
from avforge.core.effects import Effects, Soundtrack
from avforge.core.endpoint import Role
from avforge.core.footage import MediaRef
from avforge.core.forms import Form

F = TypeVar("F", bound=Form)
Job: TypeAlias = Literal["listen", "summarise", "write", "read"]

_CHOICES: dict[Job, tuple[Role, ...]] = {
    "listen": ("omni",),
    "summarise": ("holistic", "writer", "text", "omni"),
    "write": ("writer", "text", "holistic", "omni"),
    "read": ("text", "writer", "holistic", "omni"),
}


def role_for(job: Job, roles: Collection[Role]) -> Role | None:
    return next((role for role in _CHOICES[job] if role in roles), None)


@dataclass(frozen=True, slots=True)
class Crew:
    effects: Effects
    source: MediaRef
    roles: Collection[Role]
    attempts: int

    @property
    def listens(self) -> bool:
        """If not, all that is known of the recording is its transcript."""
        return role_for("listen", self.roles) is not None

    def role(self, job: Job) -> Role:
        role = role_for(job, self.roles)
        assert role, "the recipe's `lacking` sees to that"
        return role

    async def ask(
        self,
        job: Job,
        stage: str,
        assume: F,
        heard: Sequence[Span] = (),
        /,
        *,
        insist: bool = False,
        **values: object,
    ) -> F:
        """The reply has the form of `assume`, which a dry run takes in its place.

        `insist` is for replies whose loss would cost much more than another call.
        """
        return await self.effects.ask(
            self.role(job),
            f"long_audio/{stage}",
            type(assume),
            Soundtrack(self.source, tuple(heard)) if heard else None,
            assume=assume,
            attempts=self.attempts if insist else 1,
            **values,
        )
