"""Tests of attacks, checks, items, the library and posts, driven by keys."""

import pytest

from tests.driver import GameDriver

VAULT_SCRIPT = """
add Anne side=party hp=30 init=20 defense=12 con=2 attacks="Sabre +4 1d8+2; Pistol +2 2d6 ranged";
add Kobold x4 squad hp=5 init=10 defense=12 attacks="Dagger +4 1d4+2";
add Dragon hp=90 init=5 defense=18 attacks="Breath 4d6 fire save=dex:14 recharge=5; Bite +7 2d6";
add Bruno side=party hp=20 init=1 defense=10; start
"""


@pytest.fixture
def vault_screen(open_screen):
    return open_screen(VAULT_SCRIPT, "5e")


def queue_dice(screen, faces):
    screen.press_keys(f":dice {faces}<enter>")


def read_preview(screen):
    """Return the text below the last panel, with whitespace collapsed."""
    _, _, preview = screen.text_with_odds.rpartition("╯")
    return " ".join(preview.split())


def test_attack_on_selection_takes_two_keys_and_one_undo(vault_screen):
    queue_dice(vault_screen, "14 5")
    vault_screen.press_keys("jj")
    assert vault_screen.press_keys("b<enter>") == 2
    vault_screen.game.assert_combatant("Dragon", hp=90 - (5 + 2))
    vault_screen.press_keys("u")
    assert vault_screen.game["Dragon"]["hp"] == 90


def test_attack_by_name_takes_four_keys(vault_screen):
    queue_dice(vault_screen, "14 5")
    assert vault_screen.press_keys("bdr<enter>") == 4
    assert vault_screen.game["Dragon"]["hp"] == 90 - (5 + 2)


def test_squad_attack_takes_two_keys(vault_screen):
    vault_screen.press_keys("n")
    queue_dice(vault_screen, "8 1 7 15 2 1")  # hit for 1 + 2, miss, hit for 2 + 2, miss
    assert vault_screen.press_keys("b<enter>") == 2
    assert vault_screen.game["Anne"]["hp"] == 30 - 3 - 4
    vault_screen.press_keys("n")
    assert vault_screen.game.state["active"] == "Dragon"


def test_area_attack_on_party_takes_at_most_eight_keys(vault_screen):
    vault_screen.press_keys("nn")
    queue_dice(vault_screen, "3 3 3 3 14 13")  # 12 damage; Anne saves against DC 14 and Bruno fails
    assert vault_screen.press_keys("b@p<enter>") <= 8
    assert vault_screen.game["Anne"]["hp"] == 30 - 12 // 2
    assert vault_screen.game["Bruno"]["hp"] == 20 - 12
    assert "Breath recharging" in vault_screen.text


@pytest.mark.parametrize(("face", "expected_prefix"), [(12 - 2, "Anne passes"), (12 - 2 - 1, "Anne fails")])
def test_check_takes_eight_keys(vault_screen, face, expected_prefix):
    queue_dice(vault_screen, face)
    assert vault_screen.press_keys("vcon 12<enter>") == 8  # Anne has con=2
    assert vault_screen.game.journal[-1].startswith(expected_prefix)


def test_default_attack_target_is_not_attacker(vault_screen):
    vault_screen.press_keys("b")
    assert vault_screen.selected_name == "Anne"
    assert "Anne: Sabre on Kobold 1" in read_preview(vault_screen)


def test_attack_chosen_with_tab_becomes_default(vault_screen):
    vault_screen.press_keys("jjb<tab><tab>")
    assert "Pistol on Dragon" in read_preview(vault_screen)
    vault_screen.press_keys("<enter>rb")
    assert "Pistol on Dragon" in read_preview(vault_screen)


@pytest.mark.parametrize(
    ("keys", "expected_texts"),
    [
        # 13 of 20 faces hit. A normal hit kills on a d8 of 3 to 8, and a critical hit unless both d8 roll 1.
        ("b", ["65% to hit", "about 4.5 damage", "50% to kill"]),
        ("bdr", ["35% to hit", "about 2.5 damage"]),
        ("bdr adv", ["58% to hit"]),
        ("nb", ["Dagger ×4 on Anne", "65% to hit", "about 12.2 damage"]),
        ("nnb@party", ["Anne", "Bruno: about 11.5 damage"]),  # 0.65 * 14 + 0.35 * 6.75
        ("dk1 d4!", ["Kobold 1", "25% to kill"]),
    ],
)
def test_preview_shows_exact_odds(vault_screen, keys, expected_texts):
    vault_screen.press_keys(keys)
    preview = read_preview(vault_screen)
    for expected_text in expected_texts:
        assert expected_text in preview


def test_sheet_lists_attacks(vault_screen):
    assert "65% on Kobold 1" in vault_screen.text_with_odds
    assert vault_screen.list_missing("» Sabre +4 1d8+2", "65% on Kobold 1", "Pistol +2 2d6 ranged") == []


