"""A recording is segmented, screened on a few clips, and only then captioned in full."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.forms import Form
from avforge.core.measurements import Turn
from avforge.core.source import Language, Source
from avforge.tasks.recipes.long_audio.captioning import captioned, transcribed
from avforge.tasks.recipes.long_audio.crew import Crew
from avforge.tasks.recipes.long_audio.recording import Clip, Recording, described
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings, domain_key
from avforge.tasks.recipes.long_audio.summarising import summary_of
from avforge.tasks.recipes.long_audio.voices import measured

_SILENCE_DB = -60.0
# The detector finds up to this much in music, and Whisper would make up words for it.
_LEAST_SPEECH_SHARE = 0.05


class Screening(Form):
    domain: str
    language: Literal["en", "zh", "other", "none"]


async def study(video: Video, crew: Crew, context: int, settings: LongAudioSettings) -> Recording:
    footage, effects = video.footage, crew.effects
    prosody = await effects.prosody(footage)
    if (peak := prosody.level_db(footage.span, share=0)) is not None and peak < _SILENCE_DB:
        raise Reject("silent", f"its loudest moment is at {peak:g} dB")
    found = await effects.segments(footage, settings.clip_s)
    if not crew.listens and found.speech_share < _LEAST_SPEECH_SHARE:
        share = f"{found.speech_share:.1%}"
        raise Reject("no_speech", f"{share} of it is speech, and no omni model can hear the rest")
    clips = [Clip(n, span, tuple(found.speech_in(span))) for n, span in enumerate(found.clips)]
    turns = await effects.turns(footage)

    sample = _spread(clips if crew.listens else [c for c in clips if c.speech], settings)
    sample = await _heard(sample, None, crew, turns, settings)
    language, domain = await _screened(video.source, sample, crew, settings)

    # Left to guess the language of a short utterance, Whisper may translate it.
    clips = await _heard(clips, language, crew, turns, settings)
    if len(gaps := [clip for clip in clips if clip.gap]) > settings.max_gap_share * len(clips):
        raise _uncaptioned(gaps, len(clips))
    vetted, norm = measured(clips, prosody, settings)
    summary = await summary_of(vetted, crew, context, settings, diarized=bool(turns))
    return Recording(vetted, language, domain, summary, norm, turns)


def _spread(clips: Sequence[Clip], settings: LongAudioSettings) -> list[Clip]:
    count = min(settings.screen_clips, len(clips))
    return [clips[(2 * n + 1) * len(clips) // (2 * count)] for n in range(count)]


async def _heard(
    clips: Sequence[Clip],
    language: Language | None,
    crew: Crew,
    turns: Sequence[Turn],
    settings: LongAudioSettings,
) -> list[Clip]:
    """Captions and transcripts go out in one round."""
    steps = [captioned(clip, crew, turns) for clip in clips if crew.listens]
    if "asr" in crew.roles:
        steps += [transcribed(clip, crew, turns, settings.utterance_s, language) for clip in clips]
    done = await together(steps)
    firsts, lasts = done[: len(clips)], done[len(done) - len(clips) :]
    return [replace(a, transcript=b.transcript) for a, b in zip(firsts, lasts, strict=True)]


async def _screened(
    source: Source, sample: Sequence[Clip], crew: Crew, settings: LongAudioSettings
) -> tuple[Language, str]:
    """What the source's table does not say is taken from the model."""
    if all(clip.gap for clip in sample):
        raise _uncaptioned(sample, len(sample))
    quotas, given = settings.quotas, domain_key(source.domain)
    domains = sorted({*settings.domains, *quotas.domain, given} - {""})
    assumed = Screening(
        domain=given or next(iter(quotas.domain), "other"),
        language=source.language or next(iter(quotas.language), "en"),
    )
    said = await crew.ask(
        "read", "screen", assumed, insist=True, captions=described(sample), domains=domains
    )
    domain = key if (key := domain_key(said.domain)) in domains else "other"
    if given not in ("", domain):
        raise Reject("off_domain", f"it is listed as {given}, and sounds like {said.domain!r}")
    language = (source.language or "en") if said.language == "none" else said.language
    if language == "other" or source.language not in (None, language):
        wanted = source.language or "en or zh"
        raise Reject("off_language", f"the model hears {language!r}, and not {wanted}")
    if not quotas.allow(language=language, domain=domain):
        raise Reject("no_quota", f"the quotas have no place for {domain} in {language}")
    return language, domain


def _uncaptioned(gaps: Sequence[Clip], count: int) -> Reject:
    return Reject("uncaptioned", f"{len(gaps)} of {count} clips failed, such as by {gaps[0].gap}")
