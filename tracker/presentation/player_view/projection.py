"""The projection of the game state onto what players may see.

Visibility is decided only here. The players' screen, web page, recap and posts render the result.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from tracker.commands.removal import REMOVED_SILENTLY_EVENT
from tracker.core.dice.rolls import Roll
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant, CombatantStatus, Side
from tracker.core.model.events import Audience, Event, Severity, get_event_type, is_announced
from tracker.core.model.frozen_mapping import freeze_mapping
from tracker.core.model.names import strip_number_suffix
from tracker.engine.combat import ability_execution, step_execution, turns
from tracker.engine.combat.roster import REMOVED_EVENT
from tracker.engine.context import RulesContext
from tracker.engine.plugin import StatusLine
from tracker.engine.roles import TriggerAnalysisRole, count_mutilations, get_nonlethal_damage, is_wounded
from tracker.engine.ruleset import Ruleset
from tracker.game import history
from tracker.game.scenes import SCENE_STARTED_EVENT, iter_current_scene_events
from tracker.game.state import GameState
from tracker.presentation import journal, sheet
from tracker.presentation.player_view import visible_order
from tracker.presentation.player_view.public_names import PublicNameResolver
from tracker.presentation.sheet import STATUS_LABELS
from tracker.presentation.translator import Translator

_MAX_JOURNAL_LINES = 40
_MAX_HISTORY_ENTRIES = 200
_MAX_UPCOMING_NAMES = 3
_MAX_NON_PARTY_ANNOUNCEMENTS = 3
_ATTACK_EVENT_CODES = step_execution.ATTACK_ROLL_EVENT_CODES | {step_execution.AREA_ATTACK_EVENT.code}
_HIT_EVENT_CODES = {step_execution.ATTACK_HIT_EVENT.code, step_execution.ATTACK_CRITICAL_EVENT.code}
_REMOVAL_EVENT_CODES = {REMOVED_EVENT.code, REMOVED_SILENTLY_EVENT.code}
_SQUAD_VOLLEY_MESSAGE = _("{attackers} attack: hits {hits}, fallen {fallen}")
_MIXED_VOLLEY_MESSAGE = _("{combatant} and others attack: hits {hits}, fallen {fallen}")


class PublicText(Struct, frozen=True):
    """A translated text that players may see."""

    text: str
    severity: Severity = field(default=Severity.PLAIN, name="tone")
    # The dice, for the party's own rolls.
    roll_details: str = field(default="", name="detail")


class PublicCombatant(Struct, frozen=True):
    """A combatant as players see it. Only party members have HP values, status lines and a turn hint."""

    name: str
    side: Side
    status: CombatantStatus
    health: PublicText
    is_acting: bool = field(name="acting")
    squad: str
    conditions: tuple[PublicText, ...]
    hp: int | None = None
    max_hp: int | None = None
    status_lines: tuple[PublicText, ...] = field(default=(), name="facts")
    turn_hint: str = field(default="", name="cue")


class TurnOrderRow(Struct, frozen=True):
    """A combatant or a squad in the public turn order."""

    name: str
    side: Side
    is_acting: bool = field(name="acting")
    health: tuple[PublicText, ...]
    conditions: tuple[PublicText, ...]


class PlayerView(Struct, frozen=True):
    """All the translated data that the players' screen and web page display."""

    title: str
    round: int
    # For example "Round 3".
    round_heading: str = field(name="heading")
    # For example "Day 1 14:30:00".
    time: str
    # The name of the acting combatant or of its squad.
    acting_name: str = field(name="turn")
    combatants: tuple[PublicCombatant, ...]
    turn_order: tuple[TurnOrderRow, ...] = field(name="order")
    upcoming_names: tuple[str, ...] = field(name="following")
    dead_foe_count: int = field(name="dead")
    announcements: tuple[PublicText, ...]
    # Oldest first.
    journal: tuple[PublicText, ...]


class PublicEvent(Struct, frozen=True):
    """An event with the description and the rolls that players may see."""

    event: Event
    message: Message
    rolls: tuple[Roll, ...]


def describe_public_health(ruleset: Ruleset, combatant: Combatant) -> tuple[Message, Severity]:
    """Return the approximate health of `combatant`, which is all that players see for a non-party combatant."""
    if not ruleset.is_up(combatant):
        severity = Severity.QUIET if combatant.dead else Severity.DANGER
        return STATUS_LABELS[ruleset.get_combatant_status(combatant)], severity
    effective_hp = combatant.hp - get_nonlethal_damage(ruleset, combatant)
    if effective_hp * 4 <= combatant.max_hp:
        return _("barely standing"), Severity.DANGER
    if effective_hp * 2 <= combatant.max_hp or is_wounded(ruleset, combatant):
        return _("badly hurt"), Severity.WARNING
    if effective_hp < combatant.max_hp or count_mutilations(ruleset, combatant):
        return _("lightly hurt"), Severity.CAUTION
    return _("unhurt"), Severity.GOOD


