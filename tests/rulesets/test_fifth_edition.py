"""Tests the 5e ruleset: death saves, concentration, advantage, rests and afflictions."""

import pytest

from tests.driver import PROJECT_ROOT, GameDriver

DYING_CONDITIONS = ["collapsed", "death_saves", "prone"]


@pytest.fixture
def driver():
    """A game in which A is dying at 0 of 20 HP, and Doc has the default 10 HP."""
    return GameDriver("5e", "add A side=party hp=20; add Doc side=party; damage A 20")


def get_death_save_counts(driver):
    counters = driver["A"]["counters"]
    return {name: counters.get(name, 0) for name in ("successes", "failures")}


@pytest.mark.parametrize(
    ("side", "damage", "expected_status"),
    [
        ("foe", 10, "dead"),
        ("ally", 10 + 9, "down"),
        ("ally", 10 + 10, "dead"),  # The excess damage equals the maximum HP.
    ],
)
def test_status_at_0_hp_depends_on_side_and_excess_damage(side, damage, expected_status):
    driver = GameDriver("5e", f"add A side={side}; damage A {damage}")
    driver.assert_combatant("A", hp=0, status=expected_status)


def test_setting_hp_to_0_starts_death_saves():
    driver = GameDriver("5e", "add A side=party; set A hp=0")
    driver.assert_combatant("A", conditions=DYING_CONDITIONS)


# A failure, a success, then a natural 1, which counts as two failures.
FAIL_DEATH_SAVES_SCRIPT = "dice 9 10 1; wait 1m"


def test_three_failed_death_saves_kill(driver):
    driver(FAIL_DEATH_SAVES_SCRIPT).assert_combatant("A", status="dead")


def test_revival_resets_death_saves(driver):
    driver(FAIL_DEATH_SAVES_SCRIPT)
    driver("revive A; damage A 1")
    assert get_death_save_counts(driver) == {"successes": 0, "failures": 0}


@pytest.mark.parametrize("healing_command", ["heal A 1", "set A hp=1"])
def test_regaining_hp_ends_death_saves(driver, healing_command):
    driver("dice 9 10; wait 2r")
    assert get_death_save_counts(driver) == {"successes": 1, "failures": 1}
    driver(healing_command).assert_combatant("A", conditions=["prone"])
    assert get_death_save_counts(driver) == {"successes": 0, "failures": 0}


def test_healing_stable_patient_cancels_scheduled_recovery(driver):
    # First aid succeeds, so A would regain 1 HP after 2 hours.
    driver("dice 10 2; aid A by=Doc; heal A 3; wait 5h")
    driver.assert_combatant("A", hp=3, conditions=["prone"])


def test_failed_first_aid_changes_nothing(driver):
    driver("dice 9; aid A by=Doc").assert_combatant("A", conditions=DYING_CONDITIONS)


@pytest.mark.parametrize(("damage", "expected_status"), [(19, "down"), (20, "dead")])
def test_damage_at_0_hp_kills_if_it_reaches_max_hp(driver, damage, expected_status):
    driver(f"damage A {damage}").assert_combatant("A", status=expected_status)


def test_damage_to_stable_patient_cancels_scheduled_recovery(driver):
    # Recovery is first due after 1 hour. After the damage, three successful saves schedule it in 4 hours.
    driver("dice 10 1; aid A by=Doc; damage A 1; dice 10 10 10 4; wait 2h")
    driver.assert_combatant("A", hp=0)


def test_damage_absorbed_by_temporary_hp_counts_as_failed_death_save(driver):
    driver("give A temp_hp 9; damage A 2")
    assert get_death_save_counts(driver) == {"successes": 0, "failures": 1}


def test_damage_absorbed_by_temporary_hp_can_break_concentration(driver):
    driver("effect Doc blessed concentration by=Doc; give Doc temp_hp 9; dice 9; damage Doc 2")
    driver.assert_combatant("Doc", hp=10, conditions=[])


@pytest.mark.parametrize(("counter_name", "expected"), [("temp_hp", 0), ("exhaustion", 3 - 1)])
def test_long_rest_reduces_counter(counter_name, expected):
    driver = GameDriver("5e", "add A; give A temp_hp 5; give A exhaustion 3; rest")
    assert driver["A"]["counters"].get(counter_name, 0) == expected


