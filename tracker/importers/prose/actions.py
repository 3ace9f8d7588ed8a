"""The parser that converts the prose of one action to an ability line and reports unsupported sentences."""

import re

from msgspec import Struct

from tracker.commands.parsing.tokenizer import quote_word
from tracker.core.dice.distributions import compute_non_negative_mean
from tracker.core.dice.formula import parse_formula
from tracker.core.errors import UserError
from tracker.engine.combat.effect_parser import find_damage_type
from tracker.engine.ruleset import Ruleset
from tracker.importers.prose import patterns
from tracker.importers.roster_builder import find_ability_score_key

_DURATION_UNITS = {"round": "r", "minute": "m", "hour": " h", "heure": " h", "day": " days", "jour": " days"}
_EXPIRY_OPTIONS = ("until", "through")
# These options are only valid in a step that applies a condition.
_EFFECT_OPTIONS = ("ends", *_EXPIRY_OPTIONS, "damage", "at")
# How many characters after the start of a saving throw are searched for a phrase that describes its targets.
_TARGET_LOOKAHEAD_LENGTH = 60
# How many characters before a condition are searched for a prefix that makes it a mere mention.
_MENTION_LOOKBEHIND_LENGTH = 50
# A sentence counts as fully parsed if at most this many word characters remain, which allows for a conjunction.
_MAX_FILLER_LENGTH = 5


class ParsedStep(Struct):
    """The outcome of one roll, which becomes one step of an ability line."""

    damage_parts: list[str] = []
    saving_throw: str = ""
    is_halved_on_save: bool = False
    conditions: list[str] = []
    duration_suffix: str = ""
    has_explicit_duration: bool = False
    # Additional `key=value` tokens. A key with an empty value is a flag.
    options: dict[str, str] = {}
    # The source sentence that contains `saving_throw`.
    saving_throw_sentence: str = ""

    @property
    def has_outcome(self) -> bool:
        return bool(self.damage_parts or self.conditions or self.options.keys() & {"heal", "drains"})

    def format_step(self) -> str:
        """Return this step in ability line syntax."""
        tokens = []
        if self.damage_parts:
            tokens.append(" plus ".join(self.damage_parts))
        if self.saving_throw:
            tokens.append(f"save={self.saving_throw}")
            if self.damage_parts and not self.is_halved_on_save:
                tokens.append("negates")
        if self.conditions:
            tokens.append(f"effect={','.join(dict.fromkeys(self.conditions))}{self.duration_suffix}")
        for key, value in self.options.items():
            if self.conditions or key not in _EFFECT_OPTIONS:
                tokens.append(f"{key}={value}" if value else key)
        return " ".join(tokens)


class ParseResult(Struct, frozen=True):
    """The result of parsing the text of one action."""

    # The ability line without its name. Empty if the action cannot be automated.
    ability_line: str
    # Sentences that could affect combat but are not represented in `ability_line`.
    unsupported_sentences: list[str]
    # Whether `ability_line` represents the entire text.
    is_fully_parsed: bool = False


class InconsistentActionError(Exception):
    """Raised when an average contradicts its dice, so that either may be the typo, or a save has an unknown ability."""


def format_damage_part(ruleset: Ruleset, dice: str, damage_type: str) -> str:
    """Return `dice` followed by `damage_type`, omitting a type that `ruleset` does not define."""
    return f"{''.join(dice.split())} {find_damage_type(ruleset, damage_type) or ''}".strip()


def parse_action_text(ruleset: Ruleset, text: str) -> ParseResult:
    """Convert the action prose `text` to an ability line. Inconsistent text is reported as entirely unsupported."""
    try:
        return _ActionParser(ruleset).parse_text(text)
    except InconsistentActionError, UserError:
        return ParseResult("", [text])


def _parse_amount_formula(match: re.Match[str]) -> str:
    """Return the formula in `match`. Raise `InconsistentActionError` if it contradicts the stated average."""
    formula = "".join((match["dice"] or match["bare"]).split())
    if match["average"] and abs(compute_non_negative_mean(parse_formula(formula)) - int(match["average"])) > 1:
        raise InconsistentActionError
    return formula


