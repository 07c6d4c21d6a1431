import errno
import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

from avforge.core.errors import InputError
from avforge.core.journal import Journal
from avforge.core.verdict import Verdict, Viewing
from avforge.core.workspace import Workspace
from avforge.review.catalog import Catalog
from avforge.review.desk import Desk
from avforge.review.guard import TOKEN_VARIABLE, token_for
from avforge.review.sampling import Choice
from avforge.review.server import application
from avforge.review.summary import Opened, summarise
from tests.benches import items_of
from tests.limits.mutations import altered
from tests.review.sittings import ACCEPT, INVALID, WRONG, desk_at, judge, reviewing


def client_of(release, token=None, **choice):
    app = application(desk_at(release, **choice), "ana", token)
    return TestClient(app, base_url="http://localhost:9999")


def one(bench, split, category="span"):
    return next(item for item in items_of(bench.latest, category) if item["split"] == split)


def test_two_servers_that_are_killed_keep_every_verdict_they_acknowledged(bench):
    item, kept = one(bench, "train"), []

    def write(url, server, name):
        with httpx.Client(base_url=url, params={"reviewer": name}, timeout=60) as client:
            for number in range(20):
                said = INVALID | {"notes": f"{name} {number}\n\u2028中"}
                try:
                    client.post(f"api/items/{item['id']}", json=said).raise_for_status()
                except httpx.TransportError:
                    return
                kept.append(said["notes"])
            server.kill()

    with (
        reviewing(bench.latest) as first,
        reviewing(bench.latest) as second,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(write, *zip(first, first, second, second, strict=True), "abcd"))
    saved = Journal(bench.work / "state/verdicts", Verdict).read()
    assert len(kept) >= 40
    assert set(kept) <= {verdict.notes for verdict in saved}


