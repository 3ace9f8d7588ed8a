"""Tests of key bindings, the command prompt, completion and mouse input on the board."""

import pytest

from tests.driver import GameDriver, write_file
from tracker.tui.input.decoder import ClickEvent

FIGHT_SCRIPT = "add Anne hp=20 side=party init=9; add Bruno hp=20 side=party init=8; add Zombie x2 hp=20 init=5; start"


@pytest.fixture
def fight_screen(open_screen):
    return open_screen(FIGHT_SCRIPT)


def test_next_turn_and_undo_take_one_key_each(fight_screen):
    assert fight_screen.press_keys("n") == 1
    assert fight_screen.game.turn == (1, "Bruno", 0)
    assert fight_screen.press_keys("u") == 1
    assert fight_screen.game.turn == (1, "Anne", 0)


def test_damage_takes_three_keys_or_six_by_name(fight_screen):
    assert fight_screen.press_keys("d5<enter>") == 3
    assert fight_screen.press_keys("dz2 5<enter>") == 6
    assert fight_screen.game.list_values("hp") == [20 - 5, 20, 20, 20 - 5]


@pytest.mark.parametrize("is_in_library", [True, False])
def test_adding_four_goblins_takes_eight_keys(fight_screen, is_in_library):
    if is_in_library:
        GameDriver("house", "add Goblin hp=3; keep Goblin")
    assert fight_screen.press_keys("agob<tab>x4<enter>") == 8
    assert sum(name.startswith("Goblin") for name in fight_screen.game.turn_order) == 4
    assert ("From the library: Goblin" in fight_screen.game.journal) == is_in_library


def test_timed_condition_takes_six_keys(fight_screen):
    assert fight_screen.press_keys("cst<tab>3<enter>") == 6
    assert "stunned, ends in 3 rounds" in fight_screen.text


def test_ten_minute_wait_takes_five_keys(fight_screen):
    assert fight_screen.press_keys("w10m<enter>") == 5
    assert fight_screen.game.state["clock"] == 10 * 60


def test_first_fight_takes_two_keys_from_start_screen(open_screen):
    screen = open_screen()
    assert screen.press_keys("<enter>n") == 2
    assert "Round 1 · " in screen.lines[0]


def test_turn_start_selects_last_target_unless_dead(fight_screen):
    fight_screen.press_keys("dz2 1<enter>n")
    assert fight_screen.selected_name == "Anne"
    fight_screen.press_keys("r")
    assert fight_screen.selected_name == "Zombie 2"
    fight_screen.press_keys("d99<enter><home>r")
    assert fight_screen.selected_name == "Anne"


def test_marks_apply_to_next_command_only(fight_screen):
    fight_screen.press_keys("jxjxd3<enter>d1<enter>")
    assert fight_screen.game.list_values("hp") == [20, 20 - 3, 20 - 3 - 1, 20]


def test_damage_prompt_distinguishes_dice_from_abbreviated_name(open_screen):
    screen = open_screen("add Anne hp=50; add Dragon x6 hp=50")
    screen.press_keys("dd6 half<enter>dd6 7<enter>")
    assert screen.game["Dragon 6"]["hp"] == 50 - 7
    assert screen.game.journal[-2].startswith("Anne takes")


def test_rejected_command_stays_in_prompt_for_editing(fight_screen):
    fight_screen.press_keys("dbrnuo 5<enter>")
    assert "Did you mean “Bruno”?" in fight_screen.text
    fight_screen.press_keys("<home><delete><delete><delete><delete><delete>br<enter>")
    assert fight_screen.game.list_values("hp") == [20, 20 - 5, 20, 20]


