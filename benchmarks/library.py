"""A library of 20,000 templates, against none."""

from functools import partial

from benchmarks import fixtures, screen
from benchmarks.results import Result
from benchmarks.screen import BOARD_PATTERN, ESCAPE
from tracker.core import limits

_TEMPLATE = """[[combatant]]
name = "{name}"
hp = "4d8+4"
defense = 13
str = 2
dex = 1
attacks = "Bite +4 1d8+2; Claw +4 2d4+2"
notes = "It hunts by night, in packs, and flees when its leader falls."

"""
_CREATURE_NAMES = ("Goblin", "Ghoul", "Wolf", "Bandit", "Spider")
_KEYS = {measure: screen.FIGHT_KEYS[measure] for measure in ("next turn", "damage bar", "damage")}
_LIBRARY_KEYS = {
    "bar": ("a", "add ›"),
    "offers": ("g", r"Tab .*G\w+ of cave"),
    "completion": ("\t", r"› \W?G\w+ of cave"),
    "cancel": (ESCAPE, BOARD_PATTERN),
    "keep": ("K", "library"),
}


def measure_library(directory):
    state = fixtures.create_state("house", *fixtures.build_house_fight_script(12))
    save_with_library, save_without_library = (
        fixtures.write_save(directory / name, state) for name in ("full", "empty")
    )
    # One below the limit, since `K` adds a template.
    names = (
        f"{_CREATURE_NAMES[number % len(_CREATURE_NAMES)]} of cave {number}"
        for number in range(limits.MAX_TEMPLATES - 1)
    )
    (directory / "full" / "library").mkdir()
    (directory / "full" / "library" / "house.toml").write_text("".join(_TEMPLATE.format(name=name) for name in names))

    launch_times = screen.measure_launch_times(
        7, partial(screen.launch_tracker, save_with_library), partial(screen.launch_tracker, save_without_library)
    )
    yield Result("Launch, against no library", *launch_times, 1.2)
    bare_key_time = screen.measure_bare_key_time()
    with screen.launch_tracker(save_with_library) as tracker, screen.launch_tracker(save_without_library) as baseline:
        yield Result(
            "`a`, the first time after the file is edited", tracker.measure_response_time("a", "add ›"), bare_key_time
        )
        tracker.press_keys(ESCAPE, BOARD_PATTERN)
        times, baseline_times = screen.measure_key_times(9, (tracker, _KEYS), (baseline, _KEYS))
        for key in _KEYS:
            yield Result(
                f"{key.capitalize()}, against no library",
                times.compute_median(key),
                baseline_times.compute_median(key),
                1.2,
            )
        (times,) = screen.measure_key_times(5, (tracker, _LIBRARY_KEYS))
    yield Result("Offers for a letter typed", times.compute_median("offers"), bare_key_time, 4)
    yield Result("Tab", times.compute_median("completion"), bare_key_time, 4)
    yield Result("`K`", times.compute_median("keep"), bare_key_time, 25)
