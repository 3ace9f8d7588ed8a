"""Tests for the triggers, random tables, conditions and counters that house rules define."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.core.dice.answers import DiceMode

# The HP of a combatant that is added without `hp=`.
DEFAULT_HP = 10
MARSH_RULES = """
[conditions.incubating]
duration = "1d4 days"
then = "fever"
[conditions.fever]
label = { en = "marsh fever", fr = "fièvre des marais" }
[counters.stage]
max = 3
full = ["kill self"]
[triggers.fever_runs]
while = "fever"
every = "1d"
check = "d20+con >= 11"
pass = ["take self stage"]
fail = ["give self stage", "damage self 1d6"]
natural.20 = ["clear self fever"]
[triggers.hard_fall]
on = "zero"
who = "@party"
if = "overflow >= 5"
do = ["table self critical"]
[tables.critical]
roll = "d6"
rows = [
    { from = 1, to = 5, text = "Broken ribs", do = ["effect self slowed 1d4 days"] },
    { from = 6, to = 6, text = "Skull split", do = ["kill self"] },
]
"""


def create_driver(house_rules, script="", extends="basic"):
    """Return a driver that has run `script` under the ruleset `extends`, modified by the TOML text `house_rules`."""
    write_file("mine.toml", f'extends = "{extends}"\n{house_rules}')
    return GameDriver("mine.toml", script)


def run_counting_trigger(trigger_keys, script, amount="1"):
    """Run `script` with a trigger that adds `amount` to a counter, and return that counter's value for combatant A."""
    house_rules = (
        f'nap.enabled = true\n[conditions.hexed]\n[counters.times]\n[triggers.t]\ndo = ["give self times {amount}"]\n'
    )
    driver = create_driver(house_rules + trigger_keys, f"add Z init=9; add A init=1; {script}")
    return driver["A"]["counters"].get("times", 0)


@pytest.mark.parametrize(
    ("trigger_keys", "script", "expected_count"),
    [
        ('on = "turn_start"', "start", 0),
        ('on = "turn_start"', "start; next", 1),
        ('on = "turn_start"', "set A init=20; start", 1),
        ('on = "turn_start"', "start; damage A 10; wait 3r", 3),
        ('on = "turn_start"', "wait 3r", 0),
        ('on = "turn_start"\nwhile = "hexed"', "wait 2s; effect A hexed; wait 17s", 2),
        ('on = "turn_end"', "start; next", 0),
        ('on = "turn_end"', "start; next; next", 1),
        ('on = "damaged"', "damage A 0; damage A 10; damage A 1", 2),
        ('on = "damaged"', "effect A acid damage=1; wait 2r", 2),
        ('on = "damaged"', "set A hp=3; set A immune=fire; damage A 4 fire", 0),
        ('on = "damaged"\nwhile = "collapsed"', "damage A 10", 0),
        ('on = "damaged"\nwhile = "collapsed"', "damage A 10; damage A 1", 1),
        ('on = "damaged"\nif = "damage >= 3"', "damage A 2; damage A 3", 1),
        ('on = "zero"', "damage A 9", 0),
        ('on = "zero"', "damage A 10; damage A 1", 1),
        ('on = "healed"', "damage A 3; heal A 1", 1),
        ('on = "begins"\nwhile = "hexed"', "effect A hexed 1m; wait 2m", 1),
        ('on = "ends"\nwhile = "hexed"', "effect A hexed 1m; wait 2m; effect A hexed; clear A hexed", 2),
        ('on = "nap"', "nap; rest; nap Z", 1),
        ('on = "night"', "nap; rest nights=3", 3),
        ('on = "fight_start"', "start; round; end; start", 2),
        ('on = "fight_end"', "start; round; end; start", 1),
        ('on = "fight_start"\nwho = "@party,@allies"', "start; end; set A side=ally; start", 1),
        ('on = "fight_start"', "kill A; start", 0),
        ('every = "1h"\nwhile = "hexed"', "wait 30m; effect A hexed; wait 179m", 2),
        ('every = "1h"\nwhile = "hexed"', "effect A hexed 2h; wait 9h", 2),
        ('at = "6:00"', "wait 30h", 2),
        ('at = "6:00"', "time 5:00; wait 1h", 1),
        ('at = "6:00"', "time 7:00; wait 22h", 0),
    ],
)
def test_trigger_fires_only_when_its_keys_match(trigger_keys, script, expected_count):
    assert run_counting_trigger(trigger_keys, script) == expected_count


