"""A recipe's asks, answered from the workspace's replies or put by for later."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeVar

from avforge.core.effects import Ask, Deferred, Shown, Soundtrack
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, InputError, Reject
from avforge.core.forms import Form
from avforge.core.hashing import digest
from avforge.core.manifest import Manifest
from avforge.core.state import Reply
from avforge.core.timeline import Timeline
from avforge.core.workspace import Workspace
from avforge.models.keys import reply_key
from avforge.models.parsing import parse
from avforge.prompts import Prompts
from avforge.tasks.clips.rendering import cached_clip

F = TypeVar("F", bound=Form)


@dataclass(frozen=True, slots=True)
class Receipt:
    """A reply that was read. A build holds one for every call, so it leaves the prompt out."""

    key: str
    stage: str
    attempt: int
    fault: tuple[str, str] | None
    """Why it is invalid. An abstention is a valid reply."""

    @classmethod
    def of(cls, ask: Ask, outcome: Form | Reject) -> "Receipt":
        fault = None
        if isinstance(outcome, Reject) and outcome.reason != "abstained":
            fault = outcome.reason, outcome.detail
        return cls(ask.key, ask.stage, ask.attempt, fault)


@dataclass(slots=True)
class Replies:
    manifest: Manifest
    _: KW_ONLY
    prompts: Prompts = field(default_factory=Prompts)
    waiting: list[Ask] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    answered: list[Ask] = field(default_factory=list)
    """One for each receipt."""
    trail: list[str] = field(default_factory=list)

    @property
    def dry(self) -> bool:
        return False

    async def ask(
        self,
        role: Role,
        stage: str,
        form: type[F],
        shown: Shown | None = None,
        /,
        *,
        assume: F | None = None,
        attempts: int = 1,
        **values: object,
    ) -> F:
        prompt = first = self.prompts.render(stage, **values)
        attempt = 1
        while True:
            ask = self._posed(role, stage, prompt, form, shown, attempt)
            if (reply := self._stored(ask)) is None:
                if self.dry and assume:
                    return assume
                raise Deferred
            self.answered.append(ask)
            self.receipts.append(Receipt.of(ask, outcome := outcome_of(reply, form, shown)))
            if not isinstance(outcome, Reject):
                return outcome
            if attempt >= attempts:
                raise Reject(outcome.reason, f"{stage}: {outcome.detail}")
            attempt += 1
            # The same prompt would get the same reply.
            prompt = self.prompts.render(
                "retry/again", prompt=first, fault=outcome.reason, attempt=attempt
            )

    async def transcribe(self, sound: Soundtrack, language: str | None, *, assume: str = "") -> str:
        ask = self._posed("asr", "transcription", "", None, sound)
        ask = replace(ask, key=digest(ask.key, language), language=language)
        if (reply := self._stored(ask)) is None:
            if self.dry and assume:
                return assume
            raise Deferred
        return reply.text or ""

    def _posed(
        self,
        role: Role,
        stage: str,
        prompt: str,
        form: type[Form] | None,
        shown: Shown | None,
        attempt: int = 1,
    ) -> Ask:
        if (entry := self.manifest.models.get(role)) is None:
            raise InputError(f"models: {stage} asks the role {role}, which has no model")
        if isinstance(shown, Timeline) and shown.duration > entry.longest_clip_s + 0.001:
            raise Reject("too_long_for_model", f"{stage} needs {shown.duration:.0f} s at once")
        return Ask(reply_key(entry, prompt, form, shown), role, stage, prompt, form, shown, attempt)

    def _stored(self, ask: Ask) -> Reply | None:
        """If there is none, the ask is put by."""
        if isinstance(ask.shown, Timeline) and not ask.shown.lead.fingerprint:
            # A plan meets videos that no build has read, and so no model has seen.
            self._put_by(ask)
            return None
        workspace, entry = Workspace(self.manifest.workspace), self.manifest.models[ask.role]
        if reply := stored_reply(workspace, ask, entry):
            if (line := f"{ask.role} gave reply {ask.key} to {ask.stage}") not in self.trail:
                self.trail.append(line)
            return reply
        if isinstance(ask.shown, Timeline):
            if isinstance(clip := cached_clip(workspace.cache, ask.shown, entry.input), Reject):
                raise clip
        elif self.dry and ask.shown is None:
            # Prompts made from assumed replies are alike, and the real ones will not be.
            ask = replace(ask, key=digest(ask.key, self.trail))
        self._put_by(ask)
        return None

    def _put_by(self, ask: Ask) -> None:
        self.trail.append(f"{ask.role} is yet to give reply {ask.key} to {ask.stage}")
        self.waiting.append(ask)


def stored_reply(workspace: Workspace, ask: Ask, entry: ModelEntry) -> Reply | None:
    """The token limit is no part of a key: raising it repeats only the calls that ran into it."""
    if not (path := workspace.reply(ask.key)).exists():
        return None
    reply = Reply.read(path)
    outgrown = reply.finish_reason == "length" and reply.max_tokens < entry.max_tokens
    return None if outgrown else reply


def outcome_of(reply: Reply, form: type[F], shown: Shown | None) -> F | Reject:
    try:
        return parse(reply, form, shown.duration if shown else None)
    except Reject as reject:
        return reject.with_traceback(None)


def refuse_mostly_invalid(receipts: Iterable[Receipt], *, least: int = 4) -> None:
    """Such a stage has a broken prompt or server, and what it lets through is no fair sample."""
    stages: dict[str, list[Receipt]] = defaultdict(list)
    for receipt in {receipt.key: receipt for receipt in receipts}.values():
        # Only the hardest inputs are asked about again, so those replies are no sample of a stage.
        if receipt.attempt == 1:
            stages[receipt.stage].append(receipt)
    for stage, read in stages.items():
        faults = [receipt.fault for receipt in read if receipt.fault]
        if len(read) >= least and 2 * len(faults) > len(read):
            [(reason, _)] = Counter(reason for reason, _ in faults).most_common(1)
            raise BuildError(
                f"{len(faults):,} of {len(read):,} replies to {stage} are invalid, most often "
                f"{reason} ({dict(faults)[reason]}). Fix the prompt or `max_tokens`, or fix the "
                "server and change the model's `revision`, so that it is asked again."
            )
