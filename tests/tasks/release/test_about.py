"""The card, the Croissant file and the report, read by the real programs that they are for."""

import logging
import shutil
import statistics

import pytest
from playwright.sync_api import sync_playwright

from avforge.categories import CATEGORIES
from tests.benches import items_of
from tests.gates.made import made, write_release
from tests.tasks.release.conftest import MARKUP


@pytest.fixture(scope="module")
def every_category(tmp_path_factory):
    items = [item for name in CATEGORIES.entries for item in made(name, 8)]
    return write_release(tmp_path_factory.mktemp("every"), items, papers=True)


def test_datasets_loads_every_category(every_category, published, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    for folder, names in ((every_category, CATEGORIES.entries), (published.latest, ["sync"])):
        for name in names:
            loaded = datasets.load_dataset(str(folder), name, cache_dir=str(tmp_path))
            found = sorted((row["id"], s, row["media"]) for s in loaded for row in loaded[s])
            assert found == [(i["id"], i["split"], i["media"]) for i in items_of(folder, name)]
            assert found


def test_mlcroissant_validates_the_file_and_reads_its_records(every_category, published, caplog):
    import mlcroissant

    with caplog.at_level(logging.WARNING):
        for folder, names in ((every_category, CATEGORIES.entries), (published.latest, ["onset"])):
            dataset = mlcroissant.Dataset(folder / "croissant.json")
            assert not dataset.metadata.issues.warnings
            for name in names:
                found = [row[f"{name}_test/id"].decode() for row in dataset.records(f"{name}_test")]
                wanted = [item["id"] for item in items_of(folder, name) if item["split"] == "test"]
                assert sorted(found) == wanted != []
    assert not caplog.records
    assert dataset.metadata.url == "https://example.org/bench"
    assert dataset.metadata.data_limitations


def test_the_card_flags_licences_and_keeps_text_as_text(published):
    card = (published.latest / "README.md").read_text()
    assert "**Not for commercial use:** mine." in card
    assert "- cc-by-nc-4.0" in card
    assert CATEGORIES.get("sync").method in card
    assert r"About \<img src\=x" in card
    assert str(published.folder) not in card + (published.latest / "report.html").read_text()


def test_the_report_shows_the_release_and_needs_no_other_file(published, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    alone = shutil.copyfile(published.latest / "report.html", tmp_path / "report.html")
    onsets = items_of(published.latest, "onset")
    with sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(alone.as_uri())
        assert page.locator("h2").all_inner_texts() == [
            *("Items", "Audit", "Durations and answers", "Splits", "Funnel", "Samples")
        ]
        median = statistics.median(item["duration"] for item in onsets)
        cells = page.locator("tbody tr").first.locator("td").all_inner_texts()
        assert cells[:3] == ["onset", str(len(onsets)), f"{median:.1f}"]
        widths = page.eval_on_selector_all("img", "images => images.map(i => i.naturalWidth)")
        assert len(widths) >= 16
        assert set(widths) == {160}
        text = page.inner_text("body")
        assert f"About {MARKUP}" in text
        assert "category_cap" in text
        assert "both_untimed" in text
    assert [url for url in asked if not url.startswith("data:")] == [alone.as_uri()]
