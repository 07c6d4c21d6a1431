"""Segmentation against pyannote.audio's stock pipeline, a fixed grid and people's labels.

    python -m benchmarks.segmentation {speed,accuracy,cuts,memory} [--media ../shared/media]

`speed` needs the environment of the live tests.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from avforge.renderers.recordings import Decoded
from avforge.renderers.segmentation import segment
from avforge.renderers.speech import FRAMES, load_detector
from avforge.tasks.segmenting import segment_file
from tests.tasks.recipes.long_audio import labelled
from tests.tasks.recipes.long_audio.labelled import RATE, frame_f1, joined

HOUR = 3600
STOCK_STEP = 59  # frames: 1 s


def speed(media, folder):
    """From the file to the result. Both have their libraries and weights loaded beforehand."""
    from tests.live.checkpoints import segmentation_checkpoint

    checkpoint = segmentation_checkpoint(folder / "segmentation.ckpt")
    import torch
    from pyannote.audio import Model
    from pyannote.audio.pipelines import VoiceActivityDetection

    pipeline = VoiceActivityDetection(segmentation=Model.from_pretrained(checkpoint))
    pipeline.instantiate({"min_duration_on": 0.0, "min_duration_off": 0.0})
    hour = joined(labelled.finely_labelled(media), HOUR)
    file, detector = hour.write(folder / "hour.wav"), load_detector(None)
    detector.detect(hour.wave[:RATE].astype("float32"))

    start = time.perf_counter()
    ours = segment_file(file, detector).speech
    ours_s = time.perf_counter() - start
    print(f"avforge took {ours_s:.1f} s", file=sys.stderr)
    start = time.perf_counter()
    wave = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
    stock = pipeline({"waveform": wave[None], "sample_rate": RATE}).get_timeline()
    stock_s = time.perf_counter() - start
    return {
        "avforge": {"seconds": ours_s, "frame_f1": frame_f1([(hour, ours)])},
        "stock": {"seconds": stock_s, "frame_f1": frame_f1([(hour, stock)])},
        "times_faster": stock_s / ours_s,
    }


def accuracy(media, folder):
    """Frame F1 of every labelled file, each on its own."""
    sets = {"ten_vad": labelled.finely_labelled(media), "rttm": labelled.coarsely_labelled(media)}
    scores = {}
    for name, step in ("10 s step", FRAMES), ("1 s step", STOCK_STEP):
        found = {
            title: [(clip, _segmented(clip, folder, step).speech) for clip in clips]
            for title, clips in sets.items()
        }
        found["all"] = [pair for pairs in found.values() for pair in pairs]
        scores[name] = {title: frame_f1(pairs) for title, pairs in found.items()}
    return scores


def cuts(media, folder):
    """On hours that are joined afresh, with seeds that no setting was chosen on."""
    fine, coarse = labelled.finely_labelled(media), labelled.coarsely_labelled(media)
    hours = {
        "ten_vad": joined(fine, HOUR, seed=101),
        "rttm with music between": joined(coarse, HOUR, between=labelled.music(media), seed=102),
    }
    counts = {}
    for name, hour in hours.items():
        clips = _segmented(hour, folder, FRAMES).clips
        ours, grid = [clip.start for clip in clips[1:]], range(35, HOUR, 35)
        counts[name] = {
            "tiles": [0, *(clip.end for clip in clips)] == [*(clip.start for clip in clips), HOUR],
            "shortest_s": min(clip.length for clip in clips),
            "longest_s": max(clip.length for clip in clips),
            "avforge": f"{hour.cuts_in_speech(ours)} of {len(ours)} cuts in speech",
            "35 s grid": f"{hour.cuts_in_speech(grid)} of {len(grid)} cuts in speech",
        }
    return counts


def memory(media, folder):
    """The peak of the whole command."""
    tenth, peaks = joined(labelled.finely_labelled(media), HOUR // 10).wave, {}
    for hours in 1, 10:
        with soundfile.SoundFile(folder / "long.wav", "w", RATE, 1) as file:
            for _ in range(10 * hours):
                file.write(tenth)
        command = [sys.executable, "-m", "avforge", "segment", folder / "long.wav"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
        if status:
            sys.exit("avforge segment failed")
        peaks[f"{hours} h"] = f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    return peaks


def _segmented(clip, folder, step):
    clip.wave.tofile(folder / "sound.pcm")
    sound = Decoded(folder / "sound.pcm", len(clip.wave))
    return segment(sound, load_detector(None), threads=2, step=step)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (speed, accuracy, cuts, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--media", type=Path, default=Path("../shared/media"))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print(json.dumps(measures[arguments.measure](arguments.media, Path(scratch)), indent=2))
