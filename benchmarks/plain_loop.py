"""The baseline for simulated fights: the same fight as a plain Python loop, with no rule beyond hits and HP."""

import random
from dataclasses import dataclass


@dataclass(slots=True)
class Fighter:
    is_hero: bool
    hp: int
    defense: int


def simulate_fights(fight_count):
    """Simulate `fights.MELEE_FIGHT_SCRIPT` `fight_count` times, and return how many the heroes win."""
    generator = random.Random(1)
    return sum(_simulate_fight(generator) for _ in range(fight_count))


def _simulate_fight(generator):
    heroes = [Fighter(is_hero=True, hp=30, defense=14) for _ in range(4)]
    orcs = [Fighter(is_hero=False, hp=15, defense=13) for _ in range(6)]
    initiative_order = sorted(heroes + orcs, key=lambda _: generator.randint(1, 20))
    while True:
        for attacker in initiative_order:
            if attacker.hp <= 0:
                continue
            enemies = orcs if attacker.is_hero else heroes
            target = generator.choice(enemies)
            target.hp -= _roll_damage(generator, target.defense)
            if target.hp <= 0:
                enemies[:] = [enemy for enemy in enemies if enemy is not target]
            if not enemies:
                return attacker.is_hero


def _roll_damage(generator, defense):
    """Return the damage of one attack at +4 for 1d8+2 against `defense`, or 0 for a miss."""
    natural_roll = generator.randint(1, 20)
    if natural_roll + 4 < defense:
        return 0
    damage = generator.randint(1, 8) + 2
    return damage * 2 if natural_roll == 20 else damage
