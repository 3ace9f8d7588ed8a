"""The registry of actions and their handlers. The board, the help and the command palette all read `ACTIONS`."""

from collections.abc import Callable, Sequence
from functools import partial

from tracker.commands.handlers.attacks import AttackCommand
from tracker.commands.handlers.damage import DamageCommand
from tracker.commands.handlers.edits import RemoveCommand
from tracker.commands.handlers.effects import ClearCommand
from tracker.commands.handlers.healing import AidCommand, HealCommand, UseCommand, rank_first_aid_helpers
from tracker.commands.handlers.inventory import GiveCommand, TakeCommand
from tracker.commands.handlers.time import (
    HOLDING_CONDITION,
    DelayTurnCommand,
    EndFightCommand,
    NextRoundCommand,
    NextTurnCommand,
    SkipToNextTimerCommand,
    StartFightCommand,
    TakeHeldTurnCommand,
    WaitCommand,
)
from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.grammar import get_grammar
from tracker.commands.parsing.targets import Targets, TargetSelector
from tracker.core import limits
from tracker.core.duration import SECONDS_PER_MINUTE
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.command import Command
from tracker.engine.plugin import KeyBinding
from tracker.engine.roles import find_first_aid_plugin
from tracker.rulesets.registry import PLUGIN_KEY_BINDINGS
from tracker.session.commands.files import StoreTemplateCommand
from tracker.session.commands.history import RedoCommand, UndoCommand
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.session.commands.reports import ForecastCommand, PostCommand, RecapCommand
from tracker.simulation.triage import find_most_urgent_first_aid_target
from tracker.tui.gm_screen import GmScreen
from tracker.tui.modes import preferences, turn_menus
from tracker.tui.modes.action import Action
from tracker.tui.modes.base import Mode
from tracker.tui.modes.combatant_prompts import CombatantSearchMode, InitiativePromptMode
from tracker.tui.modes.commands.attack_prompt import AttackPromptMode
from tracker.tui.modes.commands.command_prompt import CommandPromptMode
from tracker.tui.modes.commands.specialized_prompts import (
    AddPromptMode,
    CheckPromptMode,
    EffectPromptMode,
    PartyPromptMode,
    RestPromptMode,
)
from tracker.tui.modes.commands.submission import submit_command, submit_command_with_auto_label
from tracker.tui.modes.corrections import CorrectionMode
from tracker.tui.modes.detail_pages import JournalMode, SheetMode
from tracker.tui.offers import Offer
lazy from tracker.tui.modes.character_form import CharacterFormMode
lazy from tracker.tui.modes.encounters.browser import EncounterBrowserMode
lazy from tracker.tui.modes.encounters.file_actions import open_file_forecast
lazy from tracker.tui.modes.help import HelpMode, open_command_palette
lazy from tracker.tui.modes.library_browser import LibraryBrowserMode
lazy from tracker.tui.modes.players.server_control import open_server_page  # its dependencies use 3 MiB

type ActionHandler = Callable[[GmScreen], None]

_JOURNAL_SCROLL_ROW_COUNT = 4
# Plugin commands are looked up by verb, because only the plugin registry may import a plugin.
_COMMANDS_BY_VERB = ALL_COMMANDS.command_classes_by_verb


def _create_submit_handler(command: Command, argument_text: str = "") -> ActionHandler:
    """Return a handler that submits `command`."""
    return lambda screen: submit_command_with_auto_label(screen, command, argument_text)


def _create_open_mode_handler(create_mode: Callable[[GmScreen], Mode]) -> ActionHandler:
    """Return a handler that opens the mode returned by `create_mode`."""
    return lambda screen: create_mode(screen).open()


def _create_open_prompt_handler(command_class: type[Command]) -> ActionHandler:
    """Return a handler that prompts for the arguments of `command_class`."""
    return lambda screen: CommandPromptMode(screen, command_class).open()


def _create_submit_or_start_handler(command: Command) -> ActionHandler:
    """Return a handler that submits `command` during a fight, and otherwise starts the fight."""

    def submit_or_start_fight(screen: GmScreen) -> None:
        fight = screen.required_controller.state.encounter.fight
        submit_command_with_auto_label(screen, command if fight else StartFightCommand())

    return submit_or_start_fight


def _create_move_selection_handler(index_delta: int) -> ActionHandler:
    """Return a handler that moves the selection by `index_delta` combatants."""

    def move_selection(screen: GmScreen) -> None:
        controller = screen.required_controller
        controller.select_index(controller.selected_index + index_delta)
        if abs(index_delta) == 1:
            controller.narrow_selection_to_member()

    return move_selection


