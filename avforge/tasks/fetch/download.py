"""One whole video or one list through yt-dlp, and what its failures mean."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any

from avforge.core.clock import Seconds
from avforge.core.errors import BuildError, InputError

_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())

_SOCKET_LIMIT_S = 30
# yt-dlp waits for its ffmpeg without end. That only copies packets, which takes minutes at most.
_TIME_LIMIT = "-timelimit", "3600"
_RETRIES = 2
_SMALL_HEIGHT = 360  # where a host has no sound apart from its pictures
_WEB = "http://", "https://"
_FULL = re.compile("No space left on device|Disk quota exceeded")
# YouTube words a rate limit as "Video unavailable. This content isn't available".
_THROTTLED = re.compile(
    "HTTP Error 429|rate-limited|try again later|not a bot|captcha|This content isn.t available",
    re.IGNORECASE,
)
_GONE = re.compile(
    r"Private video|video is private|has been removed|no longer available|has been terminated"
    r"|on copyright grounds|Video unavailable\.?$|This video is unavailable\.?$"
    r"|Unable to download webpage: HTTP Error (404|410)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Listed:
    url: str
    title: str
    duration: Seconds | None


class DownloadFailed(Exception):
    """It may work next time."""


class Throttled(DownloadFailed):
    """The host wants no more requests for now."""


class Gone(DownloadFailed):
    """The host says that the video is no longer there."""


def require_yt_dlp() -> None:
    if find_spec("yt_dlp") is None:
        raise InputError('fetch needs yt-dlp. In a clone of avforge, run: pip install ".[fetch]"')


def download(
    url: str, folder: Path, *, height: int | None, cookies: Path | None, stop: Event
) -> Path:
    """Continues whatever an earlier call left in the folder. With no height, sound is enough."""
    from yt_dlp.utils import DownloadCancelled

    def heed(_: object) -> None:
        if stop.is_set():
            raise DownloadCancelled

    options: dict[str, Any] = {
        "paths": {"home": str(folder)},
        # With the format in the name, bytes of one are never continued with another.
        "outtmpl": "video.%(format_id)s.%(ext)s",
        "format": "bv*+ba/b" if height else "ba/b",
        "format_sort": [f"res:{height or _SMALL_HEIGHT}", "vcodec:h264", "acodec:aac"],
        "merge_output_format": "mp4/mkv",
        # Otherwise the merge moves each stream's start to zero, and the sound out of step.
        "postprocessor_args": {"merger": ["-copyts", *_TIME_LIMIT], "default": [*_TIME_LIMIT]},
        "noplaylist": True,
        "playlist_items": "1:2",
        # A skipped fragment would shift every later time.
        "skip_unavailable_fragments": False,
        "progress_hooks": [heed],
    }
    with _client(options, folder.parent, cookies) as client:
        found = client.extract_info(url, download=False)
        if found.get("_type", "video") != "video" or found.get("is_live"):
            raise DownloadFailed("the URL is a list of videos or a live stream")
        done = client.process_ie_result(found, download=True)
    return Path(done["requested_downloads"][0]["filepath"])


def listing(address: str, most: int, downloads: Path, cookies: Path | None) -> list[Listed]:
    """The first entries of a search or a feed, as far as the list itself describes them."""
    from yt_dlp.utils import unsmuggle_url

    with _client({"playlist_items": f"1:{most}"}, downloads, cookies) as client:
        found = client.extract_info(address, download=False)
    if found.get("_type") != "playlist":
        raise DownloadFailed("the address gives no list")
    return [
        Listed(unsmuggle_url(url)[0], entry.get("title") or "", entry.get("duration"))
        for entry in found["entries"]
        if (url := entry.get("webpage_url") or entry.get("url") or "").startswith(_WEB)
        and entry.get("live_status") not in ("is_live", "is_upcoming")
    ]


@contextmanager
def _client(options: dict[str, Any], downloads: Path, cookies: Path | None) -> Iterator[Any]:
    from yt_dlp import YoutubeDL
    from yt_dlp.utils import YoutubeDLError

    usual = {
        "extract_flat": "in_playlist",
        "retries": _RETRIES,
        "fragment_retries": _RETRIES,
        "socket_timeout": _SOCKET_LIMIT_S,
        "cookiefile": str(cookies) if cookies else None,
        "cachedir": str(downloads / "yt-dlp"),
        "logger": _LOG,
        "noprogress": True,
        "color": "never",
    }
    try:
        with YoutubeDL(usual | options) as client:
            yield client
    except (YoutubeDLError, ValueError) as error:
        raise failure_of(str(error)) from None


def failure_of(message: str) -> Exception:
    """Only a message that is known to be final means dead."""
    message = " ".join(message.removeprefix("ERROR:").partition(" (caused by ")[0].split())
    if _FULL.search(message):
        return BuildError(f"the disk is full: {message}")
    if _THROTTLED.search(message):
        return Throttled(message)
    return Gone(message) if _GONE.search(message) else DownloadFailed(message)
