"""Errors of a source, which `convert` completes with the entry's place in the manifest."""

from avforge.core.errors import InputError


class FieldError(InputError):
    """Blames one field of the entry. A plain InputError blames the one that gave the rows."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


class MissingColumn(InputError):
    """The file is a table, but not of the kind that was asked for."""
