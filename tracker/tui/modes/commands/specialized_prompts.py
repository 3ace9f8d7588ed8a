"""Subclasses of the command prompt that add shorthand and defaults for one command each."""

import re
from itertools import takewhile
from typing import cast

from msgspec.structs import replace

from tracker.commands.handlers.add import AddCommand
from tracker.commands.handlers.checks import CheckCommand
from tracker.commands.handlers.effects import EffectCommand
from tracker.commands.handlers.time import LongRestCommand
from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.grammar import get_grammar
from tracker.commands.parsing.monsters import build_monster_spec
from tracker.commands.parsing.parser import parse_command_arguments
from tracker.commands.parsing.spec_arguments import AddRequest
from tracker.commands.parsing.stats import find_stat_key
from tracker.commands.parsing.targets import Targets, TargetSelector
from tracker.commands.spec import CombatantSpec
from tracker.core.i18n.messages import Translatable, _, join_with_spaces
from tracker.core.text.numbers import is_number
from tracker.engine import bestiary
from tracker.engine.command import Command
from tracker.engine.ruleset import Ruleset
from tracker.tui.components.styled_text import BLANK_LINE, Line, build_line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import PROMPT_TOGGLE_KEY, get_key_label
from tracker.tui.modes.commands.command_prompt import CommandPromptMode
from tracker.tui.modes.commands.completion import Completion
lazy from tracker.tui.modes.commands.import_review import try_open_paste_import_review

_MIN_SQUAD_SIZE = 3
_AMOUNT_PATTERN = re.compile(r"[-+]?(?:[0-9]|d[0-9]).*", re.IGNORECASE)


def _expand_hp_shorthand(ruleset: Ruleset, text: str) -> str:
    """Rewrite `Orc 15 HP` or `Orc 15` in `text` as `Orc hp=15`.

    `Orc AC 15 HP 22` is not rewritten, because each number belongs to the stat before it.
    """
    words = tokenizer.split_words(text)
    positional_words = list(takewhile(lambda word: not tokenizer.parse_key_value(word), words))
    positional_count = len(positional_words)
    for index in range(2, positional_count):
        amount, word = words[index - 1 : index + 1]
        next_word = words[index + 1] if index + 1 < positional_count else ""
        if (
            word.lower() in ("hp", "pv")
            and _AMOUNT_PATTERN.fullmatch(amount)
            and not _AMOUNT_PATTERN.fullmatch(next_word)
        ):
            return " ".join([*words[: index - 1], f"{word}={amount}", *words[index + 1 :]])

    if positional_count > 1:
        last_index = positional_count - 1
        previous_word, last_word = positional_words[-2:]
        is_stat_or_count = positional_count > 2 and (
            find_stat_key(ruleset, previous_word) or previous_word in ("x", "×")
        )
        has_hp = any(find_stat_key(ruleset, word.partition("=")[0]) in ("hp", "max_hp") for word in words[1:])
        if is_number(last_word.partition("/")[0]) and not is_stat_or_count and not has_hp:
            words[last_index - 1] = previous_word.removesuffix(",")
            words[last_index] = f"hp={last_word}"
    return " ".join(words)


