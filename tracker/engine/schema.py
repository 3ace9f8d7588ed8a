"""The schema of the ruleset file sections that belong to no plugin.

The message in a field's annotation is the only description of its key: see `rulesets/schema_keys.py`.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import astuple

from tracker.core import limits
from tracker.core.dice.formula import Check, Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.duration import SECONDS_PER_DAY, Duration, DurationFormula
from tracker.core.i18n.messages import BilingualText, _
from tracker.core.model.combatant import RefillPeriod
from tracker.engine.key_descriptions import Described

TomlDocument = Mapping[str, Any]
DisplayText = str | BilingualText

NonNegativeInt = Annotated[int, Meta(ge=0, le=limits.MAX_NUMBER)]
PositiveInt = Annotated[int, Meta(ge=1, le=limits.MAX_NUMBER)]
NonPositiveInt = Annotated[int, Meta(ge=-limits.MAX_NUMBER, le=0)]
SignedInt = Annotated[int, Meta(ge=-limits.MAX_NUMBER, le=limits.MAX_NUMBER)]
Percent = Annotated[int, Meta(ge=0, le=100)]
AttackRange = Literal["attack", "melee", "ranged"]
EndingEvent = Literal["damaged", "attacks", "casts", "reacts", "incapacitated"]

# The variable for the target's defense in a ruleset's attack check.
TARGET_DEFENSE_VARIABLE = "target_defense"
DEGREE_VARIABLES = ("natural", "margin")


class RulesetSection(Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of the TOML tables in a ruleset file."""


class StatChanges(RulesetSection, frozen=True):
    """The keys with which a condition, a class or an item changes the stats of a sheet."""

    stats: Described[
        Mapping[str, bool | SignedInt | str],
        _(
            "Values that replace stats. `base` raises a stat before its bonuses and `floor` after them, as in "
            '`defense = "base 13+dex if not armor"`.'
        ),
    ] = {}
    bonuses: Described[
        Mapping[str, SignedInt | str],
        _("Amounts added to stats, to `max_hp` or to the actions of a turn, as in `defense = 2`."),
    ] = {}


