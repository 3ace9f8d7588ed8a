"""Target selection. The WHO argument is a comma-separated list of names, wildcards, number ranges and groups."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from tracker.core.errors import EmptySelectionError, NoOpError, UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import _
from tracker.core.i18n.normalization import normalize_for_search, normalize_keyword, truncate_text
from tracker.core.model import names
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.suggestions import build_unknown_name_error, truncate_list
from tracker.engine.command import Command
from tracker.engine.context import RulesContext
from tracker.engine.ruleset import Ruleset

NO_LIVING_TARGETS_EVENT = register_event_type("passed_over", "Nobody alive was named", Severity.QUIET, is_routine=True)

GROUP_ALIASES = get_alias_table("target_group")
# The names that a trigger uses for its owner, the source of the owner's condition, and the other party to an attack.
TARGET_ROLE_ALIASES = get_alias_table("target_role")

_SELECTOR_PATTERN = re.compile(r'(?:"[^"]*"|[^,"])+')
_SIDE_BY_GROUP = {"party": "party", "allies": "ally", "foes": "foe"}
_STATUS_GROUPS = ("up", "down", "dead")


class TargetSelector(Struct, frozen=True, omit_defaults=True):
    """One comma-separated part of a target expression, stored so that a replay can evaluate it again."""

    # "names" selects exactly `ids`. "squad" selects the members that are up in the squads of `ids`.
    kind: Literal["names", "group", "pattern", "squad", "dead_foes"]
    ids: tuple[int, ...] = ()
    # A group id, or a pattern such as `gob*` or `g2-5`.
    text: str = ""
    suffix: str = ""
    repeat_count: int = 1

    def select_combatants(self, ruleset: Ruleset, combatants: Sequence[Combatant]) -> list[Combatant]:
        """Return the `combatants` that match this selector, in their original order."""
        match self.kind:
            case "group":
                return [combatant for combatant in combatants if is_in_group(ruleset, combatant, self.text)]
            case "pattern":
                return _filter_by_pattern(self.text, combatants)
            case "dead_foes":
                return [combatant for combatant in combatants if combatant.is_dead_foe]
        ids = set(self.ids)
        named_combatants = [combatant for combatant in combatants if combatant.id in ids]
        if self.kind == "names":
            return named_combatants
        squads = {combatant.squad for combatant in named_combatants if combatant.squad}
        members = (combatant for combatant in combatants if combatant.id in ids or combatant.squad in squads)
        return list(filter(ruleset.is_up, members))


class Targets(Struct, frozen=True, omit_defaults=True):
    """The combatants that a target expression selects, in turn order."""

    ids: tuple[int, ...] = ()
    # An invalid target is an error if it is the only name, whereas a group skips its invalid members.
    is_single_name: bool = field(default=False, name="alone")
    # The text after each `name:`, by combatant id.
    suffixes: Mapping[int, str] = {}
    # The number of times that each combatant was named, by id, if more than once.
    repeat_counts: Mapping[int, int] = field(default_factory=dict, name="repeats")
    # In a trigger's command: the unresolved expression, which is resolved at each execution.
    unresolved_text: str = field(default="", name="text")
    # The selectors that produced `ids`. Empty if all of them are names.
    selectors: tuple[TargetSelector, ...] = ()

    @classmethod
    def from_combatants(cls, combatants: Iterable[Combatant]) -> Targets:
        counts = Counter(combatant.id for combatant in combatants)
        return cls(tuple(counts), is_single_name=len(counts) == 1, repeat_counts=_filter_counts_above_one(counts))

    @classmethod
    def from_selectors(
        cls, selectors: Sequence[TargetSelector], ruleset: Ruleset, combatants: Sequence[Combatant]
    ) -> Targets:
        """Return the `combatants` that match any of `selectors`. The result can be empty."""
        counts = Counter[int]()
        suffixes: dict[int, str] = {}
        for selector in selectors:
            ids = [combatant.id for combatant in selector.select_combatants(ruleset, combatants)]
            counts.update(dict.fromkeys(ids, selector.repeat_count))
            if selector.suffix:
                suffixes |= dict.fromkeys(ids, selector.suffix)
        return cls(
            tuple(combatant.id for combatant in combatants if combatant.id in counts),
            suffixes=suffixes,
            repeat_counts=_filter_counts_above_one(counts) if len(selectors) > 1 else {},
            selectors=tuple(selectors) if any(selector.kind != "names" for selector in selectors) else (),
        )

    @classmethod
    def from_squad(cls, members: Sequence[Combatant]) -> Targets:
        """Return `members` as targets, with a "squad" selector if they belong to a squad."""
        targets = cls.from_combatants(members)
        return replace(targets, selectors=(TargetSelector("squad", targets.ids),)) if members[0].squad else targets

    def with_selectors_reevaluated(self, ruleset: Ruleset, combatants: Sequence[Combatant]) -> Targets:
        """Return these targets with each group and pattern evaluated against `combatants`."""
        if not self.selectors:
            return self
        reevaluated = Targets.from_selectors(self.selectors, ruleset, combatants)
        is_unchanged = set(reevaluated.ids) == set(self.ids) and reevaluated.suffixes == self.suffixes
        return self if is_unchanged else reevaluated

    def list_selectors(self) -> tuple[TargetSelector, ...]:
        """Return `selectors` or, if that is empty, one "names" selector per id."""
        if self.selectors:
            return self.selectors
        return tuple(
            TargetSelector("names", (combatant_id,), repeat_count=self.get_repeat_count(combatant_id))
            for combatant_id in self.ids
        )

    def get_repeat_count(self, combatant_id: int) -> int:
        return self.repeat_counts.get(combatant_id, 1)

    def resolve_in_context(self, context: RulesContext, *, allows_suffixes: bool = False) -> Targets:
        """Return a copy with `unresolved_text` resolved in `context`, without the combatants that no longer exist."""
        if self.selectors and not self.ids:
            raise EmptySelectionError("The target group is empty: expected at least one combatant.")
        if self.unresolved_text:
            return self._resolve_text(context, allows_suffixes=allows_suffixes)
        # Only a history correction can remove a combatant after the command is parsed.
        ids = tuple(filter(context.find_combatant, self.ids))
        if self.ids and not ids:
            raise NoOpError("The target is no longer in the encounter.")
        return self if ids == self.ids else replace(self, ids=ids)

    def _resolve_text(self, context: RulesContext, *, allows_suffixes: bool) -> Targets:
        if self.unresolved_text == "self":
            owner = context.trigger_owner
            if owner and owner.id not in context.pending_removal_ids:
                return Targets((owner.id,), is_single_name=True)
        ids_by_role: dict[str, int | None] = {}
        if scope := context.trigger_scope:
            ids_by_role = {"self": scope.owner_id, "source": scope.source_id}
            if scope.target_id:
                ids_by_role["target"] = scope.target_id
        candidates = [combatant for combatant in context.combatants if combatant.id not in context.pending_removal_ids]
        return resolve_target_expression(
            self.unresolved_text, context.ruleset, candidates, ids_by_role, allows_suffixes=allows_suffixes
        )

    def resolve_combatants(self, context: RulesContext) -> list[Combatant]:
        return [context.get_combatant(combatant_id) for combatant_id in self.resolve_in_context(context).ids]

    def require_single_combatant(self, context: RulesContext) -> Combatant:
        """Return the only target, or raise `UserError` unless there is exactly one."""
        combatants = self.resolve_combatants(context)
        if len(combatants) != 1:
            raise UserError(
                "“{value}” selects {count} combatants: expected one.",
                value=truncate_text(self.unresolved_text or ", ".join(combatant.name for combatant in combatants)),
                count=len(combatants),
            )
        return combatants[0]

    def resolve_living_combatants(self, context: RulesContext) -> list[Combatant]:
        """Return the targets that are neither dead nor markers.

        If there are none, raise `NoOpError` for a single name or a trigger, else emit `NO_LIVING_TARGETS_EVENT`.
        """
        targets = self.resolve_in_context(context)
        living_combatants = [
            combatant
            for combatant in map(context.get_combatant, targets.ids)
            if not combatant.dead and not combatant.marker
        ]
        if living_combatants:
            return living_combatants
        if targets.is_single_name or context.trigger_scope:
            combatant = context.get_combatant(targets.ids[0])
            if combatant.marker:
                raise NoOpError("{combatant} is a marker, which only takes turns.", combatant=combatant.name)
            raise NoOpError("{combatant} is dead: “revive” comes first.", combatant=combatant.name)
        context.emit_event(NO_LIVING_TARGETS_EVENT)
        return []


def find_command_targets(command: Command | None) -> Targets | None:
    """Return the `targets` argument of `command`, or None if it has none."""
    return getattr(command, "targets", None)


def with_mapped_targets[S: Struct](command: S, convert: Callable[[Targets], Targets]) -> S:
    """Return `command` with `convert` applied to each `Targets` among its arguments, at any depth."""
    changes: dict[str, Struct] = {}
    for name, value in asdict(command).items():
        if isinstance(value, Struct):
            converted = convert(value) if isinstance(value, Targets) else with_mapped_targets(value, convert)
            if converted is not value:
                changes[name] = converted
    return replace(command, **changes) if changes else command


def iter_living_combatants(context: RulesContext, combatants: Iterable[Combatant]) -> Iterator[Combatant]:
    """Yield the current state of each of `combatants` that is alive.

    Each is looked up just before it is yielded, because processing one combatant can change or kill the next.
    """
    for snapshot in combatants:
        combatant = context.get_combatant(snapshot.id)
        if not combatant.dead:
            yield combatant


def split_selectors(text: str) -> list[str]:
    """Split `text` at unquoted commas, or raise `UserError` if every part is blank."""
    parts = [part.strip() for part in _SELECTOR_PATTERN.findall(text) if part.strip()]
    if not parts:
        raise UserError("“{value}” contains no name: expected a combatant or a group.", value=truncate_text(text))
    return parts


def resolve_target_expression(
    text: str,
    ruleset: Ruleset,
    combatants: Sequence[Combatant],
    ids_by_role: Mapping[str, int | None] | None = None,
    *,
    allows_suffixes: bool = False,
) -> Targets:
    """Return the `combatants` that the expression `text` selects.

    Triggers pass `ids_by_role`. A selector that matches no combatant is then skipped instead of raising `NoOpError`.
    """
    selectors: list[TargetSelector] = []
    for selector_text, repeat_count in Counter(split_selectors(text)).items():
        suffix = ""
        if allows_suffixes and ":" in selector_text and not names.find_combatant_by_name(selector_text, combatants):
            selector_text, suffix = selector_text.rsplit(":", maxsplit=1)
        try:
            selector = _resolve_selector(selector_text, ruleset, combatants, ids_by_role or {})
        except NoOpError:
            if ids_by_role is None:
                raise
            continue
        selectors.append(replace(selector, suffix=suffix, repeat_count=repeat_count))
    if not selectors:
        raise NoOpError("Nobody is called “{word}”.", word=truncate_text(text))
    first_selector = selectors[0]
    if len(selectors) == 1 and first_selector.kind == "names":
        suffixes = dict.fromkeys(first_selector.ids, first_selector.suffix) if first_selector.suffix else {}
        return Targets(first_selector.ids, is_single_name=True, suffixes=suffixes)
    return Targets.from_selectors(selectors, ruleset, combatants)


def _filter_counts_above_one(counts_by_id: Mapping[int, int]) -> dict[int, int]:
    return {combatant_id: count for combatant_id, count in counts_by_id.items() if count > 1}


def starts_with_known_target(text: str, combatants: Sequence[Combatant]) -> bool:
    """Return whether the first selector of `text` is a group or matches any of `combatants`, even ambiguously."""
    selector_text = next(iter(_SELECTOR_PATTERN.findall(text)), "")
    if selector_text.startswith("@") or _find_unprefixed_group_id(selector_text):
        return True
    return bool(
        names.filter_by_partial_name(selector_text.removesuffix("*"), combatants)
        or names.filter_by_number_range(selector_text, combatants)
    )


def find_group_id(word: str) -> str | None:
    """Return the id of the group of which `word`, given without its `@`, is an alias or a unique prefix."""
    if group := GROUP_ALIASES.find_id(word):
        return group
    prefix = normalize_keyword(word)
    matches = [
        group
        for group in GROUP_ALIASES.ids
        if any(normalize_keyword(keyword).startswith(prefix) for keyword in GROUP_ALIASES.list_keywords([group]))
    ]
    return matches[0] if len(matches) == 1 else None


def _find_unprefixed_group_id(word: str) -> str | None:
    """Return the id of the group that `word` names without an `@`. Status groups require the `@`."""
    group = GROUP_ALIASES.find_id(word)
    return None if group in _STATUS_GROUPS else group


def is_in_group(ruleset: Ruleset, combatant: Combatant, group: str) -> bool:
    """Return whether `combatant` belongs to `group`. A marker belongs to no group."""
    if combatant.marker:
        return False
    if group in _STATUS_GROUPS:
        return ruleset.get_combatant_status(combatant) == group
    return group == "all" or combatant.side == _SIDE_BY_GROUP[group]


def _resolve_selector(
    text: str, ruleset: Ruleset, combatants: Sequence[Combatant], ids_by_role: Mapping[str, int | None]
) -> TargetSelector:
    """Return the selector that `text` denotes, trying each interpretation in order of precedence."""
    role = TARGET_ROLE_ALIASES.find_id(text)
    if role and role in ids_by_role:
        matches = [combatant for combatant in combatants if combatant.id == ids_by_role[role]]
        return _require_unique_name_selector(text, matches, combatants)
    if text.startswith("@") and (group := GROUP_ALIASES.find_id(text[1:])):
        return _require_nonempty_group_selector(group, ruleset, combatants)
    if combatant := names.find_combatant_by_name(text, combatants):
        return TargetSelector("names", (combatant.id,))
    if text.startswith("@") and (group := find_group_id(text[1:])):
        return _require_nonempty_group_selector(group, ruleset, combatants)
    if group := _find_unprefixed_group_id(text):
        if matches := names.filter_by_name_prefix(text, combatants):
            raise UserError(
                "“{word}” could be the group or {name}: write @{word}, or more of the name.",
                word=text,
                name=matches[0].name,
            )
        return _require_nonempty_group_selector(group, ruleset, combatants)
    matches = names.filter_by_partial_name(text, combatants)
    if not matches and _filter_by_pattern(text, combatants):
        return TargetSelector("pattern", text=text)
    return _require_unique_name_selector(text, matches, combatants)


def _filter_by_pattern(pattern: str, combatants: Sequence[Combatant]) -> list[Combatant]:
    """Return the `combatants` that match `pattern`, a wildcard such as `gob*` or a number range such as `g2-5`."""
    if pattern.endswith("*"):
        prefix = normalize_for_search(pattern[:-1])
        matches = [combatant for combatant in combatants if normalize_for_search(combatant.name).startswith(prefix)]
        return matches or names.filter_by_partial_name(pattern[:-1], combatants)
    matches = names.filter_by_number_range(pattern, combatants)
    stems = (names.strip_number_suffix(combatant.name) for combatant in matches)
    distinct_stems = list({normalize_for_search(stem): stem for stem in stems}.values())
    if len(distinct_stems) > 1:
        raise UserError(
            "“{word}” could be {names:or}: type more of it.",
            word=truncate_text(pattern),
            names=truncate_list(distinct_stems),
        )
    return matches


def _require_nonempty_group_selector(group: str, ruleset: Ruleset, combatants: Sequence[Combatant]) -> TargetSelector:
    """Return the selector for `group`, or raise `NoOpError` if none of `combatants` belongs to it."""
    if not any(is_in_group(ruleset, combatant, group) for combatant in combatants):
        raise NoOpError("There is nobody in @{group}.", group=GROUP_ALIASES.get_keyword(group))
    return TargetSelector("group", text=group)


def _require_unique_name_selector(
    text: str, matches: list[Combatant], combatants: Sequence[Combatant]
) -> TargetSelector:
    """Return the selector for the only item of `matches`, or raise an error that `text` is ambiguous or unknown."""
    if len(matches) == 1:
        return TargetSelector("names", (matches[0].id,))
    if matches:
        raise UserError(
            "“{word}” could be {names:or}: type more of it, or {word}* for them all.",
            word=truncate_text(text),
            names=truncate_list([combatant.name for combatant in matches]),
        )
    valid_names = [combatant.name for combatant in combatants]
    valid_names += [f"@{keyword}" for keyword in GROUP_ALIASES.list_keywords(GROUP_ALIASES.ids)]
    error = build_unknown_name_error(
        _("Nobody is called “{word}”."), text.strip('"'), valid_names, _("“add” brings someone in.")
    )
    raise NoOpError("{reason}", reason=error.message)