def _create_journal_scroll_handler(row_delta: int) -> ActionHandler:
    """Return a handler that scrolls the journal back by `row_delta` rows."""

    def scroll_journal(screen: GmScreen) -> None:
        controller = screen.required_controller
        controller.journal_scroll_offset = max(0, controller.journal_scroll_offset + row_delta)

    return scroll_journal


def _create_targeted_prompt_action(summary: Message, command_class: type[Command]) -> Action:
    """Return an action that opens a prompt for `command_class`, targeting the marked or selected combatants."""

    def open_prompt(screen: GmScreen) -> None:
        CommandPromptMode(screen, command_class, screen.required_controller.marked_or_selected_combatants).open()

    return Action(summary, open_prompt, requires_selection=True, required_command=command_class)


def _create_targeted_submit_action(summary: Message, command_class: type[Command]) -> Action:
    """Return an action that submits a `command_class`, targeting the marked or selected combatants."""
    create_command: Callable[..., Command] = command_class

    def submit_for_targets(screen: GmScreen) -> None:
        targets = Targets.from_combatants(screen.required_controller.marked_or_selected_combatants)
        submit_command_with_auto_label(screen, create_command(targets=targets))

    return Action(summary, submit_for_targets, requires_selection=True, required_command=command_class)


def _create_plugin_action(binding: KeyBinding) -> Action:
    """Return the action of a plugin's `binding`. Its key does nothing in a ruleset that lacks the command."""

    def submit_if_available(screen: GmScreen) -> None:
        if binding.command.is_available_in(screen.required_controller.state.ruleset):
            submit_command_with_auto_label(screen, binding.command)

    return Action(binding.summary, submit_if_available, required_command=type(binding.command))


def _submit_aim_command(screen: GmScreen) -> None:
    create_command: Callable[..., Command] = _COMMANDS_BY_VERB["aim"]
    attacker = screen.required_controller.ability_user
    submit_command_with_auto_label(
        screen, create_command(targets=Targets.from_combatants([attacker] if attacker else []))
    )


def _open_first_aid_prompt(screen: GmScreen) -> None:
    controller = screen.required_controller
    ruleset = controller.state.ruleset
    patients = [
        combatant for combatant in controller.marked_or_selected_combatants if find_first_aid_plugin(ruleset, combatant)
    ]
    if not patients:
        urgent_patient = find_most_urgent_first_aid_target(controller.state)
        patients = [urgent_patient] if urgent_patient else controller.marked_or_selected_combatants
    CommandPromptMode(screen, AidCommand, patients, _format_first_aid_by_option(screen, patients)).open()


def _format_first_aid_by_option(screen: GmScreen, patients: Sequence[Combatant]) -> str:
    """Return a `by=` option that names the best helper for the first of `patients`, or "" to keep the default.

    The default helper is the active combatant, which is unsuitable if it is down or is the patient's enemy.
    """
    state = screen.required_controller.state
    patient = patients[0]
    active_combatant = state.encounter.active_combatant
    if active_combatant and state.ruleset.is_up(active_combatant) and not active_combatant.is_enemy_of(patient):
        return ""
    ranked_helpers = rank_first_aid_helpers(state.ruleset, state.encounter.combatants, patient)
    allied_helpers = [helper for helper in ranked_helpers if not helper.is_enemy_of(patient)]
    if not allied_helpers:
        return ""
    keyword = screen.translate(get_grammar(AidCommand).get_option_keyword("by"))
    return f"{keyword}={tokenizer.quote_word(allied_helpers[0].name)}"


def _toggle_held_turn(screen: GmScreen) -> None:
    combatant = screen.required_controller.selected_combatant
    if combatant and combatant.has_condition(HOLDING_CONDITION):
        submit_command_with_auto_label(screen, TakeHeldTurnCommand(targets=Targets.from_combatants([combatant])))
    else:
        submit_command_with_auto_label(screen, DelayTurnCommand())


def _remove_dead_foes(screen: GmScreen) -> None:
    state = screen.required_controller.state
    dead_foes = Targets.from_selectors([TargetSelector("dead_foes")], state.ruleset, state.encounter.combatants)
    if not dead_foes.ids:
        raise UserError("There is no dead foe to remove.")
    submit_command_with_auto_label(screen, RemoveCommand(targets=dead_foes))


def _open_forecast(screen: GmScreen) -> None:
    controller = screen.required_controller
    autosave = controller.autosave
    # A scene in preparation has no party, so its file is forecast against the party of the last played encounter.
    if autosave.is_preparing_scene and autosave.flush():
        scene_path = autosave.save_file.path if autosave.save_file else controller.source_path
        if scene_path:
            open_file_forecast(screen, scene_path)
            return
    submit_command_with_auto_label(screen, ForecastCommand())


