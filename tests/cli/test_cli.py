import json
import re
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from avforge.cli import main
from tests.benches import MINE


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["avforge", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def bench(bench):
    (bench.folder / "videos").mkdir(parents=True)
    bench.row("007", 4.5, 6, "bell", modality="audio")
    bench.row("007", 7, 8, "stir", kind="step")
    bench.row("008", 6, 5, "bell")
    return bench


def test_help_imports_nothing_heavy():
    code = "import sys, avforge.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"prefect", "numpy", "pydantic", "pyarrow", "av"} & set(loaded)


@pytest.mark.parametrize(
    ("settings", "field", "nearest"),
    [
        ({"split": {}}, "split: unknown key", "'splits'"),
        ({"rules": "strcit"}, "rules", "'strict'"),
        ({"categories": ["onsets"]}, "categories", "'onset'"),
        ({"render": {"max_heigth": 9}}, "render.max_heigth", "'max_height'"),
        ({"sources": [MINE | {"media": "video"}]}, "sources[0].media", "'videos'"),
        ({"sources": [MINE | {"dataset": "tabel"}]}, "sources[0].dataset", "'table'"),
        ({"sources": [MINE | {"categories": ["synch"]}]}, "sources[0].categories", "'sync'"),
        ({"settings": {"snyc": {}}}, "settings.snyc", "'sync'"),
        ({"settings": {"cat3": {"offset": 1}}}, "settings.sync.offset", "'offset_s'"),
        ({"caps": {"per_video": {"nextstep": 1}}}, "caps.per_video", "'next_step'"),
    ],
)
@pytest.mark.parametrize("command", ["build", "sources"])
def test_a_wrong_manifest_exits_2_with_the_file_the_field_and_the_nearest_value(
    run, bench, command, settings, field, nearest
):
    code, out, error = run(command, manifest := bench.manifest(**settings))
    assert (code, out) == (2, "")
    assert error.startswith(f"error: {manifest}: {field}")
    assert f"Did you mean {nearest}?" in error
    assert not bench.work.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected keys and values"),
        (b"name: [", "not valid YAML"),
        (b"name: a\nsources: [{dataset: table}]\nseed: %d" % 2**64, "seed: Input should be less"),
        (b"name: a\nname: b", "duplicate key"),
        (b"name: caf\xe9", "not valid YAML"),
        (b"name: a\nsources: [{dataset: table}]\nsplits: {test: 0.9, validation: 0.2}", "than 1"),
    ],
)
def test_a_manifest_that_cannot_be_read_exits_2(run, tmp_path, content, message):
    (tmp_path / "bench.yaml").write_bytes(content)
    code, _, error = run("build", tmp_path / "bench.yaml")
    assert (code, message in error) == (2, True)


def test_only_must_name_a_category_of_the_manifest(run, bench):
    manifest = bench.manifest(categories=["onset"])
    assert "Did you mean 'onset'?" in run("build", manifest, "--only", "onzet")[2]
    code, _, error = run("build", manifest, "--only", "cat3")
    assert (code, "sync cannot be built" in error) == (2, True)


def test_sources_counts_and_writes_the_annotations(run, bench, tmp_path):
    code, out, _ = run("sources", bench.manifest(), "--json", "--out", tmp_path / "all.parquet")
    [summary] = json.loads(out)["sources"]
    assert (code, summary["missing_media"], summary["bad_rows"]) == (0, 2, {"reversed_span": 1})
    assert [list(row.values()) for row in pq.read_table(tmp_path / "all.parquet").to_pylist()] == [
        ["mine", "007", "007", 4.5, 6.0, "bell", "audio", "event"],
        ["mine", "007", "007", 7.0, 8.0, "stir", "both", "step"],
    ]
    out = run("sources", bench.manifest())[1]
    assert "1 reversed_span, such as events.csv row 4" in out
    assert "no file for 2 videos, such as '007'" in out


def test_a_table_with_other_headings_is_named_with_what_to_do(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "`avforge init DIR` writes one" in run("sources")[2]
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/a.mp4").write_text("film")
    (tmp_path / "labels.csv").write_text("Clip,start,end,Event,kind\na.mp4,1,2,bell,\n")
    code, out, _ = run("init")
    assert (code, "labels.csv: it lacks the headings" in out) == (0, True)

    manifest = tmp_path / "avforge.yaml"
    entry = "    media: videos\n    annotations: labels.csv\n"
    manifest.write_text(manifest.read_text().replace("    media: videos\n", entry))
    error = run("sources")[2]
    assert "no column 'video'. Valid: Clip" in error
    advice = re.search("`(columns: .*)`", error)[1]
    manifest.write_text(manifest.read_text().replace(entry, f"{entry}    {advice}\n"))
    assert json.loads(run("sources", "--json")[1])["sources"][0]["events"] == 1


def test_help_cuts_no_summary_short(run):
    assert "..." not in run("--help")[1].partition("Commands:")[2]


def test_init_then_plan_lists_the_videos_to_fetch_and_writes_no_state(run, bench, tmp_path):
    (bench.folder / "AVE_Dataset").mkdir()
    (bench.folder / "AVE_Dataset/Annotations.txt").write_text("Bark&-abcdefghij&good&5&8\n")
    manifest, needed = tmp_path / "found.yaml", tmp_path / "needed.txt"
    assert run("init", bench.folder, "--out", manifest)[0] == 0
    code, out, _ = run("plan", manifest, "--needed", needed)
    assert (code, needed.read_text()) == (0, "ave/-abcdefghij\n")
    assert "Skipped next_step: no source has the annotations" in out
    assert not (tmp_path / "work").exists()

    code, out, _ = run("fetch", manifest, "--only", needed)
    assert (code, "Refused 1 video of ave" in out) == (1, True)


def test_verify_refuses_a_folder_that_is_no_release(run, tmp_path):
    (tmp_path / "releases/latest").mkdir(parents=True)
    code, _, error = run("verify", tmp_path)
    assert (code, f"Did you mean {tmp_path}/releases/latest?" in error) == (2, True)


def test_a_bare_version_is_pointed_to_its_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "that `avforge build` writes" in run("verify", "v0002")[2]
    (tmp_path / "work/releases/v0002").mkdir(parents=True)
    assert "Did you mean work/releases/v0002?" in run("verify", "v0002")[2]
