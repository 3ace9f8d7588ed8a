"""Tests of the active combatant's sheet, the journal summary, reminders, the character form and the bestiary."""

import re

import pytest

from tests.driver import write_file

PARTY_SCRIPT = """
add Lyra side=party hp=37 defense=13 init=20 counters="slot1 4/4, slot3 2/2" knows="shield, fireball";
add Kael side=party hp=9 defense=16 init=9 attacks="Mace +5 1d6+2";
"""
DRAGON_SCRIPT = PARTY_SCRIPT + 'add "Adult Red Dragon" from=srd name=Smaug init=13; start'


def test_digit_key_uses_ability_numbered_on_sheet(open_screen):
    screen = open_screen(DRAGON_SCRIPT, "5e")
    assert screen.list_missing("1  Shield 4 left", "2» Fireball 2 left") == []
    screen.press_keys("n6")
    assert "Fire Breath on Lyra" in screen.text
    screen.press_keys("<enter>")
    assert "Fire Breath recharging" in screen.text


def test_small_sheet_lists_every_ability(open_screen):
    screen = open_screen(DRAGON_SCRIPT + "; next", "5e", size=(80, 24))
    assert screen.list_missing("Multiattack", "9  Wing Attack") == []


def test_sheet_lists_unsupported_features(open_screen):
    assert "not played: Sunlight Sensitivity" in open_screen("add Kobold from=srd; start", "5e", size=(160, 48)).text


def test_upcoming_panel_is_hidden_without_timers(open_screen):
    screen = open_screen("add A")
    assert "Coming up" not in screen.text
    screen.press_keys("p")
    assert "Coming up" in screen.text


def test_journal_has_one_line_per_action(open_screen):
    kobold_script = (
        'add Kobold x3 squad hp=5 init=19 attacks="Dagger +4 1d4+2"; start; next; dice 15 2 1 12 4; attack Kael,Lyra'
    )
    screen = open_screen(
        PARTY_SCRIPT + kobold_script + "; next; dice 3 1 1 1 1 1 1 1 20 1; cast fire k1,k2 by=Lyra",
        "5e",
        size=(200, 50),
    )
    expected_lines = (
        "Joining: Lyra, Kael, Kobold 1–3",
        "Initiative: Lyra 20, Kobold 19, Kael 9",
        "Kobold: 2 of 3 strikes hit, 10 to Lyra · Dagger 15+4 ≥ 13",
        "Lyra uses Fireball: 5 to Kobold 1 (saved); 10 to Kobold 2",
    )
    assert screen.list_missing(*expected_lines) == []


def test_journal_shows_attack_outcome_before_rolls(open_screen):
    screen = open_screen(PARTY_SCRIPT + "dice 17 4; attack Lyra by=Kael; dice 2; attack Lyra by=Kael", "5e")
    assert "Kael hits Lyra for 6 · Mace 17+5 ≥ 13 · 1d6+2 (4, typed)" in screen.text
    assert "misses Lyra · Mace 2+5 < 13" in screen.text


def test_legendary_action_is_offered_once_per_turn_of_other_combatants(open_screen):
    screen = open_screen(DRAGON_SCRIPT + "; set Lyra knows=none; dice 19 1 1", "5e")
    assert "Smaug: legendary actions 3 · Tab Tail Attack on Lyra" in screen.text
    screen.press_keys("<tab>")
    assert screen.game["Smaug"]["counters"]["legendary"] == 3 - 1
    assert "Tab Tail" not in screen.text
    screen.press_keys("n")
    assert "Tab Tail" not in screen.text
    screen.press_keys("n<shift+tab>wing<enter>")
    assert screen.game["Smaug"]["counters"]["legendary"] == 3 - 2  # reset on Smaug's turn; Wing Attack costs 2


@pytest.mark.parametrize(
    ("keys", "expected_lyra_hp", "expected_kael_status"),
    [("<tab>", 37, "dead"), ("/lyra<enter><tab>", 37 - 2 * 10, "down")],
)
def test_multiattack_continues_or_retargets_after_target_collapses(
    open_screen, keys, expected_lyra_hp, expected_kael_status
):
    troll_script = 'add Troll init=99 attacks="Claw +99 10 x3"; set Lyra knows=none; set Kael hp=5/10; start'
    screen = open_screen(PARTY_SCRIPT + troll_script, "5e")
    screen.press_keys(":dice 9 9 9<enter>bkael<enter>/kael<enter>")
    assert "Kael has fallen, and Troll has 2 strikes left" in screen.text
    screen.press_keys(keys)
    screen.game.assert_combatant("Lyra", hp=expected_lyra_hp).assert_combatant("Kael", status=expected_kael_status)


def test_incapacitated_combatant_shows_reminder_and_no_attack_hint(open_screen):
    screen = open_screen(PARTY_SCRIPT + "effect Lyra stunned; start", "5e")
    assert "Lyra cannot act: stunned." in screen.text
    assert "b attack" not in screen.text


