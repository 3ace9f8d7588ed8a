"""Tests for the seat API (claims, answers and proposals), over HTTP on the loopback interface."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

# Requests a DC 17 saving throw from Anne, then from Bruno. The damage is 10, halved on a success.
BREATH_ATTACK_KEYS = ":attack Anne,Bruno breath by=Ogre<enter>"
HP_AFTER_FAILED_SAVE = 30 - 10
HP_AFTER_SUCCESSFUL_SAVE = 30 - 10 // 2


class SeatClient:
    """An HTTP client that stores its seat cookie, like a player's browser."""

    def __init__(self, server):
        self.server = server
        self.cookie = ""

    @contextmanager
    def _open_response(self, method, path, body=None, extra_headers=()):
        url = urlsplit(self.server.url)
        headers = {"Origin": f"http://{url.netloc}", "Cookie": self.cookie, **dict(extra_headers)}
        with closing(HTTPConnection("127.0.0.1", url.port, timeout=30)) as connection:
            connection.request(method, url.path + path, body, headers)
            yield connection.getresponse()

    def _fetch_seat(self):
        with self._open_response("GET", "events") as stream:
            seat_event = next(line for line in stream if line.startswith(b'data:{"open"'))
        return json.loads(seat_event.removeprefix(b"data:"))["seat"]

    def post_without_polling(self, body, headers=()):
        """Post `body` without polling the GM screen, for a request that the server rejects instead of forwarding."""
        with self._open_response("POST", "seat", body, headers) as response:
            self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
            return SimpleNamespace(status=response.status, text=response.read().decode())

    def post_body(self, body, headers=()):
        """Post `body` from a worker thread, while this thread polls the GM screen so that it can respond."""
        with ThreadPoolExecutor() as executor:
            future = executor.submit(self.post_without_polling, body, headers)
            self.server.wait_until(future.done)
            return future.result()

    def send_request(self, request_type, **fields):
        return self.post_body(json.dumps({"type": request_type, **fields}))

    def wait_for_seat(self, predicate=bool):
        """Return this client's seat as soon as it exists and satisfies `predicate`."""

        def find_matching_seat():
            seat = self._fetch_seat()
            return seat if seat and predicate(seat) else None

        return self.server.wait_until(find_matching_seat)

    def wait_for_question_id(self):
        seat = self.wait_for_seat(lambda seat: seat["questions"])
        return seat["questions"][0]["id"]

    def fetch_ticket(self):
        return self.wait_for_seat()["ticket"]

    def submit_proposal(self, **fields):
        """Send a proposal, retrying until the server has published the current ticket."""
        self.server.wait_until(
            lambda: self.send_request("Proposal", ticket=self.fetch_ticket(), **fields).status == HTTPStatus.OK
        )


def create_seated_client(server, name):
    """Return a client whose claim on the combatant `name` the GM has accepted."""
    client = SeatClient(server)
    server.wait_until(lambda: client.send_request("Claim", name=name).status == HTTPStatus.OK)
    server.press_gm_keys("<tab>")
    client.wait_for_seat(lambda seat: seat["is_accepted"])
    return client


@pytest.fixture
def anne_client(seat_server):
    return create_seated_client(seat_server, "Anne")


@pytest.fixture
def lyra_client(seat_server):
    return create_seated_client(seat_server, "Lyra")


def test_claim_is_forbidden_when_seats_are_disabled(watch_server):
    response = SeatClient(watch_server).post_without_polling('{"type": "Claim", "name": "Anne"}')
    assert response.status == HTTPStatus.FORBIDDEN


def test_seat_answers_own_roll_once_and_gm_answers_remaining_roll(seat_server, anne_client):
    seat_server.press_gm_keys(BREATH_ATTACK_KEYS)
    question_id = anne_client.wait_for_question_id()
    seat = anne_client.wait_for_seat()
    # The DC is not sent. The question ID and the ticket are removed because they can contain any digits.
    assert "17" not in str(seat).replace(question_id, "").replace(seat["ticket"], "")

    # Neither is a face of a d20.
    assert anne_client.send_request("Answer", question=question_id, text="25").status == HTTPStatus.CONFLICT
    assert anne_client.send_request("Answer", question=question_id, text="pass").status == HTTPStatus.CONFLICT

    assert anne_client.send_request("Answer", question=question_id, text="18").status == HTTPStatus.OK
    assert "Too late" in anne_client.send_request("Answer", question=question_id, text="1").text
    seat_server.press_gm_keys("2<enter>")
    seat_server.gm_screen.game.assert_combatant("Anne", hp=HP_AFTER_SUCCESSFUL_SAVE)
    seat_server.gm_screen.game.assert_combatant("Bruno", hp=HP_AFTER_FAILED_SAVE)


