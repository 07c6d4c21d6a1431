"""The body of a chat request, with its media in the form that the server takes."""

import io
import re
from itertools import chain
from pathlib import Path

import av
import numpy as np
import pybase64
import soundfile
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image

from avforge.core.effects import View
from avforge.core.endpoint import ModelEntry
from avforge.core.forms import Form
from avforge.core.hashing import sha256_of
from avforge.models.schemas import Json, schema_of

_HEARD_RATE = 16_000


def chat_body(
    entry: ModelEntry,
    stage: str,
    prompt: str,
    form: type[Form] | None,
    media: Path | None = None,
    view: View | None = None,
) -> Json:
    """`media` is a WAV file, or an MP4 of the view or else of the entry's input profile."""
    parts, options = _carried(entry, media, view) if media else ([], {})
    if form:
        name = re.sub(r"[^\w-]", "-", stage, flags=re.A)
        schema = {"name": name, "schema": schema_of(form)}
        options["response_format"] = {"type": "json_schema", "json_schema": schema}
    # Media comes first, so that a server's prefix cache serves every question about one clip.
    content = [*parts, _text(prompt)] if parts else prompt
    return {
        "model": entry.model,
        "messages": [{"role": "user", "content": content}],
        "temperature": entry.temperature,
        "max_tokens": entry.max_tokens,
        **options,
        **entry.extra_body,
    }


def _carried(entry: ModelEntry, media: Path, view: View | None) -> tuple[list[Json], Json]:
    if media.suffix == ".wav":
        return [_sound(media.read_bytes())], {}
    heard = not view or view.heard_s > 0
    if entry.transport == "frames":
        return [*_frames(media), *([_sound(_wav_of(media))] if heard else [])], {}
    shared, fps = entry.transport == "shared_path", ((view and view.picture) or entry.input).fps
    url = media.resolve().as_uri() if shared else _data_url("video/mp4", media.read_bytes())
    # Left to itself, vLLM ignores the sound, samples frames at a rate of its own, and tells the
    # model that they are a second apart.
    clock = {"fps": fps, "second_per_grid_ts": [2 / fps]}
    options = {
        "mm_processor_kwargs": {"use_audio_in_video": heard, **clock},
        # The loader repeats no frame, but at exactly the clip's rate its rounding can drop two.
        "media_io_kwargs": {"video": {"num_frames": -1, "fps": int(fps) + 1}},
    }
    # The sound inherits the uuid, so two clips with one soundtrack share no cache entry.
    return [{"type": "video_url", "video_url": {"url": url}, "uuid": sha256_of(media)}], options


def _frames(clip: Path) -> list[Json]:
    parts = []
    with av.open(clip) as container:
        for frame in container.decode(video=0):
            jpeg = io.BytesIO()
            # `to_image` imports PIL at its first use, and fails if two threads get there at once.
            Image.fromarray(frame.to_ndarray(format="rgb24")).save(jpeg, "JPEG", quality=85)
            url = _data_url("image/jpeg", jpeg.getvalue())
            parts += [_text(f"{frame.time:g} s:"), {"type": "image_url", "image_url": {"url": url}}]
    return parts


def samples_of(container: InputContainer, rate: int) -> NDArray[np.int16]:
    """Its sound in mono."""
    resampler, frames = (
        av.AudioResampler("s16", "mono", rate),
        chain(container.decode(audio=0), [None]),
    )
    blocks = (block.to_ndarray()[0] for frame in frames for block in resampler.resample(frame))
    return np.concatenate([np.zeros(0, np.int16), *blocks])


def _wav_of(clip: Path) -> bytes:
    with av.open(clip) as container:
        samples = samples_of(container, _HEARD_RATE)
    soundfile.write(wav := io.BytesIO(), samples, _HEARD_RATE, format="WAV")
    return wav.getvalue()


def _sound(wav: bytes) -> Json:
    data = pybase64.b64encode_as_string(wav)
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{pybase64.b64encode_as_string(content)}"
