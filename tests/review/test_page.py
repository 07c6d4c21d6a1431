"""The page in a real browser, against the real command."""

import base64
import io
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import av
import pyarrow.parquet as pq
import pytest
from PIL import Image
from playwright.sync_api import expect

from avforge.core.journal import Journal
from avforge.core.verdict import Verdict
from avforge.review.diff import KINDS, diff
from avforge.tasks.evaluation import score
from avforge.tasks.release.verifying import verify
from tests.benches import avforge, items_of
from tests.review.sittings import MARKUP, reviewing
from tests.selftiming import _read, frames_of

GRAB = """async () => {
  const video = document.querySelector("video");
  while (video.seeking || video.readyState < 2) await new Promise(requestAnimationFrame);
  const size = {width: video.videoWidth, height: video.videoHeight};
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(video, 0, 0);
  return canvas.toDataURL().split(",")[1];
}"""


def visit(page, url, item):
    page.goto(f"{url}#{item['id']}")
    page.wait_for_selector(f"body[data-item='{item['id']}']")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, item, start, end):
    """From one time on the waveform to another."""
    box = page.locator("#wave").bounding_box()
    across = [box["x"] + box["width"] * time / item["duration"] for time in (start, end)]
    page.mouse.move(across[0], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(across[1], box["y"] + 50, steps=20)
    page.mouse.up()


def held_out(bench, category):
    return [item for item in items_of(bench.latest, category) if item["split"] == "validation"]


def verdicts_in(bench):
    return Journal(bench.work / "state/verdicts", Verdict).read()


def playhead(page):
    return page.evaluate("document.querySelector('#screen > *').currentTime")


def test_reject_one_correct_one_rebuild_and_find_just_that_in_the_diff(bench, page):
    old, before = bench.latest.resolve(), items_of(bench.latest)
    bad, off = held_out(bench, "span")
    [span] = off["answer"]
    with reviewing(bench.latest) as (url, _):
        visit(page, url, bad)
        press(page, "x", "4", "t")
        page.keyboard.type("there are two")
        press(page, "Enter")
        expect(page.locator("#trail")).to_contain_text("there are two")
        visit(page, url, off)
        drag(page, off, span["end"] - 0.01, span["end"] + 0.5)
        expect(page.locator("#save")).to_contain_text("Save correction")
        press(page, "1", "Enter")
        expect(page.locator("#progress")).to_contain_text("2 of")

    bench.build(only="span")
    found = json.loads(avforge("diff", old, bench.latest, "--json").stdout)
    [refill] = [item for item in held_out(bench, "span") if item["id"] != off["id"]]
    assert refill["id"] not in {item["id"] for item in before}
    assert {kind: [change["id"] for change in found[kind]] for kind in KINDS if found[kind]} == {
        "removed": [bad["id"]],
        "relabelled": [off["id"]],
        "refilled": [refill["id"]],
    }
    assert (found["moved_groups"], found["settings"], found["prompts"]) == ([], [], {})
    assert "invalid task" in found["removed"][0]["detail"]
    after = {item["id"]: item for item in items_of(bench.latest)}
    splits = {(item["group_id"], item["split"]) for item in [*before, *after.values()]}
    assert len(splits) == len(dict(splits))
    moved = {"start": span["start"], "end": pytest.approx(span["end"] + 0.5, abs=0.08)}
    assert (after[off["id"]]["answer"], after[off["id"]]["answer_origin"]) == ([moved], "human")
    assert verify(bench.latest).problems == []

    why = avforge("explain", bench.latest, bad["id"]).stdout
    for words in ("rejected_in_review", "ana", "invalid ambiguous", "there are two"):
        assert words in why
    summary = avforge("review", bench.latest, "--summary").stdout
    assert "span v0001 2 2 100% (34% to 100%) 1 0 1" in " ".join(summary.split())


def test_frames_are_stepped_exactly_words_stay_text_and_a_lost_server_is_told(bench, page):
    [item, _] = held_out(bench, "onset")
    with reviewing(bench.latest) as (url, server):
        visit(page, url, item)
        assert MARKUP in item["question"]
        expect(page.locator("h1")).to_have_text(item["question"])
        drag(page, item, item["answer"] + 0.03, item["answer"] + 1.03)
        dragged = float(page.get_by_label("moment start").input_value())
        assert dragged == pytest.approx(item["answer"] + 1, abs=0.08)
        press(page, "0", "Space", "Shift+ArrowRight", "ArrowRight")
        frames, seen = frames_of(item["clip"]), []
        for key in ["ArrowRight"] * 3 + ["ArrowLeft"]:
            press(page, key)
            image = Image.open(io.BytesIO(base64.b64decode(page.evaluate(GRAB))))
            seen.append(_read(av.VideoFrame.from_image(image.convert("RGB"))).frame)
        assert [number - seen[0] for number in seen] == [0, 1, 2, 1]
        [shown] = [frame for frame in frames if frame.frame == seen[-1]]
        press(page, "i")
        page.locator("#notes").fill(MARKUP)
        press(page, "Escape", "a")
        expect(page.locator("#progress")).to_contain_text("1 of")
        [verdict] = verdicts_in(bench)
        assert json.loads(verdict.corrected) == pytest.approx(shown.time, abs=0.0005)

        visit(page, url, item)
        page.reload()
        expect(page.locator("#trail .judgement")).to_contain_text(MARKUP)
        expect(page.locator("#notes")).to_have_value(MARKUP)
        assert (page.locator("img").count(), page.title()) == (0, "bench v0001 · avforge review")

        page.get_by_label("moment start").fill("0")
        press(page, "Escape", "a")
        expect(page.locator("#status")).to_contain_text("Not saved: a gate refuses")
        server.kill()
        server.wait()
        press(page, "x")
        expect(page.locator("#status")).to_have_text("Not saved: the server does not answer")
    with reviewing(bench.build().release, "--port", urlsplit(url).port):
        press(page, "x")
        expect(page.locator("#status")).to_contain_text("another release")
    assert verdicts_in(bench) == [verdict]


def test_blind_answers_are_scored(bench, page):
    hit, miss = held_out(bench, "span")
    with reviewing(bench.latest, "--blind", "--only", "cat2") as (url, _):
        visit(page, url, hit)
        press(page, "Enter")
        expect(page.locator("#status")).to_contain_text("mark the time first")
        drag(page, hit, *hit["answer"][0].values())
        press(page, "Enter")
        page.wait_for_selector(f"body[data-item='{miss['id']}']")
        press(page, "i", "Enter")
        expect(page.locator("#status")).to_contain_text("All are answered")
    answers = bench.work / "human/v0001/ana.jsonl"
    scores = score(bench.latest, answers, split="validation", answered_only=True)["span"]
    assert (scores["n"], scores["valid_rate"], scores["f1@0.7"]) == (2, 1, 0.5)
    assert not bench.build().new


def test_a_long_recordings_evidence_is_heard_and_approval_admits_it(show, page):
    old = show.latest.resolve()
    pending = pq.read_table(old / "pending.parquet").to_pylist()
    item = next(row for row in pending if row["task"] == "causal")
    mistaken, rejected = (
        next(r for r in pending if r["task"] == t) for t in ("temporal", "semantic")
    )
    evidence = json.loads(item["evidence"])[1]
    captions = pq.read_table(old / "recordings/captions.parquet").to_pylist()
    said = next(c for c in captions if evidence["start"] <= c["start"] < evidence["end"])
    with reviewing(show.latest) as (url, _):
        visit(page, url, item)
        expect(page.locator(".option[aria-pressed=true] b")).to_have_text(item["answer"][1])
        press(page, "]", "Space")
        assert evidence["start"] - 0.001 <= playhead(page) < evidence["end"]
        expect(page.locator("#captions [aria-current=true]")).to_contain_text(said["text"])
        expect(page.locator("#trail")).to_contain_text("long_audio/write")
        press(page, "a")
        expect(page.locator("#progress")).to_contain_text("1 of")
        visit(page, url, mistaken)
        page.locator("#marks button").last.click()
        press(page, "Space")
        start, end = json.loads(mistaken["options"][-1])
        assert start - 0.001 <= playhead(page) < end
        press(page, "c", "a")
        expect(page.locator("#progress")).to_contain_text("2 of")
        visit(page, url, rejected)
        press(page, "w", "Enter")
        expect(page.locator("#progress")).to_contain_text("3 of")

    built = show.build()
    changes = diff(old, built.release).items
    # The letters of questions that nobody has judged may be evened out again.
    judged = {item["id"], mistaken["id"], rejected["id"]}
    found = {kind: {change.id for change in each} & judged for kind, each in changes.items()}
    assert {kind: ids for kind, ids in found.items() if ids} == {
        "admitted": {item["id"], mistaken["id"]},
        "relabelled": {mistaken["id"]},
        "removed": {rejected["id"]},
    }
    assert built.pending == {"long_audio": len(pending) - 3}
    assert verify(built.release).problems == []


def test_another_site_can_neither_read_nor_write(bench, page, tmp_path):
    [item, _] = held_out(bench, "span")
    (tmp_path / "index.html").write_text("<p>another site")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as other,
        reviewing(bench.latest) as (url, _),
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        visit(page, url, item)
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        tried = page.evaluate(
            """async ([api, clip]) => {
              const post = {method: "POST", body: '{"valid": false}'};
              await fetch(api, {...post, mode: "no-cors"}).catch(() => {});
              const json = {...post, headers: {"Content-Type": "application/json"}};
              const video = Object.assign(document.createElement("video"), {src: clip});
              const plays = new Promise((...to) => [video.onloadeddata, video.onerror] = to);
              const all = await Promise.allSettled([fetch(api), fetch(api, json), plays]);
              return all.map((each) => each.status);
            }""",
            [f"{url}api/items/{item['id']}", f"{url}clips/{item['media']}"],
        )
        other.shutdown()
    assert (tried, verdicts_in(bench)) == (["rejected"] * 3, [])
