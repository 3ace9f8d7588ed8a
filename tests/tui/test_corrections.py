"""Tests of corrections, reactions, manually entered totals and interrupted waits, driven by keys."""

import pytest

from tracker.core.dice.answers import DiceMode
from tracker.storage.settings import load_settings

FIGHT_SCRIPT = """add Sera party hp=14 defense=13 init=1 counters="slot1 2/2" spell_mod=3 knows="cure wounds, bless";
add Ogre hp=59 defense=11 init=9 attacks="Club +6 2d8+4"; start"""


def open_manual_dice_screen(open_screen, script, ruleset_name="5e"):
    """Return a screen that prompts for the party's dice."""
    screen = open_screen(script, ruleset_name)
    screen.model.controller.game.dice_mode = DiceMode.PLAYERS
    return screen


def test_correcting_last_hit_to_miss_takes_two_keys_and_one_undo(open_screen):
    screen = open_screen(f"{FIGHT_SCRIPT}; dice 15 8 8; attack Sera", "5e")
    screen.press_keys("=")
    assert screen.list_missing("Ogre hits Sera", "→ miss", "Sera 0 → 14 HP, no longer collapsed") == []
    screen.press_keys("<enter>")
    assert screen.game["Sera"]["hp"] == 14
    screen.press_keys("u")
    assert screen.game["Sera"]["hp"] == 0


