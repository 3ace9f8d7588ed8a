"""Launch, keys and memory against the bare application, as the fight grows."""

import subprocess
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from benchmarks import fixtures, screen
from benchmarks.results import Result
from benchmarks.timing import measure_time_ms

# The bound and the goal, by the number of combatants.
_LAUNCH_BOUNDS = {12: (1.5, 1.1), 200: (1.6, 1.15), 2000: (2, 1.3)}
_KEY_BOUNDS = {12: (2.5, 1.5), 200: (2.5, 1.5), 2000: (3, 1.5)}
_MEMORY_BOUNDS = {12: (1.5, 1.25), 200: (1.55, 1.25), 2000: (1.75, 1.4)}
# A measure whose name starts with a dash only sets up the next one.
_FIGHT_AND_SPELL_KEYS = screen.FIGHT_KEYS | {
    "-spell": (":cast bless h2 by=h2", r"= Hero 2"),
    "cast": (screen.ENTER, "Hero 2 uses Bless"),
    "-hit": (":dice 9\r:attack h1 by=p8\r", "Shield can change"),
    "reaction": ("\t", "Pirate 8 misses Hero 1"),
    "undo": ("u", "Shield can change"),
}
_LAUNCH_COUNT = 21
_KEY_PRESS_COUNT = 21
_IDLE_SECONDS = 3


def _write_fight_save(directory, combatant_count):
    return fixtures.write_save(
        directory / str(combatant_count), fixtures.create_state("5e", *fixtures.build_5e_fight_script(combatant_count))
    )


def measure_launch(directory):
    saves = {combatant_count: _write_fight_save(directory, combatant_count) for combatant_count in _LAUNCH_BOUNDS}
    launchers = [partial(screen.launch_tracker, save) for save in saves.values()]
    bare_time, *times = screen.measure_launch_times(_LAUNCH_COUNT, screen.launch_bare_app, *launchers)
    for (combatant_count, bounds), launch_time in zip(_LAUNCH_BOUNDS.items(), times, strict=True):
        yield Result(f"Launch, {combatant_count:,} combatants", launch_time, bare_time, *bounds)
    launchers = [
        partial(
            screen.launch_tracker,
            fixtures.write_toml_encounter(directory / f"by-hand-{combatant_count}", combatant_count),
        )
        for combatant_count in _LAUNCH_BOUNDS
    ]
    bare_time, *times = screen.measure_launch_times(_LAUNCH_COUNT, screen.launch_bare_app, *launchers)
    for (combatant_count, bounds), launch_time in zip(_LAUNCH_BOUNDS.items(), times, strict=True):
        yield Result(f"Launch, {combatant_count:,} written by hand", launch_time, bare_time, *bounds)
    for subcommand, argument in (("run", "-"), ("show", saves[12])):
        bare_time, launch_time = screen.measure_launch_times(
            _LAUNCH_COUNT, screen.launch_bare_app, partial(_run_to_exit, subcommand, argument)
        )
        yield Result(f"`tracker {subcommand}`", launch_time, bare_time, 0.5)


@contextmanager
def _run_to_exit(*arguments):
    """Run `tracker` with `arguments`, and yield an object whose launch time is the time until it exits."""
    run_command = partial(
        subprocess.run,
        [*screen.INSTALLED_TRACKER_COMMAND, *arguments],
        input=b"add Anne",
        capture_output=True,
        check=True,
    )
    yield SimpleNamespace(launch_time_ms=measure_time_ms(run_command))


def measure_keys(directory):
    for combatant_count, bounds in _KEY_BOUNDS.items():
        with (
            screen.launch_bare_app() as bare,
            screen.launch_tracker(_write_fight_save(directory, combatant_count)) as tracker,
        ):
            bare_times, times = screen.measure_key_times(
                _KEY_PRESS_COUNT, (bare, {"key": ("n", "")}), (tracker, _FIGHT_AND_SPELL_KEYS)
            )
            for measure in (name for name in times if not name.startswith("-")):
                label = f"{measure.capitalize()}, {combatant_count:,} combatants"
                yield Result(label, times.compute_median(measure), bare_times.compute_median("key"), *bounds)
            memory = tracker.read_peak_memory_mib(), bare.read_peak_memory_mib()
            yield Result(
                f"Peak memory, {combatant_count:,} combatants", *memory, *_MEMORY_BOUNDS[combatant_count], unit="MiB"
            )
            if combatant_count == max(_KEY_BOUNDS):
                yield Result(
                    f"Idle processor time, {combatant_count:,} combatants",
                    *_measure_idle_cpu_time(tracker, bare),
                    1,
                    unit="ms/s",
                )


def _measure_idle_cpu_time(*programs):
    for program in programs:
        program.read_output(first_byte_timeout=1, idle_timeout=1)  # the forecasts must have ended
    start_times = [program.read_cpu_time_ms() for program in programs]
    time.sleep(_IDLE_SECONDS)
    return [
        (program.read_cpu_time_ms() - start_time) / _IDLE_SECONDS
        for program, start_time in zip(programs, start_times, strict=True)
    ]
