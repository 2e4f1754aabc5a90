"""What an agent sees: a row of its own, a row for each teammate and a row for each opponent.

A game gives those rows in one of two ways. Shapes: B games, N agents, M opponents, K rows.

By observer, as `Kind` describes: each agent has rows of its own, in any order, and a row of zeros is nobody.

By entity: "own" [B, N, size] and "opponents" [B, M, size] hold one row for each agent, whose first column is zero for
the dead, and "time_left" [B] falls from 1 to 0. The game's `Features` turn two rows into what one agent sees of the
other, so N rows stand for N² pairs.

Either way, the masks "sees_team" and "sees_opponents" (bool [B, N, K]) may hide rows from an agent.
"""

import itertools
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
    """The `Features` that a checkpoint names, if their game has been imported."""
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
    return _side_by_side([_parts_of_kind(kind, index, obs) for index, kind in enumerate(space.kinds)], side)


def standard_obs(space: TeamSpace, obs: Observation) -> Observation:
    """A team's observation as plug-ins get it in every game, with zeros for the dead and the unseen.

    It has "alive" [B, N] and "own" [B, N, size], and whichever the game has of "teammates" and "opponents"
    [B, N, K, size], maps and "action_mask". Kinds of agent with smaller parts are padded with zeros.
    """
    if space.kinds:
        kinds = [_parts_of_kind(kind, index, obs) for index, kind in enumerate(space.kinds)]
        parts = {name: _side_by_side(kinds, name) for name in dict.fromkeys(itertools.chain(*kinds))}
    else:
        features = features_named(space.features)
        team, rivals = (features.pose(np.moveaxis(obs[key], -1, 0), np) for key in ("own", OPPONENTS))
        counts = (visible(space, obs, side).sum(axis=-1, dtype=np.float32) for side in (TEAMMATES, OPPONENTS))
        parts = {"own": _stacked(features.own(team, obs["time_left"][:, None], *counts))}
        for side, others in ((TEAMMATES, team), (OPPONENTS, rivals)):
            parts[side] = _stacked(features.pair([x[:, :, None] for x in team], [x[:, None] for x in others]))
    for name, part in parts.items():
        shown = visible(space, obs, name) if name in SIDES else obs["alive"]
        parts[name] = np.where(np.expand_dims(shown, tuple(range(shown.ndim, part.ndim))), part, 0)
    return {key: obs[key].copy() for key in ("alive", "action_mask") if key in obs} | parts


def observation_layout(space: TeamSpace, agents: int, opponents: int) -> dict[str, tuple[DTypeLike, tuple[int, ...]]]:
    """The dtype and shape, for one game, of each array that a team's observation may hold."""
    masks = {"alive": (agents,), "waiting": (agents,), "action_mask": (agents, space.actions.mask_size)}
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


def _parts_of_kind(kind: Kind, index: int, obs: Observation) -> Observation:
    parts = {name: obs[f"{index}/{name}"] for name in kind.shapes}
    own = parts.pop("vector", np.zeros((len(obs["alive"]), len(kind.agents), 0), np.float32))
    if not kind.teammates:
        return {"own": own, **parts}
    first, rows, size = kind.teammates
    before, teammates, after = np.split(own, [first, first + rows * size], axis=-1)
    return {
        "own": np.concatenate([before, after], -1),
        TEAMMATES: teammates.reshape(*own.shape[:2], rows, size),
        **parts,
    }


def _side_by_side(kinds: list[Observation], name: str) -> np.ndarray:
    """One part of each kind [B, n, ...] as the team's [B, N, ...]. If no kind has it, it is rows of nothing."""
    if len(kinds) == 1 and name in kinds[0]:
        return kinds[0][name]
    largest = np.max([parts[name].shape[2:] for parts in kinds if name in parts] or [(0, 0)], axis=0)
    blocks = [np.zeros((*parts["own"].shape[:2], *largest), np.float32) for parts in kinds]
    for block, parts in zip(blocks, kinds, strict=True):
        if name in parts:
            block[tuple(map(slice, parts[name].shape))] = parts[name]
    return np.concatenate(blocks, axis=1)


def _stacked(features: tuple) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)
