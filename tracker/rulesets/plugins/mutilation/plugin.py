"""The mutilation plugin and the `maim` command: loss of eyes, hands, arms or legs, and the resulting penalties."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, cast, get_args

from msgspec import field

from tracker.commands.parsing.arguments import TargetsField
from tracker.commands.parsing.grammar import ArgumentType, ParseScope, Positional
from tracker.commands.parsing.targets import iter_living_combatants
from tracker.core.dice.formula import Check, Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.errors import NoOpError, UserError, prefix_errors
from tracker.core.i18n.messages import BilingualText, Message, Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.combatant import Combatant, PluginStateKey, StatValue, Timer
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.core.text.numbers import parse_integer
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.combat import checks
from tracker.engine.combat.ability_parser import parse_ability
from tracker.engine.combat.active_modifiers import get_percentile_skill_selectors
from tracker.engine.combat.condition_descriptions import describe_modifiers
from tracker.engine.combat.zero_hp import COLLAPSED_CONDITION
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import NONE_ALIASES
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook, DamageSurvivedHook, DeathCleanupHook, PermanentLossHook
from tracker.engine.key_descriptions import Described
from tracker.engine.modifiers import Modifier
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import ThreatLevel, TimerType
from tracker.engine.range_table import RangeRow, get_range_value, validate_range_coverage
from tracker.engine.roles import EditableStateRole, MutilationRole, ZeroHpRole, find_min_survivable_hp
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt, Percent, RulesetSection, SignedInt

BodyPart = Literal["eye", "hand", "arm", "leg"]
BODY_PARTS: tuple[BodyPart, ...] = get_args(BodyPart)
_MAX_LOSSES_PER_PART = 2

MUTILATION_AVOIDED_EVENT = register_event_type("mutilation_spared", "{combatant} escapes mutilation", Severity.PLAIN)
MUTILATION_EVENT_BY_PART = {
    "eye": register_event_type(
        "lost_eye", "{combatant} loses an eye", Severity.DANGER, Audience.EVERYONE, is_announced=True
    ),
    "hand": register_event_type(
        "lost_hand", "{combatant} loses a hand", Severity.DANGER, Audience.EVERYONE, is_announced=True
    ),
    "arm": register_event_type(
        "lost_arm", "{combatant} loses an arm", Severity.DANGER, Audience.EVERYONE, is_announced=True
    ),
    "leg": register_event_type(
        "lost_leg", "{combatant} loses a leg", Severity.DANGER, Audience.EVERYONE, is_announced=True
    ),
}
_LOSS_LABELS_BY_PART = {
    "eye": (_("one eye lost"), _("both eyes lost")),
    "hand": (_("one hand lost"), _("both hands lost")),
    "arm": (_("one arm lost"), _("both arms lost")),
    "leg": (_("one leg lost"), _("both legs lost")),
}

_COUNT_BY_WORD = {"a": 1, "an": 1, "one": 1, "un": 1, "une": 1, "both": 2, "two": 2, "deux": 2}
_LIST_SEPARATOR_PATTERN = re.compile(r"[,;]|\s(?:and|et)\s")

MUTILATION_ROLL_TIMER = TimerType("mutilation", 20, _("{combatant}: mutilation roll"), threat_level=ThreatLevel.LETHAL)
LOST_COUNT_STATE_KEY_BY_PART = {part: PluginStateKey(f"lost_{part}") for part in BODY_PARTS}
# Not the sum of the per-part counts, in which a lost arm can replace a lost hand.
MUTILATION_COUNT_STATE_KEY = PluginStateKey("mutilations")
# The number of mutilations rolled during the current collapse, limited by `per_collapse`.
COLLAPSE_MUTILATION_COUNT_STATE_KEY = PluginStateKey("maimed_this_collapse")


class PartLossDefinition(RulesetSection, frozen=True):
    """The consequences of losing one or both of a body part. The `price` for both includes the price for one."""

    price: Described[NonNegativeInt, _("The gold that is owed in all for this loss.")]
    prosthesis: Described[str | BilingualText, _("What replaces the part.")] = ""
    skills: Described[Mapping[str, SignedInt], _("The modifier to each skill, as in `climb = -20`.")] = field(
        default_factory=dict
    )
    zeroed: Described[tuple[str, ...], _("The skills that fall to 0.")] = ()
    miss_chance: Described[Percent, _("The percentage of attacks that miss because of it.")] = 0
    note: Described[str | BilingualText, _("A reminder for the GM.")] = ""

    def describe_consequences(self) -> Iterator[Translatable]:
        if self.skills:
            yield describe_modifiers(dict(self.skills))
        if self.zeroed:
            yield _("at 0: {skills}", skills=[_("{skill:skill}", skill=skill) for skill in self.zeroed])
        if self.miss_chance:
            yield _("{chance}% of attacks miss", chance=self.miss_chance)
        if self.note:
            yield self.note


class PartLossesByCount(RulesetSection, frozen=True):
    """The loss definitions of one body part, by the number lost."""

    one: Described[PartLossDefinition, _("The effects of losing one.")]
    two: Described[PartLossDefinition, _("The effects of losing both, which replace those of `one`.")]


def _count_remaining_parts(combatant: Combatant, part: BodyPart) -> int:
    """Return how many of `part` remain on `combatant`. A lost arm also counts as a lost hand."""
    lost_count = LOST_COUNT_STATE_KEY_BY_PART[part].get_value(combatant)
    if part == "hand":
        lost_count += LOST_COUNT_STATE_KEY_BY_PART["arm"].get_value(combatant)
    return _MAX_LOSSES_PER_PART - lost_count


def _parse_body_part(ruleset: Ruleset, text: str) -> BodyPart:
    part_aliases = ruleset.alias_tables["part"]
    part = part_aliases.find_id(text)
    if not part:
        fallback_hint = _("Try eye, hand, arm or leg.")
        raise build_unknown_name_error(
            _("“{word}” is not a part that can be lost."), text, part_aliases.list_keywords(BODY_PARTS), fallback_hint
        )
    return cast(BodyPart, part)


def _parse_lost_parts(ruleset: Ruleset, text: str) -> list[BodyPart]:
    """Parse `text`, such as "both eyes and a hand", into a list with one item per lost part."""
    if NONE_ALIASES.find_id(text):
        return []
    lost_parts: list[BodyPart] = []
    for entry in map(str.strip, _LIST_SEPARATOR_PATTERN.split(text)):
        if not entry:
            continue
        first_word, _separator, part_name = entry.partition(" ")
        if first_word.isdecimal():
            count = parse_integer(first_word)
        else:
            count = _COUNT_BY_WORD.get(normalize_for_search(first_word), 0)
        if count:
            # The cap bounds the list's size and still exceeds the limit, so the caller rejects the value.
            lost_parts += [_parse_body_part(ruleset, part_name)] * min(count, _MAX_LOSSES_PER_PART + 1)
        else:
            lost_parts.append(_parse_body_part(ruleset, entry))
    return lost_parts


class _BodyPartArgumentType(ArgumentType[BodyPart]):
    placeholder = _("eye|hand|arm|leg")

    def parse_words(self, scope: ParseScope, words: list[str]) -> BodyPart:
        return _parse_body_part(scope.ruleset, " ".join(words))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else map(scope.ruleset.alias_tables["part"].get_keyword, BODY_PARTS)


class MaimCommand(EncounterCommand, frozen=True, kw_only=True):
    """Removes one `part` from each of `targets`, without a roll."""

    record_id = "Maim"
    verb_id = "maim"
    summary = _("Mutilate by decree")
    example = _("maim Anne eye")

    targets: TargetsField
    part: Annotated[BodyPart, Positional(_BodyPartArgumentType())]

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("mutilation")

    def run(self, context: RulesContext) -> None:
        plugin = context.ruleset.require_plugin(MutilationPlugin)
        for target in iter_living_combatants(context, self.targets.resolve_living_combatants(context)):
            context.commit_combatant(plugin.apply_mutilation(context, target, self.part))


_DEFAULT_TOML = Path(__file__).with_name("defaults.toml").read_text("utf-8")


class MutilationPlugin(MutilationRole, EditableStateRole, frozen=True):
    """Rolls `escape` each round for a combatant whose HP are below `below_percent` of its death threshold.

    On a failure, `part_die` selects the lost body part from the `parts` table.
    """

    key = "mutilation"
    description = _("The loss of an eye or a limb, for whoever bleeds close to death.")
    default_toml = _DEFAULT_TOML
    commands = (MaimCommand,)
    extra_stats: ClassVar = {"lost": _("such as: eye, hand")}
    state_keys = (
        *LOST_COUNT_STATE_KEY_BY_PART.values(),
        MUTILATION_COUNT_STATE_KEY,
        COLLAPSE_MUTILATION_COUNT_STATE_KEY,
    )
    required_plugins = ("bleeding",)
    timer_types = (MUTILATION_ROLL_TIMER,)

    below_percent: Described[
        Percent, _("The percentage of the death threshold below which each round risks a mutilation.")
    ]
    escape: Described[Check, _("The check that avoids a mutilation.")]
    while_bandaged: Described[bool, _("The checks continue after the bleeding is stopped.")]
    per_collapse: Described[NonNegativeInt, _("The most mutilations for each collapse.")]
    hook_attack: Described[str, _("The attack that a hook gives, with its name.")]
    part_die: Described[Formula, _("The dice that select a row of `parts`.")]
    parts: Described[tuple[RangeRow[BodyPart], ...], _("The part that is lost, by total of `part_die`.")]
    arm_replaces_hook: Described[bool, _("A lost arm takes its hook with it, which no longer counts as a lost hand.")]
    eye: Described[PartLossesByCount, _("The loss of eyes.")]
    hand: Described[PartLossesByCount, _("The loss of hands.")]
    arm: Described[PartLossesByCount, _("The loss of arms.")]
    leg: Described[PartLossesByCount, _("The loss of legs.")]

    def __post_init__(self) -> None:
        validate_range_coverage("parts", self.parts, *self.part_die.compute_bounds())

    def _get_loss_definition(self, part: BodyPart, lost_count: int) -> PartLossDefinition:
        definitions: PartLossesByCount = getattr(self, part)
        return definitions.one if lost_count == 1 else definitions.two

    def _iter_part_losses(self, combatant: Combatant) -> Iterator[tuple[Message, PartLossDefinition]]:
        """Yield the label and the loss definition for each type of body part that `combatant` has lost."""
        for part in BODY_PARTS:
            if lost_count := LOST_COUNT_STATE_KEY_BY_PART[part].get_value(combatant):
                singular_label, plural_label = _LOSS_LABELS_BY_PART[part]
                label = plural_label if lost_count > 1 else singular_label
                yield label, self._get_loss_definition(part, lost_count)

    def _requires_escape_check(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        """Return whether `combatant` must roll the `escape` check each round."""
        if combatant.hp >= 0 or COLLAPSE_MUTILATION_COUNT_STATE_KEY.get_value(combatant) >= self.per_collapse:
            return False
        hp_floor = find_min_survivable_hp(ruleset, combatant) or 0
        if combatant.hp * 100 >= hp_floor * self.below_percent:
            return False
        if not self.while_bandaged and not ruleset.require_plugin(ZeroHpRole).is_losing_hp(combatant):
            return False
        return any(_count_remaining_parts(combatant, row.value) > 0 for row in self.parts)

    @on(DamageSurvivedHook)
    def schedule_roll_after_bleeding_loss(
        self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook
    ) -> Combatant:
        is_bleeding_loss = hook.damage.hp_loss_cause == context.ruleset.require_plugin(ZeroHpRole).key
        if is_bleeding_loss and self._requires_escape_check(context.ruleset, combatant):
            return combatant.with_timer(Timer(MUTILATION_ROLL_TIMER.kind, context.clock, COLLAPSED_CONDITION))
        return combatant

    @on(CombatantChangedHook)
    def reconcile_roll_timer(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        """Keep a roll scheduled on the next bleeding tick while `combatant` is at risk, and cancel it otherwise."""
        if combatant.hp > 0:
            return COLLAPSE_MUTILATION_COUNT_STATE_KEY.with_value(combatant, 0)
        timer = combatant.find_timer(MUTILATION_ROLL_TIMER.kind)
        if not self._requires_escape_check(context.ruleset, combatant):
            return combatant.without_timer(timer)
        tick_second = context.ruleset.require_plugin(ZeroHpRole).get_tick_offset_seconds(combatant)
        if timer and timer.due % context.round_seconds == tick_second:
            return combatant
        delay_seconds = (tick_second - context.clock) % context.round_seconds
        if delay_seconds == 0:
            delay_seconds = context.round_seconds
        due_clock = context.clock + delay_seconds
        return combatant.with_timer(Timer(MUTILATION_ROLL_TIMER.kind, due_clock, COLLAPSED_CONDITION))

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        def find_remaining_part(roll_total: int) -> BodyPart | None:
            part = get_range_value(self.parts, roll_total)
            return part if _count_remaining_parts(combatant, part) > 0 else None

        combatant, passed = checks.roll_pass_fail_check(
            context,
            combatant,
            self.escape,
            RollPurpose("escaping mutilation", _("escaping mutilation")),
            checks.CheckCategory(kind="plain"),
        )
        if passed:
            context.emit_event(MUTILATION_AVOIDED_EVENT, combatant)
            return self.reconcile_roll_timer(context, combatant, CombatantChangedHook())
        part = checks.roll_until_row_found(
            context, combatant, self.part_die, find_remaining_part, RollPurpose("the part lost", _("the part lost"))
        )
        combatant = COLLAPSE_MUTILATION_COUNT_STATE_KEY.with_incremented_value(combatant)
        return self.apply_mutilation(context, combatant, part)

    def apply_mutilation(self, context: RulesContext, combatant: Combatant, part: BodyPart) -> Combatant:
        """Remove one `part` from `combatant` and dispatch `PermanentLossHook`. Raise `NoOpError` if none remains."""
        if _count_remaining_parts(combatant, part) <= 0:
            raise NoOpError("{combatant} has no {part:part} left to lose.", combatant=combatant.name, part=part)
        if part == "arm" and _count_remaining_parts(combatant, "hand") <= 0 and self.arm_replaces_hook:
            combatant = LOST_COUNT_STATE_KEY_BY_PART["hand"].with_incremented_value(combatant, -1)
        combatant = LOST_COUNT_STATE_KEY_BY_PART[part].with_incremented_value(combatant)
        combatant = MUTILATION_COUNT_STATE_KEY.with_incremented_value(combatant)
        context.emit_event(MUTILATION_EVENT_BY_PART[part], combatant)

        lost_count = LOST_COUNT_STATE_KEY_BY_PART[part].get_value(combatant)
        price = self._get_loss_definition(part, lost_count).price
        if lost_count > 1:
            # Prices are cumulative, and the first loss is already accounted for.
            price -= self._get_loss_definition(part, 1).price
        combatant = context.dispatch_hook(PermanentLossHook(f"{part}_{lost_count}", price), combatant)
        return self.reconcile_roll_timer(context, combatant, CombatantChangedHook())

    @on(DeathCleanupHook)
    def reset_collapse_mutilation_count(
        self, context: RulesContext, combatant: Combatant, hook: DeathCleanupHook
    ) -> Combatant:
        return COLLAPSE_MUTILATION_COUNT_STATE_KEY.with_value(combatant, 0)

    def _compute_combined_loss(self, combatant: Combatant) -> PartLossDefinition:
        """Return a definition that combines the skill modifiers and miss chances of all losses of `combatant`."""
        losses = [loss for _label, loss in self._iter_part_losses(combatant)]
        zeroed_skills = tuple(sorted({skill for loss in losses for skill in loss.zeroed}))
        skill_modifiers: dict[str, int] = {}
        for loss in losses:
            for skill, amount in loss.skills.items():
                if skill not in zeroed_skills:
                    skill_modifiers[skill] = skill_modifiers.get(skill, 0) + amount
        miss_chance = min(100, sum(loss.miss_chance for loss in losses))
        return PartLossDefinition(price=0, skills=skill_modifiers, zeroed=zeroed_skills, miss_chance=miss_chance)

    def validate_config(self, ruleset: Ruleset) -> None:
        with prefix_errors("mutilation.hook_attack"):
            parse_ability(ruleset, self.hook_attack)

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        lost_parts = _parse_lost_parts(ruleset, text)
        lost_hand_count = lost_parts.count("hand") + lost_parts.count("arm")
        if max(lost_parts.count("eye"), lost_parts.count("leg"), lost_hand_count) > _MAX_LOSSES_PER_PART:
            raise UserError(
                "“{value}” is too many: the limit is 2 eyes, 2 legs, and 2 hands or arms.", value=truncate_text(text)
            )
        return ", ".join(sorted(lost_parts, key=BODY_PARTS.index))

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        return map(ruleset.alias_tables["part"].get_keyword, BODY_PARTS)

    def get_state_value(self, combatant: Combatant, key: str) -> StatValue:
        lost_parts: list[BodyPart] = []
        for part, state_key in LOST_COUNT_STATE_KEY_BY_PART.items():
            lost_parts += [part] * state_key.get_value(combatant)
        return ", ".join(lost_parts)

    def set_state_value(self, context: RulesContext, combatant: Combatant, key: str, value: StatValue) -> Combatant:
        lost_parts = str(value).split(", ")
        for part, state_key in LOST_COUNT_STATE_KEY_BY_PART.items():
            combatant = state_key.with_value(combatant, lost_parts.count(part))
        return combatant

    def count_mutilations(self, combatant: Combatant) -> int:
        return MUTILATION_COUNT_STATE_KEY.get_value(combatant)

    def count_hands(self, combatant: Combatant) -> int:
        return _count_remaining_parts(combatant, "hand")

    def iter_modifiers(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Modifier]:
        if not combatant.plugin_state:
            return
        combined_loss = self._compute_combined_loss(combatant)
        if combined_loss.miss_chance:
            yield Modifier(frozenset(["attack"]), parse_formula(str(combined_loss.miss_chance)), "miss")
        for skill in combined_loss.zeroed:
            yield Modifier(get_percentile_skill_selectors(ruleset, skill), keyword="zero")
        for skill, amount in combined_loss.skills.items():
            yield Modifier(
                get_percentile_skill_selectors(ruleset, skill),
                parse_formula(str(amount)),
                label_key=f"mechanic:{self.key}",
            )

    def iter_granted_attacks(self, combatant: Combatant) -> Iterable[str]:
        return [self.hook_attack] if LOST_COUNT_STATE_KEY_BY_PART["hand"].get_value(combatant) else ()

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        combined_loss = self._compute_combined_loss(combatant)
        return {
            "lost": {part: LOST_COUNT_STATE_KEY_BY_PART[part].get_value(combatant) for part in BODY_PARTS},
            "skills": combined_loss.skills,
            "skills_zeroed": combined_loss.zeroed,
            "miss_chance": combined_loss.miss_chance,
        }

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if not combatant.plugin_state:
            return
        for label, loss in self._iter_part_losses(combatant):
            text = _("{loss} ({prosthesis})", loss=label, prosthesis=loss.prosthesis) if loss.prosthesis else label
            yield StatusLine(text, Severity.WARNING)
        for consequence in self._compute_combined_loss(combatant).describe_consequences():
            yield StatusLine(consequence, Severity.CAUTION)
        if _count_remaining_parts(combatant, "hand") <= 0:
            yield StatusLine(_("cannot hold a weapon"), Severity.CAUTION)

    def iter_recap_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Translatable]:
        for label, _loss in self._iter_part_losses(combatant):
            yield label

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "Each round below {percent}% of the death threshold, a combatant must make {check} or be mutilated.",
            percent=self.below_percent,
            check=self.escape,
        )
        if self.while_bandaged:
            yield _("Stopping the bleeding does not stop these rolls.")
        yield _("Mutilations for each collapse: {maximum} at most.", maximum=self.per_collapse)
        row_descriptions = [_("{span} {part:part}", span=row.range_text, part=row.value) for row in self.parts]
        yield _(
            "{die} gives the part: {table}. One already gone is rolled again.",
            die=self.part_die,
            table=row_descriptions,
        )
        for part in BODY_PARTS:
            for lost_count, label in enumerate(_LOSS_LABELS_BY_PART[part], start=1):
                loss = self._get_loss_definition(part, lost_count)
                effects: list[Translatable] = [loss.prosthesis] if loss.prosthesis else []
                effects.extend(loss.describe_consequences())
                yield _("{loss} ({gold} gold): {effects:parts}", loss=label, gold=loss.price, effects=effects)