def _record_offer_acceptance(screen: GmScreen) -> Offer:
    """Report the pending offer as accepted and return it, without executing its command."""
    offer = screen.pending_offer
    if not offer:
        raise UserError("There is no pending offer to accept.")
    if offer.decision_callback:
        offer.decision_callback(True)
    return offer


def _accept_and_submit_offer(screen: GmScreen) -> None:
    offer = _record_offer_acceptance(screen)
    if offer.command:
        submit_command(screen, offer.command, screen.translate(offer.history_label))


def _accept_offer_and_open_prompt(screen: GmScreen) -> None:
    command = screen.pending_offer.command if screen.pending_offer else None
    if not isinstance(command, AttackCommand) or command.remaining:
        raise UserError("There is no offered ability to edit.")
    _record_offer_acceptance(screen)
    ability_label = screen.required_controller.state.ruleset.get_label("attack", command.name)
    AttackPromptMode(screen, screen.translate(ability_label), template_command=command).open()


def _open_selected_combatant_form(screen: GmScreen) -> None:
    CharacterFormMode(screen, screen.required_controller.selected_combatant).open()


def _reset_board_and_reject_offer(screen: GmScreen) -> None:
    """Clear the marks, the announcements, the journal's scroll offset and the save warning, and reject the offer."""
    controller = screen.required_controller
    controller.marked_ids = set()
    controller.announcements = []
    controller.journal_scroll_offset = 0
    controller.interrupted_wait = None
    controller.autosave.dismiss_warning()
    if screen.pending_offer and screen.pending_offer.decision_callback:
        screen.pending_offer.decision_callback(False)