@pytest.mark.parametrize(
    ("event", "formula", "script", "expected"),
    [
        ("damaged", "damage", "set A resist=fire; damage A 9 fire", 9 // 2),
        ("zero", "overflow", "damage A 17", 17 - DEFAULT_HP),
        ("damaged", "5+critical", "damage A 1 crit", 5 + 1),
        ("damaged", "5+critical", "damage A 1", 5),
        # The first firing adds 3*2+0, and the second adds 3*2+6.
        ("damaged", "level*2+times", "set A level=3; damage A 1; damage A 1", 6 + 12),
    ],
)
def test_trigger_formula_reads_event_values_stats_and_counters(event, formula, script, expected):
    assert run_counting_trigger(f'on = "{event}"', script, formula) == expected


def test_disease_progresses_from_incubation_to_death():
    driver = create_driver(MARSH_RULES, "add A hp=30; dice 2; effect A incubating; wait 2d")
    driver.assert_combatant("A", conditions=["fever"])

    driver("dice 10 3; wait 1d")
    driver.assert_combatant("A", hp=30 - 3, counters={"stage": 1})
    assert "marsh fever" in driver.last_journal_lines[0]

    # Two checks pass and three fail. The first two failures deal 1 damage each, and the third reaches stage 3.
    driver("dice 11 11 1 1 2 1 3; wait 9d")
    driver.assert_combatant("A", hp=30 - 3 - 1 - 1, status="dead")


def test_natural_roll_commands_replace_pass_commands():
    driver = create_driver(MARSH_RULES, "add A; effect A fever; give A stage; dice 20; wait 9d")
    driver.assert_combatant("A", conditions=[], counters={"stage": 1})


def test_random_table_logs_and_executes_rolled_row():
    # Only A fires the trigger: the orc is not in the party, and the overflow of B is 4.
    driver = create_driver(
        MARSH_RULES, "add A side=party; add B side=party; add Orc; damage Orc 20; damage B 14; dice 5 2; damage A 15"
    )
    assert "Broken ribs" in " ".join(driver.last_journal_lines)
    driver.assert_combatant("A", conditions=["collapsed", "slowed"])

    driver("dice 6; table B critical")
    driver.assert_combatant("B", status="dead")


def test_players_dice_mode_prompts_only_for_triggers_of_party_members():
    driver = create_driver(MARSH_RULES, "add A side=party; add Orc hp=99; effect Orc fever")
    driver.game.dice_mode = DiceMode.PLAYERS
    driver("wait 1d; effect A fever")
    assert "A, marsh fever" in driver.assert_rejected("wait 1d")


@pytest.fixture
def drain_driver():
    """A driver in which a trigger has twice transferred 2 HP from A to Bat, the source of A's condition."""
    house_rules = (
        '[conditions.drained]\n[triggers.t]\nevery = "1r"\nwhile = "drained"\ndo = ["damage self 2", "heal source 2"]'
    )
    return create_driver(house_rules, "add A; add Bat hp=1/9; effect A drained by=Bat; wait 2r")


def test_source_selector_targets_source_of_condition(drain_driver):
    drain_driver.assert_combatant("A", hp=DEFAULT_HP - 2 * 2)
    drain_driver.assert_combatant("Bat", hp=1 + 2 * 2)


def test_trigger_still_fires_after_source_is_removed(drain_driver):
    drain_driver("remove Bat; wait 1r")
    drain_driver.assert_combatant("A", hp=DEFAULT_HP - 3 * 2)


def test_inapplicable_trigger_command_is_skipped_without_rolling():
    house_rules = '[triggers.t]\non = "damaged"\ndo = ["clear self prone", "kill self", "damage self 1d6", "note done"]'
    # No dice are queued, so rolling the 1d6 would raise an error.
    driver = create_driver(house_rules, "add A; damage A 1")
    assert "done" in driver.last_journal_lines[-1]


def test_triggers_fire_depth_first_then_in_definition_order():
    house_rules = """[triggers.z]\non = "zero"\ndo = ["note fourth"]
[triggers.y]\non = "damaged"\ndo = ["effect self prone", "note second"]
[triggers.x]\non = "damaged"\ndo = ["note third"]
[triggers.w]\non = "begins"\nwhile = "prone"\ndo = ["note first"]"""
    expected_notes = ["first", "second", "third", "fourth"]
    driver = create_driver(house_rules, "add A; damage A 10")
    logged_notes = [note for line in driver.last_journal_lines for note in expected_notes if note in line]
    assert logged_notes == expected_notes


def test_house_rules_override_inherited_triggers_by_name():
    house_rules = 'triggers.death_save.check = "d20 >= 15"\ntriggers.massive_damage.enabled = false'
    # Without the overrides, 99 damage would kill A, and a 14 would pass the death save.
    driver = create_driver(house_rules, "add A side=party; damage A 99; dice 14; wait 1r", "5e")
    assert driver["A"]["status"] == "down"
    assert driver["A"]["counters"]["failures"] == 1


def test_infinitely_recursive_trigger_is_rejected():
    driver = create_driver('[triggers.echo]\non = "damaged"\ndo = ["damage self 1"]', "add A hp=500")
    assert "“echo” triggers itself more than 50" in driver.assert_rejected("damage A 1")


def test_exponentially_recursive_trigger_is_rejected():
    house_rules = (
        '[triggers.echo]\non = "damaged"\nif = "damage >= 2"\ndo = ["damage self damage-1", "damage self damage-1"]'
    )
    driver = create_driver(house_rules, "add A hp=1000000000")
    assert "“echo”" in driver.assert_rejected("damage A 40")


@pytest.fixture
def stone_driver():
    """A driver in which A has taken 9 cold damage under a condition that sets `down` and `resist`."""
    house_rules = '[conditions.stone]\ndown = true\nresist = ["cold"]'
    return create_driver(house_rules, "add A; effect A stone; damage A 9 cold")


def test_condition_grants_resistance(stone_driver):
    stone_driver.assert_combatant("A", hp=DEFAULT_HP - 9 // 2)


def test_condition_sets_status_to_down_until_cleared(stone_driver):
    stone_driver.assert_combatant("A", status="down")

    stone_driver("clear A stone")
    stone_driver.assert_combatant("A", status="up")


def test_cleared_condition_does_not_start_its_successor():
    driver = create_driver(MARSH_RULES, "add A; dice 1; effect A incubating; clear A incubating; wait 2d")
    driver.assert_combatant("A", conditions=[])


def test_exact_odds_account_for_stat_changed_by_trigger():
    house_rules = """[conditions.withering]\n[triggers.t]\nwhile = "withering"\nevery = "1r"\ncheck = "d20+con >= 11"
fail = ["set self con-=5", "damage self 5"]"""
    odds = create_driver(house_rules, "add A; effect A withering; odds A 2r").reply.json_data
    # A falls only by failing both checks: 50% for the first, then 75% with con=-5.
    assert odds["up"] == pytest.approx(1 - 0.5 * 0.75)
    assert odds["exact"] is True


@pytest.mark.parametrize(
    ("house_rules", "expected_key"),
    [
        ('[triggers.t]\non = "damagd"\ndo = ["note x"]', "triggers.t.on"),
        ('[triggers.t]\non = "zero"\nwhile = "prnoe"\ndo = ["note x"]', "triggers.t.while"),
        ('[triggers.t]\non = "zero"\nwho = "@pary"\ndo = ["note x"]', "triggers.t.who"),
        ('[triggers.t]\non = "zero"\nif = "d6 > 2"\ndo = ["note x"]', "triggers.t.if"),
        ('[triggers.t]\non = "zero"\ncheck = "d20+luck >= 2"\npass = ["note x"]', "triggers.t.check"),
        ('[triggers.t]\non = "zero"\ncheck = "d20 >= 2"\nnatural.21 = ["note x"]', "natural.21"),
        ('[triggers.t]\non = "zero"\nevery = "1r"\ndo = ["note x"]', "triggers.t"),
        ('[triggers.t]\nevery = "0s"\nwhile = "prone"\ndo = ["note x"]', "triggers.t"),
        ('[triggers.t]\nat = "25:00"\ndo = ["note x"]', "triggers.t.at"),
        ('[triggers.t]\non = "zero"\ndo = ["damage slef 1"]', "triggers.t.do"),
        ('[triggers.t]\non = "zero"\ndo = ["damage self luck"]', "triggers.t.do"),
        ('[triggers.t]\non = "zero"\ndo = ["table self none"]', "triggers.t.do"),
        ('[conditions.a]\nthen = "b"', "conditions.a.then"),
        ('[counters.c]\nmax = 2\nfull = ["next"]', "counters.c.full"),
        ('[counters.c]\nrefill = "dawn"', "counters.c.refill"),
        ('[tables.t]\nroll = "d6"\nrows = [{ from = 1, to = 5, text = "x" }]', "tables.t"),
        ('[tables.t]\nroll = "d2"\nrows = [{ from = 1, to = 2, text = "x" }, { from = 2, text = "y" }]', "tables.t"),
    ],
)
def test_validation_error_names_file_and_key(run_cli, house_rules, expected_key):
    write_file("mine.toml", f'extends = "basic"\n{house_rules}')
    message = run_cli("rules", "mine.toml").err
    assert "mine.toml" in message
    assert expected_key in message.replace(": ", ".")


@pytest.mark.parametrize(
    "command",
    [
        "save a.toml",
        "import a.csv",
        "scene a.toml",
        "library a.csv",
        "keep self",
        "recap",
        "post",
        "undo",
        "dice 1",
        "next",
        "round",
        "start",
        "end",
        "reroll",
        "delay",
        "act self",
        "wait 1r",
        "skip",
        "time 6:00",
        "rest",
        "nap",
    ],
)
def test_trigger_rejects_file_history_turn_and_clock_commands(run_cli, command):
    write_file("mine.toml", f'extends = "house"\n[triggers.t]\non = "zero"\ndo = ["{command}"]')
    assert "not a command that a rule can play" in run_cli("rules", "mine.toml").err


@pytest.fixture
def prone_alarm_driver():
    """A driver in which A fell prone an hour ago, which fired a trigger that set a one-hour alarm to clear it."""
    house_rules = """[triggers.t]\non = "begins"\nwhile = "prone"\ndo = ['alarm Up 1h do="clear self prone"']"""
    return create_driver(house_rules, "add A; add B; effect A prone; wait 1h")


def test_alarm_set_by_trigger_resolves_self_to_trigger_owner(prone_alarm_driver):
    prone_alarm_driver.assert_combatant("A", conditions=[])


def test_alarm_set_by_trigger_expires_after_owner_is_removed(prone_alarm_driver):
    prone_alarm_driver("effect B prone; remove B; wait 2h")
    assert prone_alarm_driver.state["alarms"] == []


def test_trigger_is_skipped_when_earlier_trigger_clears_its_condition():
    house_rules = """[triggers.first]\non = "damaged"\ndo = ["clear self prone"]
[triggers.second]\non = "damaged"\nwhile = "prone"\ndo = ["kill self"]"""
    driver = create_driver(house_rules, "add A; effect A prone; damage A 1")
    driver.assert_combatant("A", status="up")


def test_trigger_fires_only_for_listed_damage_types():
    trigger_keys = 'on = "damaged"\ndamage_types = ["fire", "acid"]'
    assert run_counting_trigger(trigger_keys, "damage A 1; damage A 1 cold; damage A 1 fire; damage A 1 acid") == 2


BRANCHING_TRIGGER_KEYS = """on = "damaged"
if = "k > 0"
do = ["take self k", "damage self 1", "heal self 1", "damage self 1", "heal self 1", "give self k"]"""


@pytest.mark.parametrize(
    ("trigger_keys", "script", "line"),
    [
        (BRANCHING_TRIGGER_KEYS, "add A hp=100 party; give A k 30", "damage A 1"),
        ('on = "turn_start"\ndo = ["add Z"]', "add Z init=1; start", "wait 1h"),
        ('on = "nap"\ndo = ["add Z"]', 'add Z x20 hp=999999; alarm culprit every=1r do="damage @all 1"', "wait 365d"),
    ],
    ids=["branching", "adding combatants", "targeting all combatants"],
)
def test_step_limit_error_names_trigger_or_alarm(trigger_keys, script, line, monkeypatch):
    # A lower limit is faster. `test_exponentially_recursive_trigger_is_rejected` reaches the real one.
    monkeypatch.setattr("tracker.core.limits.MAX_TRIGGER_STEPS", 1500)
    ruleset_path = write_file("runaway.toml", f'extends = "basic"\n[counters.k]\n[triggers.culprit]\n{trigger_keys}')
    driver = GameDriver(str(ruleset_path), script, DiceMode.AUTO)
    assert "culprit" in driver.assert_rejected(line)
