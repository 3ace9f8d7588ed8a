"""The parser of abilities written as stat block lines, such as "Sabre +4 1d8+2"."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from tracker.core.dice.formula import parse_formula
from tracker.core.dice.predicates import parse_predicate
from tracker.core.duration import is_duration_unit, parse_duration_formula
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, truncate_text
from tracker.core.model.names import parse_name
from tracker.core.text.numbers import parse_integer
from tracker.core.text.suggestions import build_unknown_name_error, require_alias_id
from tracker.engine import modifiers
from tracker.engine.combat import ability_options, conditions
from tracker.engine.combat.abilities import (
    DAMAGE_DEALT_VARIABLE,
    Ability,
    AbilityCost,
    AbilityStep,
    DamagePart,
    EffectSpec,
    split_slot_level,
)
from tracker.engine.combat.ability_keywords import ABILITY_KEYWORD_ALIASES, ABILITY_OPTION_ALIASES, IMMUNIZATION_ALIASES
from tracker.engine.combat.ability_line_syntax import (
    DICE_PATTERN,
    LEADING_FLAGS,
    REPEAT_COUNT_PATTERN,
    STAT_TO_HIT_PATTERN,
    STEP_FLAGS,
    TO_HIT_PATTERN,
    has_unclosed_parenthesis,
    is_leading_keyword,
    is_to_hit_damage_or_option,
    normalize_line,
    parse_attack_roll_count,
    parse_multiattack_names,
    split_name_and_tokens,
)
from tracker.engine.combat.ability_validation import validate_ability, validate_effect_spec
from tracker.engine.combat.contests import VERSUS_ALIASES
from tracker.engine.combat.effect_parser import (
    canonicalize_modifier_value,
    continues_modifier_value,
    find_damage_type,
    find_modifier_key,
    find_tag,
    reject_unsupported_damage_type,
)
from tracker.engine.roles import NonlethalDamageRole
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import continues_predicate, parse_situation_predicate

_OPTIONS_WITH_DURATION = ("effect", "every", "after", "concentration", "lasts", "spares")
_OPTIONS_WITH_FORMULA = ("heal", "bloodied", "higher", "max_hp_loss")
_OPTIONS_WITH_PREDICATE = ("if", "when", "affects")
# The fields that repeating their option extends.
_REPEATABLE_FIELDS = ("counters", "gives")
# A step with any of these fields, or of an ability with any of them, does not roll to hit unless it has a to-hit.
_DIRECT_FIELDS = frozenset(["save", "recipients", "check", "cures", "gives", "form", "summon", "escapes", "area"])
_DAMAGE_DEALT_FORMULA = parse_formula(DAMAGE_DEALT_VARIABLE)
_IMMUNITY_DURATION = parse_duration_formula("24h")


@lru_cache(maxsize=4096)
def parse_ability(ruleset: Ruleset, line: str) -> Ability:
    """Parse `line` as an ability or a multiattack, and raise `UserError` if it is invalid."""
    with prefix_errors(_("attack “{text}”", text=truncate_text(line))):
        name, tokens = split_name_and_tokens(normalize_line(line))
        if name.endswith(":") and tokens and not is_to_hit_damage_or_option(tokens[0]):
            return Ability(name=parse_name(name[:-1]), multiattack_sequence=parse_multiattack_names(" ".join(tokens)))
        written_name = " ".join([name, *takewhile(is_leading_keyword, tokens)])
        ability = _AbilityParser(ruleset, tokens).parse_all_tokens(parse_name(name.rstrip(":,")))
        return replace(ability, name_with_keywords=written_name.rstrip(":,"))


def is_ability_option_key(word: str) -> bool:
    """Return whether `word` is the key of an option of an ability's line in every ruleset."""
    return bool(ABILITY_OPTION_ALIASES.find_id(word) or modifiers.MODIFIER_KEY_ALIASES.find_id(word))


