"""Descriptions of the simulated outcome of a whole fight."""

from collections.abc import Iterator, Mapping
from itertools import islice

from tracker.core.i18n.messages import Message, _, join_with_commas
from tracker.core.model.names import strip_number_suffix
from tracker.core.text.suggestions import truncate_list
from tracker.simulation.monte_carlo import MAX_SIMULATED_ROUNDS
from tracker.simulation.policy import ASSUMED_AREA_TARGET_COUNT
from tracker.simulation.results import FRACTION_SCALE, FightForecast

_MAX_NAMES = 20
# The rule of three: an outcome that occurs in none of n runs has a probability below 3/n, with 95% confidence.
_RULE_OF_THREE_NUMERATOR = 3


def describe_unsupported_feature_warning(forecast: FightForecast) -> Message | None:
    """Describe the losing side's features that are not simulated, if any. It is shown before any percentage."""
    features = _describe_features_by_base_name(forecast.losing_side_unsupported_features)
    return _("This is not played, and could turn the fight: {what:parts}.", what=features) if features else None


def describe_fight_summary(forecast: FightForecast) -> Message:
    """Describe the party's win probability, the mean round count, the draw probability and the XP total."""
    min_margin = min(1.0, _RULE_OF_THREE_NUMERATOR / forecast.run_count)
    parts = [
        _(
            "The party wins {win:chance} of fights (±{margin:chance}), in about {rounds} rounds",
            win=forecast.win_probability,
            margin=max(forecast.margin_of_error, min_margin),
            rounds=round(forecast.compute_mean_per_run("rounds"), 1),
        )
    ]
    if draw_probability := forecast.compute_mean_per_run("draw"):
        parts.append(_("draws {chance:chance}", chance=draw_probability))
    if total_xp := forecast.participants.total_foe_xp:
        parts.append(_("{xp} XP", xp=total_xp))
    return join_with_commas(parts)


def describe_member_outcome(forecast: FightForecast, name: str) -> Message:
    """Describe how often the party member `name` goes down or dies, and the fraction of their uses spent."""
    death_probability = forecast.compute_mean_per_run("dead", name)
    down_probability = min(1.0, forecast.compute_mean_per_run("down", name) + death_probability)
    message = _("falls {down:chance}, dies {dead:chance}", down=down_probability, dead=death_probability)
    if spent_fraction := forecast.compute_mean_per_run("uses", name) / FRACTION_SCALE:
        return join_with_commas([message, _("spends {share:chance} of their uses", share=spent_fraction)])
    return message


def describe_forecast_caveats(forecast: FightForecast) -> Iterator[Message]:
    """Yield the omissions and the assumptions of the simulation behind `forecast`."""
    participants = forecast.participants
    unreported_features = {
        name: features
        for name, features in participants.unsupported_features.items()
        if name not in forecast.losing_side_unsupported_features
    }
    if unreported_features:
        yield _("Not played: {what:parts}.", what=_describe_features_by_base_name(unreported_features))
    if participants.names_without_attack:
        base_names = list(dict.fromkeys(map(strip_number_suffix, participants.names_without_attack)))
        yield _("With no attack, so they do nothing: {names}.", names=truncate_list(base_names, _MAX_NAMES))
    if traits := [_("{condition:condition}", condition=name) for name in participants.assumed_traits]:
        yield _("Assumed to hold (a charge, in the first round only): {traits}.", traits=traits)
    yield _(
        "From {runs} simulated fights. Each raises the fallen, reacts when that changes a result, and otherwise does "
        "what is worth most on average. An area takes {maximum} unless it says otherwise. Nobody flees or uses gear, "
        "and notes are not read. After {rounds} rounds it is a draw.",
        runs=forecast.run_count,
        maximum=ASSUMED_AREA_TARGET_COUNT,
        rounds=MAX_SIMULATED_ROUNDS,
    )


def _describe_features_by_base_name(features_by_name: Mapping[str, list[str]]) -> list[Message]:
    """Describe `features_by_name`, with one entry for the names that differ only by their number suffix."""
    features_by_kind = {strip_number_suffix(name): features for name, features in features_by_name.items()}
    return [
        _("{combatant} ({what})", combatant=kind, what=[_("{attack:attack}", attack=feature) for feature in features])
        for kind, features in islice(features_by_kind.items(), _MAX_NAMES)
    ]