class ConditionDefinition(StatChanges, frozen=True):
    """An entry of `[conditions]`."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    note: Described[DisplayText, _("A reminder for the GM.")] = ""
    die: Described[NonNegativeInt, _("The die that replaces the d20 in the rolls that `on` names, or 0 for none.")] = 0
    on: Described[tuple[str, ...], _("The stats whose rolls use `die`, or `all`.")] = ("all",)
    modifiers: Described[
        Mapping[str, SignedInt | str],
        _("The modifiers of an effect, and `melee`, `ranged`, `check`, `save` or a stat, as in `attack = -2`."),
    ] = {}
    ends: Described[
        Literal["cleared", "morning", "night", "healed", "healed_night"],
        _(
            "What ends it: only a command (`cleared`), a night for whoever recovers in it (`night`) or can act after "
            "it (`morning`), full HP with no wound (`healed`), or that after a night (`healed_night`)."
        ),
    ] = "cleared"
    duration: Described[
        DurationFormula | None, _('How long it lasts by default, rolled for each bearer, such as `"1d4 hours"`.')
    ] = None
    then: Described[str, _("The condition that follows when it expires.")] = ""
    down: Described[bool, _("Its bearer is down, and skips its turns.")] = False
    secret: Described[bool, _("The players do not see it.")] = False
    ends_on: Described[tuple[EndingEvent, ...], _("The events of its bearer that end it.")] = ()
    escape: Described[
        str,
        _(
            'The check that ends it: against a difficulty, as in `"str,dex:13"`, or against its source, as in '
            '`"str,dex vs str"`.'
        ),
    ] = ""
    # The keys from here to `vulnerable` are shorthand: the loader moves their values to `modifiers`.
    advantage: Described[
        tuple[str, ...],
        _("The bearer’s rolls that have advantage: `attack`, `melee`, `ranged`, `check`, `save` or a stat."),
    ] = ()
    disadvantage: Described[
        tuple[str, ...], _("The bearer’s rolls that have disadvantage, named as in `advantage`.")
    ] = ()
    advantage_against: Described[tuple[AttackRange, ...], _("The attacks that have advantage against the bearer.")] = ()
    disadvantage_against: Described[
        tuple[AttackRange, ...], _("The attacks that have disadvantage against the bearer.")
    ] = ()
    critical_against: Described[
        tuple[AttackRange, ...], _("The attacks that are critical whenever they hit the bearer.")
    ] = ()
    fails_saves: Described[tuple[str, ...], _("The stats whose saves the bearer always fails, or `all`.")] = ()
    resist: Described[tuple[str, ...], _("The damage types that are halved for the bearer, or `all`.")] = ()
    immune: Described[tuple[str, ...], _("The damage types and the conditions that do not affect the bearer.")] = ()
    vulnerable: Described[tuple[str, ...], _("The damage types that are doubled for the bearer.")] = ()
    cannot_act: Described[bool, _("Its bearer can use no ability.")] = False
    keeps_effects: Described[
        bool, _("Despite `cannot_act`, the bearer’s concentration, auras and effects on others continue.")
    ] = False
    readies: Described[bool, _("Its bearer has readied an action, which the screen offers as a reaction.")] = False
    cannot_heal: Described[bool, _("Its bearer regains no HP.")] = False
    includes: Described[tuple[str, ...], _("Other conditions whose rules also apply.")] = ()
    ends_with_source: Described[bool, _("It ends when its source is out of the fight.")] = False
    prerequisite: Described[
        bool, _("In an ability’s `effect=`, whoever is immune to it also escapes the conditions listed after it.")
    ] = False


class TraitDefinition(ConditionDefinition, frozen=True):
    """An entry of `[traits]`."""

    switched: Described[bool, _("It counts only in a command that names it, because it depends on positions.")] = False
    once_a_turn: Described[bool, _("Its modifiers count only once a turn.")] = False
    takes_attack_options: Described[bool, _("A sheet gives it options to add to an attack, instead of a value.")] = (
        field(default=False, name="holds_words")
    )
    unless: Described[
        tuple[str, ...],
        _("The damage types and tags that its triggers read as `excepted`, unless the sheet gives others."),
    ] = ()


class AbilityDefinition(RulesetSection, frozen=True):
    """An entry of `[abilities]`."""

    line: Described[
        str, _('What it does, written as an attack without its name, such as `"+spell_attack 2d6 cold uses=slot1"`.')
    ]
    label: Described[DisplayText, _("The name that is displayed.")] = ""
    standard: Described[bool, _("Everyone can use it, without `knows=`.")] = False
    range: Described[DisplayText, _("Its range, for display only.")] = ""
    area: Described[DisplayText, _("Its area, for display only.")] = ""
    casting_time: Described[DisplayText, _("Its casting time, for display only.")] = ""
    note: Described[DisplayText, _("What is left for the GM to rule.")] = ""


class Features(StatChanges, frozen=True):
    """What a level of a class, a species or an item gives. In a class, formulas can read `class_level`."""

    counters: Described[
        Mapping[str, NonNegativeInt | str],
        _('The maximum of each counter that it gives, which starts full, as in `ki = "class_level"`.'),
    ] = {}
    refills: Described[Mapping[str, RefillPeriod], _('When each of these counters refills, as in `ki = "nap"`.')] = {}
    proficient: Described[tuple[str, ...], _("The skills and saves that add the `proficiency` stat.")] = ()
    expertise: Described[tuple[str, ...], _("The skills that add twice the `proficiency` stat.")] = ()
    traits: Described[
        tuple[str, ...], _('The traits that it gives, each with any value, such as `"sneak_attack 2"`.')
    ] = ()
    knows: Described[tuple[str, ...], _("The abilities that it gives.")] = ()
    attack_roll_count: Described[
        NonNegativeInt,
        _("The number of attack rolls in one attack with a weapon of `[equipment]`; the highest number counts."),
    ] = field(default=0, name="strikes")


class Progression(Features, frozen=True):
    """An entry of `[species]`. Its own features apply at every level."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    note: Described[DisplayText, _("A reminder for the GM.")] = ""
    levels: Described[
        Mapping[int, Features],
        _(
            "What each level gives, as in `levels.5.strikes = 2`. A stat, bonus, counter or trait replaces that of a "
            "lower level."
        ),
    ] = {}


