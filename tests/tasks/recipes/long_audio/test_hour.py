"""An hour with planted sounds, through a writer that sometimes cheats."""

import json
import re
from collections import Counter
from itertools import pairwise

import pyarrow.parquet as pq
import pytest
import soundfile

from avforge.categories.long_audio import CAPTIONS, LETTERS, MULTI_HOP, SEGMENTS, SUMMARIES, TASKS
from avforge.tasks.formats import export
from avforge.tasks.release.verifying import verify
from tests.benches import Bench, items_of, rejections_of
from tests.modelserver import ModelServer
from tests.tasks.recipes.long_audio.planted import PITCHES, Show, named_in, recordings
from tests.tasks.recipes.long_audio.studio import Studio
from tests.tasks.recipes.long_audio.truth import true_options

SHOWS = {"hour": Show(3600)}
PER_HOUR = {"temporal": 8, "semantic": 16, "acoustic": 6, "paralinguistic": 8}


class Cheat:
    """Spoils the semantic questions about some remarks."""

    def __init__(self):
        self.spoiled = {"guessable": set(), "unsupported": set()}

    def __call__(self, call, said):
        [code, *_] = named_in(said["question"])
        if "a fact" not in call.prompt or code // 2 % 3 == 0:
            return said
        if code // 2 % 3 == 1:
            self.spoiled["guessable"].add(code)
            return said | {"question": f"{said['question']} ({said['answer'][::-1]})"}
        self.spoiled["unsupported"].add(code)
        wrong, *rest = said["distractors"]
        return said | {"answer": wrong, "distractors": [said["answer"], *rest]}


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    bench, cheat = Bench(tmp_path_factory.mktemp("hour")), Cheat()
    with ModelServer(Studio({"write": cheat}).handlers) as server:
        # So small a context makes the summary go in stages.
        omni = server.entry(max_tokens=4096, serve={"max_model_len": 4096})
        built = bench.build(
            sources=recordings(bench, **SHOWS),
            splits={"test": 1.0},
            models={"omni": omni},
            settings={"long_audio": {"per_hour": PER_HOUR | {"causal": 4, "tracking": 3}}},
        )
    return bench, built, cheat


def table(built, path):
    return pq.read_table(built.release / path).to_pylist()


def test_every_task_has_questions_and_just_the_answer_is_true_of_the_audio(hour):
    items = items_of(hour[1].release)
    assert {item["task"] for item in items} == set(TASKS)
    assert {item["aspect"] for item in items} == {None, "pitch", "count", "first", "never"}
    for item in items:
        assert true_options(item, SHOWS["hour"]) == [item["answer"]], item


def test_planted_guessable_and_unsupported_questions_are_rejected(hour):
    _, built, cheat = hour
    for reason, codes in cheat.spoiled.items():
        rejected = [each for each in rejections_of(built.release) if each["reason"] == reason]
        assert {named_in(each["detail"])[0] for each in rejected} == codes
        assert len(codes) > 1


def test_letters_are_even_and_the_evidence_is_spread(hour):
    items = items_of(hour[1].release)
    for peers in (items, *([i for i in items if i["task"] == task] for task in TASKS)):
        counts = Counter(item["answer"] for item in peers)
        assert max(counts.values()) - min(counts[letter] for letter in LETTERS) <= 1
    evidence = {item["id"]: json.loads(item["evidence"]) for item in items}
    assert {span["start"] // 600 for spans in evidence.values() for span in spans} == {*range(6)}
    for spans in (evidence[item["id"]] for item in items if item["task"] in MULTI_HOP):
        assert spans[-1]["start"] - spans[0]["start"] >= 600
        assert all(one["end"] < other["start"] for one, other in pairwise(spans))


def test_captions_have_the_times_and_pitches_that_were_planted(hour):
    captions, planted = table(hour[1], CAPTIONS), SHOWS["hour"].planted
    assert [named_in(each["text"])[0] for each in captions] == [each.code for each in planted]
    for caption, truth in zip(captions, planted, strict=True):
        assert (caption["start"], caption["end"]) == pytest.approx(
            (truth.start, truth.end), abs=0.02
        )
        assert caption["pitch"] == truth.pitch
        if truth.pitch:
            assert caption["pitch_hz"] == pytest.approx(PITCHES[truth.pitch], rel=0.1)


def test_a_summary_that_is_reduced_in_stages_loses_no_clip(hour):
    _, built, _ = hour
    [row] = table(built, SUMMARIES)
    assert built.spent["long_audio/summarise"].calls > 2
    assert set(named_in(row["summary"])) == {each.code for each in SHOWS["hour"].planted}
    assert (row["language"], row["domain"]) == ("en", "news")


def test_the_release_holds_the_recording_once_and_exports(hour, tmp_path):
    _, built, _ = hour
    [file] = (built.release / "media").iterdir()
    assert soundfile.info(file).duration == 3600
    assert all(
        30 - 1e-6 <= row["end"] - row["start"] <= 40 + 1e-6 for row in table(built, SEGMENTS)
    )
    assert verify(built.release).problems == []
    export(built.release, "voicegiraffe", tmp_path)
    rows = list(map(json.loads, (tmp_path / "test.jsonl").read_text("utf-8").splitlines()))
    row = next(row for row in rows if row["qa_type"] == "Timestamp")
    assert (row["qa_level"], row["language_type"], row["audio"]) == ("T1", "英文", "hour.flac")
    assert re.search(r"\nA: \[\d+, \d+\]\nB: ", row["question"])


def test_a_rebuild_needs_no_server_and_changes_nothing(hour):
    again = hour[0].build()
    assert (again.new, again.spent) == (False, {})
