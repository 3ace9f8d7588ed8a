"""Parsing and validation of formulas that refer to stats by their English or French names."""

from collections.abc import Collection

from tracker.core.dice.formula import IDENTIFIER_PATTERN, Formula, parse_formula
from tracker.core.errors import UserError
from tracker.core.i18n.aliases import AliasTable
from tracker.core.i18n.normalization import truncate_text
from tracker.engine.ruleset import Ruleset


def normalize_stat_names(text: str, stat_aliases: AliasTable, preferred_ids: Collection[str] = ()) -> str:
    """Replace each stat alias in `text` with its id, trying `preferred_ids` first: `d20+FOR` becomes `d20+str`."""
    return IDENTIFIER_PATTERN.sub(lambda match: stat_aliases.find_id(match[0], preferred_ids) or match[0], text.lower())


def validate_stat_names(names: frozenset[str], valid_names: Collection[str]) -> None:
    if unknown_names := names.difference(valid_names):
        raise UserError(
            "“{name}” is not a stat that can be used here: {known}.",
            name=truncate_text(min(unknown_names)),
            known=sorted(valid_names),
        )


def parse_stat_formula(ruleset: Ruleset, text: str, allowed_names: Collection[str] | None = None) -> Formula:
    """Parse `text` as a formula that may use `hp`, `max_hp` and `allowed_names`, by default every stat of `ruleset`."""
    if allowed_names is None:
        allowed_names = ruleset.config.stats
    preferred_ids = [*allowed_names, *ruleset.config.stats]
    formula = parse_formula(normalize_stat_names(text, ruleset.alias_tables["stat"], preferred_ids))
    valid_names = {"hp", "max_hp", *allowed_names}
    if len(formula.postfix_tokens) == 1 and formula.variables - valid_names:
        # A single unknown word is more likely a typo than a stat. This call raises the error for an invalid number.
        formula.compute_bounds()
    validate_stat_names(formula.variables, valid_names)
    return formula


def validate_no_dice(ruleset: Ruleset, formula: Formula) -> None:
    """Raise `UserError` if `formula`, which is computed and never rolled, contains dice or a stat that is a die."""
    defaults = (ruleset.config.stats.get(name) for name in formula.variables)
    if formula.pools or any(isinstance(default, str) and parse_formula(default).pools for default in defaults):
        raise UserError(
            "“{formula}” holds dice, where a number is expected: roll it, and give the result.", formula=formula
        )
