"""The command prompt for attacks and abilities."""

from itertools import chain, combinations, cycle, takewhile
from typing import NamedTuple, cast

from msgspec.structs import replace

from tracker.commands.handlers.attacks import AttackCommand, CastCommand, list_switchable_traits
from tracker.commands.parsing import targets, tokenizer
from tracker.commands.parsing.grammar import get_grammar
from tracker.commands.parsing.targets import Targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.model.combatant import Combatant
from tracker.engine.combat.abilities import Ability, filter_abilities_by_name
from tracker.engine.combat.combatant_abilities import get_abilities, list_usable_abilities, match_usable_abilities
from tracker.engine.command import Command
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.tui.components.line_editor import LineEditor
from tracker.tui.components.styled_text import BLANK_LINE, Line
from tracker.tui.gm_screen import GmScreen
from tracker.tui.keymap import PROMPT_TOGGLE_KEY, KeyHint, get_key_label
from tracker.tui.modes.commands.command_prompt import CommandPromptMode
from tracker.tui.modes.commands.completion import Completion

_MAX_ABILITY_NUMBER_DIGITS = 2


class _AttackInput(NamedTuple):
    """The input of the attack prompt, split into the ability, the targets named after it, and the other words."""

    ability: Ability | None
    named_targets: list[Targets]
    other_words: list[str]


