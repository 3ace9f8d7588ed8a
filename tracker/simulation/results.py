"""The aggregated results of simulated fights."""

from collections import Counter
from math import sqrt

from msgspec import Struct

# Fractions are stored as integers on this scale, so that sums do not depend on their order.
FRACTION_SCALE = 10_000
_Z_SCORE_95 = 1.96

# Keyed by (metric name, subject). The subject is a combatant's name, a round count, or "" for the whole run.
MetricTotals = Counter[tuple[str, str | int]]


class ParticipantSummary(Struct, frozen=True):
    """The information about the combatants that requires no simulation."""

    party_names: tuple[str, ...]
    names_without_attack: tuple[str, ...]
    # By combatant name, the features of its stat block that the tracker does not execute.
    unsupported_features: dict[str, list[str]]
    foe_names: frozenset[str]
    assumed_traits: tuple[str, ...]
    total_foe_xp: int


class FightForecast(Struct, frozen=True):
    """The metrics of a simulation, summed over its runs."""

    participants: ParticipantSummary
    metric_totals: MetricTotals

    @property
    def run_count(self) -> int:
        return self.metric_totals["runs", ""]

    def compute_mean_per_run(self, metric: str, subject: str | int = "") -> float:
        """Return the mean of `metric` per run for `subject`."""
        return self.metric_totals[metric, subject] / self.run_count

    def compute_means_by_subject(self, metric: str) -> dict[str | int, float]:
        """Return the mean of `metric` per run for each subject that has a total."""
        return {
            subject: total / self.run_count for (name, subject), total in self.metric_totals.items() if name == metric
        }

    def compute_party_means(self, metric: str) -> dict[str, float]:
        """Return the mean of `metric` per run for each party member, by name."""
        return {name: self.compute_mean_per_run(metric, name) for name in self.participants.party_names}

    @property
    def win_probability(self) -> float:
        return self.compute_mean_per_run("win")

    @property
    def margin_of_error(self) -> float:
        """The half-width of the 95% confidence interval around `win_probability`."""
        return _Z_SCORE_95 * sqrt(self.win_probability * (1 - self.win_probability) / self.run_count)

    @property
    def losing_side_unsupported_features(self) -> dict[str, list[str]]:
        """The unsupported features of the side that loses most runs."""
        return {
            name: features
            for name, features in self.participants.unsupported_features.items()
            if (name in self.participants.foe_names) == (self.win_probability >= 0.5)
        }
