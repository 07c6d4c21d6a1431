"""Releases of made-up items with no media, which is all that scoring needs."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

from avforge.core.grouping import Grouping
from avforge.core.hashing import digest, sha256_of
from avforge.core.release import Release, items_path

VERBS = "cut", "wash", "pour", "open", "stir", "lift", "fold"
NOUNS = "onion", "cup", "red door", "water", "the paper", "lid", "pan"


def write_release(folder, rows, name="made-up", files=()):
    """A row needs `category` and `answer`. `files` are in the folder already."""
    tables, counts = {}, {}
    for number, row in enumerate(rows):
        row = {"id": f"i{number}", "group_id": f"g{number}", "split": "test"} | row
        row = {"dataset": "mine", "question": "What?", "duration": 30.0} | row
        row["answer"] = json.dumps(row["answer"], ensure_ascii=False)
        tables.setdefault((row["category"], row["split"]), []).append(row)
    for (category, split), table in tables.items():
        (path := folder / items_path(category, split)).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(table), path)
        counts.setdefault(category, {})[split] = len(table)
    paths = [*(items_path(*key) for key in tables), *files]
    Release(
        name=name,
        version="v0001",
        created="2027-01-01T00:00:00+00:00",
        identity=digest(rows),
        manifest={},
        tools={},
        grouping=Grouping(),
        methods={},
        counts=counts,
        funnel=(),
        files={path: sha256_of(folder / path) for path in paths},
    ).write(folder / "release.json")
    return [row for table in tables.values() for row in table]


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return file


def made_up(each, seed=0):
    """Items of AVTrace's seven categories, and responses that are partly right."""
    draw = random.Random(seed)

    def phrase():
        return f"{draw.choice(VERBS)} {draw.choice(NOUNS)}"

    def spans(count):
        edges = sorted(round(draw.uniform(0, 60), 2) for _ in range(2 * count))
        return [{"start": a, "end": b} for a, b in zip(edges[::2], edges[1::2], strict=True)]

    def grounded():
        parts = zip(("anchor", "target"), spans(2), strict=True)
        return {f"{part}_{k}": v for part, span in parts for k, v in span.items()}

    def blurred(value):
        if isinstance(value, dict):
            return {key: blurred(each) for key, each in value.items()}
        if isinstance(value, list):
            return [blurred(each) for each in value]
        if isinstance(value, float):
            return round(value + draw.gauss(0, 1), 1)
        other = draw.choice(("yes", "no")) if value in ("yes", "no") else phrase()
        return draw.choice((value, other))

    makers = {
        "onset": lambda: (round(draw.uniform(1, 30), 2), {}),
        "span": lambda: (spans(draw.randint(1, 4)), {}),
        "sync": lambda: (
            label := draw.choice(("yes", "no")),
            {
                "mechanism": draw.choice(("global_shift", "local_shift", "cross_splice")),
                "audio_delay_s": draw.uniform(0.5, 5) if label == "no" else 0.0,
            },
        ),
        "next_step": lambda: ({"action": phrase()}, {}),
        "cross_modal": lambda: (
            spans(1)[0] | {"description": f"{phrase()} and {phrase()}"},
            {"direction": draw.choice(("audio_to_visual", "visual_to_audio"))},
        ),
        "chain": lambda: ([s | {"label": phrase()} for s in spans(draw.randint(2, 9))], {}),
        "conditioned": lambda: (grounded() | {"answer": phrase()}, {"relation": "after"}),
    }
    rows, responses = [], []
    for category, make in makers.items():
        for number in range(each):
            answer, columns = make()
            rows.append(
                columns
                | {"id": f"{category}-{number}", "category": category, "answer": answer}
                | {"group_id": f"g{draw.randrange(each * 2)}", "duration": draw.uniform(5, 70)}
                | {"dataset": draw.choice(("ave", "coin", "llp"))}
            )
            response = f"Here it is:\n```json\n{json.dumps(blurred(answer))}\n```"
            responses.append({"id": rows[-1]["id"], "response": response})
    return rows, responses
