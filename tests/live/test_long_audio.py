"""Real Whisper behind the `asr` role, and pyannote.audio on local checkpoints."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from avforge.categories.long_audio import CAPTIONS, SEGMENTS
from avforge.core.clock import Span
from avforge.core.release import Release
from avforge.renderers.speech import load_detector
from avforge.tasks.release.verifying import verify
from avforge.tasks.segmenting import segment_file
from tests.benches import avforge, items_of
from tests.live.checkpoints import diarization_pipeline, segmentation_checkpoint
from tests.modelserver import ModelServer
from tests.tasks.recipes.long_audio.labelled import (
    RATE,
    Labelled,
    finely_labelled,
    frame_f1,
    joined,
    samples_of,
)
from tests.tasks.recipes.long_audio.planted import SMALL, small_show
from tests.tasks.recipes.long_audio.studio import Studio

# AISHELL-1's own transcript, and the same in traditional characters, which Whisper may write.
MANDARIN = "甚至出现交易几乎停滞的情况", "甚至出現交易幾乎停滯的情況"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return segmentation_checkpoint(tmp_path_factory.mktemp("weights") / "segmentation.ckpt")


def reader_of(*needles):
    """A text model that asks when a needle is said. It knows only the transcripts it is sent."""

    def pick(call):
        lines = [line for line in call.prompt.splitlines() if line[:1].isdigit()]
        for number, line in enumerate(lines, 1):
            if found := [needle for needle in needles if needle in line]:
                return {"line": number, "event": found[0]}
        return {"unsure": True}

    def count(call):
        transcript, _, asked = call.prompt.partition("How many times")
        return {"counts": [sum(each in asked and each in transcript for each in needles)]}

    def screen(call):
        chinese = sum("\u4e00" <= letter <= "\u9fff" for letter in call.prompt) > 20
        return {"domain": "news", "language": "zh" if chinese else "en"}

    replies = {"pick_event": pick, "count": count, "screen": screen}
    replies |= {"summarise": lambda _: {"summary": "Talk."}, "guess": lambda _: {"answer": "A"}}
    return {f"long_audio/{stage}": reply for stage, reply in replies.items()}


def test_whisper_transcribes_english_and_mandarin(bench, shared, transformers_serve):
    speech = shared / "media/speech"
    call = samples_of(speech / "pyannote_sample/sample.wav")
    meeting = samples_of(speech / "mandarin/TEST_MEETING_T0000000001_S00000.wav")
    sentence = samples_of(speech / "mandarin/BAC009S0764W0121.wav")
    (audio := bench.folder / "audio").mkdir(parents=True)
    # Each is one clip of 39 s, and the sentence lies past the 30 s that Whisper takes at once.
    for name, parts in {"call": {0: call}, "meeting": {1: meeting, 33: sentence}}.items():
        wave = np.zeros(39 * RATE, np.int16)
        for start, part in parts.items():
            wave[start * RATE :][: len(part)] = part
        soundfile.write(audio / f"{name}.wav", wave, RATE)

    with ModelServer(reader_of("Yankee", "交易")) as text:
        settings = {"duration_s": [30, 40], "per_hour": {"temporal": 1}, "utterance_s": 6}
        built = bench.build(
            sources=[{"dataset": "recordings", "media": "audio"}],
            models={
                "asr": transformers_serve.entry(transformers_serve.SPEECH, check=True),
                "text": text.entry(),
            },
            settings={"long_audio": settings},
        )
    heard = {
        r["video_id"]: r["transcript"] for r in pq.read_table(built.release / SEGMENTS).to_pylist()
    }
    assert all(word in heard["call"] for word in ("Diane", "New Jersey", "Chicago"))
    assert max(sum(letter in heard["meeting"][-20:] for letter in each) for each in MANDARIN) >= 9

    items = {item["language"]: item for item in items_of(built.release)}
    assert items.keys() == {"en", "zh"}
    [evidence] = json.loads(items["zh"]["evidence"])
    assert 32 <= evidence["start"] < evidence["end"] <= 38
    assert verify(built.release).problems == []


def test_pyannote_audio_finds_the_speech_that_onnx_runtime_finds(shared, checkpoint, tmp_path):
    talk = joined(finely_labelled(shared / "media"), 120, seed=5)
    file = talk.write(tmp_path / "talk.wav")
    done = avforge("segment", file, "--pyannote", checkpoint, "--json")
    assert done.returncode == 0, done.stderr
    found = [Span(*each) for each in json.loads(done.stdout)["speech"]]
    onnx = segment_file(file, load_detector(None)).speech
    scores = [frame_f1([(truth, found)]) for truth in (talk, Labelled(talk.wave, onnx))]
    assert (scores[0] > 0.9, scores[1] > 0.995) == (True, True)


def test_diarization_gives_a_speaker_one_name_in_every_clip(bench, checkpoint):
    pipeline = diarization_pipeline(bench.folder / "diarization", checkpoint)
    with ModelServer(Studio().handlers) as server:
        keys = small_show(bench, server, per_hour={"semantic": 15})
        pyannote = {"segmentation": str(checkpoint), "diarization": pipeline.name}
        built = bench.build(**keys, pyannote=pyannote)
    rows = pq.read_table(built.release / CAPTIONS).to_pylist()
    numbers = {"low": 1, "medium": 2, "high": 3}
    assert [row["speaker"] for row in rows if row["kind"] == "voice"] == [
        f"Speaker {numbers[each.pitch]}" for each in SMALL.planted if each.pitch
    ]
    assert Release.open(built.release).tools["speech_model"] == "local on pyannote.audio"
