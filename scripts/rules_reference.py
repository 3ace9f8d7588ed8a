"""Write the manual's reference of ruleset keys, in both languages, from the schema."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args, get_origin

from msgspec import NODEFAULT, Struct

from tracker.core import limits
from tracker.core.dice.formula import Check, Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.duration import Duration, DurationFormula
from tracker.core.i18n.messages import BilingualText
from tracker.core.text.decoding import list_union_members
from tracker.presentation.inflection import apply_french_elision
from tracker.presentation.translator import get_translator
from tracker.rulesets import loader
from tracker.rulesets.schema_keys import group_keys_by_section, iter_schema_keys
from tracker.storage.house_rules_spelling import KEY_ALIASES, HouseRulesNormalizer

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
PAGE_PATHS = {"en": DOCS_DIRECTORY / "rules-reference.md", "fr": DOCS_DIRECTORY / "fr/rules-reference.md"}

INTRODUCTION = BilingualText(
    """\
# Rules reference

<!-- Written by `make reference` from the schema: change the descriptions there, not this file. -->

Every key of a rules file. [House rules](house-rules.md) explains how to write one, and how formulas, checks and
durations are written. `NAME` stands for a name of your choice, and `N` for a number.

The defaults are those that every game starts from. `tracker rules NAME` prints the values of one game.""",
    """\
# Référence des règles

<!-- Écrit par `make reference` d’après le schéma : changez-y les descriptions, pas ce fichier. -->

Toutes les clés d’un fichier de règles. [Règles maison](house-rules.md) explique comment en écrire un, et comment
s’écrivent formules, tests et durées. `NAME` tient lieu d’un nom de votre choix, et `N` d’un nombre.

Quand une clé a aussi une graphie française, celle-ci suit la graphie anglaise. Si elle contient un accent, une espace
ou une apostrophe, TOML demande des guillemets : `["états".ivresse]`.

