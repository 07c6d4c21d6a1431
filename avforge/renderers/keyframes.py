"""Where a source's keyframes lie, and whether its packets can be copied from them on."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from av.packet import Packet
from av.video.stream import VideoStream

from avforge.core.clock import Seconds
from avforge.core.errors import Reject
from avforge.core.footage import Copying
from avforge.renderers import h264

GRID_TOLERANCE = 0.1  # of a frame; Matroska rounds timestamps to milliseconds

# Some cameras make every frame a keyframe, and a build reads this list for every video.
_LEAST_GAP: Seconds = 0.25
# A file that was cut by copying lacks some of its last B-frames. H.264 holds back 16 at most.
_RAGGED_END = 16


@dataclass(slots=True)
class PacketLog:
    """Every packet of a picture stream, in the order that they are stored."""

    sets: tuple[h264.Unit, ...]
    joinable: bool
    times: list[Seconds] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    """The places of the keyframes that an edit list does not hide."""

    @classmethod
    def of(cls, video: VideoStream) -> "PacketLog":
        codec = video.codec_context
        sets = h264.sets_of(codec.extradata or b"") if codec and codec.name == "h264" else ()
        return cls(sets, h264.can_join(sets))

    def add(self, packet: Packet[Any], time: Seconds) -> None:
        if packet.is_keyframe:
            self.joinable = self.joinable and self._starts_afresh(packet)
            self.keys += [] if packet.is_discard else [len(self.times)]
        self.times.append(time)

    def keyframes(self, origin: Seconds, rate: Fraction) -> tuple[int, ...]:
        kept: list[int] = []
        for frame in sorted(round((self.times[place] - origin) * rate) for place in self.keys):
            if frame >= (kept[-1] + _LEAST_GAP * rate if kept else 0):
                kept.append(frame)
        return tuple(kept)

    def copying(self, origin: Seconds, rate: Fraction) -> Copying | None:
        """None unless there is one packet for each frame, and no group leans on the one before."""
        slots = (np.array(self.times) - origin) * float(rate)
        shown = slots.round().astype(int)
        if not self.joinable or np.abs(slots - shown).max() > GRID_TOLERANCE:
            return None
        shown -= (first := shown.min())
        stored, steps = np.arange(len(shown)), np.diff(np.sort(shown))
        even = steps.all() and (steps[:-_RAGGED_END] == 1).all()
        # After these packets, no frame is missing among those that have been stored.
        whole = np.maximum.accumulate(shown) == stored
        if not (even and whole[self.keys].all()):
            return None
        ends = stored[whole] + first + 1
        stops = np.zeros(max(0, ends.max(initial=0)) + 1, bool)
        stops[ends[ends > 0]] = True
        try:
            sets = tuple(unit.hex() for unit in h264.described(self.sets))
        except Reject:
            return None
        return Copying(sets, int((stored - shown).max()), np.packbits(stops).tobytes().hex())

    def _starts_afresh(self, packet: Packet[Any]) -> bool:
        try:
            data = h264.sample_of(h264.units_of(bytes(packet)), self.sets)
        except Reject:
            return False
        return h264.is_idr(data) and not packet.has_sidedata("new_extradata")
