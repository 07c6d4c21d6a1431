"""Each perturbation, as seen in the media that reached the server."""

import base64
import io

import av
import pytest

from avforge.core.errors import InputError
from avforge.tasks.evaluation import score
from avforge.tasks.evaluation.conditions import PAPER
from avforge.tasks.evaluation.running import _effects
from avforge.tasks.evaluation.runs import RUN, Run
from tests.modelserver import RATE
from tests.scoring.releases import write_release
from tests.selftiming import _read, heard_at
from tests.tasks.evaluation.conftest import SHORT


def frames(call):
    return [_read(frame).frame for _, frame in call.frames]


def hears_it_all(call):
    starts = [heard_at(call.sound, time, SHORT) for time in (0.5, 7, 11.5)]
    whole = len(call.sound) / RATE == pytest.approx(12, abs=0.05)
    return whole and starts == pytest.approx([0.5, 7, 11.5], abs=0.002)


def keeps_time(call, fps):
    """Each frame is from the stretch that the model's clock gives it."""
    times = [time for time, _ in call.frames]
    shown = [frame / SHORT.rate for frame in frames(call)]
    on_time = all(0 <= seen - time < 1 / fps for time, seen in zip(times, shown, strict=True))
    return on_time and times == pytest.approx([n / fps for n in range(len(times))], abs=0.01)


@pytest.mark.parametrize("transport", ["video", "frames"])
def test_each_perturbation_removes_just_its_evidence(lab, transport):
    manifest = lab.manifest(transport=transport)

    def arriving(condition):
        lab.run([condition], manifest=manifest)
        return list(lab.arrived)

    # The first rung is the full input, so both are one call.
    [full] = arriving("1fps")
    assert len(frames(full)) == 12 and keeps_time(full, 1) and hears_it_all(full)
    assert (full.body["max_tokens"], full.body["temperature"]) == (512, 0)
    assert "response_format" not in full.body

    [heard] = arriving("audio-only")
    assert not heard.frames and hears_it_all(heard)

    [seen] = arriving("vision-only")
    assert frames(seen) == frames(full) and keeps_time(seen, 1) and not len(seen.sound)
    for part in seen.body["messages"][0]["content"]:
        if "video_url" in part:
            data = base64.b64decode(part["video_url"]["url"].partition(",")[2])
            assert [each.type for each in av.open(io.BytesIO(data)).streams] == ["video"]

    [told] = arriving("text-only")
    assert told.body["messages"] == [{"role": "user", "content": full.prompt}]

    [shuffled] = arriving("shuffled")
    assert sorted(frames(shuffled)) == frames(full) and hears_it_all(shuffled)
    assert all(a != b for a, b in zip(frames(shuffled), frames(full), strict=True))
    assert [time for time, _ in shuffled.frames] == list(range(12))

    # Both of the lowest rungs would give this clip under four frames, and so give it four.
    ladder = sorted(arriving("ladder"), key=lambda call: len(call.frames))
    assert [len(call.frames) for call in ladder] == [4, 6, 24]
    assert all(map(keeps_time, ladder, (0.333, 0.5, 2))) and all(map(hears_it_all, ladder))
    assert {call.prompt for call in (heard, seen, shuffled, *ladder)} == {full.prompt}

    first, second = arriving("two-stage")
    assert first.media_id == second.media_id == full.media_id
    assert frames(first) == frames(second) == frames(full) and "beep" not in first.prompt
    assert second.prompt == f"A summary of this clip: There are 1 beeps.\n\n{full.prompt}"


def test_effects_are_changes_from_the_full_input(lab):
    done = lab.run([])
    changes = {name: e.change.value for name, e in done.run.effects["onset"].items()}
    unharmed = dict.fromkeys(("audio-only", "0.125fps", "shuffled", "two-stage"), 0)
    assert changes == unharmed | {"vision-only": -1, "text-only": -1}
    assert (done.run.split, done.scores["onset"]["n"]) == ("validation", 1)
    assert (done.folder / "text-only" / "items.parquet").exists()


def test_other_conditions_do_not_overwrite_a_run(lab):
    first, second = lab.run(["text-only"]), lab.run(["audio-only"])
    kept = [Run.read(each.folder / RUN).effects["onset"].keys() for each in (first, second)]
    assert kept == [{"text-only"}, {"audio-only"}]


def test_a_misspelt_condition_is_named(lab):
    with pytest.raises(InputError, match="Did you mean 'audio-only'"):
        lab.run(["audio_only"])


def test_a_change_is_resampled_item_by_item(tmp_path):
    """Two independent means, of 0.5 and 0.4, would give an interval over twice as wide."""
    write_release(tmp_path, [{"category": "sync", "answer": "yes"}] * 400)

    def right_on(count):
        said = ({"id": f"i{n}", "response": "yes" if n < count else "no"} for n in range(400))
        return score(tmp_path, list(said))

    change = dict(_effects(right_on(200), {PAPER[0]: right_on(160)}))["sync"]["audio-only"].change
    expected = -0.1, -0.129, -0.071
    assert (change.value, change.low, change.high) == pytest.approx(expected, abs=0.004)