Les valeurs par défaut sont celles dont partent tous les jeux. `tracker rules NOM` affiche celles d’un jeu.""",
)
TOP_LEVEL_TITLE = BilingualText("Top level", "En tête du fichier")
TABLE_HEADER = BilingualText("| Key | Type | Default | Meaning |", "| Clé | Type | Par défaut | Sens |")
REQUIRED_LABEL = BilingualText("required", "obligatoire")
GAME_VALUE_LABEL = BilingualText("set by each game", "selon le jeu")
LONG_VALUE_LABEL = BilingualText("see `tracker rules`", "voir `tracker rules`")
SHARED_KEYS_TEMPLATE = BilingualText("Keys shared with {section}: {keys}.", "Clés communes avec {section} : {keys}.")
RANGE_TEMPLATE = BilingualText("integer from {} to {}", "entier de {} à {}")
CONTAINER_PREPOSITION = BilingualText(" of ", " de ")
# The singular and the plural, separated by a slash.
TYPE_LABELS = {
    bool: BilingualText("boolean/booleans", "booléen/booléens"),
    int: BilingualText("integer/integers", "entier/entiers"),
    str: BilingualText("string/strings", "chaîne/chaînes"),
    tuple: BilingualText("list/lists", "liste/listes"),
    Mapping: BilingualText("table/tables", "table/tables"),
    BilingualText: BilingualText("text/texts", "texte/textes"),
    Formula: BilingualText("formula/formulas", "formule/formules"),
    Check: BilingualText("check/checks", "test/tests"),
    Predicate: BilingualText("comparisons/comparisons", "comparaisons/comparaisons"),
    Duration: BilingualText("duration/durations", "durée/durées"),
    DurationFormula: BilingualText(
        "duration, dice allowed/durations, dice allowed", "durée, dés permis/durées, dés permis"
    ),
}
MAX_DEFAULT_LENGTH = 70


class PageWriter:
    """A formatter of the reference page in one language."""

    def __init__(self, language):
        self.language = language
        self.translate = get_translator(language)
        self.defaults = loader.build_default_document()
        self.ruleset = loader.load_built_in_ruleset("basic")

    def format_page(self):
        keys = list(iter_schema_keys(self.defaults))
        section_keys = [key for key in keys if key.subsection and not key.section]
        groups = group_keys_by_section(keys)
        blocks = [getattr(INTRODUCTION, self.language), f"## {self.translate(TOP_LEVEL_TITLE)}"]
        blocks.append(self.format_table(key for key in keys if not key.section and not key.subsection))
        for section_key in section_keys:
            blocks += [f"## {self.format_key_name(section_key)}", self.translate(section_key.description)]
            for group in groups:
                if group.sections[0][:1] == section_key.path:
                    blocks += self.iter_group_blocks(group, section_key)
        return "\n\n".join(blocks).replace("\u00a0", " ") + "\n"

    def iter_group_blocks(self, group, section_key):
        if group.sections != [section_key.path]:
            yield f"### {', '.join(map(format_section, group.sections))}"
        if group.own_keys:
            yield self.format_table(group.own_keys, has_defaults=len(group.sections) == 1)
        if names := ", ".join(f"`{key.name}`" for key in group.shared_keys):
            yield self.translate(SHARED_KEYS_TEMPLATE).format(section=format_section(group.base_section), keys=names)

    def format_table(self, keys, *, has_defaults=True):
        rows = [self.translate(TABLE_HEADER), "|---|---|---|---|"]
        for key in keys:
            cells = (
                self.format_key_name(key),
                self.format_bounds(*key.bounds) if key.bounds else self.format_type(key.type),
                self.format_default(key, has_value=has_defaults),
                self.translate(key.description),
            )
            rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        return "\n".join(rows)

    def format_key_name(self, key):
        french_name = self.find_french_spelling(key) if self.language == "fr" else None
        return f"`{key.name}`, `{french_name}`" if french_name else f"`{key.name}`"

    def find_french_spelling(self, key):
        """Return a French spelling that the product reads as `key` in its section, or None."""
        term_tables = (self.ruleset.alias_tables[category] for category in ("mechanic", "part", "colour"))
        for alias_table in (KEY_ALIASES, *term_tables):
            spelling = alias_table.get_label(key.name).fr
            if spelling.lower() != key.name:
                document = build_nested_tables((*key.section, spelling))
                normalized = HouseRulesNormalizer(self.ruleset, document).normalize_value(document, self.defaults, ())
                if normalized == build_nested_tables(key.path):
                    return spelling
        return None

    def format_bounds(self, minimum, maximum):
        """Format a range of integers, without a bound that is only the limit on every number."""
        if maximum == limits.MAX_NUMBER:
            return self.format_type(int) + ("" if minimum == -limits.MAX_NUMBER else f" ≥ {minimum}")
        if minimum == -limits.MAX_NUMBER:
            return f"{self.format_type(int)} ≤ {maximum}"
        return self.translate(RANGE_TEMPLATE).format(minimum, maximum)

    def format_type(self, annotation, *, is_plural=False):
        members = list_union_members(annotation)
        labels = []
        for member in [BilingualText] if BilingualText in members else members:
            if get_origin(member) is Literal:
                labels += [f"`{value}`" for value in get_args(member) if value]
                continue
            base_type = get_origin(member) or member
            is_table = base_type is not BilingualText and issubclass(base_type, Struct)
            label = self.translate(TYPE_LABELS[Mapping if is_table else base_type]).split("/")[is_plural]
            if base_type in (tuple, Mapping):
                item_label = self.format_type(get_args(member)[base_type is Mapping], is_plural=True)
                label += apply_french_elision(self.translate(CONTAINER_PREPOSITION), item_label) + item_label
            labels.append(label)
        return self.translate.format_field(labels, "or")

    def format_default(self, key, *, has_value):
        if key.default is NODEFAULT:
            is_set_by_game = not key.section and key.name != "extends"
            return self.translate(GAME_VALUE_LABEL if is_set_by_game else REQUIRED_LABEL)
        if not has_value or isinstance(key.default, Struct) or key.default in (None, "", (), [], {}):
            return ""
        text = format_toml_value(key.default)
        return f"`{text}`" if len(text) <= MAX_DEFAULT_LENGTH else self.translate(LONG_VALUE_LABEL)


def format_toml_value(value):
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name} = {format_toml_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False)


def format_section(section):
    return f"`{'.'.join(section)}`"


def build_nested_tables(path):
    return {path[0]: build_nested_tables(path[1:])} if path else {}


def main():
    for language, path in PAGE_PATHS.items():
        path.write_text(PageWriter(language).format_page(), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
