"""ffmpeg command lines. No other module imports ffmpeg-python, which is dormant."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any

import ffmpeg

from avforge.core.clock import Seconds, seconds_at
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Piece, Timeline
from avforge.renderers.canvas import Canvas
from avforge.renderers.probe import Library, MediaFile

# x264's pixels depend on its thread count, so the count cannot follow the machine.
_ENCODER_THREADS = 2
_SEEK_MARGIN: Seconds = 0.25
_ANONYMOUS = {"map_metadata": -1, "map_chapters": -1, "fflags": "+bitexact", "flags": "+bitexact"}
# Source timestamps are kept as they are, and damage ends the run instead of being concealed.
_EXACT_DECODING = ["-copyts", "-xerror", "-filter_complex_threads", "1"]


def encode_picture(timeline: Timeline, library: Library, profile: Profile, out: Path) -> list[str]:
    canvas = Canvas.of(timeline, library, profile)
    matrix, primaries, transfer = canvas.colour
    pieces = [
        _fill(
            _frames(library[piece.source], piece, timeline.rate, position),
            library[piece.source],
            canvas,
        ).filter(
            "setparams",
            range="tv",
            colorspace=matrix,
            color_primaries=primaries,
            color_trc=transfer,
        )
        for position, piece in enumerate(timeline.picture)
    ]
    joined = (
        ffmpeg.concat(*pieces)
        .filter("settb", str(1 / timeline.rate))
        .filter("setpts", "N")
        # Side data can carry captions, and captions can name the label.
        .filter("sidedata", mode="delete")
    )
    rate = timeline.rate
    if isinstance(profile, InputProfile):
        rate, frames = profile.rate, profile.frames_for(timeline.duration)
        held = math.ceil((frames + 1) / rate * timeline.rate) - timeline.frames
        joined = (
            # The last frame is held until the count is full.
            joined.filter("tpad", stop_mode="clone", stop=held)
            .filter("setpts", "N")
            .filter("fps", str(rate))
            .filter("trim", end_frame=frames)
        )
    output = joined.output(
        _url(out), format="mp4", r=str(rate), fps_mode="cfr", **_encoder(profile), **_ANONYMOUS
    )
    return [*_EXACT_DECODING, *output.get_args()]


def decode_thumbnails(
    file: MediaFile, piece: Piece, rate: Fraction, size: tuple[int, int]
) -> list[str]:
    grey = _frames(file, piece, rate, 0).filter("scale", *size, flags="area")
    output = grey.output("pipe:", format="rawvideo", pix_fmt="gray", fps_mode="passthrough")
    return [*_EXACT_DECODING, *output.get_args()]


def decode_sound(file: MediaFile, index: int, rate: int, channels: int, out: Path) -> list[str]:
    """16-bit PCM whose sample zero is the source's second zero."""
    sound = (
        ffmpeg.input(_url(file.path))[str(index)]
        .filter("asetpts", f"PTS-({file.footage.streams.origin:.6f})/TB")
        # A late start and gaps exist only in timestamps. This puts them into the samples.
        .filter("aresample", rate, first_pts=0, min_hard_comp=0.02, **{"async": 1})
    )
    output = sound.output(_url(out), format="s16le", ac=channels)
    # One bad frame at the start of an MP3 track is common, and harmless.
    return ["-copyts", "-max_error_rate", "0.01", *output.get_args()]


def try_nvenc() -> list[str]:
    frame = ffmpeg.input("color=size=320x240:duration=0.1", format="lavfi")
    return list(frame.output("-", format="null", **_encoder(Profile(encoder="nvenc"))).get_args())


def encode_raw(
    rgb: Path, size: tuple[int, int], rate: Fraction, wav: Path, out: Path, **options: object
) -> list[str]:
    """A video from RGB frames and a sound file."""
    shape = {"pix_fmt": "rgb24", "video_size": size, "framerate": str(rate)}
    tracks = ffmpeg.input(_url(rgb), format="rawvideo", **shape), ffmpeg.input(_url(wav))
    settings = {"pix_fmt": "yuv420p", "threads": 1, **_ANONYMOUS, **options}
    return list(ffmpeg.output(*tracks, _url(out), **settings).get_args())


def _frames(file: MediaFile, piece: Piece, rate: Fraction, position: int) -> Any:
    """The piece's frames. Frame n is what the source shows nearest to n / rate seconds."""
    streams = file.footage.streams
    options: dict[str, object] = {"filename": _url(file.path), "reinit_filter": 0, "threads": 1}
    seek = seconds_at(piece.start, rate) - _SEEK_MARGIN
    from_start = not streams.indexed or seek <= 0
    if not from_start:
        options |= {"ss": f"{streams.origin + seek:.6f}", "seek_timestamp": 1}
        options |= {"noaccurate_seek": None}
    # ffmpeg-python merges equal inputs, and pieces that share a decoder pile up in memory.
    # The position is no part of the command; it only keeps the nodes apart.
    source = ffmpeg.nodes.InputNode("input", args=[position], kwargs=options).stream()
    return (
        source[str(streams.picture.index)]
        .filter("settb", "AVTB")
        .filter("setpts", f"PTS-({round(streams.origin * 1e6)})")
        # From the start, a late first frame is held from zero. After a seek nothing is made up.
        .filter("fps", str(rate), **({"start_time": 0} if from_start else {}))
        # The last frame of a file has no successor to tell how long it lasts.
        .filter("tpad", stop=2, stop_mode="clone")
        .filter("trim", start_pts=piece.start, end_pts=piece.end)
        .filter("setpts", "PTS-STARTPTS")
    )


def _fill(frames: Any, file: MediaFile, canvas: Canvas) -> Any:
    for name, options in canvas.filling(file.footage.streams.picture):
        frames = frames.filter(name, **options)
    return frames


def _encoder(profile: Profile) -> dict[str, object]:
    if profile.encoder == "nvenc":
        # With no bit rate to aim at, `cq` is NVENC's constant quality.
        return {"vcodec": "h264_nvenc", "preset": "p4", "rc": "vbr", "cq": profile.crf, "b:v": 0}
    return {
        "vcodec": "libx264",
        "preset": profile.preset,
        "crf": profile.crf,
        "threads": _ENCODER_THREADS,
    }


def _url(path: Path) -> str:
    """A bare name could be read as an option or a protocol."""
    return f"file:{path}"
