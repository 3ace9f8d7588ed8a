"""Tests for the built-in SRD monsters and spells."""

import re

import pytest

from tests.driver import PROJECT_ROOT, GameDriver
from tracker.commands.parsing.monsters import build_monster_spec
from tracker.core.dice.answers import DiceMode
from tracker.engine import bestiary
from tracker.engine.combat.ability_parser import get_ruleset_ability
from tracker.engine.combat.combatant_abilities import get_abilities, parse_abilities
from tracker.engine.combat.unused_options import collect_unused_option_warnings
from tracker.rulesets import loader

RULESET = loader.load_built_in_ruleset("5e")
MONSTER_SHARD_COUNT = 4
# The SRD actions that deal damage or apply a condition, and have no ability definition.
UNDEFINED_HARMFUL_ACTIONS = {
    "Animate Chains",
    "Antennae",
    "Cast a Spell",
    "Death Glare",
    "Fling",
    "Flying Sword",
    "Nightmare Haunting",
}
# The SRD spells that require concentration and apply no lasting effect of their own.
CONCENTRATION_MINUTES_BY_SPELL = {
    "blade_barrier": 10,
    "call_lightning": 10,
    "cloudkill": 10,
    "flame_blade": 10,
    "insect_plague": 10,
    "spirit_guardians": 10,
    "wall_of_ice": 10,
    "wall_of_thorns": 10,
    "flaming_sphere": 1,
    "heat_metal": 1,
    "incendiary_cloud": 1,
    "moonbeam": 1,
    "stinking_cloud": 1,
    "sunbeam": 1,
    "vampiric_touch": 1,
    "wall_of_fire": 1,
    "wind_wall": 1,
}


def parse_unsupported_names(stats):
    """Return the names of the actions and traits that `stats` lists as unsupported."""
    return {name for name in str(stats.get("unplayed", "")).split(", ") if name}


def is_harmful_action(ability):
    """Return whether `ability` is an attack or applies an effect, excluding reactions and the ruleset's spells."""
    return (
        bool(ability.is_attack or ability.first_step.effect)
        and not ability.reaction
        and not ability.name.endswith(" combination")  # The SRD counts all combinations as one multiattack.
        and ability.name not in RULESET.config.abilities
    )


def cast_after_bless(spell, dc=99):
    """Return a driver in which Ana has cast bless, and then `spell` on an orc."""
    slots = ", ".join(f"slot{level} 1" for level in range(1, 10))
    driver = GameDriver("5e", f'add Ana hp=30 spell_dc={dc} knows="bless, {spell}" counters="{slots}"', DiceMode.AUTO)
    result_override = "hit" if get_ruleset_ability(RULESET, spell).first_step.kind == "attack_roll" else ""
    return driver(f"add Orc hp=900; cast bless by=Ana; cast {spell} Orc by=Ana {result_override}")


def test_at_least_95_percent_of_harmful_actions_are_fully_supported():
    action_count = supported_count = 0
    for monster in bestiary.load_monsters(RULESET):
        spec = build_monster_spec(RULESET, monster.name)
        unsupported_names = parse_unsupported_names(spec.stats)
        action_count += len(unsupported_names & UNDEFINED_HARMFUL_ACTIONS)
        for ability in filter(is_harmful_action, parse_abilities(RULESET, spec.attacks or ())):
            action_count += 1
            if not ability.unsupported_features and ability.name not in unsupported_names:
                supported_count += 1
    assert supported_count / action_count >= 0.95


@pytest.mark.parametrize("shard_index", range(MONSTER_SHARD_COUNT))
def test_every_monster_ability_is_usable(shard_index):
    for monster in bestiary.load_monsters(RULESET)[shard_index::MONSTER_SHARD_COUNT]:
        driver = GameDriver(
            "5e", f'add "{monster.label.fr}" from=srd name=M; add T hp=9000 defense=1', dice_mode=DiceMode.AUTO
        )
        initial_state = driver.game.state
        combatant = initial_state.encounter.combatants[0]
        assert collect_unused_option_warnings(RULESET, combatant.attacks) == {}, monster.name
        for ability in get_abilities(RULESET, combatant):
            if not ability.is_retroactive:
                driver.game.state = initial_state
                reply = driver.run_command(f'cast "{ability.name}" T by=M')
                assert reply.events, f"{ability.name} of {monster.name} emitted no events"


