"""Views of a released file: its start, its sound alone, its picture alone or out of order."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from avforge.core.clock import MILLISECOND, frames_floor
from avforge.core.effects import View
from avforge.core.errors import Reject
from avforge.core.footage import Footage
from avforge.core.hashing import digest, seeded
from avforge.core.timeline import RECORDING_RATE, Piece, Timeline
from avforge.renderers.pcm import excerpt
from avforge.renderers.probe import MediaFile, opened, probe
from avforge.renderers.process import run_ffmpeg
from avforge.renderers.render import render

VERSION = 1

# Shuffled frames are encoded a second time, and must lose nothing that the others keep.
_SECOND_PASS = "-c:v", "libx264", "-preset", "veryfast", "-crf", "10", "-threads", "1"


def render_views(views: Sequence[View], file: Path, folder: Path) -> dict[View, Path]:
    """Views of one file, into an empty folder. Raises Reject if the file is damaged."""
    made = {view: folder / digest(view) for view in views}
    if sounds := [view for view in views if not view.picture]:
        pcm = _samples(file, max(view.span.end for view in sounds), folder / "sound.pcm")
        for view in sounds:
            first, last = (
                round(time * RECORDING_RATE) for time in (view.span.start, view.span.end)
            )
            soundfile.write(
                made[view], excerpt(pcm, first, last - first), RECORDING_RATE, format="WAV"
            )
    if clips := [view for view in views if view.picture]:
        media = MediaFile(file, Footage(clips[0].source, probe(file)))
        plain: dict[object, Path] = {}
        for view in clips:
            if (key := (view.span, view.picture)) not in plain:
                plain[key] = _plain(view, media, folder / f"plain-{len(plain)}")
            _finish(view, plain[key], made[view])
    return made


def _samples(file: Path, seconds: float, out: Path) -> NDArray[np.int16]:
    clock = f"aresample={RECORDING_RATE}:async=1:first_pts=0"
    sound = "-map", "0:a:0", "-af", clock, "-ac", "1", "-t", f"{seconds:.3f}", "-f", "s16le"
    run_ffmpeg(["-i", f"file:{file}", *sound, f"file:{out}"], about=file.name, media_s=seconds)
    if out.stat().st_size < max(1, 2 * RECORDING_RATE * (seconds - 0.25)):
        raise Reject("truncated", f"its sound ends before {seconds:g} s")
    return np.memmap(out, np.int16, "r").reshape(-1, 1)


def _plain(view: View, media: MediaFile, folder: Path) -> Path:
    assert view.picture
    footage = media.footage
    frames = frames_floor(view.span.end + MILLISECOND, footage.rate)
    piece = Piece(footage.ref, 0, max(1, min(frames, footage.streams.picture.frames)))
    folder.mkdir()
    timeline = Timeline.of(footage, [piece])
    clip = render([timeline], {footage.ref: media}, view.picture, folder)[timeline]
    if isinstance(clip, Reject):
        raise clip
    return clip


def _finish(view: View, plain: Path, out: Path) -> None:
    assert view.picture
    if view.shuffle is None and view.heard_s == view.duration:
        shutil.copyfile(plain, out)
        return
    picture: Sequence[str] = "-c:v", "copy"
    if view.shuffle is not None:
        with opened(plain) as container:
            order = _deranged(view, container.streams.video[0].frames)
        picture = "-vf", f"shuffleframes={'|'.join(map(str, order))}", *_SECOND_PASS
    sound: Sequence[str] = ("-c:a", "copy") if view.heard_s else ("-an",)
    if 0 < view.heard_s < view.duration:
        sound = "-af", f"atrim=end={view.heard_s}", "-b:a", f"{view.picture.audio_kbps}k"
    output = "-movflags", "+faststart", "-f", "mp4", f"file:{out}"
    arguments = ["-i", f"file:{plain}", *picture, *sound, *output]
    run_ffmpeg(arguments, about=view.source.id, media_s=view.duration)


def _deranged(view: View, frames: int) -> list[int]:
    """No frame keeps its place. A plain shuffle leaves one short clip in 24 as it was."""
    order, random = list(range(frames)), seeded(view.source.fingerprint, view.shuffle)
    while any(place == frame for place, frame in enumerate(order)):
        random.shuffle(order)
    return order