def test_tab_reveals_hidden_foe_on_its_turn(open_screen):
    screen = open_screen("add Spy hidden init=9; add Anne side=party init=1; start")
    assert "The players cannot see Spy" in screen.text
    screen.press_keys("<tab>")
    assert not screen.model.controller.selected_combatant.hidden


def test_scene_change_clears_banner(open_screen):
    screen = open_screen("add Anne side=party; add Boss")
    screen.press_keys("dboss 99<enter>")
    assert "◆" in screen.text
    scene_path = write_file("next.csv", "name,hp\nRat,3")
    screen.press_keys(f":scene {scene_path}<enter>")
    assert "Rat" in screen.text
    assert "◆" not in screen.text


def test_check_prompt_toggles_between_check_and_save_bonus(open_screen):
    screen = open_screen("add A con=1 con_save=6", "5e")
    screen.press_keys("vcon 12")
    assert "check (CON): d20+1" in screen.text
    screen.press_keys("<ctrl+t>")
    assert screen.list_missing("save (CON): d20+6", "a save") == []


def test_aim_key_applies_aiming_condition(open_screen):
    screen = open_screen('add Anne attacks="Musket 40% 2d6 ranged"; start', "biohazard")
    screen.press_keys("V")
    assert "aiming" in screen.game["Anne"]["conditions"]


def test_palette_omits_aim_in_ruleset_without_aiming(open_screen):
    screen = open_screen("add Anne", "5e")
    screen.press_keys("<ctrl+p>aim")
    assert "goes on aiming" not in screen.text


def test_character_form_adds_party_member_with_attacks_and_spells(open_screen):
    screen = open_screen("", "5e")
    screen.press_keys("ELyra<enter>24")
    screen.click_text("attacks")
    screen.press_keys("Staff +3 1d6<down>Sling +")
    assert "Sling" in screen.lines[-2] or "“+”" in screen.lines[-2] + screen.lines[-3]
    screen.press_keys("4 1d4 ranged")
    screen.click_text("knows")
    screen.press_keys("<ctrl+t>fire bolt<enter><enter>")
    screen.game.assert_combatant("Lyra", hp=24, side="party", attacks=["Staff", "Sling", "fire_bolt"])
    screen.press_keys("u")
    assert screen.game.turn_order == []


@pytest.mark.parametrize(("answer", "expected_hp"), [("<enter>", 7), ("<delete>", 10)])
def test_closing_modified_form_requires_confirmation(open_screen, answer, expected_hp):
    screen = open_screen("add A")
    screen.press_keys("e7<escape>")
    assert "This form has changes." in screen.text
    screen.press_keys(answer)
    assert screen.game["A"]["hp"] == expected_hp
    assert len(screen.model.mode_stack) == 1  # only the board


def test_form_translates_plugin_values(open_screen):
    screen = open_screen("add A lost=eye", "pirate", language="fr")
    screen.press_keys("e")
    assert "œil" in screen.text


@pytest.mark.parametrize(
    ("query", "included_name", "excluded_name"), [("undead 1-3", "Ghoul", "Lich"), ("1/4 bête", "Wolf", "Ogre")]
)
def test_bestiary_filters_by_type_and_challenge_rating(open_screen, query, included_name, excluded_name):
    screen = open_screen("", "5e")
    screen.press_keys(f"B{query}")
    assert included_name in screen.text
    assert excluded_name not in screen.text


def test_bestiary_stats_are_used_unless_hp_is_given(open_screen):
    screen = open_screen("", "5e", language="fr")
    screen.press_keys("Bloup<enter>x2<enter>aOgre pv=3<enter>")
    screen.game.assert_combatant("Loup 2", hp=11, attacks=["Bite"]).assert_combatant("Ogre", attacks=[])


@pytest.mark.parametrize("language", ["en", "fr"])
def test_board_shows_no_internal_identifier(open_screen, language):
    screen = open_screen(DRAGON_SCRIPT + "; next; attack Kael bite hit; next", "5e", size=(200, 60), language=language)
    assert re.findall(r"\w+_\w+", screen.text) == []


def test_mark_applies_to_whole_squad_row_or_selected_member(open_screen):
    screen = open_screen("add Rat x3 squad hp=9; add Ogre hp=9")
    screen.press_keys("xd1<enter><right>xd1<enter>")
    assert screen.game.list_values("hp") == [9 - 1, 9 - 1 - 1, 9 - 1, 9]


def test_ability_number_accepts_target_names(open_screen):
    screen = open_screen(PARTY_SCRIPT + "set Lyra knows=bless; start", "5e")
    screen.press_keys("1Lyra Kael<enter>")
    lyra_conditions, kael_conditions = screen.game.list_values("conditions")
    assert "blessed" in lyra_conditions
    assert "blessed" in kael_conditions


