"""The workloads of the rendering benchmark: real annotations over real footage.

The datasets' own videos cannot be shipped, so each sampled video is stood in for by shots of other
real videos, joined to its annotated length.
"""

import csv
import json
import random
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from pathlib import Path

FOOTAGE = (
    "-1pRmoJIGQc_10000_20000.mp4",
    "-Qowmc0P9ic_34000_44000.mp4",
    "3qesirWAGt4_20000_30000.mp4",
    "6zlMP_kQ_-w_30000_40000.mp4",
    "KlsG1EnBEjc_000361.mp4",
    "7tMPoaU2oL4_0_10000.mp4",
)
SHOT_SECONDS = (1, 8, 2, 7, 3, 6, 4, 5)
# AVTrace's Table 2, less cross_modal, which needs a model.
TABLE_2 = {
    "onset": 6129,
    "span": 3720,
    "sync": 6638,
    "next_step": 9992,
    "chain": 3614,
    "conditioned": 7578,
}
ITEMS = 24
VIDEOS = {"ave": 12, "unav100": 10, "coin": 18}
EPIC_SECONDS = 100


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    rate: Fraction


NTSC = Fraction(30_000, 1001)
WEB = (
    Format(1280, 720, Fraction(30)),
    Format(640, 360, Fraction(30)),
    Format(1280, 720, NTSC),
    Format(854, 480, Fraction(25)),
    Format(1280, 720, Fraction(30)),
    Format(1920, 1080, Fraction(30)),
)
GOPRO = Format(1920, 1080, 2 * NTSC)


def ffmpeg(*arguments: object) -> str:
    command = ["ffmpeg", "-nostdin", "-hide_banner", "-y", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stderr


@dataclass(frozen=True)
class Studio:
    data: Path
    """Holds `upstream/`, the annotation files, and `media/video/`, the footage."""
    folder: Path

    def film(self, path: Path, seconds: float, shape: Format, rng: random.Random) -> None:
        """Shots in a random order. Each is one group of pictures, so joining them copies."""
        if path.exists():
            return
        shots: list[int] = []
        while sum(SHOT_SECONDS[shot] for shot in shots) < seconds + 1:
            shots += rng.sample(range(len(SHOT_SECONDS)), len(SHOT_SECONDS))
        pictures, sounds = self.folder / "pictures.txt", self.folder / "sounds.txt"
        files = [self._shot(shot, shape).relative_to(self.folder) for shot in shots]
        pictures.write_text("".join(f"file {file}\n" for file in files))
        sounds.write_text("".join(f"file {file.with_suffix('.wav')}\n" for file in files))
        path.parent.mkdir(parents=True, exist_ok=True)
        ffmpeg(
            *("-f", "concat", "-i", pictures, "-f", "concat", "-i", sounds, "-t", seconds),
            *("-c:v", "copy", "-aac_coder", "fast", partial := self.folder / "film.mp4"),
        )
        partial.rename(path)

    def _shot(self, number: int, shape: Format) -> Path:
        path = self.folder / "shots" / f"{shape.height}p{float(shape.rate):.0f}"
        path = path.with_name(f"{path.name}_{shape.rate.denominator}_{number}.mp4")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            frames = round(SHOT_SECONDS[number] * shape.rate)
            size = f"{shape.width}:{shape.height}"
            # Footage of a lower rate is sped up. Repeated frames would be too easy to encode.
            look = f"setpts=N/({shape.rate})/TB,scale={size}:force_original_aspect_ratio=increase"
            ffmpeg(
                *("-stream_loop", 1, "-i", self.data / "media/video" / FOOTAGE[number % 6]),
                *("-vn", "-t", float(frames / shape.rate), "-ar", 44_100, "-ac", 2),
                path.with_suffix(".wav"),
                *("-an", "-vf", f"{look},crop={size},setsar=1", "-r", shape.rate),
                *("-colorspace", 1, "-color_primaries", 1, "-color_trc", 1, "-color_range", 1),
                *("-frames:v", frames, "-preset", "veryfast", "-crf", 21),
                *("-x264-params", "keyint=infinite:scenecut=0"),
                partial := self.folder / "shot.mp4",
            )
            partial.rename(path)
        return path


def web(studio: Studio, seed: int) -> Path:
    """AVE, UnAV-100 and COIN at 360p to 1080p, none of which has to be scaled."""
    folder, upstream = studio.folder / f"web-{seed}", studio.data / "upstream"
    rng = random.Random(seed)

    def sample(dataset: str, lengths: dict[str, float], media: str) -> Sequence[str]:
        chosen = rng.sample(sorted(lengths), VIDEOS[dataset])
        for name, shape in zip(chosen, cycle(WEB)):
            path = folder / dataset / media / f"{name}.mp4"
            studio.film(path, lengths[name], shape, random.Random(name))
        return chosen

    rows = (upstream / "ave/data/Annotations.txt").read_text().splitlines()
    chosen = sample("ave", {row.split("&")[1]: 10.0 for row in rows}, "AVE")
    kept = (f"{row}\n" for row in rows if row.split("&")[1] in chosen)
    (folder / "ave/Annotations.txt").write_text("".join(kept))
    for dataset, file, media in (
        ("unav100", "annotations/unav100_annotations.json", "raw_videos"),
        ("coin", "COIN.json", "videos"),
    ):
        records = json.loads((upstream / dataset / file).read_text())["database"]
        chosen = sample(dataset, {name: each["duration"] for name, each in records.items()}, media)
        document = {"database": {name: records[name] for name in chosen}}
        (folder / dataset / Path(file).name).write_text(json.dumps(document))

    caps = {name: round(ITEMS * count / sum(TABLE_2.values())) for name, count in TABLE_2.items()}
    return _manifest(
        folder,
        sources=[{"dataset": name, "root": name} for name in VIDEOS],
        categories=list(TABLE_2),
        caps={"per_category": caps},
        render={"max_height": 1080},
    )


def epic(studio: Studio, seed: int) -> Path:
    """Whole short EPIC-KITCHENS recordings at 1080p and 59.94, released at 720p."""
    folder, upstream = studio.folder / f"epic-{seed}", studio.data / "upstream/epic_kitchens_100"
    actions = list(_rows(upstream / "EPIC_100_validation.csv"))
    annotated = {row["video_id"] for row in actions}
    lengths = {
        row["video_id"]: float(row["duration"])
        for row in _rows(upstream / "EPIC_100_video_info.csv")
        if row["video_id"] in annotated and float(row["duration"]) <= EPIC_SECONDS
    }
    chosen: list[str] = []
    for name in random.Random(seed).sample(sorted(lengths), len(lengths)):
        if sum(lengths[each] for each in chosen) < EPIC_SECONDS:
            chosen.append(name)
            studio.film(folder / f"videos/{name}.MP4", lengths[name], GOPRO, random.Random(name))
    with (folder / "EPIC_100_validation.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(actions[0]))
        table.writeheader()
        table.writerows(row for row in actions if row["video_id"] in chosen)
    return _manifest(
        folder,
        sources=[{"dataset": "epic_kitchens_100", "root": ".", "media": "videos"}],
        categories=["next_step", "chain"],
        render={"max_height": 720},
    )


def _rows(file: Path) -> Iterator[dict[str, str]]:
    with file.open(newline="") as lines:
        yield from csv.DictReader(lines)


def _manifest(folder: Path, **settings: object) -> Path:
    (path := folder / "bench.yaml").write_text(json.dumps({"name": "b", "splits": {}, **settings}))
    return path


WORKLOADS = {"web": web, "epic": epic}
