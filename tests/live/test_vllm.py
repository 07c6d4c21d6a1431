"""Our serve flags and request bodies, through the real vLLM package's parsers and media loaders."""

import json
import os
import subprocess
from pathlib import Path
from typing import get_args

import pytest

import avforge.tasks.asking.checking
import avforge.tasks.recipes  # noqa: F401  (these two define the forms)
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.forms import Form
from avforge.models.requests import chat_body
from avforge.models.schemas import schema_of
from avforge.models.serving import vllm_arguments
from avforge.renderers.testcard import TestCard as Card
from avforge.tasks.recipes.onset_stages import FirstHeard


def kinds_of(base):
    return [kind for child in base.__subclasses__() for kind in (child, *kinds_of(child))]


FORMS = {
    f"{form.__module__}.{form.__name__}": form
    for form in kinds_of(Form)
    if form.__module__.startswith("avforge.")
}
# Transport, frames a second, and seconds. The last is the longest window at its rate.
CLIPS = [
    ("video", 2, 20),
    ("shared_path", 2, 20),
    ("video", 1, 4),
    ("video", 0.7, 60),
    ("video", 2.3, 13),
    ("video", 29.97, 8.2),
    ("video", 8, 96),
]


def entry_for(transport="video", fps=2, **settings):
    small = {"fps": fps, "max_pixels": 64 * 64}
    return ModelEntry(model="Qwen/Qwen3-Omni", transport=transport, input=small, **settings)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return tmp_path_factory.mktemp("clips #1 100%")


@pytest.fixture(scope="module")
def found(clips):
    """One process for all, since vLLM is slow to import."""
    if not (python := os.environ.get("VLLM_PYTHON")):
        pytest.skip("VLLM_PYTHON names no Python that has vLLM; scripts/test-live makes one")

    def body(transport, fps, seconds):
        entry = entry_for(transport, fps)
        clip = Card(seconds, "red").clip(clips, entry.input)
        return chat_body(entry, "onset/locate", "When?", FirstHeard, clip)

    bodies = {str(each): body(*each) for each in CLIPS}
    bodies |= {name: chat_body(entry_for(), "a/b", "?", form) for name, form in FORMS.items()}
    bodies["frames"] = body("frames", 2, 5)
    bodies["wav"] = chat_body(entry_for(), "a/b", "?", FirstHeard, Card(5, "red").sound(clips))
    bodies["too long"] = body("video", 8, 97)
    bodies["wrong field"] = bodies["wav"] | {"guided_json": {}}

    shared = entry_for("shared_path", serve={"gpus": 4, "args": ["--max-model-len", "65536"]})
    commands = {role: vllm_arguments(role, entry_for(), 8001, clips) for role in get_args(Role)}
    commands["shared"] = vllm_arguments("omni", shared, 8001, clips)
    commands["wrong flag"] = [*commands["omni"], "--no-such-flag"]

    given, out = clips / "given.json", clips / "found.json"
    given.write_text(json.dumps({"commands": commands, "bodies": bodies, "clips": str(clips)}))
    script = Path(__file__).with_name("vllm_parsers.py")
    subprocess.run([python, script, given, out], env=os.environ | {"DO_NOT_TRACK": "1"}, check=True)
    return json.loads(out.read_text())


@pytest.mark.parametrize("role", get_args(Role))
def test_every_roles_flags_are_taken(found, role):
    expected = {"model_tag": "Qwen/Qwen3-Omni", "host": "127.0.0.1", "port": 8001}
    assert found[role].items() >= expected.items()


def test_the_flags_mean_what_we_want(found, clips):
    omni, shared = found["omni"], found["shared"]
    assert (omni["trust_request_mm_kwargs"], omni["mm_processor_cache_gb"]) == (True, 0)
    assert (omni["grammar"], omni["allowed_local_media_path"]) == (["xgrammar", True], "")
    assert not found["text"]["trust_request_mm_kwargs"]
    assert (shared["tensor_parallel_size"], shared["max_model_len"]) == (4, 65536)
    assert shared["allowed_local_media_path"] == str(clips)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_becomes_a_grammar(found, name):
    assert found[name] == {"ignored": [], "schema": schema_of(FORMS[name])}


@pytest.mark.parametrize("clip", CLIPS, ids=str)
def test_both_loaders_keep_every_frame_and_all_the_sound(found, clip):
    transport, fps, seconds = clip
    entry, seen = entry_for(transport, fps), found[str(clip)]
    assert seconds <= entry.longest_clip_s
    assert seen.get("ignored") == [], seen
    assert seen["frames"] == [list(range(entry.input.frames_for(seconds)))] * 2
    assert seen["sound_s"] == pytest.approx(seconds, abs=0.07)


def test_frames_and_plain_sound_are_taken(found):
    assert (found["frames"]["images"], found["wav"]["sound_s"]) == (10, 5)
    assert found["frames"]["sound_s"] == pytest.approx(5, abs=0.07)


def test_mistakes_would_be_seen(found):
    assert "refused" in found["wrong flag"]
    assert found["wrong field"]["ignored"] == ["guided_json"]
    assert list(map(len, found["too long"]["frames"])) == [776, 768]
