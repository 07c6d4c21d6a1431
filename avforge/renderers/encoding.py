"""Encodes runs of frames, and keeps them for every clip of a build that has them."""

import heapq
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.codec.context import Flags
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType, VideoFrame

from avforge.core.errors import Reject
from avforge.core.files import replacing
from avforge.core.footage import MediaRef
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile, Profile
from avforge.renderers import h264
from avforge.renderers.canvas import Canvas
from avforge.renderers.cutting import Encoded, Run
from avforge.renderers.probe import Library, opened
from avforge.renderers.reading import Projector, Reel

# With no B-frames, a run can be cut after any packet. `stitchable` gives all runs the same sets.
_X264 = "bframes=0:scenecut=0:stitchable=1:cpu-independent=1"
# Short runs without B-frames need this much less to look as a whole clip does at the same CRF.
# From 48 fps on a run has more frames to its keyframe.
_CRF_ALLOWANCE, _CRF_ALLOWANCE_FAST = 1.5, 1.0


@dataclass(slots=True)
class Coded:
    sets: tuple[h264.Unit, ...]
    samples: list[tuple[bool, bytes]] = field(default_factory=list)
    """Whether each is a keyframe, and its data."""


@dataclass(frozen=True, slots=True)
class Runs:
    library: Library
    profile: Profile
    folder: Path
    """Many jobs may share it: whoever encodes a run gets the same packets."""

    def prepare(self, stretches: Iterable[Encoded]) -> None:
        """Encode what is missing, with one pass over each source."""
        passes: dict[tuple[MediaRef, Canvas], dict[Run, int]] = defaultdict(dict)
        for stretch in stretches:
            lengths = passes[stretch.run.source, stretch.run.canvas]
            lengths[stretch.run] = max(stretch.length, lengths.get(stretch.run, 0))
        for lengths in passes.values():
            # What damage leaves undone is tried alone by `coded`, and fails only its own clips.
            with suppress(Reject):
                missing = {run: n for run, n in lengths.items() if not self._kept(run, n)}
                for run, coded in self._encode(missing):
                    with replacing(self._path(run)) as partial:
                        partial.write_bytes(pickle.dumps(coded))

    def coded(self, stretch: Encoded) -> Coded:
        # Another job may have put a shorter part of the same run in its place.
        if not (coded := self._kept(stretch.run, stretch.length)):
            [(_, coded)] = self._encode({stretch.run: stretch.length})
        return Coded(coded.sets, coded.samples[: stretch.length])

    def _kept(self, run: Run, length: int) -> Coded | None:
        try:
            coded: Coded = pickle.loads(self._path(run).read_bytes())
        except (FileNotFoundError, EOFError, pickle.UnpicklingError):
            return None
        return coded if len(coded.samples) >= length else None

    def _path(self, run: Run) -> Path:
        return self.folder / f"{digest(run.source, run.canvas, [*run.frames], self.profile)}.run"

    def _encode(self, lengths: Mapping[Run, int]) -> Iterator[tuple[Run, Coded]]:
        if not (runs := list(lengths)):
            return
        canvas, file = runs[0].canvas, self.library[runs[0].source]
        waiting = sorted((run.frames[0], index, 0) for index, run in enumerate(runs))
        encoders: dict[Run, _Encoder] = {}
        with opened(file.path) as container:
            wanted = {number for run in runs for number in run.frames}
            projector = Projector(Reel(container, file, canvas.rate), canvas, wanted)
            while waiting:
                number, index, place = heapq.heappop(waiting)
                if (run := runs[index]) not in encoders:
                    # A job on a later part of the source may have got here first.
                    if kept := self._kept(run, lengths[run]):
                        yield run, kept
                        continue
                    encoders[run] = _Encoder(canvas, self.profile)
                if frame := projector.frame(number):
                    encoders[run].put(frame, place)
                # x264 looks ahead. What it has put out by now is the same however far it is fed.
                if len(encoders[run].coded.samples) < lengths[run]:
                    if frame and place + 1 < len(run.frames):
                        heapq.heappush(waiting, (run.frames[place + 1], index, place + 1))
                        continue
                    encoders[run].put(None, place)
                if len((coded := encoders.pop(run).coded).samples) < lengths[run]:
                    raise Reject("undecodable", f"{run.source.id} ends before its clip does")
                yield run, coded


class _Encoder:
    def __init__(self, canvas: Canvas, profile: Profile) -> None:
        allowance = _CRF_ALLOWANCE if canvas.rate < 48 else _CRF_ALLOWANCE_FAST
        rate, crf = canvas.rate, max(1, profile.crf - allowance)
        x264 = f"{_X264}:sps-id={canvas.set_id}"
        if isinstance(profile, InputProfile):
            rate, crf = profile.rate, profile.crf
            # It is decoded for every request. This nearly halves that, for a tenth more bytes.
            x264 += ":cabac=0"
        self._codec: VideoCodecContext = av.CodecContext.create("libx264", "w")
        codec, self._tick = self._codec, 1 / rate
        codec.width, codec.height, codec.pix_fmt = canvas.width, canvas.height, "yuv420p"
        codec.framerate, codec.time_base = rate, self._tick
        codec.thread_count = 1
        codec.flags |= Flags.global_header
        codec.options = {"preset": profile.preset, "crf": str(crf), "x264-params": x264}
        codec.open()
        self.coded = Coded(tuple(h264.units_after_start_codes(codec.extradata or b"")))

    def put(self, frame: VideoFrame | None, place: int) -> None:
        """None ends the run."""
        if frame:
            frame.pts, frame.time_base, frame.pict_type = place, self._tick, PictureType.NONE
        for packet in self._codec.encode(frame):
            data = h264.sample_of(h264.units_after_start_codes(bytes(packet)), self.coded.sets)
            self.coded.samples.append((packet.is_keyframe, data))