def test_edited_command_can_be_recalled_and_extended_by_paste(fight_screen):
    fight_screen.press_keys(":note one three<ctrl+left>two <end> four<ctrl+w><backspace><enter>")
    fight_screen.press_keys(":<up><ctrl+a><ctrl+right>")
    fight_screen.paste_text(" zero\x1b\n")
    fight_screen.press_keys("<enter>")
    assert fight_screen.game.journal[-2:] == ["Note: one two three", "Note: zero one two three"]


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        (":dam<tab>br<tab>1 fi<tab>", "damage Bruno 1 fire"),
        (":kill z<tab><tab>", 'kill "Zombie 2"'),
        (":set an<tab>si<tab>al<tab>", "set Anne side=ally"),
        (":effect anne x un<tab>b<tab>", "effect anne x until=Bruno"),
        ("d5<enter>i<tab>", "green herb"),
        ("z<tab>", "nap"),
    ],
)
def test_tab_completes_prompt(fight_screen, keys, expected_text):
    fight_screen.press_keys(keys)
    assert expected_text in fight_screen.lines[-2]


def test_prompt_shows_usage_and_previews_result_or_error(fight_screen):
    fight_screen.press_keys(":set anne armor=1/3<enter>d2d6+1")
    assert "AMOUNT [temp]" in fight_screen.lines[-2]
    assert "Anne: 2 to 12 damage, leaves 18 to 8 HP" in fight_screen.text  # 2d6+1, minus 1 for the armor
    fight_screen.press_keys("<escape>z")
    assert "Cannot rest during a fight" in fight_screen.text


def test_first_aid_selects_patient_and_suggests_conscious_allies(fight_screen):
    fight_screen.press_keys("dbruno 25<enter>dz1 99<enter>f")
    assert "aid Bruno" in fight_screen.lines[-2]
    assert fight_screen.lines[-1].split()[:4] == ["Tab", "by=Anne", "pass", "fail"]
    fight_screen.press_keys("pass<enter>")
    assert fight_screen.game["Bruno"]["conditions"] == ["collapsed"]


def test_item_prompt_suggests_only_applicable_items(fight_screen):
    fight_screen.press_keys("pi")
    assert fight_screen.lines[-1].split() == ["Tab", "blue", "herb", "Esc", "cancel"]


def test_edit_form_is_one_undo_step(fight_screen):
    fight_screen.press_keys("e7<up>Annie")
    fight_screen.click_text("side")
    fight_screen.press_keys(" <enter>")
    fight_screen.game.assert_combatant("Annie", hp=7, side="ally")
    fight_screen.press_keys("u")
    fight_screen.game.assert_combatant("Anne", hp=20, side="party")


def test_party_and_initiative_prompts_accept_consecutive_entries(open_screen):
    screen = open_screen("")
    assert "Add the party" in screen.text
    screen.press_keys("AAnne la Rouge 40<enter>Bruno 9/12 level=3<enter><enter>t4<enter>17<enter>n")
    screen.game.assert_combatant("Anne la Rouge", side="party", hp=40, initiative=4)
    screen.game.assert_combatant("Bruno", hp=9, level=3, initiative=17)


def test_hold_key_holds_then_resumes_turn(fight_screen):
    fight_screen.press_keys("yn")
    assert fight_screen.game.turn == (1, "Zombie 1", 0)
    fight_screen.press_keys("y")
    assert fight_screen.game.turn == (1, "Anne", 0)


def test_palette_action_applies_to_combatant_selected_by_search(fight_screen):
    fight_screen.press_keys("/z2<enter>")
    assert fight_screen.selected_name == "Zombie 2"
    fight_screen.press_keys("<ctrl+p>kill<enter><enter>")
    assert fight_screen.game["Zombie 2"]["status"] == "dead"


def test_clicks_select_combatant_and_trigger_key_hint(fight_screen):
    fight_screen.press_keys("/z2<enter><ctrl+p>kill<enter><enter>")
    fight_screen.click_text("Bruno")
    fight_screen.click_text("n next")
    assert fight_screen.selected_name == "Bruno"
    assert fight_screen.game.state["active"] == "Bruno"


@pytest.fixture
def remapped_screen(open_screen, directories):
    """A fight whose key settings have a conflict, a misspelled action and an invalid key."""
    write_file(directories.settings_path, '[keys]\nnext = ["F2", "d"]\nheall = "x"\nround = "d"\nundo = "hyper+z"')
    return open_screen(FIGHT_SCRIPT)


