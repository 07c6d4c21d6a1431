"""A timeline's picture track: spliced from copied and shared packets, or encoded whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from avforge.core.errors import Reject
from avforge.core.footage import Copying, MediaRef
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Timeline
from avforge.renderers import commands, h264
from avforge.renderers.canvas import Canvas
from avforge.renderers.cutting import Copied, Encoded, Stretch, plan_of
from avforge.renderers.encoding import Runs
from avforge.renderers.muxing import PictureTrack, Sample
from avforge.renderers.probe import Library, MediaFile, exact, opened
from avforge.renderers.process import run_ffmpeg
from avforge.renderers.reading import Reel


def picture_key(timeline: Timeline) -> str:
    return digest(timeline.lead, timeline.rate, timeline.picture)


@dataclass(frozen=True, slots=True)
class Pictures:
    library: Library
    profile: Profile
    folder: Path
    runs: Runs
    _plans: dict[str, Sequence[Stretch]] = field(default_factory=dict)

    def prepare(self, timelines: Iterable[Timeline]) -> None:
        """Encode all that the spliced tracks need, with one pass over each source."""
        stretches: list[Stretch] = []
        for timeline in timelines:
            with suppress(Reject):
                stretches += self.plan(timeline)
        self.runs.prepare(each for each in stretches if isinstance(each, Encoded))

    def plan(self, timeline: Timeline) -> Sequence[Stretch]:
        if (key := picture_key(timeline)) not in self._plans:
            self._plans[key] = plan_of(timeline, self.library, self.profile)
        return self._plans[key]

    def spliced(self, timeline: Timeline) -> PictureTrack:
        plan = self.plan(timeline)
        copied = [self.library[each.source] for each in plan if isinstance(each, Copied)]
        sets = [bytes.fromhex(unit) for file in copied[:1] for unit in _copying(file).sets]
        reorder = max((_copying(file).reorder for file in copied), default=0)
        if encoded := [each for each in plan if isinstance(each, Encoded)]:
            sets += self.runs.coded(encoded[0]).sets
        samples = self._splice(timeline, sets)
        return PictureTrack(self._canvas(timeline), self._rate(timeline), sets, reorder, samples)

    def whole(self, timeline: Timeline) -> PictureTrack:
        if not (track := self.folder / f"{picture_key(timeline)}.picture").exists():
            # A file with no index is decoded from its start.
            skipped = sum(
                piece.span(timeline.rate).start
                for piece in timeline.picture
                if not self.library[piece.source].footage.streams.indexed
            )
            arguments = commands.encode_picture(timeline, self.library, self.profile, track)
            about = ", ".join(sorted(source.id for source in timeline.sources))
            run_ffmpeg(arguments, about=about, media_s=timeline.duration + skipped)
        rate = self._rate(timeline)
        with opened(track) as container:
            if not container.streams.video:
                raise Reject("undecodable", f"no frame of {timeline.lead.id} could be decoded")
            video = container.streams.video[0]
            sets = h264.sets_of(video.codec_context.extradata or b"")
            reorder = video.codec_context.reorder_depth
        samples = _samples_in(track, rate, sets)
        return PictureTrack(self._canvas(timeline), rate, sets, reorder, samples)

    def _splice(self, timeline: Timeline, sets: Sequence[h264.Unit]) -> Iterator[Sample]:
        start = 0
        reels: dict[MediaRef, Reel] = {}
        with ExitStack() as stack:
            for stretch in self.plan(timeline):
                if isinstance(stretch, Encoded):
                    coded = self.runs.coded(stretch)
                    if not set(coded.sets) <= set(sets):
                        raise Reject("wrong_format", "two runs have different parameter sets")
                    samples: Iterable[Sample] = ((n, *each) for n, each in enumerate(coded.samples))
                else:
                    if stretch.source not in reels:
                        file = self.library[stretch.source]
                        container = stack.enter_context(opened(file.path))
                        reels[stretch.source] = Reel(container, file, file.footage.rate)
                    samples = reels[stretch.source].samples(stretch.keyframe, stretch.length)
                for place, key, data in samples:
                    yield start + place, key, data
                start += stretch.length

    def _canvas(self, timeline: Timeline) -> Canvas:
        return Canvas.of(timeline, self.library, self.profile)

    def _rate(self, timeline: Timeline) -> Fraction:
        return self.profile.rate if isinstance(self.profile, InputProfile) else timeline.rate


def _copying(file: MediaFile) -> Copying:
    copying = file.footage.streams.picture.copying
    assert copying, "only what can be copied is planned so"
    return copying


def _samples_in(track: Path, rate: Fraction, sets: tuple[h264.Unit, ...]) -> Iterator[Sample]:
    with opened(track) as container:
        video = container.streams.video[0]
        frames_per_tick = float(exact(video.time_base) * rate)
        for packet in container.demux(video):
            if packet.pts is not None:
                data = h264.sample_of(h264.units_of(bytes(packet)), sets)
                yield round(packet.pts * frames_per_tick), packet.is_keyframe, data
