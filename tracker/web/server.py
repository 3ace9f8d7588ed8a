"""The web application, which serves the page and the player view and forwards seat requests, behind a URL token."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from tracker.core.i18n.messages import _
from tracker.session.save_watcher import POLL_INTERVAL_SECONDS, SaveWatcher
from tracker.web import validation
from tracker.web.gm_connection import GmConnection
from tracker.web.protocol import SeatClaimRequest

MAX_EVENT_STREAMS = 200
_MAX_CONNECTIONS = 400
# Must be shorter than `HEARTBEAT_TIMEOUT_MS` in page.js, after which the page marks itself as stale.
_HEARTBEAT_INTERVAL_SECONDS = 4
_HEARTBEAT_MESSAGE = b"event: alive\ndata:\n\n"
# The file name and the media type for each URL path.
_STATIC_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_PAGE_LABELS = {
    "waiting": _("Waiting for the game master…"),
    "stale": _("Out of date: trying to reconnect…"),
    "order": _("Initiative"),
    "journal": _("Journal"),
    "toPlay": _("to play"),
    "then": _("then"),
    "choose": _("Tap your character to keep them on top."),
    "claim": _("Tap your character to take their seat."),
    "faces": _("The dice"),
    "total": _("My total"),
    "auto": _("Roll for me"),
    "propose": _("Propose"),
    "endTurn": _("End my turn"),
    "failed": _("That did not get through: try again."),
}
_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600


class _StateBroadcaster:
    """The source of the event streams. A slow client skips to the latest state, so no backlog accumulates."""

    def __init__(self, watcher: SaveWatcher, gm_connection: GmConnection) -> None:
        self._watcher = watcher
        self._gm_connection = gm_connection
        self.stream_count = 0
        self.state_json = self._encode_state()
        self._state_changed_event = asyncio.Event()

    def _encode_state(self) -> bytes:
        watcher = self._watcher
        labels = {key: watcher.translate(label) for key, label in _PAGE_LABELS.items()}
        view = msgspec.to_builtins(watcher.player_view) if watcher.player_view else {"combatants": []}
        display_settings = {"language": watcher.translate.language, "theme": watcher.theme, "labels": labels}
        return msgspec.json.encode({**view, **display_settings, "stale": watcher.is_stale})

    def notify_streams(self) -> None:
        self._state_changed_event.set()
        self._state_changed_event = asyncio.Event()

    async def poll_save_and_notify_streams(self) -> None:
        """Poll the save until cancelled, and notify the streams whenever the state changes."""
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            seating = self._gm_connection.seating_state
            if seating.language:
                self._watcher.set_language_and_theme(seating.language, seating.theme)
            if await asyncio.to_thread(self._watcher.reload_if_changed):
                state_json = self._encode_state()
                if state_json != self.state_json:
                    self.state_json = state_json
                    self.notify_streams()

    async def iter_server_sent_events(self, digest: str) -> AsyncIterator[bytes]:
        """Yield server-sent events for the shared state and for the seat of `digest`, but never for another seat."""
        self.stream_count += 1
        try:
            previous_messages = b"", b""
            while True:
                # Read before the yield, so that a change during the yield is not missed.
                changed = self._state_changed_event
                seat_json = msgspec.json.encode(
                    {
                        "open": self._gm_connection.seating_state.accepts_requests,
                        "seat": self._gm_connection.find_seat_view(digest),
                    }
                )
                messages = b"data: " + self.state_json + b"\n\n", b"event: seat\ndata:" + seat_json + b"\n\n"
                payload = b"".join(new for new, old in zip(messages, previous_messages, strict=True) if new != old)
                yield payload or _HEARTBEAT_MESSAGE
                previous_messages = messages
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _HEARTBEAT_INTERVAL_SECONDS)
        finally:
            self.stream_count -= 1


class _SeatEndpoint:
    """The endpoint that validates seat requests and forwards them to the GM process."""

    def __init__(self, gm_connection: GmConnection, token: str, server_hostname: str) -> None:
        self._gm_connection = gm_connection
        self._token = token
        self._server_hostname = server_hostname
        self._rate_limiter = validation.RateLimiter()

    async def handle_request(self, request: Request) -> Response:
        try:
            return await self._authorize_and_forward_request(request)
        except validation.RequestRejectedError as error:
            return Response(status_code=error.status_code)
        except TimeoutError:
            return Response(status_code=HTTPStatus.GATEWAY_TIMEOUT)

    async def _authorize_and_forward_request(self, request: Request) -> Response:
        secret = request.cookies.get(validation.SEAT_COOKIE_NAME, "")
        seat = self._gm_connection.find_seat_view(validation.hash_secret(secret))
        is_seated = seat is not None and seat.is_accepted
        validation.validate_same_origin(request, self._server_hostname)
        client_host = request.client.host if request.client else ""
        self._rate_limiter.consume_quota(secret if is_seated else client_host)
        seat_request = await validation.read_seat_request(request)
        is_authorized = is_seated or isinstance(seat_request, SeatClaimRequest)
        if not self._gm_connection.seating_state.accepts_requests or not is_authorized:
            raise validation.RequestRejectedError(HTTPStatus.FORBIDDEN)

        if not seat:
            # Only a secret that the server generated can hold a seat.
            secret = secrets.token_urlsafe()
        error_message = await self._gm_connection.forward_request(validation.hash_secret(secret), seat_request)
        status_code = HTTPStatus.CONFLICT if error_message else HTTPStatus.OK
        response = JSONResponse({"refusal": error_message}, status_code, _RESPONSE_HEADERS)
        if not seat and not error_message:
            response.set_cookie(
                validation.SEAT_COOKIE_NAME,
                secret,
                max_age=_COOKIE_MAX_AGE_SECONDS,
                path=f"/{self._token}/",
                httponly=True,
                samesite="strict",
            )
        return response


def create_app(watcher: SaveWatcher, token: str, server_hostname: str, *, has_gm_connection: bool) -> Starlette:
    """Return the application that serves the view of `watcher` under `/{token}/`. Seats need `has_gm_connection`."""
    gm_connection = GmConnection()
    broadcaster = _StateBroadcaster(watcher, gm_connection)
    seat_endpoint = _SeatEndpoint(gm_connection, token, server_hostname)
    page_directory = Path(__file__).parent / "page"
    static_files = {
        path: ((page_directory / file_name).read_bytes(), media_type)
        for path, (file_name, media_type) in _STATIC_FILES.items()
    }

    async def route_request(request: Request) -> Response:
        _token, separator, path = request.path_params["path"].partition("/")
        if not separator:
            return RedirectResponse(f"/{token}/")
        if request.method == "POST":
            if path != "seat":
                return Response(status_code=HTTPStatus.METHOD_NOT_ALLOWED)
            return await seat_endpoint.handle_request(request)
        if path == "state":
            return Response(broadcaster.state_json, media_type="application/json", headers=_RESPONSE_HEADERS)
        if path == "events":
            return _open_event_stream(broadcaster, request)
        if path not in static_files:
            return Response(status_code=HTTPStatus.NOT_FOUND)
        content, media_type = static_files[path]
        return Response(content, media_type=media_type, headers=_RESPONSE_HEADERS)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        watch_task = asyncio.create_task(broadcaster.poll_save_and_notify_streams())
        if has_gm_connection:
            gm_connection.start_reader_thread(broadcaster.notify_streams)
        yield
        watch_task.cancel()

    routes = [Route("/{path:path}", route_request, methods=["GET", "POST"])]
    return Starlette(routes=routes, middleware=[Middleware(validation.TokenMiddleware, token)], lifespan=lifespan)


def _open_event_stream(broadcaster: _StateBroadcaster, request: Request) -> Response:
    if broadcaster.stream_count >= MAX_EVENT_STREAMS:
        return Response(status_code=HTTPStatus.SERVICE_UNAVAILABLE)
    digest = validation.hash_secret(request.cookies.get(validation.SEAT_COOKIE_NAME, ""))
    return StreamingResponse(
        broadcaster.iter_server_sent_events(digest), media_type="text/event-stream", headers=_RESPONSE_HEADERS
    )


def run_server(app: Starlette, listener: socket.socket) -> None:
    """Serve `app` on `listener`, blocking until the server is stopped."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="critical",
        access_log=False,
        server_header=False,
        ws="none",
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=0,
    )
    uvicorn.Server(config).run([listener])
