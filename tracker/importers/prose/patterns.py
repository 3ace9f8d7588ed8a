"""Regular expressions for the phrases of an action. Repetitions are bounded, so matching takes linear time."""

import re
from functools import partial

_compile_pattern = partial(re.compile, flags=re.IGNORECASE)

DICE_REGEX = r"[0-9]{1,4} ?d ?[0-9]{1,4}(?: ?[-+] ?[0-9]{1,4}(?:d[0-9]{1,4})?){0,4}"
_AMOUNT_REGEX = (
    rf"(?<![\w,.])(?:(?P<average>[0-9]{{1,4}}) ?\((?P<dice>{DICE_REGEX})\)|(?P<bare>{DICE_REGEX}|[0-9]{{1,4}}))"
)
_WORD_REGEX = r"[^\W\d]{1,20}"

CONDITION_REGEXES = {
    "blinded": "blinded|aveuglée?s?",
    "charmed": "charmed|charmée?s?",
    "cursed": "cursed|maudite?s?",
    "deafened": "deafened|assourdie?s?",
    "diseased": "diseased",
    "frightened": "frightened|effrayée?s?|terrorisée?s?",
    "grappled": "grappled|agrippée?s?|empoignée?s?",
    "incapacitated": "incapacitated|neutralisée?s?|incapable d['’]agir",
    "paralyzed": "paraly[sz]ed|paralysée?s?",
    "petrified": "petrified|pétrifiée?s?",
    "poisoned": "poisoned|empoisonnée?s?",
    "prone": "prone|à terre",
    "restrained": "restrained|entravée?s?",
    "stunned": "stunned|étourdie?s?",
    "unconscious": "unconscious|inconsciente?s?",
}
_ANY_CONDITION_REGEX = rf"(?:{'|'.join(CONDITION_REGEXES.values())})\b"

TO_HIT_PATTERN = _compile_pattern(
    r"(?P<before>[-+] ?[0-9]{1,3}) (?:to hit|(?:pour|au) toucher)"
    r"|(?:Attack(?: Roll)?|corps [àa] corps|distance) ?: ?(?P<after>[-+] ?[0-9]{1,3})"
)
HIT_LABEL_PATTERN = _compile_pattern(r"\b(?:Hit|Touch[ée]|R[ée]ussite) ?:")
RANGED_PATTERN = _compile_pattern("ranged|distance")
MELEE_PATTERN = _compile_pattern("melee|corps")
MAGICAL_PATTERN = _compile_pattern(r"spell attack|this magic|\bmagically\b|attaque de sort|magiquement")
MULTIPLE_TARGETS_PATTERN = _compile_pattern(
    r"\b(?:each|every|any|all|creatures|cone|cône|radius|whoever|chaque|tou(?:te)?s|créatures)\b(?! of (?:its|the))"
)

