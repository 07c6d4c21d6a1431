"""Chat records in JSON Lines, as `transformers`' chat templates take them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from avforge.core.errors import InputError
from avforge.core.files import replacing
from avforge.core.schema import first_fault
from avforge.tasks.jsonl import read_lines

GOLD, MATCHED = "train.jsonl", "matched.jsonl"

_MEDIA = "image", "video", "audio"


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    type: Literal["text", "image", "video", "audio"]
    text: str | None = None
    path: str | None = None
    """From the folder of the file that holds the record."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        key = "text" if self.type == "text" else "path"
        if getattr(self, key) is None:
            raise ValueError(f"a part of type {self.type} needs `{key}`")
        return self


def _as_parts(given: object) -> object:
    return [{"type": "text", "text": given}] if isinstance(given, str) else given


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)

    role: Literal["system", "user", "assistant"]
    content: Annotated[tuple[Part, ...], BeforeValidator(_as_parts)]

    @property
    def text(self) -> str:
        return "".join(part.text or "" for part in self.content if part.type == "text")


class Chat(BaseModel):
    """Its last message is the answer, and all before it is the prompt."""

    model_config = ConfigDict(frozen=True)

    messages: tuple[Message, ...]

    @model_validator(mode="before")
    @classmethod
    def _from_task(cls, given: Any) -> Any:
        """A task may be written short: `prompt`, `target`, and a file."""
        if not isinstance(given, dict) or "messages" in given:
            return given
        if not {"prompt", "target"} <= given.keys():
            raise ValueError("expected `messages`, or `prompt` and `target`")
        for key, kind in product(given, _MEDIA):
            # Without its file the task would be scored as text, and nothing would show it.
            if kind in key.lower() and kind not in given:
                raise ValueError(f"write `{kind}`, which takes a path or a list, for `{key}`")
        media = [
            (kind, path)
            for kind in _MEDIA
            if (named := given.get(kind))
            for path in (named if isinstance(named, list) else [named])
        ]
        return {"messages": conversation(media, given["prompt"], given["target"])}

    @model_validator(mode="after")
    def _ends_in_an_answer(self) -> Self:
        if len(self.messages) < 2 or self.messages[-1].role != "assistant":
            raise ValueError("expected a prompt, and then the assistant's answer")
        last = self.messages[-1]
        if not last.text.strip() or any(part.type != "text" for part in last.content):
            raise ValueError("the answer must be text, and not empty")
        return self

    @property
    def media(self) -> list[Part]:
        return [part for each in self.messages for part in each.content if part.type != "text"]


@dataclass(frozen=True, slots=True)
class Record:
    file: Path
    line: int
    columns: Mapping[str, Any]
    chat: Chat

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    @property
    def target(self) -> str:
        return self.chat.messages[-1].text

    def path_of(self, part: Part) -> Path:
        return self.file.parent / (part.path or "")


def conversation(media: Iterable[tuple[str, str]], prompt: str, target: str) -> list[Any]:
    """`media` is the type and path of each file."""
    parts = [{"type": kind, "path": path} for kind, path in media]
    return [
        {"role": "user", "content": [*parts, {"type": "text", "text": prompt}]},
        {"role": "assistant", "content": [{"type": "text", "text": target}]},
    ]


def read_records(file: Path) -> list[Record]:
    """All are checked now, so that no run stops hours later on a missing file."""
    if not (records := list(_records(file))):
        raise InputError(f"{file} has no records")
    return records


def write_records(file: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with replacing(file) as partial, partial.open("w", encoding="utf-8", errors="replace") as out:
        out.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _records(file: Path) -> Iterator[Record]:
    for line, columns in read_lines(file):
        try:
            record = Record(file, line, columns, Chat.model_validate(columns))
        except ValidationError as error:
            raise InputError(f"{file}, line {line}: {first_fault(error)}") from None
        for part in record.chat.media:
            if not record.path_of(part).is_file():
                raise InputError(f"{record}: there is no file {record.path_of(part)}")
        yield record
