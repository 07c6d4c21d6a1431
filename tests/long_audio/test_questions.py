from avforge.categories.long_audio import TASKS
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.long_audio.planted import Show, small_show
from tests.long_audio.studio import Studio
from tests.long_audio.truth import true_options
from tests.modelserver import ModelServer


def test_a_small_show_gives_every_task(bench):
    with ModelServer(Studio().handlers) as server:
        built = bench.build(**small_show(bench, server))
    items = items_of(built.release)
    assert {item["task"] for item in items} == set(TASKS), built.rejected
    assert all(true_options(item, Show(240, scene_s=20)) == [item["answer"]] for item in items)
    assert verify(built.release).problems == []
