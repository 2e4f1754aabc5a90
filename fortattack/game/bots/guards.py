"""Scripted guards. Each fires whenever that kills, and never otherwise."""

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
)
from fortattack.game.rules import Rules


def hold(observation: Observation, rules: Rules) -> np.ndarray:
    """Stand on an arc round the door, and track the nearest attacker."""
    guards, attackers = both_teams(observation)
    threat = _towards(guards, nearest(guards, attackers), rules)
    aim = face(guards, threat, rules)
    return first_of(
        shoot(guards, attackers, rules),
        only(np.abs(threat) < reach(rules), aim),
        steer(guards, _posts(guards, rules), rules),
        aim,
    )


def patrol(observation: Observation, rules: Rules) -> np.ndarray:
    """Circle in front of the fort, and stop to face whoever comes near."""
    guards, attackers = both_teams(observation)
    threat = _towards(guards, nearest(guards, attackers), rules)
    # Everyone heads for a point further round the same ring, so no direction has to be remembered.
    centre = door(rules) - 1j * (rules.post_radius + rules.radius)
    further_round = centre + rules.post_radius * np.exp(1j * (np.angle(guards.position - centre) + 1))
    return first_of(
        shoot(guards, attackers, rules),
        only(np.abs(threat) < 1.25 * reach(rules), face(guards, threat, rules, slack=rules.laser_angle / 4)),
        only(np.abs(threat) > reach(rules), steer(guards, further_round, rules)),
    )


def hunt(observation: Observation, rules: Rules) -> np.ndarray:
    """Leave the fort to chase the nearest attacker."""
    guards, attackers = both_teams(observation)
    prey = _towards(guards, nearest(guards, attackers), rules)
    within_range = guards.position + prey - 0.7 * reach(rules) * np.sign(prey)
    return first_of(
        shoot(guards, attackers, rules),
        face(guards, prey, rules, slack=rules.laser_angle / 4),
        steer(guards, within_range, rules),
    )


def _towards(guards: Agents, targets: Agents, rules: Rules) -> np.ndarray:
    """From each guard to where its target is heading, since turning is slow. Down the field if there is none."""
    return np.where(targets.alive, resting_point(targets, rules) - guards.position, -2j * rules.half_height)


def _posts(guards: Agents, rules: Rules) -> np.ndarray:
    """Even places on a half circle round the door, dealt to the living from left to right so that no paths cross."""
    rank = np.where(guards.alive, guards.position.real, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    share = (rank + 0.5) / np.maximum(guards.alive.sum(axis=1, keepdims=True), 1)
    return door(rules) - 0.75 * rules.post_radius * np.exp(1j * np.pi * share) - 1j * rules.radius / 2
