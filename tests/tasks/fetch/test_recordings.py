import csv
import io
import json
from xml.sax.saxutils import escape

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from avforge.cli import app
from avforge.core.errors import InputError
from avforge.tasks.fetch import Searched, fetch, search
from avforge.tasks.pipeline.sources import convert_all
from avforge.tasks.project import load_project


def sound(seconds):
    wave = np.random.default_rng(seconds).normal(0, 0.1, seconds * 8000)
    soundfile.write(file := io.BytesIO(), wave, 8000, format="FLAC")
    return file.getvalue()


def feed(host, *entries):
    items = "".join(
        f'<item><title>{escape(title)}</title><enclosure url="{host.url(name)}"/>'
        f"{f'<itunes:duration>{seconds}</itunes:duration>' if seconds else ''}</item>"
        for name, title, seconds in entries
    )
    names = 'xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    return f'<?xml version="1.0"?><rss {names}><channel>{items}</channel></rss>'.encode()


def project_of(folder, **source):
    (folder / "audio").mkdir(exist_ok=True)
    manifest = {
        "name": "shows",
        "sources": [{"dataset": "recordings", "media": "audio", **source}],
        "settings": {"long_audio": {"duration_s": [3, 10]}},
    }
    (folder / "m.yaml").write_text(json.dumps(manifest))
    return load_project(folder / "m.yaml")


def searching(folder, host, keywords):
    return project_of(folder, search={"address": host.url("s.rss?q={query}"), "keywords": keywords})


def held(project):
    sources = convert_all(project)["recordings"].sources
    return {(s.language, s.domain, s.media and s.media.read_bytes()) for s in sources}


def test_urls_are_downloaded_as_they_are_and_a_truncated_one_is_not_kept(tmp_path, host, video):
    host.files = {"a.flac": sound(4), "cut.flac": sound(9)[:30_000], "film.mp4": video}
    rows = [f"{host.url(name)},English,{name[0]}" for name in (*host.files, "gone.mp3")]
    (tmp_path / "shows.csv").write_text("\n".join(["url,language,domain", *rows]))
    project = project_of(tmp_path, annotations="shows.csv")
    statuses = {each.url: each.status for each in fetch(project.manifest).outcomes}
    wanted = {"a.flac": "fetched", "film.mp4": "fetched", "cut.flac": "failed", "gone.mp3": "dead"}
    assert statuses == {host.url(name): status for name, status in wanted.items()}
    contents = {"a": sound(4), "f": video, "c": None, "g": None}
    assert held(project) == {("en", domain, content) for domain, content in contents.items()}


def test_keywords_give_recordings_with_their_domain_and_language(tmp_path, host):
    host.files = {
        "s.rss?q=cup+%26+final": feed(host, ("a.flac", "=1+1", 4), ("trailer.flac", "Trailer", 1)),
        "s.rss?q=%E6%96%B0%E9%97%BB": feed(
            host, ("a.flac", "Again", 4), ("b.flac", "晚间, 新闻", None)
        ),
        "a.flac": sound(4),
        "b.flac": sound(5),
    }
    keywords = {"sports": {"en": ["cup & final"]}, "news": {"zh": ["新闻"]}}
    project = searching(tmp_path, host, keywords)
    done = CliRunner().invoke(app, ["fetch", str(project.file), "--json"])
    assert done.exit_code == 0, done.output
    assert [each["added"] for each in json.loads(done.stdout)["searches"]] == [1, 1]
    assert held(project) == {("en", "sports", sound(4)), ("zh", "news", sound(5))}
    with (tmp_path / "audio/found.csv").open(encoding="utf-8-sig") as file:
        assert [row["title"] for row in csv.DictReader(file)] == ["'=1+1", "晚间, 新闻"]


def test_a_row_that_was_deleted_stays_out_of_later_searches_and_of_the_build(tmp_path, host):
    host.files = {"s.rss?q=one": feed(host, ("a.flac", "A", 4), ("b.flac", "B", 5))}
    host.files |= {
        "s.rss?q=two": feed(host, ("b.flac", "B", 5)),
        "a.flac": sound(4),
        "b.flac": sound(5),
    }
    search(project := searching(tmp_path, host, {"news": {"en": ["one"]}}))
    fetch(project.manifest)
    table = tmp_path / "audio/found.csv"
    table.write_bytes(b"\r\n".join(table.read_bytes().splitlines()[:2]))
    project = searching(tmp_path, host, {"news": {"en": ["one", "two"]}})
    assert search(project) == [Searched("two", 0)]
    assert held(project) == {("en", "news", sound(4))}


def test_a_failed_search_is_reported_and_tried_again(tmp_path, host):
    host.files = {"s.rss?q=one": 429, "s.rss?q=two": feed(host, ("a.flac", "A", 4))}
    project = searching(tmp_path, host, {"news": {"en": ["one", "two"]}})
    [failed] = search(project)
    assert "429" in failed.failure
    host.files["s.rss?q=one"] = feed(host)
    assert search(project) == [Searched("one", 0), Searched("two", 1)]


def test_a_table_that_was_saved_in_another_shape_is_left_alone(tmp_path, host):
    host.files = {"s.rss?q=one": feed(host, ("a.flac", "A", 4))}
    project = searching(tmp_path, host, {"news": {"en": ["one"]}})
    (table := tmp_path / "audio/found.csv").write_text("domain;url\n")
    with pytest.raises(InputError, match="no longer begins with url,language"):
        search(project)
    assert table.read_text() == "domain;url\n"
