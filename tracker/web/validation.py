"""The checks that a browser's request must pass before it is forwarded to the GM process."""

import asyncio
import hashlib
import hmac
import ipaddress
import re
import time
from http import HTTPStatus

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tracker.web.protocol import SeatRequest

SEAT_COOKIE_NAME = "seat"
MAX_BODY_BYTES = 4096
MAX_REQUESTS_PER_SECOND = 20
_BODY_TIMEOUT_SECONDS = 5


class RequestRejectedError(Exception):
    """Raised when a request fails validation. The response has `status_code` and no body."""

    def __init__(self, status_code: int) -> None:
        self.status_code = status_code


class TokenMiddleware:
    """ASGI middleware that returns an empty 404 for any path without `token`, so that routing reveals nothing."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._has_token(scope["path"]):
            await self._app(scope, receive, send)
        else:
            await Response(status_code=HTTPStatus.NOT_FOUND)(scope, receive, send)

    def _has_token(self, path: str) -> bool:
        first_segment = path.removeprefix("/").partition("/")[0]
        return hmac.compare_digest(first_segment.encode(errors="replace"), self._token.encode())


def hash_secret(secret: str) -> str:
    """Return the SHA-256 hex digest of `secret`, or an empty string if `secret` is empty."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest() if secret else ""


def validate_same_origin(request: Request, server_hostname: str) -> None:
    """Reject `request` unless its Host is an IP address, localhost or `server_hostname`, and its Origin matches.

    Another site cannot forge Origin, and the Host check rejects a domain that is rebound to this address.
    """
    host = request.headers.get("host", "")
    hostname = re.sub(r":[0-9]+$", "", host).strip("[]")
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        if not hostname or hostname not in ("localhost", server_hostname):
            raise RequestRejectedError(HTTPStatus.FORBIDDEN) from None
    if request.headers.get("origin") != f"http://{host}":
        raise RequestRejectedError(HTTPStatus.FORBIDDEN)


class RateLimiter:
    """A per-client limit on the number of requests in a sliding window of one second."""

    def __init__(self) -> None:
        self._timestamps_by_client: dict[str, list[float]] = {}

    def consume_quota(self, client_key: str) -> None:
        """Record a request from `client_key`, or raise `RequestRejectedError` if it exceeds the limit."""
        now = time.monotonic()
        self._discard_expired_timestamps(now)
        timestamps = self._timestamps_by_client.setdefault(client_key, [])
        if len(timestamps) >= MAX_REQUESTS_PER_SECOND:
            raise RequestRejectedError(HTTPStatus.TOO_MANY_REQUESTS)
        timestamps.append(now)

    def _discard_expired_timestamps(self, now: float) -> None:
        for client_key, timestamps in list(self._timestamps_by_client.items()):
            timestamps[:] = [timestamp for timestamp in timestamps if now - timestamp < 1]
            if not timestamps:
                del self._timestamps_by_client[client_key]


async def read_seat_request(request: Request) -> SeatRequest:
    """Decode the body of `request`. Raise `RequestRejectedError` if it is too large, too slow or malformed."""
    body = b""
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise RequestRejectedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        seat_request: SeatRequest = msgspec.json.decode(body, type=SeatRequest)
    except TimeoutError, ClientDisconnect, msgspec.DecodeError, UnicodeError, RecursionError:
        raise RequestRejectedError(HTTPStatus.BAD_REQUEST) from None
    return seat_request
