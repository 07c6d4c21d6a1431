"""Whether a video can be a source, and whether its annotations fit it."""

from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.footage import Footage, Video

_UNCUT_MARGIN: Seconds = 1.0
# A clip that was cut to 10 s often comes out a few frames short.
_END_MARGIN: Seconds = 0.5


def check_video(footage: Footage) -> None:
    if footage.sounding.length <= 0:
        raise Reject("no_sound", "the video has no sound track beside its picture")


def check_annotated(video: Video, span: Span) -> Span:
    """An annotated span, as far as the file holds it."""
    length, annotated = video.footage.span.end, video.source.annotated_s
    if annotated is not None and length > annotated + _UNCUT_MARGIN:
        raise Reject(
            "uncut_media",
            f"the file lasts {length:.1f} s, but the times are for a clip of {annotated:g} s",
        )
    if span.end <= length:
        return span
    if span.start >= length or span.end > length + _END_MARGIN:
        raise Reject(
            "outside_media", f"{span.start:g} to {span.end:g} s is past the end, {length:.2f} s"
        )
    return Span(span.start, length)
