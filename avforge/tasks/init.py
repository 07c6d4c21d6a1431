"""Writes a first manifest for whatever datasets, tables and videos lie under a folder."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from avforge.converters.discovery import Findings, Found, Skipped, find_datasets
from avforge.core.errors import InputError
from avforge.core.hashing import secret_seed
from avforge.core.manifest import Manifest

__all__ = ["Findings", "Found", "Skipped", "Written", "find_datasets", "write_manifest"]


@dataclass(frozen=True, slots=True)
class Written:
    file: Path
    findings: Findings


def write_manifest(folder: Path, out: Path) -> Written:
    """Never overwrites. Paths are relative to `out`, so that the two can move together."""
    exists = InputError(f"{out} exists already, and init overwrites nothing. Choose another name.")
    if os.path.lexists(out):
        raise exists
    findings = find_datasets(folder)
    if not findings.found:
        notes = "".join(f"\n{each.path}: {each.reason}" for each in findings.skipped)
        raise InputError(
            f"{folder} holds no dataset, video or table with the columns video, start, end and "
            f"label that can be used. Unpack archives first.{notes}"
        )
    content = _manifest(findings, out.parent.resolve()).encode()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    return Written(out, findings)


def _manifest(findings: Findings, base: Path) -> str:
    default = Manifest.model_fields
    splits = default["splits"].default
    sources = "\n".join(_entry(found, base) for found in findings.found)
    skipped = "".join(
        _comment(f"Left out: {os.path.relpath(each.path, base)}: {each.reason}")
        for each in findings.skipped
    )
    return f"""\
# `avforge plan` shows what this file would give, and `avforge build` builds it.
# Paths are relative to this file.
name: my-bench
workspace: work  # cache, state and releases
seed: {secret_seed()}  # keep it secret, if you will withhold test
rules: {default["rules"].default}  # `paper` follows the papers as written

# By default, every category that the sources can serve.
# categories: [onset, span, sync, next_step, chain, conditioned]

# Shares, or whole numbers of items in each category. Train gets the rest.
splits: {{validation: {splits.validation}, test: {splits.test}}}
render: {{max_height: {default["render"].default.max_height}}}

sources:
{sources}{skipped and chr(10)}{skipped}"""


def _entry(found: Found, base: Path) -> str:
    entry = found.entry
    summary = f"{found.videos:,} videos, {found.with_media:,} with media. {found.advice}"
    lines = [_comment(summary.strip()), f"  - dataset: {_scalar(entry.dataset)}\n"]
    if entry.name:
        lines.append(f"    name: {_scalar(entry.name)}\n")
    for field in ("root", "annotations", "media"):
        if path := getattr(entry, field):
            relative = Path(os.path.relpath(path, base)).as_posix()
            if relative.startswith("~"):
                # It would be read as a home folder, even after "./".
                relative = f"../{base.name}/{relative}"
            lines.append(f"    {field}: {_scalar(relative)}\n")
    return "".join(lines)


def _scalar(text: str) -> str:
    """Quoted unless YAML is sure to read it as this text, and not as a number, date or null."""
    keyword = text.lower() in ("null", "true", "false", "yes", "no", "on", "off", "y", "n")
    if re.fullmatch(r"(\.\./)*[A-Za-z][\w./-]*", text) and not keyword:
        return text
    return f'"{_printable(json.dumps(text, ensure_ascii=False)[1:-1])}"'


def _comment(text: str) -> str:
    return f"  # {_printable(text)}\n"


def _printable(text: str) -> str:
    """With YAML's escapes for line breaks, control characters and bytes that are not UTF-8."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
