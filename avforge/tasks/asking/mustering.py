"""Finds out, before each round, which replicas of a role can be asked."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, Outage
from avforge.core.hashing import digest
from avforge.core.loops import completed
from avforge.core.state import ServerNote
from avforge.models.client import Served, connect
from avforge.models.dispatch import none_left
from avforge.tasks.asking.checking import Medium, examine
from avforge.tasks.project import Project


@dataclass(frozen=True, slots=True)
class Muster:
    project: Project
    lost: dict[str, Outage] = field(default_factory=dict)
    """How each replica that is now out failed, by its address."""
    _checked: set[tuple[Role, str, Medium]] = field(default_factory=set)

    def living(self, role: Role, entry: ModelEntry, media: Collection[Medium]) -> ModelEntry:
        """The entry with only the replicas that answer. One that answers wrongly stops the run."""
        # One that has failed may be back, but the others are not kept waiting for it.
        tries = {url: 0 if url in self.lost else entry.retries for url in entry.url}
        each = {
            url: entry.model_copy(update={"url": (url,), "retries": tries[url]}) for url in tries
        }

        async def call_all() -> list[Served | Outage | None]:
            return await asyncio.gather(*(_call(role, one) for one in each.values()))

        for (url, one), served in zip(each.items(), completed(call_all()), strict=True):
            try:
                if isinstance(served, Outage):
                    raise served
                self._refuse_swapped(role, one, served)
                self._check(role, one, media)
            except Outage as outage:
                self.lost[url] = outage
            else:
                self.lost.pop(url, None)
        if not (alive := tuple(url for url in each if url not in self.lost)):
            raise none_left([self.lost[url] for url in each])
        return entry.model_copy(update={"url": alive})

    def _check(self, role: Role, one: ModelEntry, media: Collection[Medium]) -> None:
        project, [url] = self.project, one.url
        for medium in sorted(media, reverse=True) if one.check else ():
            if (role, url, medium) in self._checked and url not in self.lost:
                continue
            findings = examine(role, one, medium, project.workspace, project.prompts)
            if failed := [each for each in findings if not each.passed]:
                lines = "".join(f"\n  {url}, {each.test}: {each.detail}" for each in failed)
                if all(each.test != "takes requests" for each in failed):
                    lines += (
                        "\nIf the server is right and the model is just that weak, set "
                        "`check: false`, or evaluate with --no-check."
                    )
                raise BuildError(f"the {role} model fails its check, so it is not asked:{lines}")
            self._checked.update([(role, url, medium), (role, url, "text")])

    def _refuse_swapped(self, role: Role, one: ModelEntry, served: Served | None) -> None:
        """A name says nothing of the weights behind it. Two models' replies must not be mixed."""
        if served is None or served.root is None:
            return
        path = self.project.workspace.server_note(digest(one.setup))
        if not path.exists():
            ServerNote(weights=served.root).write(path)
        elif (before := ServerNote.read(path).weights) != served.root:
            raise BuildError(
                f"the {role} server at {one.url[0]} runs {served.root} as {served.id}, and the "
                f"stored replies are from {before}. Change `revision` to ask afresh, or delete "
                f"{path} if they are the same."
            )


async def _call(role: Role, one: ModelEntry) -> Served | Outage | None:
    async with connect(role, one) as [replica]:
        try:
            return await replica.served()
        except Outage as outage:
            return outage