def test_exhaustion_kills_at_level_6():
    driver = GameDriver("5e", "add A; give A exhaustion 5")
    driver.assert_combatant("A", status="up")
    driver("give A exhaustion").assert_combatant("A", status="dead")


@pytest.mark.parametrize(
    ("script", "expected_conditions"),
    [
        ("dice 15; damage A 31", ["held"]),  # The DC is 31 // 2.
        ("dice 14; damage A 31", []),
        ("effect A stunned", []),
        ("effect A paralyzed", []),
    ],
)
def test_concentration_ends_on_failed_save_or_incapacitation(script, expected_conditions):
    driver = GameDriver("5e", f"add A hp=99; add B; effect B held concentration by=A; {script}")
    driver.assert_combatant("B", conditions=expected_conditions)


# With the dice "2 15", an attack hits with advantage and misses with disadvantage.
@pytest.mark.parametrize(
    ("effect_script", "attack_name", "dice", "expected_damage"),
    [
        ("effect T blinded", "bow", "2 15", 5),
        ("effect T paralyzed", "bow", "2 15", 5),
        ("effect T restrained", "bow", "2 15", 5),
        ("effect T stunned", "bow", "2 15", 5),
        ("effect A blinded", "axe", "2 15", 0),
        ("effect A frightened", "axe", "2 15", 0),
        ("effect A poisoned", "axe", "2 15", 0),
        ("effect A prone", "axe", "2 15", 0),
        ("effect A restrained", "axe", "2 15", 0),
        ("effect A invisible", "axe", "2 15", 5),
        ("effect T invisible", "axe", "2 15", 0),
        ("effect T prone", "axe", "2 15", 5),
        ("effect T prone", "bow", "2 15", 0),
        ("effect T prone; effect T stunned; effect A poisoned", "axe", "15", 5),  # They cancel out: one d20.
        ("effect T paralyzed", "club", "2 15 3 4", 3 + 4),  # A melee hit is critical: two damage dice.
        ("effect T paralyzed", "club", "2 3", 0),
    ],
)
def test_conditions_give_advantage_or_disadvantage(effect_script, attack_name, dice, expected_damage):
    driver = GameDriver("5e", 'add A attacks="Axe +0 5; Bow +0 5 ranged; Club +0 1d6"; add T hp=50 defense=15')
    driver(f"{effect_script}; dice {dice}; attack T {attack_name} by=A")
    driver.assert_combatant("T", hp=50 - expected_damage)


def test_stunned_fails_dex_save_without_roll_but_rolls_con_save():
    driver = GameDriver("5e", "add A hp=50 dex=30; effect A stunned; damage A 8 save=dex:5")
    driver.assert_combatant("A", hp=50 - 8)
    driver("dice 5; damage A 8 save=con:5").assert_combatant("A", hp=50 - 8 - 8 // 2)


def test_spent_hit_die_is_unavailable_until_long_rest():
    driver = GameDriver("5e", "add A hp=1/30; dice 3; use A hit_die")
    driver.assert_combatant("A", hp=1 + 3)
    assert "hit dice" in driver("dice 3").assert_rejected("use A hit_die")
    driver("dice; rest")
    assert driver["A"]["counters"]["hit_dice"] == 1


def test_pale_tincture_ends_after_seven_successful_saves():
    driver = GameDriver("5e", "add A hp=30 resist=poison; effect A pale_tincture")
    # The DC is 16. The first save fails and deals 6 damage, halved by the resistance.
    driver("dice 15 6" + " 16" * 7 + "; wait 30d")
    driver.assert_combatant("A", hp=30 - 6 // 2, conditions=[])


def test_python_source_does_not_reference_5e_conditions_or_counters():
    source_code = "".join(path.read_text("utf-8") for path in (PROJECT_ROOT / "tracker").rglob("*.py"))
    names = ("death_saves", "temp_hp", "sewer_plague", "pale_tincture")
    assert [name for name in names if name in source_code] == []
