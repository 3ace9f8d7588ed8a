"""The argument types of `add` and `set`, which separate a combatant's name from its count and stats."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.parsing import tokenizer
from tracker.commands.parsing.arguments import SINGLE_TARGET_ARGUMENT
from tracker.commands.parsing.grammar import ArgumentType, ParseScope
from tracker.commands.parsing.monsters import build_monster_spec
from tracker.commands.parsing.stats import CombatantSpecBuilder, find_stat_key, is_boolean_key, list_stat_keys
from tracker.commands.parsing.targets import Targets
from tracker.commands.spec import CombatantSpec
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import BilingualText, Translatable, _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.combatant import Combatant
from tracker.core.model.names import parse_name
from tracker.engine.combat import ability_parser
from tracker.engine.game_terms import ABILITY_STATS, SIDE_ALIASES, YES_NO_ALIASES
from tracker.engine.ruleset import Ruleset

_DICE_OR_NUMBER = r"(?:[0-9]*d[0-9]+[-+*0-9d]*|[0-9]+)"
_COUNT_PATTERN = re.compile(rf"[xX×]({_DICE_OR_NUMBER})")
_LEADING_COUNT_PATTERN = re.compile(rf"({_DICE_OR_NUMBER})[x×]?")
_NUMERIC_VALUE_PATTERN = re.compile(r"[-+−]?(?:[0-9]|d[0-9]).*")
_MULTIPLICATION_SIGNS = ("x", "×")
# When followed by a number, as in a stat block, these keys end the name and start the stats.
_STAT_BLOCK_KEYS = ("pv", "hp", "def", "ac", "ca", "init")
_PAIRS_BY_FLAG = {
    **dict.fromkeys(("hidden", "cache"), ("hidden", "yes")),
    **dict.fromkeys(("minion", "sbire"), ("minion", "yes")),
    **dict.fromkeys(("squad", "escouade"), ("squad", "yes")),
    **dict.fromkeys(("marker", "repere"), ("marker", "yes")),
    **dict.fromkeys(("party", "pj"), ("side", "party")),
    **dict.fromkeys(("ally", "allie"), ("side", "ally")),
    **dict.fromkeys(("foe", "ennemi"), ("side", "foe")),
}
_SOURCE_KEY_ALIASES = get_alias_table("source_key")
_OWNER_KEY_ALIASES = get_alias_table("owner_key")
_MULTIWORD_KEYS = ("notes", "name", "attacks", "counters")
# The number of words that can precede the last word of a key.
_MAX_KEY_PREFIX_WORDS = 3
# The states of `_split_raw_stat_pairs` before and after the value of a pair without `=`, such as `PV 9`.
_BEFORE_BARE_VALUE = "awaited"
_AFTER_BARE_VALUE = "number"


class AddRequest(Struct, frozen=True, omit_defaults=True):
    """The parsed argument of `add`."""

    spec: CombatantSpec
    # The library template that supplied the defaults of `spec`.
    template_name: str = field(default="", name="template")
    # The template that was requested, by giving both a leading name and `name=`, and not found.
    missing_template_name: str = field(default="", name="missing_template")
    owner: Targets | None = None


def _find_key_value_for_flag(word: str) -> tuple[str, str] | None:
    """Return the `(key, value)` pair that the flag `word` abbreviates. A flag is lowercase and unquoted."""
    if not word.islower() or '"' in word:
        return None
    return _PAIRS_BY_FLAG.get(normalize_for_search(word).rstrip(","))


def _is_default_false_stat(ruleset: Ruleset, word: str) -> bool:
    """Return whether `word` names a stat that `ruleset` uses and that defaults to false, such as `secouriste`."""
    key = find_stat_key(ruleset, word) or ""
    return key in ruleset.stats_in_use and ruleset.config.stats[key] is False


def _accepts_multiword_value(ruleset: Ruleset, key: str) -> bool:
    """Return whether the value of `key` can span several words without quotes."""
    if key in ruleset.config.stats or key in ruleset.non_negative_stats:
        return False
    return key in _MULTIWORD_KEYS or key in ruleset.extra_stat_plugins or _is_owner_key(ruleset, key)


def _is_owner_key(ruleset: Ruleset, key: str) -> bool:
    return bool(_OWNER_KEY_ALIASES.find_id(key)) and not find_stat_key(ruleset, key)


def _is_attack_option(ruleset: Ruleset, key: str) -> bool:
    return ability_parser.is_ability_option_key(key) and not find_stat_key(ruleset, key)


def _join_multiword_keys(ruleset: Ruleset, words: list[str]) -> list[str]:
    """Return `words` with each pair such as `dé de vie=d6` joined into one word. The longest matching key wins."""
    joined_words: list[str] = []
    for word in words:
        joined_words.append(word)
        pair = tokenizer.parse_key_value(word)
        if not pair:
            continue
        for word_count in range(_MAX_KEY_PREFIX_WORDS, 0, -1):
            prefix_words = joined_words[-word_count - 1 : -1]
            if (
                len(prefix_words) == word_count
                and all(map(str.isalpha, prefix_words))
                and find_stat_key(ruleset, " ".join([*prefix_words, pair[0]]))
            ):
                joined_words[-word_count - 1 :] = [" ".join([*prefix_words, word])]
                break
    return joined_words


def _is_count_part_of_value(open_key: str, pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether a word such as `x3` counts attack rolls or items in the value of `open_key`, not combatants."""
    if open_key == "counters":
        last_value = pairs[-1][1]
        return last_value[-1:].isalpha()
    return open_key == "attacks"


