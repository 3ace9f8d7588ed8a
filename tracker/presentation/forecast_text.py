"""Descriptions of a combatant's survival forecast."""

from tracker.core.duration import SECONDS_PER_HOUR
from tracker.core.i18n.messages import Message, _, join_with_commas
from tracker.core.model.events import Severity
from tracker.engine.context import RulesContext
from tracker.engine.plugin import StatusLine
from tracker.presentation.timeline import describe_time_remaining
from tracker.simulation.exact_odds import SurvivalForecast

FORECAST_HORIZON_SECONDS = 3 * SECONDS_PER_HOUR
_LIKELY_PROBABILITY = 0.5
_NEAR_CERTAIN_PROBABILITY = 0.99


def with_error_margin(text: Message, forecast: SurvivalForecast) -> Message:
    """Return `text`, followed by the margin of error if `forecast` was sampled."""
    if not forecast.sample_count:
        return text
    return _("{text} (sampled, ±{margin:chance})", text=text, margin=forecast.margin_of_error)


def describe_survival_odds(name: str, seconds: int, forecast: SurvivalForecast) -> Message:
    """Describe the probable state of the combatant `name` at the end of `forecast`, which covers `seconds`."""
    final_point = forecast.final_point
    message = _(
        "{combatant} after {seconds:span}: death {dead:chance}, up {up:chance}",
        combatant=name,
        seconds=seconds,
        dead=final_point.death_probability,
        up=final_point.up_probability,
    )
    if probability := final_point.mutilation_probability:
        message = join_with_commas([message, _("new mutilation {chance:chance}", chance=probability)])
    return with_error_margin(message, forecast)


def describe_death_and_mutilation_risk(forecast: SurvivalForecast) -> Message:
    """Describe the nonzero probabilities of death and mutilation at the end of `forecast`."""
    final_point = forecast.final_point
    risks = [
        (_("death {chance:chance}"), final_point.death_probability),
        (_("mutilation {chance:chance}"), final_point.mutilation_probability),
    ]
    parts = [template.with_values(chance=probability) for template, probability in risks if probability]
    return with_error_margin(join_with_commas(parts or [_("a slight risk")]), forecast)


def build_forecast_status_line(context: RulesContext, forecast: SurvivalForecast) -> StatusLine:
    """Return a status line with the most important outcome of `forecast`, which covers the forecast horizon."""
    message, severity = _describe_main_outcome(context, forecast)
    mutilation_probability = forecast.final_point.mutilation_probability
    if mutilation_probability and not forecast.points[0].up_probability:
        message = join_with_commas([message, _("mutilation {chance:chance}", chance=mutilation_probability)])
    return StatusLine(with_error_margin(message, forecast), severity)


def _describe_main_outcome(context: RulesContext, forecast: SurvivalForecast) -> tuple[Message, Severity]:
    starts_up = bool(forecast.points[0].up_probability)
    death_probability = forecast.final_point.death_probability
    death_second = forecast.find_seconds_until(lambda point: point.death_probability >= _LIKELY_PROBABILITY)
    if death_second is not None and _is_exact_death_second(forecast, death_second):
        return _("dies {when}", when=describe_time_remaining(context, death_second)), Severity.DANGER
    if starts_up:
        down_second = forecast.find_seconds_until(lambda point: point.up_probability <= _LIKELY_PROBABILITY)
        if down_second is not None:
            return _("likely down {when}", when=describe_time_remaining(context, down_second)), Severity.WARNING
    if death_second is not None and (starts_up or death_probability > _NEAR_CERTAIN_PROBABILITY):
        return _("likely dies {when}", when=describe_time_remaining(context, death_second)), Severity.DANGER
    if death_probability and not starts_up:
        return _("{chance:chance} to die", chance=death_probability), Severity.DANGER
    if death_probability:
        message = _("death {chance:chance} within {time:span}", chance=death_probability, time=FORECAST_HORIZON_SECONDS)
        return message, Severity.WARNING
    if starts_up:
        return _("no death within {time:span}", time=FORECAST_HORIZON_SECONDS), Severity.PLAIN

    recovery_second = forecast.find_seconds_until(lambda point: point.up_probability >= _LIKELY_PROBABILITY)
    if recovery_second is None:
        return _("stays down unless someone helps"), Severity.WARNING
    is_certain = forecast.get_point_at(recovery_second).up_probability == 1
    template = _("up again {when}") if is_certain else _("likely up {when}")
    return template.with_values(when=describe_time_remaining(context, recovery_second)), Severity.GOOD


def _is_exact_death_second(forecast: SurvivalForecast, second: int) -> bool:
    """Return whether the probability of death goes from 0 to 1 at `second`."""
    first_risk_second = forecast.find_seconds_until(lambda point: point.death_probability)
    return first_risk_second == second and forecast.get_point_at(second).death_probability == 1
