"""One recipe for each category."""

from avforge.core.registry import Registry
from avforge.tasks.recipes.chain import ChainRecipe
from avforge.tasks.recipes.conditioned import ConditionedRecipe
from avforge.tasks.recipes.cross_modal import CrossModalRecipe
from avforge.tasks.recipes.long_audio import LongAudioRecipe
from avforge.tasks.recipes.next_step import NextStepRecipe
from avforge.tasks.recipes.onset import OnsetRecipe
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import (
    AnyRecipe,
    Candidate,
    Mix,
    Recipe,
    RecipeSettings,
    Refined,
)
from avforge.tasks.recipes.span import SpanRecipe
from avforge.tasks.recipes.sync import SyncRecipe

__all__ = [
    "RECIPES",
    "AnyRecipe",
    "Candidate",
    "Mix",
    "Pool",
    "Recipe",
    "RecipeSettings",
    "Refined",
    "Stock",
]

RECIPES: Registry[type[AnyRecipe]] = Registry(
    "recipe",
    "avforge.recipes",
    [
        OnsetRecipe,
        SpanRecipe,
        SyncRecipe,
        NextStepRecipe,
        CrossModalRecipe,
        ChainRecipe,
        ConditionedRecipe,
        LongAudioRecipe,
    ],
)
