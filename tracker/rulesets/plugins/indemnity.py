"""The indemnity plugin and its `ledger` and `pay` commands: gold owed for mutilations and burns."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from tracker.commands.parsing.grammar import TargetsParameter
from tracker.commands.parsing.targets import Targets
from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_spaces
from tracker.core.model.combatant import Combatant, PluginStateKey
from tracker.core.model.encounter import Encounter
from tracker.core.model.events import Severity, register_event_type
from tracker.core.text.suggestions import truncate_list
from tracker.engine.command import EncounterCommand, QueryCommand
from tracker.engine.context import RulesContext
from tracker.engine.hook_handlers import on
from tracker.engine.hooks import BeforeRemovalHook, PermanentLossHook
from tracker.engine.plugin import KeyBinding, StatusLine
from tracker.engine.roles import EncounterTotalsRole
from tracker.engine.ruleset import Ruleset

INDEMNITY_OWED_EVENT = register_event_type("owed", "The captain owes {combatant} {gold} gold more: {total} in all")
INDEMNITY_PAID_EVENT = register_event_type("paid", "The captain pays {combatant} {gold} gold", Severity.GOOD)

# The cumulative indemnity. A payment does not decrease it: it increases the paid amount.
INDEMNITY_TOTAL_STATE_KEY = PluginStateKey("indemnity")
INDEMNITY_PAID_STATE_KEY = PluginStateKey("indemnity_paid")
# The prefix of the keys that itemize the total by loss id, such as `debt.eye_1`.
DEBT_BY_LOSS_STATE_KEY = PluginStateKey("debt")

_MAX_NAMES_IN_ERROR = 3


def _compute_unpaid_gold(combatant: Combatant) -> int:
    """Return the unpaid gold owed to `combatant`."""
    return INDEMNITY_TOTAL_STATE_KEY.get_value(combatant) - INDEMNITY_PAID_STATE_KEY.get_value(combatant)


def _compute_party_unpaid_gold(combatants: Sequence[Combatant]) -> int:
    """Return the unpaid gold owed to the party members and allies in `combatants`."""
    return sum(_compute_unpaid_gold(combatant) for combatant in combatants if combatant.side != "foe")


def _describe_ledger_entries(combatant: Combatant) -> Iterator[Message]:
    """Yield the part of the indemnity of `combatant` that is not itemized, each loss, and the amount paid."""
    prefix = f"{DEBT_BY_LOSS_STATE_KEY.key}."
    gold_by_loss_id = {
        key.removeprefix(prefix): gold for key, gold in combatant.plugin_state.items() if key.startswith(prefix)
    }
    if unitemized_gold := INDEMNITY_TOTAL_STATE_KEY.get_value(combatant) - sum(gold_by_loss_id.values()):
        yield _("earlier losses {gold}", gold=unitemized_gold)
    for loss_id, gold in gold_by_loss_id.items():
        yield _("{loss:loss} {gold}", loss=loss_id, gold=gold)
    if paid_gold := INDEMNITY_PAID_STATE_KEY.get_value(combatant):
        yield _("paid {gold}", gold=paid_gold)


def _describe_unpaid_totals(creditors: Sequence[Combatant]) -> Iterator[Message]:
    """Yield the total balance of `creditors`, then the total without foes if it is lower."""
    total_balance = sum(map(_compute_unpaid_gold, creditors))
    party_balance = _compute_party_unpaid_gold(creditors)
    yield _("Owed in all: {gold} gold.", gold=total_balance)
    if party_balance < total_balance:
        yield _("To the party and its allies alone: {gold} gold.", gold=party_balance)


class ShowLedgerCommand(QueryCommand, frozen=True, kw_only=True):
    """Lists the balance of each creditor, including the dead and the departed, and the totals."""

    verb_id = "ledger"
    summary = _("What the captain owes")
    example = _("ledger")
    search_terms = _("gold debts")

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("indemnity")

    def build_reply_lines(self, context: RulesContext) -> Iterator[Translatable]:
        creditors = [
            combatant
            for combatant in (*context.combatants, *context.removed_combatants)
            if INDEMNITY_TOTAL_STATE_KEY.get_value(combatant)
        ]
        for combatant in creditors:
            suffixes = []
            if combatant.dead:
                suffixes.append(_("(dead)"))
            elif combatant in context.removed_combatants:
                suffixes.append(_("(gone)"))
            yield _(
                "{combatant}: {gold} gold · {reasons}",
                combatant=join_with_spaces(combatant.name, *suffixes),
                gold=_compute_unpaid_gold(combatant),
                reasons=list(_describe_ledger_entries(combatant)),
            )
        yield from _describe_unpaid_totals(creditors)


class PayCommand(EncounterCommand, frozen=True, kw_only=True):
    """Pays the balance of `targets`, or of every creditor if `targets` is omitted."""

    record_id = "Pay"
    verb_id = "pay"
    summary = _("Settle what the captain owes")
    example = _("pay Anne")
    is_allowed_in_triggers = False

    targets: Annotated[Targets | None, TargetsParameter(allows_removed_combatants=True)] = None

    @classmethod
    def is_available_in(cls, ruleset: Ruleset) -> bool:
        return ruleset.has_plugin("indemnity")

    def run(self, context: RulesContext) -> None:
        context.ruleset.require_plugin(IndemnityPlugin)
        candidates = [
            combatant
            for combatant in (*context.combatants, *context.removed_combatants)
            if not self.targets or combatant.id in self.targets.ids
        ]
        creditors = [combatant for combatant in candidates if _compute_unpaid_gold(combatant)]
        if not creditors:
            target_names = [combatant.name for combatant in candidates] if self.targets else []
            raise UserError(
                "No indemnity is owed to {name}: “ledger” lists the amounts owed.",
                name=truncate_list(target_names, _MAX_NAMES_IN_ERROR) or _("anyone"),
            )
        for creditor in creditors:
            context.emit_event(INDEMNITY_PAID_EVENT, creditor, gold=_compute_unpaid_gold(creditor))
            paid_creditor = INDEMNITY_PAID_STATE_KEY.with_value(creditor, INDEMNITY_TOTAL_STATE_KEY.get_value(creditor))
            if context.find_combatant(creditor.id):
                context.replace_combatant(paid_creditor)
            context.removed_combatants = tuple(
                paid_creditor if combatant.id == creditor.id else combatant for combatant in context.removed_combatants
            )


class IndemnityPlugin(EncounterTotalsRole, frozen=True):
    """Records the gold that the captain owes for each permanent loss, and the amount paid."""

    key = "indemnity"
    implied_by = ("mutilation", "burns")
    commands = (ShowLedgerCommand, PayCommand)
    key_bindings = (KeyBinding("g", ShowLedgerCommand(), _("The gold that the captain owes")),)
    state_keys = (INDEMNITY_TOTAL_STATE_KEY, INDEMNITY_PAID_STATE_KEY, DEBT_BY_LOSS_STATE_KEY)

    @on(PermanentLossHook)
    def add_debt(self, context: RulesContext, combatant: Combatant, hook: PermanentLossHook) -> Combatant:
        if hook.price <= 0:
            return combatant
        debt_key = PluginStateKey(f"{DEBT_BY_LOSS_STATE_KEY.key}.{hook.loss_id}")
        combatant = INDEMNITY_TOTAL_STATE_KEY.with_incremented_value(combatant, hook.price)
        combatant = debt_key.with_incremented_value(combatant, hook.price)
        total_gold = INDEMNITY_TOTAL_STATE_KEY.get_value(combatant)
        context.emit_event(INDEMNITY_OWED_EVENT, combatant, gold=hook.price, total=total_gold)
        return combatant

    @on(BeforeRemovalHook)
    def mark_creditor_for_retention(
        self, context: RulesContext, combatant: Combatant, hook: BeforeRemovalHook
    ) -> Combatant:
        if INDEMNITY_TOTAL_STATE_KEY.get_value(combatant):
            hook.is_retained = True
        return combatant

    def build_json_fields(self, ruleset: Ruleset, combatant: Combatant) -> dict[str, object]:
        return {"indemnity": INDEMNITY_TOTAL_STATE_KEY.get_value(combatant), "owed": _compute_unpaid_gold(combatant)}

    def build_encounter_json_fields(self, encounter: Encounter) -> dict[str, object]:
        return {"owed": sum(map(_compute_unpaid_gold, (*encounter.combatants, *encounter.removed_combatants)))}

    def iter_status_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[StatusLine]:
        if gold := _compute_unpaid_gold(combatant):
            yield StatusLine(_("owed {gold} gold", gold=gold), details=tuple(_describe_ledger_entries(combatant)))

    def iter_recap_lines(self, ruleset: Ruleset, combatant: Combatant) -> Iterator[Translatable]:
        return (status_line.text for status_line in self.iter_status_lines(ruleset, combatant))

    def iter_recap_totals(self, combatants: Sequence[Combatant], *, for_players: bool) -> Iterator[Translatable]:
        if not for_players and any(map(_compute_unpaid_gold, combatants)):
            yield from _describe_unpaid_totals(combatants)
        elif gold := _compute_party_unpaid_gold(combatants):
            yield _("Owed to the party and the allies whom it knows: {gold} gold.", gold=gold)
