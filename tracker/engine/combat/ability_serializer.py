"""The serializer of an ability's record. `parse_ability` reads its line back as an equal record."""

from collections.abc import Iterator

from tracker.engine.combat.abilities import AMOUNT_VARIABLE, Ability, AbilityCost, AbilityStep, DamagePart, EffectSpec
from tracker.engine.stat_changes import split_predicate


def format_ability_line(ability: Ability) -> str:
    """Return `ability` as a line, in English and with no shorthand keyword."""
    if ability.multiattack_sequence:
        return f"“{ability.name}”: " + ", ".join(f"“{name}”" for name in ability.multiattack_sequence)
    words = [f"“{ability.name}”"]
    if ability.percent is not None:
        words.append(f"{ability.percent}%")
    elif ability.bonus:
        words.append(ability.bonus.signed_text)
    for index, step in enumerate(ability.steps):
        if index:
            words.append("then")
        words += _iter_step_words(step)
        if not index:
            words += _iter_first_step_words(ability)
    return " ".join([*words, *_iter_ability_words(ability), *_iter_cost_words(ability.cost), *ability.tags])


def _iter_options(**values: object) -> Iterator[str]:
    """Yield `key` for each of `values` that is True, and `key=value` for each other one that is not empty."""
    for key, value in values.items():
        if value is True:
            yield key
        elif value:
            text = ",".join(map(str, value)) if isinstance(value, tuple) else str(getattr(value, "text", value))
            yield f'{key}="{text}"' if " " in text else f"{key}={text}"


def _iter_first_step_words(ability: Ability) -> Iterator[str]:
    """Yield the words that the parser reads together with the first step."""
    first_step = ability.first_step
    is_direct = ability.is_direct and not first_step.save and bool(first_step.damage or first_step.effect)
    yield from _iter_options(sure=first_step.kind == "automatic_hit", direct=is_direct, skill=ability.skill)
    if area := ability.area:
        yield from _iter_options(**{"aura" if area.is_aura else "area": area.timings})
    if (upkeep := ability.upkeep) and upkeep.concentration:
        yield from _iter_options(concentration=upkeep.duration or True)
    elif upkeep:
        yield from _iter_options(lasts=upkeep.duration)


def _iter_ability_words(ability: Ability) -> Iterator[str]:
    if ability.attack_roll_count > 1 or ability.scales_attack_roll_count:
        yield f"x{ability.attack_roll_count}"
    if ability.hand_count != int(ability.is_attack):
        yield f"hands={ability.hand_count}"
    thresholds = ",".join(map(str, ability.scaling_thresholds))
    yield from _iter_options(
        ranged=ability.ranged,
        reaction=ability.reaction,
        free=ability.free,
        spell=ability.is_spell,
        crit=ability.critical_face,
        die=ability.die_sides,
        targets=ability.typical_target_count,
        affects=ability.valid_targets,
        higher=f"x{ability.upcast_attack_roll_count}" if ability.upcast_attack_roll_count else ability.upcast_dice,
        grows=ability.scaling_stat and f"{ability.scaling_stat}:{thresholds}",
        unplayed=ability.unsupported_features,
    )


def _iter_cost_words(cost: AbilityCost) -> Iterator[str]:
    for counter_cost in cost.counters:
        suffix = "" if counter_cost.amount == 1 else f":{counter_cost.amount or AMOUNT_VARIABLE}"
        yield from _iter_options(**{"ammo" if counter_cost.is_optional else "uses": counter_cost.counter + suffix})
    if cost.actions is not None:
        actions = tuple(name if amount == 1 else f"{name}:{amount}" for name, amount in cost.actions)
        yield from _iter_options(cost=actions or "none")
    yield from _iter_options(
        recharge=cost.recharge, shares=cost.pool, limit=cost.limit and f"{cost.limit}/{cost.period}"
    )


def _format_damage_part(part: DamagePart) -> str:
    return f"{part.formula.text} {part.type}".strip()


def _iter_step_words(step: AbilityStep) -> Iterator[str]:
    for index, part in enumerate(step.damage):
        if index:
            yield "plus"
        yield _format_damage_part(part)
        yield from _iter_options(**{"if": part.predicate})
    yield from _iter_options(
        on=step.recipients != "affected" and step.recipients,
        when=step.when,
        option=step.option,
        check=step.check,
        save=step.save,
        negates=step.negates,
        temp=step.temp,
        pierce=step.pierce,
        heal=step.heal,
        max_hp_loss=step.max_hp_loss,
        cures=step.cures,
        spares=step.spares,
        form=step.form,
        summon=step.summon,
        escapes=step.escapes,
    )
    for name, amount in step.gives:
        yield from _iter_options(gives=f"{name}:{amount.text}")
    if step.effect:
        yield from _iter_effect_words(step.effect)


def _iter_effect_words(spec: EffectSpec) -> Iterator[str]:
    yield from _iter_options(
        effect=",".join(spec.condition_names) + (f":{spec.duration.text}" if spec.duration else ""),
        **{"through" if spec.through else "until": spec.until},
        damage=spec.damage and _format_damage_part(spec.damage),
        heal=spec.heal,
        every=spec.every,
        at=spec.at,
        ends=spec.ends,
        save_first=spec.save_first,
        ends_on=spec.ends_on,
        escape=spec.escape,
        after=spec.after,
        value=spec.value,
        once=spec.once,
        concentration=spec.concentration,
        secret=spec.secret,
    )
    modifiers = [(key, *split_predicate(entry)) for key, text in spec.modifiers.items() for entry in text.split("; ")]
    # `if=` applies to every earlier modifier that has no predicate, so those come last.
    for key, value, predicate in sorted(modifiers, key=lambda modifier: not modifier[2]):
        yield from _iter_options(**{key: value, "if": predicate})
