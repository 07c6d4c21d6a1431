"""Source videos that the user names, to have them left out."""

from collections.abc import Collection, Iterable
from typing import Protocol

from avforge.core.errors import InputError


class _Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def video_id(self) -> str: ...
    @property
    def origin_id(self) -> str: ...


def names_of(video: _Named) -> set[str]:
    return {video.id, video.video_id, video.origin_id}


def named_videos(names: Collection[str], videos: Iterable[_Named], where: str) -> set[str]:
    """The ids of those that a name fits: as `source/video`, as a video's id or as its origin's.

    A name that fits none is an error, since a slip would leave the video in.
    """
    wanted, unused, found = set(names), set(names), set()
    for video in videos if names else ():
        if fitting := wanted & names_of(video):
            found.add(video.id)
            unused -= fitting
    if unused:
        raise InputError(f"{where}: no source video has the id {min(unused)!r}")
    return found
