"""Where agents are, in a game that says which columns of its rows are x and y. Only a replay's map uses this."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OWN, SIDES
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError


def declared_positions(given: Any, what: str) -> tuple[dict[str, Any], bool]:
    """The columns of x and y that a game gives for each part, and whether those of others are offsets."""
    if given is None:
        return {}, True
    columns = dict(given) if isinstance(given, Mapping) else {"own": given}
    offsets = columns.pop("offsets", True)
    if "own" not in columns or columns.keys() - {"own", *SIDES} or not isinstance(offsets, bool):
        keys = "own, and perhaps teammates, opponents and offsets (True or False)"
        raise InputError(f"{what} cannot be {given!r}: expected two columns such as (0, 1), or a dict of {keys}")
    return columns, offsets


def position_columns(pair: Any, row: range, part: str, agent: str, what: str) -> tuple[int, int]:
    """The two of a `row`'s columns that `pair` names. The other arguments are for the message."""
    is_pair = isinstance(pair, list | tuple) and len(pair) == 2 and all(isinstance(i, Integral) for i in pair)
    if not (is_pair and pair[0] != pair[1] and all(0 <= i < len(row) for i in pair)):
        expected = f"two different columns from 0 to {len(row) - 1}, to fit {agent}"
        raise InputError(f"{what} cannot be {pair!r} for {part}: expected {expected}")
    return row[pair[0]], row[pair[1]]


def own_positions(space: TeamSpace, obs: Observation) -> np.ndarray | None:
    """[B, N, 2], or None if no agent has a position. NaN for one that has none, or is not alive and sees nothing."""
    if not any(kind.positions for kind in space.kinds):
        return None
    positions = np.full((*obs["alive"].shape, 2), np.nan)
    for kind, slots in zip(space.kinds, space.slots, strict=True):
        if kind.positions:
            positions[:, slots] = obs[OWN][:, slots][..., kind.positions[OWN]]
    is_there = obs["alive"] | obs[OWN].any(axis=-1)
    return np.where(is_there[..., None], positions, np.nan)


def row_positions(space: TeamSpace, obs: Observation, side: str) -> np.ndarray | None:
    """[B, N, K, 2]: where each of an agent's rows of teammates, or of opponents, says that the other is."""
    kind = next((kind for kind in space.kinds if side in kind.positions), None)
    if kind is None or (own := own_positions(space, obs)) is None:
        return None
    return obs[side][..., kind.positions[side]] + own[:, :, None] * kind.offsets
