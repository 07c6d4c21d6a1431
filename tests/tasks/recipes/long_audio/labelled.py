"""Speech that people have labelled, joined into long recordings."""

import random
from dataclasses import dataclass

import numpy as np
import soundfile

from avforge.core.clock import Span, merged
from tests.selftiming import ffmpeg

RATE = 16_000


@dataclass(frozen=True)
class Labelled:
    wave: np.ndarray
    speech: list

    @property
    def duration(self):
        return len(self.wave) / RATE

    def cuts_in_speech(self, cuts):
        return sum(any(span.start < cut < span.end for span in self.speech) for cut in cuts)

    def write(self, path):
        soundfile.write(path, self.wave, RATE)
        return path


def samples_of(path):
    return np.frombuffer(ffmpeg("-i", path, "-ac", 1, "-ar", RATE, "-f", "s16le", "pipe:"), "<i2")


def finely_labelled(media):
    """The TEN VAD test set, which marks pauses of a tenth of a second."""
    clips = []
    for labels in sorted(media.glob("speech/ten_vad/*.scv")):
        rows = np.array(labels.read_text().strip().split(",")[1:], float).reshape(-1, 3).tolist()
        speech = [Span(start, end) for start, end, spoken in rows if spoken]
        clips.append(Labelled(soundfile.read(labels.with_suffix(".wav"), dtype="int16")[0], speech))
    return clips


def coarsely_labelled(media):
    """AMI, VoxConverse and pyannote's sample, whose turns span short pauses."""
    clips = []
    for labels in sorted(media.glob("speech/*/*.rttm")):
        turns = [map(float, line.split()[3:5]) for line in labels.read_text().splitlines()]
        speech = merged(Span(start, start + length) for start, length in turns)
        clips.append(Labelled(samples_of(labels.with_suffix(".wav")), speech))
    return clips


def music(media):
    """Instrumental, in pieces of 5 to 15 s."""
    tunes = [samples_of(media / f"sounds/music/{name}.ogg") for name in ("vibe_ace", "drum_bass")]
    return [Labelled(t[at * RATE : 2 * at * RATE], []) for t in tunes for at in (5, 10, 15)]


def joined(clips, seconds, *, between=(), seed=0):
    rng, waves, speech, at = random.Random(seed), [], [], 0
    while at < seconds * RATE:
        for clip in (rng.choice(clips), *([rng.choice(between)] if between else [])):
            held = (span.within(Span(0, clip.duration)) for span in clip.speech)
            speech += [Span(at / RATE + span.start, at / RATE + span.end) for span in held]
            waves.append(clip.wave)
            at += len(clip.wave)
    return Labelled(np.concatenate(waves)[: seconds * RATE], speech)


def frame_f1(pairs):
    """Over frames of 10 ms, pooled. Takes each labelled clip with the speech found in it."""
    hits = sizes = 0
    for clip, found in pairs:
        truth, guess = np.zeros((2, round(clip.duration * 100)), bool)
        for frames, spans in (truth, clip.speech), (guess, found):
            for span in spans:
                frames[round(span.start * 100) : round(span.end * 100)] = True
        hits, sizes = hits + (truth & guess).sum(), sizes + truth.sum() + guess.sum()
    return float(2 * hits / sizes)
