"""One role's replicas, asked through the openai library."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import openai
import orjson
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from avforge.core.effects import Ask, View
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, InputError, Outage
from avforge.core.limits import RESPONSE_BYTES
from avforge.core.state import Reply
from avforge.models import bodies
from avforge.models.requests import chat_body

_REMEDIES = {
    "_kwargs": "Start vLLM with --trust-request-mm-kwargs. Other servers need `transport: frames`.",
    "allowed-local-media-path": (
        "Start vLLM with --allowed-local-media-path set to the workspace's cache/clips folder, "
        "or use `transport: video`."
    ),
    "encoder cache": "Raise vLLM's --max-num-batched-tokens, or lower `input.window_s`.",
    "maximum context length": "Raise vLLM's --max-model-len, or lower `input.window_s`.",
    "maximum model length": "Raise vLLM's --max-model-len, or lower `input.window_s`.",
    "Failed to apply": "Start vLLM with --mm-processor-cache-gb 0.",
    "may be provided in one prompt": "Raise vLLM's --limit-mm-per-prompt.",
    "VLLM_MAX_AUDIO": "Raise that limit on the server, or lower `input.window_s`.",
    "content part": "Servers other than vLLM need `transport: frames`.",
}


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = Field(
        default=None, validation_alias=AliasChoices("reasoning", "reasoning_content")
    )


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Transcription(BaseModel):
    text: str


class Served(BaseModel):
    """A model as its server lists it. Only vLLM gives more than the id."""

    id: str
    root: str | None = None
    max_model_len: int | None = None


class _Listing(BaseModel):
    data: list[Served]


@dataclass(frozen=True, slots=True)
class Replica:
    role: Role
    entry: ModelEntry
    url: str
    _api: openai.AsyncOpenAI
    _slots: asyncio.Semaphore

    async def reply(self, ask: Ask, media: Path | None) -> Reply:
        """The model's own words, however useless. Any other outcome raises BuildError."""
        if ask.transcribes:
            assert media, "a transcription is of a sound"
            return await self._transcribe(ask, media)
        view = ask.shown if isinstance(ask.shown, View) else None
        # Encoded before a slot is taken, so that no slot waits for it.
        body = await asyncio.to_thread(
            lambda: orjson.dumps(
                chat_body(self.entry, ask.stage, ask.prompt, ask.form, media, view)
            )
        )
        async with self._slots:
            began = time.monotonic()
            with self._explained(ask.stage):
                raw = await self._api.post("/chat/completions", content=body, cast_to=bytes)
                completion = _Completion.model_validate_json(raw)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if choice.finish_reason in ("abort", "error"):
            raise Outage(f"{self} gave up on a request for {ask.stage}")
        said = choice.message.model_dump(exclude={"content"}) | usage.model_dump()
        return self._record(
            ask, began, text=choice.message.content, finish_reason=choice.finish_reason, **said
        )

    async def served(self) -> Served | None:
        """None if the server does not list the model, as some that load on demand do not."""
        with self._explained("its list of models"):
            try:
                listing = _Listing.model_validate_json(
                    await self._api.get("/models", cast_to=bytes)
                )
            except (openai.NotFoundError, ValidationError):
                return None
        return next((each for each in listing.data if each.id == self.entry.model), None)

    def __str__(self) -> str:
        return f"the {self.role} server at {self.url}"

    async def _transcribe(self, ask: Ask, media: Path) -> Reply:
        async with self._slots:
            began = time.monotonic()
            with self._explained(ask.stage):
                response = await self._api.audio.transcriptions.with_raw_response.create(
                    model=self.entry.model,
                    file=media,
                    language=ask.language or openai.omit,
                    temperature=self.entry.temperature,
                    extra_body=self.entry.extra_body,
                )
                text = _Transcription.model_validate_json(response.content).text
        return self._record(ask, began, text=text)

    def _record(self, ask: Ask, began: float, **said: object) -> Reply:
        asked = {"stage": ask.stage, "prompt": ask.prompt, "model": self.entry.model}
        cost = {"max_tokens": self.entry.max_tokens, "seconds": round(time.monotonic() - began, 3)}
        return Reply.model_validate(asked | cost | said)

    @contextmanager
    def _explained(self, about: str) -> Iterator[None]:
        """The library has done the retrying. Its errors may quote the key, so they are dropped."""
        tries = f"in {self.entry.retries + 1} tries"
        try:
            yield
            return
        except openai.APIStatusError as error:
            said, status = error.response.text, error.status_code
            said = (said.replace(key, "***") if (key := api_key(self.entry)) else said)[:600]
            if status in (408, 409, 429) or status >= 500:
                fault: BuildError = Outage(f"{self} failed on {about} {tries}: {status} {said}")
            else:
                fault = BuildError(f"{self} refuses {about}: {status} {said}\n{_fix(status, said)}")
        except openai.APITimeoutError:
            fault = Outage(f"{self} timed out on {about} {tries}. Raise `timeout_s` if it is slow.")
        except openai.APIConnectionError:
            fault = Outage(f"{self} could not be reached {tries}")
        except bodies.TooLong:
            fault = BuildError(f"the response of {self} to {about} {RESPONSE_BYTES.excess()}")
        except ValidationError:
            fault = Outage(f"{self} answered {about} with something that is no OpenAI response")
        raise fault from None


def _fix(status: int, said: str) -> str:
    if status in (401, 403):
        return "Set `api_key_env` to the name of the environment variable that holds the key."
    if status == 404:
        return "Check `model`, and that `url` ends in /v1."
    return next((remedy for sign, remedy in _REMEDIES.items() if sign in said), "")


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def api_key(entry: ModelEntry) -> str | None:
    """Only the variable that the manifest names is read, so no key goes to another's server."""
    if entry.api_key_env is None:
        return None
    key = os.environ.get(entry.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise InputError(f"api_key_env: the environment variable {entry.api_key_env} holds no key")
    return key


@asynccontextmanager
async def connect(role: Role, entry: ModelEntry) -> AsyncIterator[list[Replica]]:
    async with AsyncExitStack() as stack:
        replicas = []
        for url in dict.fromkeys(entry.url):
            api = openai.AsyncOpenAI(
                base_url=url,
                api_key=api_key(entry) or "none",
                timeout=openai.Timeout(entry.timeout_s, connect=min(entry.timeout_s, 10)),
                max_retries=entry.retries,
                http_client=openai.DefaultAsyncHttpxClient(
                    # A cluster's HTTP_PROXY would send this machine's own traffic out, and lose it.
                    trust_env=not is_local(url),
                    headers=bodies.PLAIN,
                    event_hooks={"response": [bodies.bound]},
                ),
            )
            await stack.enter_async_context(api)
            replicas.append(Replica(role, entry, url, api, asyncio.Semaphore(entry.concurrency)))
        yield replicas
