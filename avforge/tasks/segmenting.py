"""One file's speech and clips, outside any build."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge.core.errors import InputError, Reject
from avforge.core.files import replacing
from avforge.core.footage import Footage, MediaRef
from avforge.core.measurements import Segmentation
from avforge.renderers.probe import MediaFile
from avforge.renderers.recordings import Decoded, probe_recording
from avforge.renderers.segmentation import segment
from avforge.renderers.speech import SpeechDetector
from avforge.tasks.scheduling import Progress, unwatched, usable_cores

# Each takes 120 MB, and the whole stays under 500 MB.
_MOST_THREADS = 3


def segment_file(
    path: Path, detector: SpeechDetector, progress: Progress = unwatched
) -> Segmentation:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        progress("segment", 0, 1)
        file = MediaFile(path, Footage(MediaRef(path.name, ""), probe_recording(path)))
        with TemporaryDirectory() as folder:
            sound = Decoded.of(file, Path(folder, "sound.pcm"))
            return segment(sound, detector, threads=min(usable_cores(), _MOST_THREADS))
    except Reject as reject:
        raise InputError(f"{path}: {reject.reason}: {reject.detail}") from None


def write_segments(found: Segmentation, out: Path) -> None:
    with replacing(out) as partial:
        partial.write_text(f"{json.dumps(as_document(found))}\n", encoding="utf-8")


def as_document(found: Segmentation) -> dict[str, object]:
    return {
        "duration": found.duration,
        "speech": [[span.start, span.end] for span in found.speech],
        "segments": [[span.start, span.end] for span in found.clips],
    }
