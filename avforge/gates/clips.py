"""Whether rendered files hold exactly their timelines, and nothing else."""

from collections.abc import Iterator, Mapping

from avforge.core.clock import SAMPLE_RATE
from avforge.core.errors import Reject
from avforge.core.measurements import ClipFacts
from avforge.core.timeline import Timeline

# AAC codes whole blocks. The file's duration excludes the padding, but some decoders return it.
_AAC_BLOCK = 1024
_MUXER_TAGS = {
    "compatible_brands",
    "handler_name",
    "language",
    "major_brand",
    "minor_version",
    "vendor_id",
}


def check_clips(clips: Mapping[Timeline, ClipFacts]) -> None:
    """Takes all the clips of one bundle."""
    tracks: dict[object, str] = {}
    for timeline, facts in clips.items():
        for reason, what, found, expected in _comparisons(timeline, facts):
            if found != expected:
                raise Reject(reason, f"{what}: {found}, and not {expected}")
        if not timeline.picture:
            continue
        if not 0 <= facts.samples - timeline.samples < _AAC_BLOCK:
            raise Reject("wrong_length", f"samples: {facts.samples}, and not {timeline.samples}")
        for track, content in (
            ((timeline.lead, timeline.rate, timeline.picture), facts.picture_digest),
            (timeline.sound, facts.sound_digest),
        ):
            if tracks.setdefault(track, content) != content:
                raise Reject("tracks_differ", "one track was encoded in two ways")


def _comparisons(timeline: Timeline, facts: ClipFacts) -> Iterator[tuple[str, str, object, object]]:
    if not timeline.picture:
        yield "wrong_format", "channels", facts.codecs, ("flac",)
        yield "wrong_format", "sample rate", facts.sample_rate, timeline.rate
        yield (
            "wrong_length",
            "samples",
            facts.samples,
            timeline.samples * timeline.rate / SAMPLE_RATE,
        )
        yield "stray_metadata", "tags", facts.tags, ()
        return
    yield "wrong_format", "streams", facts.codecs, ("h264", "aac")
    yield "wrong_format", "rotation", facts.rotation, 0
    yield "wrong_format", "sample rate", facts.sample_rate, SAMPLE_RATE
    yield "wrong_length", "frames", facts.frames, timeline.frames
    yield "hidden_frames", "picture packets", facts.packets, timeline.frames
    yield "wrong_clock", "frame rate", facts.rate, timeline.rate
    yield "wrong_clock", "frames off the grid", facts.off_grid_frames, 0
    yield "wrong_clock", "first sample", facts.first_sample, 0
    yield "stray_metadata", "tags", sorted(set(facts.tags) - _MUXER_TAGS), []
