"""Keys with forms, areas and effects in play, the cost of an aura to bystanders, and `lookup`."""

from functools import partial
from statistics import median

from benchmarks import fixtures, screen
from benchmarks.results import Result
from benchmarks.timing import measure_median_times

_KEY_BOUNDS = {12: (2.5, 1.5), 200: (2.5, 1.5), 2000: (3, 1.5)}
_KEYS = screen.FIGHT_KEYS | {
    "area menu": ("Z", "Areas and auras"),
    "-close the area menu": (screen.ESCAPE, screen.BOARD_PATTERN),
    "opportunity menu": ("O", "opportunity attack on"),
    "opportunity attack": (screen.ENTER, screen.BOARD_PATTERN),
}
_KEY_PRESS_COUNT = 15
# A menu replaces the whole board, so it has the bounds of a new page.
_MENU_BOUNDS = (25, 4)
_AURA_ABILITIES = "Glow aura=inside saves=+2 defense=+1; Embers aura=start 1 fire direct"
_MODIFIERS = ("attack=+1d4 if=melee", "deals=+1d6", "dex=+2", "max_hp=+5", "against=adv")


def _build_fight_script(combatant_count):
    """Return the commands for a fight in which all have five effects, a quarter a form, and eight are in an aura."""
    return [
        f"add Hero x4 side=party {fixtures.FIGHTER_STATS}",
        f"add Pirate x{combatant_count - 4} minion=no {fixtures.FIGHTER_STATS}",
        f'set h1 attacks+="{_AURA_ABILITIES}"',
        f"form p1-{combatant_count // 4} Tarrasque",
        "enter h2-4 glow",
        "enter p4-8 embers",
        *(f"effect @all charm{letter} 1h {modifier}" for letter, modifier in zip("abcde", _MODIFIERS, strict=True)),
        "set @party hp=90000/90000",
        "start",
    ]


def measure_characters(directory):
    for combatant_count, bounds in _KEY_BOUNDS.items():
        state = fixtures.create_state("5e", *_build_fight_script(combatant_count))
        save = fixtures.write_save(directory / str(combatant_count), state)
        with screen.launch_bare_app() as bare, screen.launch_tracker(save) as tracker:
            bare_times, times = screen.measure_key_times(_KEY_PRESS_COUNT, (bare, {"key": ("n", "")}), (tracker, _KEYS))
        for measure in (name for name in times if not name.startswith("-")):
            label = f"{measure.capitalize()}, {combatant_count:,} combatants"
            yield Result(
                label,
                times.compute_median(measure),
                bare_times.compute_median("key"),
                *(_MENU_BOUNDS if measure.endswith("menu") else bounds),
            )
    yield _measure_bystanders()
    yield _measure_first_lookup(directory)


def _measure_bystanders():
    plain_state = fixtures.create_state(
        "5e", f"add Hero x4 side=party {fixtures.FIGHTER_STATS}", f"add Pirate x196 {fixtures.FIGHTER_STATS}", "start"
    )
    aura_state = fixtures.execute_lines(plain_state, f'set h1 attacks+="{_AURA_ABILITIES}"', "enter h2-4 glow")
    lines = ["attack p1 by=p2", "check p3 dex 10 save", "next"] * 10
    times = measure_median_times(
        21, *(partial(fixtures.execute_lines, state, *lines) for state in (aura_state, plain_state))
    )
    return Result("Attacks, saves and turns of 196 bystanders of two auras, against no aura", *times, 1.1)


def _measure_first_lookup(directory):
    save = fixtures.write_save(directory / "lookup", fixtures.create_state("5e", *fixtures.build_5e_fight_script(12)))
    times = []
    for _ in range(5):
        with screen.launch_tracker(save) as tracker:
            tracker.press_keys(":lookup troll", "lookup troll")
            times.append(tracker.measure_response_time(screen.ENTER, "Multiattack"))
    return Result("The first `lookup`", median(times), screen.measure_bare_key_time(), 25, 4)
