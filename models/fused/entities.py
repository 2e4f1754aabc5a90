"""A game's `Features`, compiled: from its entities' rows to flat lists of R living agents and the P pairs they see."""

import functools
import linecache
import math
from typing import Any

import numpy as np
from torch import Tensor

from fortattack.envs.entities import SEES, SIDES, Features
from models.fused.blocks import Pairs, as_array
from models.fused.dense import ROW_STEP
from models.fused.simd import LANES, as_tuple, inline, inline_in_place, kernel


def list_living(
    features: Features, inputs: dict[str, Tensor], only: Tensor | None
) -> tuple[np.ndarray, np.ndarray, tuple[Pairs, ...]]:
    """For the living, in the slots `only` (bool [N]) if given: their places [R] in the flat grid [B · N], their own
    features, and their pairs on each side. The kernels check no bounds, so inputs that do not fit must stop here.
    """
    alive, size = np.ascontiguousarray(inputs["alive"].numpy()), features.row_size
    own, opponents, time_left = (as_array(inputs[key]) for key in ("own", "opponents", "time_left"))
    if any(rows.shape[2:] != (size,) or time_left.shape != rows.shape[:1] for rows in (own, opponents)):
        shapes = f"[B, N, {size}], [B, M, {size}] and [B], not {own.shape}, {opponents.shape} and {time_left.shape}"
        raise ValueError(f"own, opponents and time_left must have shapes {shapes}")
    if alive.shape != own.shape[:2]:
        raise ValueError(f"alive must have shape [B, N], not {alive.shape}")
    wanted = np.ones(own.shape[1], bool) if only is None else only.numpy().reshape(own.shape[1])
    sight = tuple(_sight(inputs, SEES[side], rows.shape[1]) for side, rows in zip(SIDES, (opponents, own), strict=True))
    return _compiled(features)((opponents, own), time_left, alive, wanted, sight)


def _sight(inputs: dict[str, Tensor], key: str, others: int) -> np.ndarray:
    """The mask [B, N, others] under `key`, or an empty one."""
    if key not in inputs:
        return np.ones((0, 0, 0), bool)
    if inputs[key].shape != (*inputs["alive"].shape, others):
        raise ValueError(f"{key} must have shape [B, N, {others}], not {tuple(inputs[key].shape)}")
    return np.array(inputs[key].numpy(), bool, order="C")


@functools.cache
def _compiled(features: Features) -> Any:
    pose, own, pair = map(inline_in_place, (features.pose, features.own, features.pair))
    pose_size, own_size, pair_size = features.sizes
    # Numba keys its cache by a kernel's closure. With their source in it, an edit to the features compiles anew.
    source = "".join(line for each in (pose, own, pair) for line in linecache.getlines(each.__code__.co_filename))

    @kernel
    def featurise(rows: tuple, time_left: np.ndarray, alive: np.ndarray, wanted: np.ndarray, sight: tuple) -> tuple:
        assert source
        games, slots = _list_agents(rows[1], alive, wanted)
        poses = np.empty((2, len(alive), max(rows[0].shape[1], rows[1].shape[1]), pose_size), np.float32)
        for side in range(2):
            for game in range(len(alive)):
                for slot in range(rows[side].shape[1]):
                    if rows[side][game, slot, 0] != 0:
                        values = pose(rows[side][game, slot], math)
                        for k in range(pose_size):
                            poses[side, game, slot, k] = values[k]
        pairs = (
            _list_pairs(games, slots, rows[0], False, sight[0], pair_size),
            _list_pairs(games, slots, rows[1], True, sight[1], pair_size),
        )
        seen = np.zeros((2, len(games)), np.float32)
        for side in range(2):
            table, owners, targets = pairs[side]
            for p, r in enumerate(owners):
                me = as_tuple(poses[1, games[r], slots[r]], pose_size)
                of_pair = pair(me, as_tuple(poses[side, games[r], targets[p]], pose_size))
                for k in range(pair_size):
                    table[p, k] = of_pair[k]
                seen[side, r] += 1
        agents = _table(len(games), own_size)
        for r, game in enumerate(games):
            of_agent = own(as_tuple(poses[1, game, slots[r]], pose_size), time_left[game], seen[1, r], seen[0, r])
            for k in range(own_size):
                agents[r, k] = of_agent[k]
        return games * len(wanted) + slots, agents, pairs

    return featurise


@inline
def _table(count: int, size: int) -> np.ndarray:
    """Room for `count` rows of `size`, with zeros around them up to whole tiles."""
    rows = np.empty((count + -count % ROW_STEP, size + -size % LANES), np.float32)
    rows[count:] = 0
    if size % LANES:
        rows[:, size:] = 0
    return rows


@kernel
def _list_agents(own: np.ndarray, alive: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The game [R] and the slot [R] of each."""
    games, slots, count = np.empty(alive.size, np.int64), np.empty(alive.size, np.int64), 0
    for game in range(len(alive)):
        for slot in range(len(wanted)):
            if alive[game, slot] != (own[game, slot, 0] != 0):
                raise ValueError("alive must be true exactly where the first column of own is not zero")
            games[count], slots[count] = game, slot
            count += alive[game, slot] and wanted[slot]
    return games[:count], slots[:count]


@kernel
def _list_pairs(
    games: np.ndarray, slots: np.ndarray, others: np.ndarray, same_team: bool, sees: np.ndarray, size: int
) -> Pairs:
    """Each agent with each living other that it `sees`, if that is not empty. The features are yet to be filled in.

    Every candidate is written and only the count depends on it, as a branch here would mostly be mispredicted.
    """
    most, count = len(games) * others.shape[1] + 1, 0
    owners, targets, limited = np.empty(most, np.uint32), np.empty(most, np.uint32), sees.size > 0
    for r, game in enumerate(games):
        for j in range(others.shape[1]):
            owners[count], targets[count] = r, j
            is_seen = not limited or sees[game, slots[r], j]
            count += (others[game, j, 0] != 0) & is_seen & ~(same_team & (j == slots[r]))
    return _table(count, size), owners[:count], targets[:count]
