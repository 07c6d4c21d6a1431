"""The README of a release. `datasets.load_dataset` and the Hugging Face Hub read its header."""

import io
import re
from collections.abc import Iterable, Iterator
from string import punctuation

from ruamel.yaml import YAML

from avforge.categories import CATEGORIES
from avforge.core.item import SPLITS
from avforge.core.release import PENDING, REPORT, items_path
from avforge.gates.blind.judging import complaints, remarks, summary
from avforge.tasks.release.about.census import Facts

_ESCAPES = {ord(mark): f"\\{mark}" for mark in punctuation if mark not in ",.-'"} | {
    10: " ",
    13: " ",
}
_HUB_LICENSE = re.compile(r"cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|mit|apache-2\.0|gpl-3\.0")

PEOPLE = (
    "The sources can show and record people who did not agree to this use. Nothing was blurred. "
    "`avforge export --exclude ID` removes a video, and every clip that borrows from it."
)
BIASES = (
    "Classes, languages and settings are those of the sources. Under strict rules, validation and "
    "test leave out items that a blind guess gets right, so they are harder than train and are "
    "not a sample of it."
)


def card(facts: Facts) -> str:
    release = facts.release
    sections = {
        "Items": _items(facts),
        "How the answers were made": _methods(facts),
        "Sources and licences": _sources(facts),
        "Audit": _audit(facts),
        "Limits": [_bullets([*facts.limits, BIASES, PEOPLE])],
        "Citation": [_plain(facts.about.citation)] if facts.about.citation else [],
    }
    blocks = [
        f"---\n{_header(facts)}---",
        f"# {_plain(release.name)}",
        _plain(facts.description),
        *map(_plain, release.changes),
    ]
    if release.unrendered:
        blocks.append(
            "This folder has no media. `avforge materialize . --media DIR --out DIR` renders the "
            "clips from your own copies of the videos in `sources.parquet`."
        )
    for title, parts in sections.items():
        if body := list(parts):
            blocks += [f"## {title}", *body]
    return "\n\n".join(blocks) + "\n"


def _header(facts: Facts) -> str:
    names = {each.license.lower().replace(" ", "-") for each in facts.terms}
    configs = [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": items_path(name, split)} for split in splits],
        }
        for name, splits in facts.release.counts.items()
    ]
    header = {
        "pretty_name": " ".join(facts.release.name.split()),
        "license": sorted({name if _HUB_LICENSE.fullmatch(name) else "other" for name in names}),
        "task_categories": ["question-answering"],
        "tags": ["video", "audio", "temporal-reasoning", "avforge"],
        "configs": configs,
    }
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.dump(header, text := io.StringIO())
    return text.getvalue()


def _items(facts: Facts) -> Iterator[str]:
    release = facts.release
    sizes = ((name, *(row.get(s, 0) for s in SPLITS)) for name, row in release.counts.items())
    yield _table(("category", *SPLITS), sizes)
    for name in list(release.counts)[:1]:
        yield f'```python\nitems = datasets.load_dataset("path/to/this/folder", "{name}")\n```'
    yield (
        "Give a model the file in `media`, the `question` and the `response_format`, and nothing "
        "else: other columns can tell the answer. `answer` is JSON, with times in seconds of the "
        "clip. `avforge score` scores responses, and `avforge verify` checks this folder."
    )
    held = [CATEGORIES.get(name) for name in {**release.counts, **release.pending}]
    for category in held:
        if "options" in category.columns:
            yield f"A model is also given the `options` of {category.name}, lettered from A."
    if annexes := [f"`{path}`" for each in held for path in each.annexes if path in release.files]:
        yield f"{', '.join(annexes)} describe the media, and can tell the answers."
    if release.pending:
        yield f"{sum(release.pending.values()):,} items in `{PENDING}` wait for approval."


def _methods(facts: Facts) -> Iterator[str]:
    rows = []
    for name, census in facts.censuses.items():
        imported = (method := facts.release.methods.get(name)) and method.settings.get("imported")
        origins = ", ".join(f"{count:,} {origin}" for origin, count in census.origins.items())
        rows.append((name, "As published." if imported else CATEGORIES.get(name).method, origins))
    yield _table(("category", "method", "answer_origin"), rows)
    models = ", ".join(f"{name} ({role})" for role, name in facts.models)
    yield _plain(f"Models: {models}.") if models else "No model was asked."


def _sources(facts: Facts) -> Iterator[str]:
    yield "A clip is bound by the terms of every video that it draws on, which `license` lists."
    cautions = {
        "non-commercial": "**Not for commercial use:** {}.",
        "no licence given": "**No licence is given** for {}. Ask the owners before you share them.",
    }
    for caution, sentence in cautions.items():
        if names := [each.dataset for each in facts.terms if each.caution == caution]:
            yield sentence.format(_plain(", ".join(names)))
    rows = ((each.dataset, each.videos, each.license, each.credit) for each in facts.terms)
    yield _table(("source", "videos", "licence", "credit"), rows)
    yield "A dataset's licence often covers its annotations, and not videos taken from the web."


def _audit(facts: Facts) -> Iterator[str]:
    audit = facts.audit
    yield f"A blind guess neither looks nor listens. {summary(audit)} See `{REPORT}`."
    ranked = sorted(audit.findings, key=lambda each: (not each.advisory, each.score))
    if best := {each.category: each for each in ranked}:
        found = (best[name] for name in facts.censuses if name in best)
        yield _table(
            ("category", "best blind guess", "metric", "score", "ceiling", "standing"),
            (
                (f.category, f.baseline, f.metric, f"{f.score:.2f}", f.ceiling, f.standing)
                for f in found
            ),
        )
    if said := [*complaints(audit), *remarks(audit)]:
        yield _bullets(map(_plain, said))


def _plain(text: object) -> str:
    return str(text).translate(_ESCAPES)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _table(header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_plain, line))} |" for line in lines)
