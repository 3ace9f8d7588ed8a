"""Property-based tests that execute random commands in every ruleset."""

import re
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts import translations
from tests.driver import ENGLISH_TRANSLATOR, GameDriver, write_file
from tracker.core.dice.answers import DiceMode
from tracker.core.dice.live_dice import LiveDice
from tracker.core.errors import UserError
from tracker.engine.command import EncounterCommand
from tracker.game import execution, history
from tracker.game.game import Game
from tracker.game.invariants import validate_encounter
from tracker.game.replay import HistoryRewrite, apply_correction, iter_past_commands
from tracker.presentation import journal, sheet
from tracker.presentation.player_view.projection import build_player_view
from tracker.presentation.preview import preview_command
from tracker.presentation.recap.builder import RecapBuilder
from tracker.presentation.recap.markup import MARKUP_FORMATS
from tracker.presentation.translator import get_translator
from tracker.rulesets.loader import BUILT_IN_RULESET_NAMES
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.storage.saves.save_file import SaveFile

SETUP_SCRIPT = """add A hp=12 side=party medic=yes defense=9; add B hp=30 con=2 level=25 defense=12;
set A attacks="Bow +3 1d8 ranged uses=arrows; Fist +1 1d4" counters="arrows 2";
set B attacks="Breath 3d6 fire save=con:12 recharge=5; All: Sting, Sting; Sting +4 1d6 effect=prone:1d4r";
add C hp=6 side=ally defense=8 resist=fire reduction=1; add D x3 squad defense=10 attacks="Knife +2 1d4+1 x2";
add Lair marker"""
# Separated by `;` or a newline. `{a}` and `{b}` are combatant names, and `{n}` is an integer.
COMMAND_TEMPLATES = """\
start;start;next;next;next;round;end;delay;act {a};skip;wait {n}s;wait {n}m;rest;nap;rest care nights=2
damage {a} {n};damage {a} 3d6 fire;damage {a} {n} temp;damage @all 1d6;heal {a} {n};heal {a} {n} temp;poison {a}
poison {a} now;aid {a} by={b};aid {a} pass;aid {a} fail;use {a} spray;use {a} ribbon;use {a} tank;use {a} bamboo
effect {a} stunned {n}r;effect {a} fainted until={b};effect {a} marked through={b};effect {a} acid {n}r damage=1d4
effect {a} mending 2m heal=1 every={n}s;effect {a} aiming;effect {a} bleeding;effect {a} poisoned {n}m
clear {a} bleeding;effect {a} bleeding 3r damage=1
kill {a};revive {a};doom {a} {n}r;maim {a} arm;blast {a} {n};blast {a} contact;remove {a};add {a} hp=2d6
move {a} before {b};move {a} after {b};set {a} init={n};set {a} hp=0;set {a} level={n}0;undo;undo;redo
attack {a};attack {a};attack @all adv;attack {a} by={b} crit;attack @party,@allies by=D*;check @all con dc={n};reroll
damage @all 2d6 fire save=con:{n};give {a} luck {n};take {a} luck;give {a} arrows from={b};give {a} temp_hp {n}
set {a} squad=no;set {a},{b} squad=yes;set {a} hp-=1d4;set {a} ribbons=2;set {a} hidden=yes;initiative {a} {n};pay
alarm Rocks every={n}h do="damage {a} 1d4";alarm Help {n}r do="add E x2";alarm Rocks off;time {n}:00;wait 1d4 r
effect {a} burning 9r damage=1d4 at=start ends=con:{n};effect {a} held 3r concentration by={b}
effect {a} fever 1m after={n}s secret damage=1;effect {a} sewer_plague;effect {a} stunned 1d4r save=con:11
effect {a} x 9r at=end heal=1;scene cave.toml;remove @dead;rename {a} Z;blast A:{n},B:3;post
effect {a} blessed 3r attack=+1d4 saves=+1d4;effect {a} cover defense=+{n} late once;effect {a} paralyzed 2r
set {a} wounds=2;set {a} temporary={n};set {a} lost="eye, hand";set {a} burns=1 charisma_loss={n};set {a} gender=f
set {a} knows="cure_wounds, shield" counters="slot1 2";cast cure {a} by={b};cast shield by={a};aim {a}
set {a} traits="regeneration {n} unless fire, magic_resistance";set {a} counters="arrows 1/3+{n}";reload {a}
set {a} resist=fire;use {a} diagnostic_robot;effect {a} stunned;clear {a} stunned;amend miss;erase"""
SCENE_TOML = 'setup = ["effect @foes surprised 1r"]\n[[combatant]]\nname = "D"\ncount = 2\nhp = "1d6"\ndefense = 9'
ARGUMENT_FRAGMENTS = (
    'A B, @all x3 hp= hp=2 = " - 1 d6 3r by=A until= temp before eye 1/0'
    " D* d1-2 A:3 con con:9 save=con:9 hp+=d4 adv off"
)
CORRECTION_TEMPLATES = ["erase {n} skip", "amend A 0 skip", "amend B miss skip", "undo", "redo", "next"]
ENCOUNTER_VERBS = [
    verb for verb, command in ALL_COMMANDS.command_classes_by_verb.items() if issubclass(command, EncounterCommand)
]
CONTROL_CHARACTERS = {chr(code_point) for code_point in range(32)}

