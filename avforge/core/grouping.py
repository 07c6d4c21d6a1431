"""Which videos count as one, and so must share a split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from avforge.core.clock import Seconds
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.schema import Settings


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a release records of each video that its clips draw on."""

    id: str
    dataset: str
    video_id: str
    origin_id: str
    fingerprint: str
    group_id: str
    license: str
    file: str = ""
    """Its name, without folders or extension."""
    duration: Seconds = 0.0

    @classmethod
    def of(cls, video: Video) -> "Provenance":
        source, ref = video.source, video.footage.ref
        names = source.dataset, source.video_id, source.origin_id
        file, length = source.media.stem if source.media else "", round(video.footage.span.end, 3)
        return cls(ref.id, *names, ref.fingerprint, video.group, source.license, file, length)


class Grouping(Settings):
    by_origin: bool = True
    by_media: bool = True
    borrow_within_split: bool = True
    """Filler and donors come only from the item's own split."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {"by_origin": False, "by_media": False, "borrow_within_split": False}
    }

    def names(self, video: Provenance) -> list[str]:
        """Videos that share any name are one group."""
        names = [f"origin:{video.origin_id}"] if self.by_origin else []
        names.append(f"video:{video.id}")
        if self.by_media and video.fingerprint:
            names.append(f"media:{video.fingerprint}")
        return names

    def grouped(self, videos: Sequence[Video]) -> tuple[list[Video], dict[str, set[str]]]:
        """The videos with their groups set, and all the names of each group."""
        parents: dict[str, str] = {}

        def root(name: str) -> str:
            while (parent := parents.setdefault(name, name)) != name:
                parents[name] = parents[parent]
                name = parent
            return name

        named = [self.names(Provenance.of(video)) for video in videos]
        for first, *others in named:
            for name in others:
                parents[root(name)] = root(first)
        # The id rests on origins alone, so that it outlasts a re-encoded file.
        eldest: dict[str, str] = {}
        for first, *_ in named:
            eldest[root(first)] = min(first, eldest.get(root(first), first))
        ids = {top: digest("group", name) for top, name in eldest.items()}

        members: dict[str, set[str]] = {group: set() for group in ids.values()}
        placed = []
        for video, names in zip(videos, named, strict=True):
            placed.append(Video(video.source, video.footage, ids[root(names[0])]))
            members[placed[-1].group].update(names)
        return placed, members
