"""Checks and starts model servers outside a build."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from urllib.parse import urlsplit

from avforge.core.endpoint import ModelEntry, Role, Serve
from avforge.core.errors import InputError, Outage, suggest
from avforge.core.manifest import Manifest, parse_manifest
from avforge.core.schema import parse_section
from avforge.core.workspace import Workspace
from avforge.core.yaml import read_yaml
from avforge.models.client import is_local
from avforge.models.serving import Server, serving
from avforge.prompts import Prompts
from avforge.tasks.asking.checking import Finding, Medium, examine

_PAPER_MODELS: Mapping[Role, ModelEntry] = {
    "omni": ModelEntry(model="Qwen/Qwen3-Omni-30B-A3B-Instruct"),
    "text": ModelEntry(model="Qwen/Qwen3-235B-A22B-Instruct-2507", serve=Serve(gpus=8)),
}
_MEDIA: Mapping[Role, Medium] = {"omni": "video", "asr": "transcription"}
_VLLM_PORT = 8000


def check_manifest(file: Path, role: str | None = None) -> list[Finding]:
    """A role with no `url` is started for the check, as a build would start it."""
    manifest = _models_in(file)
    if not manifest.models:
        raise InputError(f"{file} names no `models`")
    workspace, prompts = Workspace(manifest.workspace), Prompts.load(manifest.prompts)
    findings = []
    for each in [_role(role, manifest.models)] if role else manifest.models:
        with ExitStack() as stack:
            if not (entry := manifest.models[each]).url:
                log = workspace.server_log(each)
                server = stack.enter_context(serving(each, entry, clips=workspace.clips, log=log))
                entry = entry.model_copy(update={"url": (server.url,)})
            findings += _check(each, entry, workspace, prompts)
    return findings


def check_address(role: str, **entry: object) -> list[Finding]:
    given = parse_section(ModelEntry, entry, file=Path("models check"))
    with TemporaryDirectory() as folder:
        known = _role(role, dict.fromkeys(get_args(Role)))
        return _check(known, given, Workspace(Path(folder)), Prompts())


@contextmanager
def serve_role(role: str, file: Path | None, port: int | None) -> Iterator[Server]:
    """Without a manifest, the role gets the model that AVTrace used."""
    manifest = _models_in(file) if file else None
    models = manifest.models if manifest else _PAPER_MODELS
    entry = models[known := _role(role, models)]
    if port is None:
        ports = (urlsplit(url).port for url in entry.url if is_local(url))
        port = next(ports, None) or _VLLM_PORT
    workspace = Workspace(manifest.workspace if manifest else Path("work").absolute())
    # Several replicas of a role may run at once.
    log = workspace.server_log(f"{known}-{port}")
    with serving(known, entry, clips=workspace.clips, log=log, port=port) as server:
        yield server


def _models_in(file: Path) -> Manifest:
    """One for `evaluate` will do, which has no name and no sources."""
    if isinstance(document := read_yaml(file), dict):
        document.pop("profile", None)
        document |= {"name": "models", "sources": [{"dataset": "none", "root": "."}]}
    return parse_manifest(document, file)


def _check(role: Role, entry: ModelEntry, workspace: Workspace, prompts: Prompts) -> list[Finding]:
    findings = []
    for url in entry.url:
        # Someone is waiting for the verdict, so a server that is down is not waited for.
        one = entry.model_copy(update={"url": (url,), "retries": min(entry.retries, 1)})
        try:
            findings += examine(role, one, _MEDIA.get(role, "text"), workspace, prompts)
        except Outage as outage:
            findings.append(Finding(role, url, "answers", False, str(outage)))
    return findings


def _role(typed: str, known: Mapping[Role, object]) -> Role:
    for role in known:
        if role == typed:
            return role
    raise InputError(f"there is no model for the role {typed!r}. {suggest(typed, known)}")
