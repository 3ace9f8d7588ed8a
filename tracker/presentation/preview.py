"""Previews that describe the result of a command before it is executed."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from tracker.commands.editing import PARSED_AS_SCORES_EVENT
from tracker.commands.handlers.add import AddCommand
from tracker.commands.handlers.attacks import AttackCommand, CastCommand
from tracker.commands.handlers.edits import SetCommand
from tracker.commands.handlers.effects import EffectCommand
from tracker.commands.handlers.time import WaitCommand
from tracker.commands.parsing.targets import find_command_targets
from tracker.core.dice.distributions import TooManyOutcomesError
from tracker.core.dice.rolls import RollRequest
from tracker.core.i18n.messages import Message, Translatable, _, join_with_commas, join_with_spaces
from tracker.core.i18n.normalization import find_closest_match
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Audience, Severity, get_event_type, is_announced
from tracker.engine.combat import condition_descriptions, conditions, costs, counters, turn_budget
from tracker.engine.combat.abilities import Ability
from tracker.engine.combat.ability_execution import scale_for_options
from tracker.engine.combat.attack_rolls import AttackOptions
from tracker.engine.combat.combatant_abilities import get_abilities
from tracker.engine.command import Command, EncounterCommand
from tracker.engine.context import RulesContext
from tracker.engine.game_terms import SIDE_ALIASES
from tracker.engine.roles import get_nonlethal_damage
from tracker.engine.ruleset import Ruleset
from tracker.engine.situation import can_affect_target
from tracker.engine.timer.draft import get_instant_clock
from tracker.engine.timer.scheduler import compute_instant_after
from tracker.game.state import GameState
from tracker.presentation import journal
from tracker.presentation.ability_text import describe_ability
from tracker.presentation.name_lists import summarize_combatant_names, truncate_with_count
from tracker.simulation.attack_odds import AttackOdds, compute_hit_probability
from tracker.simulation.dry_run import DryRun, execute_dry_run
from tracker.simulation.enumeration import compute_equality_key

_MAX_PARTS = 8
_MAX_EVENTS = 3
_MIN_CONDITION_SIMILARITY = 0.8
_ROUNDING_EPSILON = 1e-9
_KEEP_ONE_OF_TWO_PATTERN = re.compile(r"(?P<dice>2d[0-9]+)k(?P<keep>[hl])1(?P<modifier>[-+].*)?")

# By equality key: an outcome and the combatants that share it.
type _OutcomeGroups = dict[bytes, tuple[Message, list[Combatant]]]


def preview_command(state: GameState, command: Command) -> list[Translatable]:
    """Return the parts of the preview of `command`, or raise the `UserError` that executing it would raise."""
    if not isinstance(command, EncounterCommand):
        return [command.summary]
    if isinstance(command, CastCommand):
        command = command.to_attack_command(state.create_context())
    if isinstance(command, AttackCommand):
        return _preview_attack(state, command)

    best_case = execute_dry_run(state, command)
    duration_seconds = command.compute_max_elapsed_seconds(state.create_context())
    if duration_seconds is not None:
        return _preview_time_advance(state, command, duration_seconds, best_case)
    if isinstance(command, AddCommand):
        return _preview_added_combatants(state, command, best_case)
    if isinstance(command, EffectCommand):
        return _preview_effect(state, command, best_case)

    targets = _list_existing_targets(state, command)
    if not isinstance(command, SetCommand):
        worst_case = execute_dry_run(state, command, is_worst_case=True)
        if hp_changes := _preview_hp_changes(targets, best_case, worst_case):
            return hp_changes
    if best_case.roll_requests:
        return truncate_with_count([describe_roll_request(request) for request in best_case.roll_requests], _MAX_PARTS)
    return _preview_events(best_case, len(targets)) or [command.summary]


def describe_roll_request(request: RollRequest) -> Message:
    """Describe the roller, the purpose, the formula and the target number of `request`."""
    roll = _("{formula}", formula=request.formula)
    if match := _KEEP_ONE_OF_TWO_PATTERN.fullmatch(request.formula.text):
        template = _("the higher of {dice}") if match["keep"] == "h" else _("the lower of {dice}")
        modifiers = [match["modifier"]] if match["modifier"] else []
        roll = join_with_spaces(template.with_values(dice=match["dice"]), *modifiers)
    if request.comparison:
        roll = _("{roll} {sign:comparison} {target}", roll=roll, sign=request.comparison, target=request.target)
    roller_names = [request.roller.name] if request.roller.name else []
    return _("{what}: {roll}", what=[*roller_names, request.purpose.label], roll=roll)


def _list_existing_targets(state: GameState, command: EncounterCommand) -> list[Combatant]:
    selector = find_command_targets(command)
    if not selector:
        return []
    return list(filter(None, map(state.encounter.find_combatant, selector.ids)))


def _preview_events(dry_run: DryRun, target_count: int) -> list[Translatable]:
    """Describe the notable events of `dry_run`, or all its events if none is notable."""
    events = dry_run.context.journal.events
    notable_events = [event for event in events if get_event_type(event).severity is not Severity.QUIET]
    descriptions = [journal.describe_event_with_rolls(event) for event in notable_events or events]
    max_count = max(_MAX_EVENTS, min(_MAX_PARTS, target_count))
    return truncate_with_count(descriptions, max_count)


def _preview_time_advance(
    state: GameState, command: EncounterCommand, duration_seconds: int, dry_run: DryRun
) -> list[Translatable]:
    context = state.create_context()
    end_clock = get_instant_clock(compute_instant_after(context, duration_seconds)) + context.time_offset
    duration = command.length.duration if isinstance(command, WaitCommand) else None
    parts: list[Translatable] = []
    if duration and duration.formula.pools:
        parts.append(_("{duration}, until {clock:clock} at most", duration=duration, clock=end_clock))
    else:
        parts.append(_("{seconds:span}, until {clock:clock}", seconds=duration_seconds, clock=end_clock))
    if selector := find_command_targets(command):
        parts.append(summarize_combatant_names(selector.resolve_combatants(context)))
    warnings = [
        journal.describe_event_headline(event)
        for event in dry_run.context.journal.events
        if is_announced(event) and get_event_type(event).audience is Audience.GM
    ]
    return parts + truncate_with_count(warnings, _MAX_EVENTS)


def _preview_added_combatants(state: GameState, command: AddCommand, dry_run: DryRun) -> list[Translatable]:
    ruleset = state.ruleset
    spec = command.request.spec
    new_combatants = [combatant for combatant in dry_run.context.combatants if combatant.id >= state.encounter.next_id]
    new_combatants.sort(key=lambda combatant: combatant.id)
    first = new_combatants[0]

    names: Translatable = first.name
    if spec.count and spec.count.pools:
        names = f"{spec.name} ×{spec.count.text}"
    elif len(new_combatants) > 1:
        names = _("{first} to {last}", first=first.name, last=new_combatants[-1].name)
    if first.marker:
        return [_("adds {names}, as a marker", names=names)]

    if spec.hp or spec.max_hp:
        template = _("adds {names}, with {hp} HP")
    else:
        template = _("adds {names}, with {hp} HP unless hp= is given")
    parts: list[Translatable] = [
        template.with_values(names=names, hp=first.hp_dice or first.hp),
        SIDE_ALIASES.get_label(first.side),
    ]
    parts += [ruleset.get_label("stat", key) for key in ("squad", "minion", "hidden") if getattr(first, key)]
    events = dry_run.context.journal.events
    parts += [journal.describe_event_headline(event) for event in events if event.code == PARSED_AS_SCORES_EVENT.code]
    if first.attacks:
        abilities = get_abilities(ruleset, first)
        parts.append(join_with_commas(ruleset.get_label("attack", ability.name) for ability in abilities))
    if command.request.template_name:
        parts.append(_("from the library"))
    return parts


def _preview_effect(state: GameState, command: EffectCommand, dry_run: DryRun) -> list[Translatable]:
    ruleset = state.ruleset
    context = state.create_context()
    name = command.effect.name
    targets = command.targets.resolve_living_combatants(context)
    parts: list[Translatable] = [
        _("{combatant}: “{condition:condition}”", combatant=summarize_combatant_names(targets), condition=name),
        _describe_effect_end(context, command),
    ]
    effect_spec = command.build_effect_spec(ruleset)
    if effect_spec.modifiers:
        parts.append(condition_descriptions.describe_effect_spec_modifiers(effect_spec, context.bind_formula))
    if command.after:
        parts.append(_("begins after {duration}", duration=command.after))
    if command.save:
        parts.append(_("unless they save ({what:stats})", what=command.save.stat))
    for event in dry_run.context.journal.events:
        if event.code in (conditions.CONDITION_REPLACED_EVENT.code, conditions.CONDITION_ENDED_EVENT.code):
            previous_values = [
                journal.describe_breakdown_term(term)
                for term in event.breakdown_terms
                if term.code.startswith("term_was")
            ]
            parts.append(join_with_commas([journal.describe_event_headline(event), *previous_values]))
    if "," not in name and name not in ruleset.condition_names:
        keywords = ruleset.alias_tables["condition"].list_keywords(ruleset.condition_names)
        if suggestion := find_closest_match(name, keywords, min_similarity=_MIN_CONDITION_SIMILARITY):
            hint = _("“{name}” would be an effect of your own. Did you mean “{near}”?", name=name, near=suggestion)
            parts.insert(0, hint)
    return truncate_with_count(parts, _MAX_PARTS)


def _describe_effect_end(context: RulesContext, command: EffectCommand) -> Translatable:
    if turn_owner := command.until or command.through:
        template = _("until {name}’s turn begins") if command.until else _("until {name}’s turn ends")
        return template.with_values(name=turn_owner.require_single_combatant(context).name)
    definition = context.ruleset.config.conditions.get(command.effect.name)
    default_duration = definition.duration if definition else None
    if duration := command.effect.duration or default_duration:
        return _("for {duration}", duration=duration)
    return condition_descriptions.describe_default_condition_end(context.ruleset, command.effect.name)


def _preview_hp_changes(targets: Sequence[Combatant], best_case: DryRun, worst_case: DryRun) -> list[Translatable]:
    """Describe the range of HP changes of `targets`, grouping the targets that have the same outcome."""
    contexts = (best_case.context, worst_case.context)
    hp_loss_totals = [_sum_hp_losses(context) for context in contexts]
    groups: _OutcomeGroups = {}
    unchanged_targets = []
    for target in targets:
        final_states = [context.find_combatant(target.id) or target for context in contexts]
        hp_losses = [totals[target.id] for totals in hp_loss_totals]
        outcome = _describe_hp_outcome(
            best_case.context.ruleset, target, final_states, hp_losses, is_unbounded=worst_case.has_unbounded_amount
        )
        if outcome:
            _add_to_outcome_group(groups, outcome, target)
        else:
            unchanged_targets.append(target)
    parts = [_describe_group_outcome(group, outcome) for outcome, group in groups.values()]
    if parts and unchanged_targets and len(targets) <= _MAX_PARTS:
        parts.append(_describe_group_outcome(unchanged_targets, _("no change")))
    return truncate_with_count(parts, _MAX_PARTS)


def _add_to_outcome_group(groups: _OutcomeGroups, outcome: Message, target: Combatant | None) -> None:
    _outcome, group = groups.setdefault(compute_equality_key(outcome), (outcome, []))
    if target:
        group.append(target)


def _describe_group_outcome(group: Sequence[Combatant], outcome: Message) -> Message:
    return _("{combatant}: {fate}", combatant=summarize_combatant_names(group), fate=outcome)


def _sum_hp_losses(context: RulesContext) -> Counter[int | None]:
    """Return the HP lost by each combatant id. The totals come from the events, since HP may be clamped at 0."""
    totals: Counter[int | None] = Counter()
    for event in context.journal.events:
        totals[event.combatant_id] += event.hp_lost
    return totals


def _describe_hp_outcome(
    ruleset: Ruleset, target: Combatant, final_states: list[Combatant], hp_losses: list[int], *, is_unbounded: bool
) -> Message | None:
    """Describe the change to `target`, if any. `final_states` and `hp_losses` hold the best case, then the worst."""
    final_hp = [state.hp for state in final_states]
    if any(hp_losses):
        if is_unbounded:
            message = _("{amount} damage or more, leaves {left} HP at best", amount=hp_losses[0], left=final_hp[0])
        else:
            message = _(
                "{amount} damage, leaves {left} HP",
                amount=_describe_best_to_worst_range(hp_losses),
                left=_describe_best_to_worst_range(final_hp),
            )
        deaths = [state.dead for state in final_states]
        if not any(deaths):
            return message
        return join_with_commas([message, _("kills") if all(deaths) else _("can kill")])

    if max(final_hp) > target.hp:
        hp_gains = [hp - target.hp for hp in final_hp]
        return _(
            "heals {amount}, leaves {left} HP",
            amount=_describe_best_to_worst_range(hp_gains),
            left=_describe_best_to_worst_range(final_hp),
        )
    if final_states[0].dead:
        return None if target.dead else _("kills")

    initial_nonlethal_hp = get_nonlethal_damage(ruleset, target)
    nonlethal_hp = [get_nonlethal_damage(ruleset, state) for state in final_states]
    if all(amount == initial_nonlethal_hp for amount in nonlethal_hp):
        return None
    total = (
        _("{minimum} or more", minimum=nonlethal_hp[0]) if is_unbounded else _describe_best_to_worst_range(nonlethal_hp)
    )
    return _("temporary damage {total}", total=total)


def _describe_best_to_worst_range(bounds: list[int]) -> Message | int:
    first, last = bounds
    return first if first == last else _("{first} to {last}", first=first, last=last)


def _preview_attack(state: GameState, command: AttackCommand) -> list[Translatable]:
    ruleset = state.ruleset
    attacks, targets, options = command.build_plan(state.create_context())
    attacker, ability = attacks[0]
    template = _("{attack:attack} ×{count}", count=len(attacks)) if len(attacks) > 1 else _("{attack:attack}")
    parts: list[Translatable] = [
        _(
            "{combatant}: {what} on {targets}",
            combatant=summarize_combatant_names([combatant for combatant, _ability in attacks]),
            what=template.with_values(attack=ability.name),
            targets=summarize_combatant_names(targets if ability.needs_target else [attacker])
            if targets
            else _("nobody yet"),
        )
    ]

    scaled_ability = scale_for_options(ruleset, attacker, ability, options)
    predicate = ability.valid_targets
    invalid_targets = [
        target for target in targets if predicate and not can_affect_target(ruleset, predicate, attacker, target)
    ]
    if invalid_targets:
        parts.insert(0, _("NO EFFECT ON {names}", names=summarize_combatant_names(invalid_targets)))
        targets = [target for target in targets if target not in invalid_targets]
    if len(attacks) == 1:
        parts += _preview_costs(state, attacker, scaled_ability, options)
    if options.creature:
        parts.append(_("as {form}", form=options.creature.name))
    if not ability.is_attack:
        return [*parts, describe_ability(ruleset, scaled_ability, attacker)]

    if allies := [target for target in targets if not target.is_enemy_of(attacker)]:
        parts.append(_("ON THE SAME SIDE: {names}", names=summarize_combatant_names(allies)))
    parts += [_("with {condition:condition}", condition=name) for name in options.enabled_traits]
    if not targets:
        return parts
    with suppress(TooManyOutcomesError):
        probabilities = {
            compute_hit_probability(ruleset, attacker, scaled_ability, target, options)
            for target in targets[:_MAX_PARTS]
        }
        is_area = costs.expand_attack_sequence(ruleset, attacker, ability)[0].is_direct_with_save
        template = _("{chance} to fail the save") if is_area else _("{chance} to hit")
        if scaled_ability.first_step.check:
            template = _("{chance} to succeed")
        parts.append(template.with_values(chance=_describe_probability_range(probabilities)))
    return parts


def _preview_costs(state: GameState, user: Combatant, ability: Ability, options: AttackOptions) -> list[Translatable]:
    """Describe the counters that the scaled `ability` spends, and an action that `user` no longer has."""
    ruleset = state.ruleset
    parts: list[Translatable] = []
    if not costs.find_active_upkeep(user, ability):
        for name, amount in costs.list_counter_costs(ruleset, user, ability):
            value = counters.get_counter_or_stat_value(ruleset, user, name)
            parts.append(_("{counter:counter} {before} → {after}", counter=name, before=value, after=value - amount))
    action_costs = turn_budget.get_action_costs(ruleset, ability, is_reaction=options.is_reaction)
    if not options.is_resumed and (kind := turn_budget.find_missing_action(ruleset, user, action_costs)):
        parts.append(_("beyond this turn’s budget: {kind:action}", kind=kind))
    return parts


def _describe_probability_range(probabilities: set[float]) -> Translatable:
    percentages = [_("{chance:chance}", chance=probability) for probability in sorted(probabilities)]
    if len(percentages) > 1:
        return _("{first} to {last}", first=percentages[0], last=percentages[-1])
    return percentages[0] if percentages else ""


def _round_to_tenths(value: float) -> float:
    """Round `value` to one decimal, with halves rounded up despite accumulated floating-point error."""
    return round(value + _ROUNDING_EPSILON, 1)


def describe_attack_odds(odds: Sequence[AttackOdds], *, with_damage: bool) -> list[Translatable]:
    """Describe `odds`, the slow part of an attack preview, grouping the targets that have the same odds."""
    groups: _OutcomeGroups = {}
    for target_odds in odds:
        if parts := _describe_target_odds(target_odds, with_damage=with_damage):
            if not target_odds.is_exact:
                parts.append(_("sampled"))
            _add_to_outcome_group(groups, join_with_commas(parts), target_odds.target)
    return [
        _describe_group_outcome(group, outcome) if group and len(odds) > 1 else outcome
        for outcome, group in groups.values()
    ]


def _describe_target_odds(odds: AttackOdds, *, with_damage: bool) -> list[Message]:
    parts = []
    if with_damage and odds.mean_damage:
        parts.append(_("about {amount} damage", amount=_round_to_tenths(odds.mean_damage)))
    if not odds.target:
        parts.append(_("about {count} fall", count=_round_to_tenths(odds.down_probability)))
        return parts
    if odds.down_probability > odds.kill_probability:
        parts.append(_("{chance:chance} to fell", chance=odds.down_probability))
    if odds.kill_probability:
        parts.append(_("{chance:chance} to kill", chance=odds.kill_probability))
    return parts
