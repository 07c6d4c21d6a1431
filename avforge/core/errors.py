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
    """Name a valid value that is near, and the rest while they fit on a line or two."""
    choices = sorted(valid)
    if not choices:
        return "There is none to choose from."
    listing = f"Valid: {', '.join(choices)}." if len(choices) <= 16 else ""
    # A far-fetched guess misleads, and is made only where the choices are too many to list.
    near = get_close_matches(wrong.lower(), choices, n=1, cutoff=0.5 if listing else 0)
    if not near:
        return listing
    return f"Did you mean {near[0]!r}? {listing if choices[1:] else ''}".rstrip()
