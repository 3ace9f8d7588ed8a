"""The journal view, with the newest rows at the bottom. It reads only as much history as it displays."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice, pairwise

from tracker.core.model.events import Event, get_event_severity, get_event_type, is_announced
from tracker.core.progress import ProgressCallback, ignore_progress
from tracker.engine.combat import turns
from tracker.game import history
from tracker.game.history import HistoryNode
from tracker.game.scenes import SCENE_STARTED_EVENT
from tracker.presentation import action_summary, journal
from tracker.presentation.action_summary import EventGroup
from tracker.presentation.translator import Translator
from tracker.tui.cache import KeyedCache
from tracker.tui.components.styled_text import Line, build_line, style_text, wrap_line

# Without a limit, every key would scan a long run of history entries that have nothing to display.
MAX_SEARCHED_ENTRIES = 100
_WRAP_INDENT = 2
_TIMESTAMP_WIDTH = 3
_EXTRA_ROLL_ROWS = 1


class JournalView:
    """Renders the journal, and caches the rows of each event or action.

    Each method returns the rows that end `scroll_offset` rows above the last one, and the clamped offset.
    """

    def __init__(self) -> None:
        self._row_cache = KeyedCache[list[Line]]()
        self._group_cache = KeyedCache[list[EventGroup]]()

    def render_events(
        self, events: Iterable[Event], translate: Translator, size: tuple[int, int], scroll_offset: int
    ) -> tuple[list[Line], int]:
        """Render each of `events`, which are newest first, with all its rolls."""
        width, height = size
        self._row_cache.max_size = _compute_cache_size(height, scroll_offset)

        def get_rows(event: Event) -> list[Line]:
            arguments = (event, translate, width)
            return self._row_cache.get_or_compute(id(event), arguments, partial(_render_event, *arguments))

        return _slice_visible_rows(map(get_rows, events), height, scroll_offset)

    def render_action_summaries(
        self, undo_stack: HistoryNode | None, translate: Translator, size: tuple[int, int], scroll_offset: int
    ) -> tuple[list[Line], int]:
        """Render a summary of each action in `undo_stack`. Only the latest command's rolls may add a row."""
        width, height = size
        self._row_cache.max_size = self._group_cache.max_size = _compute_cache_size(height, scroll_offset)
        groups = self._iter_event_groups(undo_stack, None if scroll_offset else MAX_SEARCHED_ENTRIES)
        return _slice_visible_rows(self._iter_action_blocks(groups, translate, width), height, scroll_offset)

    def _iter_action_blocks(
        self, groups: Iterable[tuple[EventGroup, bool]], translate: Translator, width: int
    ) -> Iterator[list[Line]]:
        """Yield the rows of each of `groups`, skipping the rounds in which nothing happened."""
        empty_group: EventGroup = []
        newer_code = ""
        for (group, is_latest), (older_group, _) in pairwise(chain(groups, [(empty_group, False)])):
            first_event = group[0]
            is_empty_round = first_event.code == newer_code == turns.ROUND_STARTED_EVENT.code
            newer_code = first_event.code
            if is_empty_round:
                continue
            # In a fight, the round headings replace the timestamps.
            has_clock_changed = bool(older_group) and older_group[0].clock != first_event.clock
            show_timestamp = has_clock_changed and not first_event.round
            arguments = (group, translate, width, show_timestamp, is_latest)
            yield self._row_cache.get_or_compute(
                id(first_event), arguments, partial(_render_action_summary, *arguments)
            )

    def _iter_event_groups(
        self, undo_stack: HistoryNode | None, max_entries: int | None
    ) -> Iterator[tuple[EventGroup, bool]]:
        """Yield each event group, newest first, with whether it belongs to the latest command."""
        for events in _iter_event_batches(undo_stack, max_entries):
            # Events contain dicts, so they are not hashable.
            key = id(events[0]) if events else None
            groups = self._group_cache.get_or_compute(
                key, events, partial(action_summary.group_events_by_action, events)
            )
            is_latest = undo_stack is not None and events is undo_stack.events
            for group in reversed(groups):
                yield group, is_latest


