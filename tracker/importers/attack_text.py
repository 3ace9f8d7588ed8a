"""Importers for attacks written in the native, Chroniques Oubliées, old-school or fifth-edition prose syntax."""

import re

from tracker.commands.conversion import partition_valid_attacks
from tracker.core import limits
from tracker.core.i18n.normalization import truncate_text
from tracker.core.limits import validate_text_length
from tracker.engine.combat.ability_line_syntax import split_attack_lines
from tracker.engine.roles import NonlethalDamageRole
from tracker.engine.ruleset import Ruleset
from tracker.importers.cells import format_attack_name, sanitize_and_truncate_for_attack_line, strip_markup
from tracker.importers.prose import patterns
from tracker.importers.prose.features import Feature, import_features
from tracker.importers.roster_builder import ImportRecord

_NAME_REGEX = r"[A-ZÀ-Þ][^.:!?\n()]{1,40}(?: ?\([^()\n]{1,60}\))?"
# An action name at the start of a line or sentence: a few words and a period, followed by more text.
ACTION_START_PATTERN = re.compile(rf"({_NAME_REGEX})\. +(?=\S)")
_INLINE_ACTION_START_PATTERN = re.compile(
    rf"(?:^|(?<=[.!] )|(?<=\n))({_NAME_REGEX})\. +(?=Melee|Ranged|Attaque|(?:The|It|Le|La|Il|Elle) |L['’])"
)
_OUBLIEES_DAMAGE_PATTERN = re.compile(
    rf"\bDM ?:? ?\(?((?:{patterns.DICE_REGEX}|d[0-9]+|[0-9]+)(?:\+(?= *(?:$|[),.])))?)\)?"
)
_NONLETHAL_PATTERN = re.compile(r" ?\(?temporaires?\)?", re.IGNORECASE)
_OLD_SCHOOL_ATTACK_PATTERN = re.compile(
    r"(?:(?P<count>[1-9]) ?[x×]? )?(?P<name>[^\W\d][^()+]{0,40}?)(?: \((?P<range>[^()0-9]{1,30})\))?"
    rf"(?: (?P<to_hit>[-+][0-9]{{1,2}}))? \((?P<dice>{patterns.DICE_REGEX}|[0-9]{{1,3}})(?P<suffix>[^()]{{0,80}})\)"
)
_MAX_NAME_WORDS = 6
_MAX_ATTACK_TEXT_LENGTH = 10 * limits.MAX_NOTE_LENGTH


def try_import_oubliees_attack(ruleset: Ruleset, record: ImportRecord, line: str) -> bool:
    """Add the Chroniques Oubliées attack in `line` to `record`. Return False if `line` is not an attack with a DM."""
    damage = _OUBLIEES_DAMAGE_PATTERN.search(line)
    if not damage:
        return False
    prefix = line[: damage.start()]
    suffix = line[damage.end() :]
    to_hit = re.search(r"(?<![\w+])[-+] ?[0-9]+", prefix)
    title = prefix[: to_hit.start()] if to_hit else prefix
    name = format_attack_name(re.sub(r"\(.*", "", title)) or "Attaque"
    if not to_hit and len(name.split()) > _MAX_NAME_WORDS:
        return False

    tokens = [name]
    if to_hit:
        tokens.append("".join(to_hit[0].split()))
    tokens.append("".join(damage[1].split()))
    nonlethal = _NONLETHAL_PATTERN.match(suffix)
    if nonlethal and ruleset.find_plugin(NonlethalDamageRole):
        tokens.append("temp")
        suffix = suffix[nonlethal.end() :]
    if re.search(r"distance|port[ée]e|\b[0-9]+ ?m\b", line, re.IGNORECASE):
        tokens.append("ranged")
    if attack_count := re.search(r"\(([2-9]) attaques\)", title):
        tokens.append(f"x{attack_count[1]}")
    record.attacks.append(" ".join([*tokens, *format_unplayed_tokens(suffix)]))
    if "(" in title.rstrip(" (") or suffix.strip(" )."):
        record.notes.append(line)
    return True


def is_oubliees_attack(ruleset: Ruleset, line: str) -> bool:
    return try_import_oubliees_attack(ruleset, ImportRecord(""), line)


def format_unplayed_tokens(suffix: str) -> list[str]:
    """Return an `unplayed=` token if `suffix`, the unparsed text after the damage (`+ venom`), contains a letter."""
    text = sanitize_and_truncate_for_attack_line(suffix.strip(" +,.()"))
    return [f'unplayed="{truncate_text(text)}"'] if re.search(r"[^\W\d]", text) else []


def import_old_school_attacks(record: ImportRecord, text: str, default_to_hit: str = "") -> None:
    """Add the attacks in `text`, such as `1 axe +1 (1d6) or 2 dart (near) +3 (1d4)`, to `record`.

    `default_to_hit` applies to attacks that state no bonus.
    """
    for part in filter(str.strip, re.split(r"(?:,| or | ou | and | et )(?![^()]*\))", text)):
        match = _OLD_SCHOOL_ATTACK_PATTERN.fullmatch(part.strip(" ."))
        if not match:
            record.notes.append(part.strip())
            record.unsupported_features.append(truncate_text(part.strip()))
            continue
        tokens = [format_attack_name(match["name"]), match["to_hit"] or default_to_hit, "".join(match["dice"].split())]
        if match["range"] and not re.search("close|contact", match["range"], re.IGNORECASE):
            tokens.append("ranged")
        if match["count"] not in (None, "1"):
            tokens.append(f"x{match['count']}")
        record.attacks.append(" ".join([*filter(None, tokens), *format_unplayed_tokens(match["suffix"])]))


def import_attack_text(ruleset: Ruleset, record: ImportRecord, text: str, *, is_ranged: bool = False) -> None:
    """Detect the syntax of the attacks in the cell `text` and add them to `record`."""
    validate_text_length(text, _MAX_ATTACK_TEXT_LENGTH)
    preamble, *parts = _INLINE_ACTION_START_PATTERN.split(strip_markup(text))
    if parts and (patterns.TO_HIT_PATTERN.search(text) or patterns.find_saving_throw_phrase(text)):
        if preamble.strip():
            record.notes.append(preamble.strip())
        import_features(ruleset, record, map(Feature, parts[::2], parts[1::2], strict=True))
        return
    for line in split_attack_lines(text):
        name, _separator, description = line.partition(":")
        native_lines, _invalid_lines = partition_valid_attacks(ruleset, (line,))
        if patterns.TO_HIT_PATTERN.search(description):
            import_features(ruleset, record, [Feature(name, description)])
        elif native_lines:
            record.attacks.append(f"{line} ranged" if is_ranged else line)
        elif _OLD_SCHOOL_ATTACK_PATTERN.match(line) and not is_oubliees_attack(ruleset, line):
            import_old_school_attacks(record, line)
        elif not try_import_oubliees_attack(ruleset, record, line):
            record.attacks.append(line)