# Words that the scripts supply as names, and that the journal therefore repeats untranslated.
USER_SUPPLIED_WORDS = {
    *re.findall(r"\w+", SETUP_SCRIPT),
    *("acid", "mending", "marked", "burning", "held", "fever", "cover", "blessed"),
}
FRENCH_CATALOG_WORDS = {
    word for message in translations.read_catalog() for word in re.findall(r"\w+", str(message.string))
}

ruleset_names = st.sampled_from(BUILT_IN_RULESET_NAMES)
combatant_names = st.sampled_from(["A", "B", "C", "d1", "d2"])
command_lines = st.builds(
    str.format,
    st.sampled_from(COMMAND_TEMPLATES.replace("\n", ";").split(";")),
    a=combatant_names,
    b=combatant_names,
    n=st.integers(1, 25),
)
scripts = st.lists(command_lines, min_size=8, max_size=40)
arbitrary_arguments = st.text(max_size=8) | st.sampled_from(ARGUMENT_FRAGMENTS.split())
retypable_commands = st.sampled_from(
    ["damage A 2d6", "damage B 1d8 fire", "heal A 1d4", "attack B bow by=A", "effect B prone 2r", "wait 2r"]
)

parametrize_rulesets = pytest.mark.parametrize("ruleset_name", BUILT_IN_RULESET_NAMES)


@pytest.fixture(autouse=True)
def scene_file(directories):
    """The file that `scene cave.toml` loads."""
    return write_file("cave.toml", SCENE_TOML)


def run_script(ruleset_name, script):
    """Execute `SETUP_SCRIPT` and then each line of `script`, ignoring rejected lines, and return the driver."""
    driver = GameDriver(ruleset_name, SETUP_SCRIPT, DiceMode.AUTO)
    for line in script:
        with suppress(UserError):
            driver(line)
    return driver


def filter_replayable_lines(script):
    return [line for line in script if not line.startswith(("scene", "post", "undo", "redo"))]


def list_history_entries(stack):
    return [node.entry for node in history.iter_history_nodes(stack)]


@contextmanager
def write_temporary_save(state):
    """Save `state` to a temporary file and yield its path. `tmp_path` would be shared by all examples of a test."""
    with tempfile.TemporaryDirectory() as directory, closing(SaveFile(Path(directory, "game.toml"))) as save_file:
        save_file.write_state(state)
        yield save_file.path


@parametrize_rulesets
@settings(max_examples=25)
@given(scripts)
def test_each_command_preserves_invariants(ruleset_name, script):
    driver = run_script(ruleset_name, [])
    for line in script:
        state_before = driver.game.state
        try:
            driver(line)
        except UserError:
            assert driver.game.state is state_before, f"{line!r} was rejected but changed the state"
            continue

        encounter = driver.game.encounter
        validate_encounter(driver.game.ruleset, encounter)
        for combatant in encounter.combatants:
            assert combatant.hp <= combatant.max_hp
            assert min(combatant.counters.values(), default=0) >= 0
            if combatant.dead:
                assert not combatant.timers
                assert not combatant.condition_names

        if line not in ("undo", "redo"):
            events = driver.game.state.undo_stack.entry.events
            reported_dice_count = sum(len(roll.faces) for event in events for roll in event.rolls)
            rolled_dice_count = encounter.dice_stream_position - state_before.encounter.dice_stream_position
            assert reported_dice_count == rolled_dice_count, f"the events of {line!r} must report every die"
            assert driver("undo").game.encounter == state_before.encounter
            assert driver("redo").game.encounter == encounter


