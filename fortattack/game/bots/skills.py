"""What the scripts are made of: seeing, steering, aiming and shooting.

Points and directions are complex numbers, x + iy. Arrays are [games, agents] unless said otherwise. A skill returns
actions, with `WAIT` where it has nothing to do, so that `first_of` can rank skills by urgency.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.game.rules import ALIVE, HEADING, VX, VY, Action, Rules, X, Y

# Without damping nothing comes to rest. Planning as if there were this much still steers well.
_LEAST_DAMPING = 0.1


@dataclass(frozen=True)
class Agents:
    alive: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    facing: np.ndarray  # of length 1

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "Agents":
        position, velocity = rows[..., X] + 1j * rows[..., Y], rows[..., VX] + 1j * rows[..., VY]
        facing = np.cos(rows[..., HEADING]) + 1j * np.sin(rows[..., HEADING])
        return cls(rows[..., ALIVE] != 0, position, velocity, facing)


def both_teams(observation: Observation) -> tuple[Agents, Agents]:
    return Agents.from_rows(observation["own"]), Agents.from_rows(observation["opponents"])


def door(rules: Rules) -> complex:
    return 1j * rules.half_height


def reach(rules: Rules) -> float:
    """How far from a shooter's centre its laser kills, straight ahead."""
    return rules.radius + rules.laser_length * math.cos(rules.laser_angle / 2)


def stride(rules: Rules) -> float:
    """How far one push moves the point where an agent will come to rest."""
    return rules.push_force * rules.time_step**2 / max(rules.damping, _LEAST_DAMPING)


def resting_point(agents: Agents, rules: Rules) -> np.ndarray:
    """Where each agent would coast to a stop."""
    damping = max(rules.damping, _LEAST_DAMPING)
    return agents.position + agents.velocity * (rules.time_step * (1 - damping) / damping)


def nearest(team: Agents, opponents: Agents) -> Agents:
    """For each agent, its nearest living opponent, whose `alive` is false if there is none."""
    distance = np.abs(opponents.position[:, None] - team.position[..., None])
    index = np.where(opponents.alive[:, None], distance, np.inf).argmin(axis=-1)
    return Agents(**{name: np.take_along_axis(array, index, axis=1) for name, array in vars(opponents).items()})


def shoot(team: Agents, opponents: Agents, rules: Rules) -> np.ndarray:
    """Fire where it will kill. Lasers act before anything moves, so there is no need to lead the target."""
    seen = (opponents.position[:, None] - team.position[..., None]) * team.facing.conj()[..., None]
    in_wedge = np.abs(seen.imag) <= (seen.real - rules.radius) * math.tan(rules.laser_angle / 2)
    hits = in_wedge & (seen.real <= reach(rules)) & opponents.alive[:, None]
    return only(hits.any(axis=-1), Action.SHOOT)


def face(team: Agents, direction: np.ndarray | complex, rules: Rules, slack: float = 0.0) -> np.ndarray:
    """Move towards `direction`, until within `slack` radians of it or as near as whole turns get."""
    error = np.angle(direction * team.facing.conj())
    turn = np.where(error > 0, Action.TURN_LEFT, Action.TURN_RIGHT)
    return only((np.abs(error) > max(slack, rules.turn_angle / 2)) & (rules.turn_angle > 0), turn)


def steer(team: Agents, goal: np.ndarray | complex, rules: Rules) -> np.ndarray:
    """Push the resting point onto `goal`, which brakes in time and leaves the last steps free for aiming."""
    error = goal - resting_point(team, rules)
    sideways = np.where(error.real > 0, Action.PUSH_RIGHT, Action.PUSH_LEFT)
    lengthways = np.where(error.imag > 0, Action.PUSH_UP, Action.PUSH_DOWN)
    across, along = np.abs(error.real), np.abs(error.imag)
    return only(np.maximum(across, along) > stride(rules) / 2, np.where(across > along, sideways, lengthways))


def only(where: np.ndarray, actions: np.ndarray | Action) -> np.ndarray:
    return np.where(where, actions, Action.WAIT)


def first_of(*choices: np.ndarray) -> np.ndarray:
    """Each agent's first choice that is not `WAIT`."""
    return functools.reduce(lambda chosen, choice: np.where(chosen != Action.WAIT, chosen, choice), choices)
