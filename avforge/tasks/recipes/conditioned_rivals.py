"""What would give a conditioned question a second answer: another target, or another anchor."""

from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.labels import related
from avforge.core.source import Source
from avforge.tasks.recipes.agenda import SLACK, Pairing
from avforge.tasks.recipes.context import Layout
from avforge.tasks.recipes.occurrences import refuse_doubt, share_a_sense


def refuse_other_answers(pairing: Pairing, reach_s: Seconds) -> None:
    anchor, target = pairing.anchor, pairing.target
    # Steps of one task share most of their words, and are different steps all the same.
    akin = anchor.sense != "step" and related(anchor.label, target.label)
    if akin or anchor.is_a(target) or target.is_a(anchor):
        raise Reject("same_class", f"{target.label!r} could be taken for {anchor.label!r}")
    for other in pairing.agenda.near(anchor.span, reach_s):
        known = any(
            other.span == each.span and other.meaning == each.meaning for each in (anchor, target)
        )
        if not known and share_a_sense(other.sense, target.sense) and _fits(other.span, pairing):
            raise Reject("two_answers", f"{other.label!r} fits as well as {target.label!r}")


def refuse_doubts(source: Source, pairing: Pairing, layout: Layout, reach_s: Seconds) -> None:
    anchor = pairing.anchor
    kind = "step" if anchor.sense == "step" else "event"
    reach = reach_s + SLACK
    asked = {
        "before": Span(anchor.span.start - reach, anchor.span.start + SLACK),
        "after": Span(anchor.span.end - SLACK, anchor.span.end + reach),
        "during": anchor.span,
    }
    refuse_doubt(source, asked[pairing.relation], kind=kind)
    for shown in filter(None, (layout.scene, layout.alone)):
        refuse_doubt(source, shown, kind=kind, label=anchor.label)


def without_repeats(video: Video, pairing: Pairing, core: Span, reach: Seconds) -> Span:
    """The footage around the core in which the anchor's class occurs only once."""
    anchor, usable = pairing.anchor, video.footage.span
    for other in pairing.agenda.near(core, reach + video.source.resolution_s):
        if not (other.is_a(anchor) and share_a_sense(other.sense, anchor.sense)):
            continue
        # The anchor's own rows for another sense are the same occurrence.
        same = other.sense != anchor.sense and other.meaning == anchor.meaning
        if other is anchor or (same and other.span.overlaps(anchor.span)):
            continue
        again = other.span.widened(video.source.resolution_s / 2)
        if again.overlaps(core):
            raise Reject("anchor_repeats", f"{other.label!r} is also at {other.span.start:g} s")
        if again.end <= core.start:
            usable = Span(max(usable.start, again.end), usable.end)
        else:
            usable = Span(usable.start, min(usable.end, again.start))
    return usable


def _fits(other: Span, pairing: Pairing) -> bool:
    """Loosely, of a span within reach: one that straddles the anchor's edge could be meant too."""
    anchor = pairing.anchor.span
    if pairing.relation == "after":
        return other.start > anchor.start and other.end > anchor.end
    if pairing.relation == "before":
        return other.end < anchor.end and other.start < anchor.start
    return other.overlaps(anchor)
