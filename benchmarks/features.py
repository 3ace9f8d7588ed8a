"""Benchmarks of corrections, effects, the bestiary, imports and seats. Run as a module, it floods a seat."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import pytest

from benchmarks import fixtures, screen
from benchmarks.results import Result
from benchmarks.timing import measure_median_times, measure_time_ms
from benchmarks.web import open_event_stream
from tracker.core import limits
from tracker.core.errors import UserError
from tracker.importers.dispatch import parse_roster
from tracker.importers.roster_builder import ImportOptions
from tracker.rulesets import loader

_PAGE_COUNT = 50
_CORRECTION_DEPTH = 500


def measure_corrections(directory):
    bare_key_time = screen.measure_bare_key_time()
    for combatant_count, command_count in ((12, 10), (200, 10), (12, 5000)):
        state = fixtures.create_state(
            "5e", *fixtures.build_5e_fight_script(combatant_count), "set h1 hp=1000000/1000000"
        )
        state = fixtures.execute_lines(state, *["attack h1 by=p8"] * command_count)
        with screen.launch_tracker(
            fixtures.write_save(directory / f"{combatant_count}-{command_count}", state)
        ) as tracker:
            last_command_times, tenth_command_times = [], []
            for _ in range(5):
                last_command_times.append(tracker.measure_response_time("=", "Del erase"))
                while " -9 " not in next(row for row in tracker.screen.display if row.startswith("► ")):
                    tracker.press_keys(screen.UP)
                tenth_command_times.append(tracker.measure_response_time(screen.UP))
                tracker.press_keys(screen.ESCAPE, screen.BOARD_PATTERN)
        situation = f"{combatant_count} combatants, {command_count:,} commands"
        yield Result(f"Preview of the last command, {situation}", median(last_command_times), bare_key_time, 4)
        yield Result(f"Preview of the tenth, {situation}", median(tenth_command_times), bare_key_time, 4)
    lines = ["attack h1 by=p8"] * _CORRECTION_DEPTH
    final_state = fixtures.execute_lines(state, *lines)
    times = measure_median_times(
        5,
        partial(fixtures.execute_lines, final_state, f"erase {_CORRECTION_DEPTH}"),
        partial(fixtures.execute_lines, state, *lines),
    )
    yield Result(f"Correcting {_CORRECTION_DEPTH} commands back against playing them", *times, 1.5)


def measure_effects(directory):
    modifiers = ("attack=+1d4", "deals=+1d6", "defense=+1", "takes=-1", "against=adv")
    effect_commands = [f"effect {{}} charm{'abcde'[index]} 1h {modifier}" for index, modifier in enumerate(modifiers)]
    add_commands = [
        f"add Hero side=party init=99 {fixtures.FIGHTER_STATS}",
        f"add Pirate x199 minion=no {fixtures.FIGHTER_STATS}",
    ]
    duel_state = fixtures.create_state(
        "5e", *add_commands, *(line.format("Hero,p1") for line in effect_commands), "start", "attack p1"
    )
    with screen.launch_bare_app() as bare, screen.launch_tracker(fixtures.write_save(directory, duel_state)) as tracker:
        keys = {name: screen.FIGHT_KEYS[name] for name in ("attack bar", "attack")}
        bare_times, times = screen.measure_key_times(21, (bare, {"key": ("n", "")}), (tracker, keys))
    yield Result(
        "An attack, five effects each", times.compute_median("attack"), bare_times.compute_median("key"), 2.5, 1.5
    )
    bystander_state = fixtures.execute_lines(duel_state, *(line.format("p2-199") for line in effect_commands))
    attacks = ["attack p1 miss", "attack p1"] * 10
    times = measure_median_times(
        21,
        partial(fixtures.execute_lines, bystander_state, *attacks),
        partial(fixtures.execute_lines, duel_state, *attacks),
    )
    yield Result("The same, with five effects on each of 198 bystanders, against none", *times, 1.1)


def measure_bestiary(directory):
    bare_key_time = screen.measure_bare_key_time()
    save = fixtures.write_save(directory, fixtures.create_state("5e", *fixtures.build_5e_fight_script(12)))
    for name, keys, expected_pattern in (("`a` and a letter", "ag", "Gargoyle"), ("`B`", "B", "Aboleth")):
        times = []
        for _ in range(5):
            with screen.launch_tracker(save) as tracker:
                tracker.read_output(first_byte_timeout=0.5, idle_timeout=0.5)
                times.append(tracker.measure_response_time(keys, expected_pattern))
        yield Result(f"The first {name}", median(times), bare_key_time, 25, 4)


def measure_imports(directory):
    def create_import_call(text, suffix):
        options = ImportOptions((), limits.MAX_TEMPLATES)
        return partial(parse_roster, loader.load_built_in_ruleset("5e"), text.encode(), suffix, options)

    def build_csv(row_count):
        return "Name,HP,AC,Attacks\n" + "".join(
            f"Beast {index},{index % 90 + 1},12,Bite +4 1d6+2\n" for index in range(row_count)
        )

    yield Result(
        "20,000 rows against 2,000",
        *measure_median_times(
            3, create_import_call(build_csv(20_000), ".csv"), create_import_call(build_csv(2_000), ".csv")
        ),
        12,
    )
    if srd_path := os.environ.get("SRD_MONSTERS"):
        yield Result(
            "The SRD's monsters",
            measure_time_ms(create_import_call(Path(srd_path).read_text("utf-8"), ".json")),
            1000,
            2,
        )
    aliases = "".join(f"k{index + 1}: &k{index + 1} [{f'*k{index}, ' * 9}]\n" for index in range(18))
    for limit_name, text in (
        ("size", "name: Rat\nlist:\n" + "- 1\n" * 2_000_000),
        ("values", "name: Rat\nlist: [" + "[]," * 400_000 + "]"),
        ("nesting", "name: Rat\nhp: 3\nlist: " + "[" * 900 + "]" * 900),
        ("aliases", f"name: &k0 Rat\n{aliases}"),
    ):
        yield Result(
            f"Refusing YAML for its {limit_name}",
            measure_time_ms(partial(_assert_rejected, create_import_call(text, ".yaml"))),
            1000,
            2,
        )


def _assert_rejected(import_call):
    with pytest.raises(UserError, match=r"MB|values|levels deep"):
        import_call()


def measure_seats(directory):
    save = fixtures.write_save(directory, fixtures.create_state("5e", *fixtures.build_5e_fight_script(12)))
    (directory / "config.toml").write_text('web_host = "127.0.0.1"\nweb_port = 0')
    with screen.launch_bare_app() as bare, screen.launch_tracker(save) as tracker, ExitStack() as stack:
        tracker.press_keys("W\r", "http://")
        url = urlsplit(re.search(r"http://\S+", tracker.text)[0])
        tracker.press_keys("a", "Nobody is seated")
        for _ in range(_PAGE_COUNT):
            open_event_stream(stack, url)  # none of them ever reads again
        cookie = _post_request(url, {"type": "Claim", "name": "Hero 1"}).getheader("Set-Cookie").partition(";")[0]
        tracker.wait_for_text("asks for")
        tracker.press_keys(f"\t{screen.ESCAPE}", screen.BOARD_PATTERN)
        stream, times = open_event_stream(stack, url, {"Cookie": cookie}), []
        for _ in range(11):
            tracker.press_keys(":check h1 con 10\r", "Dice ›")
            seats = (json.loads(line[5:])["seat"] for line in stream if line.startswith(b'data:{"open"'))
            question = next(seat["questions"][0]["id"] for seat in seats if seat["questions"])
            send_time = time.perf_counter()
            _post_request(url, {"type": "Answer", "question": question, "text": "12"}, cookie)
            times.append((tracker.wait_for_text(screen.BOARD_PATTERN, idle_timeout=0.02) - send_time) * 1000)
        yield Result(f"An answer reaches the screen, {_PAGE_COUNT} pages open", median(times), 200, 1)
        flood = subprocess.Popen([sys.executable, "-m", "benchmarks.features", url.geturl(), cookie])
        stack.callback(flood.kill)
        time.sleep(1)
        bare_times, times = screen.measure_key_times(
            21, (bare, {"key": ("n", "")}), (tracker, {"key": ("n", screen.BOARD_PATTERN)})
        )
        yield Result(
            "Next turn, while a seat floods", times.compute_median("key"), bare_times.compute_median("key"), 2.5, 1.5
        )


def _post_request(url, request, cookie=""):
    with closing(HTTPConnection("127.0.0.1", url.port, timeout=10)) as connection:
        headers = {"Origin": f"http://{url.netloc}", "Cookie": cookie}
        connection.request("POST", f"{url.path}seat", json.dumps(request), headers)
        return connection.getresponse()


if __name__ == "__main__":
    while True:
        _post_request(urlsplit(sys.argv[1]), {"type": "Proposal", "ticket": "stale"}, sys.argv[2])