@parametrize_rulesets
@settings(max_examples=25)
@given(scripts, st.lists(st.integers(1, 40), min_size=2, max_size=6))
def test_single_wait_equals_consecutive_waits(ruleset_name, script, durations):
    single_wait_driver = run_script(ruleset_name, script)
    split_wait_driver = run_script(ruleset_name, script)
    unit = "r" if single_wait_driver.game.encounter.fight else "s"
    single_wait_driver(f"wait {sum(durations)}{unit}")
    split_wait_driver(";".join(f"wait {duration}{unit}" for duration in durations))
    assert single_wait_driver.game.encounter == split_wait_driver.game.encounter


@parametrize_rulesets
@settings(max_examples=25)
@given(scripts)
def test_save_round_trip_preserves_encounter_and_history(ruleset_name, script):
    state = run_script(ruleset_name, script).game.state
    with write_temporary_save(state) as path:
        loaded_state = SaveFile(path).read_state()
        assert loaded_state.encounter == state.encounter
        assert list_history_entries(loaded_state.undo_stack) == list_history_entries(state.undo_stack)
        assert list_history_entries(loaded_state.redo_stack) == list_history_entries(state.redo_stack)


@parametrize_rulesets
@settings(max_examples=15)
@given(scripts)
def test_each_saved_record_replays_to_same_encounter(ruleset_name, script):
    with write_temporary_save(run_script(ruleset_name, script).game.state) as path:
        game = Game(SaveFile(path).read_state())
        while game.state.undo_stack:
            expected_encounter = game.encounter
            entry = game.undo()
            if entry.record:
                # `DiceMode.ALL` raises if the replay needs a die that the record lacks.
                manual_dice = LiveDice(0, expected_encounter.dice_stream_position, mode=DiceMode.ALL)
                result = execution.execute_command_record(game.state, entry.record, "", manual_dice)
                assert result.state.encounter == expected_encounter


@settings(max_examples=40)
@given(
    source_ruleset=ruleset_names,
    target_ruleset=ruleset_names,
    source_script=scripts,
    script_before=scripts,
    verb=st.sampled_from(["scene", "import"]),
    script_after=scripts,
)
def test_save_round_trip_after_loading_from_other_ruleset(
    source_ruleset, target_ruleset, source_script, script_before, verb, script_after
):
    with tempfile.TemporaryDirectory() as directory:
        scene_path = Path(directory, "scene.toml")
        with closing(SaveFile(scene_path)) as save_file:
            save_file.write_state(run_script(source_ruleset, source_script).game.state)

        script = [*script_before, f"{verb} {scene_path}", "start", "round", *script_after]
        state = run_script(target_ruleset, script).game.state

        campaign_path = Path(directory, "campaign.toml")
        with closing(SaveFile(campaign_path)) as save_file:
            save_file.write_state(state)
        assert SaveFile(campaign_path).read_state().encounter == state.encounter


@parametrize_rulesets
@settings(max_examples=10)
@given(scripts)
def test_french_output_has_no_unfilled_placeholder(ruleset_name, script):
    state = run_script(ruleset_name, script).game.state
    translate = get_translator("fr")
    for event in history.iter_journal_events(state.undo_stack):
        assert "{" not in translate(journal.describe_event_with_rolls(event))
    for message in sheet.describe_encounter_state(state):
        assert "{" not in translate(message)
    for for_players in (False, True):
        recap = RecapBuilder(state, translate, MARKUP_FORMATS["text"], for_players=for_players).format_document()
        assert "{" not in recap
    for line in build_player_view(state, translate).journal:
        assert "{" not in line.text


@pytest.mark.parametrize("verb", ENCOUNTER_VERBS)
@settings(max_examples=20)
@given(st.lists(arbitrary_arguments, max_size=5))
def test_arbitrary_arguments_succeed_or_raise_user_error(verb, arguments):
    driver = run_script("house", ["start"])
    line = " ".join([verb, *arguments])
    try:
        for message in preview_command(driver.game.state, driver.session.parse_command(line)):
            assert ENGLISH_TRANSLATOR(message)
        driver.run_command(line)
    except UserError as error:
        assert not CONTROL_CHARACTERS & set(ENGLISH_TRANSLATOR(error.message))
    validate_encounter(driver.game.ruleset, driver.game.encounter)


@parametrize_rulesets
@settings(max_examples=10)
@given(scripts)
def test_preview_is_translatable_and_has_no_side_effect(ruleset_name, script):
    driver = run_script(ruleset_name, [])
    for line in script:
        encounter_before = driver.game.encounter
        with suppress(UserError):
            messages = preview_command(driver.game.state, driver.session.parse_command(line))
            assert messages
            for message in messages:
                assert "{" not in ENGLISH_TRANSLATOR(message)
            assert driver.game.encounter == encounter_before
            driver(line)