# A lazily imported name is used inside a lambda, since a direct reference would import it with this module.
ACTIONS: dict[str, Action] = {
    "next": Action(_("Next turn (starts the fight)"), _create_submit_or_start_handler(NextTurnCommand())),
    "round": Action(_("Next round"), _create_submit_handler(NextRoundCommand())),
    "minute": Action(
        _("One minute passes"), _create_submit_handler(WaitCommand.from_seconds(SECONDS_PER_MINUTE), "1m")
    ),
    "wait": Action(_("Wait…"), _create_open_prompt_handler(WaitCommand)),
    "skip": Action(_("Skip to what is due next"), _create_submit_handler(SkipToNextTimerCommand())),
    "rest": Action(_("Rest or nap…"), _create_open_mode_handler(RestPromptMode)),
    "alarm": Action(_("Set an alarm…"), _create_open_prompt_handler(_COMMANDS_BY_VERB["alarm"])),
    "fight": Action(_("Start or end the fight"), _create_submit_or_start_handler(EndFightCommand())),
    "hold": Action(_("Hold the turn, or let the selected holder act"), _toggle_held_turn),
    "attack": Action(_("Attack the selected…"), _create_open_mode_handler(AttackPromptMode), requires_selection=True),
    "opportunity": Action(_("Opportunity attack on the one acting…"), turn_menus.open_opportunity_attack_menu),
    "area": Action(_("Enter or leave an area or an aura…"), turn_menus.open_area_menu, requires_selection=True),
    "aim": Action(
        _("The one acting aims, or goes on aiming"),
        _submit_aim_command,
        requires_selection=True,
        required_command=_COMMANDS_BY_VERB["aim"],
    ),
    "check": Action(_("Check or save…"), _create_open_mode_handler(CheckPromptMode), requires_selection=True),
    "damage": _create_targeted_prompt_action(_("Damage…"), DamageCommand),
    "heal": _create_targeted_prompt_action(_("Heal…"), HealCommand),
    "effect": Action(_("Condition or effect…"), _create_open_mode_handler(EffectPromptMode), requires_selection=True),
    "clear": _create_targeted_prompt_action(_("End a condition…"), ClearCommand),
    "poison": _create_targeted_submit_action(_("Poison"), _COMMANDS_BY_VERB["poison"]),
    "aid": Action(_("First aid…"), _open_first_aid_prompt, requires_selection=True, required_command=AidCommand),
    "use": _create_targeted_prompt_action(_("Use an item…"), UseCommand),
    "give": _create_targeted_prompt_action(_("Give gear, or raise a counter…"), GiveCommand),
    "take": _create_targeted_prompt_action(_("Take gear, or lower a counter…"), TakeCommand),
    "add": Action(_("Add, or paste a stat block…"), _create_open_mode_handler(AddPromptMode)),
    "party": Action(_("Add the party…"), _create_open_mode_handler(PartyPromptMode)),
    "character": Action(_("Enter a character on a form"), lambda screen: CharacterFormMode(screen).open()),
    "library": Action(_("Browse the library"), lambda screen: LibraryBrowserMode(screen).open()),
    "initiatives": Action(
        _("Type everyone’s initiative…"), _create_open_mode_handler(InitiativePromptMode), requires_selection=True
    ),
    "edit": Action(_("Edit the selected"), _open_selected_combatant_form, requires_selection=True),
    "remove": _create_targeted_submit_action(_("Remove from the encounter"), RemoveCommand),
    "clear_dead": Action(_("Clear the dead foes away"), _remove_dead_foes),
    "keep": _create_targeted_submit_action(_("Keep in the library"), StoreTemplateCommand),
    "down": Action(_("Select the next"), lambda screen: screen.required_controller.select_adjacent_row(1)),
    "up": Action(_("Select the previous"), lambda screen: screen.required_controller.select_adjacent_row(-1)),
    "next_member": Action(_("Select the next, within squads and the dead too"), _create_move_selection_handler(1)),
    "previous_member": Action(
        _("Select the previous, within squads and the dead too"), _create_move_selection_handler(-1)
    ),
    "first": Action(_("Select the first"), _create_move_selection_handler(-limits.MAX_COMBATANTS)),
    "last": Action(_("Select the last"), _create_move_selection_handler(limits.MAX_COMBATANTS)),
    "mark": Action(
        _("Mark, to target several"),
        lambda screen: screen.required_controller.toggle_selected_mark(),
        requires_selection=True,
    ),
    "find": Action(_("Find by name…"), _create_open_mode_handler(CombatantSearchMode), requires_selection=True),
    "sheet": Action(_("Full sheet"), _create_open_mode_handler(SheetMode), requires_selection=True),
    "undo": Action(_("Undo"), _create_submit_handler(UndoCommand())),
    "redo": Action(_("Redo"), _create_submit_handler(RedoCommand())),
    "correct": Action(_("Correct an earlier roll or command…"), _create_open_mode_handler(CorrectionMode)),
    "offer": Action(_("Play what is offered, such as a reaction or a legendary action"), _accept_and_submit_offer),
    "edit_offer": Action(_("Change the ability that is offered, and play it…"), _accept_offer_and_open_prompt),
    "command": Action(_("Any command…"), _create_open_mode_handler(CommandPromptMode)),
    "journal": Action(_("The whole journal, blow by blow"), _create_open_mode_handler(JournalMode)),
    "story": Action(
        _("The journal of the selected"), _create_open_mode_handler(partial(JournalMode, selected_only=True))
    ),
    "older": Action(_("Scroll the journal back"), _create_journal_scroll_handler(_JOURNAL_SCROLL_ROW_COUNT)),
    "newer": Action(_("Scroll the journal forward"), _create_journal_scroll_handler(-_JOURNAL_SCROLL_ROW_COUNT)),
    "forecast": Action(_("The odds of this fight"), _open_forecast),
    **{name: _create_plugin_action(binding) for name, binding in PLUGIN_KEY_BINDINGS.items()},
    "recap": Action(_("Write the recap…"), _create_open_prompt_handler(RecapCommand)),
    "post": Action(_("Copy a post for a forum or a chat…"), _create_open_prompt_handler(PostCommand)),
    "web": Action(_("Players’ view on phones"), lambda screen: open_server_page(screen)),
    "encounters": Action(_("Encounters and scenes"), lambda screen: EncounterBrowserMode(screen).open()),
    "dice_mode": Action(
        _("Players roll their own dice, and you type faces or totals"), preferences.confirm_dice_mode_change
    ),
    "theme": Action(_("Theme…"), _create_open_mode_handler(preferences.ThemeMenuMode)),
    "language": Action(_("Language: English / Français"), preferences.confirm_language_change),
    "help": Action(_("Help"), lambda screen: HelpMode(screen, ACTIONS).open()),
    "palette": Action(_("Find any action"), lambda screen: open_command_palette(screen, ACTIONS)),
    "cancel": Action(_("Cancel; clear the marks"), _reset_board_and_reject_offer),
    "quit": Action(_("Quit (all is saved)"), lambda screen: screen.mode_stack[-1].request_quit()),
}


def open_ability_prompt(screen: GmScreen, digit: str) -> None:
    """Open the attack prompt for the ability numbered `digit` on the attacker's sheet, if there is one."""
    controller = screen.required_controller
    attacker = controller.ability_user
    if attacker and int(digit) <= len(get_abilities(controller.state.ruleset, attacker)):
        AttackPromptMode(screen, f"{digit} ").open()