class _AbilityParser:
    """Parses the tokens after an ability's name: a to-hit, then steps made of damage, flags and options."""

    def __init__(self, ruleset: Ruleset, tokens: list[str]) -> None:
        self._ruleset = ruleset
        # A trailing comma is punctuation, unless it separates the arguments of a function such as `max(1, 2)`.
        self._tokens = [
            token if has_unclosed_parenthesis(token) else token.rstrip(",") for token in tokens if token.strip(",")
        ]
        self._ability_fields: dict[str, Any] = {}
        self._cost_fields: dict[str, Any] = {}
        self._steps: list[AbilityStep] = []
        self._reset_step_state()

    def _reset_step_state(self) -> None:
        """Reset the state of the step being parsed."""
        self._step_fields: dict[str, Any] = {}
        self._effect_fields: dict[str, Any] = {}
        # The key and the text of each modifier, of which the first `_predicated_count` have their predicates.
        self._modifiers: list[tuple[str, str]] = []
        self._predicated_count = 0
        self._is_after_modifier = False
        self._damage_parts: list[DamagePart] = []
        self._expects_damage = True

    def parse_all_tokens(self, name: str) -> Ability:
        """Consume all tokens and return the validated ability called `name`."""
        self._parse_leading_keywords()
        self._parse_to_hit()
        self._parse_steps(name)
        self._apply_name_keywords(name)
        self._finish_step(name)
        fields = self._ability_fields
        fields["scales_attack_roll_count"] = "attack_roll_count" in fields
        fields["is_spell"] = self._is_spell()
        self._move_upkeep_to_creature_step(name)
        if "upkeep" in fields:
            upkeep_name = get_upkeep_condition_name(self._ruleset, name)
            fields["upkeep"] = replace(fields["upkeep"], condition_names=(upkeep_name,))
        ability = Ability(name=name, steps=tuple(self._steps), cost=AbilityCost(**self._cost_fields), **fields)
        if "hand_count" not in fields and ability.is_attack:
            ability = replace(ability, hand_count=1)
        validate_ability(self._ruleset, ability)
        return ability

    def _is_spell(self) -> bool:
        """Return whether the line says `spell`, spends a spell slot, or scales with a level."""
        slots = [split_slot_level(cost.counter) for cost in self._cost_fields.get("counters", ())]
        if any(level is not None and prefix.lower() in self._ruleset.config.spell_slots for prefix, level in slots):
            return True
        return not {"is_spell", "scaling_stat", "upcast_dice", "upcast_attack_roll_count"}.isdisjoint(
            self._ability_fields
        )

    def _move_upkeep_to_creature_step(self, ability_name: str) -> None:
        """Make the duration of a form or a summons the effect of its step, since using it again is not free."""
        for index, step in enumerate(self._steps):
            if (step.form or step.summon) and not step.effect and "upkeep" in self._ability_fields:
                name = get_upkeep_condition_name(self._ruleset, ability_name)
                effect = replace(self._ability_fields.pop("upkeep"), condition_names=(name,))
                self._steps[index] = replace(step, effect=effect)

    def _parse_leading_keywords(self) -> None:
        tokens = self._tokens
        while tokens and (
            ABILITY_KEYWORD_ALIASES.find_id(tokens[0]) in LEADING_FLAGS or REPEAT_COUNT_PATTERN.fullmatch(tokens[0])
        ):
            self._parse_token(tokens.pop(0))

    def _parse_to_hit(self) -> None:
        tokens = self._tokens
        if not tokens:
            return
        if tokens[0].endswith("%") and TO_HIT_PATTERN.fullmatch(tokens[0]):
            self._ability_fields["percent"] = parse_integer(tokens.pop(0).rstrip("%"))
        elif TO_HIT_PATTERN.fullmatch(tokens[0]) or STAT_TO_HIT_PATTERN.fullmatch(tokens[0]):
            self._ability_fields["bonus"] = ability_options.parse_constant_formula(self._ruleset, tokens.pop(0))

    def _parse_steps(self, ability_name: str) -> None:
        """Consume the remaining tokens, leaving the last step unfinished."""
        while self._tokens:
            token = self._tokens.pop(0)
            if self._expects_damage and "=" not in token and (DICE_PATTERN.fullmatch(token) or token[:1].isdigit()):
                formula = ability_options.parse_amount_formula(self._ruleset, self._consume_formula_text(token))
                self._damage_parts.append(DamagePart(formula))
                self._is_after_modifier = False
                self._expects_damage = False
                continue
            keyword = ABILITY_KEYWORD_ALIASES.find_id(token)
            if keyword == "plus":
                self._expects_damage = True
            elif keyword == "then":
                self._finish_step(ability_name)
            elif keyword != "damage":  # "damage" is only a label
                self._parse_token(token)

    def _apply_name_keywords(self, name: str) -> None:
        """Apply the keywords that are part of `name`: "Tir à distance", "Javelin (ranged)", "Épée magique"."""
        fields = self._ability_fields
        for word in name.split()[1:]:
            bare_word = word.strip("()")
            keyword = ABILITY_KEYWORD_ALIASES.find_id(bare_word)
            is_temporary_flag = keyword == "temp" and word != bare_word
            if keyword == "ranged":
                fields.setdefault("ranged", True)
            elif is_temporary_flag and not self._steps and self._ruleset.find_plugin(NonlethalDamageRole):
                self._step_fields["temp"] = True
            elif bare_word.islower() and name.endswith(word):
                tag = find_tag(self._ruleset, bare_word)
                if tag:
                    fields["tags"] = tuple(dict.fromkeys([*fields.get("tags", ()), tag]))

    def _finish_step(self, ability_name: str) -> None:
        """Build the current step and start the next one. An effect with no condition is named `ability_name`."""
        step_fields = self._step_fields
        effect_fields = self._effect_fields
        if "heal" in step_fields and ("every" in effect_fields or "at" in effect_fields):
            effect_fields["heal"] = step_fields.pop("heal")
        if self._modifiers:
            effect_fields["modifiers"] = self._join_modifiers()
        if "area" in self._ability_fields and not self._steps and effect_fields.pop("concentration", False):
            self._set_concentration_upkeep()
        if "condition_names" not in effect_fields and not {"modifiers", "damage", "heal"}.isdisjoint(effect_fields):
            effect_fields["condition_names"] = (conditions.normalize_condition_name(self._ruleset, ability_name),)
        if "condition_names" in effect_fields:
            effect_spec = EffectSpec(**effect_fields)
            validate_effect_spec(self._ruleset, effect_spec)
            step_fields["effect"] = effect_spec
        elif effect_fields:
            # Without an effect, only "concentration" is valid: the user then holds an upkeep effect.
            invalid_keys = [key for key, value in effect_fields.items() if value and key != "concentration"]
            if invalid_keys:
                raise UserError("“{word}” requires effect=.", word=min(invalid_keys))
            self._set_concentration_upkeep()
        if step_fields.get("summon") or step_fields.get("escapes"):
            step_fields["recipients"] = "self"
        if not self._steps and "kind" not in step_fields and self._requires_attack_roll():
            step_fields["kind"] = "attack_roll"
        self._steps += _expand_shorthands(step_fields, self._damage_parts, is_first_step=not self._steps)
        self._reset_step_state()

    def _set_concentration_upkeep(self) -> None:
        self._ability_fields["upkeep"] = replace(self._ability_fields.get("upkeep", EffectSpec()), concentration=True)

    def _join_modifiers(self) -> dict[str, str]:
        texts_by_key: dict[str, list[str]] = {}
        for key, text in dict.fromkeys(self._modifiers):
            texts_by_key.setdefault(key, []).append(text)
        return {key: "; ".join(texts) for key, texts in texts_by_key.items()}

    def _requires_attack_roll(self) -> bool:
        """Return whether the current step rolls to hit.

        With no to-hit and no save, damage uses the ruleset's unmodified attack roll. So does a plain condition.
        """
        if not {"bonus", "percent", "skill"}.isdisjoint(self._ability_fields):
            return True
        if not _DIRECT_FIELDS.isdisjoint({*self._step_fields, *self._ability_fields}):
            return False
        if self._damage_parts:
            return True
        return (
            bool(self._effect_fields)
            and self._effect_fields.keys() <= {"condition_names", "duration"}
            and "limit" not in self._cost_fields
            and "reaction" not in self._ability_fields
            and "heal" not in self._step_fields
        )

    def _consume_formula_text(self, text: str) -> str:
        """Return the formula that starts with `text`, consuming the tokens that continue it."""
        while self._tokens and self._is_formula_continuation(text, self._tokens[0]):
            text += self._tokens.pop(0)
        # Some rulebooks write an exploding die with a trailing plus sign: `1d6+`.
        return re.sub(r"(d[0-9]+)\+$", r"\1!", text)

    def _is_formula_continuation(self, text: str, token: str) -> bool:
        if has_unclosed_parenthesis(text) or token[0] in "+-*/":
            return True
        if text[-1:] not in "+-*/":
            return False
        return bool(token[0].isdigit() or DICE_PATTERN.fullmatch(token) or self._is_stat(token))

    def _is_stat(self, token: str) -> bool:
        return bool(self._ruleset.find_known_id("stat", token, self._ruleset.config.stats))

    def _parse_token(self, token: str) -> None:
        """Parse `token` as an option, a repeat count, a damage type, a flag or a tag."""
        ruleset = self._ruleset
        key, _separator, value = token.partition("=")
        damage_type = find_damage_type(ruleset, token)
        flag = ABILITY_KEYWORD_ALIASES.find_id(token)
        if value and (is_ability_option_key(key) or find_modifier_key(ruleset, key)):
            self._parse_option(key, value.strip('"'))
        elif match := REPEAT_COUNT_PATTERN.fullmatch(token):
            _set_field_once(self._ability_fields, "attack_roll_count", parse_attack_roll_count(match[1]), "strikes")
        elif damage_type and self._damage_parts and not self._damage_parts[-1].type:
            self._damage_parts[-1] = replace(self._damage_parts[-1], type=damage_type)
        elif tag := find_tag(ruleset, token):
            self._ability_fields["tags"] = tuple(dict.fromkeys([*self._ability_fields.get("tags", ()), tag]))
        elif flag and not damage_type:
            self._set_flag(flag)
        elif TO_HIT_PATTERN.fullmatch(token):
            raise UserError("“{word}” is a second to-hit. If it is part of the name, put the name in “ ”.", word=token)
        elif normalize_for_search(token) != "a":  # the preposition in "à distance" is ignored
            reject_unsupported_damage_type(ruleset, token)
            raise _build_unknown_keyword_error(ruleset, key)

    def _set_flag(self, flag: str) -> None:
        if flag in ("ranged", "melee"):
            _set_field_once(self._ability_fields, "ranged", flag == "ranged")
        elif flag == "sure":
            self._step_fields["kind"] = "direct" if self._steps else "automatic_hit"
        elif flag == "direct":
            self._step_fields["kind"] = flag
        elif flag == "spell":
            self._ability_fields["is_spell"] = True
        elif flag in ("reaction", "free"):
            self._ability_fields[flag] = True
        elif flag in (*STEP_FLAGS, "escapes"):
            self._step_fields[flag] = True
        else:
            self._effect_fields[flag] = True

    def _parse_option(self, typed_key: str, value: str) -> None:
        """Parse the option `typed_key=value` and store the fields that it sets."""
        ruleset = self._ruleset
        key = ABILITY_OPTION_ALIASES.find_id(typed_key)
        if not key:
            self._parse_modifier(typed_key, value)
            return
        value = self._consume_value_suffix(key, value)
        if key == "if":
            self._apply_predicate(value)
            return
        for fields, parse_option in (
            (self._ability_fields, ability_options.parse_ability_option),
            (self._cost_fields, ability_options.parse_cost_option),
            (self._step_fields, ability_options.parse_step_option),
            (self._effect_fields, ability_options.parse_effect_option),
        ):
            for field_name, field_value in parse_option(ruleset, key, value).items():
                if field_name in _REPEATABLE_FIELDS:
                    fields[field_name] = (*fields.get(field_name, ()), field_value)
                else:
                    _set_field_once(fields, field_name, field_value, typed_key)

    def _parse_modifier(self, typed_key: str, value: str) -> None:
        ruleset = self._ruleset
        key = find_modifier_key(ruleset, typed_key) or typed_key
        while self._tokens and continues_modifier_value(ruleset, key, value, self._tokens[0]):
            value += f" {self._tokens.pop(0)}"
        with prefix_errors(modifiers.MODIFIER_KEY_ALIASES.get_keyword(key)):
            text = canonicalize_modifier_value(ruleset, key, value)
        _set_field_once(dict(self._modifiers[self._predicated_count :]), key, text, typed_key)
        self._modifiers.append((key, text))
        self._is_after_modifier = True

    def _apply_predicate(self, text: str) -> None:
        """Attach the predicate `text` to what precedes it: the modifiers that have none, or the last damage part."""
        predicate = parse_situation_predicate(self._ruleset, text)
        pending_modifiers = self._modifiers[self._predicated_count :]
        if self._is_after_modifier and pending_modifiers:
            self._modifiers[self._predicated_count :] = [
                (key, modifiers.with_predicate(self._ruleset.config, key, value, predicate))
                for key, value in pending_modifiers
            ]
            self._predicated_count = len(self._modifiers)
        elif not self._is_after_modifier and self._damage_parts and not self._damage_parts[-1].predicate:
            self._damage_parts[-1] = replace(self._damage_parts[-1], predicate=predicate)
        else:
            raise UserError(
                "if={value} must follow damage or a modifier. For a whole step, use when=.", value=predicate
            )

    def _consume_value_suffix(self, key: str, value: str) -> str:
        """Return `value` extended with the tokens that continue it, such as a duration unit or a damage type."""
        tokens = self._tokens
        if key in _OPTIONS_WITH_FORMULA:
            return self._consume_formula_text(value)
        if key in _OPTIONS_WITH_PREDICATE:
            while tokens and continues_predicate(value, tokens[0]) and not self._starts_damage_part():
                value += f" {tokens.pop(0)}"
        elif len(tokens) > 1 and key in ("check", "escape") and VERSUS_ALIASES.find_id(tokens[0]):
            value += f" {tokens.pop(0)} {tokens.pop(0)}"
        elif (tokens and key in _OPTIONS_WITH_DURATION and value[-1:].isdigit() and is_duration_unit(tokens[0])) or (
            tokens and key == "damage" and find_damage_type(self._ruleset, tokens[0])
        ):
            value += f" {tokens.pop(0)}"
        return value

    def _starts_damage_part(self) -> bool:
        """Return whether the next tokens are "and" and an amount, which add damage rather than extend a predicate."""
        tokens = self._tokens
        is_conjunction = len(tokens) > 1 and ABILITY_KEYWORD_ALIASES.find_id(tokens[0]) == "plus"
        return is_conjunction and bool(tokens[1][0].isdigit() or DICE_PATTERN.fullmatch(tokens[1]))