def test_every_spell_parses():
    for name in RULESET.config.abilities:
        assert get_ruleset_ability(RULESET, name).steps, f"{name} has no steps"


@pytest.mark.parametrize(("spell", "minutes"), CONCENTRATION_MINUTES_BY_SPELL.items())
def test_spell_without_lasting_effect_replaces_concentration_for_its_duration(spell, minutes):
    driver = cast_after_bless(spell)

    driver(f"wait {minutes * 60 - 1}s")
    driver.assert_combatant("Ana", conditions=sorted(["concentrating", spell]))

    driver("wait 1s")
    driver.assert_combatant("Ana", conditions=[])


def test_resisted_wall_of_fire_lasts_until_damage_breaks_concentration():
    driver = cast_after_bless("wall_of_fire", dc=1)
    driver.assert_combatant("Ana", conditions=["concentrating", "wall_of_fire"])

    driver("dice 1; damage Ana 5")
    driver.assert_combatant("Ana", conditions=[])


def test_custom_ability_without_effect_starts_concentration():
    driver = GameDriver(
        "5e", 'add Ana hp=30 attacks="Blades 2d6 save=dex:13 concentration"; add Orc hp=50; dice 1 1 20'
    )
    driver("cast blades Orc by=Ana; wait 1d")
    driver.assert_combatant("Ana", conditions=["Blades", "concentrating"])


def test_delayed_blast_fireball_ends_previous_concentration():
    driver = cast_after_bless("delayed_blast_fireball")
    assert "blessed" not in driver["Ana"]["conditions"]


def test_delayed_blast_fireball_concentration_ends_within_one_round():
    driver = cast_after_bless("delayed_blast_fireball")
    driver("wait 1r")
    driver.assert_combatant("Ana", conditions=[])


def test_whirlwind_ends_when_djinni_loses_concentration():
    driver = GameDriver("5e", "add Djinni from=srd; add Ana hp=50; dice 1; cast create Ana by=Djinni")
    driver.assert_combatant("Ana", conditions=["restrained"])

    driver("dice 1; damage Djinni 5")
    driver.assert_combatant("Ana", conditions=[])


def test_shield_blocks_every_magic_missile_dart():
    driver = GameDriver("5e", 'add Ana hp=30 knows=shield counters="slot1 1"; add Mage from=srd; dice 1 1 1')
    driver("cast magic Ana by=Mage")
    driver.assert_combatant("Ana", hp=30 - 3 * (1 + 1))  # Three darts of 1d4+1.

    driver("cast shield by=Ana")
    driver.assert_combatant("Ana", hp=30, conditions=["shielded"])


def test_monster_is_named_in_language_of_request():
    driver = GameDriver("5e", "add gobelin x2 depuis=srd; add wolf from=srd")
    assert driver.turn_order == ["Gobelin 1", "Gobelin 2", "Wolf"]


@pytest.mark.parametrize(
    ("ruleset_name", "line", "hint"),
    [("5e", "add Gobblin from=srd", "Goblin"), ("pirate", "add Goblin from=srd", "5e")],
)
def test_unavailable_monster_is_rejected_with_hint(ruleset_name, line, hint):
    assert hint in GameDriver(ruleset_name).assert_rejected(line)


def test_successful_save_grants_immunity_to_frightful_presence():
    driver = GameDriver("5e", "add Adult Red Dragon from=srd name=D; add Ana hp=50; dice 20; cast fright Ana by=D")
    driver("cast fright Ana by=D")
    assert "no longer works" in driver.last_journal_lines[-1]


@pytest.fixture
def sleep_breath_driver():
    """A driver in which Ana has failed her save against the sleep breath of the dragon D."""
    return GameDriver("5e", "add Brass Dragon Wyrmling from=srd name=D; add Ana hp=50; dice 1; cast sleep Ana by=D")


def test_dragon_breaths_share_one_recharge(sleep_breath_driver):
    assert "recharging" in sleep_breath_driver.assert_rejected("cast fire Ana by=D")


def test_damage_wakes_target_of_sleep_breath(sleep_breath_driver):
    sleep_breath_driver("damage Ana 1")
    sleep_breath_driver.assert_combatant("Ana", conditions=["prone"])


