"""Records as a model's tensors, with labels on the answer alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import torch
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image, ImageOps

from avforge.core.errors import InputError, Reject
from avforge.core.footage import Footage, MediaRef
from avforge.core.hashing import digest, sha256_of
from avforge.renderers import render, views
from avforge.renderers.probe import opened, probe
from avforge.tasks.training.records import Chat, Part, Record
from avforge.tasks.training.settings import TrainSettings

UNSCORED = -100

# What a user wrote stays text, even where it spells a token such as <image>.
_TOKENIZED = {"tokenize": True, "return_dict": True, "sanitize_control_tokens": True}


@dataclass(frozen=True, slots=True)
class Batcher:
    processor: Any
    settings: TrainSettings
    cache: Path
    """Keeps each video at the rate and size that the model gets, for later epochs."""

    def __call__(self, records: Sequence[Record]) -> dict[str, Any]:
        """Logits are asked for only where an answer's token is next: the rest take gigabytes.

        After a first, unscored column, `labels` has the token that each of them should predict.
        """
        batch = self._tensors(records, answered=True)
        labels = torch.full_like(batch["input_ids"], UNSCORED)
        for row, record in enumerate(records):
            answer, after = self._answer_tokens(record.chat)
            end = int(batch["attention_mask"][row].sum()) - after
            scored = slice(end - len(answer), end)
            if not answer or batch["input_ids"][row, scored].tolist() != answer:
                raise InputError(f"{record}: the model's chat template does not end in the answer")
            labels[row, scored] = batch["input_ids"][row, scored]
        keep = (labels[:, 1:] != UNSCORED).any(dim=0).nonzero()[:, 0]
        labels = torch.nn.functional.pad(labels[:, keep + 1], (1, 0), value=UNSCORED)
        return batch | {"logits_to_keep": keep, "labels": labels, "use_cache": False}

    def prompt(self, record: Record) -> dict[str, Any]:
        """For the model to answer."""
        return self._tensors([record], answered=False)

    def check(self, records: Sequence[Record]) -> None:
        """A processor drops what its model cannot take, and says nothing."""
        senses = {"audio": "feature_extractor", "image": "image_processor"}
        senses["video"] = "video_processor"
        for record in records:
            for part in record.chat.media:
                able = getattr(self.processor, senses[part.type], None)
                if able is None and not self._muted(part, record):
                    fix = " To leave it out, set `sound_s: 0`." if _of_video(part, record) else ""
                    raise InputError(f"{record}: {self.settings.model} takes no {part.type}.{fix}")

    def _tensors(self, records: Sequence[Record], *, answered: bool) -> dict[str, Any]:
        timings: list[dict[str, Any]] = []
        conversations = [self._conversation(record, timings) for record in records]
        options: dict[str, Any] = {"padding": True, "padding_side": "right"}
        if timings:
            options |= {"video_metadata": timings, "do_sample_frames": False}
        return dict(
            self.processor.apply_chat_template(
                conversations if answered else [turns[:-1] for turns in conversations],
                add_generation_prompt=not answered,
                return_tensors="pt",
                processor_kwargs=options,
                **_TOKENIZED,
            )
        )

    def _answer_tokens(self, chat: Chat) -> tuple[list[int], int]:
        """The answer with the token that ends a turn, and how many blank ones follow them."""
        messages = [
            {"role": each.role, "content": [{"type": "text", "text": each.text}]}
            for each in chat.messages
        ]
        [prompt], [whole] = (
            self.processor.apply_chat_template(
                [turns],
                add_generation_prompt=turns is not messages,
                processor_kwargs={"padding": False},
                **_TOKENIZED,
            )["input_ids"]
            for turns in (messages[:-1], messages)
        )
        # They can part early: some templates open a thought only when the model is to speak.
        pairs, end = enumerate(zip(prompt, whole, strict=False)), len(whole)
        start = next((place for place, (one, other) in pairs if one != other), len(prompt))
        while end > start and not self.processor.tokenizer.decode(whole[end - 1]).strip():
            end -= 1
        return [int(token) for token in whole[start:end]], len(whole) - end

    def _conversation(self, record: Record, timings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {
                "role": message.role,
                "content": [
                    {"type": part.type, part.type: self._loaded(part, record, timings)}
                    for part in message.content
                    if not self._muted(part, record)
                ],
            }
            for message in record.chat.messages
        ]

    def _muted(self, part: Part, record: Record) -> bool:
        return not self.settings.sound_s and _of_video(part, record)

    def _loaded(self, part: Part, record: Record, timings: list[dict[str, Any]]) -> object:
        if part.type == "text":
            return part.text
        file = record.path_of(part)
        try:
            if part.type == "image":
                with Image.open(file) as image:
                    return ImageOps.exif_transpose(image).convert("RGB")
            if part.type == "audio":
                return self._sound(file, self.settings.sound_s if _of_video(part, record) else None)
            return self._frames(file, timings)
        except (Reject, OSError, Image.DecompressionBombError) as error:
            cause = error.detail if isinstance(error, Reject) else error
            raise InputError(f"{record}: {file} is no readable {part.type}: {cause}") from None

    def _sound(self, file: Path, seconds: float | None) -> NDArray[np.float32]:
        rate = self.processor.feature_extractor.sampling_rate
        with opened(file) as container:
            if not container.streams.audio or not len(samples := _samples_of(container, rate)):
                raise Reject("no_sound", "it has no sound")
        heard = samples[: round(seconds * rate)] if seconds else samples
        return np.divide(heard, 32768, dtype=np.float32)

    def _frames(self, file: Path, timings: list[dict[str, Any]]) -> NDArray[np.uint8]:
        footage = Footage(MediaRef(file.name, sha256_of(file)), probe(file))
        view = self.settings.view(footage.ref, round(footage.span.end, 3))
        if not (small := self.cache / digest(view, render.VERSION, views.VERSION)).exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.cache) as scratch:
                views.render_views([view], file, Path(scratch))[view].replace(small)
        with opened(small) as container:
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        assert view.picture
        # A processor that is not told the rate takes it to be 24 a second.
        timing = {"fps": view.picture.fps, "duration": view.duration}
        timings.append(
            timing | {"total_num_frames": len(frames), "frames_indices": [*range(len(frames))]}
        )
        return np.stack(frames)


def summed_loss(logits: Any, labels: Any) -> Any:
    """The cross-entropy of a batch's answers."""
    return torch.nn.functional.cross_entropy(
        logits.float().flatten(0, 1), labels[:, 1:].flatten(), reduction="sum"
    )


def _of_video(part: Part, record: Record) -> bool:
    videos = (each.path for each in record.chat.media if each.type == "video")
    return part.type == "audio" and part.path in videos


def _samples_of(container: InputContainer, rate: int) -> NDArray[np.int16]:
    """Its sound in mono."""
    resampler = av.AudioResampler("s16", "mono", rate, frame_size=rate)
    frames = chain(container.decode(audio=0), [None])
    blocks = (block.to_ndarray()[0] for frame in frames for block in resampler.resample(frame))
    return np.concatenate([np.zeros(0, np.int16), *blocks])
