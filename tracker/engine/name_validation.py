"""Validation of the condition and damage type names that a ruleset file refers to."""

from collections.abc import Collection, Iterable
from itertools import islice

from tracker.core.i18n.messages import Message, _
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.ruleset import Ruleset

_MAX_LISTED_NAMES = 12


def validate_condition_name(ruleset: Ruleset, name: str) -> None:
    """Raise `UserError` unless `name` is empty or a condition of `ruleset`."""
    valid_names = [*ruleset.condition_names, *ruleset.down_conditions]
    if name and name not in valid_names:
        raise build_unknown_name_error(
            _("“{word}” is not a condition."), name, valid_names, _("Declare it under [conditions].")
        )


def validate_damage_types(ruleset: Ruleset, names: Iterable[str]) -> None:
    """Raise `UserError` unless each of `names` is `all` or a damage type of `ruleset`."""
    valid_names = ruleset.config.damage_types
    for name in names:
        if name != "all" and name not in valid_names:
            raise build_unknown_name_error(
                _("“{word}” is not a type of damage."), name, valid_names, _("There are: {known}.", known=valid_names)
            )


def require_defined_id(ruleset: Ruleset, category: str, word: str, known_ids: Collection[str], problem: Message) -> str:
    """Return the one of `known_ids` that `word` names in the alias `category`.

    Otherwise raise a `UserError` that starts with `problem`, and suggests the nearest name or lists the first ones.
    """
    if known_id := ruleset.find_known_id(category, word, known_ids):
        return known_id
    alias_table = ruleset.alias_tables[category]
    keywords = [alias_table.get_keyword(name) for name in islice(known_ids, _MAX_LISTED_NAMES)]
    ellipsis = ["…"] if len(known_ids) > _MAX_LISTED_NAMES else []
    hint = _("There are: {known}.", known=[*keywords, *ellipsis] or _("none"))
    raise build_unknown_name_error(problem, word, alias_table.list_keywords(known_ids), hint)
