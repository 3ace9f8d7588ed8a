"""Tests of manual dice prompts, confirmation prompts and the command prompts that interpret their input."""

import pytest

from tracker.core.dice.answers import DiceMode

# From 0 HP, bleeding costs 1 HP per 10-second round and risks a mutilation at -11 HP. A wait stops 1 second earlier.
LAST_SAFE_SECOND = 11 * 10 - 1


@pytest.fixture
def manual_dice_screen(open_screen):
    """A screen that prompts for the party's dice. Jill has 20 HP and is poisoned."""
    script = "add Jill side=party con=4; add Chris side=party; add Zombie init=0; poison Jill"
    screen = open_screen(script, "biohazard")
    screen.press_keys("DD")
    return screen


def test_initiative_is_prompted_only_for_party(manual_dice_screen):
    manual_dice_screen.press_keys("n")
    assert "Jill, initiative: d20" in manual_dice_screen.text
    manual_dice_screen.press_keys("21<enter>")
    assert "cannot show 21" in manual_dice_screen.text
    manual_dice_screen.press_keys("20<enter><enter>")
    assert manual_dice_screen.game.turn == (1, "Jill", 0)
    typed_roll, second_roll, third_roll = (line for line in manual_dice_screen.game.journal if "initiative" in line)
    assert "typed" in typed_roll
    assert "typed" not in second_roll
    assert "typed" not in third_roll


@pytest.mark.parametrize(
    ("answer", "expected_text"),
    [("3 5", "(3 5, typed) = 8"), ("8", "(8, typed) = 8"), ("réussite", "(typed), needs ≤ 8")],
)
def test_dice_prompt_accepts_faces_total_or_outcome(manual_dice_screen, answer, expected_text):
    manual_dice_screen.press_keys("w5m<enter>")
    assert "After 5 min · Jill, resisting the poison: 2d6 ≤ 8" in manual_dice_screen.text
    manual_dice_screen.press_keys(f"{answer}<enter>")
    assert manual_dice_screen.game["Jill"]["hp"] == 20 - 1  # a passed poison check costs 1 HP
    assert expected_text in manual_dice_screen.game.journal[-2]


@pytest.mark.parametrize("answer", ["13", "1", "7 1", "1 2 3", "maybe"])
def test_dice_prompt_repeats_after_invalid_answer(manual_dice_screen, answer):
    manual_dice_screen.press_keys(f"w5m<enter>{answer}<enter>")
    assert manual_dice_screen.game.state["clock"] == 0
    manual_dice_screen.press_keys("fail<enter>6<enter>")
    assert manual_dice_screen.game["Jill"]["hp"] == 20 - 6


def test_escape_at_dice_prompt_cancels_whole_wait(manual_dice_screen):
    state_before = manual_dice_screen.model.controller.state
    manual_dice_screen.press_keys("w15m<enter>pass<enter><escape>")
    assert manual_dice_screen.model.controller.state is state_before


@pytest.mark.parametrize("previous_keys", ["", "w15m<enter>pass<enter><escape>"], ids=["first_wait", "after_cancel"])
def test_tab_at_dice_prompt_rolls_remaining_dice(manual_dice_screen, previous_keys):
    manual_dice_screen.press_keys(previous_keys)
    manual_dice_screen.press_keys("w15m<enter>pass<enter><tab>")
    typed_roll, second_roll, third_roll = (line for line in manual_dice_screen.game.journal if "the poison" in line)
    assert "typed" in typed_roll
    assert "typed" not in second_roll
    assert "typed" not in third_roll


def test_exploding_die_prompts_for_extra_roll(open_screen):
    screen = open_screen("add Orc hp=30")
    screen.press_keys("DDDDdd6!<enter>6<enter>2<enter>")
    assert screen.game["Orc"]["hp"] == 30 - (6 + 2)


@pytest.mark.parametrize(("answer", "expected_clock"), [("<enter>", 600), ("s", LAST_SAFE_SECOND), ("n<escape>", 0)])
def test_dangerous_wait_requires_confirmation(open_screen, answer, expected_clock):
    screen = open_screen("add Anne side=party; damage Anne 10")
    screen.press_keys("w10m<enter>")
    assert "Anne: death 100%, mutilation 94%" in screen.text_with_odds
    screen.press_keys(answer)
    assert screen.game.state["clock"] == expected_clock


