"""Whether a bundle's questions and answers are well formed."""

from collections.abc import Sequence
from typing import Any

from avforge.categories import Category
from avforge.core.errors import Reject
from avforge.core.item import Draft


def check_bundle(category: Category[Any], bundle: Sequence[Draft], *, giveaways: bool) -> None:
    """`giveaways` also refuses an item whose question or clip hands over its answer."""
    for draft in bundle:
        _check_schema(category, draft)
        duration = round(draft.timeline.duration, 3)
        for span in category.spans(draft.answer):
            if not 0 <= span.start <= span.end <= duration:
                raise Reject(
                    "outside_clip", f"{span.start} to {span.end} s is not in a {duration} s clip"
                )
    category.check(bundle)
    for draft in bundle if giveaways else ():
        category.check_giveaways(draft)


def _check_schema(category: Category[Any], draft: Draft) -> None:
    if not draft.question.strip():
        raise Reject("schema", "the question is empty")
    if draft.columns.keys() != category.columns.keys():
        raise Reject("schema", f"the columns are not those of {category.name}")
    if tuple(draft.extra_clips) != category.extra_clips:
        raise Reject("schema", f"the clips are not those of {category.name}")
    try:
        category.decode(category.encode(draft.answer))
    except ValueError:
        raise Reject("schema", f"{draft.answer!r} is no answer of {category.name}") from None
