"""Matching of column headers to column keys."""

import re
from functools import lru_cache

from msgspec import Struct

from tracker.commands.parsing.stats import find_imported_stat_key
from tracker.core.i18n.normalization import normalize_for_search, normalize_whitespace
from tracker.engine.ruleset import Ruleset
from tracker.importers.roster_builder import find_ability_score_key

# Column keys in addition to the stat keys of the `add` command.
PLAYER_COLUMN = "player"
PARTY_NAMES_COLUMN = "players"
TITLE_COLUMN = "title"
INITIATIVE_BONUS_COLUMN = "init_bonus"
HP_DICE_COLUMN = "hp_dice"
NOTES_COLUMN = "text"
TO_HIT_COLUMN = "to_hit"
DAMAGE_COLUMN = "damage"
EXTRA_COLUMN_KEYS = (
    PLAYER_COLUMN,
    PARTY_NAMES_COLUMN,
    TITLE_COLUMN,
    INITIATIVE_BONUS_COLUMN,
    HP_DICE_COLUMN,
    NOTES_COLUMN,
    TO_HIT_COLUMN,
    DAMAGE_COLUMN,
)
# Keys that more than one column of a table may have.
REPEATABLE_COLUMN_KEYS = ("attacks", "immune", NOTES_COLUMN)
_STAT_KEY_BY_COLUMN_KEY = {
    PLAYER_COLUMN: "side",
    INITIATIVE_BONUS_COLUMN: "init",
    HP_DICE_COLUMN: "hp",
    NOTES_COLUMN: "notes",
    TO_HIT_COLUMN: "attacks",
    DAMAGE_COLUMN: "attacks",
}

MAX_HEADER_LENGTH = 100
_MAX_HEADER_WORDS = 5

_WORD_PATTERN = re.compile(r"[A-ZÀ-Þ]+(?![a-zß-ÿ])|[A-ZÀ-Þ]?[a-zß-ÿ]+")
RANGED_WORDS = {"ranged", "distance"}
MODIFIER_WORDS = {"bonus", "mod", "mods", "modifier", "modif", "modificateur"}
SCORE_WORDS = {"score", "scores", "valeur"}
_SAVE_WORDS = {"save", "saves", "saving", "js", "sauvegarde"}
# These words change the meaning of a recognized word, as in temporary HP, a passive score or the source of an AC.
_EXCLUDED_WORDS = {
    "temp", "temporary", "temporaires", "regen", "regeneration", "lost", "perdus", "passive", "passif", "id", "url",
    "type", "source", "note", "notes", "desc", "text", "touch", "flat", "contact", "min", "spell", "sort", "file",
    "image",
}  # fmt: skip
_MAXIMUM_WORDS = {"max", "maximum", "maxi", "total", "full"}
_HP_WORDS = {"hp", "pv", "pdv", "health", "hitpoints", "vie"}
_WORDS_BY_STAT_KEY = {
    "defense": {"ac", "ca", "def", "defense", "defence", "armor", "armour", "armure", "armorclass"},
    "reduction": {"rd", "dr"},
    "level": {"level", "lvl", "niveau", "niv", "cr", "nc", "fp", "challenge"},
    "side": {"side", "camp", "npc", "pnj"},
    "count": {"qty", "quantity"},
}
_NOTES_WORDS = {
    "speed", "senses", "abilities", "traits", "languages", "skills", "description", "special", "reactions", "legendary",
    "vitesse", "sens", "capacites", "langues", "competences", "spells", "sorts", "equipment", "equipement",
}  # fmt: skip
ATTACK_WORDS = {"attack", "attacks", "attaque", "attaques", "weapon", "weapons", "arme", "armes", "action", "actions"}


class HeaderMatch(Struct, frozen=True):
    """The column key that a header maps to."""

    key: str
    # True if the header is an alias of `key`, and False if `key` was inferred from some of its words.
    is_exact: bool