def test_completion_shows_no_underscore(open_screen):
    screen = open_screen("add Anne hp=3/20", "biohazard", language="fr")
    screen.press_keys("i")
    assert "plante verte" in screen.text
    assert "_" not in screen.text
    screen.press_keys("plante<tab><enter>")
    assert screen.game["Anne"]["hp"] > 3


def test_default_attack_does_not_spend_spell_slot(open_screen):
    screen = open_screen(DRAGON_SCRIPT + '; set Lyra knows="fireball, fire bolt"; cast fireball Smaug', "5e")
    screen.press_keys("b")
    assert screen.list_missing("2» Fire Bolt", "Fire Bolt on Smaug") == []


def test_area_preview_hints_at_more_targets_and_groups_equal_odds(open_screen):
    screen = open_screen(PARTY_SCRIPT + "add Goblin x4 from=srd init=1; start", "5e", size=(200, 50))
    screen.press_keys("2")
    assert "for more targets, type their names, or mark them first with x" in screen.text
    screen.press_keys("goblins")
    assert screen.text_with_odds.count("to kill") == 1
    assert "Goblin 1–4: about" in screen.text
    assert "for more targets" not in screen.text


@pytest.mark.parametrize(
    ("keys", "expected_text"), [("2 17", "go back and press D"), ("2 zorg", "Nobody is called “zorg”")]
)
def test_argument_after_ability_number_is_parsed_as_target(open_screen, keys, expected_text):
    screen = open_screen(DRAGON_SCRIPT, "5e", size=(200, 50))
    screen.press_keys(keys)
    assert expected_text in screen.text


def test_remaining_attacks_offer_omits_collapse_after_healing(open_screen):
    script = PARTY_SCRIPT + "add Troll from=srd init=30; start; dice 15 6; attack Kael careful; heal Kael 5"
    screen = open_screen(script, "5e")
    assert "Troll has 2 strikes left ·" in screen.text
    assert "Kael has fallen, and Troll has 2 strikes left ·" not in screen.text


def test_add_prompt_suggests_all_matching_monsters(open_screen):
    screen = open_screen("", "5e", size=(200, 50))
    screen.press_keys("ared dragon")
    assert screen.list_missing("Adult Red Dragon", "Young Red Dragon", "not a whole name from the bestiary") == []


def test_form_reports_missing_spellcasting_values(open_screen):
    screen = open_screen("", "5e", size=(200, 50))
    screen.press_keys("ETomas<enter>24")
    screen.click_text("knows")
    screen.press_keys("bless, sacred flame<enter>")
    assert screen.list_missing("Tomas was given no level 1 slots", "Assumed for Tomas: spell DC 10") == []


def test_form_previews_modifier_while_score_is_typed(open_screen):
    screen = open_screen("", "5e")
    screen.press_keys("E")
    screen.click_text("DEX")
    screen.press_keys("14")
    assert "= a score of 14: +2" in screen.text


def test_percentile_stat_is_not_shown_as_modifier(open_screen):
    screen = open_screen("add Anne cha=60", "pirate")
    assert "CHA 60" in screen.text
    assert "+60" not in screen.text
    screen.press_keys("e")
    screen.click_text("CHA")
    assert "modifier" not in screen.text
    screen.click_text("attacks")
    assert "Sabre 65% 1d8+2" in screen.text


def test_attack_granted_by_ruleset_is_translated(open_screen):
    screen = open_screen("add Anne lost=hand init=9; add Orc init=1; start", "pirate", language="fr")
    screen.press_keys("b")
    assert "crochet" in screen.lines[-1]
    assert "hook" not in screen.text


def test_upcoming_timer_is_not_truncated(open_screen):
    screen = open_screen('add "Capitaine Ferro du Grand Large" hp=20; start; damage Cap 22', "pirate", size=(80, 24))
    assert re.search(r"│ +.*bleeds", screen.text)


def test_consecutive_deaths_and_simultaneous_expirations_are_grouped(open_screen):
    script = "add Rat x4 hp=2; add Anne party; add Bruno party; effect Anne,Bruno blessed 1m; kill @foes"
    screen = open_screen(script, size=(160, 48))
    assert screen.list_missing("Rat 1–4 die", "Anne, Bruno: “blessed” ends") == []


def test_party_panels_take_priority_over_minion_rows(open_screen):
    screen = open_screen("add Ana party init=9; add Bo party init=8; add Rat x56 init=1; start", size=(120, 36))
    assert screen.list_missing("╭ Bo ", "Rat ×56 10/10") == []


def test_monster_preview_translates_attack_names(open_screen):
    screen = open_screen("", "5e", language="fr")
    screen.press_keys("aGobelin")
    assert "Cimeterre, Arc court" in screen.text


def test_form_confirmation_labels_escape_as_back(open_screen):
    screen = open_screen("add A", language="fr")
    screen.press_keys("e7<escape>")
    assert "Suppr les abandonner  Échap retour" in screen.lines[-1]
