"""Records that are only ever added to, by many writers on a network filesystem."""

import codecs
import json
import os
import threading
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

from avforge.core.files import sync
from avforge.core.limits import STORED_BYTES
from avforge.core.stored import Stored

S = TypeVar("S", bound=Stored)


class Journal(Generic[S]):
    """A folder of JSON Lines. Each writer has its own file, since NFS cannot append atomically."""

    def __init__(self, folder: Path, kind: type[S]) -> None:
        self._folder = folder
        self._kind = kind
        self._own: Path | None = None
        self._writing = threading.Lock()
        self._known: dict[Path, tuple[tuple[int, int], list[S]]] = {}

    def append(self, record: S) -> None:
        """The record is on the disk when this returns."""
        line = record.model_dump_json().encode() + b"\n"
        with self._writing:
            # A write that fails may leave half a line, so its file is not used again.
            file, self._own = self._own or self._new_file(), None
            with file.open("ab") as lines:
                lines.write(line)
                lines.flush()
                os.fsync(lines.fileno())
            self._own = file

    def read(self) -> list[S]:
        """Every writer's records. Only files that have changed are parsed again."""
        # A glob would take a folder that it may not read for an empty one.
        listed = sorted(self._folder.iterdir()) if self._folder.exists() else []
        files = (file for file in listed if file.match("[!.]*.jsonl"))
        return [record for file in files for record in self._records_of(file)]

    def _records_of(self, file: Path) -> list[S]:
        with file.open("rb") as lines:
            status = os.fstat(lines.fileno())
            STORED_BYTES.check(status.st_size, file)
            stamp = status.st_size, status.st_mtime_ns
            if file not in self._known or self._known[file][0] != stamp:
                self._known[file] = stamp, self._parsed(lines.read(), file)
        return self._known[file][1]

    def _parsed(self, content: bytes, file: Path) -> list[S]:
        lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
        if lines and not content.endswith((b"\n", b"\r")):
            try:
                json.loads(lines[-1])
            except (ValueError, RecursionError):
                # It is half written, so nobody was told that it was saved.
                lines.pop()
        return [
            self._kind.parse(line, f"{file}, line {number}")
            for number, line in enumerate(lines, 1)
            if line.strip()
        ]

    def _new_file(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"
        file.touch(exist_ok=False)
        for folder in file.parents[:3]:
            sync(folder)
        return file
