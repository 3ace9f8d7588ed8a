"""Management of the players' seats.

This is the only module that acts on a browser's request, and a proposal is executed only when the GM accepts it.
"""

import secrets
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tracker.commands.handlers.attacks import AttackCommand, describe_attack_command_line
from tracker.commands.handlers.time import NextTurnCommand
from tracker.commands.parsing.targets import Targets
from tracker.core.dice.answers import DiceNeededError
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.core.model.combatant import Combatant
from tracker.game import retroactive_commands
from tracker.game.state import GameState
from tracker.presentation import journal
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.presentation.player_view import seat_view
from tracker.presentation.player_view.seat_view import SeatView
from tracker.storage.server_state import Seat, ServerState, save_server_state
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes.commands.dice_prompt import DicePromptMode
from tracker.tui.offers import Offer
from tracker.web.process import ServerProcess
from tracker.web.protocol import (
    DiceAnswerRequest,
    ForwardedResponse,
    ProposalRequest,
    SeatClaimRequest,
    SeatingState,
    SeatRequest,
)

_TICKET_BYTE_COUNT = 4


class _ProposalKey(NamedTuple):
    """A seat can have two pending proposals: an ability and the end of its turn."""

    digest: str
    ends_turn: bool


def _is_offer_still_valid(state: GameState, offer: Offer) -> bool:
    """Return whether `offer` still applies after another command. A reaction applies only to the previous one."""
    if not isinstance(offer.command, AttackCommand):
        return True
    try:
        _attacker, ability = offer.command.build_plan(state.create_context()).ability_uses[0]
    except UserError:
        return False
    return not ability.reaction


def _find_seated_combatant(state: GameState, seat: Seat, save_path: str) -> Combatant | None:
    """Return the party member of `seat`: by id if `seat` refers to `save_path`, and otherwise by name."""
    combatant = state.encounter.find_combatant(seat.combatant_id) if seat.save_path == save_path else None
    if not combatant:
        combatant = next((member for member in state.encounter.party if member.name == seat.character_name), None)
    return combatant if combatant and combatant.side == "party" else None


def _build_end_turn_offer(state: GameState, combatant: Combatant) -> Offer:
    if not seat_view.is_combatant_acting(state, combatant):
        raise UserError("It is not your turn.")
    description = _("{combatant} ends their turn", combatant=combatant.name)
    return Offer(description, _("next"), NextTurnCommand(), NextTurnCommand.get_verb())


def _build_ability_offer(state: GameState, combatant: Combatant, proposal: ProposalRequest) -> Offer:
    """Return the offer for `proposal`, or raise `UserError` if its ability or targets are unavailable."""
    abilities = seat_view.list_proposable_abilities(state, combatant)
    ability = next((ability for ability in abilities if ability.name == proposal.ability_name), None)
    targets_by_name = seat_view.map_public_names_to_targets(state)
    if not ability or any(name not in targets_by_name for name in proposal.target_names):
        raise UserError(
            "“{name}” cannot be proposed: the ability or a target is unavailable.",
            name=truncate_text(proposal.ability_name),
        )
    if ability.is_retroactive:
        targets = [combatant]
    else:
        targets = [targets_by_name[name] for name in dict.fromkeys(proposal.target_names)]
    if not targets:
        raise UserError("{attack:attack} requires a target: choose one first.", attack=ability.name)
    command = AttackCommand(
        targets=Targets.from_combatants(targets),
        by=Targets.from_combatants([combatant]),
        name=ability.name,
        is_cast=not ability.is_attack,
        careful=True,
    )
    description = _(
        "{combatant} proposes {attack:attack} on {targets}",
        combatant=combatant.name,
        attack=ability.name,
        targets=summarize_combatant_names(targets),
    )
    with suppress(UserError):  # the GM sees the error on accepting the offer; it must not leak to the player
        if retroactive_change := command.build_retroactive_change(state.create_context()):
            event = retroactive_commands.dry_run_retroactive_command(state, command, retroactive_change)
            description = _(
                "{combatant} proposes {attack:attack} against {result}",
                combatant=combatant.name,
                attack=ability.name,
                result=journal.describe_event_with_total(event),
            )
    history_label = describe_attack_command_line(state.ruleset, combatant, ability.name, targets)
    return Offer(description, _("play it"), command, history_label)


