"""Digests that name things, and randomness that depends on a name alone."""

import hashlib
import random
import secrets
from fractions import Fraction
from pathlib import Path

import orjson
from pydantic_core import to_jsonable_python


def digest(*parts: object) -> str:
    """96 bits of the parts' JSON form, equal in every process and on every machine."""
    text = orjson.dumps(parts, _plain, orjson.OPT_NON_STR_KEYS)
    return hashlib.sha256(text).hexdigest()[:24]


def _plain(part: object) -> object:
    return str(part) if type(part) is Fraction else to_jsonable_python(part)


def seeded(*parts: object) -> random.Random:
    return random.Random(digest(*parts))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def secret_seed() -> int:
    """Of 19 digits."""
    return secrets.randbelow(8 * 10**18) + 10**18