class AttackPromptMode(CommandPromptMode):
    """A prompt for any ability of the attacker, given by a prefix of its name or by its number on the sheet.

    If `template_command` is given, the prompt uses its attacker and its targets.
    """

    def __init__(self, screen: GmScreen, initial_text: str = "", template_command: AttackCommand | None = None) -> None:
        controller = screen.required_controller
        context = controller.state.create_context()
        self._attacker: Combatant | None
        if template_command:
            self._attacker = template_command.list_attackers(context)[0]
            default_targets = template_command.targets.resolve_combatants(context)
        else:
            self._attacker = controller.ability_user
            default_targets = controller.list_default_attack_targets(self._attacker)
        super().__init__(screen, AttackCommand, default_targets)
        self.editor = LineEditor(initial_text, select_all=bool(template_command))
        # `parse_input` reassigns `target_combatants` to suit the ability. These are the defaults for an attack.
        self._default_attack_targets = self.target_combatants
        # In a fight with no marks, a squad attacks its target's whole squad.
        has_explicit_targets = template_command or controller.marked_ids
        self._targets_whole_squad = bool(
            context.fight and self._attacker and self._attacker.squad and not has_explicit_targets
        )
        traits = list_switchable_traits(controller.state.ruleset, self._attacker) if self._attacker else []
        self._switchable_traits = traits
        self._trait_combinations = cycle([*combinations(traits, count) for count in range(len(traits) + 1)])
        self._enabled_traits = next(self._trait_combinations)

    def open(self) -> None:
        super().open()
        self.controller.prompt_attacker_id = self._attacker.id if self._attacker else None

    def close(self) -> None:
        super().close()
        self.controller.prompt_attacker_id = None

    def handle_key(self, key: str) -> None:
        if key == PROMPT_TOGGLE_KEY:
            self._enabled_traits = next(self._trait_combinations)
        else:
            super().handle_key(key)

    def handle_click(self, click_target: int) -> None:
        super().handle_click(click_target)
        self._default_attack_targets = self.target_combatants
        self._targets_whole_squad = False

    def get_preview_dependencies(self) -> tuple[object, ...]:
        return self.editor.text, self.controller.state, self._default_attack_targets, self._enabled_traits

    @property
    def _starts_with_number(self) -> bool:
        return self.first_word.isdecimal()

    @property
    def _is_out_of_turn(self) -> bool:
        """Whether there is an attacker and it is not the active combatant."""
        if not self._attacker:
            return False
        active_combatant = self.controller.state.encounter.active_combatant
        return not active_combatant or active_combatant.id != self._attacker.id

    def _find_ability_by_first_word(self) -> Ability | None:
        """Return the ability that the first word identifies, or None. A combatant's name takes precedence."""
        ruleset = self.controller.state.ruleset
        word = self.first_word
        abilities = get_abilities(ruleset, self._attacker) if self._attacker and word else ()
        if word.isdecimal():
            is_in_range = len(word) <= _MAX_ABILITY_NUMBER_DIGITS and 1 <= int(word) <= len(abilities)
            return abilities[int(word) - 1] if is_in_range else None
        matches = match_usable_abilities(ruleset, self._attacker, word) if self._attacker and word else []
        return matches[0] if len(matches) == 1 and not self._starts_with_combatant_name() else None

    def _split_input(self) -> _AttackInput:
        ruleset = self.controller.state.ruleset
        combatants = self.controller.state.encounter.combatants
        ability = self._find_ability_by_first_word()
        words = tokenizer.WORD_PATTERN.findall(self.editor.text)[1:]
        if not ability:
            return _AttackInput(None, [], words)

        grammar = get_grammar(AttackCommand)
        leading_options = list(takewhile(tokenizer.parse_key_value, words))
        words = words[len(leading_options) :]
        # Directly after an ability's number, a word can only be a target, even if it matches no combatant.
        expects_target = self._starts_with_number and not leading_options
        named_targets = []
        while (
            words
            and not tokenizer.parse_key_value(words[0])
            and not grammar.find_keyword_field_and_value(ruleset, words[0])
        ):
            name = words[0].strip(",")
            if name.isdecimal() and not leading_options:
                raise self._create_ability_number_error()
            if filter_abilities_by_name(ruleset, f"{ability.name} {name}", [ability]):
                break
            singular_name = name.removesuffix("s")
            if not targets.starts_with_known_target(name, combatants) and targets.starts_with_known_target(
                singular_name, combatants
            ):
                name = singular_name + "*"  # a plural selects every match
            if not expects_target and not targets.starts_with_known_target(name, combatants):
                break
            named_targets.append(targets.resolve_target_expression(name, ruleset, combatants))
            del words[0]
        return _AttackInput(ability, named_targets, leading_options + words)

    def _create_ability_number_error(self) -> UserError:
        return UserError(
            "A number here stands for an ability of the sheet. To type the players’ own dice, go back and press {key}.",
            key=self.screen.keymap.get_primary_key_label("dice_mode"),
        )

    def get_default_targets(self) -> Targets:
        default_targets = Targets.from_combatants(self.target_combatants)
        named_targets = self._split_input().named_targets
        if any(selection.selectors for selection in named_targets):
            selectors = tuple(chain.from_iterable(map(Targets.list_selectors, named_targets)))
            return replace(default_targets, selectors=selectors)
        if self._targets_whole_squad and not named_targets:
            state = self.controller.state
            squad_targets = Targets.from_squad(self.target_combatants)
            if squad_targets.with_selectors_reevaluated(state.ruleset, state.encounter.combatants) == squad_targets:
                return squad_targets
        return default_targets

    def get_argument_text(self) -> str:
        ability, named_targets, other_words = self._split_input()
        if self._starts_with_number and not ability:
            raise self._create_ability_number_error()
        if ability and (self._starts_with_number or named_targets):
            return " ".join([f'"{ability.name}"', *other_words])
        return self.editor.text

    def describe_command_warning(self, command: Command) -> Translatable:
        ability = self._find_ability_by_first_word()
        if not ability or len(self.target_combatants) > 1:
            return ""
        expects_several_targets = (
            ability.typical_target_count > 1 if ability.typical_target_count else ability.is_direct_with_save
        )
        if not expects_several_targets:
            return ""
        key = self.screen.keymap.get_primary_key_label("mark")
        return _("for more targets, type their names, or mark them first with {key}", key=key)

    def list_completions(self) -> list[Completion]:
        # The generic completer knows only the active combatant's abilities.
        prefix = self.editor.text_before_cursor
        if not self._attacker or not self._is_out_of_turn or " " in prefix:
            return super().list_completions()
        ruleset = self.controller.state.ruleset
        abilities = filter_abilities_by_name(ruleset, prefix, list_usable_abilities(ruleset, self._attacker))
        labels = [self.screen.translate(ruleset.get_label("attack", ability.name)) for ability in abilities]
        completions = [Completion(0, label, f"{tokenizer.quote_word(label)} ") for label in labels]
        return completions or super().list_completions()

    def describe_prompt_label(self, command: Command | None) -> Translatable:
        if isinstance(command, AttackCommand) and command.is_cast:
            return join_with_spaces(CastCommand.get_verb(), summarize_combatant_names(self.target_combatants), "›")
        return super().describe_prompt_label(command)

    def parse_input(self) -> Command:
        attack_input = self._split_input()
        ability = attack_input.ability
        if named_combatants := self._list_targets_with_repeats(attack_input.named_targets):
            self.target_combatants = named_combatants
        elif ability and not ability.is_attack:
            self.target_combatants = self._list_default_cast_targets(ability)
        else:
            self.target_combatants = self._default_attack_targets
        command = cast(AttackCommand, super().parse_input())
        explicit_attacker = (
            Targets.from_combatants([self._attacker]) if self._attacker and self._is_out_of_turn else None
        )
        return replace(
            command,
            prefers_last_attack=True,
            careful=True,
            by=command.by or explicit_attacker,
            is_cast=bool(ability and not ability.is_attack),
            enabled_traits=command.enabled_traits or self._enabled_traits,
        )

    def _list_targets_with_repeats(self, selections: list[Targets]) -> list[Combatant]:
        """Return the combatants of `selections`, each repeated as many times as it is targeted."""
        context = self.controller.state.create_context()
        combatants = []
        for selection in selections:
            for combatant in selection.resolve_combatants(context):
                combatants += [combatant] * selection.get_repeat_count(combatant.id)
        return combatants

    def _list_default_cast_targets(self, ability: Ability) -> list[Combatant]:
        """Return the default targets of `ability`, which is not an attack: the marked or selected combatants.

        A reaction targets its user instead, as does a beneficial ability if an enemy is selected.
        """
        assert self._attacker
        selection = self.controller.marked_or_selected_combatants
        would_help_enemy = (
            not self.controller.marked_ids and selection[0].is_enemy_of(self._attacker) and not ability.is_hostile
        )
        return [self._attacker] if ability.reaction or would_help_enemy or not ability.needs_target else selection

    def _describe_switchable_traits(self) -> Message:
        ruleset = self.controller.state.ruleset
        return join_with_commas(ruleset.get_label("condition", name) for name in self._switchable_traits)

    def list_key_hints(self) -> list[KeyHint]:
        hints = super().list_key_hints()
        return [(PROMPT_TOGGLE_KEY, self._describe_switchable_traits()), *hints] if self._switchable_traits else hints

    def render_input_suffix(self) -> Line:
        if not self._switchable_traits or self._enabled_traits:
            return BLANK_LINE
        hint = _("({key}: {list})", key=get_key_label(PROMPT_TOGGLE_KEY), list=self._describe_switchable_traits())
        return self.screen.render_text(hint, "quiet")
