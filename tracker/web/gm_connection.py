"""The server's end of the pipes to the GM process, which alone decides the result of a player's request."""

import asyncio
import hmac
import os
import sys
import threading
from collections.abc import Callable
from itertools import count

import msgspec

from tracker.presentation.player_view.seat_view import SeatView
from tracker.web.protocol import ForwardedRequest, ForwardedResponse, SeatingState, SeatRequest, encode_json_line

_RESPONSE_TIMEOUT_SECONDS = 5


class GmConnection:
    """A connection to the GM process over stdin and stdout. If there is no such process, seating stays closed."""

    def __init__(self) -> None:
        self.seating_state = SeatingState()
        self._request_ids = count()
        self._pending_responses: dict[int, asyncio.Future[str]] = {}

    def start_reader_thread(self, on_seating_changed: Callable[[], None]) -> None:
        """Read messages from stdin in a thread, and call `on_seating_changed` in the event loop after each update.

        The pipe closes whenever the GM process ends, and the thread then terminates the server.
        """
        loop = asyncio.get_running_loop()

        def handle_message(message: SeatingState | ForwardedResponse) -> None:
            if isinstance(message, SeatingState):
                self.seating_state = message
                on_seating_changed()
                return
            future = self._pending_responses.get(message.request_id)
            if future and not future.done():
                future.set_result(message.error_message)

        def read_messages() -> None:
            decoder = msgspec.json.Decoder(SeatingState | ForwardedResponse)
            for line in sys.stdin.buffer:
                loop.call_soon_threadsafe(handle_message, decoder.decode(line))
            os._exit(0)

        threading.Thread(target=read_messages, daemon=True).start()

    def find_seat_view(self, digest: str) -> SeatView | None:
        """Return the seat for `digest`, or None. Every seat is compared, in constant time."""
        matching_seats = [
            seat
            for seat_digest, seat in self.seating_state.seats_by_digest.items()
            if hmac.compare_digest(seat_digest, digest)
        ]
        return matching_seats[0] if matching_seats else None

    async def forward_request(self, digest: str, request: SeatRequest) -> str:
        """Send `request` to the GM process, and return its error message or an empty string. Raise `TimeoutError`."""
        request_id = next(self._request_ids)
        future: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._pending_responses[request_id] = future
        try:
            line = encode_json_line(ForwardedRequest(request_id, digest, request))
            await asyncio.to_thread(os.write, sys.stdout.fileno(), line)
            return await asyncio.wait_for(future, _RESPONSE_TIMEOUT_SECONDS)
        finally:
            del self._pending_responses[request_id]