def test_other_clients_cannot_answer_for_seat(seat_server, anne_client):
    bruno_client = create_seated_client(seat_server, "Bruno")
    anonymous_client = SeatClient(seat_server)
    pending_client = SeatClient(seat_server)
    assert pending_client.send_request("Claim", name="Anne").status == HTTPStatus.CONFLICT
    assert pending_client.send_request("Claim", name="Lyra").status == HTTPStatus.OK

    seat_server.press_gm_keys(BREATH_ATTACK_KEYS)
    question_id = anne_client.wait_for_question_id()
    assert bruno_client.send_request("Answer", question=question_id, text="20").status == HTTPStatus.CONFLICT
    assert anonymous_client.send_request("Answer", question=question_id, text="20").status == HTTPStatus.FORBIDDEN
    assert pending_client.send_request("Answer", question=question_id, text="20").status == HTTPStatus.FORBIDDEN
    assert anne_client.wait_for_question_id() == question_id


def test_answer_to_cancelled_roll_is_rejected(seat_server, anne_client):
    seat_server.press_gm_keys(BREATH_ATTACK_KEYS)
    question_id = anne_client.wait_for_question_id()
    seat_server.press_gm_keys(f"<escape>{BREATH_ATTACK_KEYS}")
    assert anne_client.send_request("Answer", question=question_id, text="20").status == HTTPStatus.CONFLICT


def test_secret_roll_prompts_only_gm(seat_server, anne_client):
    seat_server.press_gm_keys(":effect Anne doomed secret save=wis:15<enter>")
    assert anne_client.wait_for_seat()["questions"] == []
    prompt_lines = seat_server.gm_screen.lines[-5:-3]
    assert "Anne" in "\n".join(prompt_lines)


def test_roll_with_secret_modifier_prompts_only_gm(seat_server, anne_client):
    seat_server.press_gm_keys(":effect Anne cursed attack=-1d4 secret<enter>b<enter>")
    assert anne_client.wait_for_seat()["questions"] == []
    assert "to hit" in seat_server.gm_screen.text


def test_answer_does_not_advance_prompt_while_gm_is_typing(seat_server, anne_client):
    seat_server.press_gm_keys(f"{BREATH_ATTACK_KEYS}1")
    anne_client.send_request("Answer", question=anne_client.wait_for_question_id(), text="20")
    # The GM's 1 still applies to Anne, and the GM's 20 to Bruno.
    seat_server.press_gm_keys("<enter>20<enter>")
    seat_server.gm_screen.game.assert_combatant("Anne", hp=HP_AFTER_FAILED_SAVE)
    seat_server.gm_screen.game.assert_combatant("Bruno", hp=HP_AFTER_SUCCESSFUL_SAVE)


def test_proposal_consumes_ticket_and_requires_gm_approval(seat_server, anne_client):
    seat = anne_client.wait_for_seat()
    assert seat["targets"] == ["Ogre", "Anne", "Bruno", "Lyra"]

    def propose_attack(target_name):
        return anne_client.send_request("Proposal", ticket=seat["ticket"], ability="Sword", targets=[target_name])

    # The proposals arrive while the GM is typing a command that deals 1 damage to Anne.
    seat_server.press_gm_keys("d1")
    assert propose_attack("Spy").status == HTTPStatus.CONFLICT  # The target is hidden.
    assert propose_attack("Ogre").status == HTTPStatus.OK
    assert propose_attack("Ogre").status == HTTPStatus.CONFLICT  # The ticket is already used.
    seat_server.press_gm_keys("<enter>")
    assert "Anne proposes Sword on Ogre" in seat_server.gm_screen.text

    seat_server.press_gm_keys("<tab>18<enter>4<enter>")
    seat_server.gm_screen.game.assert_combatant("Ogre", hp=777 - (4 + 3))  # The Sword deals 1d8+3.
    seat_server.gm_screen.game.assert_combatant("Anne", hp=30 - 1)


def test_escape_or_undo_discards_proposal(seat_server, anne_client):
    for keys in ("<escape>", "d1<enter>u"):
        ticket = anne_client.fetch_ticket()
        assert anne_client.send_request("Proposal", ticket=ticket).status == HTTPStatus.OK
        assert "Anne ends their turn" in seat_server.gm_screen.text
        seat_server.press_gm_keys(keys)
        assert "ends their turn" not in seat_server.gm_screen.text
        anne_client.wait_for_seat(lambda seat, used_ticket=ticket: seat["ticket"] != used_ticket)


