"""Claims about a voice's pitch and loudness, held against what was measured."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from avforge.core.measurements import Prosody
from avforge.tasks.recipes.long_audio.recording import Caption, Clip, Loudness, Norm, Pitch
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings

# A voice may be called medium until it is this many margins from the recording's median.
_MEDIUM_MARGINS = 2


def measured(
    clips: Sequence[Clip], prosody: Prosody, settings: LongAudioSettings
) -> tuple[tuple[Clip, ...], Norm]:
    """Each voice gets its measurements, and loses the claims that they do not bear out."""

    def gauged(caption: Caption) -> Caption:
        if caption.kind != "voice":
            return caption
        span = caption.span
        return replace(caption, pitch_hz=prosody.pitch_hz(span), loudness_db=prosody.level_db(span))

    lines = [[gauged(caption) for caption in clip.captions] for clip in clips]
    every = [caption for captions in lines for caption in captions]
    norm = Norm(_median(c.pitch_hz for c in every), _median(c.loudness_db for c in every))

    def vetted(c: Caption) -> Caption:
        pitch = c.pitch if pitch_holds(c.pitch, c, norm, settings) else None
        loudness = c.loudness if loudness_holds(c.loudness, c, norm, settings) else None
        return replace(c, pitch=pitch, loudness=loudness)

    pairs = zip(clips, lines, strict=True)
    return tuple(replace(clip, captions=tuple(map(vetted, own))) for clip, own in pairs), norm


def pitch_holds(
    claim: Pitch | None, voice: Caption, norm: Norm, settings: LongAudioSettings
) -> bool:
    """A voice is high for its recording, or for anyone. One without a pitch bears nothing out."""
    if claim is None or voice.pitch_hz is None or norm.pitch_hz is None:
        return claim is None
    margins = 12 * math.log2(voice.pitch_hz / norm.pitch_hz) / settings.pitch_semitones
    low, high = settings.pitch_hz
    return {
        "low": margins <= -1 or (voice.pitch_hz <= low and margins < 1),
        "medium": abs(margins) < _MEDIUM_MARGINS or low < voice.pitch_hz < high,
        "high": margins >= 1 or (voice.pitch_hz >= high and margins > -1),
    }[claim]


def loudness_holds(
    claim: Loudness | None, voice: Caption, norm: Norm, settings: LongAudioSettings
) -> bool:
    """Only against the same recording, since its gain is arbitrary."""
    if claim is None or voice.loudness_db is None or norm.loudness_db is None:
        return claim is None
    margins = (voice.loudness_db - norm.loudness_db) / settings.loudness_db
    medium = abs(margins) < _MEDIUM_MARGINS
    return {"soft": margins <= -1, "medium": medium, "loud": margins >= 1}[claim]


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
