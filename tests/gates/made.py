"""Made-up items of every category that no blind guess solves, and releases of them."""

import json
import random

from avforge.categories import CATEGORIES
from avforge.core.grouping import Grouping
from avforge.core.hashing import digest, sha256_of
from avforge.core.release import SOURCES, Release, items_path
from avforge.tasks.parquet import write_rows
from avforge.tasks.release.about import write_about
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.release.tables import SOURCE_COLUMNS, item_columns
from avforge.tasks.scheduling import Threads

RATE = 10
SPLITS = "train", "validation", "test", "test"


class Made:
    """One item. Its scene is not its longest shot, unless `shots` says so."""

    def __init__(self, category, number, seed=0):
        self.category, self.number = category, number
        self.rng = rng = random.Random(f"{category} {number} {seed}")
        self.video = f"v{number // 2}"
        self.split = SPLITS[number // 2 % len(SPLITS)]
        self.question, self.columns, self.lender = self.words(4), {}, f"filler-{self.split}"
        lengths = [rng.randint(2, 40) for _ in range(rng.randint(4, 7))]
        lengths[own := rng.randint(2, len(lengths) - 2)] = rng.randint(25, 35)
        self.shots(lengths, own)

    def shots(self, lengths, own):
        self.lengths, self.own, self.duration = lengths, own, float(sum(lengths))
        self.scene = sum(lengths[:own]), sum(lengths[: own + 1])
        self.answer = getattr(self, self.category)()

    def words(self, count=2):
        return " ".join(f"w{self.rng.randrange(500)}" for _ in range(count))

    def somewhere(self):
        start = self.rng.uniform(self.scene[0], self.scene[1] - 3)
        return {"start": start, "end": start + self.rng.uniform(1, 3)}

    def onset(self):
        return self.somewhere()["start"]

    def span(self):
        return [self.somewhere()]

    def sync(self):
        return self.rng.choice(("yes", "no"))

    def next_step(self):
        self.observe([self.words() for _ in range(3)])
        return {"action": self.words()}

    def observe(self, steps):
        self.columns["observed"] = json.dumps([{"label": step} for step in steps])

    def cross_modal(self):
        return self.somewhere() | {"description": self.words()}

    def chain(self):
        steps = (self.somewhere() | {"label": self.words()} for _ in range(3))
        return sorted(steps, key=lambda step: step["start"])

    def conditioned(self):
        spans = {part: self.somewhere() for part in ("anchor", "target")}
        times = {f"{part}_{k}": v for part, span in spans.items() for k, v in span.items()}
        return times | {"answer": self.words()}

    def long_audio(self):
        starts = self.rng.sample(range(100, 3000, 20), 4)
        self.columns = {"options": [f"[{a}, {a + 9}]" for a in starts], "task": "temporal"}
        return self.rng.choice("ABCD")

    @property
    def row(self):
        def source(name):
            return {"id": f"mine/{name}", "fingerprint": digest(name)}

        pieces = [
            {
                "source": source(self.video if place == self.own else self.lender),
                "start": 0,
                "length": length * RATE,
            }
            for place, length in enumerate(self.lengths)
        ]
        timeline = {"lead": source(self.video), "rate": RATE, "picture": pieces, "sound": []}
        name = digest(self.category, self.number)
        return {
            **dict.fromkeys(("id", "bundle_id"), name),
            **dict.fromkeys(("group_id", "video_id", "origin_id"), self.video),
            **{"category": self.category, "split": self.split, "dataset": "mine"},
            **{"question": self.question, "answer": json.dumps(self.answer)},
            **{"duration": self.duration, "timeline": json.dumps(timeline), "trail": ["a", "b"]},
            **{"media": f"media/{name}.mp4", "answer_origin": "upstream", "license": "MIT"},
            **self.columns,
        }


def made(category, count=160, seed=0, plant=None):
    items = [Made(category, number, seed) for number in range(count)]
    for item in items if plant else ():
        plant(item)
    return items


def write_release(folder, items, papers=False, **fields):
    """Clips that are not in the folder count as left out of a media-free release."""
    tables, counts, rows = {}, {}, [item.row for item in items]
    for row in rows:
        tables.setdefault((row["category"], row["split"]), []).append(row)
    for (name, split), table in tables.items():
        write_rows(folder / items_path(name, split), item_columns(CATEGORIES.get(name)), table)
        counts.setdefault(name, {})[split] = len(table)
    videos = sorted({name for item in items for name in (item.video, item.lender)})
    sources = (
        {"id": f"mine/{v}", "group_id": v, "dataset": "mine", "license": "MIT"} for v in videos
    )
    write_rows(folder / SOURCES, SOURCE_COLUMNS, sources)
    files = {f.relative_to(folder).as_posix(): sha256_of(f) for f in folder.rglob("*.*")}
    release = Release(
        **{"name": "made-up", "version": "v0001", "created": "2027-01-01T00:00:00+00:00"},
        **{"identity": "", "manifest": {}, "tools": {}, "methods": {}, "funnel": ()},
        **{"grouping": Grouping(), **fields},
        counts=counts,
        files=files,
        unrendered={row["media"]: row["id"] for row in rows if row["media"] not in files},
    )
    if papers:
        release = write_about(Shelf(folder, release), Threads(), enforce=False)
    release.write(folder / "release.json")
    return folder
