"""With all questions in view: duplicates go, quotas are filled, and letters are evened out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from avforge.categories.long_audio import LETTERS
from avforge.core.errors import Reject
from avforge.core.labels import words
from avforge.tasks.recipes.long_audio.question import Passed
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings
from avforge.tasks.recipes.recipe import Candidate

Entrant: TypeAlias = Candidate[Passed]
_Limit: TypeAlias = tuple[NDArray[np.float64], float, Reject]
"""Weights of the questions, the most that those which are kept may add up to, and why."""

# However few the questions, a tell may have one value this many times over its share.
_TELL_SLACK = 2


def curate(
    candidates: Sequence[Entrant], settings: LongAudioSettings
) -> Iterator[tuple[Entrant, Reject | None]]:
    """The candidates come shuffled, and the earlier of two is preferred."""
    faults = _duplicates(candidates, settings.duplicate_similarity)
    faults |= _surplus([each for each in candidates if each.id not in faults], settings)
    yield from ((each, faults[each.id]) for each in candidates if each.id in faults)
    kept = [each for each in candidates if each.id not in faults]
    yield from ((each, None) for each in (_lettered(kept) if settings.balance else kept))


def _duplicates(candidates: Sequence[Entrant], similarity: float) -> dict[str, Reject]:
    """Within a recording. Asked of another one, the same words are another question."""
    faults = {}
    gists: dict[Hashable, list[str]] = defaultdict(list)
    for candidate in candidates:
        gist, video = candidate.plan.question.gist, candidate.video
        kind = candidate.plan.task, candidate.plan.question.aspect
        earlier = gists[video.footage.ref.fingerprint or video.source.id, kind]
        for other in earlier:
            if SequenceMatcher(None, words(gist), words(other), False).ratio() >= similarity:
                faults[candidate.id] = Reject("near_duplicate", f"{gist!r} repeats {other!r}")
                break
        else:
            earlier.append(gist)
    return faults


def _surplus(candidates: Sequence[Entrant], settings: LongAudioSettings) -> dict[str, Reject]:
    """Keeps as many as the limits allow.

    Taking them in turn would not: English could fill up with tasks that Chinese also has, and
    leave no room for those that only English has. So it is solved as an integer programme.
    """
    limits = list(_limits([candidate.plan for candidate in candidates], settings))
    if all(weights.sum() <= most for weights, most, _ in limits):
        return {}
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

    matrix, most = np.stack([limit[0] for limit in limits]), [limit[1] for limit in limits]
    # Every question is worth about one, so their number comes before their order.
    worth = 1 - _turns(candidates) / (20 * len(candidates))
    kept = milp(
        -worth,
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(matrix, ub=most),
        options={"mip_rel_gap": 0.1 / len(candidates)},
    ).x.round()
    spare = most - matrix @ kept
    return {
        candidate.id: limits[(matrix[:, index] - spare).argmax()][2]
        for index, candidate in enumerate(candidates)
        if not kept[index]
    }


def _limits(plans: Sequence[Passed], settings: LongAudioSettings) -> Iterator[_Limit]:
    for column, quota in settings.quotas:
        kinds = np.array([getattr(plan, column) for plan in plans])
        for kind, most in quota.items():
            why = Reject("over_quota", f"quotas.{column}.{kind} is {most}")
            yield (kinds == kind).astype(float), most, why
    if not settings.balance:
        return
    tells = [(plan.task, *(plan.question.tell or ("", 0))) for plan in plans]
    for task, feature, value in sorted({tell for tell in tells if tell[1]}):
        peers = np.array([tell[:2] == (task, feature) for tell in tells])
        alike = np.array([tell == (task, feature, value) for tell in tells])
        why = Reject("unbalanced", f"too many {task} answers have the same rank in {feature}")
        yield alike - settings.max_tell_share * peers, _TELL_SLACK, why


def _turns(candidates: Sequence[Entrant]) -> NDArray[np.int64]:
    """Each one's place in a queue in which kinds take turns, and within a kind, recordings."""
    queue = list(range(len(candidates)))
    cells = [(each.plan.task, each.plan.language, each.plan.domain) for each in candidates]
    recordings = [(each.plan.task, each.video.source.id) for each in candidates]
    for kinds in (recordings, cells):
        seen: Counter[Hashable] = Counter()
        turn = {}
        for index in queue:
            seen[kinds[index]] += 1
            turn[index] = seen[kinds[index]]
        queue.sort(key=turn.__getitem__)
    return np.argsort(queue)


def _lettered(candidates: Sequence[Entrant]) -> list[Entrant]:
    """Letters are even in each task, and in all. Most keep the one that they drew, so that a new
    question changes few that a person has approved already."""
    by_task: dict[str, list[Entrant]] = defaultdict(list)
    for candidate in candidates:
        by_task[candidate.plan.task].append(candidate)
    places, dealt = {}, 0
    for _, peers in sorted(by_task.items()):
        free = Counter((dealt + turn) % len(LETTERS) for turn in range(len(peers)))
        dealt += len(peers)
        for candidate in peers:
            if free[drawn := candidate.plan.place]:
                free[drawn] -= 1
                places[candidate.id] = drawn
        moved = (candidate.id for candidate in peers if candidate.id not in places)
        places |= dict(zip(moved, free.elements(), strict=True))
    return [replace(each, plan=replace(each.plan, place=places[each.id])) for each in candidates]