def _split_raw_stat_pairs(ruleset: Ruleset, words: list[str]) -> list[tuple[str, str]]:
    """Return `words` as `(key, value)` pairs. The accepted forms are `hp=9`, `PV 9`, `hidden` and `x3`."""
    pairs: list[tuple[str, str]] = []
    open_key = ""  # The key whose value the next word can continue.
    for word, next_word in pairwise([*_join_multiword_keys(ruleset, words), ""]):
        pair = tokenizer.parse_key_value(word)
        if pair and not (open_key == "attacks" and _is_attack_option(ruleset, pair[0])):
            pairs.append(pair)
            stat_key = find_stat_key(ruleset, pair[0].rstrip("+-")) or pair[0]
            open_key = "" if word.endswith('"') else stat_key
        elif open_key == _BEFORE_BARE_VALUE:
            pairs[-1] = (pairs[-1][0], word)
            open_key = _AFTER_BARE_VALUE
        elif (count_match := _COUNT_PATTERN.fullmatch(word)) and not _is_count_part_of_value(open_key, pairs):
            pairs.append(("count", count_match[1]))
            open_key = ""
        elif open_key != "notes" and (flag_pair := _find_key_value_for_flag(word)):
            pairs.append(flag_pair)
            open_key = ""
        elif _accepts_multiword_value(ruleset, open_key) or (
            open_key and tokenizer.continues_formula_or_duration(pairs[-1][1], word)
        ):
            key, value = pairs[-1]
            pairs[-1] = (key, f"{value} {word}")
        elif _is_boolean_key_alias(ruleset, word) and not YES_NO_ALIASES.find_id(next_word):
            pairs.append((word, "yes"))
            open_key = ""
        elif find_stat_key(ruleset, word) and _NUMERIC_VALUE_PATTERN.fullmatch(next_word):
            pairs.append((word, ""))
            open_key = _BEFORE_BARE_VALUE
        else:
            raise UserError(
                "“{text}” is not a stat: write key=value, such as hp=12. If it is part of a name, put the name "
                "in quotes.",
                text=truncate_text(word),
            )
    return [(key, tokenizer.remove_quotes(value.removesuffix(","))) for key, value in pairs]


def _is_boolean_key_alias(ruleset: Ruleset, word: str) -> bool:
    key = find_stat_key(ruleset, word)
    return key is not None and is_boolean_key(ruleset, key)


def _create_spec_builder(scope: ParseScope) -> CombatantSpecBuilder:
    return CombatantSpecBuilder(scope.ruleset, scope.variable_names, scope.encounter.combatants)


def list_used_stat_keys(ruleset: Ruleset) -> list[str]:
    """Return the stat keys, except the stats that `ruleset` declares but never uses."""
    return [key for key in list_stat_keys(ruleset) if key not in ruleset.config.stats or key in ruleset.stats_in_use]


def _iter_stat_key_completions(ruleset: Ruleset) -> Iterable[Translatable]:
    for key in list_used_stat_keys(ruleset):
        if key not in ("name", "count"):
            keyword = ruleset.alias_tables["stat"].get_keyword(key)
            yield BilingualText(f"{keyword.en}=", f"{keyword.fr}=")


class CombatantSpecArgumentType(ArgumentType[CombatantSpec]):
    """The argument of `set`: the stats to change."""

    placeholder = _("KEY=VALUE…")

    def parse_words(self, scope: ParseScope, words: list[str]) -> CombatantSpec:
        pairs = _split_raw_stat_pairs(scope.ruleset, words)
        spec = _create_spec_builder(scope).build_from_pairs(pairs, is_editing=True)
        if spec.count:
            raise UserError(
                "count={value} is invalid here: only “add” accepts a count.", value=truncate_text(spec.count.text)
            )
        return spec

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return _iter_stat_key_completions(scope.ruleset)


