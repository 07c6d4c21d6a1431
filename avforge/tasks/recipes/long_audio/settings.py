"""The thresholds of long_audio."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, ClassVar, TypeAlias

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from avforge.categories.long_audio import Task
from avforge.core.schema import Range, Section
from avforge.core.source import Language
from avforge.tasks.recipes.recipe import RecipeSettings


def domain_key(typed: str) -> str:
    """`TV drama` and `tv_drama` are one."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", typed).casefold()).strip("_")


Domain: TypeAlias = Annotated[str, AfterValidator(domain_key)]


class Quotas(Section):
    """The most items of each kind. Where some kinds are named, the others get none."""

    task: dict[Task, NonNegativeInt] = Field(default_factory=dict)
    language: dict[Language, NonNegativeInt] = Field(default_factory=dict)
    domain: dict[Domain, NonNegativeInt] = Field(default_factory=dict)

    def allow(self, **kinds: str | None) -> bool:
        limits = ((getattr(self, column), kind) for column, kind in kinds.items() if kind)
        return all(not limit or limit.get(kind) for limit, kind in limits)


class LongAudioSettings(RecipeSettings):
    duration_s: Range = (1800.0, 7200.0)
    domains: tuple[Domain, ...] = ("sports", "esports", "tv_drama", "news", "interview_podcast")
    screen_clips: int = Field(default=5, ge=1)
    clip_s: Range = (30.0, 40.0)
    utterance_s: float = Field(default=15.0, ge=1, le=29)
    """Some servers drop what follows Whisper's 30 s window, without a word."""
    attempts: int = Field(default=3, ge=1)
    max_gap_share: float = Field(default=0.1, ge=0, le=1)
    holistic_audio_s: NonNegativeFloat = 600.0
    """The most sound that the holistic model takes at once. This is vLLM's default."""
    summary_words: int = Field(default=500, ge=20)

    pitch_hz: Range = (130.0, 220.0)
    """Below is low, and above is high, in any company."""
    pitch_semitones: PositiveFloat = 2.0
    loudness_db: PositiveFloat = 3.0

    per_hour: dict[Task, NonNegativeFloat] = Field(
        default={
            **{"temporal": 8, "semantic": 6, "acoustic": 6},
            **{"paralinguistic": 11, "causal": 8, "tracking": 8},
        }
    )
    """Questions that are tried. About three times what the paper keeps, in its proportions."""
    quotas: Quotas = Quotas()
    max_hops: int = Field(default=4, ge=2, le=12)
    hop_span_s: NonNegativeFloat = 600.0
    duplicate_similarity: float = Field(default=0.8, gt=0, le=1)

    guesses: int = Field(default=4, ge=1, le=4)
    listenings: int = Field(default=2, ge=1, le=4)
    check_every_clip: bool = True
    need_every_hop: bool = True
    balance: bool = True
    max_length_ratio: float = Field(default=1.5, ge=1)
    max_tell_share: float = Field(default=0.3, ge=0.25, le=1)

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            **{"guesses": 1, "listenings": 1, "refuse_giveaways": False},
            **{"check_every_clip": False, "need_every_hop": False, "balance": False},
        }
    }