def _expand_shorthands(fields: dict[str, Any], parts: list[DamagePart], *, is_first_step: bool) -> list[AbilityStep]:
    """Return the step with `fields` and `parts`, followed by the steps that its shorthand keywords stand for."""
    later_steps = []
    if bloodied_formula := fields.pop("bloodied", None):
        if not parts:
            raise UserError("damage is missing: expected dice or a number, as in Sabre +4 1d8+2")
        parts = [
            replace(parts[0], predicate=parse_predicate("not bloodied")),
            replace(parts[0], formula=bloodied_formula, predicate=parse_predicate("bloodied")),
            *parts[1:],
        ]
    if fields.pop("drains", False):
        fields["max_hp_loss"] = _DAMAGE_DEALT_FORMULA
    if immunization := fields.pop("immunizes", ""):
        is_area = is_first_step and fields.get("kind", "direct") == "direct"
        when = parse_predicate("saved") if require_alias_id(IMMUNIZATION_ALIASES, immunization) == "saved" else None
        later_steps.append(
            AbilityStep(recipients="all" if is_area else "affected", when=when, spares=_IMMUNITY_DURATION)
        )
    if fields.pop("leeches", False):
        later_steps.append(AbilityStep(recipients="self", heal=_DAMAGE_DEALT_FORMULA))
    return [AbilityStep(damage=tuple(parts), **fields), *later_steps]


