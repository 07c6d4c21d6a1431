"""A user's folder of videos, annotations and a manifest, and ways to build and read it."""

import csv
import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq

from avforge.tasks.pipeline.building import build
from avforge.tasks.project import load_project
from avforge.tasks.scheduling import Threads

AVFORGE = (sys.executable, "-P", "-m", "avforge")
MINE = {"dataset": "table", "name": "mine", "annotations": "events.csv", "media": "videos"}


@dataclass
class Bench:
    folder: Path
    films: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)

    def add(self, film, *labels, name=None, **columns):
        """Writes the film, with a row for each of its events."""
        name = name or f"v{film.number}"
        self.films[name] = film
        film.write(self.folder / "videos" / f"{name}.mp4")
        for (start, end), label in zip(film.events, labels, strict=False):
            self.row(name, start, end, label, **columns)

    def row(self, video, start, end, label, **columns):
        self.rows.append({"video": video, "start": start, "end": end, "label": label, **columns})

    def manifest(self, **settings):
        """Writes the table and the manifest. Settings add to those given before."""
        self.settings |= settings
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "events.csv").open("w", newline="", encoding="utf-8") as file:
            names = "video", "start", "end", "label", "kind", "modality", "origin_id"
            table = csv.DictWriter(file, names)
            table.writeheader()
            table.writerows(self.rows)
        document = {"name": "bench", "splits": {}, "sources": [MINE], **self.settings}
        (self.folder / "bench.yaml").write_text(json.dumps(document))
        return self.folder / "bench.yaml"

    def build(self, *, only=None, accept_lost=False, **settings):
        """Without Prefect, which takes seconds to start."""
        project = load_project(self.manifest(**settings))
        with project.workspace.claimed():
            return build(project, Threads(), only=only, accept_lost=accept_lost)

    @property
    def work(self):
        return self.folder / "work"

    @property
    def latest(self):
        return self.work / "releases" / "latest"

    def film(self, number):
        return next(film for film in self.films.values() if film.number == number)


def items_of(release, category="*"):
    """Rows by id, with answers parsed and `clip` the path of the media."""
    files = sorted(release.glob(f"data/{category}/*.parquet"))
    rows = [row for file in files for row in pq.read_table(file).to_pylist()]
    return [
        row | {"answer": json.loads(row["answer"]), "clip": release / row["media"]}
        for row in sorted(rows, key=lambda row: row["id"])
    ]


def rejections_of(release):
    return pq.read_table(release / "rejected.parquet").to_pylist()


def avforge(*arguments, **options):
    command = [*AVFORGE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
