"""What a guesser could go by, quotas, and what a review does to both."""

import random
import shutil
from collections import Counter
from datetime import UTC, datetime
from importlib.resources import files

import pytest

from avforge.core.clock import Span
from avforge.core.footage import Footage, MediaRef, Streams, Video
from avforge.core.journal import Journal
from avforge.core.release import Release
from avforge.core.source import Source
from avforge.core.verdict import Verdict
from avforge.core.workspace import Workspace
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from avforge.tasks.recipes import Candidate
from avforge.tasks.recipes.long_audio.curating import curate
from avforge.tasks.recipes.long_audio.options import Choices, distractors, intervals
from avforge.tasks.recipes.long_audio.question import Passed, Question
from avforge.tasks.recipes.long_audio.recording import Caption, Clip, Norm, Recording
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings
from avforge.tasks.release.tables import read_pending
from avforge.tasks.verdicts import posed, reference


def test_the_right_interval_is_no_nearer_to_the_others_than_they_are():
    rng, guesses = random.Random(0), Counter()
    starts = [35 * n + rng.uniform(0, 25) for n in range(100)]
    lines = [Caption("sound", Span(at, at + rng.uniform(1, 9)), f"{at}") for at in starts]
    clips = [Clip(n, Span(35 * n, 35 * n + 35), (), (line,)) for n, line in enumerate(lines)]
    recording = Recording(tuple(clips), "en", "news", "", Norm(None, None), ())
    for line in lines * 6:
        times = [span.start for span in intervals(line, recording, rng)]
        apart = [(min(abs(t - u) for u in times if u != t), rng.random()) for t in times]
        guesses["order", sorted(times).index(times[0])] += 1
        guesses["spacing", sorted(apart).index(apart[0])] += 1
    assert all(count / 600 == pytest.approx(0.25, abs=0.06) for count in guesses.values())


def test_the_right_option_takes_every_rank_in_length():
    # As writers do, this one puts its shortest distractors first.
    said = Choices(answer="a" * 20, distractors=["b" * n for n in (14, 16, 18, 22, 24, 26)])
    picks = [distractors(said, random.Random(n), LongAudioSettings())[0] for n in range(400)]
    ranks = Counter(sum(len(option) < 20 for option in wrong) for wrong in picks)
    assert all(ranks[rank] == pytest.approx(100, abs=25) for rank in range(4))


def passed(number, task, language="en", domain="news", tell=None):
    source = Source("shows", "recordings", f"{language}{domain}{number % 5}", "", "")
    video = Video(source, Footage(MediaRef(source.id, source.id), Streams.of_sound(3600)))
    question = Question("?", "yes", ("a", "b", "c"), (), f"{number}", tell=tell)
    name = f"{task} {language} {domain} {number}"
    return Candidate(name, video, Passed(question, task, language, domain, 0), 0)


def curated(candidates, **settings):
    outcomes = list(curate(candidates, lambda _: None, LongAudioSettings(**settings)))
    assert len(outcomes) == len(candidates)
    return [c for c, fault in outcomes if not fault], Counter(f.reason for _, f in outcomes if f)


def test_quotas_are_met_where_taking_turns_would_not_meet_them():
    cells = ("temporal", "en"), ("temporal", "zh"), ("semantic", "en")
    quotas = {"task": {"temporal": 10, "semantic": 10}, "language": {"en": 10, "zh": 10}}
    kept, dropped = curated([passed(n, *cell) for cell in cells for n in range(20)], quotas=quotas)
    assert Counter((c.plan.task, c.plan.language) for c in kept) == dict.fromkeys(cells[1:], 10)
    assert dropped == {"over_quota": 40}


def test_a_quota_is_shared_evenly_among_domains_and_recordings():
    supply = {"news": 100, "sports": 30}
    candidates = [
        passed(n, "causal", domain=d) for d, count in supply.items() for n in range(count)
    ]
    kept, _ = curated(candidates, quotas={"task": {"causal": 40}})
    assert set(Counter(c.video.source.id for c in kept).values()) == {4}
    assert Counter(c.plan.place for c in kept) == dict.fromkeys(range(4), 10)


def test_answers_that_are_mostly_the_longest_option_are_thinned_out():
    ranks = [0, 1, 2] * 40 + [3] * 200
    kept, dropped = curated(
        [passed(n, "semantic", tell=("length", r)) for n, r in enumerate(ranks)]
    )
    assert Counter(c.plan.question.tell[1] for c in kept) == {0: 40, 1: 40, 2: 40, 3: 54}
    assert dropped == {"unbalanced": 146}


def test_items_wait_for_approval_and_a_rejected_one_gives_its_place_to_a_spare(retake):
    def pending():
        return read_pending(retake.bench.latest, Release.open(retake.bench.latest))

    settings = {"per_hour": {"semantic": 90}, "quotas": {"task": {"semantic": 3}}}
    built = retake.build(settings=settings, approval=["long_audio"])
    assert (built.counts, built.pending) == ({}, {"long_audio": 3})

    refused, *approved = pending()
    journal = Journal(Workspace(retake.bench.work).verdicts, Verdict)
    for item in (refused, *approved):
        names = {"item": item.id, "bundle": item.bundle_id, "category": item.category}
        where = {"dataset": item.dataset, "split": item.split, "release": "v0001"}
        said = {"posed": posed(item), "answer": reference(item), "valid": item is not refused}
        now = datetime.now(UTC)
        journal.append(Verdict(reviewer="test", time=now, correct=True, **names, **where, **said))
    built = retake.build()
    assert (built.pending, built.rejected["long_audio"]["rejected_in_review"]) == (
        {"long_audio": 1},
        1,
    )

    # More questions would move letters, but not those that a person has seen.
    retake.build(settings={"quotas": {}})
    assert {(item["id"], item["answer"]) for item in retake.items} == {
        (item.id, item.draft.answer) for item in approved
    }
    assert refused.id not in {item.id for item in pending()}


def test_the_preset_plans_the_papers_questions_before_any_download(tmp_path):
    shutil.copy(files("avforge") / "data_manifests/voicegiraffe.yaml", tmp_path)
    (tmp_path / "audio").mkdir()
    rows = ["url,language,domain", "http://127.0.0.1/a,en,news", "http://127.0.0.1/b,zh,TV drama"]
    (tmp_path / "audio/found.csv").write_text("\n".join(rows))
    project = load_project(tmp_path / "voicegiraffe.yaml")
    quotas = project.orders["long_audio"].recipe.settings.quotas
    assert sum(quotas.task.values()) == sum(quotas.language.values()) == 1500
    forecast = plan(project)
    assert list(forecast.counts["long_audio"]) == ["test"]
    assert forecast.counts["long_audio"]["test"] > 80
    assert (forecast.clips, forecast.hours) == (2, 2)