class _ActionParser:
    """A single-use parser that consumes the recognized phrases of each sentence.

    The remainder of a sentence is either flavor text or an unsupported rule. Each `_consume_*` method updates the
    current step and returns its input without the phrases that it recognized.
    """

    def __init__(self, ruleset: Ruleset) -> None:
        self._ruleset = ruleset
        self._steps = [ParsedStep()]
        self._to_hit = ""
        self._last_saving_throw = ""
        self._is_fully_parsed = True
        # Whether the current sentence depends on a precondition that the engine cannot evaluate.
        self._has_unsupported_guard = False

    def parse_text(self, text: str) -> ParseResult:
        tags = []
        if patterns.MAGICAL_PATTERN.search(text) and "magical" in self._ruleset.config.tags:
            tags.append("magical")
        if to_hit := patterns.TO_HIT_PATTERN.search(text):
            self._to_hit = "".join((to_hit["before"] or to_hit["after"]).split())
            attack_header = text[: to_hit.end()]
            if patterns.RANGED_PATTERN.search(attack_header) and not patterns.MELEE_PATTERN.search(attack_header):
                tags.append("ranged")
            hit_label = patterns.HIT_LABEL_PATTERN.search(text, to_hit.end())
            text = text[(hit_label or to_hit).end() :]
        elif not _has_multiple_targets(text):
            tags.append("targets=1")

        unsupported_sentences = self._parse_and_list_unsupported(text)
        steps = [step for step in self._steps if step.has_outcome]
        if not steps or not (self._to_hit or steps[0].saving_throw or "heal" in steps[0].options):
            has_rules = unsupported_sentences or steps or self._to_hit
            return ParseResult("", [text] if has_rules else [])
        if self._to_hit and steps[0].saving_throw and steps[0].damage_parts:
            steps.insert(0, ParsedStep(["0"]))  # The hit deals no damage itself and only triggers the save.
        formatted_steps = " then ".join(step.format_step() for step in steps)
        return ParseResult(
            " ".join(filter(None, [self._to_hit, formatted_steps, *tags])),
            unsupported_sentences,
            is_fully_parsed=self._is_fully_parsed and not unsupported_sentences,
        )

    def _parse_and_list_unsupported(self, text: str) -> list[str]:
        """Parse `text` into steps and return its unsupported sentences, including saves that have no outcome."""
        unsupported_sentences = []
        for sentence in patterns.split_sentences(text):
            is_supported = self._try_parse_sentence(sentence)
            if not is_supported:
                unsupported_sentences.append(sentence)
        self._add_forced_movement_outcome(text)
        return unsupported_sentences + [
            step.saving_throw_sentence
            for step in self._list_saves_without_outcome()
            if step.saving_throw_sentence not in unsupported_sentences
        ]

    def _list_saves_without_outcome(self) -> list[ParsedStep]:
        return [step for step in self._steps if step.saving_throw and not step.has_outcome]

    def _add_forced_movement_outcome(self, text: str) -> None:
        """If exactly one save has no outcome, make the push or pull in `text` its outcome.

        There is no map, so the movement becomes a marker condition for the GM to act on.
        """
        steps = self._list_saves_without_outcome()
        if len(steps) != 1:
            return
        if movement := patterns.FORCED_MOVEMENT_PATTERN.search(text):
            steps[0].conditions.append("pushed" if movement["pushed"] else "pulled")
            steps[0].options |= {"value": movement["distance"], "until": "target"}

    def _try_parse_sentence(self, sentence: str) -> bool:
        """Update the steps from `sentence`. Return False if it contains an unsupported rule."""
        step = self._steps[-1]
        save_step = next((candidate for candidate in reversed(self._steps) if candidate.saving_throw), step)
        remainder = patterns.TARGET_PRECONDITION_PATTERN.sub("", sentence).strip()
        if patterns.IMMUNITY_PATTERN.search(remainder) and save_step.saving_throw:
            save_step.options["immunizes"] = "always" if patterns.EFFECT_END_PATTERN.search(remainder) else "saved"
            return True
        if patterns.SUCCESSFUL_SAVE_PATTERN.match(remainder):
            if patterns.HALF_DAMAGE_PATTERN.search(remainder):
                save_step.is_halved_on_save = True
            return not patterns.DAMAGE_PATTERN.search(remainder)

        if guard := _find_supported_guard(remainder):
            guard_name, guard_end = guard
            self._start_guarded_step(guard_name, remainder)
            remainder = remainder[guard_end:]
        elif patterns.WAKE_UP_PATTERN.search(remainder) and "unconscious" in step.conditions:
            remainder = ""
        else:
            self._update_guard_state(remainder)
            if self._has_unsupported_guard or _is_ignorable_sentence(remainder):
                self._is_fully_parsed = False
                return not patterns.has_combat_rules(sentence)

        remainder = self._consume_phrases(remainder)
        if patterns.WAKE_UP_PATTERN.search(sentence) and "asleep" in self._ruleset.config.conditions:
            step = self._steps[-1]
            step.conditions = ["asleep" if name == "unconscious" else name for name in step.conditions]
        if len(re.sub(r"\W", "", remainder)) > _MAX_FILLER_LENGTH:
            self._is_fully_parsed = False
        return not patterns.COMBAT_RULE_TERM_PATTERN.search(patterns.REDUNDANT_PHRASE_PATTERN.sub("", remainder))

    def _start_guarded_step(self, guard_name: str, sentence: str) -> None:
        """Append a step that runs under `guard_name` and inherits the duration of the current step."""
        previous_step = self._steps[-1]
        expiry_options = {key: value for key, value in previous_step.options.items() if key in _EXPIRY_OPTIONS}
        step = ParsedStep(duration_suffix=previous_step.duration_suffix, options={"when": guard_name} | expiry_options)
        if "stable" in sentence:
            step.conditions.append("stable")
        self._steps.append(step)

    def _update_guard_state(self, sentence: str) -> None:
        """Record whether `sentence` starts with an unsupported guard or continues a sentence that does."""
        continues_guard = self._has_unsupported_guard and patterns.GUARD_CONTINUATION_PATTERN.match(sentence)
        self._has_unsupported_guard = bool(continues_guard or patterns.ANY_GUARD_PATTERN.match(sentence))

    def _consume_phrases(self, sentence: str) -> str:
        if repeated_save := patterns.REPEATED_SAVE_PATTERN.search(sentence):
            if not self._last_saving_throw:
                return sentence
            self._steps[-1].options["ends"] = self._last_saving_throw
            sentence = sentence.replace(repeated_save[0], "")
        save = patterns.find_saving_throw_phrase(sentence)
        if not save or patterns.EACH_TURN_PATTERN.match(sentence, save.end() + 1):
            return self._consume_outcomes(sentence)
        prefix = self._consume_outcomes(sentence[: save.start()])
        self._start_saving_throw_step(save)
        self._steps[-1].saving_throw_sentence = sentence
        suffix = self._consume_outcomes(sentence[save.end() :])
        # Only the first ability is rolled. A choice of abilities stays in the remainder to be reported as unsupported.
        choice = save[0] if save.groupdict().get("choice") else ""
        return f"{prefix} {choice} {suffix}"

    def _start_saving_throw_step(self, match: re.Match[str]) -> None:
        ability = find_ability_score_key(self._ruleset, match["stat"])
        if not ability:
            raise InconsistentActionError
        self._last_saving_throw = f"{ability}:{match['dc']}"
        if self._steps[-1].saving_throw or (self._to_hit and self._steps[-1].has_outcome):
            self._steps.append(ParsedStep())
        self._steps[-1].saving_throw = self._last_saving_throw

    def _consume_outcomes(self, text: str) -> str:
        step = self._steps[-1]
        if timing := patterns.EACH_TURN_PATTERN.search(text):
            text = self._consume_recurring_damage(text, timing)
        else:
            text = self._consume_damage(text)
        if step.saving_throw and step.damage_parts and patterns.HALF_DAMAGE_PATTERN.search(text):
            step.is_halved_on_save = True
            text = patterns.HALF_DAMAGE_PATTERN.sub("", text)
        if healing := patterns.HEALING_PATTERN.search(text):
            step.options["heal"] = _parse_amount_formula(healing)
            text = text.replace(healing[0], "")
        for flag, pattern in patterns.ABILITY_FLAG_PATTERNS.items():
            if pattern.search(text):
                step.options[flag] = ""
                text = pattern.sub("", text)
        text = self._consume_conditions(text)
        return self._consume_duration(text) if step.conditions else text

    def _consume_conditions(self, text: str) -> str:
        step = self._steps[-1]
        remainder = text
        for match in patterns.APPLIED_CONDITION_PATTERN.finditer(text):
            prefix = text[max(0, match.start() - _MENTION_LOOKBEHIND_LENGTH) : match.start()]
            if not patterns.CONDITION_MENTION_PREFIX_PATTERN.search(prefix):
                step.conditions += patterns.extract_condition_names(match[0])
                remainder = remainder.replace(match[0], "", 1)
        for name, pattern in patterns.NAMED_EFFECT_PATTERNS.items():
            is_defined = name in self._ruleset.config.conditions or name in patterns.CONDITION_REGEXES
            if is_defined and pattern.search(remainder):
                step.conditions.append(name)
                remainder = pattern.sub("", remainder)
        return remainder

    def _consume_damage(self, text: str) -> str:
        step = self._steps[-1]
        remainder = ""
        offset = 0
        for match in patterns.DAMAGE_PATTERN.finditer(text):
            separator = text[offset : match.start()]
            offset = match.end()
            formula = _parse_amount_formula(match)
            has_damage = bool(step.damage_parts)
            bloodied_clause = patterns.BLOODIED_PATTERN.match(text, offset)
            if has_damage and bloodied_clause:
                step.options["bloodied"] = formula
                offset = bloodied_clause.end()
            elif has_damage and patterns.ALTERNATIVE_DAMAGE_PATTERN.search(separator):
                # An alternative, such as two-handed use or another form, is left to the GM.
                self._is_fully_parsed = False
                separator = ""
            elif patterns.CONDITIONAL_DAMAGE_PATTERN.match(text, offset) or (
                has_damage and not patterns.ADDITIONAL_DAMAGE_PATTERN.search(separator)
            ):
                separator += match[0]
            else:
                damage_type = match["type"] or match["french_type"] or ""
                step.damage_parts.append(format_damage_part(self._ruleset, formula, damage_type))
            remainder += separator
        remainder += text[offset:]
        return re.sub(r" (?:if (?:used|wielded) with two hands(?: to make a melee attack)?)", "", remainder)

    def _consume_recurring_damage(self, text: str, timing: re.Match[str]) -> str:
        step = self._steps[-1]
        match = patterns.DAMAGE_PATTERN.search(text) or patterns.HP_LOSS_PATTERN.search(text)
        if not match or "damage" in step.options or patterns.find_saving_throw_phrase(text):
            return text
        groups = match.groupdict()
        damage_type = groups.get("type") or groups.get("french_type") or ""
        step.options["damage"] = quote_word(
            format_damage_part(self._ruleset, _parse_amount_formula(match), damage_type)
        )
        step.options["at"] = "start" if _is_turn_start(timing[1] or timing[2]) else "end"
        if not step.conditions and not patterns.APPLIED_CONDITION_PATTERN.search(text):
            is_fire = find_damage_type(self._ruleset, damage_type) == "fire"
            step.conditions.append("burning" if is_fire else "suffering")
        return text.replace(match[0], "")

    def _consume_duration(self, text: str) -> str:
        step = self._steps[-1]
        match = patterns.DURATION_PATTERN.search(text)
        if step.has_explicit_duration or not match:
            return text
        # An explicit duration replaces an inherited one.
        step.has_explicit_duration = True
        step.duration_suffix = ""
        step.options = {key: value for key, value in step.options.items() if key not in _EXPIRY_OPTIONS}
        if match["unit"]:
            amount = _parse_amount_formula(match)
            unit = _DURATION_UNITS[match["unit"].lower()]
            if "d" not in amount:  # Only a constant amount takes the one-letter unit.
                unit = unit.strip()[0]
            step.duration_suffix = f":{amount}{unit}"
        else:
            key = "until" if _is_turn_start(match["boundary"] or match["french_boundary"]) else "through"
            is_target_turn = match["french_owner"] or patterns.TARGET_POSSESSIVE_PATTERN.fullmatch(match["owner"] or "")
            step.options[key] = "target" if is_target_turn else "self"
        return text.replace(match[0], "")


