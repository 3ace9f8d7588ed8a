"""Tests the odds in attack and damage previews against icepool and closed forms."""

import icepool
import pytest
from icepool import d, d6, d8, d20
from pytest import approx

from tests.driver import ENGLISH_TRANSLATOR, GameDriver
from tracker.presentation.preview import preview_command
from tracker.simulation.attack_odds import compute_attack_odds, compute_hit_probability

NO_DAMAGE = icepool.Die([0])


def compute_odds(driver, line):
    return compute_attack_odds(driver.game.state, driver.session.parse_command(line))


def build_damage_die(attack_die, min_hit_roll, damage, critical_damage):
    """Return the damage distribution of an attack that is critical on a natural 20 and misses on a natural 1."""

    def get_damage(roll):
        if roll == 20:
            return critical_damage
        return damage if roll >= min_hit_roll and roll > 1 else NO_DAMAGE

    return attack_die.map(get_damage)


def build_biohazard_damage_die(target_number, damage):
    """Return the damage distribution of an attack that rolls 2d6 <= `target_number` and adds its margin to `damage`."""
    return (2 @ d6).map(lambda total: damage + target_number - total if total <= target_number else NO_DAMAGE)


# An attack at +4 hits a defense of 14 on a roll of 10 or more.
AXE_DAMAGE = build_damage_die(d20, 10, d8 + 2, (d8 + 2) * 2)
ATTACK_CASES = [
    ("basic", "Axe +4 1d8+2", "", "", AXE_DAMAGE),
    ("basic", "Axe +4 1d8+2", "", "adv", build_damage_die(d20.highest(2), 10, d8 + 2, (d8 + 2) * 2)),
    ("basic", "Axe +4 1d8+2", "", "dis bonus=2", build_damage_die(d20.lowest(2), 10 - 2, d8 + 2, (d8 + 2) * 2)),
    ("basic", "Axe +4 1d8+2 x3", "", "", 3 @ AXE_DAMAGE),
    ("basic", "Axe +4 1d8+2 x3 uses=axes", "give A axes 2", "", 2 @ AXE_DAMAGE),
    ("basic", "Axe +4 1d8+2", "set T reduction=4", "", (AXE_DAMAGE - 4).clip(0, None)),
    ("basic", "Axe +4 1d8+2 fire", "set T vulnerable=fire", "", AXE_DAMAGE * 2),
    ("basic", "Breath 4d6 save=dex:14", "", "", (d20 >= 14).if_else(4 @ d6 // 2, 4 @ d6)),
    ("5e", "Axe +4 1d8+2", "", "", build_damage_die(d20, 10, d8 + 2, 2 @ d8 + 2)),
    ("5e", "Axe +4 1d8+2", "effect T paralyzed", "", build_damage_die(d20.highest(2), 10, 2 @ d8 + 2, 2 @ d8 + 2)),
    ("galactic", "Axe +4 1d8+2", "effect A weakened", "", build_damage_die(d(12), 10, d8 + 2, NO_DAMAGE)),
    # A lost eye adds a 20% miss chance: 60 * 0.8 = 48.
    ("pirate", "Axe 60% 1d8+2", "maim A eye", "", (d(100) <= 48).if_else(d8 + 2, 0)),
    # The target number is STR + agility + the aim bonus.
    ("biohazard", "Axe 1d8+2", "effect A aiming", "", build_biohazard_damage_die(3 + 3 + 1, d8 + 2)),
]


@pytest.mark.parametrize(
    ("ruleset_name", "attack", "setup_script", "options", "damage_die"),
    ATTACK_CASES,
    ids=[" ".join(case[:4]) for case in ATTACK_CASES],
)
def test_attack_odds_match_icepool(ruleset_name, attack, setup_script, options, damage_die):
    driver = GameDriver(ruleset_name, f'add A attacks="{attack}"; add T hp=900 defense=14 minion; {setup_script}')
    [full_hp_odds] = compute_odds(driver, f"attack T by=A {options}")
    assert full_hp_odds.mean_damage == approx(float(damage_die.mean()))
    assert full_hp_odds.down_probability == 0
    assert full_hp_odds.is_exact

    driver("set T hp=9/900")
    [low_hp_odds] = compute_odds(driver, f"attack T by=A {options}")
    assert low_hp_odds.kill_probability == approx(float(damage_die.probability(">=", 9)))
    assert low_hp_odds.down_probability == low_hp_odds.kill_probability


@pytest.mark.parametrize(
    ("ruleset_name", "attack", "setup_script", "expected"),
    [
        ("basic", "Axe +4 1", "", 0.55),  # d20 >= 10
        ("basic", "Axe +40 1", "", 0.95),  # A natural 1 always misses.
        ("basic", "Axe -40 1", "", 0.05),  # A natural 20 always hits.
        ("basic", "Breath 1d4 save=dex:14", "", 0.65),  # The save fails on d20 < 14.
        ("5e", "Axe +4 1", "effect T prone", 1 - 0.45**2),  # With advantage, both dice must miss.
        ("pirate", "Axe 60% 1", "maim A eye", 0.6 * 0.8),
        ("biohazard", "Axe 1", "", 15 / 36),  # 2d6 <= 6
    ],
)
def test_hit_probability_matches_closed_form(ruleset_name, attack, setup_script, expected):
    driver = GameDriver(ruleset_name, f'add A attacks="{attack}"; add T defense=14; {setup_script}')
    command = driver.session.parse_command("attack T by=A")
    [(attacker, ability)], [target], options = command.build_plan(driver.game.state.create_context())
    assert compute_hit_probability(driver.game.ruleset, attacker, ability, target, options) == approx(expected)


def test_odds_count_every_ray_cast_with_last_spell_slot():
    driver = GameDriver("5e", 'add A counters="slot2 1" attacks="Rays +4 1d8+2 x3 uses=slot2"; add T hp=500 defense=14')
    ray_damage = build_damage_die(d20, 10, d8 + 2, 2 @ d8 + 2)
    [odds] = compute_odds(driver, "attack T by=A")
    assert odds.mean_damage == approx(3 * float(ray_damage.mean()))


def test_group_attack_on_one_target_matches_icepool():
    driver = GameDriver("basic", 'add K x4 attacks="Axe +4 1d8+2"; add T hp=15 defense=14')
    [odds] = compute_odds(driver, "attack T by=K*")
    assert odds.down_probability == approx(float((4 @ AXE_DAMAGE).probability(">=", 15)))
    assert odds.kill_probability == 0


def test_group_attack_on_several_targets_is_sampled():
    driver = GameDriver("basic", 'add K x4 attacks="Axe +4 1d8+2"; add T x2 hp=900 defense=14')
    [odds] = compute_odds(driver, "attack T* by=K*")
    assert odds.mean_damage == approx(4 * float(AXE_DAMAGE.mean()), rel=0.1)
    assert not odds.is_exact


def test_down_and_kill_probabilities_are_computed_per_target():
    driver = GameDriver("5e", "add A side=party hp=4/8; add B hp=7")
    party_odds, foe_odds = compute_odds(driver, "damage @all 2d6")
    assert party_odds.down_probability == approx(33 / 36)  # 2d6 >= 4
    assert party_odds.kill_probability == approx(1 / 36)  # Massive damage: 2d6 >= 4 + 8
    assert foe_odds.kill_probability == approx(21 / 36)  # 2d6 >= 7
    assert foe_odds.down_probability == foe_odds.kill_probability


def test_down_probability_includes_fainting():
    [odds] = compute_odds(GameDriver("galactic", "add T hp=50"), "damage T 2d6")
    # 2d6 >= 10 causes a serious wound, then T faints on d12 < 10.
    assert odds.down_probability == approx(6 / 36 * 9 / 12)


@pytest.fixture
def exploding_damage_preview():
    """The preview of `d6!` damage to three combatants with more than 6 HP."""
    driver = GameDriver("basic", "add Rat hp=8 minion; add Bat hp=8 minion; add Ogre hp=80")
    lines = preview_command(driver.game.state, driver.session.parse_command("damage @all d6!"))
    return " ".join(map(ENGLISH_TRANSLATOR, lines))


def test_preview_accounts_for_exploding_dice(exploding_damage_preview):
    assert "can kill" in exploding_damage_preview


def test_preview_names_every_target(exploding_damage_preview):
    for name in ("Rat", "Bat", "Ogre"):
        assert name in exploding_damage_preview


def test_spell_attacks_are_distributed_as_targets_are_listed():
    driver = GameDriver("5e", 'add A attacks="Darts sure 2 x3 uses=slot1" counters="slot1 1"; add T x2 hp=9 minion=no')
    assert [odds.mean_damage for odds in compute_odds(driver, "attack t1,t2,t2 by=A")] == [2, 2 * 2]


def test_spell_attacks_are_redirected_from_dead_target():
    driver = GameDriver("5e", 'add A attacks="Darts sure 2 x3 uses=slot1" counters="slot1 1"; add B hp=2; add C hp=4')
    assert [odds.kill_probability for odds in compute_odds(driver, "attack B,C by=A")] == [1, 1]


def test_sampled_spell_attacks_are_distributed_among_targets():
    driver = GameDriver("5e", 'add A attacks="Rays sure 20d12 x6 uses=slot1" counters="slot1 1"; add T x2 hp=9000')
    target_odds = compute_odds(driver, "attack T* by=A")
    # Each target takes 3 of the 6 rays, and the mean of 20d12 is 130.
    assert [odds.mean_damage for odds in target_odds] == approx([3 * 130, 3 * 130], rel=0.05)
    assert [odds.is_exact for odds in target_odds] == [False, False]
