"""What a model does for sync: tell what kind of sound an excerpt has."""

from avforge.core.clock import Span
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form
from avforge.tasks.recipes.panel import Panel


class Probe(Form):
    speech: bool
    voice_over: bool
    added_music: bool


async def has_speech(panel: Panel, excerpt: Span) -> bool:
    return any(probe.speech for probe in await _probes(panel, excerpt))


async def refuse_overdubs(panel: Panel, excerpt: Span) -> None:
    """Sound that was laid over a video is in step with nothing, so no answer would be right."""
    probes = await _probes(panel, excerpt)
    if any(probe.voice_over for probe in probes):
        raise Reject("voice_over", "the model hears a narrator who is not in the scene")
    if any(probe.added_music for probe in probes):
        raise Reject("added_music", "the model hears music that is not played in the scene")


async def _probes(panel: Panel, excerpt: Span) -> list[Probe]:
    assumed = Probe(speech=False, voice_over=False, added_music=False)
    return await together(panel.watch("sync/probe", view, assumed) for view in panel.views(excerpt))
