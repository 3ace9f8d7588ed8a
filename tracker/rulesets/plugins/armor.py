"""The armor plugin: damage reduction that consumes durability."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _
from tracker.core.i18n.normalization import normalize_keyword, truncate_text
from tracker.core.model.combatant import Combatant, PluginStateKey, StatValue
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.numbers import parse_integer
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import YES_NO_ALIASES
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeHitHook, StatsSetHook
from tracker.engine.key_descriptions import Described
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import StatParserRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import NonNegativeInt, RulesetSection

ARMOR_ABSORBED_EVENT = register_event_type(
    "armor_soaked", "{combatant}’s armor stops {amount}: {left} left", Severity.PLAIN
)
ARMOR_RUINED_EVENT = register_event_type(
    "armor_ruined", "{combatant}’s armor stops {amount} and is ruined", Severity.CAUTION
)

# The durability consumed since the `armor` stat was last set.
ARMOR_WEAR_STATE_KEY = PluginStateKey("armor_wear")


class ArmorDefinition(RulesetSection, frozen=True):
    """An armor that absorbs up to `rating` damage per hit, and `durability` damage in total."""

    rating: Described[NonNegativeInt, _("The damage that it takes off each hit.")]
    durability: Described[NonNegativeInt, _("The damage that it absorbs in all before it is ruined.")]


_DEFAULT_TOML = """
[armor]
enabled = false

[armors]
leather_jacket = { rating = 1, durability = 3 }
"""


class ArmorPlugin(StatParserRole, frozen=True):
    """Reduces each hit by the rating of the target's armor, until its durability reaches 0."""

    key = "armor"
    description = _("Armor that absorbs damage and wears out.")
    default_toml = _DEFAULT_TOML
    catalog_entry_types: ClassVar = {"armors": ArmorDefinition}
    extra_stats: ClassVar = {"armor": _("rating/durability, such as 1/3")}
    state_keys = (ARMOR_WEAR_STATE_KEY,)

    armors: Described[Mapping[str, ArmorDefinition], _("The armors that `armor=` can name, if `[armor]` is on.")]

    def validate_config(self, ruleset: Ruleset) -> None:
        if "armor" not in ruleset.extra_stat_plugins:
            raise UserError("[armor] reserves the name “armor”: rename stats.armor.").with_location("armor")

    def parse_extra_stat(self, ruleset: Ruleset, key: str, text: str) -> StatValue:
        """Parse `text` as a key of `armors` or as `rating/durability`. Return "" for no armor."""
        if YES_NO_ALIASES.find_id(text) == "no" or normalize_keyword(text) in ("", "none", "aucune", "aucun"):
            return ""
        if armor_id := ruleset.find_known_id("armor", text, self.armors):
            return armor_id
        rating, separator, durability = text.partition("/")
        if not separator:
            raise UserError(
                "“{text}” is not an armor: give rating/durability, such as 1/3, or one of: {known}.",
                text=truncate_text(text),
                known=list(self.get_stat_completions(ruleset, key)),
            )
        return f"{parse_integer(rating, 0)}/{parse_integer(durability, 0)}"

    def get_stat_completions(self, ruleset: Ruleset, key: str) -> Iterable[Translatable]:
        return map(ruleset.alias_tables["armor"].get_keyword, self.armors)

    @on(StatsSetHook)
    def reset_armor_wear(self, context: RulesContext, combatant: Combatant, hook: StatsSetHook) -> Combatant:
        return ARMOR_WEAR_STATE_KEY.with_value(combatant, 0) if "armor" in hook.keys else combatant

    def _compute_current_armor(self, combatant: Combatant) -> ArmorDefinition:
        """Return the armor of `combatant`, with its wear subtracted from the durability."""
        armor_stat = str(combatant.stats.get("armor") or "0/0")
        armor = self.armors.get(armor_stat)
        if armor is None:
            armor = ArmorDefinition(*map(int, armor_stat.split("/")))
        wear = ARMOR_WEAR_STATE_KEY.get_value(combatant)
        return ArmorDefinition(armor.rating, max(0, armor.durability - wear))

    @on(BeforeHitHook)
    def reduce_damage_by_armor(self, context: RulesContext, combatant: Combatant, hook: BeforeHitHook) -> Combatant:
        if "armor" not in combatant.stats:
            return combatant
        armor = self._compute_current_armor(combatant)
        absorbed_damage = min(armor.rating, armor.durability, hook.damage.amount)
        if hook.damage.ignores_armor or absorbed_damage <= 0:
            return combatant
        remaining_durability = armor.durability - absorbed_damage
        event_type = ARMOR_ABSORBED_EVENT if remaining_durability else ARMOR_RUINED_EVENT
        context.emit_event(event_type, combatant, amount=absorbed_damage, left=remaining_durability)
        hook.damage = hook.damage.with_reduction(absorbed_damage)
        return ARMOR_WEAR_STATE_KEY.with_incremented_value(combatant, absorbed_damage)

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"armor_left": self._compute_current_armor(combatant).durability}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        armor_stat = str(combatant.stats.get("armor", ""))
        if not armor_stat:
            return
        armor = self._compute_current_armor(combatant)
        label = ruleset.get_label("armor", armor_stat) if armor_stat in self.armors else _("armor")
        if armor.durability:
            yield StatusLine(_("{name} {rating}, {left} left", name=label, rating=armor.rating, left=armor.durability))
        else:
            yield StatusLine(_("{name}: ruined", name=label), Severity.QUIET)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("Armor takes its rating off each hit and uses up that much durability. At 0 it is ruined.")
        for armor_id, armor in self.armors.items():
            yield _(
                "{name}: {parts:parts}",
                name=ruleset.get_label("armor", armor_id),
                parts=[f"{armor.rating}/{armor.durability}"],
            )
