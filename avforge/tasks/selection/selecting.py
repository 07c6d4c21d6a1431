"""Settles which candidates become items, moving unreleased groups until every size is met."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from avforge.core.errors import BuildError, Reject
from avforge.core.item import SPLITS, Bundle, Rejection, Split
from avforge.core.timeline import Timeline
from avforge.tasks.pipeline.funnel import reasons_of
from avforge.tasks.pipeline.intake import Intake
from avforge.tasks.pipeline.refining import rejection_of
from avforge.tasks.project import Project
from avforge.tasks.recipes import Pool, Stock
from avforge.tasks.selection.composing import Composer
from avforge.tasks.selection.drawing import draw
from avforge.tasks.selection.filling import Filling, fill, room_in
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Entrant, Roster, evenly
from avforge.tasks.verdicts import Verdicts


class Shortfall(BuildError):
    def __init__(self, category: str, cause: str) -> None:
        super().__init__(category, cause)
        self.category = category

    def __str__(self) -> str:
        return "the split sizes of {} cannot be met: {}".format(*self.args)


def clips_of(bundle: Bundle) -> tuple[Timeline, ...]:
    return tuple(clip for item in bundle for clip in item.draft.clips.values())


@dataclass(slots=True)
class Selector:
    """Its result rests on the final places alone, so a rerun after a crash gives the same."""

    project: Project
    intake: Intake
    rosters: dict[str, Roster]
    """By name. `retire` takes them out."""
    places: Places
    verdicts: Verdicts
    excused: Collection[str] = ()
    """Categories whose sizes need not be met."""
    sample: int | None = None
    """For a forecast: compose only about this many of a category's train candidates."""
    broken: dict[tuple[Timeline, ...], Reject] = field(default_factory=dict)
    """The clips of bundles that failed to render."""
    _composers: dict[tuple[str, Split], tuple[object, Composer]] = field(default_factory=dict)
    _held_out: dict[str, dict[Split, Filling]] = field(default_factory=dict)
    _moved: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for roster in self._entered:
            if roster.name not in self.excused:
                self._refuse_impossible(roster)
        manifest = self.project.manifest
        draw(self._entered, self.places, manifest.splits, manifest.seed, self.excused)

    def hold_out(self) -> None:
        """Fills validation and test, which settles every group's split."""
        rounds: Counter[tuple[str, Split]] = Counter()
        while True:
            held_out = {roster.name: self._fill_held_out(roster) for roster in self._entered}
            if not (shortages := self._shortages(held_out)):
                self._held_out = held_out
                return
            for roster, split, missing in shortages:
                # Where most candidates fail, asking for just the shortage would take many rounds.
                wanted = missing << rounds[roster.name, split] // 3
                rounds[roster.name, split] += 1
                if not self._top_up(roster, split, wanted, held_out):
                    raise self._shortfall(roster, split, held_out[roster.name])

    @property
    def held_out_bundles(self) -> list[Bundle]:
        fillings = (filling for splits in self._held_out.values() for filling in splits.values())
        return [bundle for filling in fillings for bundle in filling.bundles]

    def finisher(self, roster: Roster) -> Callable[[], Filling]:
        """After `hold_out`. It gives all splits, and alone holds what it has composed for train."""
        composer = self._new_composer(roster, "train", self._stock(roster, "train"))
        return partial(self._finish, roster, composer)

    def retire(self, name: str) -> None:
        """Lets go of a finished category's candidates."""
        del self.rosters[name]
        self._held_out.pop(name, None)
        for split in SPLITS:
            self._composers.pop((name, split), None)

    @property
    def _entered(self) -> list[Roster]:
        return [roster for roster in self.rosters.values() if roster.candidates]

    def _fill_held_out(self, roster: Roster) -> dict[Split, Filling]:
        fillings: dict[Split, Filling] = {}
        crowded = self._crowded(roster)
        for split in self.project.manifest.splits.held_out:
            fillings[split] = self._fill(roster, self._composer(roster, split), fillings, crowded)
        return fillings

    def _crowded(self, roster: Roster) -> dict[str, float]:
        """A draw is judged with those before it, so that new videos cost no item its place."""
        places = self.places
        held_out = [
            (places.draw_of(each.video.group), each)
            for each in roster.candidates
            if places.split_of(each.video.group) != "train"
        ]
        crowded: dict[str, float] = {}
        for last in {number for number, _ in held_out}:
            found = roster.crowded(each for number, each in held_out if number <= last)
            crowded |= {c.id: found[c.id] for n, c in held_out if n == last and c.id in found}
        return crowded

    def _finish(self, roster: Roster, train: Composer) -> Filling:
        whole = Filling(rejections=list(roster.rejections))
        held_out = self._held_out.get(roster.name, {})
        for filling in (self._fill(roster, train, held_out, {}), *held_out.values()):
            whole.taken += filling.taken
            whole.bundles += filling.bundles
            whole.rejections += filling.rejections
        return whole

    def _fill(
        self,
        roster: Roster,
        composer: Composer,
        earlier: Mapping[Split, Filling],
        crowded: Mapping[str, float],
    ) -> Filling:
        places, split = self.places, composer.split
        by_draw: dict[int, list[Entrant]] = defaultdict(list)
        for candidate in roster.candidates:
            if places.split_of(candidate.video.group) == split:
                by_draw[places.draw_of(candidate.video.group)].append(candidate)
        ranked: list[Entrant] = []
        # They would take turns that they cannot use, or only as a last resort.
        easy = {*roster.guessable, *crowded} if split != "train" else ()
        for _, drawn in sorted(by_draw.items()):
            ranked += evenly(each for each in drawn if each.id not in easy)
            ranked += sorted((c for c in drawn if c.id in easy), key=lambda c: crowded.get(c.id, 1))

        taken = [bundle for filling in earlier.values() for bundle in filling.bundles]
        room = room_in(split, roster, self.project.manifest.splits, taken)
        stride = 1
        if self.sample and split == "train":
            stride += int(min(len(ranked), room.total)) // self.sample

        def compose(candidate: Entrant) -> Bundle | Rejection | None:
            if stride > 1 and int(candidate.id, 16) % stride:
                return None
            bundle = composer(candidate)
            if (
                self.broken
                and not isinstance(bundle, Rejection)
                and clips_of(bundle) in self.broken
            ):
                return rejection_of(roster.name, candidate, "render", self.broken[clips_of(bundle)])
            return bundle

        return fill(split, roster, ranked, room, compose, crowded)

    def _composer(self, roster: Roster, split: Split) -> Composer:
        """What was composed stays good while the split's stock is the same."""
        stock = self._stock(roster, split)
        lenders = [each.video.footage.ref for each in stock]
        known = self._composers.get((roster.name, split))
        if known is None or known[0] != lenders:
            known = lenders, self._new_composer(roster, split, stock)
            self._composers[roster.name, split] = known
        return known[1]

    def _new_composer(self, roster: Roster, split: Split, stock: Sequence[Stock]) -> Composer:
        return Composer(roster.order.recipe, split, Pool(stock), self.intake.videos, self.verdicts)

    def _stock(self, roster: Roster, split: Split) -> Sequence[Stock]:
        if not self.project.grouping.borrow_within_split:
            return roster.stock
        return [each for each in roster.stock if self.places.split_of(each.video.group) == split]

    def _shortages(
        self, held_out: Mapping[str, Mapping[Split, Filling]]
    ) -> list[tuple[Roster, Split, int]]:
        return [
            (roster, split, missing)
            for roster in self._entered
            if roster.name not in self.excused
            for split, filling in held_out[roster.name].items()
            if (count := self.project.manifest.splits.count(split))
            and (missing := count // roster.bundle_size - len(filling.bundles)) > 0
        ]

    def _top_up(
        self,
        roster: Roster,
        split: Split,
        wanted: int,
        held_out: Mapping[str, Mapping[Split, Filling]],
    ) -> bool:
        """From train first, then from the other held-out split's spares. A group moves once."""
        places = self.places
        busy = self._moved | {
            bundle[0].group_id
            for fillings in held_out.values()
            for filling in fillings.values()
            for bundle in filling.bundles
        }
        free = [
            each
            for each in roster.hard
            if (group := each.video.group) not in busy
            and places.split_of(group) != split
            and not places.is_released(group)
        ]
        worth = Counter(each.video.group for each in free)
        for candidate in sorted(
            evenly(free), key=lambda c: places.split_of(c.video.group) != "train"
        ):
            if wanted > 0 and (group := candidate.video.group) not in self._moved:
                places.put(group, split)
                self._moved.add(group)
                wanted -= worth[group]
        return bool(free)

    def _refuse_impossible(self, roster: Roster) -> None:
        splits, size, cap = (
            self.project.manifest.splits,
            roster.bundle_size,
            roster.order.limits.total,
        )
        counts = {split: count for split in SPLITS if (count := splits.count(split))}
        for split, count in counts.items():
            if count % size:
                cause = f"its items come in sets of {size}, and splits.{split} is {count}"
                raise Shortfall(roster.name, cause)
        asked, hard = sum(counts.values()), len(roster.hard) * size
        if cap is not None and asked > cap:
            raise Shortfall(
                roster.name, f"they need {asked:,} items, and caps.per_category is {cap:,}"
            )
        if asked > hard:
            easy = f", and {len(roster.guessable):,} more are guessable" if roster.guessable else ""
            lost = f" (rejected: {reasons_of(roster.rejections)})" if roster.rejections else ""
            cause = f"they need {asked:,} items, and there are {hard:,}{easy}{lost}. {_ADVICE}"
            raise Shortfall(roster.name, cause)

    def _shortfall(
        self, roster: Roster, split: Split, fillings: Mapping[Split, Filling]
    ) -> Shortfall:
        filling, places = fillings[split], self.places
        bound = sum(
            places.is_released(each.video.group) and places.split_of(each.video.group) != split
            for each in roster.hard
        )
        cause = (
            f"{split} needs {self.project.manifest.splits.count(split):,} items, and whole groups "
            f"give it {len(filling.bundles) * roster.bundle_size:,}"
        )
        if filling.rejections:
            cause += f" (rejected there: {reasons_of(filling.rejections)})"
        if bound:
            cause += f". {bound:,} more candidates are in groups already released in another split"
        return Shortfall(roster.name, f"{cause}. {_ADVICE}")


_ADVICE = "Add videos, lower `splits`, or leave the category out of `categories`."
