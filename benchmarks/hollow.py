"""Stand-ins for all decoding and encoding, to fill a large workspace in minutes.

    python -m benchmarks.hollow FILM ARGUMENT...

runs the `avforge` command on them. Every clip is a copy of FILM.

Each video gets a fingerprint of its own, which later builds find in the cache. Links to one film
would otherwise share their labels and measurements, and few could lend filler.
"""

import hashlib
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from avforge.cli import main
from avforge.core.clock import SAMPLE_RATE
from avforge.core.hashing import digest, seeded
from avforge.core.measurements import ClipFacts, Series
from avforge.renderers import probe, render, signals, speech, traits
from avforge.tasks.pipeline import intake
from avforge.tasks.pipeline.effects import VideoEffects


def noise(span, step, width):
    rng = np.random.default_rng(seeded(span).getrandbits(32))
    return Series.of(span.start, step, rng.uniform(10, 50, (int(span.length / step) + 1, width)))


def clip(timeline, folder, film):
    """The same film for every clip, with a box at its end that gives it a checksum of its own."""
    content = film + (32).to_bytes(4) + b"free" + digest(timeline).encode()
    (file := folder / digest(timeline)).write_bytes(content)
    facts = ClipFacts(
        sha256=hashlib.sha256(content).hexdigest(),
        size=len(content),
        codecs=("h264", "aac"),
        width=32,
        height=32,
        rotation=0,
        rate=timeline.rate,
        packets=timeline.frames,
        frames=timeline.frames,
        off_grid_frames=0,
        sample_rate=SAMPLE_RATE,
        first_sample=0,
        samples=timeline.samples,
        tags=(),
        picture_digest=digest(timeline.picture),
        sound_digest=digest(timeline.sound),
    )
    return render.Rendered(file, facts)


@contextmanager
def hollow_media(film):
    def render_all(timelines, library, profile, folder, **_):
        return {timeline: clip(timeline, folder, film) for timeline in timelines}

    def traits_of(paths):
        return ({part: [0.0] for part in ("file", "sound", "picture")} for _ in paths)

    probed = {}

    def probe_once(path):
        if (inode := path.stat().st_ino) not in probed:
            probed[inode] = probe.probe(path)
        return probed[inode]

    with (
        patch.object(intake, "sha256_of", lambda path: digest(path.parts[-2:]).ljust(32, "0")),
        patch.dict(intake._PROBES, video=(probe_once, probe.VERSION)),
        patch.object(VideoEffects, "_wave", lambda self, span: span),
        patch.object(signals, "spectrum", lambda span, start: noise(span, 0.1, 17)),
        patch.object(signals, "motion", lambda file, span: noise(span, 0.2, 1)),
        patch.object(signals, "attacks", lambda span, start: ()),
        patch.object(speech.SpeechDetector, "detect", lambda self, span, start: ()),
        patch.object(render, "prepare_loan", lambda *loan, shared: None),
        patch.object(render, "render_and_read", render_all),
        patch.object(traits, "traits_of", traits_of),
    ):
        yield


if __name__ == "__main__":
    with hollow_media(Path(sys.argv.pop(1)).read_bytes()):
        main()
