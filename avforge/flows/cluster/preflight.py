"""Finds the nodes that could not do a build's work, or would do it differently."""

from collections.abc import Callable, Mapping
from typing import Any

from prefect.settings import get_current_settings

from avforge.core.manifest import Manifest
from avforge.core.workspace import Workspace

Survey = Mapping[str, Any]


def surveyor(manifest: Manifest) -> Callable[[], Survey]:
    """The function is sent by value, since a node may lack avforge. So it imports for itself."""
    workspace, api = Workspace(manifest.workspace), get_current_settings().api
    inputs = [manifest.speech_model, *(p for s in manifest.sources for p in (s.root, s.media))]
    folders = [str(path) for path in inputs if path]
    scratch, lock = str(workspace.scratch), str(workspace.lock)
    url, password = api.url, api.auth_string and api.auth_string.get_secret_value()
    key = api.key and api.key.get_secret_value()

    def survey() -> Survey:
        import base64
        import fcntl
        import hashlib
        import importlib.metadata
        import importlib.util
        import pathlib
        import subprocess
        import tempfile
        import urllib.request

        def code() -> str:
            spec = importlib.util.find_spec("avforge")
            assert spec and spec.origin
            files = sorted(pathlib.Path(spec.origin).parent.rglob("*.py"))
            whole = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
            return f"{importlib.import_module('avforge').__version__} (code {whole[:8]})"

        def ffmpeg() -> str:
            return subprocess.check_output(["ffmpeg", "-version"], text=True).split()[2]

        def writes() -> bool:
            with tempfile.TemporaryFile(dir=scratch):
                return True

        def sees_lock() -> bool:
            with pathlib.Path(lock).open("a") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
            return False

        def reaches_prefect() -> bool:
            basic = password and f"Basic {base64.b64encode(password.encode()).decode()}"
            credential = basic or (key and f"Bearer {key}")
            headers = {"Authorization": credential} if credential else {}
            request = urllib.request.Request(f"{url}/health", headers=headers)
            with urllib.request.urlopen(request, timeout=20):
                return True

        tests: dict[str, Callable[[], object]] = {
            "avforge": code,
            "av": lambda: importlib.metadata.version("av"),
            "ffmpeg": ffmpeg,
            "workspace": writes,
            "lock": sees_lock,
            "prefect": reaches_prefect,
            "missing": lambda: [each for each in folders if not pathlib.Path(each).is_dir()],
        }
        found: dict[str, Any] = {}
        for name, test in tests.items():
            try:
                found[name] = test()
            except Exception:
                found[name] = None
        return found

    return survey


def faults(node: Survey, here: Survey, manifest: Manifest) -> list[str]:
    found = []
    # Another ffmpeg or PyAV gives other pixels, under the same names in the cache.
    for program in ("avforge", "ffmpeg", "av"):
        if not node[program]:
            found.append(f"has no {program}")
        elif node[program] != here[program]:
            found.append(f"has {program} {node[program]}, and the build has {here[program]}")
    if not node["workspace"]:
        found.append(f"cannot write to the workspace {manifest.workspace}")
    elif not node["lock"]:
        found.append(
            "does not see the workspace's lock, so two builds could run at once. Mount the "
            "filesystem with `flock` (Lustre), or without `nolock` and `local_lock` (NFS)"
        )
    found += [f"has no folder {folder}" for folder in node["missing"] or ()]
    if not node["prefect"]:
        found.append(
            f"has no route to Prefect at {get_current_settings().api.url}. Give PREFECT_API_URL "
            "an address that all nodes reach, or set `cluster.interface` for the build's own server"
        )
    return found
