"""A replica that dies leaves its requests to the others."""

import asyncio
import threading
import time
from contextlib import ExitStack, closing

import pytest

from avforge.core.effects import Ask
from avforge.core.endpoint import ModelEntry
from avforge.core.errors import BuildError, Outage
from avforge.models.client import connect
from avforge.models.dispatch import dispatch
from avforge.tasks.asking.checking import Sum
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.project import load_project
from avforge.tasks.scheduling import Threads
from tests.modelserver import ModelServer, Refusal


def asks(numbers):
    return [Ask(f"{number:024x}", "omni", "add", str(number), Sum) for number in numbers]


def adding(slots=2):
    free = threading.BoundedSemaphore(slots)

    def add(call):
        if not free.acquire(blocking=False):
            return Refusal(400, "more requests than slots")
        time.sleep(0.005)
        free.release()
        return {"sum": int(call.prompt)}

    return ModelServer({"add": add})


def dying(after):
    """It stops listening as it gives that many replies."""
    server, closing_down = adding(), threading.Lock()
    add = server.handlers["add"]

    def add_and_die(call):
        with closing_down:
            if len(server.calls) >= after:
                server.__exit__()
        return add(call)

    server.handlers["add"] = add_and_die
    return server


def entry_of(*servers, **settings):
    return servers[0].entry(url=[each.url for each in servers], concurrency=2, **settings)


def dispatched(servers, questions, kept):
    async def keep(ask, reply):
        kept.append((ask.prompt, reply.text))

    async def ask_all():
        async with connect("omni", ModelEntry(**entry_of(*servers))) as replicas:
            return await dispatch(replicas, questions, {}, keep)

    return asyncio.run(ask_all())


def test_the_living_answer_for_the_dead_once_each_and_within_their_slots():
    kept = []
    with dying(3) as early, dying(22) as late, adding() as sound:
        lost = dispatched([early, late, sound], asks(range(60)), kept)
    assert sorted(kept) == sorted((str(n), f'{{"sum": {n}}}') for n in range(60))
    assert lost.keys() == {early.url, late.url}
    assert sum(len(each.calls) for each in (early, late, sound)) == 60


def test_it_stops_when_none_is_left_and_keeps_what_came():
    kept = []
    with dying(3) as one, dying(9) as other, pytest.raises(Outage, match="no replica") as caught:
        dispatched([one, other], asks(range(60)), kept)
    assert all(f"{each.url} could not be reached" in str(caught.value) for each in (one, other))
    assert 12 <= len(kept) == len(one.calls) + len(other.calls)


@pytest.mark.parametrize(
    ("status", "words", "tried"), [(500, "has failed on 4 replicas", 4), (400, "refuses add", 1)]
)
def test_a_request_that_is_the_cause_does_not_go_round_them_all(status, words, tried):
    with ExitStack() as stack:
        handlers = {"add": lambda call: Refusal(status, "no")}
        servers = [stack.enter_context(ModelServer(handlers)) for _ in range(6)]
        with pytest.raises(BuildError, match=words):
            dispatched(servers, asks([1]), [])
    assert sum(len(each.calls) for each in servers) == tried


def test_one_that_is_back_joins_the_next_round_unless_its_weights_differ(onsets):
    with adding() as absent:
        pass
    with adding() as sound:
        models = {"omni": entry_of(absent, sound)}
        project = load_project(onsets("bell").manifest(models=models))
        with closing(Asker(project, Threads())) as asker:
            asker.answer(asks(range(20)), prepare=None)
            assert (len(sound.stages()), list(asker.lost)) == (20, [absent.url])
            with absent:
                asker.answer(asks(range(20, 40)), prepare=None)
            assert absent.calls[0][0] == "check/sum"
            assert 0 < len(absent.stages()) == 20 - len(sound.stages())
            absent.weights = "/weights/b"
            with absent, pytest.raises(BuildError, match="runs /weights/b"):
                asker.answer(asks([40]), prepare=None)


def test_a_build_ends_without_a_replica_and_says_so(onsets):
    bench, handlers = onsets("bell"), {"onset/locate": lambda call: {"heard": True, "seconds": 4.3}}
    with ModelServer() as dead:
        pass
    with ModelServer(handlers) as sound:
        built = bench.build(models={"omni": entry_of(dead, sound, check=False)})
    assert (built.counts, built.rejected) == ({"onset": {"train": 1}}, {})
    assert [f"{dead.url} could not be reached" in why for why in built.lost_replicas] == [True]