class CheckPromptMode(CommandPromptMode):
    """A prompt for a check, which `PROMPT_TOGGLE_KEY` turns into a saving throw."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen, CheckCommand, screen.required_controller.marked_or_selected_combatants)
        self._is_saving_throw = False

    def handle_key(self, key: str) -> None:
        if key == PROMPT_TOGGLE_KEY:
            self._is_saving_throw = not self._is_saving_throw
        else:
            super().handle_key(key)

    def get_preview_dependencies(self) -> tuple[object, ...]:
        return *super().get_preview_dependencies(), self._is_saving_throw

    def parse_input(self) -> Command:
        command = cast(CheckCommand, super().parse_input())
        return replace(command, save=command.save or self._is_saving_throw)

    def render_input_suffix(self) -> Line:
        command, _preview = self.get_command_and_preview()
        key_label = get_key_label(PROMPT_TOGGLE_KEY)
        if self._is_saving_throw:
            suffix = _("a save ({key}: a check)", key=key_label)
        elif isinstance(command, CheckCommand) and command.is_save:  # the input itself makes it a save
            suffix = _("a save")
        else:
            suffix = _("({key}: a save)", key=key_label)
        return self.screen.render_text(suffix, "accent")


class EffectPromptMode(CommandPromptMode):
    """A prompt for an effect. A modifier needs no name: `ac=+2 3r` is named `ac +2`."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen, EffectCommand, screen.required_controller.marked_or_selected_combatants)

    def get_argument_text(self) -> str:
        text = self.editor.text.strip()
        key, value = tokenizer.parse_key_value(self.first_word) or ("", "")
        option = get_grammar(EffectCommand).find_option(self.controller.state.ruleset, key) if value else None
        if option and option.group_key:
            effect_name = f"{key} {tokenizer.remove_quotes(value)}"
            return f"{tokenizer.quote_word(effect_name)} {text}"
        return text


class AddPromptMode(CommandPromptMode):
    """A prompt that adds combatants. A group of three or more foes becomes a squad, unless Delete turns that off."""

    def __init__(self, screen: GmScreen, initial_text: str = "") -> None:
        super().__init__(screen, AddCommand)
        self.editor.reset_text(initial_text)
        self.accepts_imports = True
        self._is_auto_squad_enabled = True
        # Whether the last call to `parse_input` made the group a squad.
        self._adds_squad = False

    def handle_key(self, key: str) -> None:
        if key == "delete" and self.editor.cursor_index == len(self.editor.text):
            self._is_auto_squad_enabled = not self._is_auto_squad_enabled
        else:
            super().handle_key(key)

    def get_argument_text(self) -> str:
        return _expand_hp_shorthand(self.controller.state.ruleset, self.editor.text)

    def _parse_add_request(self) -> AddRequest:
        """Parse the input. A name with no stats refers to the bestiary's monster, unless the library has it."""
        ruleset = self.controller.session.parse_scope.ruleset
        request = cast(AddCommand, super().parse_input()).request
        spec = request.spec
        has_stats = request.template_name or spec.hp or spec.max_hp or spec.attacks
        if not spec.name or has_stats or spec.marker or spec.side == "party" or not ruleset.has_bestiary:
            return request
        monster_name = self._find_monster_name(spec.name)
        if not monster_name:
            return request
        template = build_monster_spec(ruleset, monster_name, prefers_french=self.screen.language == "fr")
        return replace(request, spec=replace(spec.with_template_defaults(template), name=template.name))

    def _find_monster_name(self, name: str) -> str | None:
        """Return the monster name that matches `name`, its singular or, for several words, its only search result."""
        ruleset = self.controller.state.ruleset
        candidates = [name, name.removesuffix("s")]
        if " " in name:
            monsters = bestiary.search_monsters(ruleset, name)
            if len(monsters) == 1:
                candidates.append(monsters[0].get_localized_name(self.screen.language))
        return next((candidate for candidate in candidates if bestiary.find_monster(ruleset, candidate)), None)

    def get_preview_dependencies(self) -> tuple[object, ...]:
        return *super().get_preview_dependencies(), self._is_auto_squad_enabled

    def parse_input(self) -> Command:
        self._adds_squad = False  # in case parsing raises
        request = self._parse_add_request()
        self._adds_squad = self._is_auto_squad_enabled and _can_form_squad(request.spec)
        if self._adds_squad:
            request = replace(request, spec=replace(request.spec, squad=True))
        return AddCommand(request=request)

    def describe_command_warning(self, command: Command) -> Translatable:
        spec = cast(AddCommand, command).request.spec
        if spec.hp or spec.max_hp or spec.marker or not self.controller.state.ruleset.has_bestiary:
            return ""
        return _("not a whole name from the bestiary: Tab offers some") if self.list_completions() else ""

    def render_input_suffix(self) -> Line:
        if not self._adds_squad:
            return BLANK_LINE
        keyword = self.controller.state.ruleset.alias_tables["stat"].get_keyword("squad")
        hint = join_with_spaces("", _("(Del: each has a turn)"))
        return build_line(self.screen.render_text(keyword, "accent"), self.screen.render_text(hint, "quiet"))

    def describe_placeholder(self) -> Translatable:
        if self.controller.state.ruleset.has_bestiary:
            return _("A monster, such as: Goblin x4. Or a name and stats, a pasted stat block, or a dropped file.")
        return _("A name and stats, such as: Goblin x4 hp=2d6. Or paste a stat block, or drop a file.")


