"""The serious wounds plugin: wounds, fainting, coma, and recovery during long rests."""

from collections.abc import Iterator
from math import inf
from typing import ClassVar

from msgspec import field

from tracker.core.dice.formula import Check, Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.duration import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.model.combatant import Combatant, PluginStateKey, StatValue, Timer
from tracker.core.model.events import Audience, Severity, register_event_type, register_incapacitation_event_type
from tracker.engine.combat import checks, health
from tracker.engine.combat.active_modifiers import collect_modifiers, get_d20_replacement_sides
from tracker.engine.combat.conditions import (
    REGAINED_CONSCIOUSNESS_EVENT,
    apply_timed_plugin_condition,
    with_plugin_condition,
)
from tracker.engine.combat.modified_rolls import RollOptions
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import CombatantChangedHook, DamageSurvivedHook, LongRestHook, RevivedHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.plugin_declaration import PluginCondition, TimerType
from tracker.engine.roles import EditableStateRole, WoundRole, ZeroHpRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt, PositiveInt

WOUNDED_EVENT = register_event_type(
    "wounded",
    "{combatant} takes a serious wound ({wounds} in all)",
    Severity.DANGER,
    public_message=_("{combatant} takes a serious wound"),
)
STAYED_CONSCIOUS_EVENT = register_event_type("stayed_conscious", "{combatant} stays conscious", Severity.PLAIN)
FAINTED_EVENT = register_incapacitation_event_type("fainted", "{combatant} faints")
COMA_EVENT = register_incapacitation_event_type("coma", "{combatant} sinks into a coma")
WOUND_HEALED_EVENT = register_event_type(
    "wound_healed", "{combatant} heals a serious wound ({wounds} left)", Severity.GOOD
)
WOUND_NOT_HEALED_EVENT = register_event_type(
    "wound_not_healed", "{combatant}’s serious wound does not heal", Severity.PLAIN
)
COMPLICATION_EVENT = register_event_type(
    "complication",
    "{combatant} has a complication, which needs a night with care",
    Severity.DANGER,
    Audience.GM,
    is_announced=True,
)
WOUND_CHECK_TOO_SOON_EVENT = register_event_type(
    "wound_check_too_soon",
    "{combatant} had a wound check less than 24 hours ago, and the book allows one a day",
    Severity.WARNING,
    Audience.GM,
    is_announced=True,
)
COMPLICATION_FATAL_EVENT = register_event_type(
    "complication_fatal",
    "{combatant} falls to 0 HP: the complication has had no care for {count} nights",
    Severity.DANGER,
    Audience.GM,
)
COMPLICATION_TREATED_EVENT = register_event_type(
    "complication_treated", "Care clears {combatant}’s complication", Severity.GOOD, Audience.GM
)

FAINT_TIMER = TimerType("faint", 60, _("{combatant}: waking check"), _("check {when}"))
COMA_TIMER = TimerType("coma", 60, _("{combatant} wakes"), _("wakes {when}"), has_singular_subject=True)
WOUND_COUNT_STATE_KEY = PluginStateKey("wounds")
# The earliest clock at which the rulebook allows the next healing check.
NEXT_WOUND_CHECK_STATE_KEY = PluginStateKey("next_wound_check")
UNTREATED_NIGHT_COUNT_STATE_KEY = PluginStateKey("untreated_nights")

_WOUND_BOX_COUNT = 5


_DEFAULT_TOML = """
readings = [
    "serious_wounds.most_per_hit",
    "serious_wounds.check_after_coma",
    "serious_wounds.complication_wounds",
]

[serious_wounds]
enabled = false
most_per_hit = 1
stay_conscious = "d12+con >= 10"
faint_minutes = "1d6"
wake = "d12+con >= 10"
coma_hours = "1d6"
check_after_coma = false
heal = "d12+con >= 8"
complication_on = 1
complication_wounds = 1
complication_nights = 7

[stats]
wound_threshold = "10+con+str"
"""


def _format_wound_boxes(wound_count: int) -> str:
    """Return a row of boxes with `wound_count` of them filled, or a multiplier if the row is too short."""
    if wound_count > _WOUND_BOX_COUNT:
        return f"■ × {wound_count}"
    return ("■" * wound_count).ljust(_WOUND_BOX_COUNT, "□")


