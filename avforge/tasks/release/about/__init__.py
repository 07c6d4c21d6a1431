"""What a release says about itself: its audit, report, dataset card and Croissant file."""

import orjson

from avforge.core.audit import Audit
from avforge.core.errors import BuildError
from avforge.core.hashing import sha256_of
from avforge.core.release import AUDIT, CARD, CROISSANT, REPORT, TRAITS, Release
from avforge.gates.blind.judging import complaints
from avforge.tasks.parquet import write_rows
from avforge.tasks.release.about.card import card
from avforge.tasks.release.about.census import Facts
from avforge.tasks.release.about.croissant import croissant
from avforge.tasks.release.about.report import report
from avforge.tasks.release.auditing import HELD_OUT, TRAIT_COLUMNS, audit_shelf
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.scheduling import Scheduler

ABOUT = AUDIT, TRAITS, CARD, REPORT, CROISSANT


def write_about(shelf: Shelf, scheduler: Scheduler, *, enforce: bool) -> Release:
    """Into a folder that has all else. Returns the release with them among its files."""
    found, traits = audit_shelf(shelf, HELD_OUT, scheduler)
    if enforce and found.refused:
        raise BuildError(_refusal(found))
    folder, facts = shelf.folder, Facts.of(shelf, found)
    found.write(folder / AUDIT)
    rows = ({"key": key, "traits": orjson.dumps(each).decode()} for key, each in traits.items())
    write_rows(folder / TRAITS, TRAIT_COLUMNS, rows)
    texts = {CARD: card(facts), REPORT: report(facts, shelf), CROISSANT: croissant(facts)}
    for path, text in texts.items():
        (folder / path).write_text(text, encoding="utf-8")
    written = {path: sha256_of(folder / path) for path in ABOUT}
    return shelf.release.model_copy(update={"files": shelf.release.files | written})


def _refusal(found: Audit) -> str:
    names = dict.fromkeys(each.name for each in found.findings if each.standing == "shortcut")
    accept = f"To publish all the same, set `settings.audit.accept: [{', '.join(names)}]`."
    return "\n".join(
        [
            "nothing was published, since the audit found shortcuts:",
            *(f"  {each}" for each in complaints(found)),
            *([accept] if names else []),
        ]
    )
