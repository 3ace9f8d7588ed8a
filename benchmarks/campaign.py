"""Benchmarks of a long campaign: a long journal, many saves, and a wait with a large poisoned party."""

from contextlib import closing
from functools import partial
from statistics import median

from benchmarks import fixtures, screen
from benchmarks.results import Result
from benchmarks.screen import BOARD_PATTERN, DELETE, DOWN, ENTER, ESCAPE
from benchmarks.timing import measure_median_times
from tracker.storage.saves.save_file import SaveFile

# The bound and the goal, in keys of the bare application.
_RESPONSE_BOUNDS = 25, 4
_REPEATED_COMMANDS = ("damage @foes 2d6", "heal @foes 12", "effect p8 stunned 1r", "next")
_KEYS = {measure: screen.FIGHT_KEYS[measure] for measure in ("next turn", "damage bar", "damage")}
_ENCOUNTER_LIST_PATTERN = "Your encounters"


def _iter_campaign_states(*journal_lengths):
    """Yield each of `journal_lengths`, with the state of one campaign when its journal has that many events.

    Cook appears only in the first events, so a search for that name reads the whole journal.
    """
    add_commands = (
        f"add Lookout side=party init=99 {fixtures.FIGHTER_STATS}",
        f"add Pirate x11 minion=no {fixtures.FIGHTER_STATS}",
    )
    state = fixtures.create_state(
        "house", "title Raid", *add_commands, "start", "add Cook side=party init=-99", "kill Cook"
    )
    event_count = 0
    for journal_length in journal_lengths:
        while event_count < journal_length:
            for line in _REPEATED_COMMANDS:
                state = fixtures.execute_lines(state, line)
                event_count += len(state.undo_stack.entry.events)
        yield journal_length, state


def measure_long_journals(directory):
    saves = {
        event_count: fixtures.write_save(directory / str(event_count), state)
        for event_count, state in _iter_campaign_states(200, 20_000, 200_000)
    }
    yield from _compare_journal_lengths(saves[200_000], saves.pop(200))
    bare_key_time, memory_by_event_count = screen.measure_bare_key_time(), {}
    for event_count, save in saves.items():
        with screen.launch_tracker(save) as tracker:
            yield from _measure_journal_reading_keys(tracker, f"{event_count:,} events", bare_key_time)
            memory_by_event_count[event_count] = tracker.read_peak_memory_mib()
    yield Result(
        "Peak memory after these, 200,000 events against 20,000",
        *reversed(memory_by_event_count.values()),
        1.1,
        unit="MiB",
    )


def _compare_journal_lengths(long_save, short_save):
    label = "200,000 events against 200"
    launch_times = screen.measure_launch_times(
        5, partial(screen.launch_tracker, long_save), partial(screen.launch_tracker, short_save)
    )
    yield Result(f"Launch, {label}", *launch_times, 1.5)
    with screen.launch_tracker(long_save) as tracker, screen.launch_tracker(short_save) as baseline:
        times, short_times = screen.measure_key_times(7, (tracker, _KEYS), (baseline, _KEYS))
    for key in ("next turn", "damage"):
        yield Result(f"{key.capitalize()}, {label}", times.compute_median(key), short_times.compute_median(key), 1.5)
    with closing(SaveFile(long_save)) as long_file, closing(SaveFile(short_save)) as short_file:
        yield Result(
            f"A command and its save, {label}",
            *measure_median_times(51, _create_save_step(long_file), _create_save_step(short_file)),
            1.5,
        )


def _create_save_step(file):
    state = file.read_state()

    def execute_and_save():
        nonlocal state
        state = fixtures.execute_lines(state, "note x")
        file.write_state(state)

    return execute_and_save


def _measure_journal_reading_keys(tracker, label, bare_key_time):
    """Yield the times of keys that read the whole journal. Only the first frame, which shows progress, has a bound."""
    tracker.press_keys("/cook" + ENTER, BOARD_PATTERN)
    journal_times, recap_times, copy_times = [], [], []
    for number in range(3):
        tracker.press_keys(f":note {number}" + ENTER, BOARD_PATTERN)  # invalidates the cached search
        journal_times.append(tracker.press_keys("L", r"Journal · Cook(?! · searching)"))
        tracker.press_keys(ESCAPE, BOARD_PATTERN)
    tracker.press_keys("R", "recap ›")
    recap_times.append(tracker.press_keys(ENTER, "recap is in"))
    tracker.press_keys("o", _ENCOUNTER_LIST_PATTERN)
    for number in range(1, 4):
        copy_times.append(tracker.press_keys("c", rf"( \(copy\)){{{number}}}[\s\S]*c copy"))
    for key, times in (("`L`", journal_times), ("`R`", recap_times), ("A copy", copy_times)):
        first_frame_time, finish_time = map(median, zip(*times, strict=True))
        yield Result(f"{key}, first frame, {label}", first_frame_time, bare_key_time, *_RESPONSE_BOUNDS)
        yield Result(f"{key}, finished, {label}", finish_time, bare_key_time)


def measure_encounter_list(directory):
    bare_key_time = screen.measure_bare_key_time()
    state = fixtures.create_state("house", *fixtures.build_house_fight_script(12), "title Raid")
    for save_count in (500, 5000):
        save = fixtures.write_save(directory / str(save_count), state)
        files = list(save.parent.glob(f"{save.name}*"))
        for number in range(1, save_count):
            for file in files:
                file.with_name(f"{number}-{file.name}").hardlink_to(file)  # quicker to make than a copy
        keys = {
            "`o`": ("o", _ENCOUNTER_LIST_PATTERN),
            "down": (DOWN, ""),
            "A delete": (DELETE, "Deleted"),
            "back": (ESCAPE, BOARD_PATTERN),
        }
        with screen.launch_tracker(save) as tracker:
            tracker.press_keys("n")  # sorts the open encounter first, so that another is deleted
            (times,) = screen.measure_key_times(5, (tracker, keys))
            tracker.press_keys("o", _ENCOUNTER_LIST_PATTERN)
            first_frame_time, finish_time = tracker.press_keys("/zz", "Nothing matches")
        for key in ("`o`", "A delete"):
            yield Result(f"{key}, {save_count:,} saves", times.compute_median(key), bare_key_time, *_RESPONSE_BOUNDS)
        yield Result(f"A search, first frame, {save_count:,} saves", first_frame_time, bare_key_time, *_RESPONSE_BOUNDS)
        yield Result(f"A search, finished, {save_count:,} saves", finish_time, bare_key_time)


def measure_wait_warning(directory):
    bare_key_time = screen.measure_bare_key_time()
    for party_size in (6, 200):
        # The stats differ, since identical combatants share one computation.
        party = [f"add Hero side=party hp={20 + number % 40} con={number // 40}" for number in range(party_size)]
        save = fixtures.write_save(directory / str(party_size), fixtures.create_state("house", *party, "poison @all"))
        first_risk_times = []
        with screen.launch_tracker(save) as tracker:
            for _ in range(3):
                tracker.press_keys("w1h", "wait › 1h")
                first_risk_times.append(tracker.measure_response_time(ENTER, "first danger"))
                tracker.wait_for_text("go on", timeout=60)
                tracker.press_keys(ESCAPE, BOARD_PATTERN)
            tracker.press_keys("w1h", "wait › 1h")
            finish_time = tracker.measure_response_time(ENTER, "go on")
        yield Result(
            f"The first danger, {party_size} poisoned", median(first_risk_times), bare_key_time, *_RESPONSE_BOUNDS
        )
        yield Result(f"Everyone weighed, {party_size} poisoned", finish_time, bare_key_time)
