"""Videos that tell their own time, and readers that recover it from any clip made of them.

Every frame shows its video's number and its own in stripes, above a strip that is white during
an event. The sound is noise that only this video has, so any stretch can be found in it again.
"""

import subprocess
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from tempfile import TemporaryDirectory

import av
import numpy as np
import soundfile
from scipy.signal import correlate, resample_poly

RATE = 48_000
WIDTH, HEIGHT = 160, 96
_FRAME_BITS, _NUMBER_BITS = 13, 7
_STRIP = 24


@dataclass(frozen=True)
class Film:
    number: int
    seconds: float = 10.0
    rate: Fraction = Fraction(25)
    events: tuple = ()
    """(start, end) of each flash and beep."""
    sample_rate: int = RATE
    still: bool = False
    held: int = 1
    """How many frames each picture stays for."""
    sound: str = "noise"
    """Or "silence", "hum" or "none"."""

    def write(self, path, *options):
        """`options` are ffmpeg's, for the output."""
        path.parent.mkdir(parents=True, exist_ok=True)
        frames = range(round(self.seconds * self.rate))
        with TemporaryDirectory() as folder:
            wave = resample_poly(self.wave(), self.sample_rate, RATE)
            soundfile.write(f"{folder}/sound.wav", wave, self.sample_rate)
            sound = [] if self.sound == "none" else ["-i", f"{folder}/sound.wav", "-aac_pns", "0"]
            ffmpeg(
                *("-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{WIDTH}x{HEIGHT}"),
                *("-r", self.rate, "-i", "pipe:", *sound),
                *("-pix_fmt", "yuv420p", "-preset", "veryfast", "-aac_coder", "fast", "-g", 40),
                *options,
                f"file:{path}",
                data=b"".join(
                    self._picture(0 if self.still else n - n % self.held) for n in frames
                ),
            )
        return path

    def wave(self):
        return _wave(self)

    def _picture(self, frame):
        code = frame | self.number << _FRAME_BITS
        bits = code >> np.arange(_FRAME_BITS + _NUMBER_BITS) & 1
        picture = np.tile(np.repeat(bits * 200 + 25, WIDTH // len(bits)), (HEIGHT, 1))
        picture[-_STRIP:] = 225 if any(a <= frame / self.rate < b for a, b in self.events) else 25
        return picture.astype(np.uint8).tobytes()


@cache
def _wave(film):
    rng, times = np.random.default_rng(film.number), np.arange(round(film.seconds * RATE)) / RATE
    if film.sound != "noise":
        return 0.2 * np.sin(2 * np.pi * 300 * times) * (film.sound == "hum")
    noise = resample_poly(rng.standard_normal(len(times) // 6 + 1), 6, 1)[: len(times)]
    # It swells and fades at random, so that a shift can be heard, but never jumps like an attack.
    knots = np.arange(0, film.seconds + 1, 0.6)
    wave = noise * 10 ** (np.interp(times, knots, rng.uniform(-44, -30, len(knots))) / 20)
    for start, end in film.events:
        wave += 0.4 * np.sin(2 * np.pi * 6000 * times) * ((start <= times) & (times < end))
    return wave


def ffmpeg(*arguments, data=None):
    command = ["ffmpeg", "-loglevel", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=data or b"", check=True, stdout=subprocess.PIPE).stdout


@dataclass(frozen=True)
class Shown:
    time: float
    """In the clip."""
    number: int
    frame: int
    flash: bool


def frames_of(path, *, hidden=False):
    """With `hidden`, edit lists are ignored, so frames that a player would skip are seen too."""
    with av.open(path, options={"ignore_editlist": "1"} if hidden else {}) as container:
        return [_read(frame) for frame in container.decode(video=0)]


def _read(frame):
    picture = frame.reformat(WIDTH, HEIGHT, "gray").to_ndarray()
    bits = picture[8 : -_STRIP - 8].reshape(-1, _FRAME_BITS + _NUMBER_BITS, 8).mean((0, 2)) > 125
    code = int(bits @ 2 ** np.arange(len(bits)))
    flash = bool(picture[8 - _STRIP :].mean() > 125)
    return Shown(frame.time, code >> _FRAME_BITS, code % 2**_FRAME_BITS, flash)


def sound_of(path):
    with av.open(path) as container:
        return np.concatenate([each.to_ndarray().mean(0) for each in container.decode(audio=0)])


def heard_at(sound, time, film, length=0.1):
    """The film's time that the clip plays at `time`, or None if it plays another film."""
    stretch = _without_beeps(sound)[round(time * RATE) :][: round(length * RATE)]
    whole = _without_beeps(film.wave())
    best = int(correlate(whole, stretch, "valid", "fft").argmax())
    likeness = np.corrcoef(whole[best : best + len(stretch)], stretch)[0, 1]
    return best / RATE if likeness > 0.6 else None


def beeps_in(sound):
    """(start, end) of each beep, to a millisecond or two."""
    carrier = np.exp(2j * np.pi * 6000 * np.arange(len(sound)) / RATE)
    loud = np.abs(np.convolve(sound * carrier, np.ones(96) / 96, "same")) > 0.07
    return [
        tuple(each)
        for each in np.flatnonzero(np.diff(loud, prepend=0, append=0)).reshape(-1, 2) / RATE
    ]


def flashes_in(frames):
    """(start, end) of each flash, in the clip's seconds."""
    lit = np.array([frame.flash for frame in frames], int)
    edges = np.flatnonzero(np.diff(lit, prepend=0, append=0)) * (frames[1].time - frames[0].time)
    return [tuple(each) for each in edges.reshape(-1, 2)]


def _without_beeps(sound):
    # Eight samples are one period of the beep.
    return np.convolve(sound, np.ones(8) / 8, "same")