class AddRequestArgumentType(ArgumentType[AddRequest]):
    """The argument of `add`: a name, followed by an optional count and stats."""

    placeholder = _("NAME [xN] [hp=N] [init=N] [side=party]")

    def parse_words(self, scope: ParseScope, words: list[str]) -> AddRequest:
        name_words, stat_words = _split_name_and_stats(scope.ruleset, words)
        pairs = _split_raw_stat_pairs(scope.ruleset, stat_words)
        owner_names = [value for key, value in pairs if _is_owner_key(scope.ruleset, key)]
        if len(owner_names) > 1:
            raise UserError("“{word}” is given twice.", word=_OWNER_KEY_ALIASES.get_keyword("owner"))
        other_pairs = [(key, value) for key, value in pairs if not _is_owner_key(scope.ruleset, key)]
        request = self._build_request(scope, name_words, other_pairs)
        return (
            replace(request, owner=SINGLE_TARGET_ARGUMENT.parse_words(scope, owner_names)) if owner_names else request
        )

    def _build_request(self, scope: ParseScope, name_words: list[str], pairs: list[tuple[str, str]]) -> AddRequest:
        sources = [value for key, value in pairs if _SOURCE_KEY_ALIASES.find_id(key)]
        stat_pairs = [(key, value) for key, value in pairs if not _SOURCE_KEY_ALIASES.find_id(key)]
        spec = _create_spec_builder(scope).build_from_pairs(stat_pairs, is_editing=False)
        if name_words:
            name = parse_name(tokenizer.remove_quotes(" ".join(name_words).rstrip(", ")))
        else:
            name = parse_name(spec.name or "")

        if sources:
            monster_spec = build_monster_spec(scope.ruleset, name, sources[0])
            return AddRequest(replace(spec.with_template_defaults(monster_spec), name=spec.name or monster_spec.name))
        # With both a leading name and `name=`, the first selects a template and the second names the combatant.
        has_both_names = bool(name_words and spec.name)
        if template := scope.find_template(name):
            combatant_name = spec.name if has_both_names else template.name
            return AddRequest(replace(spec.with_template_defaults(template), name=combatant_name), template.name or "")
        return AddRequest(replace(spec, name=spec.name or name), missing_template_name=name if has_both_names else "")

    def get_completions(
        self, scope: ParseScope, targets: Sequence[Combatant], words: list[str]
    ) -> Iterable[Translatable]:
        return _iter_stat_key_completions(scope.ruleset) if words else ()


def _split_name_and_stats(ruleset: Ruleset, words: list[str]) -> tuple[list[str], list[str]]:
    """Split the `words` of `add` into the name and the stats. A leading count is moved to the stats."""
    words = _join_multiplication_signs([*words[:1], *_join_multiword_keys(ruleset, words[1:])])
    name_end = next((index for index in range(len(words)) if _is_start_of_stats(words, index)), len(words))
    while name_end > 1 and words[name_end - 1].islower() and _is_default_false_stat(ruleset, words[name_end - 1]):
        name_end -= 1
    name_words = words[:name_end]
    stat_words = words[name_end:]
    if len(name_words) > 1 and (count_match := _LEADING_COUNT_PATTERN.fullmatch(name_words[0])):
        return name_words[1:], [f"x{count_match[1]}", *stat_words]
    return name_words, stat_words


def _join_multiplication_signs(words: list[str]) -> list[str]:
    """Return `words` with `Goblins x 3` rewritten to `Goblins x3`, and `3 x Goblins` to `3x Goblins`."""
    joined_words = words[:1]
    for word in words[1:]:
        previous_word = joined_words[-1]
        if len(joined_words) == 1:
            should_join = previous_word.isdecimal() and word in _MULTIPLICATION_SIGNS
        else:
            should_join = previous_word in _MULTIPLICATION_SIGNS and bool(
                _COUNT_PATTERN.fullmatch(previous_word + word)
            )
        if should_join:
            joined_words[-1] += word
        else:
            joined_words.append(word)
    return joined_words


def _is_start_of_stats(words: list[str], index: int) -> bool:
    """Return whether `words[index]` is a stat or a count instead of a part of the name."""
    word = words[index]
    if tokenizer.parse_key_value(word):
        return True
    if _COUNT_PATTERN.fullmatch(word):
        return index > 0 or not word.startswith("X")  # A leading `X1` is a name.
    if index == 0:
        return False
    if len(words) == 2 and _LEADING_COUNT_PATTERN.fullmatch(words[0]):
        return False  # The only word after a leading count is the name.
    if _find_key_value_for_flag(word):
        return True
    is_before_number = index + 1 < len(words) and bool(_NUMERIC_VALUE_PATTERN.fullmatch(words[index + 1]))
    return is_before_number and word.lower().rstrip(":") in _STAT_BLOCK_KEYS


def format_spec_arguments(ruleset: Ruleset, spec: CombatantSpec, language: str = "en") -> list[str]:
    """Return the fields of `spec`, except its name, as `key=value` words in `language`."""
    words = []
    for key, value in spec.to_roster_dict().items():
        if isinstance(value, bool):
            value = getattr(YES_NO_ALIASES.get_keyword("yes" if value else "no"), language)
        elif isinstance(value, int) and key in ABILITY_STATS and ruleset.is_modifier_stat(key):
            value = f"{value:+d}"  # An unsigned modifier could be parsed as an ability score.
        elif key == "side":
            value = getattr(SIDE_ALIASES.get_keyword(value), language)
        text = "; ".join(value) if isinstance(value, list) else str(value)
        if key != "name":
            keyword = getattr(ruleset.alias_tables["stat"].get_keyword(key), language)
            words.append(keyword + "=" + tokenizer.quote_word(text.replace('"', "”")))
    return words
