"""Commands for long recordings."""

import json
from pathlib import Path
from typing import Annotated

import typer

from avforge.cli.arguments import AsJson
from avforge.cli.output import progress_bars


def segment(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any audio or video file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="F.json", help="Write the speech and the clips here.")
    ] = None,
    speech_model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder with the ONNX model.")
    ] = None,
    pyannote: Annotated[
        str | None,
        typer.Option(metavar="CHECKPOINT", help="Run pyannote.audio, on a file or a hub name."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the speech in a recording, and cut it into clips of 30 to 40 s."""
    from avforge.core.errors import InputError
    from avforge.core.manifest import Pyannote
    from avforge.renderers.speech import load_detector
    from avforge.tasks.segmenting import as_document, segment_file, write_segments

    if out and (out.is_dir() or out.resolve() == file.resolve()):
        raise InputError(f"--out: {out} is {'a folder' if out.is_dir() else 'the recording'}")
    detector = load_detector(speech_model, Pyannote(segmentation=pyannote) if pyannote else None)
    with progress_bars() as watch:
        found = segment_file(file, detector, watch)
    if out:
        write_segments(found, out)
    print(json.dumps(as_document(found)) if as_json else f"{file}: {found}")
