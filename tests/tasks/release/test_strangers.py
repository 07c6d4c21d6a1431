"""A release from someone else, through everything that opens one."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from avforge.core.errors import InputError
from avforge.core.hashing import sha256_of
from avforge.review.catalog import Catalog
from avforge.tasks.evaluation.scores import score
from avforge.tasks.formats import export
from avforge.tasks.formats.materializing import materialize
from avforge.tasks.release.auditing import audit
from avforge.tasks.release.verifying import verify
from tests.benches import items_of

OPENERS = {
    "verify": verify,
    "audit": audit,
    "score": lambda release: score(release, []),
    "review, diff and explain": Catalog,
    "export": lambda release: export(release, "release", release.parent / "out"),
    "materialize": lambda release: materialize(release, [], release.parent / "out"),
}


def edit_index(release, change):
    index = json.loads((release / "release.json").read_text())
    change(index)
    (release / "release.json").write_text(json.dumps(index))


def sign(release, path):
    edit_index(release, lambda index: index["files"].update({path: sha256_of(release / path)}))


def edit_column(release, path, column, value):
    table = pq.read_table(release / path)
    values = pa.array([value] * len(table), table[column].type)
    pq.write_table(
        table.set_column(table.column_names.index(column), column, values), release / path
    )
    sign(release, path)


def linked_out(release, path):
    (release / path).rename(outside := release.parent / "outside")
    (release / path).symlink_to(outside)


def piped(release):
    (release / "sources.parquet").unlink()
    os.mkfifo(release / "sources.parquet")


def listing(path):
    return lambda release: edit_index(release, lambda index: index["files"].update({path: "0"}))


def setting(**fields):
    return lambda release: edit_index(release, lambda index: index.update(fields))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (listing("../secret"), "not one of its files"),
        (listing("media/../../secret"), "not one of its files"),
        (listing("/tmp/secret"), "not one of its files"),
        (listing(".git/config"), "not one of its files"),
        (setting(unrendered={"../made.mp4": "0"}), "not one of its files"),
        (setting(version="../../elsewhere"), "not one of its files"),
        (setting(counts={"../..": {"test": 1}}), "not one of its files"),
        (lambda release: linked_out(release, "media"), "a link out of the release"),
        (lambda release: linked_out(release, "rejected.parquet"), "a link out of the release"),
        (lambda release: linked_out(release, "release.json"), "a link out of the release"),
        (piped, "no plain file"),
        (setting(format_version=2), "has format version 2, and this avforge reads up to 1"),
    ],
)
def test_every_command_refuses_it(release, spoil, message):
    spoil(release)
    for name, opener in OPENERS.items():
        with pytest.raises(InputError, match=message):
            opener(release)
        assert not (release.parent / "out").exists(), name


def test_a_link_that_stays_inside_is_followed(release):
    clip = items_of(release)[0]["clip"]
    (release / ".annex").mkdir()
    clip.rename(release / ".annex/content")
    clip.symlink_to("../.annex/content")
    assert verify(release).ok


@pytest.mark.parametrize("form", ["release", "media-free", "jsonl", "lmms-eval"])
def test_an_item_cannot_name_a_file_outside(release, tmp_path, form):
    (tmp_path / "secret.mp4").write_bytes(items_of(release)[0]["clip"].read_bytes())
    edit_column(release, "data/sync/test.parquet", "media", "../secret.mp4")
    with pytest.raises(InputError, match="not one of its files"):
        export(release, form, tmp_path / "exports/out")
    assert not list((tmp_path / "exports").rglob("*"))


def test_a_playlist_under_a_clips_name_is_never_opened(release, tmp_path):
    item = next(each for each in items_of(release, "sync") if each["split"] == "train")
    item["clip"].rename(tmp_path / "secret.mp4")
    item["clip"].write_text("ffconcat version 1.0\nfile ../../secret.mp4\n")
    sign(release, item["media"])
    assert verify(release).problems == [f"{item['media']}: the file is not what its name says"]
    for form in ("media-free", "sft"):
        with pytest.raises(InputError, match="neither MP4 nor FLAC"):
            export(release, form, tmp_path / "out")


@pytest.mark.parametrize("column", ["timeline", "answer", "duration"])
def test_a_table_that_makes_no_sense_is_refused(release, column):
    edit_column(release, "data/onset/test.parquet", column, None)
    with pytest.raises(InputError, match="do not fit the release format"):
        audit(release)
    with pytest.raises(InputError, match="do not fit the release format"):
        export(release, "release", release.parent / "out")


@pytest.mark.parametrize("name", ["clip", "data/sync/test.parquet", "report.html"])
def test_verify_finds_a_changed_truncated_or_missing_file(release, name):
    file = items_of(release)[0]["clip"] if name == "clip" else release / name
    path, whole = file.relative_to(release), file.read_bytes()
    for content in (whole[:-1] + bytes([whole[-1] ^ 1]), whole[: len(whole) // 2]):
        file.write_bytes(content)
        assert verify(release).problems == [f"{path}: the file does not match its checksum"]
    file.unlink()
    assert verify(release).problems == [f"{path}: the file is missing"]