@pytest.mark.parametrize(
    ("keys", "expected_hp"),
    [("=<enter>", 14 - 10 // 2), ("=h<enter>", 14 - 10 // 2), ("=3<enter>", 14 - 3), ("=<delete>", 14)],
)
def test_correction_changes_saving_throw_or_its_damage(open_screen, keys, expected_hp):
    screen = open_screen(f"{FIGHT_SCRIPT}; dice 2; damage Sera 10 save=dex:15", "5e")
    screen.press_keys(keys)
    assert screen.game["Sera"]["hp"] == expected_hp


def test_correcting_older_command_confirms_replay_conflict(open_screen):
    screen = open_screen(f"{FIGHT_SCRIPT}; attack Sera miss; dice 1; cast cure by=Sera", "5e")
    screen.press_keys(":dice 8 8<enter>=<up><enter>")
    assert "“cast cure by=Sera” can then no longer be played" in screen.text
    screen.press_keys("<enter>")
    assert screen.game["Sera"]["hp"] == 0
    assert screen.game["Sera"]["counters"]["slot1"] == 2


def test_reaction_is_offered_only_when_it_changes_outcome(open_screen):
    screen = open_screen(f"{FIGHT_SCRIPT}; set Sera knows=shield; dice 19 1 1; attack Sera", "5e")
    assert "Shield can" not in screen.text
    screen.press_keys(":dice 9 1 1<enter>b<enter>")
    assert "Sera’s Shield can change “Ogre hits Sera with Club” (rolled 15)" in screen.text
    screen.press_keys("<tab>")
    assert screen.game["Sera"]["hp"] == 14 - (1 + 1 + 4)  # only the first attack hits
    assert screen.game["Sera"]["defense"] == 13 + 5


@pytest.mark.parametrize("keys", ["b1<enter>", "bc<enter>"])
def test_healing_ability_takes_three_keys_and_skips_selected_enemy(open_screen, keys):
    screen = open_screen(f"{FIGHT_SCRIPT}; damage Sera,Ogre 9; next; dice 4", "5e")
    screen.press_keys("/ogre<enter>:dice 4<enter>")
    assert screen.press_keys(keys) == 3
    assert screen.game.list_values("hp") == [59 - 9, 14 - 9 + (4 + 3)]  # the spell heals the die plus spell_mod


def test_timed_defense_bonus_takes_fourteen_keys(open_screen):
    screen = open_screen(FIGHT_SCRIPT, "5e")
    assert screen.press_keys("ccover 3 ac=2<enter>") == 14
    assert screen.game["Ogre"]["defense"] == 11 + 2


def test_attack_prompt_toggles_trait(open_screen):
    screen = open_screen(f"{FIGHT_SCRIPT}; set Ogre traits=pack_tactics", "5e")
    screen.press_keys("b")
    assert "Ctrl+T: pack tactics" in screen.text
    screen.press_keys("<ctrl+t><enter>")
    assert "advantage (pack tactics)" in "\n".join(screen.game.journal)


AXE_SCRIPT = 'add Brann party init=9 attacks="Axe +5 1d12+3"; add Ogre hp=59 defense=11 init=1; start'


def test_totals_mode_is_persisted_and_applies_to_next_attack(open_screen, directories):
    screen = open_manual_dice_screen(open_screen, AXE_SCRIPT)
    screen.press_keys("b<enter>15")
    assert "15 → 15+5 = 20 · success" in screen.text
    screen.press_keys("<backspace><backspace>t<escape>")
    assert load_settings(directories).totals
    assert screen.press_keys("b<enter>17<enter>9<enter>") <= 8
    assert screen.game["Ogre"]["hp"] == 59 - 9


def test_total_matching_natural_20_prompts_for_critical_hit(open_screen):
    screen = open_manual_dice_screen(open_screen, AXE_SCRIPT)
    screen.press_keys("b<enter>25<enter>")  # 20 + 5
    assert "Was that a natural 20?" in screen.text
    screen.press_keys("y")
    assert "2d12+3" in screen.text


def test_pass_answer_prompts_for_margin_that_adds_to_damage(open_screen):
    screen = open_manual_dice_screen(
        open_screen, 'add Jill party init=9 attacks="Gun 5 ranged"; add Zed init=1; start', "biohazard"
    )
    screen.press_keys("b<enter>p<enter>2<enter>")
    assert screen.game["Zed"]["hp"] == 20 - (5 + 2)


def test_area_saving_throws_share_one_form_filled_in_any_order(open_screen):
    screen = open_manual_dice_screen(
        open_screen, "add Ann party hp=30; add Bob party hp=30; add Cy party hp=30; add Orc hp=30 dex=-20"
    )
    screen.press_keys(":damage @all 10 save=dex:12<enter>")
    assert screen.list_missing("Ann, save", "Bob, save", "Cy, save") == []
    screen.press_keys("<up>3<enter>18<enter>f<enter>")
    assert screen.game.list_values("hp") == [30 - 10 // 2, 30 - 10, 30 - 10, 30 - 10]  # only Ann saves


def test_rest_stops_at_collapse_and_resumes_with_tab(open_screen):
    screen = open_screen("add A party hp=5/20; add B party hp=1/20; effect A acid 1h damage=5 every=1h", "basic")
    screen.press_keys("z<enter>")
    assert "7 h to go" in screen.text
    screen.press_keys("hb 1<enter><tab>")
    assert screen.game.state["clock"] == 8 * 3600
    assert screen.game["B"]["hp"] == 20


def test_short_rest_offers_hit_dice_to_injured_combatants(open_screen):
    screen = open_manual_dice_screen(open_screen, "add Ann party hp=5/30 level=2; add Bob party; add Cy party hp=1/9")
    screen.press_keys("znap<enter>")
    assert "Ann, 5/30 HP · hit die: 2 left" in screen.text
    screen.press_keys("<enter>6<enter>n<enter>3<enter>")
    assert screen.game.list_values("hp") == [5 + 6, 10, 1 + 3]
    assert "hit die:" not in screen.text


def test_correction_list_is_chronological_and_selects_last_hit(open_screen):
    script = 'add Sera party hp=30 defense=13 init=1; add Rat x3 squad init=9 attacks="Bite +0 1d4"; start'
    screen = open_screen(f"{script}; dice 15 1 15 2 3; attack Sera", "5e")
    screen.press_keys("=")
    rows = [row for row in screen.lines[-8:] if "Sera with" in row or "takes" in row]
    row_kinds = ["damage" if "takes" in row else "attack" for row in rows]
    assert row_kinds == ["attack", "damage", "attack", "damage", "attack"]
    [selected_row] = [row for row in rows if "→ miss" in row]
    assert "Rat 2 hits" in selected_row
    screen.press_keys("h<enter>")
    assert screen.game["Sera"]["hp"] == 30 - 1 - 2 // 2


def test_dice_prompt_describes_disadvantage(open_screen):
    screen = open_manual_dice_screen(open_screen, f"{AXE_SCRIPT}; effect Brann poisoned")
    screen.press_keys("b<enter>")
    assert screen.list_missing("the lower of 2d20 +5 ≥ 11", "With: disadvantage (poisoned).") == []


@pytest.mark.parametrize(("arguments", "expected_target"), [("deflects=disintegrate", "Sera"), ("attack=dis", "Ogre")])
def test_ability_targets_enemy_only_when_it_is_penalty(open_screen, arguments, expected_target):
    screen = open_screen(f'{FIGHT_SCRIPT}; set Sera attacks="Charm {arguments}"; next', "5e")
    screen.press_keys("/ogre<enter>1<enter>")
    affected_names = [combatant["name"] for combatant in screen.game.state["combatants"] if combatant["conditions"]]
    assert affected_names == [expected_target]


ARCHER_SCRIPT = (
    'add Anne party init=9 attacks="Sword sure 1; Bow sure 20"; add Goblin hp=90 init=1; start; attack Goblin Bow'
)


@pytest.mark.parametrize("keys", ["b<enter>", "b2<enter>", "d5<enter>", "cprone<enter>", "n", "w1m<enter>"])
def test_retyping_prefilled_command_reproduces_key_action(open_screen, keys):
    screen = open_screen(ARCHER_SCRIPT, "5e")
    screen.press_keys(f"j{keys}")
    state_before = screen.game.state
    screen.press_keys("=e<enter>")
    assert screen.game.state == state_before
    assert screen.game.journal[-1].startswith("Corrected")


@pytest.mark.parametrize("keys", ["AZoe 12<enter><enter>", "aWolf x3<enter>", "v<ctrl+t>dex 12<enter>"])
def test_retype_is_not_prefilled_for_action_without_equivalent_command(open_screen, keys):
    screen = open_screen(ARCHER_SCRIPT, "5e")
    screen.press_keys(keys)
    state_before = screen.game.state
    screen.press_keys("=e")
    assert "came from a key" in screen.text
    screen.press_keys("<enter>")
    assert screen.game.state == state_before


def test_click_on_board_keeps_correction_selection(open_screen):
    screen = open_screen("add Anne party; add G hp=50; damage G 4; damage G 8; damage G 6", "basic")
    screen.press_keys("=<up><up><down><down>")
    screen.click_text("Anne")
    screen.press_keys("<enter>")
    assert screen.game["G"]["hp"] == 50 - 4 - 8 - 6 // 2


ROT_SCRIPT = "add Anne hp=30 party; add Bruno hp=30 party; effect Anne rot 1h damage=10 every=1m"


def test_resumed_wait_warns_of_new_danger(open_screen):
    screen = open_screen(ROT_SCRIPT)
    screen.press_keys("w10m<enter><enter>:kill Anne<enter>:effect Bruno rot 1h damage=30 every=1m<enter><tab>")
    assert "first danger" in screen.text
    assert screen.game["Bruno"]["hp"] == 30


@pytest.mark.parametrize("keys", ["<escape>", ":add Spy<enter>n"])
def test_offer_to_resume_wait_ends_on_escape_or_fight_start(open_screen, keys):
    screen = open_screen(ROT_SCRIPT, "5e")
    screen.press_keys("w10m<enter><enter>")
    assert "to go" in screen.model.translate(screen.model.pending_offer.description)
    screen.press_keys(keys)
    assert screen.model.pending_offer is None


@pytest.mark.parametrize("arguments", ["level=2 Rat", "Rat level=2"])
def test_ability_prompt_accepts_target_before_or_after_option(open_screen, arguments):
    add_mage = 'add Ana party init=9 attacks="Dart sure 2 higher=3 uses=slot1" counters="slot1 1, slot2 1"'
    screen = open_screen(f"{add_mage}; add Orc init=2; add Rat init=1; start", "5e")
    screen.press_keys(f"1{arguments}<enter>")
    assert screen.game.list_values("hp") == [10, 10, 10 - (2 + 3)]


def test_sheet_marks_ongoing_spell_as_paid(open_screen):
    add_cleric = 'add Ana party init=9 knows=spiritual_weapon counters="slot2 1"'
    screen = open_screen(f"{add_cleric}; add Orc hp=90 defense=1 init=1; start; cast spiritual Orc", "5e")
    assert "Spiritual Weapon already paid for" in screen.text


def test_replayed_clear_dead_keeps_foe_who_survives_correction(open_screen):
    screen = open_screen("add Ann party; add Gob hp=7; kill Ann; damage Gob 8", "5e")
    screen.press_keys("X=<up>h<enter>")
    assert screen.game.turn_order == ["Ann", "Gob"]


def test_replayed_rest_includes_party_member_added_by_correction(open_screen):
    screen = open_screen("add Ann party hp=1/9; add Bob hp=1/9", "basic")
    screen.press_keys("z<enter>:retype 2 add Bob party hp=1/9<enter>")
    screen.game.assert_combatant("Bob", hp=9)


def test_replayed_attack_resolves_plural_target_again(open_screen):
    screen = open_screen('add Ann party init=9 attacks="Zap sure 2"; add Gob x2 hp=9 init=1; start', "basic")
    screen.press_keys("1gobs<enter>:retype 3 add Gob x3 hp=9 init=1<enter>")
    screen.game.assert_combatant("Gob 3", hp=9 - 2)


def test_replayed_squad_attack_includes_target_who_survives_correction(open_screen):
    add_squads = 'add Elf x2 ally squad init=9 attacks="Zap sure 2"; add Gob x2 squad hp=9 init=1'
    screen = open_screen(f"{add_squads}; start; damage g2 9", "basic")
    screen.press_keys("b<enter>:retype 2 damage g2 1<enter>")
    screen.game.assert_combatant("Gob 1", hp=9 - 2).assert_combatant("Gob 2", hp=9 - 1 - 2)


def test_reaction_offer_names_affected_attack(open_screen):
    add_sera = 'add Sera party hp=30 defense=13 knows=shield counters="slot1 1/1"'
    add_ogre = 'add Ogre attacks="Both: Club, Kick; Club +6 2; Kick +6 1"'
    # Of the two attack rolls, only 9 + 6 is below the defense with Shield, 13 + 5.
    screen = open_screen(f"{add_sera}; {add_ogre}; dice 19 9; attack Sera by=Ogre", "5e")
    assert "can change “Ogre hits Sera with Kick” (rolled 15)" in screen.text
