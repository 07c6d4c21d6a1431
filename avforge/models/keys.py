"""The name of a stored reply. Changing what goes into it makes every user pay again."""

from avforge.core.effects import Shown, View
from avforge.core.endpoint import ModelEntry
from avforge.core.forms import Form
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile
from avforge.core.timeline import Timeline
from avforge.models.schemas import schema_of


def reply_key(entry: ModelEntry, prompt: str, form: type[Form] | None, shown: Shown | None) -> str:
    seen: object = shown
    if isinstance(shown, Timeline):
        seen = shown, _look(entry.input, entry)
    elif isinstance(shown, View):
        look = shown.picture and _look(shown.picture, entry)
        seen = shown.source, shown.span, shown.heard_s, look, shown.shuffle
    return digest(entry.setup, prompt, form and schema_of(form), seen)


def _look(profile: InputProfile, entry: ModelEntry) -> tuple[object, ...]:
    """Named one by one, so that a new setting repeats no call."""
    picture = profile.fps, profile.max_pixels, profile.max_height
    coding = profile.encoder, profile.preset, profile.crf, profile.audio_kbps
    return *picture, *coding, entry.transport == "frames"
