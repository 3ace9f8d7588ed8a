"""The schema of the `[triggers]` and `[tables]` sections of a ruleset file."""

from collections.abc import Mapping
from functools import cache

from msgspec import field

from tracker.commands.parsing.targets import GROUP_ALIASES
from tracker.core.dice.formula import Check, Formula
from tracker.core.dice.predicates import Predicate
from tracker.core.duration import Duration, parse_time_of_day
from tracker.core.errors import UserError, prefix_errors
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import format_truncated_toml_value, truncate_text
from tracker.core.text.suggestions import build_unknown_name_error, build_value_error
from tracker.engine.hooks import (
    AttackFinishedHook,
    BeforeAttackRollHook,
    ConditionEndedHook,
    ConditionExpiredHook,
    ConditionStartedHook,
    CriticalRolledHook,
    DamagedHook,
    FightEndedHook,
    FightStartedHook,
    FumbleRolledHook,
    HitDealtHook,
    HitTakenHook,
    Hook,
    HpRegainedHook,
    LongRestHook,
    ReducedToZeroHpHook,
    ShortRestHook,
    TargetKilledHook,
)
from tracker.engine.key_descriptions import Described
from tracker.engine.range_table import RangeRow, validate_range_coverage
from tracker.engine.schema import DisplayText, RulesetSection, SignedInt

TURN_TRIGGER_POINTS = ("turn_start", "turn_end")
HOOK_BY_TRIGGER_POINT: dict[str, type[Hook]] = {
    "damaged": DamagedHook,
    "zero": ReducedToZeroHpHook,
    "healed": HpRegainedHook,
    "begins": ConditionStartedHook,
    "ends": ConditionEndedHook,
    "expires": ConditionExpiredHook,
    "nap": ShortRestHook,
    "night": LongRestHook,
    "fight_start": FightStartedHook,
    "fight_end": FightEndedHook,
    "attacks": BeforeAttackRollHook,
    "has_attacked": AttackFinishedHook,
    "hits": HitDealtHook,
    "is_hit": HitTakenHook,
    "kills": TargetKilledHook,
    "critical": CriticalRolledHook,
    "fumble": FumbleRolledHook,
}
TRIGGER_POINTS = (*TURN_TRIGGER_POINTS, *HOOK_BY_TRIGGER_POINT)
# The events of the trigger's own `while` condition.
CONDITION_TRIGGER_POINTS = ("begins", "ends", "expires")

# Not a `type` statement, because decoding errors are built by inspecting the field types.
CommandLines = tuple[str, ...]


