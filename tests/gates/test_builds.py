"""The audit's part in a build, and selection's part in passing it."""

import json
import random

import pytest

from avforge.core.audit import Audit
from avforge.core.errors import BuildError, InputError
from avforge.tasks.release import auditing
from avforge.tasks.release.auditing import audit
from tests.benches import avforge
from tests.paperwork import planned
from tests.selftiming import Film

LOOKED_UP = {"next_step": {"context_s": 0, "hold_out_only_hard": False, "max_answer_share": 1}}


def test_a_shortcut_stops_a_strict_build_and_is_reported_under_paper_rules(bench, monkeypatch):
    for number in range(8):
        bench.add(Film(number, 2))
        for step, label in enumerate(("crack", "whisk", "pour", "fry")):
            bench.row(f"v{number}", step / 2, step / 2 + 0.3, label, kind="step")
    with pytest.raises(BuildError, match=r"next_step/lookup: .* exact_match 1\.00 .* Add videos"):
        bench.build(categories=["next_step"], splits={"test": 1.0}, settings=LOOKED_UP)
    assert list((bench.work / "releases").iterdir()) == []
    assert not (bench.work / "state/splits.json").exists()

    built = bench.build(rules="paper")
    stored = Audit.read(built.release / "audit/audit.json")
    assert (stored.passed, stored.refused) == (False, False)
    assert "Shortcuts: 2" in (built.release / "README.md").read_text()
    done = avforge("audit", built.release, "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["findings"] == stored.model_dump(mode="json")["findings"]

    with pytest.raises(InputError, match="Did you mean 'next_step/lookup'"):
        bench.build(settings={"audit": {"accept": ["next_step/look-up"]}})
    accepted = {"audit": {"accept": ["next_step/lookup", "next_step/majority"]}}
    assert bench.build(rules="strict", settings=LOOKED_UP | accepted).new

    # Neither an unchanged build nor an unchanged category is audited again.
    monkeypatch.setattr(auditing, "try_baselines", None)
    assert not bench.build().new
    assert bench.build(about={"creator": "A lab"}).new


def annotate(bench, seed, count):
    """Sources of ten seconds whose events mostly begin early, as on the web."""
    rng = random.Random(seed)
    for number in range(count):
        start = 1 + min(rng.random(), rng.random()) * 8
        bench.row(f"v{number}", start, min(10, start + rng.uniform(0.5, 5)), f"class{number}")
        bench.row(f"v{number}", 9.9, 10, "end", kind="step")


@pytest.mark.parametrize("seed", range(20))
def test_what_strict_selection_holds_out_passes(bench, seed):
    annotate(bench, seed, count := (20, 50, 100, 300)[seed % 4])
    _, items = planned(bench, seed=seed, categories=["onset", "span"], splits={"test": 0.4})
    assert sum(item["split"] == "test" for item in items) >= count / 4
    assert audit(bench.folder / "plan.parquet").passed


def test_crowded_items_are_what_would_fail(bench):
    annotate(bench, 0, 900)
    everything = {"categories": ["onset"], "splits": {"test": 1.0}}
    forecast, _ = planned(bench, **everything)
    assert forecast.rejected["onset"]["crowded"] > 100
    assert audit(bench.folder / "plan.parquet").passed

    planned(bench, settings={"onset": {"max_blind_score": None}})
    done = avforge("audit", bench.folder / "plan.parquet")
    assert done.returncode == 1
    assert "Shortcut: onset/scene_time" in done.stdout
