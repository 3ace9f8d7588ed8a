"""The command that adjusts an encounter's difficulty by changing the number and the HP of its foes."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tracker.commands import editing
from tracker.commands.handlers.add import add_combatants_from_specs
from tracker.commands.removal import remove_combatants
from tracker.commands.spec import build_template_from_combatant
from tracker.core.dice.formula import parse_formula
from tracker.core.model.combatant import Combatant
from tracker.core.model.names import strip_number_suffix
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext


def group_living_foes_by_base_name(combatants: Iterable[Combatant]) -> dict[str, list[Combatant]]:
    """Return the living foes in `combatants`, excluding markers, keyed by name without the number suffix."""
    foes_by_base_name: dict[str, list[Combatant]] = {}
    for combatant in combatants:
        if combatant.side == "foe" and not combatant.marker and not combatant.dead:
            foes_by_base_name.setdefault(strip_number_suffix(combatant.name), []).append(combatant)
    return foes_by_base_name


class TuneEncounterCommand(EncounterCommand, frozen=True, kw_only=True):
    """Sets the size and the HP of groups of foes. `counts` and `hit_points` are keyed by base name."""

    record_id = "Tune"
    counts: Mapping[str, int] = {}
    hit_points: Mapping[str, int] = {}

    def run(self, context: RulesContext) -> None:
        for base_name, foes in group_living_foes_by_base_name(context.combatants).items():
            count = self.counts.get(base_name, len(foes))
            if count > len(foes):
                _add_combatant_copies(context, foes[0], count - len(foes))
            elif count < len(foes):
                remove_combatants(context, foes[count:], is_silent=True)
        for base_name, hp in self.hit_points.items():
            for foe in group_living_foes_by_base_name(context.combatants).get(base_name, ()):
                context.commit_combatant(editing.set_hit_points(context, replace(foe, hp_dice=""), hp, hp))


def _add_combatant_copies(context: RulesContext, original: Combatant, count: int) -> None:
    count_formula = parse_formula(str(count))
    spec = replace(
        build_template_from_combatant(context.ruleset, original),
        count=count_formula,
        squad=original.squad or None,
        minion=original.minion,
    )
    add_combatants_from_specs(context, [spec])
