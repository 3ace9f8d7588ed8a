"""The importer for plain-text fifth-edition stat blocks in English and French."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import batched

from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import truncate_text
from tracker.engine.combat import initiative
from tracker.engine.game_terms import RESISTANCE_KEYS, compute_ability_modifier
from tracker.engine.ruleset import Ruleset
from tracker.importers.attack_text import ACTION_START_PATTERN
from tracker.importers.prose import patterns
from tracker.importers.prose.ability_scores import (
    ABILITY_SCORE_KEYS,
    import_modifiers_and_saves,
    import_save_or_skill_bonuses,
    report_hit_dice_mismatch,
)
from tracker.importers.prose.features import Feature, FeatureSection, import_features
from tracker.importers.prose.resistances import import_resistances
from tracker.importers.prose.spellcasting import is_spell_list_start, is_spellcasting_title
from tracker.importers.roster_builder import ImportRecord, RosterBuilder, convert_challenge_to_level
from tracker.importers.stat_blocks.segmentation import (
    MAX_DETECTION_LENGTH,
    is_section_heading,
    iter_stat_blocks,
    normalize_heading,
    split_lines_and_strip_markup,
)

_compile_pattern = partial(re.compile, flags=re.IGNORECASE)

_ARMOR_CLASS_PATTERN = _compile_pattern(r"(?:Armor Class|AC|Classe d['’]armure|CA) ?:? ?([0-9]+)(.*)")
_HIT_POINTS_PATTERN = _compile_pattern(
    r"\b(?:Hit Points|HP|Points de vie|PV) ?:? ?([0-9]+)(?: ?/ ?([0-9]+))?(?: ?\(([^()]*)\))?"
)
_INITIATIVE_PATTERN = _compile_pattern(r"Initiative ?:? ?([-+][0-9]+)(?: \([0-9]+\))?")

_PROSE_PATTERN = re.compile(r"[.;]|\b(?:and|et)\b")
_ABILITY_REGEX = r"(?:STR|FOR|DEX|CON|INT|WIS|SAG|CHA)"
_ABILITY_LABEL_PATTERN = _compile_pattern(rf"\b(?:{_ABILITY_REGEX}|MOD|SAVE|JS|SCORE)\b")
_NUMBERS_ONLY_PATTERN = re.compile(r"[-+0-9() ,:/]*")
_CHALLENGE_PATTERN = _compile_pattern(
    r"(?:Challenge(?: Rating)?|CR|Puissance|Dangerosité|FP) ?:? ?([0-9]+(?:/[0-9])?)\b"
)
_XP_PATTERN = _compile_pattern(r"([0-9][0-9, ]{0,8}) (?:XP|PX)|\bXP ([0-9][0-9,]{0,8})")
_LIST_FIELD_PATTERNS = {
    "saves": _compile_pattern(r"(?:Saving Throws?|Saves|Jets? de sauvegarde) ?:? ?(.*)"),
    "skills": _compile_pattern(r"(?:Skills|Compétences)\b ?:? ?(.*)"),
    "resist": _compile_pattern(r"(?:(?:Damage )?Resistances?|Résistances?(?: aux dégâts)?)\b ?:? ?(.*)"),
    "immune": _compile_pattern(
        r"(?:(?:Damage |Condition )?Immunities|Immunités?(?: (?:aux|contre les|(?:à|contre) l['’]) ?(?:dégâts|états?"
        r"|conditions))?)\b ?:? ?(.*)"
    ),
    "vulnerable": _compile_pattern(r"(?:(?:Damage )?Vulnerabilities|Vulnérabilités?(?: aux dégâts)?)\b ?:? ?(.*)"),
}
_OTHER_FIELD_PATTERN = _compile_pattern(
    r"(?:Speed|Senses|Languages|Gear|Proficiency|Vitesse|Sens|Langues|Équipement|Initiative)\b"
)
_FIELD_PATTERNS = (
    _ARMOR_CLASS_PATTERN,
    _HIT_POINTS_PATTERN,
    _CHALLENGE_PATTERN,
    _OTHER_FIELD_PATTERN,
    *_LIST_FIELD_PATTERNS.values(),
)
_SECTION_BY_HEADING: dict[str, FeatureSection] = {
    "actions": "action",
    "bonusactions": "bonus",
    "actionsbonus": "bonus",
    "reactions": "reaction",
    "legendaryactions": "legendary",
    "actionslegendaires": "legendary",
}
_LEGENDARY_COUNT_PATTERN = _compile_pattern(
    r"([1-9]) (?:legendary actions|actions légendaires)|(?:Action Uses|actions légendaires) ?: ?([1-9])"
)
# A later paragraph of an action may start with a sentence as short as a title.
_SENTENCE_START_PATTERN = re.compile(
    r"(?:The|An?|Each|It|If|This|Les?|La|Une?|Chaque|Ils?|Elles?|Si|Ces?|Cette) [a-zé]\w* \w+ "
)
_MAX_TITLE_WORDS = 5
_MAX_TITLE_LENGTH = 60
# The range of lines around an armor class that is searched for the hit points of the same stat block.
_HP_LOOKBEHIND_LINES = 2
_HP_LOOKAHEAD_LINES = 4


def has_stat_blocks(text: str) -> bool:
    lines = split_lines_and_strip_markup(text[:MAX_DETECTION_LENGTH])
    return any(map(_ARMOR_CLASS_PATTERN.match, lines)) and any(map(_HIT_POINTS_PATTERN.search, lines))


def import_stat_blocks(builder: RosterBuilder, text: str) -> None:
    lines = _join_inline_armor_classes(split_lines_and_strip_markup(text))
    anchor_indexes = [index for index, line in enumerate(lines) if _ARMOR_CLASS_PATTERN.match(line)]
    for name, block_lines in iter_stat_blocks(lines, anchor_indexes):
        record = ImportRecord(truncate_text(name) or _("a stat block"), {"name": name} if name else {})
        _import_stat_block(builder.ruleset, record, block_lines)
        builder.report_missing_stats(record, "hp", "dex")
        builder.add_record(record)


def _join_inline_armor_classes(lines: Sequence[str]) -> list[str]:
    """Return `lines` with each mid-sentence armor class joined to the previous line.

    A PDF may wrap a line just before the armor class of an object such as a web, which does not start a stat block.
    """
    joined_lines: list[str] = []
    for index, line in enumerate(lines):
        if joined_lines and joined_lines[-1] and _ARMOR_CLASS_PATTERN.match(line) and _is_mid_sentence(lines, index):
            joined_lines[-1] += f" {line}"
        else:
            joined_lines.append(line)
    return joined_lines


def _is_mid_sentence(lines: Sequence[str], index: int) -> bool:
    """Return whether the line at `index` looks like prose and has no capitalized hit points field nearby."""
    if not _PROSE_PATTERN.search(lines[index]):
        return False
    nearby_lines = lines[max(0, index - _HP_LOOKBEHIND_LINES) : index + _HP_LOOKAHEAD_LINES + 1]
    return not any(match[0][0].isupper() for line in nearby_lines for match in _HIT_POINTS_PATTERN.finditer(line))


def _is_ability_score_line(line: str) -> bool:
    return _NUMBERS_ONLY_PATTERN.fullmatch(_ABILITY_LABEL_PATTERN.sub("", line)) is not None


def _join_lines_into_paragraphs(lines: Sequence[str]) -> list[str]:
    """Join `lines`, which a PDF may wrap anywhere, into one string per field, heading or feature."""
    paragraphs: list[list[str]] = []
    for line in lines:
        if not paragraphs or _is_paragraph_start(line, paragraphs[-1]):
            paragraphs.append([])
        paragraphs[-1].append(line)
    return [" ".join(paragraph) for paragraph in paragraphs]


def _is_paragraph_start(line: str, previous_paragraph: Sequence[str]) -> bool:
    first_line = previous_paragraph[0]
    if is_section_heading(line) or is_section_heading(first_line):
        return True
    is_field = any(pattern.match(line) for pattern in _FIELD_PATTERNS)
    has_title = _match_feature_title(line) is not None
    if not _match_feature_title(first_line):
        return is_field or has_title or _is_ability_score_line(line) or _is_ability_score_line(first_line)
    # Inside a feature, wrapped prose can resemble a field or a title, so more evidence is required.
    if is_field and line[0].isupper():
        return True
    follows_sentence = previous_paragraph[-1].endswith((".", "!", ")"))
    return has_title and (follows_sentence or _has_spell_list(previous_paragraph))


def _has_spell_list(paragraph: Sequence[str]) -> bool:
    return is_spellcasting_title(paragraph[0][:_MAX_TITLE_LENGTH]) and any(map(is_spell_list_start, paragraph))


def _match_feature_title(line: str) -> re.Match[str] | None:
    match = ACTION_START_PATTERN.match(line)
    if not match or _OTHER_FIELD_PATTERN.match(line) or _SENTENCE_START_PATTERN.match(line):
        return None
    word_count = len(match[1].partition("(")[0].split())
    return match if word_count <= _MAX_TITLE_WORDS else None


def _import_stat_block(ruleset: Ruleset, record: ImportRecord, lines: Sequence[str]) -> None:
    ability_score_text = ""
    features = []
    legendary_action_count = 0
    has_actions_heading = any(normalize_heading(line) == "actions" for line in lines)
    section: FeatureSection = "trait" if has_actions_heading else "action"
    for paragraph in _join_lines_into_paragraphs(lines):
        if is_section_heading(paragraph):
            section = _SECTION_BY_HEADING.get(normalize_heading(paragraph), "trait")
        elif section == "legendary" and (match := _LEGENDARY_COUNT_PATTERN.search(paragraph)):
            legendary_action_count = int(match[1] or match[2])
            record.notes.append(paragraph)
        elif title := _match_feature_title(paragraph):
            features.append(Feature(title[1], paragraph[title.end() :], section))
        elif _is_ability_score_line(paragraph):
            ability_score_text += f" {paragraph}"
        else:
            _import_labeled_fields(ruleset, record, paragraph)
    _import_ability_scores(ruleset, record, ability_score_text)
    import_features(ruleset, record, features, legendary_action_count)


def _import_ability_scores(ruleset: Ruleset, record: ImportRecord, text: str) -> None:
    """Import the ability table `text`. Each ability has a modifier, a score, both, or (2024) both and a save."""
    numbers = [int(number.replace(" ", "")) for number in re.findall(r"[-+]? ?[0-9]{1,3}", text)]
    if not numbers:
        return
    column_count, extra_count = divmod(len(numbers), len(ABILITY_SCORE_KEYS))
    if extra_count or column_count not in (1, 2, 3):
        record.suspect_values.append(truncate_text(text.strip()))
        return
    if column_count == 1 and re.search("[-+]", text):
        import_modifiers_and_saves(ruleset, record, dict(zip(ABILITY_SCORE_KEYS, numbers, strict=True)), {})
        return

    modifiers = {}
    saves = {}
    for key, row in zip(ABILITY_SCORE_KEYS, batched(numbers, column_count, strict=True), strict=True):
        modifier = compute_ability_modifier(row[0])
        if column_count > 1 and row[1] != modifier:
            record.suspect_values.append(f"{key.upper()} {row[0]} ≠ {row[1]:+d}")
        else:
            modifiers[key] = modifier
        if column_count > 2:
            saves[key] = row[2]
    import_modifiers_and_saves(ruleset, record, modifiers, saves)


def _import_labeled_fields(ruleset: Ruleset, record: ImportRecord, line: str) -> None:
    """Import the labeled fields in `line`, and keep any remaining text as a note."""
    line = _consume_combat_stats(ruleset, record, line)
    if challenge := _CHALLENGE_PATTERN.match(line):
        record.values["level"] = convert_challenge_to_level(challenge[1])
        xp = _XP_PATTERN.search(line)
        if xp and "xp" in ruleset.config.stats:
            record.values["xp"] = re.sub(r"\D", "", xp[1] or xp[2])
    for key, pattern in _LIST_FIELD_PATTERNS.items():
        if match := pattern.match(line):
            if key in RESISTANCE_KEYS:
                import_resistances(ruleset, record, key, match[1])
            else:
                import_save_or_skill_bonuses(ruleset, record, match[1], are_saving_throws=key == "saves")
            return
    if note := line.strip(" ,;"):
        record.notes.append(note)
        has_roll = patterns.DAMAGE_PATTERN.search(note) or patterns.find_saving_throw_phrase(note)
        if has_roll and not _OTHER_FIELD_PATTERN.match(note):
            record.unsupported_features.append(truncate_text(note))


def _consume_combat_stats(ruleset: Ruleset, record: ImportRecord, line: str) -> str:
    """Store the armor class, hit points and initiative of `line` in `record`, and return the remaining text."""
    armor_class = _ARMOR_CLASS_PATTERN.match(line)
    if armor_class and "defense" not in record.values:
        record.values["defense"] = armor_class[1]
        line = armor_class[2]
    hit_points = _HIT_POINTS_PATTERN.search(line)
    if hit_points and "hp" not in record.values:
        hp, max_hp, hit_dice = hit_points.groups("")
        record.values["hp"] = f"{hp}/{max_hp}" if max_hp else hp
        report_hit_dice_mismatch(record, max_hp or hp, hit_dice)
        line = line.replace(hit_points[0], "")
    if bonus := _INITIATIVE_PATTERN.search(line):
        record.values["init"] = initiative.format_initiative_formula(ruleset, bonus[1])
        line = line.replace(bonus[0], "")
    return line
