"""The `damage`, `doom` and `kill` commands."""

from typing import Annotated

from msgspec.structs import replace

from tracker.commands.parsing.arguments import (
    AMOUNT_ARGUMENT,
    BONUS_OPTION,
    DAMAGE_ARGUMENT,
    DURATION_ARGUMENT,
    MARGIN_OPTION,
    SAVING_THROW_ARGUMENT,
    TagKeyword,
    TargetsField,
    build_roll_options,
    create_advantage_flag,
    create_disadvantage_flag,
)
from tracker.commands.parsing.grammar import Flag, Keyword, Option, Positional
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.dice.formula import Formula
from tracker.core.duration import DurationFormula
from tracker.core.errors import NoOpError, UserError
from tracker.core.i18n.messages import BilingualText, Translatable, _
from tracker.core.i18n.normalization import truncate_text
from tracker.engine.combat import checks, damage, health
from tracker.engine.combat.abilities import DamagePart
from tracker.engine.combat.checks import SavingThrow
from tracker.engine.combat.damage import DamageRollSpec
from tracker.engine.combat.effect_parser import find_damage_type
from tracker.engine.combat.zero_hp import DeathDeadlinePlugin
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.roles import NonlethalDamageRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.timer.scheduler import fire_overdue_timers

TEMPORARY_DAMAGE_FLAG = Flag("temp", is_available=lambda ruleset: ruleset.find_plugin(NonlethalDamageRole))


class _DamageTypeKeyword(Keyword):
    def find_field_value(self, ruleset: Ruleset, word: str) -> object:
        return find_damage_type(ruleset, word)

    def list_keywords(self, ruleset: Ruleset) -> list[BilingualText]:
        return [ruleset.alias_tables["damage_type"].get_keyword(name) for name in ruleset.config.damage_types]

    def describe_usage(self, ruleset: Ruleset) -> Translatable:
        return _("TYPE") if len(ruleset.config.damage_types) > 1 else super().describe_usage(ruleset)


class DamageCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Damage"
    verb_id = "damage"
    summary = _("Deal a hit")
    example = _("damage Anne 2d6+1 fire")
    search_terms = _("hurt wound fireball spell")

    targets: TargetsField
    amount: Annotated[Formula, Positional(AMOUNT_ARGUMENT)]
    temp: Annotated[bool, TEMPORARY_DAMAGE_FLAG] = False
    # Declared before `pierce`, so that "piercing" is parsed as a damage type in rulesets that have that type.
    damage_type: Annotated[str, _DamageTypeKeyword()] = ""
    pierce: Annotated[bool, Flag("pierce")] = False
    half: Annotated[bool, Flag("half")] = False
    crit: Annotated[bool, Flag("crit")] = False
    negates: Annotated[bool, Flag("negates")] = False
    tags: Annotated[tuple[str, ...], TagKeyword()] = ()
    adv: Annotated[bool, create_advantage_flag("save")] = False
    dis: Annotated[bool, create_disadvantage_flag("save")] = False
    plus: Annotated[
        tuple[DamagePart, ...], Option("plus", DAMAGE_ARGUMENT, is_equals_sign_optional=True, table_name="conjunction")
    ] = ()
    margin: Annotated[Formula | None, MARGIN_OPTION] = None
    bonus: Annotated[Formula | None, BONUS_OPTION] = None
    save: Annotated[SavingThrow | None, Option("save", SAVING_THROW_ARGUMENT)] = None

    def __post_init__(self) -> None:
        if self.negates and not self.save:
            raise UserError("“negates” requires save=, such as save=dex:13.")
        if self.bonus and not self.save:
            raise UserError(
                "bonus={value} requires save=. For more damage, add it to the amount.",
                value=truncate_text(self.bonus.text),
            )

    def reject_misspelled_names(self, ruleset: Ruleset) -> None:
        if self.temp:
            ruleset.require_plugin(NonlethalDamageRole, _("temporary damage"))

    def run(self, context: RulesContext) -> None:
        self.reject_misspelled_names(context.ruleset)
        targets = self.targets.resolve_living_combatants(context)
        if not targets:
            return
        roll_spec = DamageRollSpec(
            parts=[DamagePart(self.amount, self.damage_type), *self.plus],
            margin=context.bind_formula(self.margin).compute_total() if self.margin else 0,
            is_critical=self.crit,
            is_temporary=self.temp,
            ignores_armor=self.pierce,
            tags=self.tags,
        )
        percentage = 50 if self.half else 100
        damage_instance = damage.scale_damage_and_add_term(context, damage.roll_damage(context, roll_spec), percentage)
        roll_options = build_roll_options(context, self.bonus, has_advantage=self.adv, has_disadvantage=self.dis)
        save = checks.resolve_saving_throw_dc(context, self.save, None, roll_options, self.tags) if self.save else None
        # The generator applies the damage as it is consumed.
        list(damage.roll_saves_and_apply_damage(context, targets, damage_instance, save, save_negates=self.negates))
        if context.trigger_scope:
            return
        attacker = context.active_combatant
        if attacker and attacker.id != targets[0].id:
            context.replace_combatant(replace(attacker, last_target_id=targets[0].id))


class DoomCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Doom"
    verb_id = "doom"
    summary = _("Say when someone dying dies")
    example = _("doom Anne 3r")

    targets: TargetsField
    duration: Annotated[DurationFormula, Positional(DURATION_ARGUMENT)]

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return bool(ruleset.find_plugin(DeathDeadlinePlugin))

    def run(self, context: RulesContext) -> None:
        plugin = context.ruleset.require_plugin(DeathDeadlinePlugin, _("a deadline for the dying"))
        targets = self.targets.resolve_living_combatants(context)
        if not targets:
            return
        dying_targets = [target for target in targets if plugin.is_dying(target)]
        if not dying_targets:
            raise NoOpError(
                "{combatant} is not dying: expected a dying combatant. Otherwise, use “kill”.",
                combatant=targets[0].name,
            )
        duration = context.roll_duration(self.duration)
        for target in iter_living_combatants(context, dying_targets):
            context.commit_combatant(plugin.schedule_death(context, target, duration))
        fire_overdue_timers(context)


class KillCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Kill"
    verb_id = "kill"
    summary = _("Kill by decree")
    example = _("kill Bruno")

    targets: TargetsField

    def run(self, context: RulesContext) -> None:
        for target in iter_living_combatants(context, self.targets.resolve_living_combatants(context)):
            context.commit_combatant(health.kill_combatant(context, target))