def iter_public_events(state: GameState, events: Iterable[Event]) -> Iterator[PublicEvent]:
    """Yield the public form of the `events` that players may see. Input and output are newest first."""
    volley: list[PublicEvent] = []
    for public_event in _iter_redacted_events(state, events):
        if volley and public_event.event.is_detail:
            volley.append(public_event)
            continue
        yield from _iter_public_volley_events(volley)
        if public_event.event.code in ability_execution.VOLLEY_EVENT_CODES:
            volley = [public_event]
        else:
            volley = []
            yield public_event
    yield from _iter_public_volley_events(volley)


def build_public_name_resolver(state: GameState) -> PublicNameResolver:
    """Return a resolver for `state`. It includes recently removed combatants, to keep the others' numbers stable."""
    encounter = state.encounter
    name_resolver = PublicNameResolver((*encounter.removed_combatants, *encounter.combatants), encounter.unseen_names)
    for event in _list_removal_events(state.undo_stack):
        name_resolver.register_combatant(
            event.combatant_id, event.combatant_name, is_hidden=event.hidden, last_public_name=event.last_public_name
        )
    return name_resolver


@lru_cache(maxsize=1)
def _list_removal_events(undo_stack: history.HistoryNode | None) -> list[Event]:
    """Return the current scene's removals of non-party combatants.

    A resolver is mutable, so each part of a view builds its own and only this list is cached.
    """
    events = iter_current_scene_events(undo_stack, _MAX_HISTORY_ENTRIES)
    return [event for event in events if not event.is_party_member and event.code in _REMOVAL_EVENT_CODES]


def _iter_redacted_events(state: GameState, events: Iterable[Event]) -> Iterator[PublicEvent]:
    """Yield the `events` whose combatants and values are all public. The caller completes volley texts."""
    name_resolver = build_public_name_resolver(state)
    party_ids = {member.id for member in state.encounter.party}
    secret_conditions = state.ruleset.secret_conditions
    for event in events:
        event_type = get_event_type(event)
        name = name_resolver.register_and_resolve_name(
            event.combatant_id,
            event.combatant_name,
            is_hidden=event.hidden and not event.is_party_member,
            last_public_name=event.last_public_name,
        )
        other_name = name_resolver.register_and_resolve_name(
            event.other_id, event.other_name, is_hidden=event.other_hidden and event.other_id not in party_ids
        )
        if event.code == SCENE_STARTED_EVENT.code:
            name_resolver.clear_foe_numbering()
        if event.code in ability_execution.VOLLEY_EVENT_CODES:
            squad = ""
            if event.code == ability_execution.VOLLEY_EVENT.code:
                squad = name_resolver.get_squad_name(str(event.values["attackers"]))
            yield PublicEvent(replace(event, hidden=False), _SQUAD_VOLLEY_MESSAGE.with_values(attackers=squad), ())
            continue

        is_secret = event.secret or event.values.get("condition") in secret_conditions
        is_announced_to_everyone = event_type.is_announced and event_type.audience is Audience.EVERYONE
        if name is None or other_name is None or (is_secret and not is_announced_to_everyone):
            continue
        renamed_event = replace(event, combatant_name=name, other_name=other_name)
        if event_type.audience is Audience.EVERYONE or (
            event_type.audience is Audience.PARTY and event.is_party_member
        ):
            is_within_party = event.is_party_member and (event.other_id is None or event.other_id in party_ids)
            show_rolls = is_within_party and not event.secret
            rolls = tuple(_without_difficulty(roll) for roll in event.rolls if show_rolls and roll.is_party_roll)
            yield PublicEvent(renamed_event, journal.describe_event_headline(renamed_event), rolls)
        elif event_type.public_message:
            message = event_type.public_message.with_values(**{**event.values, "combatant": name})
            yield PublicEvent(renamed_event, message, ())


def _without_difficulty(roll: Roll) -> Roll:
    """Return `roll` without its target number, unless it is a roll-under target, which is the player's own stat."""
    return roll if roll.comparison.startswith("<") else replace(roll, passed=None, target=0)


