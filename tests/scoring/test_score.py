import json
import os

import pyarrow.parquet as pq
import pytest

from avforge.core.errors import InputError
from avforge.core.hashing import sha256_of
from avforge.tasks.evaluation import score
from tests.benches import avforge
from tests.scoring.releases import made_up, write_lines, write_release

ONSETS = [{"category": "onset", "answer": 5.0}] * 4
ONSETS += [{"category": "onset", "answer": 5.0, "split": "validation"}]


def test_a_release_scores_its_own_answers_perfectly(tmp_path):
    rows = write_release(tmp_path, made_up(20)[0])
    for form in (str, json.loads):
        scores = score(tmp_path, [{"id": r["id"], "response": form(r["answer"])} for r in rows])
        assert len(scores.marks) == 7
        for name in scores.marks:
            assert scores[name] == {m: {"n": 20, "mae": 0}.get(m, 1) for m in scores[name]}


def test_answers_from_before_a_rebuild_are_not_scored_in_silence(tmp_path, caplog):
    first, same, reworded = (tmp_path / "releases" / f"v000{n}" for n in (1, 2, 3))
    records = [{"id": f"i{number}", "response": "5"} for number in range(4)]
    os.utime(file := write_lines(tmp_path / "p.jsonl", records), (150, 150))
    for folder, rows, time in (
        (first, ONSETS, 100),
        (same, ONSETS, 200),
        (reworded, [ONSETS[0] | {"question": "When, now?"}, *ONSETS[1:]], 300),
    ):
        assert not caplog.text
        write_release(folder, rows)
        os.utime(folder / "release.json", (time, time))
        if folder != reworded:
            assert score(folder, file)["onset"]["n"] == 4
    with pytest.raises(InputError, match=r"older than v0003, .* of 1 of its items.*v0001") as error:
        score(reworded, file)

    identity = json.loads((reworded / "release.json").read_text())["identity"]
    assert identity in str(error.value)
    score(reworded, [each | {"release": identity} for each in records])
    score(reworded, records[1:])
    assert not caplog.text
    score(reworded, write_lines(file, records))
    assert "1 of the items have another question or clip in v0002" in caplog.text


def test_always_no_gets_the_majority_baseline(tmp_path):
    labels = ["yes"] * 444 + ["no"] * 556
    rows = write_release(tmp_path, [{"category": "sync", "answer": label} for label in labels])
    file = write_lines(tmp_path / "p.jsonl", ({"id": row["id"], "response": "no"} for row in rows))
    done = avforge("score", tmp_path, file, "--json", "--out", tmp_path / "out")
    result = json.loads(done.stdout)
    assert result["sync"] == {"n": 1000, "valid_rate": 1, "accuracy": 0.556}
    assert result["intervals"]["sync"]["accuracy"] == pytest.approx([0.525, 0.587], abs=0.004)
    by_label = result["breakdowns"]["sync"]["label"]
    assert by_label["yes"] == {"value": 0, "low": 0, "high": 0, "n": 444}
    assert result["release"]["checksum"] == sha256_of(tmp_path / "release.json")
    assert json.loads((tmp_path / "out" / "scores.json").read_text()) == result
    items = pq.read_table(tmp_path / "out" / "items.parquet").to_pydict()
    assert (sum(items["accuracy"]), set(items["prediction"])) == (556, {'"no"'})


def test_invalid_and_missing_count_as_zero_except_in_mae(tmp_path):
    write_release(tmp_path, ONSETS)
    deep = "[" * 100_000 + "]" * 100_000
    lines = ['{"id": "i0", "response": "5.75"}', '{"id": "i1", "response": NaN}', ""]
    lines += [f'{{"id": "i2", "response": {deep}}}', '{"id": "i4", "response": "5"}']
    (file := tmp_path / "p.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    scores = score(tmp_path, file)
    expected = {"n": 4, "valid_rate": 0.25, "acc@0.5s": 0, "acc@1s": 0.25, "mae": 0.75}
    assert (scores["onset"], scores.missing) == (expected, {"onset": 1})
    assert score(tmp_path, file, answered_only=True)["onset"]["n"] == 3
    assert score(tmp_path, file, split="validation")["onset"]["acc@0.5s"] == 1
    assert score(tmp_path, [])["onset"]["mae"] is None
    assert "1 missing" in avforge("score", tmp_path, file).stdout


def test_a_duration_on_an_edge_is_in_the_stratum_above_it(tmp_path):
    choice = {"category": "long_audio", "answer": "A", "task": "causal", "options": list("wxyz")}
    rows = [ONSETS[0] | {"duration": seconds} for seconds in (9.9, 10.0, 44.9, 45.0)]
    write_release(tmp_path, rows + [choice | {"duration": 60.0 * m} for m in (39, 60, 90)])
    found = {name: [*s.breakdowns["duration"]] for name, s in score(tmp_path, []).summaries.items()}
    assert found == {
        "onset": ["0-10 s", "10-20 s", "30-45 s", "45+ s"],
        "long_audio": ["0-40 min", "60-90 min", "90+ min"],
    }


def test_the_normalizer_gives_the_headline_and_strict_parsing_stands_apart(tmp_path):
    write_release(tmp_path, ONSETS)
    given = [{"id": f"i{n}", "response": "at five seconds", "normalized": "5"} for n in range(4)]
    result = score(tmp_path, given).as_dict()
    assert (result["onset"]["acc@1s"], result["strict"]["onset"]["valid_rate"]) == (1, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "i0", "response": "1"}\n' * 2, "line 2: duplicate id 'i0', which line 1"),
        ('{"id": "i0", "response": "1"}\n{"id": "x", "response": "1"}', "line 2: unknown id 'x'"),
        ('{"id": "i0", "response": "1", "release": "abc"}', "for another release"),
        ('{"id": "i4", "response": "1"}', "Try --split validation"),
        ('{"id": "i0", "answer": "1"}', "no `response`, only 'id', 'answer'"),
        ('[{"id": "i0", "response": "1"}]', "line 1: expected"),
        ('{"id": "i0", "resp', "line 1: not JSON"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, text, message):
    write_release(tmp_path, ONSETS)
    (file := tmp_path / "p.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        score(tmp_path, file)


def test_a_changed_release_is_not_scored(tmp_path):
    write_release(tmp_path, ONSETS)
    data = tmp_path / "data" / "onset"
    (data / "test.parquet").write_bytes((data / "validation.parquet").read_bytes())
    with pytest.raises(InputError, match="has changed since it was released"):
        score(tmp_path, [])