def test_long_rest_restores_drained_max_hp():
    driver = GameDriver("5e", "add Specter from=srd; add Ana side=party hp=30; dice 2 2 2 1; attack Ana by=Specter hit")
    damage = 2 + 2 + 2  # The last die is the failed saving throw.
    driver.assert_combatant("Ana", hp=30 - damage, max_hp=30 - damage)

    driver("rest")
    driver.assert_combatant("Ana", hp=30, max_hp=30)


def test_vampire_bite_drains_only_necrotic_damage():
    driver = GameDriver(
        "5e", "add Vampire from=srd hp=100/144; add Ana hp=50; dice 1 2 2 2; attack Ana bite by=Vampire hit"
    )
    piercing_damage = 1 + 4  # 1d6+4
    necrotic_damage = 2 + 2 + 2  # 3d6
    driver.assert_combatant("Ana", hp=50 - piercing_damage - necrotic_damage, max_hp=50 - necrotic_damage)
    driver.assert_combatant("Vampire", hp=100 + necrotic_damage)


@pytest.mark.parametrize(("save_roll", "expected"), [(9, ["poisoned"]), (8, ["asleep", "poisoned", "prone"])])
def test_save_failed_by_five_applies_extra_conditions(save_roll, expected):
    # The poison of the drow's hand crossbow has DC 13.
    driver = GameDriver("5e", f"add Drow from=srd; add Ana hp=50; dice 1 {save_roll}; attack Ana hand by=Drow hit")
    driver.assert_combatant("Ana", conditions=expected)


def test_swarm_at_half_hp_deals_reduced_damage():
    driver = GameDriver("5e", "add Swarm of Rats from=srd hp=12/24; add Ana hp=50; dice 6; attack Ana by=Swarm hit")
    driver.assert_combatant("Ana", hp=50 - 6)  # 1d6 instead of 2d6.


def test_swarm_cannot_be_healed():
    driver = GameDriver(
        "5e", "add Swarm of Rats from=srd hp=12/24; add Ana hp=50; dice 6; attack Ana by=Swarm hit; heal Swarm 5"
    )
    driver.assert_combatant("Swarm of Rats", hp=12)


def test_swarm_cannot_gain_temporary_hp():
    driver = GameDriver("5e", "add Swarm of Spiders from=srd; give Swarm temp_hp 5; damage Swarm 5 fire")
    driver.assert_combatant("Swarm of Spiders", hp=22 - 5)  # The swarm has 22 HP in the SRD.


def test_diseased_rat_bite_is_listed_as_unsupported():
    driver = GameDriver("5e", 'add "Giant Rat (Diseased)" from=srd name=M')
    driver.assert_combatant("M", unplayed=["Bite"])


def test_mummy_rot_reduces_max_hp_daily_until_death():
    # The fist deals 2d6+3 plus 3d6, which is 8 here, and the last die is the failed saving throw.
    driver = GameDriver("5e", "add Mummy from=srd; add Ana party hp=20; dice 1 1 1 1 1 1; attack Ana rot by=Mummy hit")

    # The rot prevents healing, and removes 3d6 from the maximum each day.
    driver("heal Ana 5; dice 1 1 1; wait 24h")
    driver.assert_combatant("Ana", hp=20 - 8, max_hp=20 - 3, conditions=["mummy_rot"])

    driver("dice 2 2 2; wait 24h")
    driver.assert_combatant("Ana", hp=17 - 6, max_hp=17 - 6)

    driver("dice 4 4 3; wait 24h")
    assert "Ana dies" in " ".join(driver.last_journal_lines)


@pytest.mark.parametrize(
    ("monster_name", "expected"), [("Constrictor Snake", "Constrict escape DC 14"), ("Adult Blue Dragon", "Detect")]
)
def test_notes_list_manually_resolved_features(monster_name, expected):
    assert expected in build_monster_spec(RULESET, monster_name).notes


@pytest.mark.parametrize("spell", ["Arcane Sword", "Storm of Vengeance", "False Life", "Gaseous Form"])
def test_damaging_or_protective_spell_is_not_harmless(spell):
    assert not bestiary.is_harmless_spell(RULESET, spell)


def test_journal_line_of_hit_reports_unsupported_feature():
    driver = GameDriver("5e", "add Shadow from=srd; add Ana hp=50; dice 1 1; attack Ana by=Shadow hit")
    assert "not played" in driver.last_journal_lines[0]


