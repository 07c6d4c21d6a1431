"""What a dataset declares about itself, and what its reader is handed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from avforge.converters.errors import FieldError
from avforge.converters.media import MediaIndex
from avforge.converters.rows import Row
from avforge.core.clock import Seconds
from avforge.core.errors import InputError
from avforge.core.manifest import SourceEntry


@dataclass(frozen=True, slots=True)
class Inputs:
    entry: SourceEntry
    media: MediaIndex

    def locate(self, *candidates: str) -> Path | None:
        """The first of these paths under `root` that is a file."""
        root = self.entry.root
        paths = [root / candidate for candidate in candidates] if root else []
        return next((path for path in paths if path.is_file()), None)

    def require(self, *candidates: str) -> Path:
        if path := self.locate(*candidates):
            return path
        raise InputError(
            f"{self.entry.root} lacks an annotation file of {self.entry.dataset}. "
            f"Looked for {', '.join(candidates)}."
        )


@dataclass(frozen=True, slots=True)
class Converter:
    name: str
    license: str
    credit: str
    read: Callable[[Inputs], Iterable[Row]]
    media_folders: tuple[str, ...] = (".",)
    """Where the official layout keeps its videos, under `root`. Each is searched in depth."""
    annotated_s: Seconds | None = None
    resolution_s: Seconds | None = None
    """None to judge it from each video's own times."""
    takes_table: bool = False
    """It reads `annotations` and `columns`, and not files under `root`."""

    def inputs(self, entry: SourceEntry) -> Inputs:
        self._check_fields(entry)
        if entry.media:
            return Inputs(entry, MediaIndex([entry.media], field="media"))
        folders = [entry.root / folder for folder in self.media_folders] if entry.root else []
        return Inputs(entry, MediaIndex(filter(Path.is_dir, folders), field="root"))

    def _check_fields(self, entry: SourceEntry) -> None:
        if not self.takes_table:
            for field in ("annotations", "columns"):
                if getattr(entry, field):
                    advice = "For a file of your own, use `dataset: table`."
                    raise FieldError(field, f"{self.name} does not use this field. {advice}")
            if not entry.root:
                raise FieldError("root", f"{self.name} needs the folder of its official download")
        elif not entry.annotations:
            if entry.columns:
                raise FieldError("columns", "there is no `annotations` file to rename columns of")
            if not (entry.media or entry.root):
                raise FieldError("media", f"{self.name} needs `media`, `annotations` or both")