class Trigger(RulesetSection, frozen=True):
    """Commands and an optional check that run on an event (`on`), periodically (`every`) or daily (`at`)."""

    label: Described[DisplayText, _("The name that is displayed.")] = ""
    on: Described[
        str,
        _(
            "The event that fires it: {events:or}. `begins`, `ends` and `expires` are those of the `while` condition.",
            events=[f"`{name}`" for name in TRIGGER_POINTS],
        ),
    ] = ""
    every: Described[
        Duration | None,
        _('The interval at which it fires, counted from when the `while` condition began, such as `"1h"`.'),
    ] = None
    at: Described[str, _('The time of day at which it fires, such as `"06:00"`.')] = ""
    condition: Described[str, _("It applies only to whoever has this condition.")] = field(name="while", default="")
    unless: Described[str, _("It does not apply to whoever has this condition.")] = ""
    target_groups: Described[str, _('It applies only to these groups, such as `"@party"`.')] = field(
        default="", name="who"
    )
    trait: Described[str, _("It applies only to whoever has this trait.")] = ""
    predicate: Described[
        Predicate | None,
        _('Comparisons that must hold, joined by `and`, `or` and `not`, such as `"hp >= 1 and not critical"`.'),
    ] = field(name="if", default=None)
    damage_types: Described[tuple[str, ...], _('With `on = "damaged"`, the damage types that fire it.')] = ()
    do: Described[
        CommandLines, _('The commands that it runs, with `self` for the bearer, such as `["damage self 1d4"]`.')
    ] = ()
    check: Described[Check | None, _('The check that the bearer makes, such as `"d20+con >= 13"`.')] = None
    save: Described[bool, _("The check counts as a save, even if it reads no save stat.")] = False
    on_pass: Described[CommandLines, _("The commands that run if the check succeeds.")] = field(name="pass", default=())
    on_fail: Described[CommandLines, _("The commands that run if the check fails.")] = field(name="fail", default=())
    natural: Described[
        Mapping[str, CommandLines],
        _('The commands that replace `pass` and `fail` on a natural roll, as in `20 = ["heal self 1"]`.'),
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        key_count = len([value for value in (self.on, self.every, self.at) if value])
        if key_count != 1:
            raise UserError("{count} of the keys on, every and at are set: expected exactly one.", count=key_count)
        if self.on and self.on not in TRIGGER_POINTS:
            hint = _("There are: {known}.", known=TRIGGER_POINTS)
            error = build_unknown_name_error(_("“{word}” is not an event."), self.on, TRIGGER_POINTS, hint)
            raise error.with_location("on")
        if self.on in CONDITION_TRIGGER_POINTS and not self.condition:
            raise UserError('"{value}" requires a condition in the key while.', value=self.on).with_location("on")
        if self.damage_types and self.on != "damaged":
            error = UserError('{value} requires on = "damaged".', value=format_truncated_toml_value(self.damage_types))
            raise error.with_location("damage_types")
        if self.trait and (self.condition or self.on in CONDITION_TRIGGER_POINTS):
            raise UserError(
                "{value} conflicts with while = {condition}: give only one.",
                value=format_truncated_toml_value(self.trait),
                condition=format_truncated_toml_value(self.condition),
            ).with_location("trait")
        if bool(self.check) != bool(self.on_pass or self.on_fail or self.natural):
            raise UserError("check requires pass, fail or natural, and each of these requires check.")
        if not self.do and not self.check:
            raise UserError("missing key: expected do or check.")
        with prefix_errors("at"):
            if self.at:
                parse_time_of_day(self.at)
        with prefix_errors("who"):
            parse_target_groups(self.target_groups)
        for face in self.natural:
            self._validate_natural_face(face)

    def _validate_natural_face(self, face: str) -> None:
        """Raise `UserError` unless `face` is a possible total of the first dice pool of `check`."""
        location = f"natural.{truncate_text(face)}"
        pool = next(iter(self.check.roll.pools), None) if self.check else None
        if not pool:
            raise UserError("natural requires dice in check.").with_location(location)
        minimum = pool.keep_count
        maximum = pool.keep_count * pool.sides
        is_canonical_integer = face.isdecimal() and face == str(int(face))
        if not is_canonical_integer or not minimum <= int(face) <= maximum:
            expected = _("an integer from {minimum} to {maximum}", minimum=minimum, maximum=maximum)
            raise build_value_error(face, expected).with_location(location)

    @property
    def required_condition(self) -> str:
        """The condition or trait that the owner must have, named as in `Ruleset.get_active_conditions`."""
        return f"trait:{self.trait}" if self.trait else self.condition

    @property
    def is_timed(self) -> bool:
        """Whether a timer fires the trigger, instead of a hook."""
        return not self.on or self.on in TURN_TRIGGER_POINTS

    def get_command_lines_by_key(self) -> dict[str, CommandLines]:
        """Return each list of command lines by its key in the file."""
        natural_lines = {f"natural.{face}": lines for face, lines in self.natural.items()}
        return {"do": self.do, "pass": self.on_pass, "fail": self.on_fail, **natural_lines}


@cache
def parse_target_groups(text: str) -> tuple[str, ...]:
    """Return the ids of the comma-separated groups in `text`, each of which can start with `@`."""
    groups = []
    for part in text.split(","):
        word = part.strip().removeprefix("@")
        if not word:
            continue
        group = GROUP_ALIASES.find_id(word)
        if not group:
            valid_groups = [f"@{group_id}" for group_id in GROUP_ALIASES.ids]
            hint = _("There are: {known}.", known=valid_groups)
            raise build_unknown_name_error(_("“{word}” is not a group."), word, valid_groups, hint)
        groups.append(group)
    return tuple(groups)


class RandomTableRow(RulesetSection, frozen=True, kw_only=True):
    """The text and the commands for a range of totals in a `RandomTable`."""

    first: Described[SignedInt, _("The first number of the row.")] = field(name="from")
    last: Described[SignedInt | None, _("The last number of the row, which the final row can omit.")] = field(
        name="to", default=None
    )
    text: Described[DisplayText, _("The text that the journal shows.")] = ""
    do: Described[CommandLines, _("The commands that run, with `self` for whoever the table is rolled for.")] = ()


class RandomTable(RulesetSection, frozen=True):
    """A table whose `rows` cover every total of `roll`."""

    roll: Described[Formula, _('The dice that select a row, such as `"d8"`.')]
    rows: Described[tuple[RandomTableRow, ...], _("The rows, which cover every total once, in order.")]
    label: Described[DisplayText, _("The name that is displayed.")] = ""

    def __post_init__(self) -> None:
        # With variables or exploding dice, the total is unbounded, and a total outside the rows uses the nearest row.
        if self.rows and (self.roll.variables or self.roll.explodes):
            min_total = self.rows[0].first
            max_total = self.rows[-1].first
        else:
            min_total, max_total = self.roll.compute_bounds()
        validate_range_coverage("rows", self.row_ranges, min_total, max_total)

    @property
    def row_ranges(self) -> list[RangeRow[int]]:
        """The range of totals of each row, with the row's index as its value."""
        return [RangeRow(first=row.first, last=row.last, value=index) for index, row in enumerate(self.rows)]
