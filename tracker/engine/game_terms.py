"""The terms that all rulesets share. Plugins and packs add their own: see `Ruleset.alias_tables`."""

from collections.abc import Mapping

from tracker.core.dice.answers import VERDICT_ALIASES
from tracker.core.i18n.alias_files import get_alias_table, get_nested_alias_tables
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.messages import BilingualText

# Alias tables by category, such as "condition" or "stat".
type AliasTables = Mapping[str, AliasTable]


CONDITION_NOUN_ALIASES = get_alias_table("condition_noun")


ATTACK_OVERRIDE_ALIASES = get_alias_table("attack_override")
OVERRIDE_ALIASES = ATTACK_OVERRIDE_ALIASES.with_entries(
    VERDICT_ALIASES.entries | get_alias_table("damage_override").entries
)

COMMON_ALIAS_TABLES: AliasTables = get_nested_alias_tables("term") | {
    "condition": CONDITION_NOUN_ALIASES.with_entries(get_alias_table("term.condition").entries),
    "ruling": OVERRIDE_ALIASES,
}

SIDE_ALIASES = get_alias_table("side")

GENDER_ALIASES = get_alias_table("gender")
NONE_ALIASES = get_alias_table("none")
YES_NO_ALIASES = get_alias_table("yes_no")

ABILITY_STATS = ("str", "dex", "con", "int", "wis", "per", "cha")
RESISTANCE_KEYS = ("resist", "immune", "vulnerable")
# The roll kinds that a condition can modify, in addition to stats.
ROLL_KINDS = ("attack", "melee", "ranged", "check", "save")
# The `add` options of every ruleset. A stat of the ruleset takes precedence over a key in `SHEET_KEYS`.
RESERVED_ADD_OPTION_KEYS = ("name", "count", "hp", "max_hp", "init", "side", "hidden", "minion", "notes")
SHEET_KEYS = ("squad", "marker", "attacks", "counters")


def compute_ability_modifier(score: int) -> int:
    return (score - 10) // 2


def get_term_label(alias_tables: AliasTables, category: str, key: str) -> BilingualText:
    """Return the label of `key` in the table `category`. A condition may be named after the ability that applies it."""
    if category == "condition" and key not in alias_tables[category].entries:
        return alias_tables["attack"].get_label(key)
    return alias_tables[category].get_label(key)
