"""The `lookup` command, which describes the entries of the ruleset's pack."""

from typing import Annotated

from tracker.commands.parsing.arguments import FunctionArgumentType, build_choice_argument
from tracker.commands.parsing.grammar import Option, Positional
from tracker.core.errors import UserError
from tracker.core.i18n.alias_files import get_alias_table
from tracker.core.i18n.messages import Translatable, _, join_with_dots, join_with_spaces
from tracker.core.progress import ProgressCallback
from tracker.core.text.suggestions import build_unknown_name_error
from tracker.engine.ruleset import Ruleset
from tracker.session.session import CommandReply, Session, SessionCommand
lazy from tracker.presentation.reference import entries

_KIND_ALIASES = get_alias_table("entry_kind")


class LookupCommand(SessionCommand, frozen=True, kw_only=True):
    """Describe the entries whose name has each word of `query`, or else all those of `kind`."""

    verb_id = "lookup"
    summary = _("Read what a spell, a monster, a condition or an item does")
    example = _("lookup prone")
    search_terms = _("describe rule reference class equipment")
    is_long_running = True

    query: Annotated[str, Positional(FunctionArgumentType(_("WORDS"), lambda scope, text: text))] = ""
    kind: Annotated[str, Option("kind", build_choice_argument(_KIND_ALIASES))] = ""

    def __post_init__(self) -> None:
        if not self.query and not self.kind:
            raise UserError(
                "Give some words of a name, or kind= with {expected:or}.",
                expected=list(map(_KIND_ALIASES.get_keyword, _KIND_ALIASES.ids)),
            )

    def execute(self, session: Session, on_progress: ProgressCallback) -> CommandReply:
        translate = session.translate
        matches = entries.search_entries(session.game.ruleset, self.query, self.kind)
        lines: list[Translatable] = []
        records = []
        for index, entry in enumerate(matches):
            on_progress(index, len(matches))
            text = entry.build_text()
            details = [*text.lines, *([_("As a line: {line}", line=text.ability_line)] if text.ability_line else [])]
            lines.append(join_with_dots(entry.label, _KIND_ALIASES.get_label(entry.kind)))
            lines += [join_with_spaces(" ", line) for line in details]
            records.append(
                {
                    "kind": entry.kind,
                    "name": translate(entry.label),
                    "text": "\n".join(map(translate, text.lines)),
                    "unplayed": list(map(translate, text.unsupported_features)),
                }
            )
        return CommandReply(
            lines=lines or [self._describe_no_match(session.game.ruleset)], json_data={"matches": records}
        )

    def _describe_no_match(self, ruleset: Ruleset) -> Translatable:
        if not self.query:
            return _("These rules have no entry of that kind.")
        names = [name for entry in entries.search_entries(ruleset, "", self.kind) for name in entry.names]
        return build_unknown_name_error(
            _("Nothing is called “{word}”."), self.query, names, _("Try fewer words.")
        ).message
