import asyncio
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.core.errors import Outage
from avforge.tasks.asking.supply import Supply
from avforge.tasks.scheduling import Threads, shards

ASKS = [SimpleNamespace(shown=f"clip{number}") for number in range(200)]


def run(render, on_ask):
    async def ask_all():
        for ask in ASKS:
            if await supply.rendered(ask.shown):
                await on_ask(ask.shown)

    supply = Supply.of(ASKS, render)
    supply.render_next()
    supply.feed(ask_all())


def test_a_model_is_asked_while_later_inputs_are_still_rendered():
    asked, began = [], threading.Event()

    def render(wave):
        assert "clip0" in wave or began.wait(60)
        return {shown: Path(shown) for shown in wave if shown != "clip150"}

    async def ask(shown):
        asked.append(shown)
        began.set()

    run(render, ask)
    assert asked == [ask.shown for ask in ASKS if ask.shown != "clip150"]


@pytest.mark.parametrize("ending", [Outage, KeyboardInterrupt])
def test_calls_outlast_a_failed_render_but_not_an_interrupt(ending):
    answered = []

    def render(wave):
        if "clip0" not in wave:
            raise ending
        return dict.fromkeys(wave, Path())

    async def ask(shown):
        await asyncio.sleep(0.001 if ending is Outage else 3600)
        answered.append(shown)

    with pytest.raises(ending):
        run(render, ask)
    assert len(answered) == (64 if ending is Outage else 0)


@given(st.lists(st.integers(0, 7200), max_size=60), st.integers(1, 4))
def test_the_longest_shards_start_first_and_results_keep_their_order(lengths, workers):
    loads = [sum(lengths[part]) for part in shards(lengths, workers, float)]
    assert loads == sorted(loads, reverse=True)
    assert max(loads, default=0) <= sum(lengths) / (4 * workers) + max(lengths, default=0)
    assert Threads(workers=workers).map("copy", list, lengths, float) == lengths
