"""The package as users get it, run from a folder that has its own `flows` and `tasks`."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.benches import items_of

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that the second demo finds its clips cached."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "flows").mkdir()
    for own in ("flows/__init__.py", "tasks.py"):
        (folder / own).write_text("raise SystemExit('the wrong module was imported')\n")
    return folder


def as_wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def as_git_url(folder):
    """Of the files as they are now, committed or not."""
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for path in ROOT.iterdir():
        if path.is_symlink():
            (folder / path.name).symlink_to(path.readlink())
    shutil.copytree(ROOT / "avforge", folder / "avforge")
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"
    for arguments in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Add all")):
        run(*git, *arguments)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_demo_builds_a_release_that_verifies(package, home, tmp_path):
    (source := tmp_path / "source").mkdir()
    uv("venv", "--python", sys.executable, venv := tmp_path / "venv")
    uv("pip", "install", "--python", venv, "--no-deps", package(source))
    # The dependencies are borrowed. A plain path runs no .pth file, so the checkout stays hidden.
    [site] = venv.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    here = {"cwd": home, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    assert str(site) in run(venv / "bin/python", "-c", "import avforge; print(avforge)", **here)

    built = json.loads(run(venv / "bin/avforge", "demo", "--json", **here))
    assert built["counts"].keys() == {"onset", "span", "sync", "next_step", "chain", "conditioned"}
    latest = home / "avforge-demo/work/releases/latest"
    assert len({item["mechanism"] for item in items_of(latest, "sync")}) == 4
    show = json.loads((home / "avforge-demo/show-segments.json").read_text())
    assert (show["duration"], show["segments"][-1][1], len(show["speech"]) > 100) == (
        1800,
        1800,
        True,
    )
    assert "passes" in run(venv / "bin/avforge", "verify", latest, **here)
