"""Which findings are shortcuts, and what to say of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from avforge.core.audit import Audit, AuditSettings, Finding, Leak, LeakKind, Standing
from avforge.scoring.significance import holm

_CONTEXT = (
    "Add videos whose annotations differ more in place and length, and leave `random_context` on"
)
_SPREAD = (
    "Add videos whose annotations lie elsewhere in them, or are shorter, or give `splits` as "
    "shares, so that crowded items can be left out"
)
_BALANCE = "Keep `settings.{category}.counterbalance` on, so that each track has both labels"
_OPTIONS = "Have the distractors written or chosen to be like the right option in this"

BASELINES: Mapping[str, tuple[str, str]] = {
    "constant_time": ("the same time in every clip", _CONTEXT),
    "relative_time": ("the same share of every clip, or time from its end", _CONTEXT),
    "seam_time": ("a fixed place by the clip's cuts", _SPREAD),
    "scene_time": ("a fixed place in the annotated scene", _SPREAD),
    "whole_clip": ("the whole clip", _CONTEXT),
    "whole_scene": ("the whole annotated scene", _SPREAD),
    "majority": ("the commonest answer", "Add items with other answers, or cap this source"),
    "lookup": (
        "what such a question's answer is in other groups",
        "Add videos in which the same question has other answers, and keep the wording of "
        "questions apart from their answers",
    ),
    "option_length": ("the option of a certain rank in length", _OPTIONS),
    "option_spacing": ("an option by how its time lies among the others", _OPTIONS),
    "metadata": ("from the file's size, streams and tags", _BALANCE),
    "sound_only": ("from the sound alone", _BALANCE),
    "picture_only": ("from the picture alone", _BALANCE),
    "both_untimed": ("from sound and picture, without their timing", _BALANCE),
}
"""What each guesses, and what to change if it works."""

SHARED: Mapping[LeakKind, str] = {
    "group": "groups",
    "clip": "clips",
    "origin": "original videos",
    "file": "identical source files",
    "borrowed": "videos that filler or donors come from",
}


def judged(findings: Sequence[Finding], settings: AuditSettings) -> Iterator[Finding]:
    sure = holm([finding.p for finding in findings], settings.alpha)
    for place, finding in enumerate(findings):
        standing: Standing = "unsure" if finding.score > finding.ceiling else "pass"
        if place in sure:
            excused = finding.advisory or finding.name in settings.accept
            standing = "noted" if excused else "shortcut"
        yield replace(finding, standing=standing)


def complaints(audit: Audit) -> list[str]:
    """A sentence for each leak and shortcut, with what to change."""
    leaks = [
        f"{described_leak(leak)} Build again without --only."
        for leak in audit.leaks
        if not leak.allowed
    ]
    shortcuts = [
        f"{described(each)} {BASELINES[each.baseline][1].format(category=each.category)}."
        for each in audit.findings
        if each.standing == "shortcut"
    ]
    return [*leaks, *shortcuts]


def remarks(audit: Audit) -> list[str]:
    """What a reader should know, though it stops no build."""
    return [
        *(described_leak(leak) for leak in audit.leaks if leak.allowed),
        *(described(each) for each in audit.findings if each.standing == "noted"),
    ]


def described(finding: Finding) -> str:
    return (
        f"{finding.name}: guessing {BASELINES[finding.baseline][0]} gives {finding.metric} "
        f"{finding.score:.2f} on {finding.items:,} items, and the ceiling is {finding.ceiling:.2f}."
    )


def described_leak(leak: Leak) -> str:
    return f"Splits share {SHARED[leak.kind]}: {leak.count:,} of them. For one, {leak.example}."


def summary(audit: Audit) -> str:
    if not audit.findings:
        reasons = ", or ".join(dict.fromkeys(audit.untested.values())) or "there are no items"
        return f"No blind guess could be tried, since {reasons}."
    standings = Counter(each.standing for each in audit.findings)
    tried = f"{len(audit.findings)} blind guesses were tried on {' and '.join(audit.splits)}."
    doubt = f" Above their ceilings, but maybe by luck: {standings['unsure']}."
    return (
        f"{tried} Shortcuts: {standings['shortcut'] or 'none'}.{doubt * bool(standings['unsure'])}"
    )