class SeriousWoundsPlugin(WoundRole, EditableStateRole, frozen=True):
    """Adds a serious wound when a hit reaches the `wound_threshold` stat or HP drop to 0.

    A wound may cause fainting, then a coma. The `heal` check of each long rest may remove one wound.
    """

    key = "serious_wounds"
    description = _("Serious wounds, from a hit that reaches the `wound_threshold` stat or from a fall to 0 HP.")
    default_toml = _DEFAULT_TOML
    state_keys = (WOUND_COUNT_STATE_KEY, NEXT_WOUND_CHECK_STATE_KEY, UNTREATED_NIGHT_COUNT_STATE_KEY)
    extra_stats: ClassVar = {WOUND_COUNT_STATE_KEY.key: _("serious wounds that have yet to heal")}
    non_negative_stats = (WOUND_COUNT_STATE_KEY.key,)
    timer_types = (FAINT_TIMER, COMA_TIMER)
    referenced_stats = ("wound_threshold",)
    conditions: ClassVar = {
        "fainted": PluginCondition(
            end_description=_("When its time is up, a check ends it or turns it into a coma."),
            down=True,
            is_unconscious=True,
        ),
        "comatose": PluginCondition(end_description=_("It ends when its time is up."), down=True, is_unconscious=True),
        "complication": PluginCondition(
            end_description=_("A night with care clears it. A night without adds a serious wound."), secret=True
        ),
    }

    max_per_hit: Described[
        PositiveInt, _("The most wounds from one hit. With 2, the threshold and the fall to 0 HP each give one.")
    ] = field(name="most_per_hit")
    stay_conscious: Described[Check, _("The check to stay conscious after a wound.")]
    faint_minutes: Described[Formula, _("The minutes that a faint lasts.")]
    wake: Described[Check, _("The check to wake from a faint, instead of sinking into a coma.")]
    coma_hours: Described[Formula, _("The hours that a coma lasts.")]
    check_after_coma: Described[bool, _("The `wake` check also follows each coma.")]
    heal: Described[Check, _("The check that heals one wound after each night.")]
    complication_on: Described[NonNegativeInt, _("The highest natural roll of `heal` that can bring a complication.")]
    complication_wounds: Described[
        NonNegativeInt, _("The wounds that a complication adds for each night without care.")
    ]
    complication_nights: Described[
        NonNegativeInt,
        _("The nights without care after which a complication leaves the patient dying, or 0 for never."),
    ]

    def _add_wounds(self, context: RulesContext, combatant: Combatant, wound_count: int) -> Combatant:
        combatant = WOUND_COUNT_STATE_KEY.with_incremented_value(combatant, wound_count)
        combatant = with_plugin_condition(combatant, "weakened")
        context.emit_event(WOUNDED_EVENT, combatant, wounds=WOUND_COUNT_STATE_KEY.get_value(combatant))
        return combatant

    def set_state_value(self, context: RulesContext, combatant: Combatant, key: str, value: StatValue) -> Combatant:
        if value and not combatant.dead:
            combatant = with_plugin_condition(combatant, "weakened")
        elif WOUND_COUNT_STATE_KEY.get_value(combatant):
            combatant = combatant.without_conditions("weakened")
        return WOUND_COUNT_STATE_KEY.with_value(combatant, int(value))

    @on(DamageSurvivedHook)
    def apply_serious_wound(self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook) -> Combatant:
        """Wound `combatant` if `hook.damage` qualifies, then roll `stay_conscious` if it was up and above 0 HP."""
        damage = hook.damage
        reaches_threshold = damage.is_hit and damage.amount >= context.ruleset.evaluate_stat(
            combatant, "wound_threshold"
        )
        drops_to_zero_hp = hook.before.hp > 0 and combatant.hp <= 0
        if damage.is_temporary or combatant.minion or not (reaches_threshold or drops_to_zero_hp):
            return combatant
        wound_count = 2 if reaches_threshold and drops_to_zero_hp else 1
        combatant = self._add_wounds(context, combatant, min(self.max_per_hit, wound_count))
        if not context.is_up(hook.before) or hook.before.hp <= 0:
            return combatant

        purpose = RollPurpose("staying conscious", _("staying conscious"))
        combatant, stays_conscious = checks.roll_pass_fail_check(context, combatant, self.stay_conscious, purpose)
        if stays_conscious:
            context.emit_event(STAYED_CONSCIOUS_EVENT, combatant)
            return combatant
        context.emit_event(FAINTED_EVENT, combatant)
        return apply_timed_plugin_condition(
            context, combatant, FAINT_TIMER, "fainted", self.faint_minutes, SECONDS_PER_MINUTE
        )

    def handle_timer(self, context: RulesContext, combatant: Combatant, timer: Timer) -> Combatant:
        if timer.kind == FAINT_TIMER.kind or self.check_after_coma:
            purpose = RollPurpose("waking", _("waking"))
            combatant, passed = checks.roll_pass_fail_check(context, combatant, self.wake, purpose)
            if not passed:
                return self._start_coma(context, combatant)
        context.emit_event(REGAINED_CONSCIOUSNESS_EVENT, combatant)
        return health.end_conditions_and_report_recovery(context, combatant, timer.condition)

    def _start_coma(self, context: RulesContext, combatant: Combatant) -> Combatant:
        context.emit_event(COMA_EVENT, combatant)
        combatant = combatant.without_conditions("fainted")
        return apply_timed_plugin_condition(
            context, combatant, COMA_TIMER, "comatose", self.coma_hours, SECONDS_PER_HOUR
        )

    @on(LongRestHook)
    def roll_wound_recovery(self, context: RulesContext, combatant: Combatant, hook: LongRestHook) -> Combatant:
        """Treat or worsen any complication of `combatant`, then roll to heal one wound unless it worsened."""
        if combatant.has_condition("complication"):
            if not hook.has_care:
                return self._apply_untreated_night(context, combatant)
            context.emit_event(COMPLICATION_TREATED_EVENT, combatant)
            combatant = UNTREATED_NIGHT_COUNT_STATE_KEY.with_value(combatant.without_conditions("complication"), 0)
        if not WOUND_COUNT_STATE_KEY.get_value(combatant):
            return combatant
        seconds_until_next_check = NEXT_WOUND_CHECK_STATE_KEY.get_value(combatant) - context.clock
        if 0 < seconds_until_next_check <= SECONDS_PER_DAY:
            context.emit_event(WOUND_CHECK_TOO_SOON_EVENT, combatant)
        combatant = NEXT_WOUND_CHECK_STATE_KEY.with_value(combatant, context.clock + SECONDS_PER_DAY)
        return self._roll_healing_check(context, combatant, hook.bonus)

    def _roll_healing_check(self, context: RulesContext, combatant: Combatant, bonus: int) -> Combatant:
        """Roll `heal` with `bonus`. A success heals one wound; a fumble asks the GM to confirm a complication."""
        result = checks.roll_check(
            context,
            combatant,
            self.heal,
            RollPurpose("healing a serious wound", _("healing a serious wound")),
            roll_options=RollOptions(parse_formula(str(bonus))),
            outcome_classifier=None,
        )
        combatant = result.combatant
        roll = result.roll
        is_fumble = roll.natural is not None and roll.natural <= self.complication_on
        if is_fumble:
            question = _(
                "{combatant} rolls a natural {face} on the wound check. Does a complication arise?",
                combatant=combatant.name,
                face=roll.natural,
            )
            if context.request_gm_confirmation("complication", combatant, question):
                context.emit_event(COMPLICATION_EVENT, combatant)
                return combatant.with_condition("complication")
        elif roll.passed:
            return self.heal_wound(context, combatant)
        context.emit_event(WOUND_NOT_HEALED_EVENT, combatant)
        return combatant

    def _apply_untreated_night(self, context: RulesContext, combatant: Combatant) -> Combatant:
        """Apply one night without care to `combatant`.

        It starts dying on night `complication_nights`, and gains no wounds after that night.
        """
        combatant = UNTREATED_NIGHT_COUNT_STATE_KEY.with_incremented_value(combatant)
        night_count = UNTREATED_NIGHT_COUNT_STATE_KEY.get_value(combatant)
        max_nights = self.complication_nights or inf
        if night_count <= max_nights:
            combatant = self._add_wounds(context, combatant, self.complication_wounds)
        if night_count < max_nights:
            return combatant
        context.emit_event(COMPLICATION_FATAL_EVENT, combatant, count=night_count)
        combatant = health.with_clamped_hp(context, combatant, min(0, combatant.hp))
        combatant = context.ruleset.require_plugin(ZeroHpRole).start_dying(context, combatant)
        return health.reconcile_after_edit(context, combatant)

    @on(CombatantChangedHook)
    def clear_stale_untreated_night_count(
        self, context: RulesContext, combatant: Combatant, hook: CombatantChangedHook
    ) -> Combatant:
        if combatant.has_condition("complication"):
            return combatant
        return UNTREATED_NIGHT_COUNT_STATE_KEY.with_value(combatant, 0)

    def heal_wound(self, context: RulesContext, combatant: Combatant) -> Combatant:
        wound_count = max(0, WOUND_COUNT_STATE_KEY.get_value(combatant) - 1)
        combatant = WOUND_COUNT_STATE_KEY.with_value(combatant, wound_count)
        context.emit_event(WOUND_HEALED_EVENT, combatant, wounds=wound_count)
        return combatant

    def is_wounded(self, combatant: Combatant) -> bool:
        return bool(WOUND_COUNT_STATE_KEY.get_value(combatant))

    def iter_recap_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Translatable]:
        if wound_count := WOUND_COUNT_STATE_KEY.get_value(combatant):
            yield _("serious wounds: {count}", count=wound_count)

    @on(RevivedHook)
    def restore_weakened_condition(self, context: RulesContext, combatant: Combatant, hook: RevivedHook) -> Combatant:
        return combatant.with_condition("weakened") if WOUND_COUNT_STATE_KEY.get_value(combatant) else combatant

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"wounds": WOUND_COUNT_STATE_KEY.get_value(combatant)}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        wound_count = WOUND_COUNT_STATE_KEY.get_value(combatant)
        if combatant.minion or (combatant.dead and not wound_count):
            return
        boxes = _format_wound_boxes(wound_count)
        threshold = ruleset.evaluate_stat(combatant, "wound_threshold")
        die_sides = get_d20_replacement_sides(collect_modifiers(ruleset, combatant, {"check"}))
        text = _("wounds {boxes} · threshold {threshold} · d{die}", boxes=boxes, threshold=threshold, die=die_sides)
        if wound_count:
            yield StatusLine(text, Severity.WARNING, (_("After each night, {check} heals one.", check=self.heal),))
        else:
            yield StatusLine(text, Severity.QUIET, is_routine=True)
        if combatant.has_condition("complication") and self.complication_nights:
            complication_text = _(
                "nights without care {count}/{maximum}",
                count=UNTREATED_NIGHT_COUNT_STATE_KEY.get_value(combatant),
                maximum=self.complication_nights,
            )
            yield StatusLine(complication_text, Severity.DANGER, secret=True)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "A hit that reaches the wound threshold, or a fall to 0 HP, is a serious wound ({maximum} a hit at most) "
            "and leaves the combatant weakened.",
            maximum=self.max_per_hit,
        )
        yield _(
            "Someone who was up must make {check} or faint for {minutes} minutes, "
            "then {wake} or sink into a coma for {hours} hours.",
            check=self.stay_conscious,
            minutes=self.faint_minutes,
            wake=self.wake,
            hours=self.coma_hours,
        )
        if self.check_after_coma:
            yield _("The same check follows each coma.")
        yield _("After each night, {check} heals one.", check=self.heal)
        yield _(
            "A natural {face} or less there may bring a complication, if the GM so decides. "
            "Wounds added by each night without care: {wounds}.",
            face=self.complication_on,
            wounds=self.complication_wounds,
        )
        if self.complication_nights:
            yield _("After {count} nights without care, the patient is dying.", count=self.complication_nights)
