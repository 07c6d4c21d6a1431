"""Bad replies become rejections. Bad servers stop the build, and nothing is lost."""

import json
import threading
import traceback
from collections import Counter

import pytest

from avforge.core.errors import BuildError, InputError, Outage, Reject
from avforge.core.forms import Form, Interval, Wording
from avforge.core.state import Reply
from avforge.models.parsing import parse
from avforge.tasks.asking.rounds import Asker
from tests.benches import items_of, rejections_of
from tests.modelserver import ModelServer, Refusal, Said
from tests.oracle import quoted

GOOD = '{"heard": true, "seconds": 4.3}'
KEPT = {
    "plain": GOOD,
    "fenced": f"Here it is:\n```json\n{GOOD}\n```",
    "thinking": f'<think>Maybe {{"heard": true, "seconds": 1}}?</think>\n{GOOD}',
    "opened": f'{{"heard": false}} at first.</think>{GOOD}',
    "reasoned": Said(GOOD, reasoning="At 2 s, or so."),
    "repeated": f"{GOOD}\n{GOOD}",
}
REJECTED = {
    "null": (Said(None), "empty_reply"),
    "misparsed": (Said(None, reasoning=GOOD), "empty_reply"),
    "cut": (Said(GOOD, "length"), "reply_cut_off"),
    "unsure": ({"unsure": True, "heard": True, "seconds": 4.3}, "abstained"),
    "refused": (Said(None, refusal="No."), "abstained"),
    "filtered": (Said(GOOD, "content_filter"), "abstained"),
    "late": ({"heard": True, "seconds": 9}, "time_outside_clip"),
    "negative": ({"heard": True, "seconds": -1}, "time_outside_clip"),
    "prose": ("It is at 4.3 seconds.", "invalid_reply"),
}


def by_label(replies):
    return {"onset/locate": lambda call: replies[quoted(call)[0]]}


def omni(server, **settings):
    return {"omni": server.entry(**{"check": False, **settings})}


def stored(bench):
    return [Reply.read(path) for path in bench.work.glob("state/replies/*/*.json")]


def test_each_kind_of_reply_has_its_outcome_and_is_paid_for_once(onsets):
    replies = KEPT | {label: reply for label, (reply, _) in REJECTED.items()}
    bench = onsets(*replies)
    with ModelServer(by_label(replies)) as server:
        built = bench.build(models=omni(server))
        assert len(server.stages()) == len(replies)
        assert (bench.build().new, server.stages()) == (False, [])

        replies["cut"] = GOOD
        roomier = bench.build(models=omni(server, max_tokens=2048))
        assert server.stages() == ["onset/locate"]
    kept = {json.loads(i["upstream"])[0]["label"]: i["answer"] for i in items_of(built.release)}
    assert kept == dict.fromkeys(KEPT, 4.3)
    reasons = Counter(row["reason"] for row in rejections_of(built.release))
    assert reasons == Counter(reason for _, reason in REJECTED.values())
    assert len(items_of(roomier.release)) == len(KEPT) + 1
    assert KEPT["thinking"] in {reply.text for reply in stored(bench)}


class Event(Form):
    label: Wording
    when: Interval


def event(label="a bell", start=1, end=2):
    return json.dumps({"label": label, "when": {"start": start, "end": end}})


def parsed(text):
    return parse(Reply(stage="s", model="m", prompt="", text=text, max_tokens=9), Event, 10)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", "empty_reply"),
        (f"<think>{event()}", "empty_reply"),
        (f"{event()} or {event(end=3)}", "invalid_reply"),
        (event()[:-1], "invalid_reply"),
        ('{"a":' * 2000, "invalid_reply"),
        (event(start=2, end=2), "invalid_reply"),
        (event(start="0:01"), "invalid_reply"),
        (event(start=True), "invalid_reply"),
        (event(end=float("nan")), "invalid_reply"),
        (event(end=10.6), "time_outside_clip"),
        (event("I cannot tell."), "abstained"),
        (event("N/A"), "abstained"),
        (event(""), "abstained"),
        (event("a bell at 3 seconds"), "time_in_text"),
    ],
    ids=lambda value: value[:40],
)
def test_a_doubtful_reply_is_never_guessed_at(text, reason):
    with pytest.raises(Reject) as caught:
        parsed(text)
    assert caught.value.reason == reason


def test_an_end_that_is_rounded_past_the_clip_is_its_end():
    assert parsed(event("钟声", end=10.4)).when.end == 10


def test_a_passing_error_is_retried(onsets):
    bench, script = onsets("bell"), [*(Refusal(status, "busy") for status in (429, 500, 503)), GOOD]
    with ModelServer({"onset/locate": lambda call: script.pop(0)}) as server:
        built = bench.build(models=omni(server, retries=3))
    assert (built.counts, built.rejected, script) == ({"onset": {"train": 1}}, {}, [])
    assert built.spent["onset/locate"].calls == 1


