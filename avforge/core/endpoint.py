"""A role's model in the manifest: what it is, where it runs, and how it is asked."""

from pathlib import PurePath
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from avforge.core.profile import InputProfile
from avforge.core.schema import Section

Role: TypeAlias = Literal["omni", "text", "normalizer", "holistic", "writer", "asr"]

# vLLM thins out a longer video without a word, and its picture then runs ahead of its sound.
MOST_FRAMES = 768


def _base_url(url: str) -> str:
    # The messages leave the address out, since it may hold a key.
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address such as http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("an address may hold no password or query. For a key, use api_key_env")
    return url.rstrip("/")


def _keyless(argument: str) -> str:
    if argument.replace("_", "-").startswith(("--api-key", "--hf-token")):
        raise ValueError("keys come from the environment: use api_key_env, or set HF_TOKEN")
    return argument


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given or ()


class Serve(Section):
    """How avforge starts vLLM."""

    command: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] = ("vllm",)
    gpus: PositiveInt = 1
    max_model_len: PositiveInt = 32768
    args: tuple[Annotated[str, AfterValidator(_keyless)], ...] = ()
    startup_s: PositiveFloat = 3600.0


class ModelEntry(Section):
    """Excluded fields stay out of releases."""

    model: str
    revision: str = ""
    """Any text. Change it when the server behind the same name changes."""
    url: Annotated[
        tuple[Annotated[str, AfterValidator(_base_url)], ...], BeforeValidator(_listed)
    ] = Field(default=(), exclude=True)
    """One for each replica. With none, a build starts the server itself."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$", exclude=True)
    serve: Serve = Field(default=Serve(), exclude=True)

    transport: Literal["video", "shared_path", "frames"] = Field(default="video", exclude=True)
    input: InputProfile = InputProfile()
    temperature: NonNegativeFloat = 0.0
    max_tokens: PositiveInt = 1024
    extra_body: dict[str, JsonValue] = Field(default_factory=dict, exclude=True)

    concurrency: int = Field(default=64, ge=1, le=1000, exclude=True)
    """Requests in flight at each replica."""
    timeout_s: PositiveFloat = Field(default=600.0, exclude=True)
    retries: NonNegativeInt = Field(default=8, exclude=True)
    check: bool = Field(default=True, exclude=True)

    @property
    def public_name(self) -> str:
        """A checkpoint on disk goes by its last folder."""
        return PurePath(self.model).name if self.model.startswith(("/", ".", "~")) else self.model

    @property
    def longest_clip_s(self) -> float:
        if self.transport == "frames":
            return self.input.window_s
        return min(self.input.window_s, float(MOST_FRAMES / self.input.rate))

    @property
    def setup(self) -> tuple[object, ...]:
        """All that can change a reply, but for the request's own prompt and media."""
        server = self.model, self.revision, self.serve.max_model_len, self.serve.args
        return *server, self.temperature, sorted(self.extra_body.items())
