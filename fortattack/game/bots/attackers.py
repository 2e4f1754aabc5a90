"""Scripted attackers. Each fires whenever that kills, and never otherwise."""

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.game.bots.skills import (
    Agents,
    both_teams,
    door,
    face,
    first_of,
    nearest,
    only,
    reach,
    resting_point,
    shoot,
    steer,
    stride,
)
from fortattack.game.rules import Rules

# With this share of the time left, every plan gives way to a run at the door.
_LAST_CALL = 0.3


def rush(observation: Observation, rules: Rules) -> np.ndarray:
    """Run straight at the door."""
    attackers, guards = both_teams(observation)
    return first_of(shoot(attackers, guards, rules), _run_in(attackers, rules))


def flank(observation: Observation, rules: Rules) -> np.ndarray:
    """Climb the nearer side wall, then come in along the fort's wall."""
    attackers, guards = both_teams(observation)
    side = np.where(attackers.position.real < 0, -1, 1)
    at_top = resting_point(attackers, rules).imag > rules.half_height - 2 * rules.fort_radius
    go = at_top | _is_late(observation)
    return first_of(
        shoot(attackers, guards, rules),
        np.where(go, _run_in(attackers, rules), _climb(attackers, side, rules)),
    )


def decoy(observation: Observation, rules: Rules) -> np.ndarray:
    """Odd slots stand just out of range on the right. Even slots creep up the left, and then all charge at once."""
    attackers, guards = both_teams(observation)
    is_decoy = np.arange(attackers.alive.shape[1]) % 2 == 1
    threat = nearest(attackers, guards)
    lure = door(rules) + (reach(rules) + rules.post_radius) * np.exp(-0.25j * np.pi)
    draw_aim = first_of(steer(attackers, lure, rules), face(attackers, threat.position - attackers.position, rules))

    runners = attackers.alive & ~is_decoy
    level_with_door = attackers.position.imag > rules.half_height - 2 * rules.fort_radius
    ready = (runners & level_with_door).any(axis=1, keepdims=True) | ~runners.any(axis=1, keepdims=True)
    go = ready | ~threat.alive | _is_late(observation)
    prepare = np.where(is_decoy, draw_aim, _climb(attackers, -1, rules))
    return first_of(shoot(attackers, guards, rules), np.where(go, _run_in(attackers, rules), prepare))


def snipe(observation: Observation, rules: Rules) -> np.ndarray:
    """A laser's far corners reach further than its middle, so aiming to one side outranges a guard who aims true."""
    attackers, guards = both_teams(observation)
    target = nearest(attackers, guards)
    line = target.position - attackers.position
    corner_angle = np.arctan2(rules.laser_length * np.sin(rules.laser_angle / 2), reach(rules))
    offset = max(corner_angle - rules.turn_angle / 2, 0)
    nearer_corner = np.where((line * attackers.facing.conj()).imag > 0, -1, 1)
    aim = face(attackers, line * np.exp(1j * offset * nearer_corner), rules)
    # Stopping as soon as the resting point is in range makes the last steps short ones.
    gap = np.abs(target.position - resting_point(attackers, rules)) - reach(rules)
    fight = first_of(
        only(gap < 2 * stride(rules), aim),
        only(gap > 0, steer(attackers, target.position, rules)),
    )
    go = ~target.alive | _is_late(observation)
    return first_of(shoot(attackers, guards, rules), np.where(go, _run_in(attackers, rules), fight))


def _run_in(attackers: Agents, rules: Rules) -> np.ndarray:
    """Make for the door at full speed, by steering for a point beyond it."""
    way = door(rules) - 1j * rules.radius - attackers.position
    return steer(attackers, door(rules) + 3 * stride(rules) * np.sign(way), rules)


def _climb(attackers: Agents, side: np.ndarray | int, rules: Rules) -> np.ndarray:
    """Go out to the wall on `side` (-1 left, 1 right), then up it to the corner."""
    rest = resting_point(attackers, rules)
    wall = rules.half_width - rules.radius
    at_wall = side * rest.real > wall - max(stride(rules), 3 * rules.radius)
    return steer(attackers, side * wall + 1j * np.where(at_wall, rules.half_height, rest.imag), rules)


def _is_late(observation: Observation) -> np.ndarray:
    return observation["time_left"][:, None] < _LAST_CALL
