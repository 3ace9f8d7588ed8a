"""The builder of recap documents, for a campaign or one scene, and of incremental posts."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from operator import itemgetter

from msgspec import Struct, msgpack
from msgspec.structs import replace

from tracker.core.errors import UserError
from tracker.core.i18n.messages import Message, Translatable, _, join_with_dots
from tracker.core.model.combatant import Combatant
from tracker.core.model.events import Event
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import health, turns
from tracker.engine.plugin import Plugin
from tracker.engine.roles import EncounterTotalsRole
from tracker.game import history
from tracker.game.history import POSTED_EVENT
from tracker.game.scenes import SCENE_STARTED_EVENT
from tracker.game.state import GameState
from tracker.presentation import journal
from tracker.presentation.name_lists import summarize_combatant_names
from tracker.presentation.player_view.projection import (
    PublicCombatant,
    build_player_view,
    build_public_name_resolver,
    describe_public_health,
    is_notable_event,
    iter_public_events,
)
from tracker.presentation.recap.markup import MarkupFormat
from tracker.presentation.sheet import STATUS_LABELS
from tracker.presentation.translator import Translator

MAX_POST_LENGTH = 2_000

_LINES_PER_BLOCK = 1_000
_OMITTED_EVENT_CODES = {turns.TIME_PASSED_EVENT.code, health.NO_DAMAGE_EVENT.code}


class _SceneBuffer(Struct):
    """The lines of one scene. The journal is read backwards, so they are all buffered before any is output."""

    title: str = ""
    # Pairs of a round number and a text, newest first.
    uncompressed_lines: list[tuple[int, str]] = []
    # The lines that were added before `uncompressed_lines`.
    compressed_blocks: list[bytes] = []

    def add_line(self, round_number: int, text: str) -> None:
        if len(self.uncompressed_lines) == _LINES_PER_BLOCK:
            self.compressed_blocks.append(zlib.compress(msgpack.encode(self.uncompressed_lines)))
            self.uncompressed_lines = []
        self.uncompressed_lines.append((round_number, text))

    def iter_lines_oldest_first(self) -> Iterator[tuple[int, str]]:
        yield from reversed(self.uncompressed_lines)
        for block in reversed(self.compressed_blocks):
            yield from reversed(msgpack.decode(zlib.decompress(block), type=list[tuple[int, str]]))


class RecapBuilder:
    """Builds one document or one post. An instance is single-use, since it accumulates damage totals."""

    def __init__(
        self,
        state: GameState,
        translate: Translator,
        markup: MarkupFormat,
        *,
        for_players: bool,
        show_foe_health: bool = True,
    ) -> None:
        self._state = state
        self._translate = translate
        self._markup = markup
        self._for_players = for_players
        self._hide_foe_health = for_players and not show_foe_health
        self._damage_by_combatant_id: Counter[int | None] = Counter()

    def format_document(self, scene_number: int | None = None, on_progress: ProgressCallback = ignore_progress) -> str:
        """Return the lines of `iter_document_lines` as one string."""
        return "".join(self.iter_document_lines(scene_number, on_progress))

    def iter_document_lines(
        self, scene_number: int | None = None, on_progress: ProgressCallback = ignore_progress
    ) -> Iterator[str]:
        """Return the newline-terminated lines of the recap of scene `scene_number`, or of all scenes if it is None.

        Scenes are numbered from 1, or backwards from -1. Raise `UserError` if `scene_number` is out of range.
        """
        events = history.iter_journal_events(self._state.undo_stack, on_progress)
        scenes = self._collect_scenes_and_damage(events, last_only=scene_number == -1)
        if scene_number is None:
            selected_scenes = scenes
        elif 0 < abs(scene_number) <= len(scenes):
            index = scene_number - 1 if scene_number > 0 else scene_number
            selected_scenes = [scenes[index]]
        else:
            raise UserError("There is no scene {number}: the last is {last}.", number=scene_number, last=len(scenes))
        lines = self._iter_scene_and_summary_lines(selected_scenes, with_summary=selected_scenes[-1] is scenes[-1])
        return (f"{line}\n" for line in lines)

    def build_post_parts(self, on_progress: ProgressCallback = ignore_progress) -> list[str]:
        """Return the events since the last post and the current status, in parts of at most `MAX_POST_LENGTH`."""
        events = history.iter_journal_events(self._state.undo_stack, on_progress)
        scenes = self._collect_scenes_and_damage(takewhile(lambda event: event.code != POSTED_EVENT.code, events))
        lines: list[str] = []
        for scene in scenes:
            if scene.uncompressed_lines or scene is scenes[-1]:
                lines += self._iter_scene_lines(scene)
                lines.append("")
        lines += self._iter_public_status_lines()
        return _join_lines_into_post_parts(lines)

    def _collect_scenes_and_damage(self, events: Iterable[Event], *, last_only: bool = False) -> list[_SceneBuffer]:
        """Split `events`, which are newest first, into scenes, and return the scenes oldest first."""
        default_title = self._translate(_("Untitled encounter"))
        scenes = [_SceneBuffer(self._state.encounter.title or default_title)]
        for event, message in self._iter_events_with_messages(self._accumulate_damage(events)):
            if event.code == SCENE_STARTED_EVENT.code:
                if last_only:
                    break
                scenes.append(_SceneBuffer(str(event.values["previous"]) or default_title))
            elif is_notable_event(event) and event.code not in _OMITTED_EVENT_CODES:
                scenes[-1].add_line(event.round, self._markup.format_list_item(self._translate(message)))
        # The party's setup before the first scene does not count as a scene.
        if len(scenes) > 1 and not scenes[-1].uncompressed_lines:
            scenes.pop()
        return scenes[::-1]

    def _accumulate_damage(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yield `events` unchanged, adding the HP lost in each one to the damage totals."""
        for event in events:
            self._damage_by_combatant_id[event.combatant_id] += event.hp_lost
            yield event

    def _iter_events_with_messages(self, events: Iterable[Event]) -> Iterator[tuple[Event, Message]]:
        if self._for_players:
            public_events = iter_public_events(self._state, events)
            return ((public_event.event, public_event.message) for public_event in public_events)
        return ((event, journal.describe_event_with_rolls(event)) for event in events)

    def _iter_scene_and_summary_lines(self, scenes: list[_SceneBuffer], *, with_summary: bool) -> Iterator[str]:
        for index, scene in enumerate(scenes):
            if index > 0:
                yield ""
            yield from self._iter_scene_lines(scene)
        summary_lines = list(self._iter_summary_lines()) if with_summary else []
        if summary_lines:
            yield from ("", self._format_subheading(_("The reckoning")), "", *summary_lines)

    def _iter_scene_lines(self, scene: _SceneBuffer) -> Iterator[str]:
        yield self._markup.format_heading(0, scene.title)
        for round_number, lines in groupby(scene.iter_lines_oldest_first(), itemgetter(0)):
            heading = _("Round {number}", number=round_number) if round_number else _("Outside the fight")
            yield from ("", self._format_subheading(heading), "")
            yield from (text for _round_number, text in lines)

    def _format_subheading(self, heading: Message) -> str:
        return self._markup.format_heading(1, self._translate(heading))

    def _iter_summary_lines(self) -> Iterator[str]:
        """Yield the final state of the combatants, then the totals that plugins record."""
        encounter = self._state.encounter
        combatants = [*encounter.combatants, *encounter.removed_combatants]
        if self._for_players:
            name_resolver = build_public_name_resolver(self._state)
            combatants = [
                replace(combatant, name=name_resolver.register_and_resolve_name(combatant.id, combatant.name) or "")
                for combatant in combatants
                if combatant.is_visible_to_players
            ]

        # Minions that have the same final state share a line.
        groups: dict[tuple[str, int | None], list[Combatant]] = {}
        for combatant in combatants:
            if combatant.marker or not encounter.find_combatant(combatant.id):
                continue
            if parts := self._describe_final_state(combatant):
                text = self._translate(_("{parts:parts}", parts=parts))
                groups.setdefault((text, None if combatant.minion else combatant.id), []).append(combatant)
        for (text, _combatant_id), group in groups.items():
            yield self._markup.format_list_item(text, self._translate(summarize_combatant_names(group)))

        for ledger in self._state.ruleset.list_plugins(EncounterTotalsRole):
            for total in ledger.iter_recap_totals(combatants, for_players=self._for_players):
                yield from ("", self._markup.escape(self._translate(total)))

    def _describe_final_state(self, combatant: Combatant) -> list[Translatable]:
        """Describe the state of `combatant`, or return no parts for an unaffected combatant outside the party."""
        ruleset = self._state.ruleset
        plugin_lines: list[Translatable] = []
        for iter_recap_lines in ruleset.get_plugin_overrides(Plugin.iter_recap_lines):
            plugin_lines += iter_recap_lines(ruleset, combatant)
        if combatant.side != "party":
            is_unaffected = combatant.hp == combatant.max_hp and not plugin_lines
            is_health_hidden = self._hide_foe_health and combatant.side == "foe"
            if ruleset.is_up(combatant) and (is_unaffected or is_health_hidden):
                return []
            if self._for_players or combatant.minion:
                health_label, _severity = describe_public_health(ruleset, combatant)
                return [health_label]
        return [
            STATUS_LABELS[ruleset.get_combatant_status(combatant)],
            _("{hp}/{max_hp} HP", hp=combatant.hp, max_hp=combatant.max_hp),
            _("damage taken: {amount}", amount=self._damage_by_combatant_id[combatant.id]),
            *plugin_lines,
        ]

    def _iter_public_status_lines(self) -> Iterator[str]:
        """Yield the current round, then the public status of each squad and combatant."""
        view = build_player_view(self._state, self._translate, show_foe_health=not self._hide_foe_health)
        yield self._format_subheading(join_with_dots(*filter(None, [view.round_heading, view.acting_name, view.time])))
        yield ""
        groups = groupby(view.combatants, lambda combatant: "" if combatant.side == "party" else combatant.squad)
        for squad, members in groups:
            if squad:
                yield self._format_squad_status(squad, members)
            else:
                yield from map(self._format_combatant_status, members)

    def _format_squad_status(self, squad: str, members: Iterable[PublicCombatant]) -> str:
        health_counts = Counter(member.health.text for member in members)
        status = ", ".join(f"{label} ×{count}".strip() for label, count in health_counts.items())
        return self._markup.format_list_item(status, squad)

    def _format_combatant_status(self, combatant: PublicCombatant) -> str:
        health_text = combatant.health.text
        if combatant.hp is not None:
            health_text = self._translate(_("{hp}/{max_hp} HP", hp=combatant.hp, max_hp=combatant.max_hp))
        parts = [health_text, *(condition.text for condition in combatant.conditions)]
        if status := ", ".join(filter(None, parts)):
            return self._markup.format_list_item(status, combatant.name)
        return self._markup.format_list_item(combatant.name)


def _join_lines_into_post_parts(lines: Iterable[str]) -> list[str]:
    """Join `lines` into parts of at most `MAX_POST_LENGTH` characters, splitting only the lines that exceed it."""
    parts = [""]
    for line in lines:
        for start in range(0, max(1, len(line)), MAX_POST_LENGTH):
            chunk = line[start : start + MAX_POST_LENGTH]
            if len(parts[-1]) + len(chunk) > MAX_POST_LENGTH:
                parts.append("")
            parts[-1] += chunk + "\n"
    stripped_parts = (part.strip("\n") for part in parts)
    return [part for part in stripped_parts if part]