def test_wait_needs_no_confirmation_for_dying_foe_or_survivable_minute(open_screen):
    screen = open_screen("add Anne side=party; add Orc; damage Orc 10")
    screen.press_keys("w10m<enter>d15<enter>m")
    assert screen.game.state["clock"] == 10 * 60 + 60


def test_dangerous_long_rest_requires_confirmation(open_screen):
    screen = open_screen("add Anne side=party; poison Anne")
    screen.press_keys("z<enter>")
    assert "Anne: death 100%" in screen.text_with_odds


def test_fatal_minute_requires_confirmation(open_screen):
    screen = open_screen("add Anne side=party; damage Anne 25")
    screen.press_keys("m")
    assert "Anne: death 100%" in screen.text_with_odds
    assert screen.game.state["clock"] == 0


def test_wait_confirmation_ignores_unrelated_keys(open_screen):
    screen = open_screen("add Anne side=party; damage Anne 10")
    state_before = screen.model.controller.state
    screen.press_keys("w10m<enter>nud5")
    assert screen.model.controller.state is state_before


def test_stopping_before_danger_keeps_large_party_alive(open_screen):
    screen = open_screen("add P x30 side=party hp=30; poison @all")
    screen.press_keys("w1h<enter>s")
    # In the worst case, five poison rolls 5 minutes apart take 6 HP each, and then the bleeding starts.
    assert screen.game.state["clock"] == 5 * 5 * 60 + LAST_SAFE_SECOND
    assert "dead" not in screen.game.list_values("status")


@pytest.mark.parametrize(
    ("answer", "expected_clock", "expected_alarms"), [("s", 300, []), ("<enter>", 600, []), ("<escape>", 0, ["Guards"])]
)
def test_wait_offers_to_stop_at_alarm(open_screen, answer, expected_clock, expected_alarms):
    screen = open_screen("add Anne side=party")
    screen.press_keys("!Guards 5m<enter>")
    assert "5:00 Alarm: Guards" in screen.text
    screen.press_keys("w10m<enter>")
    assert "The alarm “Guards” rings after 5 min" in screen.text
    screen.press_keys(answer)
    assert screen.game.state["clock"] == expected_clock
    assert screen.game.state["alarms"] == expected_alarms


@pytest.mark.parametrize(("answer", "expected_clock"), [("a", 90), ("s", LAST_SAFE_SECOND)])
def test_wait_can_stop_at_alarm_or_before_danger(open_screen, answer, expected_clock):
    screen = open_screen("add Anne side=party; damage Anne 10; alarm Guards 90s")
    screen.press_keys(f"w10m<enter>{answer}")
    assert screen.game.state["clock"] == expected_clock


@pytest.mark.parametrize("keys", ["w1d4h", "w1D4H", ":wait 1d4h"])
@pytest.mark.parametrize(("answer", "expected_hours"), [("d", {1, 2, 3, 4}), ("h", {24 + 4}), ("<escape>", {0})])
def test_ambiguous_wait_duration_is_read_as_chosen(open_screen, keys, answer, expected_hours):
    screen = open_screen("add Anne")
    screen.press_keys(f"{keys}<enter>{answer}")
    assert screen.game.state["clock"] / 3600 in expected_hours


@pytest.mark.parametrize("keys", ["cblessed 1d4h", "!Guards 1d4h", "!Guards every=1d4h", "cblessed after=1d4h"])
def test_ambiguous_duration_prompts_in_every_duration_argument(open_screen, keys):
    screen = open_screen("add Anne")
    screen.press_keys(f"{keys}<enter>")
    assert "“1d4h” could be dice, or days and hours" in screen.text


@pytest.mark.parametrize("keys", ["D5<enter>", "F<enter>"])
def test_caps_lock_does_not_change_settings(open_screen, directories, keys):
    screen = open_screen("add Anne")
    screen.press_keys(keys)
    assert "Caps Lock" in screen.text
    assert not directories.settings_path.exists()