class SeatManager:
    """The handler of the players' requests. Each browser is identified by the digest of its secret."""

    def __init__(self, screen: GmScreen, server: ServerProcess, server_state: ServerState) -> None:
        self.server = server
        self.server_state = server_state
        self._screen = screen
        # Requests that await the GM's decision. A claim maps a digest to a character name.
        self._pending_claims: dict[str, str] = {}
        self._pending_proposals: dict[_ProposalKey, Offer] = {}
        # By digest: the single-use token that a proposal must carry, and the status message to display.
        self._tickets_by_digest: dict[str, str] = {}
        self._status_messages: dict[str, Translatable] = {}
        self._published_dependencies: object = None
        self._last_turn_key: object = None
        self._last_state: GameState | None = None

    @property
    def _playable_state(self) -> GameState | None:
        """The game state, or None if answers are disabled, no encounter is open, or a scene is being prepared."""
        controller = self._screen.controller
        if not controller or controller.autosave.is_preparing_scene or not self.server_state.accepts_answers:
            return None
        return controller.state

    def _find_dice_prompt(self) -> DicePromptMode | None:
        return next((mode for mode in self._screen.mode_stack if isinstance(mode, DicePromptMode)), None)

    def save_server_state(self) -> None:
        with self._screen.warn_on_write_error():
            save_server_state(self._screen.directories, self.server_state)

    def revoke_seat(self, digest: str) -> None:
        """Remove the seat of `digest` and its pending proposals."""
        del self.server_state.seats[digest]
        self._pending_proposals = {key: offer for key, offer in self._pending_proposals.items() if key.digest != digest}
        self.save_server_state()

    def stop_server(self) -> None:
        self.server.stop()

    @property
    def pending_offer(self) -> Offer | None:
        """The oldest pending proposal, or else the oldest pending claim."""
        if not self._playable_state:
            return None
        if self._pending_proposals:
            return next(iter(self._pending_proposals.values()))
        if not self._pending_claims:
            return None
        digest, character_name = next(iter(self._pending_claims.items()))
        description = _("A phone asks for {combatant}’s seat", combatant=character_name)
        return Offer(description, _("accept"), decision_callback=partial(self._apply_claim_decision, digest))

    def _apply_claim_decision(self, digest: str, is_accepted: bool) -> None:
        character_name = self._pending_claims.pop(digest)
        if is_accepted:
            self.server_state.seats[digest] = Seat(character_name)
            self.save_server_state()

    def _apply_proposal_decision(self, key: _ProposalKey, is_accepted: bool) -> None:
        del self._pending_proposals[key]
        self._status_messages[key.digest] = "" if is_accepted else _("The game master has set that aside.")

    def _sync_with_game(self, state: GameState) -> None:
        if state is not self._last_state:
            self._expire_proposals(state)
            self._tickets_by_digest = {}  # a ticket is valid only for the state that the browser was shown
            self._last_state = state
        self._rebind_and_save_seats(state)

    def _expire_proposals(self, state: GameState) -> None:
        """Drop the proposals that no longer apply to `state`, and set the status message of their seats."""
        turn_key = (self._screen.required_controller, state.encounter.fight)
        is_same_turn = turn_key == self._last_turn_key and state.redo_stack is None
        valid_proposals = {}
        status_messages = {}
        for key, offer in self._pending_proposals.items():
            if is_same_turn and _is_offer_still_valid(state, offer):
                valid_proposals[key] = offer
                status_messages[key.digest] = self._status_messages.get(key.digest, "")
            else:
                status_messages[key.digest] = _("Too late: the encounter has changed since this proposal was made.")
        self._pending_proposals = valid_proposals
        self._status_messages = status_messages
        self._last_turn_key = turn_key

    def _rebind_and_save_seats(self, state: GameState) -> None:
        """Bind each seat to its character in `state`, who may have been renamed or moved to another save."""
        save_file = self._screen.required_controller.autosave.save_file
        save_path = str(save_file.path) if save_file else ""
        seats = self.server_state.seats
        for digest, seat in seats.items():
            combatant = _find_seated_combatant(state, seat, save_path)
            updated_seat = Seat(combatant.name, combatant.id, save_path) if combatant else Seat(seat.character_name)
            if updated_seat != seat:
                seats[digest] = updated_seat
                self.save_server_state()

    def process_requests(self) -> None:
        """Respond to each request that the server has forwarded, or raise `UserError` if the server has stopped."""
        if not self.server.is_running:
            self._screen.seat_manager = None
            raise UserError("The server of the players’ page has stopped: press its key to restart it.")
        while self.server.pending_requests:
            forwarded_request = self.server.pending_requests.popleft()
            error_message = ""
            try:
                self._handle_request(forwarded_request.digest, forwarded_request.request)
            except UserError as error:
                error_message = self._screen.translate(error.message)
            # Publish first, so that the server knows the seat before the browser receives the response.
            self.publish_seat_views()
            self.server.enqueue_message(partial(ForwardedResponse, forwarded_request.request_id, error_message))

    def _handle_request(self, digest: str, request: SeatRequest) -> None:
        state = self._playable_state
        if not state:
            raise UserError("The game master is not taking answers just now.")
        self._sync_with_game(state)
        if isinstance(request, SeatClaimRequest):
            self._enqueue_seat_claim(state, digest, request.character_name)
            return
        combatant = self._find_combatant_by_digest(state, digest)
        if not combatant:
            raise UserError("This phone has no seat in this encounter.")
        if isinstance(request, DiceAnswerRequest):
            self._record_dice_answer(combatant, request)
        else:
            self._enqueue_proposal(state, digest, combatant, request)

    def _find_combatant_by_digest(self, state: GameState, digest: str) -> Combatant | None:
        seat = self.server_state.seats.get(digest)
        return state.encounter.find_combatant(seat.combatant_id) if seat else None

    def _enqueue_seat_claim(self, state: GameState, digest: str, name: str) -> None:
        if self._find_combatant_by_digest(state, digest) or not any(
            member.name == name for member in state.encounter.party
        ):
            raise UserError("Seat “{name}” is not available to this phone.", name=truncate_text(name))
        if any(seat.character_name == name for seat in self.server_state.seats.values()):
            raise UserError(
                "Another phone has seat “{name}”: ask the game master to release it.", name=truncate_text(name)
            )
        if name in self._pending_claims.values():
            raise UserError(
                "A request for seat “{name}” is already waiting for the game master.", name=truncate_text(name)
            )
        self._pending_claims[digest] = name

    def _collect_pending_rolls(self, combatant: Combatant) -> dict[str, DiceNeededError]:
        """Return the unanswered public rolls of `combatant`, by question id."""
        dice_prompt = self._find_dice_prompt()
        if not dice_prompt:
            return {}
        return {
            question_id: roll
            for question_id, roll in dice_prompt.collect_unanswered_public_rolls().items()
            if roll.request.roller.id == combatant.id
        }

    def _record_dice_answer(self, combatant: Combatant, answer: DiceAnswerRequest) -> None:
        dice_prompt = self._find_dice_prompt()
        roll = self._collect_pending_rolls(combatant).get(answer.question_id)
        if not dice_prompt or not roll:
            raise UserError("Too late: that roll is no longer asked for.")
        parsed_answer = seat_view.parse_seat_answer(roll, answer.text, as_total=answer.as_total)
        dice_prompt.record_remote_answer(answer.question_id, parsed_answer)

    def _enqueue_proposal(self, state: GameState, digest: str, combatant: Combatant, proposal: ProposalRequest) -> None:
        if not proposal.ticket or proposal.ticket != self._tickets_by_digest.get(digest):
            raise UserError("Too late: the encounter has changed since this proposal was made.")
        key = _ProposalKey(digest, ends_turn=not proposal.ability_name)
        if key.ends_turn:
            offer = _build_end_turn_offer(state, combatant)
        else:
            offer = _build_ability_offer(state, combatant, proposal)
        self._pending_proposals[key] = replace(offer, decision_callback=partial(self._apply_proposal_decision, key))
        self._status_messages[digest] = _("Sent to the game master.")
        del self._tickets_by_digest[digest]

    def publish_seat_views(self) -> None:
        """Send the server the view of each browser, if any of them may have changed."""
        state = self._playable_state
        view_factories = {}
        if state:
            self._sync_with_game(state)
            view_factories = self._issue_tickets_and_view_factories(state)
        page_settings = (self._screen.language, self._screen.settings.theme, state is not None)
        # The views are built later, off the UI thread, so changes are detected by comparing their arguments.
        dependencies = (page_settings, {digest: factory.args for digest, factory in view_factories.items()})
        if dependencies != self._published_dependencies:
            self._published_dependencies = dependencies
            self.server.enqueue_message(
                lambda: SeatingState(*page_settings, {digest: factory() for digest, factory in view_factories.items()})
            )

    def _issue_tickets_and_view_factories(self, state: GameState) -> dict[str, partial[SeatView]]:
        """Return a function that builds the view of each seat and pending claim, by digest. Issue missing tickets."""
        translate = self._screen.translate
        factories: dict[str, partial[SeatView]] = {}
        for digest in self.server_state.seats:
            if combatant := self._find_combatant_by_digest(state, digest):
                rolls = self._collect_pending_rolls(combatant)
                ticket = self._tickets_by_digest.setdefault(digest, secrets.token_hex(_TICKET_BYTE_COUNT))
                status_message = self._status_messages.get(digest, "")
                factories[digest] = partial(
                    seat_view.build_seat_view, state, combatant, rolls, ticket, status_message, translate
                )
        waiting_message = translate(_("Waiting for the game master…"))
        for digest, character_name in self._pending_claims.items():
            factories[digest] = partial(SeatView, character_name, False, waiting_message)
        return factories
