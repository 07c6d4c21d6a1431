"""A small dataset that is drawn on the spot, so that the demo needs no download."""

import csv
from functools import partial
from importlib.resources import files
from pathlib import Path

from avforge.core.files import replacing
from avforge.core.manifest import load_manifest
from avforge.core.measurements import Segmentation
from avforge.demo.filming import film
from avforge.demo.scripts import Script, scripts
from avforge.demo.talking import record_show
from avforge.renderers.speech import load_detector
from avforge.tasks.scheduling import Progress, Threads, unwatched
from avforge.tasks.segmenting import segment_file, write_segments

__all__ = ["lay_out_demo", "segment_show"]


def lay_out_demo(folder: Path, progress: Progress = unwatched) -> Path:
    """Returns the manifest. Files that are there already are kept, with any edits."""
    videos, table, manifest = folder / "videos", folder / "demo-events.csv", folder / "demo.yaml"
    missing = [script for script in scripts() if not (videos / f"{script.name}.mp4").exists()]
    Threads(progress).map("draw videos", partial(_film_all, videos), missing)
    if not table.exists():
        with replacing(table) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("video", "start", "end", "label", "kind"))
            for script in scripts():
                writer.writerows(
                    (script.name, cue.span.start, cue.span.end, cue.label, script.kind)
                    for cue in script.cues
                )
    if not manifest.exists():
        with replacing(manifest) as draft:
            draft.write_bytes((files("avforge") / "data_manifests" / "demo.yaml").read_bytes())
    return manifest


def segment_show(manifest: Path, progress: Progress = unwatched) -> tuple[Path, Segmentation]:
    """Questions about a recording need a model, so the demo goes as far as its clips."""
    show, settings = manifest.with_name("show.wav"), load_manifest(manifest)
    if not show.exists():
        with replacing(show) as draft:
            record_show(draft)
    found = segment_file(show, load_detector(settings.speech_model, settings.pyannote), progress)
    write_segments(found, out := manifest.with_name("show-segments.json"))
    return out, found


def _film_all(folder: Path, batch: list[Script]) -> list[None]:
    for script in batch:
        with replacing(folder / f"{script.name}.mp4") as draft:
            film(script, draft)
    return [None] * len(batch)
