"""The shape that every frame of a clip is given."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from avforge.core.footage import PictureStream
from avforge.core.profile import Profile
from avforge.core.timeline import Timeline
from avforge.renderers import h264
from avforge.renderers.probe import Library

Filter: TypeAlias = tuple[str, dict[str, object]]
"""One of ffmpeg's, with its options."""


@dataclass(frozen=True, slots=True)
class Canvas:
    width: int
    height: int
    rate: Fraction
    """At which the timeline counts frames."""
    colour: tuple[int, int, int]
    set_id: int = h264.OWN_SET_ID
    """Of the frames that are encoded. No frame that is copied has it."""

    @classmethod
    def of(cls, timeline: Timeline, library: Library, profile: Profile) -> "Canvas":
        lead = library[timeline.lead].footage.streams.picture
        sets = [bytes.fromhex(unit) for unit in lead.copying.sets] if lead.copying else []
        size = profile.size_for(lead.width, lead.height)
        return cls(*size, timeline.rate, lead.colour, h264.free_id(sets))

    def filling(self, picture: PictureStream) -> list[Filter]:
        """Scale and crop upright frames to cover it. Black bars would mark borrowed footage."""
        zoom = max(self.width / picture.width, self.height / picture.height)
        width = max(self.width, round(picture.width * zoom))
        height = max(self.height, round(picture.height * zoom))
        return [
            ("scale", {"w": width, "h": height, "out_range": "tv"}),
            ("format", {"pix_fmts": "yuv420p"}),
            ("crop", {"w": self.width, "h": self.height}),
            ("setsar", {"sar": 1}),
        ]
