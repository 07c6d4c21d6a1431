"""A loopback video host, and a video whose every frame and sample tells its time."""

import re
import subprocess
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

RATE = Fraction(30_000, 1001)
SECONDS = 8
_HZ = 8000
_BITS = 8
_TYPES = {"html": "text/html", "rss": "text/xml", "mpd": "application/dash+xml"}
_NOISE = np.random.default_rng(0).normal(0, 0.1, SECONDS * _HZ).astype("<f4")


def _ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


def make_video(file, *options):
    """Frames show their number as bars. One keyframe, so no cut can be made by copying."""
    bits = np.arange(round(SECONDS * RATE))[:, None] >> np.arange(_BITS) & 1
    frames = np.repeat(np.repeat(bits * 255, 8, axis=1)[:, None], 32, axis=1)
    frames.astype("u1").tofile(picture := file.with_suffix(".gray"))
    _NOISE.tofile(sound := file.with_suffix(".f32"))
    _ffmpeg(
        *("-f", "rawvideo", "-pix_fmt", "gray", "-s", "64x32", "-r", RATE, "-i", picture),
        *("-f", "f32le", "-ar", _HZ, "-i", sound),
        *("-pix_fmt", "yuv420p", "-g", 999, "-sc_threshold", 0, "-ar", 48_000, *options, file),
    )
    return file.read_bytes()


def frame_numbers(file):
    raw = _ffmpeg("-i", file, "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "gray", "-")
    bars = np.frombuffer(raw, "u1").reshape(-1, 32, 64)[:, 16, 4::8] > 127
    return (bars @ (1 << np.arange(_BITS))).tolist()


def sound_start(file):
    """The time in the hosted video at which the file's sound begins."""
    heard = np.frombuffer(_ffmpeg("-i", file, "-f", "f32le", "-ac", 1, "-ar", _HZ, "-"), "<f4")
    return np.correlate(_NOISE, heard[:2000]).argmax() / _HZ


class Host(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {}
        """By name: bytes, or an HTTP status."""
        self.stops_at = None
        """The byte at which every connection drops."""
        self.requests = []

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def handle_error(self, request, client_address):
        """Clients hang up once they have seen a file's first bytes."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        ranged = re.match(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(ranged[1]) if ranged else 0
        self.server.requests.append((name, start))
        content = self.server.files.get(name, 404)
        if isinstance(content, int):
            self.send_error(content)
            return
        self.send_response(206 if ranged else 200)
        self.send_header(
            "Content-Type", _TYPES.get(name.partition("?")[0].rpartition(".")[2], "video/mp4")
        )
        self.send_header("Content-Length", str(len(content) - start))
        if ranged:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start : self.server.stops_at])

    def log_message(self, *_):
        pass