def _iter_public_volley_events(volley: Sequence[PublicEvent]) -> Iterator[PublicEvent]:
    """Yield `volley`, a summary followed by its public details, with the summary recomputed from those details.

    With fewer than two visible attackers, yield only the details, as ordinary events.
    """
    if not volley:
        return
    summary, *details = volley
    events = [detail.event for detail in details]
    attacker_names = {
        event.combatant_id: event.combatant_name for event in reversed(events) if event.code in _ATTACK_EVENT_CODES
    }
    if len(attacker_names) < 2:
        for detail in details:
            yield replace(detail, event=replace(detail.event, is_detail=False))
        return

    message = summary.message
    if not message.values["attackers"]:
        message = _MIXED_VOLLEY_MESSAGE.with_values(combatant=next(iter(attacker_names.values())))
    hit_count = sum(1 for event in events if event.code in _HIT_EVENT_CODES)
    incapacitated_ids = {event.combatant_id for event in events if get_event_type(event).is_incapacitation}
    yield replace(summary, message=message.with_values(hits=hit_count, fallen=len(incapacitated_ids)))
    yield from details


def _build_public_combatant(
    context: RulesContext,
    combatant: Combatant,
    name_resolver: PublicNameResolver,
    translate: Translator,
    upcoming_units: Sequence[list[Combatant]],
    *,
    is_acting: bool,
) -> PublicCombatant:
    ruleset = context.ruleset
    health_label, health_severity = describe_public_health(ruleset, combatant)
    # Status lines are computed without the secrets, so that no derived value reveals one.
    redacted_combatant = _strip_secrets(ruleset, combatant)
    condition_lines = sheet.iter_condition_status_lines(context, redacted_combatant, with_countdowns=False)
    public_combatant = PublicCombatant(
        name=name_resolver.register_and_resolve_name(combatant.id, combatant.name) or "",
        side=combatant.side,
        status=ruleset.get_combatant_status(combatant),
        health=PublicText(translate(health_label), health_severity),
        is_acting=is_acting,
        squad=name_resolver.get_squad_name_unless_single(combatant.squad),
        conditions=_translate_public_lines(condition_lines, translate),
    )
    if combatant.side != "party":
        return public_combatant
    return replace(
        public_combatant,
        hp=combatant.hp,
        max_hp=combatant.max_hp,
        status_lines=_translate_public_lines(sheet.list_plugin_status_lines(ruleset, redacted_combatant), translate),
        turn_hint=translate(visible_order.describe_turn_hint(context, redacted_combatant, upcoming_units)),
    )


def _translate_public_lines(lines: Iterable[StatusLine], translate: Translator) -> tuple[PublicText, ...]:
    return tuple(PublicText(translate(line.text), line.severity) for line in lines if not line.secret)


def _strip_secrets(ruleset: Ruleset, combatant: Combatant) -> Combatant:
    """Return `combatant` without secret effects, and without effect values that are difficulties or non-party data."""
    if any(effect.secret and effect.granted_counters for effect in combatant.effects.values()):
        values = {name: value - combatant.count_secret_points(name) for name, value in combatant.counters.items()}
        combatant = replace(combatant, counters=freeze_mapping(values))
    combatant = combatant.without_secret_effects()

    def is_value_private(name: str) -> bool:
        if combatant.side != "party":
            return True
        return ruleset.require_plugin(TriggerAnalysisRole).is_condition_value_used_as_dc(ruleset, name)

    redacted_effects = {
        name: replace(effect, value=None)
        for name, effect in combatant.effects.items()
        if effect.value is not None and is_value_private(effect.condition or name)
    }
    if not redacted_effects:
        return combatant
    return replace(combatant, effects=freeze_mapping({**combatant.effects, **redacted_effects}))


def _build_turn_order_row(unit: Sequence[PublicCombatant]) -> TurnOrderRow:
    leader = unit[0]
    name = leader.name
    if len(unit) > 1:
        name = f"{leader.squad or strip_number_suffix(leader.name)} ×{len(unit)}"
    if leader.side == "party":
        hp_text = PublicText(f"{leader.hp}/{leader.max_hp}", leader.health.severity)
        return TurnOrderRow(name, leader.side, leader.is_acting, health=(hp_text,), conditions=())

    health_texts = [member.health for member in unit]
    condition_texts = [condition for member in unit for condition in member.conditions]
    return TurnOrderRow(
        name,
        leader.side,
        is_acting=any(member.is_acting for member in unit),
        health=_merge_duplicate_texts(health_texts, len(unit), always_show_count=True),
        conditions=_merge_duplicate_texts(condition_texts, len(unit), always_show_count=False),
    )


def _merge_duplicate_texts(
    texts: Iterable[PublicText], member_count: int, *, always_show_count: bool
) -> tuple[PublicText, ...]:
    """Merge equal nonempty `texts`. In a squad, append the count, by default only if it is below `member_count`."""
    merged_texts = []
    for public_text, count in Counter(texts).items():
        if not public_text.text:
            continue
        show_count = member_count > 1 and (always_show_count or count < member_count)
        merged_texts.append(replace(public_text, text=f"{public_text.text} ×{count}") if show_count else public_text)
    return tuple(merged_texts)


