"""Keeps other sites, and beyond loopback other people, away from the review server."""

import ipaddress
import os
import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from avforge.core.errors import InputError
from avforge.core.limits import REQUEST_BYTES

TOKEN_VARIABLE = "AVFORGE_REVIEW_TOKEN"

# Any port will do, since a tunnel may end on another.
_LOOPBACK = re.compile(r"(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_for(address: str) -> str | None:
    """The user's own, or a new one where others can reach the server."""
    if given := os.environ.get(TOKEN_VARIABLE):
        if not re.fullmatch(r"[\w-]{16,}", given, re.ASCII):
            raise InputError(f"{TOKEN_VARIABLE} must be 16 or more letters, digits, _ and -")
        return given
    return None if ipaddress.ip_address(address).is_loopback else secrets.token_urlsafe(24)


@dataclass(frozen=True, slots=True)
class Guard:
    """The token is the first step of every path. A cookie would go to the host's other ports."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = self._refusal(scope)
        answer = PlainTextResponse(refusal, 403) if refusal else self.app
        await answer(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, path = headers.get("host", ""), scope["path"]
        if self.token:
            first = path.removeprefix("/").partition("/")[0]
            if not secrets.compare_digest(first.encode(), self.token.encode()):
                return "Open the whole address that `avforge review` printed."
        elif not _LOOPBACK.fullmatch(host):
            # Another site can point its own name at this machine.
            return "Open this page as localhost or 127.0.0.1."
        if (origin := headers.get("origin")) and origin.partition("://")[2] != host:
            return "Other sites may not use this server."
        linked = path.endswith("/") and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not linked:
            return "Other sites may not use this server."
        if scope["method"] not in ("GET", "HEAD"):
            # No form can send JSON, and another site's script must ask first.
            if headers.get("content-type", "").partition(";")[0] != "application/json":
                return "Send JSON."
            if not 0 <= int(headers.get("content-length", -1)) <= REQUEST_BYTES.most:
                return f"Send a Content-Length of {REQUEST_BYTES} or less."
        return None