@parametrize_rulesets
@settings(max_examples=15)
@given(scripts)
def test_identity_correction_preserves_state_and_can_be_undone(ruleset_name, script):
    driver = run_script(ruleset_name, filter_replayable_lines(script))
    state_before = driver.game.state
    oldest_command = list(iter_past_commands(state_before))[-1]
    rewrite = HistoryRewrite(oldest_command, oldest_command.record, "")
    manual_dice = LiveDice(0, state_before.encounter.dice_stream_position, mode=DiceMode.ALL)

    driver.game.state = apply_correction(state_before, rewrite, "", manual_dice).state

    assert driver.game.encounter == state_before.encounter
    assert driver.journal[:-1] == GameDriver(state=state_before).journal  # The last line reports the correction.
    driver("undo")
    assert list_history_entries(driver.game.state.undo_stack) == list_history_entries(state_before.undo_stack)


@parametrize_rulesets
@settings(max_examples=15)
@given(scripts, st.lists(st.sampled_from(CORRECTION_TEMPLATES), min_size=1, max_size=5), st.integers(1, 6))
def test_corrections_can_be_undone_before_and_after_saving(ruleset_name, script, templates, command_number):
    driver = run_script(ruleset_name, filter_replayable_lines(script))
    for template in templates:
        encounter_before = driver.game.encounter
        with suppress(UserError):
            driver(template.format(n=command_number))
            encounter_after = driver.game.encounter
            validate_encounter(driver.game.ruleset, encounter_after)
            if template.endswith("skip"):
                assert driver("undo").game.encounter == encounter_before
                assert driver("redo").game.encounter == encounter_after

    with write_temporary_save(driver.game.state) as path:
        loaded_driver = GameDriver(state=SaveFile(path).read_state())
        while driver.game.state.undo_stack:
            assert loaded_driver("undo").game.encounter == driver("undo").game.encounter


@settings(max_examples=25)
@given(st.lists(retypable_commands, min_size=1, max_size=6), retypable_commands, st.data())
def test_retype_matches_edited_script_with_same_dice(script, replacement, data):
    setup_lines = ["set A,B hp=500/500", "give A arrows 9"]
    command_number = data.draw(st.integers(1, len(script)))
    corrected_driver = run_script("basic", [*setup_lines, *script, f"retype {command_number} {replacement}"])

    edited_script = script.copy()
    edited_script[-command_number] = replacement
    events = list(history.iter_journal_events(corrected_driver.game.state.undo_stack))
    faces = [str(face) for event in reversed(events) for roll in event.rolls for face in roll.faces]
    reference_driver = run_script("basic", [*setup_lines, " ".join(["dice", *faces]), *edited_script])

    assert reference_driver.state == corrected_driver.state


@parametrize_rulesets
@given(scripts)
def test_french_journal_contains_no_untranslated_id(ruleset_name, script):
    game = run_script(ruleset_name, script).game
    translate = get_translator("fr", game.ruleset)
    ids_with_distinct_label = {
        entry_id
        for alias_table in game.ruleset.alias_tables.values()
        for entry_id in alias_table.ids
        if len(entry_id) > 3 and entry_id not in translate(alias_table.get_label(entry_id)).lower()
    }
    forbidden_words = ids_with_distinct_label - USER_SUPPLIED_WORDS - FRENCH_CATALOG_WORDS - {"luck"}

    for event in history.iter_journal_events(game.state.undo_stack):
        if {"line", "command"} & event.values.keys():
            continue  # These events quote the GM's input verbatim.
        line = translate(journal.describe_event_with_rolls(event))
        assert not forbidden_words & set(re.findall(r"\w+", line)), line
        if ruleset_name != "5e":
            # Only `5e` defines these IDs. In other rulesets they are user-supplied names.
            line = re.sub("temp_hp|sewer_plague", "", line)
        assert "_" not in line


@parametrize_rulesets
@settings(max_examples=10)
@given(scripts)
def test_combatants_contain_no_mutable_value(ruleset_name, script):
    driver = run_script(ruleset_name, [])
    for line in script:
        with suppress(UserError):
            driver(line)
        combatants = (*driver.game.encounter.combatants, *driver.game.encounter.removed_combatants)
        assert len(set(combatants)) == len(combatants)  # Hashing raises for a dict or a list at any depth.
