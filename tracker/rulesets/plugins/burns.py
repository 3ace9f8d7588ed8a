"""The burns plugin: severe burns and the Charisma loss that they cause."""

from collections.abc import Iterator
from typing import ClassVar

from tracker.core.dice.formula import Formula, parse_formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.i18n.messages import Message, Translatable, _, ngettext
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.combat.active_modifiers import get_percentile_skill_selectors
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import DamageSurvivedHook, PermanentLossHook
from tracker.engine.key_descriptions import Described
from tracker.engine.modifiers import Modifier
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import EditableStateRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt, Percent

BURNED_EVENT = register_event_type(
    "burned", "{combatant} suffers a severe burn", Severity.DANGER, Audience.EVERYONE, is_announced=True
)
SCARRED_EVENT = register_event_type("scarred", "{combatant} loses {amount} Charisma", Severity.WARNING)

BURN_COUNT_STATE_KEY = PluginStateKey("burns")
CHARISMA_LOSS_STATE_KEY = PluginStateKey("charisma_loss")


_DEFAULT_TOML = """
[burns]
enabled = false
above_percent = 50
charisma_loss = "2d10"
scarring_burns = 2
price = 100
"""


class BurnsPlugin(EditableStateRole, frozen=True):
    """Records a severe burn when a combatant survives fire damage greater than `above_percent` of its maximum HP.

    Each of the first `scarring_burns` burns also subtracts a roll of `charisma_loss` from Charisma.
    """

    key = "burns"
    description = _("Severe burns, which a large amount of fire damage leaves.")
    default_toml = _DEFAULT_TOML
    extra_stats: ClassVar = {
        BURN_COUNT_STATE_KEY.key: _("severe burns in a lifetime"),
        CHARISMA_LOSS_STATE_KEY.key: _("what burns have cost"),
    }
    non_negative_stats = (BURN_COUNT_STATE_KEY.key, CHARISMA_LOSS_STATE_KEY.key)
    state_keys = (BURN_COUNT_STATE_KEY, CHARISMA_LOSS_STATE_KEY)

    above_percent: Described[
        Percent, _("The percentage of maximum HP that one fire hit must exceed to leave a severe burn.")
    ]
    charisma_loss: Described[Formula, _("The Charisma that a scarring burn costs.")]
    scarring_burns: Described[NonNegativeInt, _("How many burns in a life cost Charisma.")]
    price: Described[NonNegativeInt, _("The gold that is owed for each burn.")]

    @on(DamageSurvivedHook)
    def apply_severe_burn(self, context: RulesContext, combatant: Combatant, hook: DamageSurvivedHook) -> Combatant:
        damage = hook.damage
        if damage.is_temporary or combatant.minion:
            return combatant
        if damage.get_amount_of_type("fire") * 100 <= combatant.max_hp * self.above_percent:
            return combatant
        combatant = BURN_COUNT_STATE_KEY.with_incremented_value(combatant)
        context.emit_event(BURNED_EVENT, combatant)
        if BURN_COUNT_STATE_KEY.get_value(combatant) <= self.scarring_burns:
            purpose = RollPurpose("Charisma lost to a burn", _("Charisma lost to a burn"))
            charisma_loss = max(0, context.roll_total_for_combatant(combatant, self.charisma_loss, purpose))
            combatant = CHARISMA_LOSS_STATE_KEY.with_incremented_value(combatant, charisma_loss)
            context.emit_event(SCARRED_EVENT, combatant, amount=charisma_loss)
        return context.dispatch_hook(PermanentLossHook("burn", self.price), combatant)

    def iter_modifiers(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Modifier]:
        if charisma_loss := CHARISMA_LOSS_STATE_KEY.get_value(combatant):
            yield Modifier(
                get_percentile_skill_selectors(ruleset, "cha"),
                parse_formula(str(-charisma_loss)),
                label_key=f"mechanic:{self.key}",
            )

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {
            "burns": BURN_COUNT_STATE_KEY.get_value(combatant),
            "charisma_loss": CHARISMA_LOSS_STATE_KEY.get_value(combatant),
        }

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if burn_count := BURN_COUNT_STATE_KEY.get_value(combatant):
            charisma_loss = CHARISMA_LOSS_STATE_KEY.get_value(combatant)
            text = ngettext(
                "{n} severe burn, Charisma -{loss}",
                "{n} severe burns, Charisma -{loss}",
                burn_count,
                loss=charisma_loss,
            )
            yield StatusLine(text, Severity.WARNING)

    def iter_recap_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Translatable]:
        if burn_count := BURN_COUNT_STATE_KEY.get_value(combatant):
            yield _("severe burns: {count}", count=burn_count)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _(
            "A fire hit of more than {percent}% of maximum HP, if survived, is a severe burn, worth {gold} gold.",
            percent=self.above_percent,
            gold=self.price,
        )
        yield ngettext(
            "The first in a life costs {loss} Charisma.",
            "The first {n} in a life each cost {loss} Charisma.",
            self.scarring_burns,
            loss=self.charisma_loss,
        )
