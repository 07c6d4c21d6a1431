from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """Public annotation files and real videos, which are kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}")
    return folder
