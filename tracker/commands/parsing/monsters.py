"""Conversion of a pack's monsters to templates for `add`, and of monsters and templates to forms and summons."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.grammar import ArgumentType, ParseScope
from tracker.commands.parsing.stats import CombatantSpecBuilder
from tracker.commands.spec import CombatantSpec
from tracker.core.dice.distributions import compute_non_negative_mean
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.combatant import Combatant, Creature
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.core.model.names import parse_name
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine import bestiary
from tracker.engine.combat import counters
from tracker.engine.ruleset import Ruleset

# The values of `from=`. Those in French select a monster's French name where both languages have the same one.
_ENGLISH_SOURCE_NAMES = ("bestiary", "srd")
_FRENCH_SOURCE_NAMES = ("bestiaire", "drs")


def build_monster_spec(
    ruleset: Ruleset, name: str, source: str = "bestiary", *, prefers_french: bool = False
) -> CombatantSpec:
    """Return the spec of the monster `name`, with its name and notes in the language of `name`.

    If `name` is the same in both languages, `prefers_french` or a French `source` selects French.
    """
    normalized_source = normalize_for_search(source)
    if normalized_source not in (*_ENGLISH_SOURCE_NAMES, *_FRENCH_SOURCE_NAMES):
        raise UserError("from={value} is invalid: expected bestiary.", value=truncate_text(source))
    if not ruleset.has_bestiary:
        raise ruleset.build_unsupported_error(_("a bestiary"), lambda other_ruleset: other_ruleset.has_bestiary)
    monster = bestiary.find_monster(ruleset, name)
    if not monster:
        names = [name for monster in bestiary.load_monsters(ruleset) for name in (monster.label.en, monster.label.fr)]
        raise build_unknown_name_error(
            _("“{word}” is not in the bestiary."), name, names, _("On the screen, B lists it.")
        )

    normalized_name = normalize_for_search(name)
    is_english_name = normalized_name == normalize_for_search(monster.label.en)
    is_french_name = normalized_name == normalize_for_search(monster.label.fr)
    is_french = is_french_name and (prefers_french or normalized_source in _FRENCH_SOURCE_NAMES or not is_english_name)
    with prefix_errors(monster.name):
        return convert_monster_to_spec(ruleset, monster, "fr" if is_french else "en")


def convert_monster_to_spec(ruleset: Ruleset, monster: bestiary.Monster, language: str) -> CombatantSpec:
    pairs = [("name", monster.get_localized_name(language))]
    if notes := getattr(monster.notes, language):
        pairs.append(("notes", notes))
    pairs += [
        (key, "; ".join(value) if isinstance(value, list) else str(value)) for key, value in monster.sheet.items()
    ]
    spec = CombatantSpecBuilder(ruleset).build_from_pairs(pairs, is_editing=False)
    return replace(spec, ability_scores={}, user_entered_attacks=())


def require_creature(scope: ParseScope, name: str) -> Creature:
    """Return the template or else the monster called `name`. If its hit points are dice, it has their mean."""
    ruleset = scope.ruleset
    spec = scope.find_template(name)
    if not spec and not ruleset.has_bestiary:
        raise UserError("“{word}” is not in the library, and these rules have no bestiary.", word=truncate_text(name))
    spec = spec or build_monster_spec(ruleset, name)
    hp_formula = spec.max_hp or spec.hp
    max_hp = max(1, int(compute_non_negative_mean(hp_formula))) if hp_formula else ruleset.config.hp
    return Creature(
        name=spec.name or name,
        max_hp=max_hp,
        stats=freeze_mapping(spec.stats),
        attacks=(*(spec.attacks or ()), *spec.more_attacks),
        init=spec.init or None,
        counters=counters.format_counters(spec.counters or {}),
        notes=spec.notes or "",
    )


class CreatureArgumentType(ArgumentType[Creature]):
    """The name of a template of the library, or of a monster of the ruleset."""

    placeholder = _("CREATURE")
    is_multiword = True

    def parse_words(self, scope: ParseScope, words: list[str]) -> Creature:
        return require_creature(scope, parse_name(tokenizer.remove_quotes(" ".join(words))))

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return () if words else [monster.label for monster in bestiary.load_monsters(scope.ruleset)]