class ClassDefinition(Progression, frozen=True, kw_only=True):
    """An entry of `[classes]`."""

    hp: Described[Formula, _('The HP of each level, at least 1 and without dice, such as `"6+con"`.')]
    first_hp: Described[Formula | None, _("The HP of a character’s very first level, if they differ from `hp`.")] = None
    max_level: Described[
        Annotated[int, Meta(ge=1, le=limits.MAX_CLASS_LEVEL)], _("The highest level in this class.")
    ] = 20
    starting: Described[Features, _("What it gives only as a character’s first class.")] = Features()


class SubclassDefinition(Progression, frozen=True, kw_only=True):
    """An entry of `[subclasses]`."""

    class_name: Described[str, _("The class that it belongs to, and whose level it follows.")] = field(name="class")


class EquipmentDefinition(Features, frozen=True):
    """An entry of `[equipment]`."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    note: Described[DisplayText, _("A reminder for the GM.")] = ""
    line: Described[str, _('A weapon’s attack without its name, such as `"+str+proficiency 1d8+str slashing"`.')] = ""
    variants: Described[
        Mapping[str, str], _("The line of each other use of the weapon, under a name such as `thrown`.")
    ] = {}
    properties: Described[tuple[str, ...], _("Names that an `if` can test while it is carried, such as `armor`.")] = ()


class CreatureLimit(RulesetSection, frozen=True):
    """A row of `limits`. The first row that the creature and the user satisfy applies."""

    when: Described[
        Predicate | None, _('What the user must satisfy for this row to apply, such as `"level >= 4"`.')
    ] = None
    challenge: Described[
        NonNegativeInt | str, _('The highest challenge allowed, such as `"1/4"`, `"slot_level"` or `"target_level"`.')
    ] = ""
    count: Described[Formula | None, _("The number of creatures that are summoned, or else 1.")] = None


class CreatureChoice(RulesetSection, frozen=True):
    """An entry of `[summons]`. It restricts the creatures that `as=` can name."""

    types: Described[tuple[str, ...], _("The creature types allowed; an empty list allows all.")] = ()
    names: Described[tuple[str, ...], _("The creatures allowed, by name; an empty list allows all.")] = ()
    limits: Described[
        tuple[CreatureLimit, ...],
        _("Limits on the creature’s challenge. The first row that fits the user and the creature applies."),
    ] = ()
    default: Described[str, _("The creature to use when `as=` names none.")] = ""


class FormDefinition(CreatureChoice, frozen=True):
    """An entry of `[forms]`. The `form` command uses the entry `default`."""

    keeps: Described[
        tuple[str, ...],
        _(
            "The stats that the form does not replace, and any of `skills`, `traits`, `knows`, `attacks` and "
            "`equipment`."
        ),
    ] = ()
    own_hp: Described[bool, _("The form has the creature’s HP, and ends when they run out.")] = True


class MonsterHeader(RulesetSection, frozen=True):
    """The keys of an entry of `[monsters]` that are not options of the `add` command."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    also_called: Described[str, _("Another name that finds it.")] = ""
    notes: Described[DisplayText, _("The notes of its sheet.")] = ""


class TurnConfig(RulesetSection, frozen=True):
    """The `[turn]` section."""

    budget: Described[
        Mapping[str, NonNegativeInt],
        _("The number of actions of each kind in a turn, as in `action = 1`. With none, actions are not counted."),
    ] = {}
    default: Described[str, _("What an ability without `cost=` spends, or else the first kind in `budget`.")] = ""
    free: Described[str, _("What an ability marked `free` spends, if anything.")] = ""
    reaction: Described[str, _("What a reaction spends, if anything.")] = ""
    costs: Described[
        Mapping[str, Mapping[str, PositiveInt]],
        _("Named costs that spend several actions, as in `full_round.action = 2`."),
    ] = {}
    exempt: Described[
        tuple[str, ...], _("The names of the abilities that spend no action, whatever their line says.")
    ] = ()


