"""Tests for the `scene` command, and for the state that carries over between encounters."""

import pytest

from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file

MAX_ALARM_COUNT = 100

AMBUSH_TOML = """title = "Ambush"
rules = "pirate"
setup = ["effect @foes surprised 1r"]
[[combatant]]
name = "Anne"
side = "party"
[[combatant]]
name = "Guide"
side = "ally"
[[combatant]]
name = "Soldat"
count = 2
"""


@pytest.fixture
def driver():
    """A fight one minute after its start, with `ambush.toml` in the working directory."""
    write_file("ambush.toml", AMBUSH_TOML)
    return GameDriver(
        "pirate",
        "add Anne side=party hp=40 init=9; add Mousse side=ally init=3; add Soldat x3 init=1; add Tide marker init=0;"
        "start; damage Anne 12; give Anne rum 2; effect Anne drunk 5m; alarm Dawn 1h; wait 1m",
    )


@pytest.fixture
def write_save(run_cli):
    """Return a function that executes `script` under the `house` ruleset and saves the result to `path`."""

    def run_script(path, script):
        result = run_cli("run", "-", "--rules", "house", "--save", path, script=script.replace(";", "\n"))
        assert result.status == 0, result.err

    return run_script


def test_scene_keeps_party_state_and_timers(driver):
    driver("scene ambush.toml").assert_combatant("Anne", hp=40 - 12, counters={"rum": 2}, conditions=["drunk"])
    driver("wait 4m").assert_combatant("Anne", conditions=[])


def test_scene_replaces_foes_and_title(driver):
    driver("scene ambush.toml")
    assert driver.turn_order == ["Anne", "Mousse", "Guide", "Soldat 1", "Soldat 2"]
    assert driver.state["title"] == "Ambush"


def test_scene_ends_fight_and_keeps_clock_and_alarms(driver):
    driver("scene ambush.toml")
    assert driver.turn == (0, None, 60)
    assert driver.state["alarms"] == ["Dawn"]


def test_scene_executes_setup_commands(driver):
    driver("scene ambush.toml").assert_combatant("Soldat 2", conditions=["surprised"])


def test_scene_is_one_undo_step(driver):
    encounter_before = driver.game.encounter
    driver("scene ambush.toml; undo")
    assert driver.game.encounter == encounter_before


def test_scene_does_not_modify_its_file(driver, tmp_path):
    driver("scene ambush.toml; undo")
    assert (tmp_path / "ambush.toml").read_text("utf-8") == AMBUSH_TOML


def test_scene_can_be_loaded_twice_by_title(driver, directories):
    write_file(directories.scenes_directory / "one.toml", AMBUSH_TOML)
    driver("scene ambush; kill s1; scene AMBUSH")
    assert driver.list_values("status") == ["up"] * 5


def test_save_loaded_as_scene_adds_living_combatants_and_timers(driver, run_cli):
    script = "add Anne side=party\nadd Rat x2\nkill r1\nwait 3h\neffect r2 dazed 1m\nalarm Flood 2m"
    run_cli("run", "-", "--rules", "pirate", "--save", "cellar.toml", script=script)

    driver("scene cellar.toml")
    assert driver.turn_order == ["Anne", "Mousse", "Rat 2"]

    driver("wait 59s").assert_combatant("Rat 2", conditions=["dazed"])
    assert driver.state["alarms"] == ["Flood", "Dawn"]

    driver("wait 61s").assert_combatant("Rat 2", conditions=[])
    assert driver.state["alarms"] == ["Dawn"]


def test_scene_for_other_ruleset_reports_skipped_setup_command(driver):
    write_file(
        "lab.toml", 'rules = "biohazard"\nsetup = ["use Zombie spray"]\n[[combatant]]\nname = "Zombie"\nribbons = 2'
    )
    driver("scene lab.toml")
    assert "use Zombie spray" in " ".join(driver.last_journal_lines)
    driver.assert_combatant("Zombie", conditions=[])