def test_players_dice_mode_prompts_for_party_but_not_foes(vault_screen):
    vault_screen.press_keys("DDbdr<enter>")
    assert "d20" in read_preview(vault_screen)
    vault_screen.press_keys("20<enter>3 4<enter>")
    assert vault_screen.game["Dragon"]["hp"] == 90 - 3 - 4 - 2
    vault_screen.press_keys("nb<enter>n")
    assert vault_screen.game.state["active"] == "Dragon"


def test_squad_attack_is_distributed_over_target_squad(open_screen):
    screen = open_screen(
        'add Sailor x3 squad side=ally init=9 attacks="Cutlass 60% 1d8"; add Soldier x3 squad hp=10 init=1; start',
        "pirate",
    )
    queue_dice(screen, "1 1 1 2 1 3")  # three hits, for 1, 2 and 3 damage
    screen.press_keys("jb<enter>")
    assert screen.game.list_values("hp")[3:] == [10 - 1, 10 - 2, 10 - 3]


def test_damage_to_squad_skips_dead_member(vault_screen):
    vault_screen.press_keys("jd9<enter>d1<enter>")
    assert vault_screen.game.list_values("status")[1:3] == ["dead", "up"]
    assert vault_screen.game["Kobold 2"]["hp"] == 5 - 1


def test_j_and_k_select_rows_and_arrows_select_squad_members(vault_screen):
    selected_names = []
    for key in ("j", "j", "k", "<right>", "<right>", "<left>", "k"):
        vault_screen.press_keys(key)
        selected_names.append(vault_screen.selected_name)
    assert selected_names == ["Kobold 1", "Dragon", "Kobold 1", "Kobold 2", "Kobold 3", "Kobold 2", "Anne"]


def test_attack_is_rejected_for_combatant_without_attacks(vault_screen):
    vault_screen.press_keys("nnn")
    state_before = vault_screen.model.controller.state
    vault_screen.press_keys("b<enter>")
    assert "Bruno has no attack" in vault_screen.text
    assert vault_screen.model.controller.state is state_before


def test_selected_combatant_attacks_outside_fight(vault_screen):
    vault_screen.press_keys("s/anne<enter>")
    queue_dice(vault_screen, "14 5")
    vault_screen.press_keys("bdr<enter>")
    assert vault_screen.game["Dragon"]["hp"] == 90 - (5 + 2)


def test_counter_is_incremented_and_decremented_but_not_overdrawn(vault_screen):
    vault_screen.press_keys("+arrows 3<enter>-arr<tab><enter>")
    assert vault_screen.game["Anne"]["counters"]["arrows"] == 3 - 1
    assert "arrows 2" in vault_screen.text
    vault_screen.press_keys("-arrows 5<enter>")
    assert vault_screen.game["Anne"]["counters"]["arrows"] == 2


def test_carried_items_are_suggested_first(open_screen):
    screen = open_screen('add Anne side=party hp=4/20 counters="potion 2"; dice 3 4')
    screen.press_keys("i")
    assert screen.lines[-1].split()[:2] == ["Tab", "potion"]
    screen.press_keys("<tab><enter>")
    assert screen.game["Anne"]["counters"] == {"potion": 1}
    assert screen.game["Anne"]["hp"] > 4


def test_clear_dead_removes_only_foes(vault_screen):
    vault_screen.press_keys("X")
    assert "no dead foe" in vault_screen.text
    vault_screen.press_keys(":kill k1,k3,bruno<enter>X")
    assert vault_screen.game.turn_order == ["Anne", "Kobold 2", "Kobold 4", "Dragon", "Bruno"]


def test_rest_heals_only_party_and_allies(open_screen):
    screen = open_screen("add Anne side=party hp=4/20; add Dog side=ally hp=4/20; add Dragon hp=4/20", "5e")
    screen.press_keys("z<enter>")
    hp_by_name = {name: screen.game[name]["hp"] for name in screen.game.turn_order}
    assert hp_by_name == {"Anne": 20, "Dog": 20, "Dragon": 4}


@pytest.mark.parametrize(
    ("arguments", "expected_squad"),
    [("Orc x3", "Orc"), ("3 Orc", "Orc"), ("Orc x3<delete>", None), ("Orc x2", None), ("Orc x3 side=party", None)],
)
def test_add_prompt_groups_three_foes_into_squad_by_default(open_screen, arguments, expected_squad):
    screen = open_screen("")
    screen.press_keys(f"a{arguments}")
    assert (" squad " in screen.lines[-2]) == bool(expected_squad)
    screen.press_keys("<enter>")
    assert set(screen.game.list_values("squad")) == {expected_squad}


def test_add_prompt_completes_stats_of_existing_combatant(vault_screen):
    vault_screen.press_keys("adra<tab><enter>")
    dragons = [combatant for combatant in vault_screen.game.state["combatants"] if "Dragon" in combatant["name"]]
    assert len(dragons) == 2
    for dragon in dragons:
        assert dragon["max_hp"] == 90
        assert dragon["attacks"] == ["Breath", "Bite"]