def test_end_turn_proposal_is_queued_after_attack_proposal(seat_server, anne_client):
    anne_client.submit_proposal(ability="Sword", targets=["Ogre"])
    anne_client.submit_proposal()
    assert "Anne proposes Sword" in seat_server.gm_screen.text
    seat_server.press_gm_keys("<tab>2<enter>")
    assert "Anne ends their turn" in seat_server.gm_screen.text


def test_seat_can_propose_only_reaction_out_of_turn(seat_server, lyra_client):
    seat_server.press_gm_keys(":dice 11<enter>:attack Lyra by=Ogre<enter>")
    assert lyra_client.send_request("Proposal", ticket=lyra_client.fetch_ticket()).status == HTTPStatus.CONFLICT
    lyra_client.submit_proposal(ability="shield")
    seat_server.press_gm_keys("<tab>")
    seat_server.gm_screen.game.assert_combatant("Lyra", hp=30)  # 11 + 3 hits defense 13 only without the shield.


def test_next_command_discards_reaction_proposal(seat_server, lyra_client):
    seat_server.press_gm_keys(":set Lyra attacks=Staff +2 1d6<enter>:dice 11<enter>:attack Lyra by=Ogre<enter>")
    lyra_client.submit_proposal(ability="shield")
    assert [ability["name"] for ability in lyra_client.wait_for_seat()["abilities"]] == ["shield"]
    seat_server.press_gm_keys("dbruno 1<enter>")
    assert "proposes" not in seat_server.gm_screen.text


def test_seat_follows_renamed_combatant_until_revoked(seat_server, anne_client):
    seat_server.press_gm_keys(":set Anne name=Annie<enter>")
    ticket = anne_client.wait_for_seat(lambda seat: seat["name"] == "Annie")["ticket"]
    seat_server.press_gm_keys("Wt<enter><escape>")
    # The status depends on whether the server process has already received the revocation.
    assert anne_client.send_request("Proposal", ticket=ticket).status in (HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT)
    assert seat_server.gm_screen.model.pending_offer is None


def test_seat_secret_is_not_written_to_disk(seat_server, anne_client, directories):
    seat_server.press_gm_keys(":set Anne name=Annie<enter>")
    anne_client.wait_for_seat(lambda seat: seat["name"] == "Annie")
    secret = anne_client.cookie.partition("=")[2].encode()
    file_paths = [path for path in directories.data_directory.rglob("*") if path.is_file()]
    assert [path for path in file_paths if secret in path.read_bytes()] == []


@pytest.mark.usefixtures("anne_client")
def test_regenerating_url_revokes_all_seats(seat_server):
    original_url = seat_server.url
    seat_server.press_gm_keys("Wn<enter><escape>")
    assert seat_server.url != original_url
    assert seat_server.gm_screen.model.seat_manager.server_state.seats == {}


def test_invalid_requests_are_rejected(seat_server, anne_client):
    valid_body = json.dumps({"type": "Proposal", "ticket": anne_client.fetch_ticket()})
    cross_origin_headers = {"Origin": "http://elsewhere.example"}
    cases = {
        "cross-origin": (valid_body, cross_origin_headers, HTTPStatus.FORBIDDEN),
        "DNS rebinding": (valid_body, {**cross_origin_headers, "Host": "elsewhere.example"}, HTTPStatus.FORBIDDEN),
        "body over 4096 bytes": (valid_body + " " * 4096, {}, HTTPStatus.CONTENT_TOO_LARGE),
        "deeply nested JSON": ("[" * 4000, {}, HTTPStatus.BAD_REQUEST),
        "invalid UTF-8": (b'{"type": "Claim", "name": "\xff"}', {}, HTTPStatus.BAD_REQUEST),
        "unknown type": ('{"type": "Damage"}', {}, HTTPStatus.BAD_REQUEST),
        "escape sequence": ('{"type": "Claim", "name": "\\u001b[2J[red]"}', {}, HTTPStatus.CONFLICT),
    }
    for case_name, (body, headers, expected_status) in cases.items():
        assert anne_client.post_body(body, headers).status == expected_status, case_name
    assert seat_server.gm_screen.model.pending_offer is None


def test_rate_limit_on_anonymous_client_does_not_block_seat(seat_server, anne_client):
    anonymous_client = SeatClient(seat_server)
    statuses = {anonymous_client.post_without_polling("{}").status for _ in range(200)}
    assert HTTPStatus.TOO_MANY_REQUESTS in statuses
    assert anne_client.send_request("Proposal", ticket=anne_client.fetch_ticket()).status == HTTPStatus.OK
