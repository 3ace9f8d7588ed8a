"""French gender agreement and elision, and the phrases that state a combatant's condition."""

from tracker.core.i18n.messages import BilingualText, Message, _

_FEMININE_FORMS = {
    "affaibli": "affaiblie",
    "assourdi": "assourdie",
    "béni": "bénie",
    "confus": "confuse",
    "ébloui": "éblouie",
    "endormi": "endormie",
    "étourdi": "étourdie",
    "évanoui": "évanouie",
    "inconscient": "inconsciente",
    "maudit": "maudite",
    "ralenti": "ralentie",
    "surpris": "surprise",
}
_INVARIABLE_PREFIXES = (
    "à ",
    "au ",
    "sans ",
    "en ",
    "hors ",
    "dans ",
    "sous ",
    "invisible",
    "malade",
    "stable",
    "K.-O.",
)

_UPPERCASE_VOWELS = frozenset("AÀÂEÉÈÊIÎÏOÔŒU")

# By kind, three templates: for an adjective, for an adjective when the gender is unknown (its French translation
# avoids the agreement), and for a noun or a user-defined name.
_CONDITION_TEMPLATES = {
    "gained": (_("is {state}"), _("is now {state}"), _("has “{state}”")),
    "kept": (_("is {state} anew"), _("is once more {state}"), _("has “{state}” anew")),
    "ended": (_("is no longer {state}"), _("stops being {state}"), _("no longer has “{state}”")),
    "lacking": (_("is not {state}"), _("is not in the state “{state}”"), _("does not have “{state}”")),
}
CONDITION_PHRASE_KINDS = tuple(_CONDITION_TEMPLATES)


def _find_feminine_form(label: str) -> str | None:
    """Return the feminine form of the French `label`, or None if it is not a recognized adjective."""
    if label.startswith(_INVARIABLE_PREFIXES):
        return label
    if label in _FEMININE_FORMS:
        return _FEMININE_FORMS[label]
    is_participle = label.isalpha() and label.endswith("é") and not label.endswith("té")
    return f"{label}e" if is_participle else None


def apply_gender_agreement(label: BilingualText, gender: str) -> BilingualText:
    """Return `label` with its French text inflected for `gender`."""
    if gender != "f":
        return label
    return BilingualText(label.en, _find_feminine_form(label.fr) or label.fr)


def describe_condition_state(kind: str, label: BilingualText, gender: str, language: str) -> Message:
    """Return the phrase of `kind` for the condition `label`, such as `is no longer stunned`, to follow a name."""
    adjective_template, genderless_template, noun_template = _CONDITION_TEMPLATES[kind]
    feminine_form = _find_feminine_form(label.fr)
    if not feminine_form:
        return noun_template.with_values(state=label)
    can_agree = language != "fr" or gender in ("f", "m") or feminine_form == label.fr
    template = adjective_template if can_agree else genderless_template
    return template.with_values(state=apply_gender_agreement(label, gender))


def apply_french_elision(text: str, next_text: str) -> str:
    """Elide a final `de` or `que` in `text` if `next_text` is a proper name that starts with a vowel."""
    is_name_with_vowel = next_text[:1] in _UPPERCASE_VOWELS and not next_text[:3].isupper()
    if is_name_with_vowel and f" {text}".lower().endswith((" de ", " que ")):
        return f"{text[:-2]}’"
    return text
