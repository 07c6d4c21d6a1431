"""JSON documents that users keep, and that later versions of avforge must open."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from avforge.core.errors import InputError
from avforge.core.files import write_durably
from avforge.core.limits import STORED_BYTES
from avforge.core.schema import first_fault


class _Header(BaseModel):
    format_version: int


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    newest_format: ClassVar[int] = 1
    format_version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        STORED_BYTES.check(path.stat().st_size, path)
        return cls.parse(path.read_bytes(), str(path))

    @classmethod
    def parse(cls, content: bytes, where: str) -> Self:
        try:
            version = _Header.model_validate_json(content).format_version
            if version > cls.newest_format:
                raise InputError(
                    f"{where} has format version {version}, and this avforge reads up to "
                    f"{cls.newest_format}. Upgrade avforge."
                )
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise InputError(f"{where} is damaged: {first_fault(error)}") from None

    def write(self, path: Path) -> None:
        write_durably(path, self.model_dump_json(indent=1).encode() + b"\n")