@pytest.mark.parametrize(
    ("fault", "words", "tries"),
    [
        (Refusal(429, "slow down"), "in 2 tries: 429", 2),
        (Refusal(500, "engine died"), "in 2 tries: 500 .*engine died", 2),
        ("hang", "timed out on onset/locate in 2 tries", 2),
        (Said("{", "abort"), "gave up on a request", 1),
    ],
)
def test_a_lasting_error_stops_the_build_and_keeps_what_was_paid_for(onsets, fault, words, tries):
    bench, mended = onsets("bell", "horn"), threading.Event()

    def locate(call):
        if quoted(call)[0] == "bell" or mended.is_set():
            return GOOD
        return mended.wait(60) and GOOD if fault == "hang" else fault

    with ModelServer({"onset/locate": locate}) as server:
        with pytest.raises(Outage, match=words):
            bench.build(models=omni(server, retries=1, timeout_s=3 if fault == "hang" else 60))
        assert len(server.stages()) == 1 + tries
        assert ([reply.text for reply in stored(bench)], bench.latest.exists()) == ([GOOD], False)
        mended.set()
        built = bench.build(models=omni(server))
        assert len(server.stages()) == 1
    assert (built.counts, built.rejected) == ({"onset": {"train": 2}}, {})


def test_a_dead_server_stops_new_work_but_not_a_rebuild(onsets):
    bench = onsets("bell")
    with ModelServer({"onset/locate": lambda call: GOOD}) as server:
        first = bench.build(models=omni(server, retries=1))
    assert not bench.build().new
    bench.row("v1", 4, 6, "horn")
    with pytest.raises(Outage, match="could not be reached in 2 tries"):
        bench.build()
    assert (bench.latest.resolve(), len(stored(bench))) == (first.release, 1)


def test_a_mostly_invalid_stage_stops_the_build_before_it_is_paid_in_full(onsets):
    bench = onsets(*(f"bell {number}" for number in range(100)))
    with ModelServer({"onset/locate": lambda call: "Sure!"}) as server:
        with pytest.raises(BuildError, match=r"64 of 64 replies to onset/locate .* invalid_reply"):
            bench.build(models=omni(server, concurrency=2))
        assert len(server.stages()) < 70
        with pytest.raises(BuildError, match="are invalid"):
            bench.build()
        assert (server.stages(), bench.latest.exists()) == ([], False)


def test_a_small_stage_that_is_mostly_invalid_stops_it_too(onsets):
    replies = {"bell": GOOD, "horn": "?", "drum": Said(None), "gong": "!"}
    with ModelServer(by_label(replies)) as server, pytest.raises(BuildError, match="3 of 4"):
        onsets(*replies).build(models=omni(server))


def test_an_input_past_the_servers_limit_is_no_rejection(onsets):
    with (
        ModelServer(max_model_len=1500) as server,
        pytest.raises(BuildError, match="Raise vLLM's --max-model-len"),
    ):
        onsets("bell").build(models=omni(server))


def test_a_wrong_key_is_in_no_traceback(onsets, monkeypatch):
    monkeypatch.setenv("OMNI_KEY", key := "sk-" + "wrong")
    with ModelServer(key="right") as server, pytest.raises(BuildError, match="401") as caught:
        onsets("bell").build(models=omni(server, api_key_env="OMNI_KEY"))
    assert key not in "".join(traceback.format_exception(caught.value))


def test_only_the_named_key_is_sent(onsets, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    bench = onsets("bell")
    with ModelServer(key="for-another-server") as server:
        with pytest.raises(BuildError, match="Bearer none"):
            bench.build(models=omni(server))
        with pytest.raises(InputError, match="UNSET_KEY holds no key"):
            bench.build(models=omni(server, api_key_env="UNSET_KEY"))


@pytest.mark.parametrize(
    "entry",
    [
        {"url": "http://me:sk-secret@127.0.0.1/v1"},
        {"url": "http://127.0.0.1/v1?key=sk-secret"},
        {"api_key": "sk-secret"},
        {"api_key_env": "sk-secret"},
        {"serve": {"args": ["--api-key", "sk-secret"]}},
    ],
)
def test_a_key_in_the_manifest_is_refused_and_not_repeated(onsets, entry):
    with pytest.raises(InputError, match=r"models\.omni\.") as caught:
        onsets("bell").build(models={"omni": {"model": "m", **entry}})
    assert "sk-secret" not in str(caught.value)


def test_a_proxy_is_not_used_for_this_machine(onsets, monkeypatch):
    with ModelServer() as proxy, ModelServer({"onset/locate": lambda call: GOOD}) as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "huggingface.co")
        onsets("bell").build(models=omni(server))
    assert (proxy.requests, server.stages()) == (0, ["onset/locate"])


def test_an_input_that_only_a_pack_knows_to_be_unrenderable_is_not_waited_for(onsets, monkeypatch):
    def fail(timelines, *_, **__):
        return dict.fromkeys(timelines, Reject("undecodable", "a hole"))

    def counted(*arguments, answer=Asker.answer, **options):
        next(rounds)
        return answer(*arguments, **options)

    monkeypatch.setattr("avforge.renderers.render.render_and_read", fail)
    monkeypatch.setattr(Asker, "answer", counted)
    bench, rounds = onsets("bell"), iter(range(2))
    with ModelServer({}) as server:
        for _ in range(2):
            with pytest.raises(BuildError, match=r"onset has no items.*undecodable"):
                bench.build(models=omni(server))
            [entry] = bench.work.glob("cache/clips/*/*.json")
            entry.unlink()
