import shutil
from dataclasses import dataclass

import pytest

from avforge.core.errors import BuildError
from tests.benches import Bench, items_of, rejections_of
from tests.modelserver import ModelServer
from tests.tasks.recipes.long_audio.planted import small_show
from tests.tasks.recipes.long_audio.studio import Studio


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A small show, built once by perfect models."""
    bench = Bench(tmp_path_factory.mktemp("small") / "bench")
    with ModelServer(Studio().handlers) as server:
        bench.build(**small_show(bench, server))
    return bench


@dataclass
class Retake:
    """Builds the small show again. Its measurements are cached, and its replies are not."""

    bench: Bench
    server: ModelServer

    def manifest(self, *, flaws=None, roles=("omni",), settings=None, **keys):
        self.server.handlers = Studio(flaws or {}).handlers
        entry = self.server.entry(max_tokens=4096, check=False)
        own = self.bench.settings["settings"]["long_audio"] | (settings or {})
        keys = {"models": dict.fromkeys(roles, entry), "settings": {"long_audio": own}} | keys
        return self.bench.manifest(**keys)

    def build(self, **options):
        self.manifest(**options)
        return self.bench.build()

    def outcomes(self, per_hour, *, settings=None, **options):
        """Of each question that is tried: `kept`, or the reason for its rejection."""
        try:
            self.build(settings={"per_hour": per_hour, **(settings or {})}, **options)
        except BuildError as error:
            listed = str(error).partition("every candidate was rejected (")[2].partition(";")[0]
            assert listed, error
            return {each.split()[1] for each in listed.split(", ")}
        return {"kept", *(each["reason"] for each in rejections_of(self.bench.latest))}

    @property
    def items(self):
        return items_of(self.bench.latest)


@pytest.fixture
def retake(small, tmp_path):
    skipped = shutil.ignore_patterns("state", "releases")
    shutil.copytree(small.folder, tmp_path / "bench", ignore=skipped)
    with ModelServer() as server:
        yield Retake(Bench(tmp_path / "bench", settings=dict(small.settings)), server)
