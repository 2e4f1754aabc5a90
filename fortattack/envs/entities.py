"""The layout of an observation, which is the same from the game to the gradient.

Shapes: B games, N agents, M opponents, K rows. Most games give rows *by observer*, all float32:

- "own" [B, N, size]: every flat part, end to end;
- "teammates" and "opponents" [B, N, K, size]: each agent's own rows, in any order. A row of zeros is nobody;
- maps [B, N, height, width, channels], each under its name.

FortAttack gives rows *by entity*, which is a faster source of the same. "own" [B, N, size] and "opponents"
[B, M, size] hold one row for each agent, whose first column is zero for the dead, and "time_left" [B] falls from 1 to
0. The game's `Features` turn two rows into what one agent sees of the other, so N rows stand for N² pairs.

Either way, the masks "sees_team" and "sees_opponents" (bool [B, N, K]) may hide rows from an agent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fortattack.envs.arena import Observation
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError

OWN = "own"
OPPONENTS, TEAMMATES = SIDES = ("opponents", "teammates")
SEES = {OPPONENTS: "sees_opponents", TEAMMATES: "sees_team"}
# Arrays of these names travel beside an observation, on its way to a network or in a learner's batch.
_TAKEN = {
    *("waiting", "signal", "noise", "lots", "remembers", "time_left", *SEES.values()),
    *("actions", "log_prob", "advantage", "values", "targets", "weight", "actor_weight"),
    *("returns", "discount", "importance", "row", "their_actions", "their_moves"),
}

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


def key_of(part: str) -> str:
    """A part's key in an observation. That is its name, unless a game has named a map as we name another array."""
    return f"map/{part}" if part in _TAKEN else part


def visible(space: TeamSpace, obs: Observation, side: str) -> np.ndarray:
    """bool [B, N, K]: whom each living agent sees on one of the SIDES. Teammates without rows count by slot."""
    alive = obs["alive"]
    if side in space.shapes:
        others = obs[side].any(axis=-1)
    elif side == TEAMMATES:
        others = alive[:, None] & ~np.eye(alive.shape[1], dtype=bool)
    elif space.kinds:
        others = np.zeros((*alive.shape, 0), bool)
    else:
        others = obs[OPPONENTS][:, None, :, 0] != 0
    return alive[..., None] & others & obs.get(SEES[side], True)


def standard_obs(space: TeamSpace, obs: Observation) -> Observation:
    """A copy of an observation for a user's reward or script: by observer, with zeros for the dead and the unseen."""
    parts = {name: obs[key_of(name)] for name in space.shapes} if space.kinds else _by_observer(space, obs)
    for name, part in parts.items():
        shown = visible(space, obs, name) if name in SIDES else obs["alive"]
        parts[name] = np.where(np.expand_dims(shown, tuple(range(shown.ndim, part.ndim))), part, 0)
    return {key: obs[key].copy() for key in ("alive", "action_mask") if key in obs} | parts


def observation_layout(space: TeamSpace, agents: int, opponents: int) -> dict[str, tuple[DTypeLike, tuple[int, ...]]]:
    """The dtype and shape, for one game, of each array that a team's observation may hold."""
    masks = {"alive": (agents,), "waiting": (agents,), "action_mask": (agents, space.actions.mask_size)}
    numbers: dict[str, tuple[int, ...]]
    if space.kinds:
        numbers = {key_of(name): (agents, *shape) for name, shape in space.shapes.items()}
        numbers["state"] = (space.state_size,)
    else:
        size = features_named(space.features).row_size
        numbers = {OWN: (agents, size), OPPONENTS: (opponents, size), "time_left": ()}
        masks |= {SEES[TEAMMATES]: (agents, agents), SEES[OPPONENTS]: (agents, opponents)}
    return {key: (bool if key in masks else np.float32, shape) for key, shape in (masks | numbers).items()}


def _by_observer(space: TeamSpace, obs: Observation) -> Observation:
    """What each agent makes of rows by entity."""
    features = features_named(space.features)
    team, rivals = (features.pose(np.moveaxis(obs[key], -1, 0), np) for key in (OWN, OPPONENTS))
    counts = (visible(space, obs, side).sum(axis=-1, dtype=np.float32) for side in (TEAMMATES, OPPONENTS))
    parts = {OWN: _stack(features.own(team, obs["time_left"][:, None], *counts))}
    for side, others in ((TEAMMATES, team), (OPPONENTS, rivals)):
        parts[side] = _stack(features.pair([x[:, :, None] for x in team], [x[:, None] for x in others]))
    return parts


def _stack(features: tuple) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)
