"""The review page and its API."""

import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from avforge.core.errors import InputError
from avforge.core.schema import first_fault
from avforge.review.desk import Desk, Submission, Unknown, reviewer_named
from avforge.review.guard import Guard, token_for
from avforge.review.peaks import peaks_of

_MEDIA_TYPES = {".mp4": "video/mp4", ".flac": "audio/flac"}
# Clips are named by their checksums.
_UNCHANGING = {"Cache-Control": "private, max-age=86400, immutable"}


def serve(desk: Desk, reviewer: str, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Runs until it is stopped. `announce` is given the page's address."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. --port 0 takes any port."
        ) from None
    with listener:
        # Without this, each small reply waits 40 ms for the browser to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        name = socket.gethostname() if address in ("0.0.0.0", "::") else address
        config = uvicorn.Config(
            application(desk, reviewer, token),
            lifespan="off",
            ws="none",
            log_level="warning",
            # A paused video keeps its download open.
            timeout_graceful_shutdown=1,
        )
        shown = f"[{name}]" if ":" in name else name
        announce(f"http://{shown}:{port}/{f'{token}/' if token else ''}")
        uvicorn.Server(config).run([listener])


def application(desk: Desk, default_reviewer: str, token: str | None) -> ASGIApp:
    def reviewer(request: Request) -> str:
        # A tab can outlive its server. Its verdict must not go to an item that was rebuilt since.
        if request.query_params.get("sitting", desk.sitting) != desk.sitting:
            raise InputError("the server now has another release or mode. Reload the page.")
        return reviewer_named(request.query_params.get("reviewer", default_reviewer))

    def queue(request: Request) -> Response:
        return _json({"reviewer": (name := reviewer(request)), "queue": desk.queue(name)})

    def slide(request: Request) -> Response:
        return _json(desk.slide(reviewer(request), request.path_params["item"]))

    async def save(request: Request) -> Response:
        given = Submission.model_validate_json(await request.body())
        item = request.path_params["item"]
        return _json(await run_in_threadpool(desk.save, reviewer(request), item, given))

    def media(request: Request) -> Response:
        file, _ = desk.clip(request.path_params["path"])
        kind = _MEDIA_TYPES.get(file.suffix, "application/octet-stream")
        return FileResponse(file, media_type=kind, headers=_UNCHANGING)

    def peaks(request: Request) -> Response:
        file, clip = desk.clip(request.path_params["path"])
        found = peaks_of(file, clip.duration)
        return Response(found, media_type="application/octet-stream", headers=_UNCHANGING)

    routes: list[BaseRoute] = [
        Route("/api/queue", queue),
        Route("/api/items/{item:path}", slide),
        Route("/api/items/{item:path}", save, methods=["POST"]),
        Route("/clips/{path:path}", media),
        Route("/peaks/{path:path}", peaks),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    app = Starlette(
        routes=[Mount(f"/{token}", routes=routes)] if token else routes,
        exception_handlers=dict.fromkeys((InputError, ValidationError, OSError), _refuse),
    )
    return Guard(app, token)


def _json(content: object) -> Response:
    return Response(to_json(content), media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return PlainTextResponse(f"{error.strerror} ({error.filename or 'the workspace'})", 503)
    if isinstance(error, ValidationError):
        return PlainTextResponse(first_fault(error), 422)
    return PlainTextResponse(str(error), 404 if isinstance(error, Unknown) else 422)
