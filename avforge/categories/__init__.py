"""One object for each category: its answer, its columns and its checks."""

from typing import Any

from avforge.categories.category import Category
from avforge.categories.chain import CHAIN
from avforge.categories.conditioned import CONDITIONED
from avforge.categories.cross_modal import CROSS_MODAL
from avforge.categories.long_audio import LONG_AUDIO
from avforge.categories.next_step import NEXT_STEP
from avforge.categories.onset import ONSET
from avforge.categories.span import SPAN
from avforge.categories.sync import SYNC
from avforge.core.registry import Registry

__all__ = ["CATEGORIES", "Category", "category_named"]

CATEGORIES: Registry[Category[Any]] = Registry(
    "category",
    "avforge.categories",
    [ONSET, SPAN, SYNC, NEXT_STEP, CROSS_MODAL, CHAIN, CONDITIONED, LONG_AUDIO],
)


def category_named(typed: str, *, where: str = "") -> Category[Any]:
    """Takes a name, or the paper's `cat1` to `cat7`."""
    aliases = {category.alias: name for name, category in CATEGORIES.entries.items()}
    return CATEGORIES.get(aliases.get(typed.lower(), typed), where=where)
