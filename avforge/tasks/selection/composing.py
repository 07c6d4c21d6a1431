"""Turns a candidate into its items, within one split."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from avforge.categories import CATEGORIES
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.item import Bundle, Draft, Item, Rejection, Split, Stage
from avforge.gates import check_bundle
from avforge.tasks.pipeline.refining import rejection_of
from avforge.tasks.recipes import AnyRecipe, Pool
from avforge.tasks.recipes.recipe import Judge
from avforge.tasks.selection.roster import Entrant
from avforge.tasks.verdicts import Verdicts


@dataclass(frozen=True, slots=True)
class Composer:
    recipe: AnyRecipe
    split: Split
    pool: Pool
    videos: Mapping[str, Video]
    verdicts: Verdicts
    _done: dict[str, Bundle | Rejection] = field(default_factory=dict)

    def __call__(self, candidate: Entrant) -> Bundle | Rejection:
        if candidate.id not in self._done:
            self._done[candidate.id] = self._judged(candidate, self._compose(candidate))
        return self._done[candidate.id]

    def standing(self, candidate: Entrant) -> Literal["approved", "rejected"] | None:
        if digest(candidate.id, 0) not in self.verdicts.by_item:
            return None
        if isinstance(made := self._compose(candidate), Rejection):
            return None
        if isinstance(self._judged(candidate, made), Rejection):
            return "rejected"
        corrected = any(v.corrected for item in made for v in self.verdicts.on(item))
        return "approved" if corrected or all(map(self.verdicts.approves, made)) else None

    def _judged(self, candidate: Entrant, made: Bundle | Rejection) -> Bundle | Rejection:
        if isinstance(made, Rejection):
            return made
        try:
            return self.verdicts.applied(made, giveaways=self.recipe.settings.refuse_giveaways)
        except Reject as reject:
            return rejection_of(self.recipe.name, candidate, "gate", reject)

    def _compose(self, candidate: Entrant) -> Bundle | Rejection:
        recipe, source = self.recipe, candidate.video.source
        stage: Stage = "compose"
        try:
            drafts = recipe.compose(candidate, self.pool)
            stage = "gate"
            if len(drafts) != recipe.mix.bundle_size:
                raise Reject("schema", f"{len(drafts)} items, and not {recipe.mix.bundle_size}")
            category = CATEGORIES.get(recipe.name)
            check_bundle(category, drafts, giveaways=recipe.settings.refuse_giveaways)
        except Reject as reject:
            return rejection_of(recipe.name, candidate, stage, reject)
        terms = terms_of(drafts, self.videos)
        return tuple(
            Item(
                id=digest(candidate.id, part),
                category=recipe.name,
                split=self.split,
                group_id=candidate.video.group,
                bundle_id=candidate.id,
                dataset=source.dataset,
                video_id=source.video_id,
                origin_id=source.origin_id,
                license=terms,
                draft=draft,
                trail=candidate.trail,
            )
            for part, draft in enumerate(drafts)
        )


def terms_of(bundle: Iterable[Draft], videos: Mapping[str, Video]) -> str:
    """A clip is bound by the terms of all that it borrows."""
    used = {ref.id for draft in bundle for ref in draft.sources}
    return "; ".join(sorted({videos[source_id].source.license for source_id in used}))


def judge_of(recipe: AnyRecipe, videos: Mapping[str, Video], verdicts: Verdicts) -> Judge:
    """It is asked before there are splits, so it serves only recipes that borrow nothing."""
    return Composer(recipe, "test", Pool([]), videos, verdicts).standing