def _is_turn_start(boundary: str) -> bool:
    return boundary.lower() in ("start", "début")


def _has_multiple_targets(text: str) -> bool:
    if save := patterns.find_saving_throw_phrase(text):
        text = text[: save.start() + _TARGET_LOOKAHEAD_LENGTH]
    return patterns.MULTIPLE_TARGETS_PATTERN.search(text) is not None


def _find_supported_guard(sentence: str) -> tuple[str, int] | None:
    """Return the name and end offset of the supported guard that `sentence` starts with."""
    for name, pattern in patterns.SUPPORTED_GUARD_PATTERNS.items():
        if match := pattern.match(sentence):
            return name, match.end()
    return None


def _is_ignorable_sentence(sentence: str) -> bool:
    """Return whether `sentence` has an ignorable clause and does not also state an immediate outcome."""
    if not patterns.IGNORABLE_CLAUSE_PATTERN.search(sentence):
        return False
    if re.match(r"(?:As an action|A creature can|Any creature can)", sentence):
        return True
    return not (
        patterns.find_saving_throw_phrase(sentence)
        or patterns.APPLIED_CONDITION_PATTERN.search(sentence)
        or patterns.DAMAGE_PATTERN.match(sentence)
        or patterns.NAMED_EFFECT_PATTERNS["unhealing"].search(sentence)
    )