def test_invalid_key_bindings_are_reported(remapped_screen):
    assert remapped_screen.list_missing("given to both next and round", "nearest is heal", "undo cannot have") == []


def test_remapped_keys_replace_default_binding(remapped_screen):
    remapped_screen.press_keys("n<f2>d")
    assert remapped_screen.game.state["active"] == "Zombie 1"
    assert "F2 next" in remapped_screen.lines[-1]


@pytest.fixture
def modifier_screen(open_screen, directories):
    """A fight whose key settings use modifiers. A terminal sends Ctrl+M as Enter."""
    write_file(directories.settings_path, '[keys]\nundo = "ctrl+m"\nnext = "shift+ctrl+up"')
    return open_screen(FIGHT_SCRIPT)


def test_binding_that_terminals_cannot_send_is_rejected(modifier_screen):
    assert "undo cannot have" in modifier_screen.text


def test_binding_accepts_modifiers_in_any_order(modifier_screen):
    modifier_screen.press_keys("<ctrl+shift+up>")
    assert modifier_screen.game.state["round"] == 1


@pytest.mark.parametrize(
    ("open_key", "query", "submit_keys", "expected_text"),
    [("B", "Zombie", "<enter>", "Zombie"), ("?", "zzz", "", "Nothing matches")],
)
def test_pasted_text_is_used_as_search_query(open_screen, open_key, query, submit_keys, expected_text):
    screen = open_screen("add Anne party", "5e")
    screen.press_keys(open_key)
    screen.paste_text(query)
    screen.press_keys(submit_keys)
    assert expected_text in screen.text
    assert "Aboleth" not in screen.text


def test_banner_does_not_consume_keys_and_is_removed_by_undo(fight_screen):
    fight_screen.press_keys("dbr 99<enter>n")
    assert "◆ Bruno dies" in fight_screen.lines[1]
    assert fight_screen.game.state["active"] == "Zombie 1"
    fight_screen.press_keys("uu")
    assert "◆" not in fight_screen.text


@pytest.fixture
def long_journal_screen(fight_screen):
    """A fight in which 50 notes follow the damage to Bruno."""
    fight_screen.press_keys("dbr 1<enter>" + ":note x<enter>" * 50)
    return fight_screen


def test_journal_page_scrolls_to_oldest_entry(long_journal_screen):
    assert "Bruno takes" not in long_journal_screen.text
    long_journal_screen.press_keys("l<home>")
    assert "Anne joins" in long_journal_screen.text


def test_journal_page_filters_by_selected_combatant(long_journal_screen):
    long_journal_screen.press_keys("l<home><escape>jL")
    assert "Bruno takes" in long_journal_screen.text
    assert "Anne joins" not in long_journal_screen.text


def test_language_switch_translates_journal_and_is_persisted(fight_screen, directories):
    write_file(directories.settings_path, "# mine\n[keys]\n")
    fight_screen.press_keys("d5<enter>FF")
    assert "Anne subit 5 DM" in fight_screen.text
    settings_lines = directories.settings_path.read_text("utf-8").splitlines()
    assert "# mine" in settings_lines
    assert 'lang = "fr"' in settings_lines


def test_first_aid_does_not_suggest_enemy_as_helper(fight_screen):
    fight_screen.press_keys("d25<enter>nnf")
    assert "aid Anne › by=Bruno" in fight_screen.lines[-2]
    fight_screen.press_keys("fail<enter>")
    assert fight_screen.game.journal[-1] == "First aid on Anne fails"


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ("aOrc 12", "adds Orc, with 12 HP"),
        ("cstuned", "Did you mean “stunned”?"),
        ("d@foes 99", "Zombie 2: 99 damage"),
    ],
)
def test_preview_reveals_likely_input_mistakes(fight_screen, keys, expected_text):
    fight_screen.press_keys(keys)
    assert expected_text in fight_screen.text


