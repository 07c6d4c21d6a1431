"""The body of a chat request, with its media in the form that the server takes."""

import io
import re
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pybase64
import simplejpeg
import soundfile
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from avforge.core.effects import View
from avforge.core.endpoint import ModelEntry
from avforge.core.forms import Form
from avforge.core.hashing import sha256_of
from avforge.core.timeline import RECORDING_RATE
from avforge.models.schemas import Json, schema_of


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
    """Requests are made side by side, so each takes one thread."""
    parts, reformatter = [], VideoReformatter()
    with av.open(clip) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            rgb = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            # Pillow is slower, and holds the interpreter's lock while it encodes.
            jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), 85, colorsubsampling="420")
            url = _data_url("image/jpeg", jpeg)
            parts += [_text(f"{frame.time:g} s:"), {"type": "image_url", "image_url": {"url": url}}]
    return parts


def _wav_of(clip: Path) -> bytes:
    """In a filter graph, since threads that decode packet by packet mostly wait for each other."""
    graph, blocks = Graph(), []
    graph.threads = 1
    graph.link_nodes(
        graph.add("amovie", filename=f"file:{clip}", format_name="mp4", dec_threads="1"),
        graph.add("aformat", f"s16:{RECORDING_RATE}:mono"),
        graph.add("asetnsamples", nb_out_samples=str(10 * RECORDING_RATE), pad="0"),
        graph.add("abuffersink"),
    ).configure()
    with suppress(EOFError):
        while True:
            blocks.append(graph.pull().to_ndarray()[0])
    soundfile.write(wav := io.BytesIO(), np.concatenate(blocks), RECORDING_RATE, format="WAV")
    return wav.getvalue()


def _sound(wav: bytes) -> Json:
    data = pybase64.b64encode_as_string(wav)
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{pybase64.b64encode_as_string(content)}"
