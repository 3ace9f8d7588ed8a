"""Encounters to measure, made by the real commands."""

from contextlib import closing

from tracker.game.game import Game
from tracker.session.commands.registry import ALL_COMMANDS
from tracker.session.encounter_loader import create_empty_game_state
from tracker.session.session import Session
from tracker.storage.directories import AppDirectories
from tracker.storage.house_rules import load_ruleset_by_name_or_path
from tracker.storage.saves.save_file import SaveFile

FIGHTER_STATS = 'hp=400 defense=12 attacks="Sabre +4 1d8+2"'


def build_house_fight_script(combatant_count):
    """Return the commands for a fight of `combatant_count`, a quarter with poison, bleeding or temporary damage."""
    lines = [f"add Hero x4 side=party {FIGHTER_STATS}", f"add Pirate x{combatant_count - 4} minion=no {FIGHTER_STATS}"]
    command_templates = ("poison {}", "damage {} 401", "damage {} 300 temp")
    for index, command_template in enumerate(command_templates):
        lines.append(
            command_template.format(
                ",".join(f"p{number + 1}" for number in range(index, combatant_count // 4, len(command_templates)))
            )
        )
    return [*lines, "start"]


def build_5e_fight_script(combatant_count):
    """Return the commands for a fight of `combatant_count` with casters, a quarter of them under an effect."""
    caster_stats = 'knows="shield, bless" counters="slot1 999/999"'
    lines = [
        f"add Hero x4 side=party {FIGHTER_STATS} {caster_stats}",
        f"add Pirate x{combatant_count - 4} minion=no {FIGHTER_STATS}",
    ]
    effects = ("inspired 1h attack=+1d4 saves=+1d4", "burning 1h damage=1 at=start", "poisoned 1h")
    for index, effect in enumerate(effects):
        targets = ",".join(f"p{number + 1}" for number in range(index, combatant_count // 4, len(effects)))
        lines.append(f"effect {targets} {effect}")
    return [*lines, "start"]


def write_toml_encounter(directory, combatant_count):
    """Write an encounter with `combatant_count` TOML tables under `directory`, and return its path."""
    (directory / "files").mkdir(parents=True)
    toml_table = '[[combatant]]\nname = "Pirate {}"\nhp = 400\ndefense = 12\nattacks = ["Sabre +4 1d8+2"]\n'
    path = directory / "files" / "fight.toml"
    path.write_text('rules = "5e"\n' + "".join(map(toml_table.format, range(1, combatant_count + 1))))
    return path


def execute_lines(state, *lines):
    session = Session(ALL_COMMANDS, AppDirectories.from_environment(), Game(state), "en", save_as=print)
    for line in lines:
        session.execute_command(session.parse_command(line), line)
    return session.game.state


def create_state(ruleset_name, *lines):
    return execute_lines(
        create_empty_game_state(load_ruleset_by_name_or_path(AppDirectories.from_environment(), ruleset_name), seed=1),
        *lines,
    )


def write_save(directory, state):
    """Save `state` with `directory` as the home directory, and return the path of the save."""
    (directory / "saves").mkdir(parents=True)
    with closing(SaveFile.lock_unused_path(directory / "saves", "fight")) as file:
        file.write_state(state)
        return file.path
