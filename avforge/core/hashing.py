"""Digests that name things, and randomness that depends on a name alone."""

import hashlib
import random
from pathlib import Path

from pydantic_core import to_json


def digest(*parts: object) -> str:
    """96 bits of the parts' JSON form, equal in every process and on every machine."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:24]


def seeded(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
