"""Job scripts for batch systems, and what a job needs before it is submitted."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined

from avforge.core.errors import BuildError, InputError
from avforge.flows.cluster.nodes import cluster_of
from avforge.tasks.project import Project

System: TypeAlias = Literal["slurm", "pbs"]


def job_script(project: Project, system: System, *, cpus: int, gpus: int | None, hours: int) -> str:
    """`cpus` and `gpus` are those of each node."""
    cluster = cluster_of(project.manifest)
    if cluster.address or not cluster.nodes:
        raise InputError("cluster: a job starts its own Ray, so give `nodes` and no `address`")
    if gpus is None:
        ours = [entry for entry in project.manifest.models.values() if not entry.url]
        gpus = max((entry.serve.gpus for entry in ours), default=0)
    templates = Environment(
        loader=PackageLoader(__package__, "jobs"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.filters["quoted"] = lambda text: shlex.quote(str(text))
    return templates.get_template(f"{system}.sh.j2").render(
        name=project.manifest.name.replace(" ", "-"),
        manifest=project.file.absolute(),
        python=sys.executable,
        nodes=cluster.nodes,
        cpus=cpus,
        gpus=gpus,
        hours=hours,
    )


def prepare(project: Project) -> Iterator[tuple[str, Path]]:
    """Makes the workspace, and downloads each model that the build would. Gives where they are."""
    from avforge.renderers import speech

    manifest = project.manifest
    project.workspace.root.mkdir(parents=True, exist_ok=True)
    names = [entry.model for entry in manifest.models.values() if not entry.url]
    if pyannote := manifest.pyannote:
        names += filter(None, (pyannote.segmentation, pyannote.diarization))
    else:
        yield "speech detection", speech.onnx_weights(manifest.speech_model)
    for name in dict.fromkeys(names):
        yield name, Path(name) if Path(name).exists() else _download(name)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name))
    except Exception as error:
        raise BuildError(f"could not download {name} from huggingface.co ({error})") from error
