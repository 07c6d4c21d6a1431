"""The ways work can end early, told apart by who has to act."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class AvforgeError(Exception):
    """A cause that the user can act on, shown without a traceback."""


class InputError(AvforgeError):
    """A manifest, argument or annotation file is wrong."""


class BuildError(AvforgeError):
    """The input is well formed, but no sound release can be made from it now."""


class Outage(BuildError):
    """The machine failed, not the data. It is retried, never cached and never a rejection."""


class Reject(Exception):
    """Drops one video or candidate. The caller records it, and the build goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


@contextmanager
def explaining_io() -> Iterator[None]:
    """A full disk stops the work. Any other I/O error may pass, so it is an outage."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise BuildError(f"the disk is full{where}") from error
        raise Outage(f"{error.strerror or error}{where}") from error


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """Name the nearest valid value, and the rest while they fit on a line or two."""
    choices = sorted(valid)
    if not choices:
        return "There is none to choose from."
    [nearest] = get_close_matches(wrong.lower(), choices, n=1, cutoff=0)
    listing = f" Valid: {', '.join(choices)}." if 1 < len(choices) <= 16 else ""
    return f"Did you mean {nearest!r}?{listing}"
