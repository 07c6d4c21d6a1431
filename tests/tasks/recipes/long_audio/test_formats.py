import json

import numpy as np
import pytest
import soundfile

from avforge.core.errors import InputError
from avforge.tasks.formats import export
from avforge.tasks.formats.importing import import_benchmark
from avforge.tasks.release.verifying import verify
from tests.benches import avforge, items_of

BELL = {
    "question": "When does the bell ring?  \nA: [1, 2]  \nB: [196, 205]  \nC: [5, 6]  \nD: [7, 8]",
    "answer": "B",
    "audio": "-show.wav",
    "qa_type": "Timestamp",
    "qa_level": "T1",
    "language_type": "英文",
}
CHAIN = {
    "question": "为什么?\n[1] 下雨\n[2] 比赛暂停\nA: [1] ➔ [2]\nB: [2] ➔ [1]\nC: [1]\nD: [2]",
    "answer": "A",
    "audio": "audios/match.wav",
    "qa_type": "Causal",
    "qa_level": "T2",
    "language_type": "中文",
    "aux_info": "ignored",
}


def published(folder, *rows):
    lines = (json.dumps(row, ensure_ascii=False) for row in rows)
    (folder / "b.jsonl").write_text("\n".join(lines), encoding="utf-8")
    return folder / "b.jsonl"


def test_a_published_file_is_scored_without_its_audio(tmp_path):
    done = avforge("import", published(tmp_path, BELL, CHAIN), cwd=tmp_path)
    assert "Missing: 2 recordings" in done.stdout, done.stderr
    release = tmp_path / "imported/releases/latest"
    assert verify(release).ok
    export(release, "voicegiraffe", tmp_path / "out")
    rows = map(json.loads, (tmp_path / "out/test.jsonl").read_text("utf-8").splitlines())
    said = [json.dumps({"id": row["id"], "response": "The answer is B."}) for row in rows]
    (tmp_path / "said.jsonl").write_text("\n".join(said))
    scores = json.loads(avforge("score", release, tmp_path / "said.jsonl", "--json").stdout)
    assert (scores["long_audio"]["n"], scores["long_audio"]["accuracy"]) == (2, 0.5)


def test_import_and_export_keep_the_questions_and_hold_each_recording_once(tmp_path):
    wave = np.random.default_rng(0).integers(-9000, 9000, 48_000, np.int16)
    (media := tmp_path / "audio").mkdir()
    soundfile.write(media / "-show.wav", wave, 16_000)
    soundfile.write(media / "match.ogg", np.zeros((88_200, 2)), 44_100)
    pitch = BELL | {"qa_type": "Pitch"}
    release = import_benchmark(
        published(tmp_path, BELL, pitch, CHAIN), tmp_path / "w", media
    ).release
    items = {item["task"]: item for item in items_of(release)}
    assert items["temporal"]["question"] == "When does the bell ring?"
    assert items["temporal"]["options"] == ["[1, 2]", "[196, 205]", "[5, 6]", "[7, 8]"]
    assert (items["causal"]["language"], items["causal"]["duration"]) == ("zh", 2)
    assert np.array_equal(soundfile.read(items["temporal"]["clip"], dtype="int16")[0], wave)
    checked = verify(release)
    assert (checked.ok, checked.items, checked.clips) == (True, 3, 2)

    export(release, "voicegiraffe", out := tmp_path / "out")
    lines = map(json.loads, (out / "test.jsonl").read_text("utf-8").splitlines())
    rows = {row["qa_type"]: row for row in lines}
    for row, audio in (BELL, "-show.flac"), (pitch, "-show.flac"), (CHAIN, "match.flac"):
        wanted = row | {"question": row["question"].replace("  \n", "\n"), "audio": audio}
        assert [rows[row["qa_type"]][key] for key in BELL] == [wanted[key] for key in BELL]
    again = import_benchmark(out / "test.jsonl", tmp_path / "again", out / "audio").release
    kept = "id", "question", "options", "answer", "task", "aspect", "media"
    assert [[i[k] for k in kept] for i in items_of(again)] == [
        [i[k] for k in kept] for i in items_of(release)
    ]
    with pytest.raises(InputError, match="not an empty folder"):
        export(release, "voicegiraffe", out)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"question": "When?\nA: now\nB: later"}, "does not end in four lines"),
        ({"answer": "AB"}, "not a letter from A to D"),
        ({"qa_type": "Timestmp"}, "Did you mean 'Timestamp'"),
        ({"language_type": "French"}, "neither"),
        ({"audio": ""}, "names no audio"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"b.jsonl \w+ 2: .*{cause}"):
        import_benchmark(published(tmp_path, CHAIN, BELL | change), tmp_path / "w")
    assert not (tmp_path / "w").exists()