SAVING_THROW_PATTERNS = (
    _compile_pattern(
        rf"DC (?P<dc>[0-9]{{1,3}}) (?P<stat>{_WORD_REGEX})(?P<choice> or {_WORD_REGEX})? (?:saving throw|save)"
    ),
    _compile_pattern(rf"(?P<stat>{_WORD_REGEX}) saving throw ?: ?DC (?P<dc>[0-9]{{1,3}})"),
    _compile_pattern(
        rf"(?:jet de sauvegarde|sauvegarde|JS) (?:de |d['’])?(?P<stat>{_WORD_REGEX})[ :(]{{1,4}}DD (?P<dc>[0-9]{{1,3}})"
    ),
)
DAMAGE_PATTERN = _compile_pattern(
    rf"{_AMOUNT_REGEX}(?: |(?<=\)))(?:(?P<type>{_WORD_REGEX})(?: or {_WORD_REGEX})? )?"
    rf"(?:damage|(?:points? de )?d[ée]g[âa]ts?(?: (?:de |d['’])?(?P<french_type>{_WORD_REGEX}))?)"
)
HP_LOSS_PATTERN = _compile_pattern(rf"\b(?:loses?|perd) {_AMOUNT_REGEX} (?:hit points|points de vie|pv)")
HEALING_PATTERN = _compile_pattern(rf"\b(?:regains|récupère|regagne) {_AMOUNT_REGEX} (?:hit points|points de vie|pv)")
APPLIED_CONDITION_PATTERN = _compile_pattern(
    r"(?:\b(?:be|becomes?|is|are|falls?|has the|have the|and|est|être|devient|devenir|tomber?|et)|l['’]état) "
    r"(?:(?:also|magically|knocked|instead|stable but|jetée?|projetée?|mise?|également) ){0,3}"
    rf"{_ANY_CONDITION_REGEX}(?:(?:,|,? and|,? et) {_ANY_CONDITION_REGEX}){{0,4}}(?: conditions?)?"
)
# The text before a condition that is mentioned but not applied.
CONDITION_MENTION_PREFIX_PATTERN = _compile_pattern(
    r"(?:\b(?:unless|if|while|until|being|sauf si|tant que) [^,.]{0,30}|\b(?:that|can['’]t|qu['’]elle|qui) )$"
)
DURATION_PATTERN = _compile_pattern(
    rf"\b(?:for|pendant) {_AMOUNT_REGEX} (?P<unit>round|minute|hour|heure|day|jour)s?"
    r"|\buntil the (?P<boundary>start|end) of (?P<owner>[^.,]{1,40}?) next turn"
    r"|\bjusqu['’](?:à la|au) (?P<french_boundary>début|fin) d(?:e (?P<french_owner>son)|u) (?:prochain )?tour"
)
TARGET_POSSESSIVE_PATTERN = _compile_pattern(r"its|their|the (?:creature|target)['’]s")
EACH_TURN_PATTERN = _compile_pattern(
    r"(?:at the (start|end) of each of [^.,]{1,30}? turns|(?:au|à la) (début|fin) de chacun de ses tours)"
)
REPEATED_SAVE_PATTERN = _compile_pattern(
    r"(?:repeats? the sav(?:e|ing throw)|(?:retenter|refaire|réitère|réitérer|recommencer) (?:le|ce) "
    r"(?:jet de sauvegarde|JS)) (?:at the end of each of its turns|à la fin de chacun de ses tours)"
    r"(?:,? (?:ending|et met|mettant)[^.]{0,90})?"
)
HALF_DAMAGE_PATTERN = _compile_pattern(
    r"\bhalf(?: as much| the)?(?: \w{1,12})? damage|\bhalf(?: as much)?(?= on a| with a|\.|$)"
    r"|(?:la )?moiti[ée](?: de ces dégâts"
    r"| des dégâts)?|demi-dégâts"
)
ADDITIONAL_DAMAGE_PATTERN = _compile_pattern(r"(?:plus|\+|^,? ?(?:and|et)) ?$")
ALTERNATIVE_DAMAGE_PATTERN = _compile_pattern(r"(?:\b(?:or|ou)|^,) ?$")
CONDITIONAL_DAMAGE_PATTERN = _compile_pattern(r" (?:if|si|when|for every|par tranche)\b")
BLOODIED_PATTERN = _compile_pattern(
    r" (?:if the \w{1,20} (?:has half of its hit points or fewer|is bloodied)|si [^.]{0,40}(?:moitié"
    r"|en péril)[^.]{0,40})"
)

# Phrases that map to a flag of an ability line or to a condition of the ruleset.
ABILITY_FLAG_PATTERNS = {
    "drains": _compile_pattern(
        r"(?:hit point maximum (?:is reduced|reduced|decreases) by an amount equal to the (?:\w{1,12} )?damage taken"
        r"|maximum de points de vie [^.]{0,40}réduit [^.]{0,40}dégâts(?: \w{1,14})? subis)"
    ),
    "leeches": _compile_pattern(r"regains hit points equal to (?:that amount|the damage[^.]{0,30})"),
}
NAMED_EFFECT_PATTERNS = {
    "unhealing": _compile_pattern(
        r"can['’]t regain hit points(?! (?:unless|except))|ne peut (?:pas|plus) (?:récupérer|regagner) de points de vie"
    ),
    "sapped": _compile_pattern(
        r"disadvantage on Strength-based attack rolls, Strength checks, and Strength saving throws"
    ),
    "sluggish": _compile_pattern(
        r"can['’]t use reactions, its speed is halved, and it can['’]t make more than one attack"
    ),
    "diseased": _compile_pattern(r"contract a disease"),
}
FORCED_MOVEMENT_PATTERN = _compile_pattern(
    r"\b(?:(?P<pushed>pushed|(?:re)?poussée?s?)|pulled|(?:at)?tirée?s?) (?:up to |de |sur )?"
    r"(?P<distance>[0-9]{1,3}) (?:feet|ft|m|mètres)\b"
)