@pytest.mark.parametrize("command", ["save out.toml", "import ambush.toml", "undo", "damage Nobody 1"])
def test_scene_with_invalid_setup_command_is_rejected(driver, command):
    write_file("bad.toml", f'setup = ["{command}"]\n[[combatant]]\nname = "Rat"')
    assert "setup, line 1" in driver.assert_rejected("scene bad.toml")


def test_indemnity_persists_after_death_and_scene_change(driver):
    leg_indemnity, eye_indemnity = 35, 10
    driver("maim Mousse leg; kill Mousse; maim Anne eye; remove Mousse; scene ambush.toml; ledger")
    ledger_lines = [ENGLISH_TRANSLATOR(line) for line in driver.reply.lines]
    [mousse_line] = [line for line in ledger_lines if "Mousse" in line]
    assert "dead" in mousse_line
    assert "a leg 35" in mousse_line
    assert driver.state["owed"] == leg_indemnity + eye_indemnity
    assert driver("pay Mousse").state["owed"] == eye_indemnity
    assert driver("undo").state["owed"] == leg_indemnity + eye_indemnity


def test_burn_earns_indemnity(driver):
    # Fire damage above half of the 40 maximum HP is a burn, which costs 2d10 Charisma and earns 100 gold.
    driver("dice 1 1; damage Anne 21 fire").assert_combatant("Anne", owed=100)
    driver("pay").assert_combatant("Anne", owed=0, indemnity=100)


def test_import_drops_wounds_that_ruleset_does_not_support(run_cli):
    script = "add A hp=30\ndice pass\ndamage A 10\ndamage A 3 temp"
    run_cli("run", "-", "--rules", "galactic", "--save", "old.toml", script=script)
    GameDriver("basic", "import old.toml; rest").assert_combatant("A", hp=30, conditions=[])


def test_durations_in_rounds_are_preserved_across_round_lengths(write_save):
    write_save(
        "prep.toml",
        "add Troll hp=20/40 init=1;effect Troll regenerating heal=2 at=start;effect Troll burning 2r damage=1;"
        'effect Troll blessed 30s;alarm Help 2r do="add Guard init=0"',
    )
    # A round is 10 s in `house` and 6 s in `5e`. The Troll starts three turns and burns for two rounds.
    driver = GameDriver("5e", "scene prep.toml; start; round; round")
    driver.assert_combatant("Troll", hp=20 + 3 * 2 - 2 * 1, conditions=["blessed", "regenerating"])
    assert driver.turn_order == ["Troll", "Guard"]


def test_scene_alarm_replaces_alarm_of_same_name(write_save):
    write_save("one.toml", 'add Rat;alarm Help 10m do="add Guard"')
    write_save("two.toml", 'add Bat;alarm Help 10m do="add Wolf"')
    driver = GameDriver("house", "scene one.toml; wait 1m; scene two.toml")
    assert "Alarm “Help”: in 10 min · it replaces one due in 9 min" in driver.last_journal_lines
    assert driver("wait 10m").turn_order == ["Bat", "Wolf"]


def test_scene_over_alarm_limit_is_rejected(write_save):
    write_save("one.toml", "add Rat;alarm Help 10m")
    driver = GameDriver("house", ";".join(f'alarm "Bell {index}" 1h' for index in range(MAX_ALARM_COUNT)))
    assert "100 alarms" in driver.assert_rejected("scene one.toml")


def test_scene_alarm_fires_without_its_unsupported_command(write_save):
    write_save("one.toml", 'add Rat;alarm Gas 1m do="poison @all"')
    driver = GameDriver("basic", "scene one.toml")
    assert "Left out, since these rules refuse it: poison @all" in driver.last_journal_lines
    assert "Alarm: Gas" in driver("wait 1m").last_journal_lines


def test_malformed_scene_does_not_fall_back_to_older_file_with_same_title(write_save, directories):
    write_save(directories.scenes_directory / "old.toml", "title Cave;add Rat")
    write_file(directories.scenes_directory / "chapter-2.toml", 'title = "Cave"\n[[combatant]]\nname = "Bat\n')
    assert "line 3" in GameDriver().assert_rejected("scene Cave")
