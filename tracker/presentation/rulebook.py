"""Descriptions generated from a ruleset's values."""

from collections.abc import Iterable, Iterator, Mapping

from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.engine.combat import condition_descriptions, items, rest
from tracker.engine.plugin import Plugin
from tracker.engine.ruleset import Ruleset
from tracker.engine.schema import RulesetSource, TomlDocument
from tracker.rulesets.loader import build_ruleset_document
from tracker.rulesets.registry import OPTIONAL_PLUGIN_TYPES

# A heading and its sentences.
type RulebookSection = tuple[Translatable, list[Message]]

_CRITICAL_DESCRIPTIONS = {"double": _("A critical doubles the damage."), "dice": _("A critical rolls twice the dice.")}


def filter_unmodified_keys(ruleset: Ruleset, keys: tuple[str, ...]) -> list[str]:
    """Return the dotted `keys` that are in effect in `ruleset` and that its house rules do not override."""
    base_document = build_ruleset_document(RulesetSource(ruleset.source.extends, ruleset.source.extends))
    document = build_ruleset_document(ruleset.source)
    return [
        key
        for key in keys
        if _is_key_in_effect(ruleset, key) and _get_nested_value(base_document, key) == _get_nested_value(document, key)
    ]


def _is_key_in_effect(ruleset: Ruleset, dotted_key: str) -> bool:
    section_name = dotted_key.split(".")[0]
    return section_name not in OPTIONAL_PLUGIN_TYPES or ruleset.has_plugin(section_name)


def _get_nested_value(document: TomlDocument, dotted_key: str) -> object:
    """Return the value at `dotted_key` in `document`, or an empty dict if it is missing."""
    value: object = document
    for key in dotted_key.split("."):
        value = value.get(key, {}) if isinstance(value, Mapping) else {}
    return value


def _describe_long_rest(ruleset: Ruleset) -> Iterator[Message]:
    config = ruleset.config.long_rest
    yield _("A night’s rest lasts {length}.", length=config.length)
    yield rest.describe_rest_healing(config.heal, config.at_least)
    if config.care_factor > 1:
        yield _("Medical care multiplies that by {factor}.", factor=config.care_factor)


def _describe_attack_rules(ruleset: Ruleset) -> Iterator[Message]:
    config = ruleset.config.attack
    yield _(
        "To hit, with the attack’s bonus: {melee} in melee, {ranged} at range.",
        melee=config.melee,
        ranged=config.ranged,
    )
    if config.misses_on:
        yield _("A natural {face} misses.", face=config.misses_on)
    if config.critical != "none":
        yield _("A natural {face} is a critical.", face=config.critical_on)
        yield _CRITICAL_DESCRIPTIONS[config.critical]
    if config.critical_margin:
        yield _("So is a hit by {margin} or more.", margin=config.critical_margin)
    if config.at_least:
        yield _("A hit deals at least {minimum}.", minimum=config.at_least)
    if config.adds_margin:
        yield _("The margin adds to the damage.")


def _describe_check_rule(ruleset: Ruleset) -> Message:
    config = ruleset.config.check
    if config.under:
        return _("A check is {roll} at or under the stat.", roll=config.roll)
    return _("A check is {roll} plus the stat, at or over the difficulty.", roll=config.roll)


def iter_game_specific_sections(ruleset: Ruleset) -> Iterator[RulebookSection]:
    """Yield the sections that distinguish `ruleset` from other games: the long rest and its optional plugins."""
    yield ruleset.get_label("mechanic", "night"), list(_describe_long_rest(ruleset))
    optional_plugins = (plugin for plugin in ruleset.list_plugins(Plugin) if not plugin.is_always_enabled)
    yield from _iter_plugin_sections(ruleset, optional_plugins)


def iter_rulebook_sections(ruleset: Ruleset) -> Iterator[RulebookSection]:
    """Yield the sections that describe all the rules of `ruleset`."""
    config = ruleset.config
    turn_rules = [
        _(
            "A round lasts {seconds:span}. Initiative is {formula}.",
            seconds=ruleset.round_seconds,
            formula=config.initiative,
        )
    ]
    if config.initiative_each_round:
        turn_rules.append(_("It is rolled again each round."))
    if config.turn.budget:
        actions = [
            join_with_spaces(count, ruleset.get_label("action", kind))
            for kind, count in config.turn.budget.items()
            if count
        ]
        turn_rules.append(_("A turn has: {actions}.", actions=actions))
    if ruleset.standard_action_names:
        labels = [ruleset.get_label("attack", name) for name in ruleset.standard_action_names]
        turn_rules.append(_("Anyone can use: {abilities}.", abilities=labels))
    yield config.game, turn_rules
    yield _("attacks and checks"), [*_describe_attack_rules(ruleset), _describe_check_rule(ruleset)]
    yield ruleset.get_label("mechanic", "night"), list(_describe_long_rest(ruleset))
    yield from _iter_plugin_sections(ruleset, ruleset.list_plugins(Plugin))
    yield _("conditions"), list(_describe_conditions(ruleset))
    if config.items:
        yield _("items"), list(_describe_items(ruleset))

    caveats = []
    if assumed_keys := filter_unmodified_keys(ruleset, config.assumed):
        caveats.append(_("Assumed, since the game’s text does not say: {keys}.", keys=assumed_keys))
    if interpreted_keys := filter_unmodified_keys(ruleset, config.readings):
        caveats.append(_("Our reading of a text that allows several: {keys}.", keys=interpreted_keys))
    if caveats:
        yield _("what is ours, not the game’s"), caveats


def _iter_plugin_sections(ruleset: Ruleset, plugins: Iterable[Plugin]) -> Iterator[RulebookSection]:
    for plugin in plugins:
        if sentences := list(plugin.describe_rules(ruleset)):
            yield ruleset.get_label("mechanic", plugin.key), sentences


def _describe_conditions(ruleset: Ruleset) -> Iterator[Message]:
    for name, definition in ruleset.config.conditions.items():
        parts = [
            *condition_descriptions.describe_condition_rules(ruleset, definition),
            condition_descriptions.describe_default_condition_end(ruleset, name),
        ]
        yield _describe_labeled_parts(ruleset.get_label("condition", name), parts)


def _describe_items(ruleset: Ruleset) -> Iterator[Message]:
    for name, item in ruleset.config.items.items():
        yield _describe_labeled_parts(ruleset.get_label("item", name), list(items.describe_item(ruleset, item)))


def _describe_labeled_parts(label: Translatable, parts: list[Translatable]) -> Message:
    return _("{name}: {parts:parts}", name=label, parts=parts)


def describe_rules_by_section(ruleset: Ruleset) -> dict[str, list[Message]]:
    """Return the rules in effect by the name of the TOML section that sets them. A disabled plugin has no entry."""
    sentences = {
        "night": list(_describe_long_rest(ruleset)),
        "attack": list(_describe_attack_rules(ruleset)),
        "check": [_describe_check_rule(ruleset)],
    }
    for plugin in ruleset.list_plugins(Plugin):
        is_optional = plugin.key in OPTIONAL_PLUGIN_TYPES
        section_name = plugin.key if is_optional else next(iter(plugin.catalog_entry_types), "counters")
        sentences.setdefault(section_name, []).extend(plugin.describe_rules(ruleset))
    return sentences