class ItemDefinition(RulesetSection, frozen=True):
    """An entry of `[items]`."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    heal: Described[Formula | None, _('The HP that it restores, with the patient’s stats, such as `"1d4+con"`.')] = None
    cures: Described[tuple[str, ...], _("The conditions that it ends.")] = ()
    revives_with: Described[NonNegativeInt, _("The HP that it brings the dead back with, or 0 if it does not.")] = 0
    prepared_by: Described[tuple[str, ...], _("Yes-or-no stats, one of which whoever prepares it must have.")] = ()
    rejection_message: Described[DisplayText, _("Why it cannot be used. With this text, every use is refused.")] = (
        field(default="", name="refused")
    )
    made_from: Described[tuple[str, ...], _("The items that it is mixed from when none is in stock.")] = ()
    uses: Described[str, _("The counter that it spends, instead of its own stock.")] = ""
    offered_after_short_rest: Described[bool, _("The screen offers it to the injured after a short rest.")] = field(
        default=False, name="on_nap"
    )
    gives_aid: Described[bool, _("Using it counts as successful first aid.")] = False
    is_reusable: Described[bool, _("It is not used up.")] = field(name="kept", default=False)


class CounterDefinition(RulesetSection, frozen=True):
    """An entry of `[counters]`."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    max: Described[Formula | None, _('Its maximum, without dice, such as `3` or `"level"`.')] = None
    starts_full: Described[bool, _("Everyone begins with its maximum.")] = False
    refill: Described[
        Literal[""] | RefillPeriod,
        _(
            "When it refills: each `turn`, as a `fight` begins and ends, after a `nap` or a night, or only after a "
            "`night`."
        ),
    ] = ""
    refills_to_peak: Described[bool, _("With no `max`, it refills to the most that it has held.")] = field(
        default=False, name="remembers_most"
    )
    levels: Described[
        Mapping[int, tuple[str, ...]], _('The conditions that it brings from each count on, as in `3 = ["slowed"]`.')
    ] = {}
    full: Described[
        tuple[str, ...], _('The commands that run when it reaches its maximum, such as `["kill self"]`.')
    ] = ()
    absorbs: Described[bool, _("Damage comes off it before HP.")] = False
    between_turns: Described[
        bool, _("The abilities that spend it are used after others’ turns, like legendary actions.")
    ] = False
    stacks: Described[bool, _("What is given adds to it. If false, the higher amount is kept.")] = True
    shown_with: Described[str, _("The condition with which a panel shows it even at 0.")] = ""
    secret: Described[bool, _("The players do not see it.")] = False


class RestConfig(RulesetSection, frozen=True):
    """The `[night]` section, which configures long rests."""

    length: Described[Duration, _("How long the rest lasts.")]
    heal: Described[Formula, _("The HP that the rest restores.")]
    at_least: Described[NonNegativeInt, _("The fewest HP that the rest restores.")]
    care_factor: Described[PositiveInt, _("What medical care multiplies these HP by.")] = 1
    needs_hp: Described[bool, _("Whoever begins it at 0 HP gains nothing.")] = False
    hours_apart: Described[
        NonNegativeInt, _("The fewest hours from the end of one to the start of the next, which waits if it must.")
    ] = 0


