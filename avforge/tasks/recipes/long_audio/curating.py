"""With all questions in view: duplicates go, quotas are filled, and letters are evened out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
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
from avforge.tasks.recipes.recipe import Candidate, Judge

Entrant: TypeAlias = Candidate[Passed]
_Limit: TypeAlias = tuple[NDArray[np.float64], float, Reject]
"""Weights of the questions, the most that those which are kept may add up to, and why."""

# However few the questions, a tell may have one value this many times over its share.
_TELL_SLACK = 2


def curate(
    candidates: Sequence[Entrant], judge: Judge, settings: LongAudioSettings
) -> Iterator[tuple[Entrant, Reject | None]]:
    """The candidates come shuffled, and the earlier of two is preferred."""
    judged = [_as_judged(candidate, judge) for candidate in candidates]
    # The gate will drop these. They hold no place meanwhile, so that spares take over.
    yield from ((each, None) for each, standing in judged if standing == "rejected")
    approved = {each.id for each, standing in judged if standing == "approved"}
    running = [each for each, standing in judged if standing != "rejected"]
    running.sort(key=lambda each: each.id not in approved)

    faults = _duplicates(running, settings.duplicate_similarity)
    faults |= _surplus([each for each in running if each.id not in faults], approved, settings)
    yield from ((each, faults[each.id]) for each in running if each.id in faults)
    kept = [each for each in running if each.id not in faults]
    yield from ((each, None) for each in (_lettered(kept, approved) if settings.balance else kept))


def _as_judged(candidate: Entrant, judge: Judge) -> tuple[Entrant, str | None]:
    """A verdict is on one order of the options. Were the letter to move, it would lapse."""
    forms = (_placed(candidate, place) for place in range(len(LETTERS)))
    found = [(form, standing) for form in forms if (standing := judge(form))]
    return max(found, key=lambda each: each[1] == "rejected", default=(candidate, None))


def _placed(candidate: Entrant, place: int) -> Entrant:
    return replace(candidate, plan=replace(candidate.plan, place=place))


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


def _surplus(
    candidates: Sequence[Entrant], approved: Set[str], settings: LongAudioSettings
) -> dict[str, Reject]:
    """Keeps as many as the limits allow.

    Taking them in turn would not: English could fill up with tasks that Chinese also has, and
    leave no room for those that only English has. So it is solved as an integer programme.
    """
    limits = list(_limits([candidate.plan for candidate in candidates], settings))
    if all(weights.sum() <= most for weights, most, _ in limits):
        return {}
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

    matrix, most = np.stack([limit[0] for limit in limits]), [limit[1] for limit in limits]
    # Every question is worth about one, so their number comes before their order. An approved one
    # is worth more, and gives way only where that makes room for two.
    worth = 1 - _turns(candidates) / (20 * len(candidates))
    worth += [0.5 * (each.id in approved) for each in candidates]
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


def _lettered(candidates: Sequence[Entrant], approved: Set[str]) -> list[Entrant]:
    """Letters are even in each task, and in all, as far as those of approved questions allow."""
    by_task: dict[str, list[Entrant]] = defaultdict(list)
    for candidate in candidates:
        by_task[candidate.plan.task].append(candidate)
    places = {each.id: each.plan.place for each in candidates if each.id in approved}
    overall = Counter(places.values())
    for _, peers in sorted(by_task.items()):
        fixed = Counter(places[each.id] for each in peers if each.id in approved)
        peers = [each for each in peers if each.id not in approved]
        free: Counter[int] = Counter()
        for _ in peers:
            rarest = min(range(len(LETTERS)), key=lambda at: (fixed[at] + free[at], overall[at]))
            free[rarest] += 1
            overall[rarest] += 1
        # Most keep the letter that they drew, so that one more question changes few others.
        for candidate in peers:
            if free[drawn := candidate.plan.place]:
                free[drawn] -= 1
                places[candidate.id] = drawn
        moved = (candidate.id for candidate in peers if candidate.id not in places)
        places |= dict(zip(moved, free.elements(), strict=True))
    return [_placed(each, places[each.id]) for each in candidates]