def _can_form_squad(spec: CombatantSpec) -> bool:
    if spec.count is None:
        return False
    _min_count, max_count = spec.count.compute_bounds()
    return max_count >= _MIN_SQUAD_SIZE and spec.squad is None and spec.side in (None, "foe") and not spec.marker


class PartyPromptMode(CommandPromptMode):
    """A prompt that adds one party member per line, such as `Anne 40`, until an empty line is submitted."""

    def __init__(self, screen: GmScreen) -> None:
        super().__init__(screen, AddCommand)

    def parse_input(self) -> Command:
        text = _expand_hp_shorthand(self.controller.state.ruleset, self.editor.text)
        request = parse_command_arguments(self.controller.session.parse_scope, AddCommand, text).request
        is_ally = request.spec.side == "ally" and not request.template_name
        spec = replace(request.spec, side="ally" if is_ally else "party")
        return AddCommand(request=replace(request, spec=spec))

    def handle_paste(self, text: str) -> None:
        if self.editor.text.strip() or not try_open_paste_import_review(self.screen, text, side="party"):
            super().handle_paste(text)

    def submit_input(self) -> None:
        if self.editor.text.strip():
            super().submit_input()
        else:
            self.close()

    def finish_submission(self) -> None:
        self.editor.reset_text()

    def list_completions(self) -> list[Completion]:
        # Keep the stats, and drop the monsters and templates, which replace the whole input.
        return [completion for completion in super().list_completions() if completion.start_index > 0]

    def describe_prompt_label(self, command: Command | None) -> Translatable:
        return _("party member ›")

    def describe_placeholder(self) -> Translatable:
        return _("A name and HP, such as: Anne 40 level=12. Enter alone when the party is complete.")


class RestPromptMode(CommandPromptMode):
    """A prompt for a long rest, or for a short rest if the input starts with `nap`.

    It targets the marked combatants, or else the party and its allies.
    """

    def __init__(self, screen: GmScreen) -> None:
        controller = screen.required_controller
        party_and_allies = [
            combatant
            for combatant in controller.state.encounter.combatants
            if combatant.side != "foe" and not combatant.dead and not combatant.marker
        ]
        super().__init__(
            screen,
            LongRestCommand,
            controller.marked_or_selected_combatants if controller.marked_ids else party_and_allies,
        )
        self._party_and_allies = party_and_allies
        self._short_rest_class = controller.session.command_set.command_classes_by_verb["nap"]

    def get_default_targets(self) -> Targets:
        selectors: tuple[TargetSelector, ...] = ()
        if self.target_combatants is self._party_and_allies:
            selectors = (TargetSelector("group", text="party"), TargetSelector("group", text="allies"))
        return replace(Targets.from_combatants(self.target_combatants), selectors=selectors)

    def parse_input(self) -> Command:
        session = self.controller.session
        verb, _separator, argument_text = self.editor.text.strip().partition(" ")
        if session.command_set.find_command_class(verb) is not self._short_rest_class:
            return super().parse_input()
        default_targets = self.get_default_targets() if self.target_combatants and not argument_text else None
        return parse_command_arguments(session.parse_scope, self._short_rest_class, argument_text, default_targets)

    def list_completions(self) -> list[Completion]:
        completions = super().list_completions()
        verb = self.screen.translate(self._short_rest_class.get_verb())
        is_available = self._short_rest_class.is_available_in(self.controller.state.ruleset)
        if is_available and verb.startswith(self.editor.text.lower()):
            return [Completion(0, verb, f"{verb} "), *completions]
        return completions
