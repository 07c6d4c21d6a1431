import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.benches import Bench

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", deadline=None, database=None, max_examples=2000)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """Public annotation files and real videos, which are kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    """Test runs stay out of the developer's own Prefect history and server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(home := tmp_path_factory.mktemp("prefect")))
        for name in ("PREFECT_API_URL", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"):
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "bench")