def _list_latest_announcements(state: GameState) -> list[PublicEvent]:
    """Return each combatant's latest announcement, with the party's at the end.

    The announcements come from the commands that ended within the last round, regardless of their duration.
    """
    round_seconds = state.ruleset.round_seconds
    events: list[Event] = []
    turn_count = 0
    for node in islice(history.iter_history_nodes(state.undo_stack), _MAX_HISTORY_ENTRIES):
        age_seconds = state.encounter.clock - node.events[-1].clock if node.events else 0
        if age_seconds > round_seconds or (age_seconds == round_seconds and turn_count > 1):
            break
        events += filter(is_announced, reversed(node.events))
        codes = {event.code for event in node.events}
        if SCENE_STARTED_EVENT.code in codes:
            break
        if turns.TURN_STARTED_EVENT.code in codes:
            turn_count += 1

    announcements = list(iter_public_events(state, events))
    latest_by_id = {announcement.event.combatant_id: announcement for announcement in reversed(announcements)}
    party_announcements = [announcement for announcement in latest_by_id.values() if announcement.event.is_party_member]
    other_announcements = [
        announcement for announcement in latest_by_id.values() if not announcement.event.is_party_member
    ]
    return other_announcements[-_MAX_NON_PARTY_ANNOUNCEMENTS:] + party_announcements


def _list_recent_notable_events(state: GameState) -> list[PublicEvent]:
    """Return the most recent notable public events, oldest first."""
    events = history.iter_journal_events(state.undo_stack, max_entries=_MAX_HISTORY_ENTRIES)
    public_events = iter_public_events(state, events)
    notable_events = (public_event for public_event in public_events if is_notable_event(public_event.event))
    return list(islice(notable_events, _MAX_JOURNAL_LINES))[::-1]


def _translate_event(public_event: PublicEvent, translate: Translator) -> PublicText:
    rolls = _("{rolls:parts}", rolls=[journal.describe_roll(roll) for roll in public_event.rolls])
    return PublicText(translate(public_event.message), get_event_type(public_event.event).severity, translate(rolls))


def build_player_view(state: GameState, translate: Translator, *, show_foe_health: bool = True) -> PlayerView:
    """Return the players' view of `state`. Unless `show_foe_health` is set, foes that are up have no health label."""
    encounter = state.encounter
    context = state.create_context()
    name_resolver = build_public_name_resolver(state)
    acting_ids = {combatant.id for combatant in visible_order.list_publicly_acting_combatants(context)}
    units = visible_order.list_visible_units(context)
    upcoming_units = visible_order.list_upcoming_units(context, units)

    combatants_by_id: dict[int, PublicCombatant] = {}
    for combatant in visible_order.list_visible_combatants(encounter.combatants):
        public_combatant = _build_public_combatant(
            context, combatant, name_resolver, translate, upcoming_units, is_acting=combatant.id in acting_ids
        )
        if not show_foe_health and combatant.side == "foe" and context.is_up(combatant):
            public_combatant = replace(public_combatant, health=PublicText(""))
        combatants_by_id[combatant.id] = public_combatant

    combatants = tuple(combatants_by_id.values())
    upcoming_leaders = [combatants_by_id[unit[0].id] for unit in upcoming_units if unit[0].id not in acting_ids]
    return PlayerView(
        title=translate(sheet.describe_encounter_title(encounter)),
        round=context.current_round,
        round_heading=translate(sheet.describe_current_round(encounter)),
        time=translate(_("{clock:clock}", clock=encounter.world_time)),
        acting_name=next((combatant.squad or combatant.name for combatant in combatants if combatant.is_acting), ""),
        combatants=combatants,
        turn_order=tuple(_build_turn_order_row([combatants_by_id[member.id] for member in unit]) for unit in units),
        upcoming_names=tuple(leader.squad or leader.name for leader in upcoming_leaders[:_MAX_UPCOMING_NAMES]),
        dead_foe_count=len(combatants) - sum(map(len, units)),
        announcements=tuple(_translate_event(event, translate) for event in _list_latest_announcements(state)),
        journal=tuple(_translate_event(event, translate) for event in _list_recent_notable_events(state)),
    )


def is_notable_event(event: Event) -> bool:
    """Return whether `event` is not routine. A volley detail must also be announced or damage a party member."""
    if get_event_type(event).is_routine:
        return False
    return not event.is_detail or is_announced(event) or (event.is_party_member and event.hp_lost > 0)