def get_column_stat_key(key: str) -> str:
    """Return the key of the stat that a column with `key` fills."""
    return _STAT_KEY_BY_COLUMN_KEY.get(key, key)


def tokenize_header(header: str) -> set[str]:
    """Return the normalized words of `header`, so that `hpDice` and `HP_dice` give the same set."""
    return {normalize_for_search(word) for word in _WORD_PATTERN.findall(header)}


@lru_cache(maxsize=4096)
def match_header_to_column_key(ruleset: Ruleset, header: str) -> HeaderMatch | None:
    """Return the column key for `header`, or None if it is not recognized."""
    header = normalize_whitespace(header[:MAX_HEADER_LENGTH]).lstrip("# ")
    if key := find_imported_stat_key(ruleset, header):
        return HeaderMatch(key, is_exact=True)
    if header in EXTRA_COLUMN_KEYS:
        return HeaderMatch(header, is_exact=False)
    words = tokenize_header(header)
    if words & {"condition", "conditions"} and words & {"immunities", "immunites"}:
        return HeaderMatch("immune", is_exact=False)
    if len(words) > _MAX_HEADER_WORDS:
        return None
    key = _infer_name_column_key(words) or _infer_stat_column_key(ruleset, words) or _infer_notes_or_attack_key(words)
    return HeaderMatch(key, is_exact=False) if key else None


def _infer_name_column_key(words: set[str]) -> str | None:
    if "party" in words or words in ({"players"}, {"joueurs"}):
        return PARTY_NAMES_COLUMN
    if words & {"player", "joueur", "joueuse"}:
        return "name" if words & {"character", "personnage"} else PLAYER_COLUMN
    if words & {"name", "nom", "names", "noms"} and not words & (_EXCLUDED_WORDS | ATTACK_WORDS):
        return "name"
    return TITLE_COLUMN if words in ({"title"}, {"titre"}) else None


def _infer_stat_column_key(ruleset: Ruleset, words: set[str]) -> str | None:
    if words & _EXCLUDED_WORDS:
        return None
    if words & _HP_WORDS or {"hit", "points"} <= words:
        return _infer_hp_column_key(words)
    if words & {"init", "initiative", "ini"}:
        return INITIATIVE_BONUS_COLUMN if words & MODIFIER_WORDS else "init"
    remaining_words = words - MODIFIER_WORDS - SCORE_WORDS - _SAVE_WORDS - {"throw", "de", "ability"}
    ability = find_ability_score_key(ruleset, remaining_words.pop()) if len(remaining_words) == 1 else None
    if ability:
        key = f"{ability}_save" if words & _SAVE_WORDS else ability
        return key if key in ruleset.config.stats else None
    if words & MODIFIER_WORDS:
        return None
    return next((key for key, key_words in _WORDS_BY_STAT_KEY.items() if words & key_words), None)


def _infer_hp_column_key(words: set[str]) -> str | None:
    if words & {"roll", "formula"} or (words & {"dice", "des", "de"} and "points" not in words):
        return HP_DICE_COLUMN
    if words & MODIFIER_WORDS:
        return None
    return "max_hp" if words & _MAXIMUM_WORDS else "hp"


def _infer_notes_or_attack_key(words: set[str]) -> str | None:
    if words & _NOTES_WORDS:
        return NOTES_COLUMN
    is_attack_modifier = words & {*ATTACK_WORDS, "hit", "atk"} and words & MODIFIER_WORDS
    if is_attack_modifier or words in ({"to", "hit"}, {"tohit"}, {"toucher"}, {"atk"}):
        return TO_HIT_COLUMN
    if words - {"dice", "roll", "de", "des", "avg", "average"} in ({"damage"}, {"dam"}, {"dmg"}, {"degats"}, {"dm"}):
        return DAMAGE_COLUMN
    if words & ATTACK_WORDS or words - {"a"} in ({"melee"}, {"corps"}, {"ranged"}, {"distance"}):
        return "attacks"
    return None
