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
from avforge.core.source import Material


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
    """As the authors state it."""
    credit: str
    read: Callable[[Inputs], Iterable[Row]]
    known_by: tuple[str, ...] = ()
    """Paths under `root`, any of which shows `init` that the dataset is there."""
    media_folders: tuple[str, ...] = (".",)
    """Where the official layout keeps its videos, under `root`. Each is searched in depth.

    `fetch` fills the first subfolder that exists, or else the first.
    """
    frame_folders: tuple[str, ...] = ()
    """Names of folders that hold stills or features by the million, and no videos."""
    media_from: str = ""
    """The dataset whose videos this one annotates, if it has none of its own."""
    why_no_link: str = "the annotations do not say where the videos are hosted"
    annotated_s: Seconds | None = None
    resolution_s: Seconds | None = None
    """None to judge it from each video's own times."""
    marks_all_events: bool = True
    """False where only a sample of each video's events is marked."""
    takes_table: bool = False
    """It reads `annotations` and `columns`, and not files under `root`."""
    material: Material = "video"

    def inputs(self, entry: SourceEntry) -> Inputs:
        self._check_fields(entry)
        folders = filter(Path.is_dir, self.folders(entry))
        field = "media" if entry.media else "root"
        index = MediaIndex(folders, field=field, skipping=self.frame_folders, of=self.material)
        return Inputs(entry, index)

    def folders(self, entry: SourceEntry) -> list[Path]:
        """Where the entry's videos are looked for. The folders need not exist."""
        if entry.media:
            return [entry.media]
        return [entry.root / folder for folder in self.media_folders] if entry.root else []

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