def test_it_listens_on_loopback_and_ctrl_c_ends_it_quietly(bench):
    with reviewing(bench.latest, stderr=subprocess.PIPE) as (url, server):
        assert "wavesurfer" in httpx.get(url, timeout=60).text
        assert {c.laddr.ip for c in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
        server.send_signal(signal.SIGINT)
        assert (server.wait(60), server.stderr.read()) == (0, b"")


def test_only_the_clips_of_shown_items_are_served_and_in_ranges(bench):
    client, item, hidden = client_of(bench.latest), one(bench, "train"), one(bench, "test")
    client.get(f"api/items/{item['id']}").raise_for_status()
    part = client.get(f"clips/{item['media']}", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, item["clip"].read_bytes()[10:20])
    refused = f"api/items/{hidden['id']}", f"clips/{hidden['media']}", f"peaks/{hidden['media']}"
    refused += "clips/data/span/test.parquet", "clips/%2e%2e/%2e%2e/state/splits.json"
    for path in (*refused, "%2e%2e/server.py"):
        assert client.get(path).status_code == 404, path

    item["clip"].unlink()
    item["clip"].symlink_to(bench.work / "state/splits.json")
    assert "not one of its files" in client.get(f"clips/{item['media']}").text


def test_the_waveform_is_loud_where_the_answer_is(bench):
    client, item = client_of(bench.latest), one(bench, "train")
    client.get(f"api/items/{item['id']}")
    peaks = np.frombuffer(client.get(f"peaks/{item['media']}").content, np.uint8)
    loud = np.flatnonzero(peaks > 215) / len(peaks) * item["duration"]
    assert {"start": loud[0], "end": loud[-1]} == pytest.approx(item["answer"][0], abs=0.01)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test:9999"},
        {"Host": "localhost.rebound.test"},
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_a_request_from_another_site_is_refused(bench, headers):
    client, path = client_of(bench.latest), f"api/items/{one(bench, 'train')['id']}"
    assert client.get(path, headers=headers).status_code == 403
    assert client.post(path, json=INVALID, headers=headers).status_code == 403
    assert client.post(path, content=json.dumps(INVALID)).status_code == 403
    assert not (bench.work / "state/verdicts").exists()


def test_beyond_loopback_everything_needs_the_token(bench, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert (token_for("127.0.0.1"), token_for("::1")) == (None, None)
    assert len({token_for("0.0.0.0"), token_for("0.0.0.0"), token_for("::"), None}) == 4
    client = client_of(bench.latest, token := token_for("0.0.0.0"))
    for path in ("", "main.js", "api/queue"):
        given = "", f"{token[:-1]}/", "é/", f"{token}/"
        assert [client.get(f"/{each}{path}").status_code for each in given] == [403, 403, 403, 200]
    monkeypatch.setenv(TOKEN_VARIABLE, "short")
    with pytest.raises(InputError, match="16 or more"):
        token_for("127.0.0.1")


def test_a_large_request_is_refused_unread(bench):
    said = INVALID | {"notes": "x" * 100_000}
    reply = client_of(bench.latest).post(f"api/items/{one(bench, 'train')['id']}", json=said)
    assert (reply.status_code, "100,000 bytes or less" in reply.text) == (403, True)


def test_any_range_or_verdict_is_served_or_refused(bench):
    client, item = client_of(bench.latest), one(bench, "train")
    client.get(path := f"api/items/{item['id']}")
    clip, pieces = item["clip"].read_bytes(), ("0", "19", "9" * 5000, "-", "-", ",", " ", "x")

    @given(st.lists(st.sampled_from(pieces)), altered(WRONG | {"answer": item["answer"]}))
    def request(ranges, said):
        part = client.get(f"clips/{item['media']}", headers={"Range": f"bytes={''.join(ranges)}"})
        assert part.status_code in (200, 206, 400, 416)
        if span := re.fullmatch(r"bytes (\d+)-(\d+)/\d+", part.headers.get("content-range", "")):
            assert part.content == clip[int(span[1]) : int(span[2]) + 1]
        as_json = {"Content-Type": "application/json"}
        assert client.post(path, content=json.dumps(said), headers=as_json).status_code in (
            200,
            422,
        )

    request()


def test_a_bad_verdict_is_refused_with_its_cause(bench):
    client, item = client_of(bench.latest), one(bench, "train")
    for said, cause in (
        ({"valid": "yes"}, "valid: Input should be a valid boolean"),
        (INVALID | {"notes": "x" * 10_001}, "notes: String should have at most 10000 characters"),
        (INVALID | {"errors": ["timeing"]}, "Did you mean 'timing'?"),
        (WRONG | {"answer": "soon"}, "no answer of span"),
        (WRONG | {"answer": item["answer"]}, "the same as the reference"),
        (WRONG | {"answer": [{"start": 1, "end": 99}]}, "outside_clip"),
        (ACCEPT | {"answer": [{"start": 1, "end": 2}]}, "only the wrong reference"),
        (INVALID | {"notes": "n" * 200_000}, "100,000 bytes or less"),
    ):
        assert cause in client.post(f"api/items/{item['id']}", json=said).text
    assert "cannot be a reviewer's name" in client.get("api/queue?reviewer=../x").text
    assert not (bench.work / "state/verdicts").exists()


def test_a_blind_reviewer_is_sent_nothing_but_the_task(bench):
    seen, unseen = [i for i in items_of(bench.latest, "span") if i["split"] == "validation"]
    judge(bench.latest, seen, **ACCEPT)
    client = client_of(bench.latest, blind=True, only=["span"])
    assert client.get("api/queue").json()["queue"]["sections"][0]["items"] == [unseen["id"]]
    slide = client.get(f"api/items/{unseen['id']}").json()
    assert (slide["reference"], slide["mine"]) == (None, None)
    assert slide["task"].keys() == {"id", "category", "question", "clip", "shape", "mentions"}


def test_test_items_are_shown_only_on_request_and_that_is_recorded(bench):
    client_of(bench.latest, everything=True).get("api/queue")
    assert summarise(Workspace(bench.work), "v0001").test_items_opened == []
    client_of(bench.latest, splits=["test"]).get("api/queue?reviewer=bo")
    assert summarise(Workspace(bench.work), "v0001").test_items_opened == [
        Opened("v0001", "bo", blind=False, items=2)
    ]


def test_reviewers_see_what_others_have_taken(bench):
    client, item = client_of(bench.latest), one(bench, "train")
    client.get("api/queue")
    judge(bench.latest, item, "bo", **WRONG)
    mine, theirs = (client.get(f"api/queue?reviewer={n}").json()["queue"] for n in ("ana", "bo"))
    assert (mine["done"], mine["taken"]) == ({}, [item["id"]])
    assert (theirs["done"], mine["sections"]) == ({item["id"]: "wrong"}, theirs["sections"])


def test_a_copied_release_needs_a_workspace(bench, tmp_path):
    copied = shutil.copytree(bench.latest, tmp_path / "copied")
    with pytest.raises(InputError, match="--workspace DIR"):
        desk_at(copied)
    with pytest.raises(InputError, match="inside the release"):
        Desk(Catalog(copied, copied / "notes"), Choice())
    assert Desk(Catalog(copied, bench.work), Choice()).queue("ana").sections


def viewing(name):
    return Viewing(reviewer=name, time=datetime.now(UTC), release="v0001", blind=False, items=())


def test_a_write_that_fails_halfway_spoils_no_other_record(tmp_path, monkeypatch):
    journal = Journal(tmp_path / "journal", Viewing)
    journal.append(viewing("before"))
    [file] = (tmp_path / "journal").iterdir()

    def full(descriptor):
        os.ftruncate(descriptor, file.stat().st_size - 30)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        journal.append(viewing("lost"))
    journal.append(viewing("after"))
    assert {each.reviewer for each in journal.read()} == {"before", "after"}


def test_an_edited_journal_is_read_whole_or_refused_by_line(tmp_path):
    lines = [viewing(name).model_dump_json() for name in ("a", "b")]
    (tmp_path / "._saved.jsonl").write_bytes(b"\0\5\n")
    for between in ("\r\n\r\n", "\r"):
        (file := tmp_path / "saved.jsonl").write_text(between.join(lines), encoding="utf-8-sig")
        assert [each.reviewer for each in Journal(tmp_path, Viewing).read()] == ["a", "b"]
    newer = lines[1].replace('"format_version":1', '"format_version":2')
    for text, cause in (
        (f"{lines[0]}\n{lines[1][:-9]}\n", "line 2 is damaged"),
        (f"{lines[0]}\n{newer}\n", "line 2 has format version 2"),
        (f"{lines[0]}\n{newer}", "line 2 has format version 2"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            Journal(tmp_path, Viewing).read()
