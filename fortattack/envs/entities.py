"""What an agent sees: a row of its own, a row for each teammate and a row for each opponent.

A game gives those rows in one of two ways. Shapes: B games, N agents, M opponents, K rows.

By observer, as `Kind` describes: each agent has rows of its own, in any order, and a row of zeros is nobody.

By entity: "own" [B, N, size] and "opponents" [B, M, size] hold one row for each agent, whose first column is zero for
the dead, and "time_left" [B] falls from 1 to 0. The game's `Features` turn two rows into what one agent sees of the
other, so N rows stand for N² pairs.

Either way, the masks "sees_team" and "sees_opponents" (bool [B, N, K]) may hide rows from an agent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fortattack.envs.arena import Observation
from fortattack.envs.spaces import Kind, TeamSpace
from fortattack.utils.errors import InputError

OPPONENTS, TEAMMATES = SIDES = ("opponents", "teammates")
SEES = {OPPONENTS: "sees_opponents", TEAMMATES: "sees_team"}

_KNOWN: dict[str, "Features"] = {}


@dataclass(frozen=True)
class Features:
    """A game's functions from its entities' rows to a network's inputs. Making one makes it known by its `name`.

    Each returns a tuple and uses arithmetic alone, so that one copy serves torch, on tensors that broadcast, and
    Numba, on scalars.
    """

    name: str
    row_size: int
    pose: Callable[..., tuple]  # (row, the module with cos, sin and the like): what the next two need of an entity
    own: Callable[..., tuple]  # (my pose, time left, teammates in sight, opponents in sight)
    pair: Callable[..., tuple]  # (my pose, the other's pose)

    def __post_init__(self) -> None:
        _KNOWN[self.name] = self

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        """How many numbers `pose`, `own` and `pair` give."""
        pose = self.pose(np.ones(self.row_size), math)
        return len(pose), len(self.own(pose, 1.0, 1.0, 1.0)), len(self.pair(pose, pose))


def features_named(name: str) -> Features:
    """A file names its features, and never has them imported."""
    if name not in _KNOWN:
        raise InputError(f"there are no features named {name}: import the game that has them")
    return _KNOWN[name]


def visible(space: TeamSpace, obs: Observation, side: str) -> np.ndarray:
    """bool [B, N, K]: whom each living agent sees on one of the SIDES. Teammates without rows count by slot."""
    alive = obs["alive"]
    if space.kinds and (side == OPPONENTS or any(kind.teammates for kind in space.kinds)):
        others = observer_rows(space, obs, side).any(axis=-1)
    elif side == OPPONENTS:
        others = obs[OPPONENTS][:, None, :, 0] != 0
    else:
        others = alive[:, None] & ~np.eye(alive.shape[1], dtype=bool)
    return alive[..., None] & others & obs.get(SEES[side], True)


def observer_rows(space: TeamSpace, obs: Observation, side: str) -> np.ndarray:
    """[B, N, K, size] in a game that gives rows by observer. Kinds of agent with fewer are padded with zeros."""
    parts = [_rows_of_kind(kind, index, obs, side) for index, kind in enumerate(space.kinds)]
    largest = np.max([part.shape[2:] for part in parts], axis=0)
    return np.hstack([np.pad(part, [(0, 0), (0, 0), *((0, n) for n in largest - part.shape[2:])]) for part in parts])


def observation_layout(space: TeamSpace, agents: int, opponents: int) -> dict[str, tuple[DTypeLike, tuple[int, ...]]]:
    """The dtype and shape, for one game, of each array that a team's observation may hold."""
    masks = {"alive": (agents,), "action_mask": (agents, space.actions.mask_size)}
    numbers: dict[str, tuple[int, ...]]
    if space.kinds:
        numbers = {"state": (space.state_size,)}
        for index, kind in enumerate(space.kinds):
            numbers |= {f"{index}/{name}": (len(kind.agents), *shape) for name, shape in kind.shapes.items()}
    else:
        size = features_named(space.features).row_size
        numbers = {"own": (agents, size), OPPONENTS: (opponents, size), "time_left": ()}
        masks |= {SEES[TEAMMATES]: (agents, agents), SEES[OPPONENTS]: (agents, opponents)}
    return {key: (bool if key in masks else np.float32, shape) for key, shape in (masks | numbers).items()}


def _rows_of_kind(kind: Kind, index: int, obs: Observation, side: str) -> np.ndarray:
    grid = len(obs["alive"]), len(kind.agents)
    if side == TEAMMATES and kind.teammates:
        first, rows, size = kind.teammates
        return obs[f"{index}/vector"][..., first : first + rows * size].reshape(*grid, rows, size)
    return obs.get(f"{index}/{side}", np.zeros((*grid, 0, 0), np.float32))