class AttackConfig(RulesetSection, frozen=True):
    """The `[attack]` section."""

    melee: Described[
        Check, _("The check to hit in melee, to which the attack’s bonus is added. It can read `target_defense`.")
    ]
    ranged: Described[Check, _("The check to hit at range, written like `melee`.")]
    melee_stat: Described[
        str, _("The stat that a melee attack counts as using, for a condition’s `die` and for an `if`.")
    ]
    ranged_stat: Described[str, _("The stat that a ranged attack counts as using.")]
    critical: Described[
        Literal["none", "double", "dice"],
        _(
            "Whether a critical hit doubles the damage (`double`) or its dice (`dice`). A critical that you add to a "
            "game with `none` doubles the damage, unless you set this key."
        ),
    ]
    critical_on: Described[
        NonNegativeInt,
        _("The natural roll from which a hit is critical, or 0 for none. Where attacks roll under, 5 means 1 to 5."),
    ]
    misses_on: Described[
        NonNegativeInt,
        _(
            "The natural roll up to which an attack always misses, or 0 for none. Where attacks roll under, 96 means "
            "96 and above."
        ),
    ]
    critical_margin: Described[NonNegativeInt, _("The margin from which a hit is critical, or 0 for none.")]
    at_least: Described[NonNegativeInt, _("The least damage that a hit deals.")]
    adds_margin: Described[bool, _("The margin of the attack roll adds to the damage.")]


class DegreePercentages(RulesetSection, frozen=True):
    """A percentage for each degree of success of a saving throw."""

    critical: Described[NonNegativeInt, _("The percentage on a critical success.")]
    success: Described[NonNegativeInt, _("The percentage on a success.")]
    failure: Described[NonNegativeInt, _("The percentage on a failure.")]
    fumble: Described[NonNegativeInt, _("The percentage on a fumble.")]


class CheckConfig(RulesetSection, frozen=True):
    """The `[check]` section."""

    roll: Described[Formula, _("The dice of a check.")]
    under: Described[bool, _("The roll must be at most the stat, instead of being added to it.")]
    unpenalized: Described[tuple[str, ...], _("The stats whose checks escape the E-CG’s penalty.")]
    save_damage: Described[DegreePercentages, _("The share of the damage that gets through a save.")]
    save_effect: Described[DegreePercentages, _("The share of an effect’s duration that gets through a save.")]
    critical: Described[
        Predicate | None, _('When a check is a critical success, by `natural` and `margin`, such as `"margin >= 10"`.')
    ] = None
    fumble: Described[Predicate | None, _('When a check is a fumble, such as `"natural <= 1"`.')] = None