def test_remapped_cancel_key_closes_prompt(open_screen, directories):
    write_file(directories.settings_path, 'keys.cancel = "ctrl+g"')
    screen = open_screen(FIGHT_SCRIPT)
    screen.press_keys("d5<ctrl+g>n")
    assert screen.game.state["active"] == "Bruno"


def test_banner_is_replaced_and_expires_after_uneventful_rounds(fight_screen):
    fight_screen.press_keys("d20<enter>d99<enter>")
    assert fight_screen.lines[1].strip() == "◆ Anne dies"
    fight_screen.press_keys("rrr")
    assert "◆" not in fight_screen.text


def test_journal_omits_rounds_without_events(fight_screen):
    fight_screen.press_keys("d20<enter>d99<enter>rrr")
    assert "Round 3" not in fight_screen.text


def test_mark_is_cleared_when_combatant_is_removed(fight_screen):
    fight_screen.press_keys("aOrc<enter>/orc<enter>xuaCarl<enter>/anne<enter>d5<enter>")
    fight_screen.game.assert_combatant("Carl", hp=10).assert_combatant("Anne", hp=20 - 5)


def test_click_is_resolved_after_preceding_keys(open_screen):
    screen = open_screen("add Orc x20")
    assert "Orc 20" in screen.lines[21]
    screen.press_keys("o")
    screen.send_input(ClickEvent(8, 21))
    screen.press_keys("<escape>")
    assert screen.selected_name == "Orc 1"


@pytest.mark.parametrize("keys", ["a", "A"])
@pytest.mark.parametrize(
    "line",
    [
        "Brother Ben 22 hp defense=16",
        '"Brother Ben" 22 PV defense=16',
        "Brother Ben 22d1 HP defense=16",
        "Brother Ben AC 16 22 HP",
        "Brother Ben ac 16 hp d1+21",
        "Brother Ben AC 16 HP: 22",
        "Brother Ben AC 16 HP 22",
    ],
)
def test_hp_label_is_accepted_before_or_after_value(open_screen, keys, line):
    screen = open_screen("")
    screen.press_keys(f"{keys}{line}<enter>")
    screen.game.assert_combatant("Brother Ben", hp=22, defense=16)


def test_add_prompt_previews_ability_score_conversion(open_screen):
    screen = open_screen("", "5e")
    screen.press_keys("aGrub dex=16")
    assert screen.list_missing("10 HP unless hp= is given", "Read as scores: DEX 16 → +3") == []


def test_form_reads_unsigned_abilities_as_scores(open_screen):
    screen = open_screen("", "5e")
    screen.press_keys("EAna<tab>20<tab><tab><tab><tab>18<tab>8")
    assert "a score of 8: -1" in screen.text
    screen.press_keys("<enter>")
    stats = screen.game["Ana"]["stats"]
    assert stats["str"] == (18 - 10) // 2
    assert stats["dex"] == (8 - 10) // 2
    assert stats["con"] == 0


def test_squad_hint_stays_visible_after_long_input(open_screen):
    screen = open_screen("", size=(80, 24))
    screen.press_keys("aGoblin x4 hp=2d6 defense=12 level=3 attacks=Spear +3 1d6; Sling +2 1d4 ranged")
    assert "squad (Del: each has a turn)" in screen.text


def test_output_path_completion_suggests_only_directories(open_screen):
    write_file("crabs.csv", "name\nCrab")
    write_file("crypt/notes.txt", "")
    screen = open_screen("")
    screen.press_keys("Rcr")
    assert screen.list_visible("crabs.csv", "crypt/") == ["crypt/"]


def test_plugin_key_submits_its_command(open_screen):
    screen = open_screen("add Anne side=party; maim Anne eye", "pirate")
    screen.press_keys("g")
    assert "Owed in all: 10 gold." in screen.text


def test_plugin_key_is_unbound_without_its_plugin(open_screen):
    screen = open_screen("add Anne side=party", "5e")
    initial_text = screen.text
    screen.press_keys("g")
    assert screen.text == initial_text
    screen.press_keys("?captain")
    assert "Nothing matches." in screen.text
