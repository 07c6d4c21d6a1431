"""Calls to models during an evaluation. Each is paid for once, and then read from the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from avforge.core.effects import Ask, View
from avforge.core.endpoint import Role
from avforge.core.forms import Form
from avforge.core.hashing import digest
from avforge.core.state import Reply
from avforge.models.keys import reply_key
from avforge.tasks.asking.replies import stored_reply
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.evaluation.inputs import render_views


@dataclass(frozen=True, slots=True)
class Calls:
    release: Path
    asker: Asker

    def posed(
        self,
        role: Role,
        stage: str,
        view: View | None = None,
        form: type[Form] | None = None,
        /,
        **values: object,
    ) -> Ask:
        """With no form the model is free: whether it keeps to the format is being measured."""
        project = self.asker.project
        entry, prompt = project.manifest.models[role], project.prompts.render(stage, **values)
        # The budget is part of the protocol, so a reply under another one does not count.
        key = digest(reply_key(entry, prompt, form, view), entry.max_tokens)
        return Ask(key, role, stage, prompt, form, view)

    def replies(self, name: str, asks: Sequence[Ask]) -> dict[str, Reply]:
        """By key. `name` is that of the stage in the Prefect UI."""
        project, scheduler = self.asker.project, self.asker.scheduler
        prepare = partial(render_views, self.release, project.workspace, scheduler)
        found: dict[str, Reply] = {}
        waiting = list({ask.key: ask for ask in asks}.values())
        while True:
            for ask in waiting:
                if reply := stored_reply(project.workspace, ask, project.manifest.models[ask.role]):
                    found[ask.key] = reply
            if not (waiting := [ask for ask in waiting if ask.key not in found]):
                return found
            scheduler.stage(name, partial(self.asker.answer, waiting, prepare))
