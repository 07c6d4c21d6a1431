"""Runs ffmpeg under a time limit, and tells bad media from a bad machine."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache

from avforge.core.clock import Seconds
from avforge.core.errors import BuildError, Outage, Reject

# Generous enough for 4K HEVC on one busy core. The limit is for hangs, not for slow work.
BASE_LIMIT_S = 120.0
LIMIT_PER_MEDIA_S = 30.0
# poll() counts milliseconds in 31 bits.
_LONGEST_WAIT_S = 2_000_000.0

_FULL = re.compile("No space left on device|Disk quota exceeded")
_OUTAGE = re.compile(
    "Input/output error|Stale file handle|No such file|Permission denied|Cannot allocate memory"
    "|Resource temporarily unavailable|Too many open files|Transport endpoint"
)
_BAD_MEDIA = re.compile(
    "Invalid data found|corrupt|error while decoding|Decod(e|ing) error|Error submitting packet"
    "|decode_slice_header error|no frame!|Invalid NAL unit",
    re.IGNORECASE,
)
_EXIT_ON_SIGNAL = 255
_EXIT_ON_ERROR_RATE = 69


def run_ffmpeg(arguments: Sequence[str], *, about: str, media_s: Seconds) -> bytes:
    """Return standard output. `about` names the videos, and `media_s` is how much is decoded."""
    limit = min(BASE_LIMIT_S + LIMIT_PER_MEDIA_S * media_s, _LONGEST_WAIT_S)
    command = [_program(), "-nostdin", "-hide_banner", "-loglevel", "error", "-y", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        raise Outage(f"ffmpeg passed its limit of {limit:.0f} s on {about}") from None

    log = done.stderr.decode(errors="replace").strip()[-2000:]
    # ffmpeg 5 can fail to finish a file and still exit with 0.
    if full := _FULL.search(log):
        raise BuildError(f"the disk is full: ffmpeg says '{full[0]}' on {about}")
    if done.returncode < 0 or done.returncode == _EXIT_ON_SIGNAL:
        raise Outage(f"ffmpeg was stopped by a signal on {about}")
    if _OUTAGE.search(log):
        raise Outage(f"ffmpeg could not work on {about}: {log}")
    if done.returncode == 0:
        return done.stdout
    if done.returncode == _EXIT_ON_ERROR_RATE or _BAD_MEDIA.search(log):
        raise Reject("undecodable", f"ffmpeg met damaged data in {about}")
    if "Rematrix is needed" in log:
        raise Reject("undecodable", f"ffmpeg knows no way to mix down the channels of {about}")
    raise BuildError(f"ffmpeg failed on {about}: {log}")


@cache
def ffmpeg_version() -> str:
    banner = run_ffmpeg(["-version"], about="its version", media_s=0)
    return banner.decode().split()[2]


def _program() -> str:
    program = shutil.which("ffmpeg")
    if program is None:
        raise BuildError(
            "ffmpeg is not on PATH. Install it with `apt-get install ffmpeg`, "
            "`conda install -c conda-forge ffmpeg` or `brew install ffmpeg`."
        )
    return program