# Patterns that classify a whole sentence by its prefix or content.
SUCCESSFUL_SAVE_PATTERN = _compile_pattern(
    r"(?:On a success|If (?:the|a creature['’]s) sav[\w ]{1,10} is successful|Success ?:|R[ée]ussite ?:"
    r"|En cas de réussite)"
)
IMMUNITY_PATTERN = _compile_pattern(r"(?:immune to|immunisée? contre)[^.]{0,90}24 h(?:ours|eures)")
EFFECT_END_PATTERN = _compile_pattern(r"\bends\b|prend fin|se termine")
WAKE_UP_PATTERN = _compile_pattern(r"\b(?:wakes? (?:up|it)|shake [\w ]{1,12} awake|se réveille)")
SUPPORTED_GUARD_PATTERNS = {
    "badly": _compile_pattern(
        r"(?:If (?:the|its) [\w ]{1,30}by 5 or more,(?![^.]{0,30} ages)|Failure by 5 or More ?:"
        r"|Si [^.,]{1,40}de 5 ou plus,"
        r"|Échec de 5 ou plus ?:)"
    ),
    "down": _compile_pattern(
        r"If the \w{1,12} damage reduces the target to 0 hit points,"
        r"|A creature reduced to 0 hit points by[^.]{1,40}?(?= is )"
    ),
}
# Preconditions on the target's size or creature type, which are left to the GM.
TARGET_PRECONDITION_PATTERN = _compile_pattern(
    r"\b(?:if|si) (?:the target|it|la cible|elle) (?:is|est|can see|peut voir)"
    r"(?![^.,]{0,50}(?:hit points|points de vie|grappled|prone|advantage|wearing|killed|thrown|more than"
    r"|bloodied))(?![^.,]{0,120}(?:moved|déplacé|\bet si\b|\band if\b))[^.,]{0,80},?"
)
GUARD_CONTINUATION_PATTERN = _compile_pattern(r"(?:While|Until|Tant que)\b")
ANY_GUARD_PATTERN = _compile_pattern(
    r"(?:If|When|Whenever|Each time|Instead|Otherwise|Si|S['’]il|Quand|Lorsque|Chaque fois"
    r"|Second Failure|Deuxième échec)\b"
)
# Clauses with a roll or a number that do not affect combat resolution: escapes, cures and effects that take days.
IGNORABLE_CLAUSE_PATTERN = _compile_pattern(
    r"(?:DC [0-9]{1,2} \w{1,12} check|\(\w{1,14}\) check|check succeeds|test de|opportunity attack"
    r"|blindsight|unoccupied space is|\bages\b|webbing (?:has|can)"
    r"|\b24 hours\b|\b24 heures\b|long rest|repos long|hours later|following night"
    r"|reduction lasts|\blasts until|dies if (?:this|the \w{1,9}) (?:\w{1,9} )?reduces (?:its|the) hit point max"
    r"|hit point maximum (?:to|drops to) 0|\bdisease\b(?! or)|flammable object that|doesn['’]t grant resistance"
    r"|can (?:have|grapple) (?:only|no more|one)|either an action or a bonus action|the effect ends on it|"
    r"^The charmed \w{1,9} (?:regards|obeys)|^Instead of dealing damage|^If the \w{1,20} dies|is absorbed into)"
)
# Phrases that only repeat an earlier statement or restrict the valid targets.
REDUNDANT_PHRASE_PATTERN = _compile_pattern(
    r"(?:\bwhile|\bthe|\ban?|\bone|\bthat is|\bisn['’]t|\bbeing|\bcreatures?|\btarget|\bother creatures"
    r"|\btant qu['’]elle est|\bla cible|\bune créature)"
    rf" (?:magically )?{_ANY_CONDITION_REGEX}|\((?:escape DC|évasion DD"
    rf"|DD d['’]évasion) [0-9]{{1,3}}[^()]{{0,20}}\)|on a (?:failed save|successful (?:one|save))"
    r"|even after regaining hit points|,? or until it takes damage[^.]{0,80}|is stable but"
)
COMBAT_RULE_TERM_PATTERN = _compile_pattern(
    r"damage|d[ée]g[âa]ts|saving throw|sauvegarde|\b(?:DC|DD|JS|AC|CA|pv)\b|[0-9]d[0-9]|\bd[0-9]"
    r"|hit point|points? de vie"
    r"|advantage|avantage|penalty|malus|\b(?:dies?|meurt|attacks?|attaques?|spells?|sorts?|cantrip|invisible)\b|swallow|aval[ée]"
    r"|\bcontest\b|\balso ends (?:it|the effect)"
    rf"|immun|r[ée]sistan|\b{_ANY_CONDITION_REGEX}"
)
# Counts as rules text even in a sentence that has an ignorable clause.
_ATTACK_ADVANTAGE_PATTERN = _compile_pattern(r"advantage on attack rolls|avantage (?:aux|sur ses) jets d['’]attaque")


def split_sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!])\s+(?=[A-ZÀ-Þ])", re.sub(r"\bft\.(?! [A-Z])", "ft", text).strip())


def find_saving_throw_phrase(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in SAVING_THROW_PATTERNS)), None)


def extract_condition_names(text: str) -> list[str]:
    """Return the names of the conditions in `text`, in order of first occurrence."""
    occurrences = []
    for name, regex in CONDITION_REGEXES.items():
        if match := re.search(rf"\b(?:{regex})\b", text, re.IGNORECASE):
            occurrences.append((match.start(), name))
    return [name for _offset, name in sorted(occurrences)]


def has_combat_rules(text: str) -> bool:
    """Return whether the unparsed `text` could affect a roll or a combatant's HP."""
    return any(map(_is_combat_rule_sentence, split_sentences(text)))


def _is_combat_rule_sentence(sentence: str) -> bool:
    if not COMBAT_RULE_TERM_PATTERN.search(sentence):
        return False
    return bool(_ATTACK_ADVANTAGE_PATTERN.search(sentence)) or not IGNORABLE_CLAUSE_PATTERN.search(sentence)
