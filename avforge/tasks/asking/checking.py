"""Whether an endpoint sees, hears and tells time. A server that does not still answers."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from avforge.core.clock import Seconds
from avforge.core.effects import Ask
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, Outage, Reject
from avforge.core.forms import Form
from avforge.core.loops import completed
from avforge.core.workspace import Workspace
from avforge.models.client import Replica, connect
from avforge.models.costs import clip_tokens
from avforge.prompts import Prompts
from avforge.renderers.testcard import TestCard
from avforge.tasks.asking.replies import outcome_of

F = TypeVar("F", bound=Form)
Medium: TypeAlias = Literal["transcription", "text", "sound", "video"]

# Long enough that a picture on the wrong clock is off by twice the tolerance.
_LENGTH: Seconds = 20.0
_TOLERANCE_SHARE = 0.1
_PROMPT_TOKENS = 512

_VLLM = {
    "sees": "Use a model that takes video, and let --limit-mm-per-prompt allow one.",
    "hears": (
        "Use a model that takes sound, on vLLM 0.31 or later with --trust-request-mm-kwargs and "
        "--mm-processor-cache-gb 0. Other servers drop a video's sound: use `transport: frames`."
    ),
    "tells time": (
        "Start vLLM with --trust-request-mm-kwargs, so that it takes the clip's frame rate, or "
        "set `input: {fps: 1}`, the rate that it assumes."
    ),
}


class Sum(Form):
    sum: int


class Colour(Form):
    colour: str


class Beeps(Form):
    beeps: int


class Moment(Form):
    seconds: float


@dataclass(frozen=True, slots=True)
class Finding:
    role: str
    url: str
    test: str
    passed: bool
    detail: str
    """What the model said, and after a failure what to change."""


def examine(
    role: Role, entry: ModelEntry, medium: Medium, workspace: Workspace, prompts: Prompts
) -> list[Finding]:
    """Of every replica."""

    async def examine_all() -> list[Finding]:
        async with connect(role, entry) as replicas:
            examiners = [_Examiner(replica, workspace, prompts) for replica in replicas]
            return [finding for each in examiners for finding in await each.examine(medium)]

    return completed(examine_all())


@dataclass(frozen=True, slots=True)
class _Examiner:
    replica: Replica
    workspace: Workspace
    prompts: Prompts

    async def examine(self, medium: Medium) -> list[Finding]:
        findings = []
        try:
            async for finding in self._tests(medium):
                findings.append(finding)
        except Outage:
            raise
        except BuildError as refusal:
            findings.append(self._found("takes requests", False, str(refusal)))
        return findings

    async def _tests(self, medium: Medium) -> AsyncIterator[Finding]:
        entry = self.replica.entry
        length = min(_LENGTH, entry.input.window_s)
        cards = [TestCard(length, colour) for colour in ("green", "red")]
        card, folder = cards[0], self.workspace.clips / "check"
        if medium == "transcription":
            await self.replica.reply(self._ask("transcription", "", None), card.sound(folder))
            yield self._found("transcribes", True, "it takes a WAV file")
            return
        yield await self._test("replies", "check/sum", Sum, None, lambda said: said.sum == 12)
        if medium == "text":
            return
        clip = card.sound(folder) if medium == "sound" else card.clip(folder, entry.input)
        count = len(card.beeps)
        yield await self._test("hears", "check/beeps", Beeps, clip, lambda s: s.beeps == count)
        if medium == "sound":
            return
        # The two have one soundtrack, which trips a server that caches sound and picture apart.
        for each in cards:
            shown, colour = each.clip(folder, entry.input), each.colour
            yield await self._test(
                "sees", "check/colour", Colour, shown, lambda s, c=colour: c in s.colour.lower()
            )
        slack = max(length * _TOLERANCE_SHARE, 1 / entry.input.fps)
        for stage, time in ("check/flash_time", card.flash), ("check/beep_time", card.beeps[0]):
            yield await self._test(
                "tells time", stage, Moment, clip, lambda s, t=time: abs(s.seconds - t) <= slack
            )
        served = await self.replica.served()
        if served and served.max_model_len and entry.transport != "frames":
            window = clip_tokens(entry.longest_clip_s, entry.input)
            need = window + _PROMPT_TOKENS + entry.max_tokens
            detail = f"the longest input needs {need:,} tokens of {served.max_model_len:,}"
            fix = f". Start vLLM with --max-model-len {need}, or lower `input.window_s`."
            fits = need <= served.max_model_len
            yield self._found("has room", fits, detail if fits else detail + fix)

    async def _test(
        self, test: str, stage: str, form: type[F], media: Path | None, right: Callable[..., bool]
    ) -> Finding:
        reply = await self.replica.reply(self._ask(stage, self.prompts.render(stage), form), media)
        if isinstance(said := outcome_of(reply, form, None), Reject):
            passed, detail = False, f"{stage}: {said.detail}"
        else:
            passed, detail = right(said), f"{stage}: {said.model_dump_json(exclude={'unsure'})}"
        if passed:
            return self._found(test, True, detail)
        plain = self.replica.entry.transport == "frames" or not media or media.suffix == ".wav"
        return self._found(
            test, False, f"{detail}. {'Try another model.' if plain else _VLLM[test]}"
        )

    def _ask(self, stage: str, prompt: str, form: type[Form] | None) -> Ask:
        return Ask("", self.replica.role, stage, prompt, form)

    def _found(self, test: str, passed: bool, detail: str) -> Finding:
        return Finding(self.replica.role, self.replica.url, test, passed, detail)