def _compute_cache_size(height: int, scroll_offset: int) -> int:
    return 2 * (height + scroll_offset + 1)


def _iter_event_batches(undo_stack: HistoryNode | None, max_entries: int | None) -> Iterator[tuple[Event, ...]]:
    """Yield the events of each command, newest command first. Consecutive setup commands form one batch."""
    batches = (node.events for node in islice(history.iter_history_nodes(undo_stack), max_entries))
    for is_setup, consecutive_batches in groupby(batches, action_summary.has_only_setup_events):
        if is_setup:
            yield tuple(chain.from_iterable(reversed(list(consecutive_batches))))
        else:
            yield from consecutive_batches


def _slice_visible_rows(blocks: Iterable[list[Line]], height: int, scroll_offset: int) -> tuple[list[Line], int]:
    """Return the visible rows of `blocks`, which are newest first and read lazily, and the clamped `scroll_offset`."""
    rows: list[Line] = []
    for block in blocks:
        rows += reversed(block)
        if len(rows) >= height + scroll_offset:
            break
    scroll_offset = max(0, min(scroll_offset, len(rows) - height))
    return rows[scroll_offset : scroll_offset + height][::-1], scroll_offset


def iter_displayed_events(
    undo_stack: HistoryNode | None,
    *,
    max_entries: int | None = None,
    combatant_id: int | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Event]:
    """Yield the events that involve `combatant_id`, or all if it is None, newest first.

    Turn starts and empty rounds are omitted.
    """
    newer_code = ""
    for event in history.iter_journal_events(undo_stack, on_progress, max_entries):
        is_empty_round = event.code == newer_code == turns.ROUND_STARTED_EVENT.code
        if is_empty_round or event.code == turns.TURN_STARTED_EVENT.code:
            continue
        if combatant_id is None or combatant_id in (event.combatant_id, event.other_id):
            newer_code = event.code
            yield event


def _render_round_or_scene_heading(event: Event, translate: Translator, width: int) -> list[Line]:
    """Render a labeled separator if `event` starts a round or a scene. Otherwise, return no rows."""
    event_type = get_event_type(event)
    if event_type not in (turns.ROUND_STARTED_EVENT, SCENE_STARTED_EVENT):
        return []
    text = translate(journal.describe_event_headline(event))
    label = style_text(text, "quiet" if event_type is turns.ROUND_STARTED_EVENT else "accent")
    fill = "─" * (width - label.cell_len - len("───  "))
    return [build_line(style_text("─── ", "border"), label, style_text(" " + fill, "border"))]


def _render_event(event: Event, translate: Translator, width: int) -> list[Line]:
    if heading := _render_round_or_scene_heading(event, translate, width):
        return heading
    timestamp = translate(journal.describe_timestamp(event)).ljust(_TIMESTAMP_WIDTH) + " "
    headline = translate(journal.describe_event_headline(event))
    rolls = journal.describe_event_rolls(event)
    line = build_line(
        style_text(timestamp, "quiet"),
        style_text(headline, get_event_severity(event), "bold" if is_announced(event) else ""),
        style_text(f" · {translate(rolls)}" if rolls else "", "quiet"),
    )
    return wrap_line(line, width, indent=len(timestamp))


def _render_action_summary(
    group: EventGroup, translate: Translator, width: int, show_timestamp: bool, is_latest: bool
) -> list[Line]:
    first_event = group[0]
    if heading := _render_round_or_scene_heading(first_event, translate, width):
        return heading
    summary = action_summary.summarize_event_group(group)
    timestamp = f"{translate(journal.describe_timestamp(first_event))} " if show_timestamp else ""
    result = build_line(
        style_text(timestamp, "quiet"),
        style_text(translate(summary.result), summary.severity, "bold" if is_announced(first_event) else ""),
    )
    roll_text = translate(summary.roll_details or "")
    rolls = style_text(f" · {roll_text}" if roll_text else "", "quiet")
    max_rows = len(wrap_line(result, width, _WRAP_INDENT))
    if is_latest:
        max_rows += _EXTRA_ROLL_ROWS
    return wrap_line(build_line(result, rolls), width, _WRAP_INDENT, max_rows)
