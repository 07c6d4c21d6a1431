"""Four-option questions about whole recordings, built as in VoiceGiraffe (section 3.2)."""

from avforge.tasks.recipes.long_audio.recipe import LongAudioRecipe

__all__ = ["LongAudioRecipe"]
