"""The requests that a browser may send, and the JSON Lines messages between the server and the GM process."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct, field

from tracker.presentation.player_view.seat_view import SeatView


class _ProtocolMessage(Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of tagged messages."""


class SeatClaimRequest(_ProtocolMessage, frozen=True, tag="Claim"):
    """A request for the seat of `character_name`."""

    character_name: str = field(name="name")


class DiceAnswerRequest(_ProtocolMessage, frozen=True, tag="Answer"):
    """The answer to a dice prompt. If `text` is empty, the tracker rolls."""

    question_id: str = field(name="question")
    text: str = ""
    as_total: bool = False


class ProposalRequest(_ProtocolMessage, frozen=True, tag="Proposal"):
    """A proposal to use `ability_name` on `target_names`, or to end the turn if `ability_name` is empty."""

    ticket: str
    ability_name: str = field(default="", name="ability")
    target_names: tuple[str, ...] = field(default=(), name="targets")


SeatRequest = SeatClaimRequest | DiceAnswerRequest | ProposalRequest


class ForwardedRequest(Struct, frozen=True):
    """A request forwarded to the GM process, which identifies the browser only by the `digest` of its secret."""

    request_id: int
    digest: str
    request: SeatRequest


class ForwardedResponse(_ProtocolMessage, frozen=True, tag="Response"):
    """The response to the `ForwardedRequest` that has the same `request_id`."""

    request_id: int
    error_message: str = ""


class SeatingState(_ProtocolMessage, frozen=True, tag="Seating"):
    """The seats and display settings that the GM process publishes to the server."""

    language: str = ""
    theme: str = ""
    accepts_requests: bool = field(default=False, name="is_open")
    seats_by_digest: Mapping[str, SeatView] = {}


def encode_json_line(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"