def test_forecast_does_not_change_state(open_screen):
    screen = open_screen('add Anne side=party attacks="Axe 100% 50"; add Rat; start', "pirate")
    state_before = screen.model.controller.state
    screen.press_keys("P")
    assert screen.list_missing("The party wins 100%", "1000 simulated fights", "they do nothing: Rat") == []
    screen.press_keys("<escape>")
    assert screen.model.controller.state is state_before


def test_forecast_without_foes_notifies_and_keeps_board_visible(open_screen):
    screen = open_screen("add Anne side=party")
    screen.press_keys("P")
    assert screen.model.notifications
    assert "Initiative" in screen.text


def test_post_copies_only_events_since_previous_post(vault_screen):
    vault_screen.press_keys("dbruno 3<enter>M<enter>")
    assert "Bruno takes 3 damage" in vault_screen.model.pending_clipboard_text
    assert vault_screen.list_missing("Part 1 of 1", "only if your terminal allows copying") == []
    vault_screen.press_keys("<escape>danne 4<enter>Mbb<tab><enter>")
    assert "Bruno takes" not in vault_screen.model.pending_clipboard_text
    assert "[b]" in vault_screen.model.pending_clipboard_text


def test_long_post_is_copied_in_parts(open_screen):
    max_part_length = 2000
    screen = open_screen("add Anne side=party hp=900;" + "damage Anne 1;" * 150)
    screen.press_keys("M<enter>")
    first_part = screen.model.pending_clipboard_text
    screen.press_keys("<enter>")
    second_part = screen.model.pending_clipboard_text
    assert "900 → 899" in first_part
    assert "900 → 899" not in second_part
    assert len(first_part) <= max_part_length
    assert len(second_part) <= max_part_length


def test_library_search_result_can_be_added(open_screen):
    GameDriver("5e", 'add Goblin hp=7 attacks="Scimitar +4 1d6+2"; add Hobgoblin hp=11; add Wolf; keep @all')
    screen = open_screen("add Anne", "5e")
    screen.press_keys("Bgob")
    assert screen.list_missing("Goblin", "Hobgoblin", "Scimitar +4") == []
    assert "Wolf" not in screen.text
    screen.press_keys("<down><enter>x2<enter>")
    assert screen.game["Hobgoblin 2"]["hp"] == 11


def test_library_deletion_requires_confirmation(open_screen):
    screen = open_screen("add Wolf")
    screen.press_keys("KB<delete><escape>")
    assert "► Wolf" in screen.text
    screen.press_keys("<delete><enter>")
    assert "The library is empty" in screen.text


def test_page_does_not_show_previous_page_content(vault_screen):
    vault_screen.press_keys("?")
    assert "─ Help " in vault_screen.text
    vault_screen.press_keys("<escape>")
    assert "─ Initiative " in vault_screen.text
    vault_screen.press_keys("e7")
    assert "max HP" in vault_screen.text
    assert "─ Help " not in vault_screen.text
    vault_screen.press_keys("<enter>")
    assert "7/30" in vault_screen.text


@pytest.mark.parametrize(("ruleset_name", "expected_field"), [("5e", "hit die"), ("biohazard", "ribbon")])
def test_form_shows_only_fields_of_active_ruleset(open_screen, ruleset_name, expected_field):
    screen = open_screen("add A", ruleset_name, size=(80, 60))
    screen.press_keys("e")
    assert screen.list_visible("ribbon", "hit die") == [expected_field]


def test_form_rejects_malformed_attack_until_corrected(vault_screen):
    vault_screen.press_keys("e")
    vault_screen.click_text("attacks")
    vault_screen.press_keys("; Kick +1 1d<enter>")
    assert vault_screen.game["Anne"]["attacks"] == ["Sabre", "Pistol"]
    vault_screen.press_keys("4<enter>")
    assert vault_screen.game["Anne"]["attacks"] == ["Sabre", "Kick", "Pistol"]


def test_empty_library_shows_hint(open_screen):
    screen = open_screen("")
    screen.press_keys("B")
    assert "The library is empty" in screen.text


def test_turn_start_selects_enemy_of_attacker(vault_screen):
    vault_screen.press_keys("/dragon<enter>n")
    assert vault_screen.selected_name == "Anne"
    vault_screen.press_keys("nnn")
    assert vault_screen.game.state["active"] == "Anne"
    assert vault_screen.selected_name == "Kobold 1"


@pytest.mark.parametrize(("name", "has_warning"), [("bruno", True), ("dragon", False)])
def test_preview_warns_of_attack_on_same_side(vault_screen, name, has_warning):
    vault_screen.press_keys(f"b{name}")
    assert ("ON THE SAME SIDE" in read_preview(vault_screen)) == has_warning


def test_attacked_ally_does_not_become_default_target(open_screen):
    screen = open_screen(
        'add Ann party init=9 attacks="Axe +1 1"; add Bob party init=5; add Orc init=1; start; attack Bob hit'
    )
    screen.press_keys("nnn")
    assert screen.selected_name == "Orc"