def cast_repulsion_breath(save_roll):
    """Return a driver in which Ana has rolled `save_roll` against the DC 15 repulsion breath of the dragon D."""
    return GameDriver(
        "5e", f"add Young Bronze Dragon from=srd name=D; add Ana hp=50; dice {save_roll}; cast repulsion Ana by=D"
    )


@pytest.mark.parametrize(("save_roll", "expected"), [(14, ["pushed"]), (15, [])])
def test_repulsion_breath_pushes_on_failed_save(save_roll, expected):
    driver = cast_repulsion_breath(save_roll)
    driver.assert_combatant("Ana", conditions=expected)


@pytest.mark.parametrize("save_roll", [14, 15])
def test_repulsion_breath_spends_shared_recharge(save_roll):
    driver = cast_repulsion_breath(save_roll)
    assert "recharging" in driver.assert_rejected("cast lightning Ana by=D")


def test_salamander_tail_hits_grappled_target_without_attack_roll():
    driver = GameDriver("5e", "add Salamander from=srd name=S; add Ana hp=50 defense=99; dice 1 1 1 1")
    driver('cast "Tail (grappled)" Ana by=S')
    driver.assert_combatant("Ana", hp=50 - (1 + 1 + 4) - (1 + 1))  # 2d6+4 bludgeoning and 2d6 fire.


@pytest.mark.parametrize(("monster_name", "action"), [("Vrock", "Spores"), ("Merrow", "Harpoon")])
def test_action_with_cure_or_contest_is_listed_as_unsupported(monster_name, action):
    driver = GameDriver("5e", f"add {monster_name} from=srd name=M")
    driver.assert_combatant("M", unplayed=[action])


class TestSourceDataCorrections:
    """The errors in the JSON edition of the SRD are corrected in the built-in monsters."""

    def test_basilisk_has_defense_15(self):
        driver = GameDriver("5e", "add Basilisk from=srd")
        driver.assert_combatant("Basilisk", defense=15)

    def test_shambling_mound_is_immune_to_deafened(self):
        assert "deafened" in build_monster_spec(RULESET, "Shambling Mound").stats["immune"]

    def test_kraken_has_no_attack_bonus_of_7(self):
        attacks = build_monster_spec(RULESET, "Kraken").attacks
        assert [attack for attack in attacks if " +7 " in attack] == []

    def test_specter_hovers(self):
        assert "hover," in build_monster_spec(RULESET, "Specter").notes


def test_monster_added_by_french_name_has_french_metric_notes():
    [wolf] = GameDriver("5e", "add loup from=srd").game.encounter.combatants
    assert wolf.notes == "Taille moyenne · marche 12 m, Perception passive 13 · Ouïe et odorat aiguisés"


def test_unsupported_features_have_french_labels():
    names = {name for monster in bestiary.load_monsters(RULESET) for name in parse_unsupported_names(monster.sheet)}
    untranslated_names = {name for name in names if RULESET.get_label("attack", name).fr == name}
    assert untranslated_names <= {"Haste", "Shield", "Silence", "Suggestion"}


@pytest.mark.parametrize(
    ("monster_name", "combination", "expected_attacks"),
    [
        ("Scout", "second", ["Longbow"] * 2),
        ("Wight", "troisième", ["Life Drain", "Longsword"]),
        ("Manticore", "Multi", ["Bite", "Claw", "Claw"]),
        ("Manticore", "", ["Bite", "Claw", "Claw"]),
    ],
)
def test_multiattack_combination_is_selectable(monster_name, combination, expected_attacks):
    driver = GameDriver("5e", f"add {monster_name} from=srd name=M; add T hp=900 defense=1", dice_mode=DiceMode.AUTO)
    driver(f"attack T {combination} by=M miss")
    events = driver.game.state.undo_stack.events
    assert [event.values["attack"] for event in events if event.code == "attack_missed"] == expected_attacks


def test_condition_lists_contain_only_known_conditions():
    """A list that contains an unknown name would be parsed as a single condition."""
    monsters_toml = (PROJECT_ROOT / "tracker/rulesets/packs/5e/monsters.toml").read_text("utf-8")
    condition_lists = re.findall(r"effect=(\w+(?:,\w+)+)", monsters_toml)
    names = {name for condition_list in condition_lists for name in condition_list.split(",")}
    assert names - set(RULESET.condition_names) == set()
