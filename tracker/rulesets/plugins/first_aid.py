"""The first aid plugin whose condition, check and resulting commands are defined in a ruleset file."""

from collections.abc import Iterator

from msgspec import field

from tracker.commands.triggers import runtime
from tracker.core.dice.distributions import compute_non_negative_mean
from tracker.core.dice.formula import Check
from tracker.core.errors import prefix_errors
from tracker.core.i18n.messages import Message, _
from tracker.core.model.combatant import Combatant
from tracker.engine.combat import checks
from tracker.engine.context import RulesContext
from tracker.engine.key_descriptions import Described
from tracker.engine.name_validation import validate_condition_name
from tracker.engine.roles import FIRST_AID_ROLL_PURPOSE, FirstAidRole
from tracker.engine.ruleset import Ruleset

_DEFAULT_TOML = """
[first_aid]
enabled = false
while = "collapsed"
check = "d20 >= 10"
pass = ["heal self 1"]
fail = []
"""


class ScriptedFirstAidPlugin(FirstAidRole, frozen=True):
    """Rolls the helper's `check`, then executes `on_pass` or `on_fail` for a patient that has `condition`."""

    key = "first_aid"
    description = _("First aid whose results you write as commands, with `self` for the patient.")
    default_toml = _DEFAULT_TOML

    condition: Described[str, _("The condition that the patient must have.")] = field(name="while")
    check: Described[Check, _("The helper’s check for first aid.")]
    on_pass: Described[tuple[str, ...], _("The commands that run if the check succeeds.")] = field(name="pass")
    on_fail: Described[tuple[str, ...], _("The commands that run if the check fails.")] = field(name="fail")

    def validate_config(self, ruleset: Ruleset) -> None:
        with prefix_errors("first_aid.while"):
            validate_condition_name(ruleset, self.condition)
        for key, command_lines in (("pass", self.on_pass), ("fail", self.on_fail)):
            with prefix_errors(f"first_aid.{key}"):
                runtime.validate_trigger_commands(ruleset, command_lines)

    def describe_eligible_patients(self, ruleset: Ruleset) -> Message:
        return _("someone who has “{condition:condition}”", condition=self.condition)

    def needs_aid(self, ruleset: Ruleset, combatant: Combatant) -> bool:
        return combatant.has_condition(self.condition)

    def compute_helper_score(self, ruleset: Ruleset, helper: Combatant) -> float:
        mean_roll = compute_non_negative_mean(ruleset.bind_stats(helper, self.check.roll))
        target_number = ruleset.bind_stats(helper, self.check.target).compute_total()
        margin = mean_roll - target_number
        return -margin if self.check.is_roll_under else margin

    def roll_aid_check(self, context: RulesContext, helper: Combatant) -> tuple[Combatant, bool]:
        return checks.roll_pass_fail_check(context, helper, self.check, FIRST_AID_ROLL_PURPOSE, checks.PHYSICAL_CHECK)

    def apply_aid_result(self, context: RulesContext, combatant: Combatant, *, success: bool) -> Combatant:
        commands = runtime.compile_trigger_commands(context.ruleset, self.on_pass if success else self.on_fail)
        scope = runtime.create_trigger_scope(context, self.key, combatant.id)
        runtime.execute_trigger_commands(context, scope, self.key, commands)
        return context.get_combatant(combatant.id)

    def describe_rules(self, ruleset: Ruleset) -> Iterator[Message]:
        yield _("First aid is for {patients}.", patients=self.describe_eligible_patients(ruleset))
        yield _("If the helper makes {check}: {commands}.", check=self.check, commands=self.on_pass)
