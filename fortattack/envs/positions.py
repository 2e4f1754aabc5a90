"""Where agents are, in a game that says which columns of its rows are x and y. Only a replay's map uses this."""

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import observer_rows
from fortattack.envs.spaces import TeamSpace


def own_positions(space: TeamSpace, obs: Observation) -> np.ndarray | None:
    """[B, N, 2], or None if no agent has a position. NaN for one that has none, or is not alive and sees nothing."""
    if not any(kind.positions for kind in space.kinds):
        return None
    parts = []
    for index, kind in enumerate(space.kinds):
        part = np.full((len(obs["alive"]), len(kind.agents), 3), np.nan)
        if kind.positions:
            vector = obs[f"{index}/vector"]
            part[..., :2], part[..., 2] = vector[..., kind.positions["own"]], vector.any(axis=-1)
        parts.append(part)
    positions, sees = np.split(np.hstack(parts), [2], axis=-1)
    return np.where(obs["alive"][..., None] | (sees == 1), positions, np.nan)


def row_positions(space: TeamSpace, obs: Observation, side: str) -> np.ndarray | None:
    """[B, N, K, 2]: where each of an agent's rows of teammates, or of opponents, says that the other is."""
    kind = next((kind for kind in space.kinds if side in kind.positions), None)
    if kind is None or (own := own_positions(space, obs)) is None:
        return None
    return observer_rows(space, obs, side)[..., kind.positions[side]] + own[:, :, None] * kind.offsets