class RulesetConfig(RulesetSection, frozen=True, kw_only=True):
    """The top-level keys of a ruleset file."""

    game: Described[DisplayText, _("The title of the game.")]
    summary: Described[DisplayText, _("What these rules cover, for the list of rulesets.")]
    theme: Described[str, _("The colour theme, unless the settings choose one.")]
    round_seconds: Described[Annotated[int, Meta(ge=1, le=SECONDS_PER_DAY)], _("The length of a round, in seconds.")]
    initiative: Described[Formula, _('The initiative roll, such as `"d20+dex"`.')]
    initiative_each_round: Described[bool, _("Initiative is rolled again each round.")]
    hp: Described[PositiveInt, _("The HP of a combatant that is given none.")]
    damage_types: Described[tuple[str, ...], _("The types of damage.")]
    tags: Described[tuple[str, ...], _("What an attack or damage can be besides its type, such as `magical`.")]
    enchantment_tag: Described[str, _("The tag of a weapon that has a bonus, such as `longsword +1`.")]
    creature_types: Described[tuple[str, ...], _("The types of creature, such as `undead`.")]
    spell_slots: Described[
        tuple[str, ...],
        _("The counters that are spell slots, without their level: `slot` stands for `slot1`, `slot2` and so on."),
    ]
    stats: Described[
        Mapping[str, bool | SignedInt | str],
        _(
            "The stats, each with its default: a number, true or false, or a formula. Add your own, and use them in "
            "any formula."
        ),
    ]
    sheet: Described[tuple[str, ...], _("The stats that forms and sheets offer, besides those that a rule reads.")]
    aliases: Described[
        Mapping[str, Mapping[str, str]],
        _(
            'What this game calls things, by category, as in `stat.defense = "AC|CA"`: English, French, then other '
            "spellings."
        ),
    ] = field(name="words")
    long_rest: Described[RestConfig, _("The long rest.")] = field(name="night")
    attack: Described[AttackConfig, _("Attack rolls and critical hits.")]
    check: Described[CheckConfig, _("Checks and saves.")]
    turn: Described[
        TurnConfig, _("The actions that a turn allows. A command can exceed them, and the journal then says so.")
    ]
    conditions: Described[Mapping[str, ConditionDefinition], _("The conditions, which `effect` gives.")]
    traits: Described[
        Mapping[str, TraitDefinition], _("The traits: conditions that are part of a sheet, which `traits=` gives.")
    ]
    abilities: Described[Mapping[str, AbilityDefinition], _("The spells and other abilities, which `knows=` gives.")]
    items: Described[Mapping[str, ItemDefinition], _("The items that `use` applies, such as potions.")]
    counters: Described[
        Mapping[str, CounterDefinition],
        _("The counters: numbers that a combatant holds, such as charges or spell slots."),
    ]
    classes: Described[
        Mapping[str, ClassDefinition],
        _("The classes, which `class=` gives. The formulas of what they give can read `class_level`."),
    ]
    subclasses: Described[Mapping[str, SubclassDefinition], _("The subclasses, which `subclass=` gives.")]
    species: Described[
        Mapping[str, Progression], _("The species, which `species=` gives. Their levels are those of the character.")
    ]
    equipment: Described[
        Mapping[str, EquipmentDefinition], _("The weapons, armor and other gear, which `equipment=` gives.")
    ]
    forms: Described[
        Mapping[str, FormDefinition],
        _("The forms that an ability’s `form=` names. The `form` command uses the one called `default`."),
    ]
    summons: Described[
        Mapping[str, CreatureChoice],
        _("The summons that an ability’s `summon=` names, each with the creatures that it allows."),
    ]
    readings: Described[tuple[str, ...], _("The keys that are marked as our reading of an unclear text.")]
    assumed: Described[
        tuple[str, ...], _("The keys that are marked as assumed, because the game’s text does not give them.")
    ]


class FileHeader(RulesetSection, frozen=True):
    """The top-level keys that are read before a file is merged with the ruleset that it extends."""

    extends: Described[str, _("The ruleset that this file changes: a built-in one, or another of yours.")]
    name: Described[str, _("The name of these rules, in place of the file’s.")] = ""


class BestiaryConfig(RulesetSection, frozen=True):
    """The top-level key that is decoded on first use."""

    monsters: Described[
        Mapping[str, MonsterHeader],
        _("The monsters of the bestiary. Each also takes the options of `add` as keys, as in `hp = 7`."),
    ]


class EntrySwitch(RulesetSection, frozen=True):
    """The key that the loader removes from each named entry."""

    enabled: Described[bool, _("If false, an inherited entry is removed.")] = True


class PluginSwitch(RulesetSection, frozen=True):
    """The key that the loader removes from the section of each optional plugin."""

    enabled: Described[bool, _("This mechanic is on.")] = False


class RulesetSource(Struct, frozen=True):
    """The inputs needed to rebuild a ruleset: the built-in ruleset that it `extends`, and the house rule `changes`."""

    name: str
    extends: str
    changes: TomlDocument = {}


def iter_formulas(value: object, key: str = "") -> Iterator[tuple[str, Formula | Check | Predicate]]:
    """Yield the dotted key and the value of each formula, check and predicate nested in `value`."""
    if isinstance(value, Formula | Check | Predicate):
        yield key.strip("."), value
    elif isinstance(value, DurationFormula):
        yield key.strip("."), value.formula
    elif isinstance(value, tuple):
        for item in value:
            yield from iter_formulas(item, key)
    elif isinstance(value, RulesetSection | Mapping):
        if isinstance(value, RulesetSection):
            value = dict(zip(value.__struct_encode_fields__, astuple(value), strict=True))
        for name, item in value.items():
            # Nearly all settings are scalars. Skipping them shortens the time to the first frame.
            if item and not isinstance(item, (str, int)):
                yield from iter_formulas(item, f"{key}.{name}")