def _build_unknown_keyword_error(ruleset: Ruleset, word: str) -> UserError:
    candidates: list[str] = []
    for alias_table in (ABILITY_KEYWORD_ALIASES, ABILITY_OPTION_ALIASES, modifiers.MODIFIER_KEY_ALIASES):
        candidates += alias_table.list_keywords(alias_table.ids)
    candidates += [*ruleset.config.damage_types, *ruleset.config.tags]
    return build_unknown_name_error(
        _("“{word}” is not an attack keyword."), word, candidates, _("Try: Sabre +4 1d8+2 ranged x2")
    )


def get_upkeep_condition_name(ruleset: Ruleset, ability_name: str) -> str:
    """Return an upkeep name that collides with no condition, so that a spell called Poison does not poison its user."""
    name = conditions.normalize_condition_name(ruleset, ability_name)
    is_reserved = name in ruleset.condition_names or name in ruleset.catalog.plugin_conditions
    return f"{ability_name} (concentration)" if is_reserved else name


def _set_field_once(fields: dict[str, Any], key: str, value: object, typed_key: str = "") -> None:
    """Set `fields[key]` to `value`, or raise `UserError` naming `typed_key` if it already has another value."""
    if fields.setdefault(key, value) != value:
        raise UserError("“{word}” is given twice.", word=typed_key or key)


@lru_cache(maxsize=1024)
def get_ruleset_ability(ruleset: Ruleset, name: str) -> Ability:
    """Return the ability that `ruleset` defines as `name`. The line that defines it may omit the name."""
    line = ruleset.config.abilities[name].line
    first_token = line.partition(" ")[0]
    is_keyword = first_token.islower() and ABILITY_KEYWORD_ALIASES.find_id(first_token)
    if is_to_hit_damage_or_option(first_token) or first_token.isdecimal() or is_keyword:
        line = f"“{name}” {line}"
    return replace(parse_ability(ruleset, line), name=name)
