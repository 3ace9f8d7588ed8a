"""Commands that write to the journal or rename the encounter or campaign, without changing any combatant."""

from typing import Annotated

from tracker.commands.parsing.arguments import AMOUNT_ARGUMENT, NAME_ARGUMENT, TEXT_ARGUMENT
from tracker.commands.parsing.grammar import Positional
from tracker.core.dice.formula import Formula
from tracker.core.dice.rolls import RollPurpose
from tracker.core.i18n.messages import _
from tracker.core.model.events import Audience, Severity, register_event_type
from tracker.engine.command import EncounterCommand
from tracker.engine.context import RulesContext

ENCOUNTER_RENAMED_EVENT = register_event_type(
    "retitled", "The encounter is now called {title}", Severity.QUIET, Audience.GM, is_routine=True
)
CAMPAIGN_RENAMED_EVENT = register_event_type(
    "campaign_named", "The campaign is now called {title}", Severity.QUIET, Audience.GM, is_routine=True
)
NOTE_ADDED_EVENT = register_event_type("note", "Note: {text}", Severity.PLAIN, Audience.GM)
DICE_ROLLED_EVENT = register_event_type("rolled", "Roll: {total}", Severity.PLAIN, Audience.GM)


class TitleCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Title"
    verb_id = "title"
    summary = _("Rename the encounter")
    example = _("title The second wave")
    is_allowed_in_triggers = False

    title: Annotated[str, Positional(NAME_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        context.title = self.title
        context.emit_event(ENCOUNTER_RENAMED_EVENT, title=self.title)


class CampaignCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "NameCampaign"
    verb_id = "campaign"
    summary = _("Name the campaign, which keeps that name from scene to scene")
    example = _("campaign Thursday nights")
    is_allowed_in_triggers = False

    title: Annotated[str, Positional(NAME_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        context.campaign = self.title
        context.emit_event(CAMPAIGN_RENAMED_EVENT, title=self.title)


class NoteCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "Note"
    verb_id = "note"
    summary = _("Write in the journal")
    example = _("note The mast is on fire")

    text: Annotated[str, Positional(TEXT_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        context.emit_event(NOTE_ADDED_EVENT, context.trigger_owner, text=self.text)


class RollCommand(EncounterCommand, frozen=True, kw_only=True):
    record_id = "RollDice"
    verb_id = "roll"
    summary = _("Roll dice into the journal")
    example = _("roll 4d6kh3")

    amount: Annotated[Formula, Positional(AMOUNT_ARGUMENT)]

    def run(self, context: RulesContext) -> None:
        total = context.roll_non_negative(self.amount, RollPurpose("a free roll", _("a free roll")))
        context.emit_event(DICE_ROLLED_EVENT, total=total)
