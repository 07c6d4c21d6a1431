"""Recordings and captions that go wrong."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from avforge.categories.long_audio import CAPTIONS, SEGMENTS
from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.core.measurements import Turn
from avforge.renderers import prosody
from avforge.renderers.recordings import Decoded
from avforge.tasks.pipeline.effects import VideoEffects
from avforge.tasks.recipes.long_audio.captioning import utterances
from avforge.tasks.recipes.long_audio.recording import Clip
from avforge.tasks.release.verifying import verify
from tests.benches import rejections_of
from tests.modelserver import Said
from tests.selftiming import ffmpeg
from tests.tasks.recipes.long_audio.labelled import RATE, samples_of
from tests.tasks.recipes.long_audio.planted import SMALL, Show, named_in
from tests.tasks.recipes.long_audio.truth import true_options

FIRST = SMALL.planted[0].code


def table(retake, path):
    return pq.read_table(retake.bench.latest / path).to_pylist()


def in_first_clip(spoil):
    return {"caption": lambda c, said: spoil(c, said) if FIRST in named_in(str(said)) else said}


@pytest.mark.parametrize(
    "reply",
    [
        "Someone talks.",
        Said('{"voices": [', "length"),
        {"voices": [], "music": [], "sounds": [{"start": 300, "end": 301, "text": "a bell"}]},
    ],
)
def test_a_failed_caption_is_asked_for_again(retake, reply):
    flaws = in_first_clip(lambda call, said: said if "attempt 3" in call.prompt else reply)
    built = retake.build(flaws=flaws, settings={"per_hour": {"semantic": 15}})
    segments = table(retake, SEGMENTS)
    assert built.spent["long_audio/caption"].calls == len(segments) + 2
    assert [row["gap"] for row in segments] == [None] * len(segments)
    assert len(table(retake, CAPTIONS)) == len(SMALL.planted)


@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_no_tracking_question_is_written_over_a_gap(retake, rules):
    flaws, settings = in_first_clip(lambda *_: "No."), {"max_gap_share": 0.2}
    built = retake.build(flaws=flaws, settings=settings, rules=rules)
    assert built.rejected["long_audio"]["caption_gap"] == 3
    assert "long_audio/track" not in built.spent
    assert table(retake, SEGMENTS)[0]["gap"].startswith("invalid_reply")
    assert all(true_options(item, SMALL) == [item["answer"]] for item in retake.items)
    assert verify(built.release).problems == []


def test_a_recording_with_many_gaps_is_rejected(retake):
    found = retake.outcomes({"semantic": 15}, flaws=in_first_clip(lambda *_: "No."))
    assert found == {"uncaptioned"}


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [({"domain": "Sports"}, "off_domain"), ({"language": "other"}, "off_language")],
)
def test_a_recording_off_its_domain_is_dropped_before_it_is_captioned_in_full(
    retake, verdict, reason
):
    flaws = {"screen": lambda _, said: said | verdict}
    assert retake.outcomes({"semantic": 15}, flaws=flaws, settings={"screen_clips": 2}) == {reason}
    assert retake.server.stages() == ["long_audio/caption"] * 2 + ["long_audio/screen"]


def test_a_captions_wrong_pitch_and_loudness_are_struck_out(retake):
    def all_high(call, said):
        claims = {"pitch": "high", "loudness": "soft"}
        return said | {"voices": [voice | claims for voice in said["voices"]]}

    retake.build(flaws={"caption": all_high}, settings={"per_hour": {"semantic": 15}})
    voices = [row for row in table(retake, CAPTIONS) if row["kind"] == "voice"]
    planted = [each.pitch for each in SMALL.planted if each.pitch]
    assert [row["pitch"] for row in voices] == ["high" if p == "high" else None for p in planted]
    assert {row["loudness"] for row in voices} == {None}


def test_pitch_and_loudness_are_measured_and_noise_has_no_pitch(tmp_path):
    times = np.arange(RATE) / RATE
    tones = [gain * np.sin(2 * np.pi * hz * times) for hz, gain in ((90, 0.5), (310, 0.05))]
    noise = np.random.default_rng(0).normal(0, 0.1, RATE)
    (np.concatenate([*tones, noise, 0 * noise]) * 32767).astype("<i2").tofile(tmp_path / "pcm")
    found = prosody.measure(Decoded(tmp_path / "pcm", 4 * RATE))
    seconds = [Span(start, start + 1) for start in range(4)]
    assert [found.pitch_hz(s) for s in seconds[:2]] == pytest.approx([90, 310], rel=0.02)
    assert [found.pitch_hz(s) for s in seconds[2:]] == [None, None]
    assert [found.level_db(s) for s in seconds[:3]] == pytest.approx([-9, -29, -20], abs=0.6)


def test_with_omni_and_asr_each_clip_gets_a_transcript_too(retake):
    retake.build(roles=("omni", "asr"), settings={"per_hour": {"semantic": 15}})
    for row in table(retake, SEGMENTS):
        said = [e.code for e in SMALL.planted if e.pitch and row["start"] <= e.start < row["end"]]
        assert named_in(row["transcript"]) == said


def test_nonstop_speech_is_transcribed_whole_in_pieces_that_whisper_takes():
    clip = Clip(3, Span(100, 140), (Span(100, 137), Span(137.2, 139), Span(139.1, 140)))
    pieces = list(utterances(clip, 15))
    assert (pieces[0].start, pieces[-1].end) == (100, 140)
    assert sum(piece.length for piece in pieces) == pytest.approx(40)
    assert max(piece.length for piece in pieces) <= 15


def test_the_holistic_model_hears_the_sound_where_it_fits(retake):
    heard = []
    flaws = {"summarise": lambda call, said: heard.append(len(call.sound) / 48_000) or said}
    for limit in 600, 100:
        settings = {"per_hour": {"semantic": 15}, "holistic_audio_s": limit}
        retake.build(roles=("omni", "holistic"), flaws=flaws, settings=settings)
    assert heard == [240, 0]


def test_without_diarization_no_speakers_name_occurs_in_two_clips(small):
    rows = pq.read_table(small.latest / CAPTIONS).to_pylist()
    named = {(row["speaker"], row["segment"]) for row in rows if row["speaker"]}
    assert len(dict(named)) == len(named) > 5


def test_with_diarization_a_question_may_name_a_speaker(retake, monkeypatch):
    """The live tests run pyannote.audio itself."""
    numbers = {"low": 1, "medium": 2, "high": 3}
    remarks = [each for each in SMALL.planted if each.pitch]

    async def turns(*_):
        return tuple(Turn(Span(each.start, each.end), numbers[each.pitch]) for each in remarks)

    monkeypatch.setattr(VideoEffects, "turns", turns)
    flaws = {"write": lambda _, said: said | {"question": f"{said['question']} Ask Speaker 2."}}
    retake.build(flaws=flaws, settings={"per_hour": {"semantic": 15}})
    speakers = [row["speaker"] for row in table(retake, CAPTIONS) if row["speaker"]]
    assert speakers == [f"Speaker {numbers[each.pitch]}" for each in remarks]
    assert "numbered in the order" in retake.items[0]["question"]
    listened = [prompt for stage, prompt, _ in retake.server.calls if stage.endswith("listen")]
    assert all("Who speaks" in prompt for prompt in listened)


def test_odd_recordings_give_true_questions_or_a_named_rejection(retake):
    show, audio = Show(80, scene_s=20), retake.bench.folder / "odd"
    plain = show.write(retake.bench.folder / "plain.wav")
    audio.mkdir()
    for name, options in {
        "surround.mka": "-af pan=5.1|FC=c0 -c:a flac",
        "cover.flac": "-f lavfi -i color=s=32x32:d=0.04 -map 0 -map 1 -c:v png "
        "-disposition:v attached_pic",
        "no_length.wav": "-ar 22050 -f wav -seekable 0",
        "brief.wav": "-t 20",
        "cut.flac": "",
    }.items():
        ffmpeg("-i", plain, *options.split(), audio / name)
    (audio / "cut.flac").write_bytes((audio / "cut.flac").read_bytes()[:80_000])
    soundfile.write(audio / "silence.wav", np.zeros(70 * 8000), 8000)

    sources = [{"dataset": "recordings", "media": "odd"}]
    built = retake.build(sources=sources, settings={"per_hour": {"temporal": 45}})
    assert {item["video_id"] for item in retake.items} == {"surround", "cover", "no_length"}
    assert all(true_options(item, show) == [item["answer"]] for item in retake.items)
    reasons = {each["video_id"]: each["reason"] for each in rejections_of(built.release)}
    assert reasons == {"brief": "too_short", "cut": "truncated", "silence": "silent"}


def test_pure_music_gets_no_question_about_speech(retake, shared):
    (audio := retake.bench.folder / "tunes").mkdir()
    soundfile.write(
        audio / "jazz.wav", samples_of(shared / "media/sounds/music/vibe_ace.ogg"), RATE
    )
    sources = [{"dataset": "recordings", "media": "tunes"}]
    music = {"voices": [], "sounds": [], "music": [{"start": 0, "end": 30, "text": "jazz"}]}
    flaws = {"caption": music, "summarise": {"summary": "Jazz throughout."}}
    tasks = {"semantic": 60, "paralinguistic": 60}
    assert retake.outcomes(tasks, sources=sources, flaws=flaws) == {"nothing_to_ask"}
    assert retake.outcomes(tasks, sources=sources, roles=("asr", "text")) == {"no_speech"}


def test_a_transcriber_alone_is_told_what_it_lacks(retake):
    with pytest.raises(InputError, match="it needs a model for text"):
        retake.build(roles=("asr",), categories=["long_audio"])
