"""A model server on loopback that speaks vLLM's protocol and has its limits and its traps.

It knows nothing but what it decodes from a request, on the clock that vLLM would give the model.
A handler turns that into a reply:

    with ModelServer({"my/stage": lambda call: {"beeps": len(call.beeps)}}) as server:
        bench.build(models={"omni": server.entry()})

Handlers go by the name of the prompt's template, and `transcription` serves
/v1/audio/transcriptions. One returns a dict (sent as JSON), a string, a Said or a Refusal.
"""

import base64
import email
import hashlib
import io
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import av
import numpy as np
from PIL import Image

RATE = 48_000


@dataclass(frozen=True)
class Said:
    """A reply with all its parts."""

    content: str | None
    finish_reason: str = "stop"
    reasoning: str | None = None
    refusal: str | None = None


@dataclass
class Refusal(Exception):
    status: int
    message: str
    param: str | None = None


@dataclass
class Call:
    """A request as the model perceives it."""

    stage: str
    prompt: str
    body: dict
    frames: list = field(default_factory=list)
    """(seconds on the model's clock, av.VideoFrame)"""
    sound: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Mono, at 48 kHz."""
    media_id: str = ""

    @cached_property
    def beeps(self):
        """(start, end) of each loud stretch."""
        steps = self.sound[: len(self.sound) // 480 * 480].reshape(-1, 480)
        loud = np.sqrt((steps**2).mean(1)) > 0.15
        return (np.flatnonzero(np.diff(loud, prepend=0, append=0)).reshape(-1, 2) / 100).tolist()


def _flash(call):
    pictures = (
        (time, frame.to_ndarray(format="rgb24").mean((0, 1))) for time, frame in call.frames
    )
    return next(((time, rgb) for time, rgb in pictures if rgb.max() > 100), (0, np.zeros(3)))


CHECK = {
    "check/sum": lambda call: {"sum": sum(int(w) for w in call.prompt.split("?")[0].split()[2::2])},
    "check/beeps": lambda call: {"beeps": len(call.beeps)},
    "check/beep_time": lambda call: {"seconds": call.beeps[0][0] if call.beeps else 0},
    "check/flash_time": lambda call: {"seconds": _flash(call)[0]},
    "check/colour": lambda call: {
        "colour": ["blue", "green", "red"][_flash(call)[1][::-1].argmax()]
    },
    "transcription": lambda call: f"{len(call.beeps)} beeps",
}


@dataclass
class ModelServer:
    handlers: dict = field(default_factory=dict)
    model: str = "test/omni"
    weights: str = "/weights/a"
    port: int = 0
    key: str | None = None
    trusts_kwargs: bool = True
    allowed_path: Path | None = None
    max_model_len: int = 32768
    takes_video: bool = True
    drops_sound: bool = False
    """As llama.cpp does with a video."""
    assumes_1_fps: bool = False
    """Takes the clock's fields, and ignores them."""
    processor_cache: bool = True
    calls: list = field(default_factory=list)
    """(stage, prompt, media id) of each request that reached a handler."""
    requests: int = 0
    _pictures: dict = field(default_factory=dict)

    def __enter__(self):
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.owner, self.port = self, self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def entry(self, **settings):
        """For a manifest's `models`."""
        return {"model": self.model, "url": self.url, "retries": 0, **settings}

    def stages(self):
        """Those asked since the last look, but for the check's."""
        asked = [stage for stage, *_ in self.calls if not stage.startswith("check/")]
        self.calls.clear()
        return asked

    def listing(self):
        card = {"id": self.model, "root": self.weights, "max_model_len": self.max_model_len}
        return {"object": "list", "data": [card]}

    def chat(self, body):
        if body["model"] != self.model:
            raise Refusal(404, f"The model `{body['model']}` does not exist.", "model")
        for name in ("mm_processor_kwargs", "media_io_kwargs"):
            if body.get(name) and not self.trusts_kwargs:
                raise Refusal(400, f"Per-request {name} are disabled by default.", name)
        name = body.get("response_format", {}).get("json_schema", {}).get("name", "")
        call = self._perceive(name.replace("-", "/"), body)
        pixels = call.frames[0][1].width * call.frames[0][1].height if call.frames else 0
        tokens = len(call.frames) // 2 * min(max(pixels // 1024, 128), 768)
        tokens += round(13 * len(call.sound) / RATE) + len(call.prompt) // 4
        if tokens + body.get("max_tokens", 0) > self.max_model_len:
            raise Refusal(400, f"This model's maximum context length is {self.max_model_len}.")
        said = self._answer(call)
        if (spent := len(said.content or "") // 4) > body.get("max_tokens", spent):
            spent = body["max_tokens"]
            said = Said(said.content[: 4 * spent], "length")
        message = {"content": said.content, "reasoning": said.reasoning, "refusal": said.refusal}
        choice = {"message": {"role": "assistant", **message}, "finish_reason": said.finish_reason}
        return {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": spent}}

    def transcribe(self, form):
        sound = _sound(data := form.pop("file"))
        call = Call("transcription", "", form, sound=sound, media_id=_hash(data))
        return {"text": self._answer(call).content}

    def _answer(self, call):
        self.calls.append((call.stage, call.prompt, call.media_id))
        said = (CHECK | self.handlers)[call.stage](call)
        if isinstance(said, Refusal):
            raise said
        if isinstance(said, dict):
            said = json.dumps(said)
        return Said(said) if isinstance(said, str) else said

    def _perceive(self, stage, body):
        content = body["messages"][-1]["content"]
        *media, question = [{"text": content}] if isinstance(content, str) else content
        call, time = Call(stage, question["text"], body), 0.0
        with_video = body.get("mm_processor_kwargs", {}).get("use_audio_in_video")
        for part in media:
            if part["type"] == "text":
                time = float(part["text"].split()[0])
            elif part["type"] == "image_url":
                image = Image.open(io.BytesIO(self._fetch(part["image_url"]["url"])))
                call.frames.append((time, av.VideoFrame.from_image(image)))
            elif part["type"] == "input_audio" and not with_video:
                data = base64.b64decode(part["input_audio"]["data"], validate=True)
                call.sound, call.media_id = _sound(data), _hash(data)
            elif part["type"] == "video_url" and self.takes_video:
                self._watch(call, part, with_video)
            else:
                raise Refusal(400, f"Invalid content part type: {part['type']}")
        return call

    def _watch(self, call, part, with_sound):
        data = self._fetch(part["video_url"]["url"])
        call.media_id = _hash(data)
        with av.open(io.BytesIO(data)) as container:
            rate = float(container.streams.video[0].average_rate)
            frames = list(container.decode(video=0))
        # Frames are picked by index. Their timestamps are never read.
        loader = {"num_frames": 32, "fps": -1} | call.body.get("media_io_kwargs", {}).get(
            "video", {}
        )
        count = len(frames) if loader["fps"] < 0 else int(len(frames) / rate * loader["fps"])
        most = loader["num_frames"] if loader["num_frames"] > 0 else 768
        count = min(count, most, len(frames)) // 2 * 2
        clock = {} if self.assumes_1_fps else call.body.get("mm_processor_kwargs", {})
        step = 1 / clock.get("fps", 1)
        if clock.get("second_per_grid_ts", [2.0]) != [2 * step]:
            step = 1.0
        picks = np.linspace(0, len(frames) - 1, count).round().astype(int)
        call.frames = [(number * step, frames[pick]) for number, pick in enumerate(picks)]
        if with_sound and not self.drops_sound:
            call.sound = _sound(data)
            name = part.get("uuid") or _hash(call.sound.tobytes())
            if (
                self.processor_cache
                and self._pictures.setdefault(name, call.media_id) != call.media_id
            ):
                raise Refusal(400, "Failed to apply Qwen3OmniMoeProcessor")

    def _fetch(self, url):
        if url.startswith("data:"):
            return base64.b64decode(url.partition(";base64,")[2], validate=True)
        path = Path(unquote(urlsplit(url).path)).resolve()
        if not (self.allowed_path and path.is_relative_to(self.allowed_path.resolve())):
            raise Refusal(400, "Cannot load local files without `--allowed-local-media-path`.")
        return path.read_bytes()


def _sound(data):
    if len(data) > 25 * 2**20:
        raise Refusal(400, "Maximum file size exceeded. Set VLLM_MAX_AUDIO_CLIP_FILESIZE_MB.")
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(data)) as container:
        if not container.streams.audio:
            raise Refusal(400, "No audio found in the video.")
        blocks = [
            b for frame in [*container.decode(audio=0), None] for b in resampler.resample(frame)
        ]
    sound = np.concatenate([block.to_ndarray()[0] for block in blocks])
    if len(sound) > 600 * RATE:
        raise Refusal(400, "Audio is too long. Set VLLM_MAX_AUDIO_DECODE_DURATION_S.")
    return sound


def _hash(data):
    return hashlib.sha256(data).hexdigest()[:16]


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._serve({"/health": dict, "/v1/models": self.server.owner.listing})

    def do_POST(self):
        owner, data = self.server.owner, self.rfile.read(int(self.headers["Content-Length"]))
        self._serve(
            {
                "/v1/chat/completions": lambda: owner.chat(json.loads(data)),
                "/v1/audio/transcriptions": lambda: owner.transcribe(self._form(data)),
            }
        )

    def _form(self, data):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + data).get_payload()
        names = (part.get_param("name", header="content-disposition") for part in parts)
        return {name: p.get_payload(decode=True) for name, p in zip(names, parts, strict=True)}

    def _serve(self, routes):
        owner, given = self.server.owner, self.headers["Authorization"]
        owner.requests += 1
        try:
            if self.path not in routes:
                raise Refusal(404, "Not Found")
            if owner.key and self.path != "/health" and given != f"Bearer {owner.key}":
                raise Refusal(401, f"Incorrect API key provided: {given}")
            status, answer = 200, routes[self.path]()
        except Refusal as refusal:
            status = refusal.status
            answer = {"error": {"message": refusal.message, "param": refusal.param, "code": status}}
        content = json.dumps(answer).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