def test_dice_answer_applies_to_prompted_roll(open_screen):
    screen = open_screen(
        'add Sera party hp=99 defense=2; add Ogre attacks="Club +6 2d8+4"; effect Sera warded concentration by=Sera',
        "5e",
    )
    game = screen.model.controller.game
    game.dice_mode = DiceMode.PLAYERS
    screen.press_keys(":attack Sera by=Ogre<enter>")
    assert screen.list_missing("Ogre hits Sera", "Sera takes", "Sera, concentration") == []
    dice_prompt = game.pending_command.dice_error.dice_prompts[0]
    assert dice_prompt.request.roller.name == "Sera"
    screen.press_keys("1<enter>")
    assert screen.game["Sera"]["conditions"] == []
    assert screen.game["Sera"]["hp"] < 99


@pytest.mark.parametrize(("answer", "expected_hp"), [("<enter>", -9), ("-", 20 - 9), ("<escape>", 20)])
def test_negative_hp_prompts_for_absolute_or_relative_value(open_screen, answer, expected_hp):
    screen = open_screen("add Anne hp=20")
    screen.press_keys(f":set Anne hp=-9<enter>{answer}")
    screen.game.assert_combatant("Anne", hp=expected_hp)


def test_grenade_requires_confirmation_to_kill_foe_human_by_default(open_screen):
    screen = open_screen("add Tyrant hp=300; add Thug human=yes", "biohazard")
    screen.press_keys(":blast Thug contact<enter>:blast Tyrant contact<enter>")
    assert "Tyrant: killed outright, as a human" in screen.text
    assert screen.game.list_values("status") == ["up", "dead"]


def test_add_and_party_prompts_read_bare_number_as_hp(open_screen):
    screen = open_screen("")
    screen.press_keys("aOrc 15<enter>aRat 2 hp=3<enter>AAnne, 12<enter><enter>")
    screen.game.assert_combatant("Orc", hp=15).assert_combatant("Rat 2", hp=3).assert_combatant("Anne", hp=12)


def test_item_prompt_marks_items_not_carried(open_screen):
    screen = open_screen('add Anne hp=3/20 counters="potion 1"')
    screen.press_keys("i")
    assert screen.list_visible("potion (not carried)", "(not carried)") == ["(not carried)"]


def test_advantage_prompt_asks_for_kept_die_instead_of_sum(open_screen):
    screen = open_screen('add Ana party attacks="Axe +5 1d8"; add Orc defense=10', "5e", language="fr")
    screen.press_keys("DD:attack Orc by=Ana adv<enter>")
    assert "Tapez les 2 faces, celle qui est gardée (1 à 20), un total" in screen.text


def start_rest_with_natural_1(open_screen, language="en"):
    """Return a screen that prompts whether a complication of Ada's wound arises."""
    screen = open_screen("add Ada party hp=30 con=9 wounds=1", "galactic", language=language)
    screen.press_keys(":dice 1<enter>z<enter>")
    return screen


@pytest.mark.parametrize(
    ("language", "key", "has_complication"), [("en", "y", True), ("fr", "o", True), ("en", "n", False)]
)
def test_natural_1_on_rest_prompts_for_complication(open_screen, language, key, has_complication):
    screen = start_rest_with_natural_1(open_screen, language)
    assert "complication" in screen.text
    screen.press_keys(key)
    assert ("complication" in screen.game["Ada"]["conditions"]) == has_complication
    assert screen.game["Ada"]["wounds"] == 1  # a natural 1 heals nothing, though 1 + 9 reaches 8


def test_escape_at_complication_prompt_cancels_rest(open_screen):
    screen = start_rest_with_natural_1(open_screen)
    screen.press_keys("<escape>")
    assert screen.game.state["clock"] == 0


def test_replay_preserves_complication_answer(open_screen):
    screen = start_rest_with_natural_1(open_screen)
    screen.press_keys("n:retype 2 add Ada party hp=31 con=9 wounds=1<enter>")
    screen.game.assert_combatant("Ada", hp=31, conditions=["weakened"])


def test_long_rest_stops_when_complication_becomes_fatal(open_screen):
    screen = open_screen("add Ada party hp=30 wounds=1; dice 1; rest", "galactic")
    screen.press_keys("znights=9<enter>")
    screen.game.assert_combatant("Ada", status="down")
    assert "2 d to go" in screen.text
