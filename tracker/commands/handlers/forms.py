"""The `form` command, which puts a creature's sheet on a combatant or takes it off."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from tracker.commands.parsing.arguments import TargetsField
from tracker.commands.parsing.grammar import ArgumentType, ParseScope, Positional
from tracker.commands.parsing.monsters import CreatureArgumentType
from tracker.core.errors import NoOpError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _
from tracker.core.model.combatant import Combatant, Creature
from tracker.engine.combat import creature_choice, forms, health
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import Situation

_DEFAULT_FORM_NAME = "default"
_OFF_ALIASES = get_alias_table("form_off")
_CREATURE_ARGUMENT = CreatureArgumentType()


class _FormArgumentType(ArgumentType[Creature | None]):
    placeholder = _("CREATURE|off")

    def parse_words(self, scope: ParseScope, words: list[str]) -> Creature | None:
        return None if _OFF_ALIASES.find_id(" ".join(words)) else _CREATURE_ARGUMENT.parse_words(scope, words)

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        has_form = not words and any(target.form for target in targets)
        return [
            *([_OFF_ALIASES.get_keyword("off")] if has_form else []),
            *_CREATURE_ARGUMENT.get_completions(scope, targets, words),
        ]


class FormCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Form"
    verb_id = "form"
    summary = _("Put a creature’s sheet on someone, or take it off")
    example = _("form Anne off")
    search_terms = _("shape polymorph transform")

    targets: TargetsField
    creature: Annotated[Creature | None, Positional(_FormArgumentType())]

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return _DEFAULT_FORM_NAME in ruleset.config.forms

    def run(self, context: RulesContext) -> None:
        targets = self.targets.resolve_living_combatants(context)
        if self.creature:
            self._put_on_form(context, self.creature, targets)
            return
        if targets and not any(target.form for target in targets):
            raise NoOpError("{combatant} has no form to take off.", combatant=targets[0].name)
        for target in targets:
            combatant = health.end_form(context, context.get_combatant(target.id))
            context.commit_combatant(health.reconcile_after_edit(context, combatant))

    def _put_on_form(self, context: RulesContext, creature: Creature, targets: Sequence[Combatant]) -> None:
        ruleset = context.ruleset
        if not self.is_available_in(ruleset):
            raise ruleset.build_unsupported_error(self.get_verb(), self.is_available_in)
        definition = ruleset.config.forms[_DEFAULT_FORM_NAME]
        for target in targets:
            forms.validate_can_take_form(target)
            creature_choice.require_creature_count(ruleset, definition, creature, target, Situation(other=target))
            forms.take_form(context, target.id, creature, definition)
