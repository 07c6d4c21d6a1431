"""What a blind guess can know of a rendered clip."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream
from numpy.typing import NDArray

from avforge.core.errors import Reject
from avforge.renderers.coarse import grey_thumbnails, mono_blocks
from avforge.renderers.probe import exact, opened
from avforge.renderers.signals import spectrum

VERSION = 1

_PEAKS = 4
_CLICK_WINDOW = 160


def traits_of(paths: Iterable[Path]) -> Iterator[dict[str, list[float]]]:
    """Statistics of each clip's file, sound and picture. None says when anything happens.

    A picture track that several of the clips share is decoded once.
    """
    pictures: dict[bytes, list[float]] = {}
    for path in paths:
        with opened(path) as container:
            if not container.streams.video or not container.streams.audio:
                raise Reject("undecodable", f"{path.name} lacks a picture or a sound track")
            video = container.streams.video[0]
            packets = list(container.demux(video))
            track = hashlib.sha256(b"".join(map(bytes, packets))).digest()
            if track not in pictures:
                # Seams and motion show as well without these, and decoding takes half as long.
                video.codec_context.skip_frame = "NONREF"
                video.codec_context.options = {"skip_loop_filter": "all"}
                pictures[track] = _picture_traits(np.array(list(grey_thumbnails(packets)), float))
            file = _file_traits(container, packets, path.stat().st_size)
        with opened(path) as container:
            sound = _sound_traits(
                np.concatenate([np.zeros(0, np.float32), *mono_blocks(container)])
            )
        traits = {"file": file, "sound": sound, "picture": pictures[track]}
        yield {part: [float(f"{value:.6g}") for value in traits[part]] for part in traits}


def _file_traits(
    container: InputContainer, packets: Sequence[Packet[VideoStream]], size: int
) -> list[float]:
    """What ffprobe would show. Text counts by its checksum."""
    video, audio = container.streams.video[0], container.streams.audio[0]
    picture, sound = video.codec_context, audio.codec_context
    lengths = [float((s.duration or 0) * exact(s.time_base)) for s in (video, audio)]
    payload = sum(packet.size for packet in packets)
    texts = (
        [container.metadata, video.metadata, audio.metadata],
        [picture.name, picture.profile, picture.pix_fmt, sound.name, sound.layout.name],
        picture.extradata,
    )
    return [
        *(size, payload, size - payload, *lengths, lengths[0] - lengths[1]),
        *(each.bit_rate or 0 for each in (container, picture, sound)),
        *(each.start_time or 0 for each in (video, audio)),
        *(picture.width, picture.height, float(exact(video.average_rate)), sound.sample_rate),
        *(len(packets), sum(packet.is_keyframe for packet in packets), len(container.streams)),
        *(zlib.crc32(repr(text).encode()) % 100_000 for text in texts),
    ]


def _picture_traits(frames: NDArray[np.float64]) -> list[float]:
    if not len(frames):
        raise Reject("undecodable", "no frame could be decoded")
    change = np.abs(np.diff(frames, axis=0, prepend=frames[:1])).mean(axis=(1, 2))
    brightness = frames.mean(axis=(1, 2))
    looks = brightness.mean(), brightness.std(), frames.std(), (change < 0.01).mean()
    return [*looks, *_jumps(change)]


def _sound_traits(wave: NDArray[np.float32]) -> list[float]:
    wave = np.pad(wave, (0, -len(wave) % _CLICK_WINDOW + _CLICK_WINDOW), "constant")
    bands = spectrum(wave, 0.0).rows.astype(float)
    flux = np.abs(np.diff(bands, axis=0, prepend=bands[:1])).mean(axis=1)
    # A splice leaves a click: one sample far from where its neighbours were heading.
    bends = np.abs(np.diff(wave, 2, prepend=wave[:1], append=wave[-1:])).reshape(-1, _CLICK_WINDOW)
    clicks = bends.max(axis=1) / (bends.mean(axis=1) + 1e-4)
    silent = (np.abs(wave) < 1e-5).mean()
    shape = *bands.mean(axis=0)[::2], *bands.std(axis=0)[::4], silent
    return [*shape, *_jumps(flux), *_jumps(clicks)]


def _jumps(values: NDArray[np.floating]) -> list[float]:
    """How large the largest are, by themselves and against the usual."""
    usual = float(np.median(values))
    peaks = np.sort(np.pad(values, (0, _PEAKS)))[-_PEAKS:]
    return [usual, float(values.mean()), *peaks, *(peaks / (usual + 0.1))]
