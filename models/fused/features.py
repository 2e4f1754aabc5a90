"""The features of the living, as flat lists of R agents and P pairs, padded with zeros to suit `dense`."""

import math

import numpy as np

from models import geometry
from models.fused.dense import ROW_STEP
from models.fused.simd import inline, kernel
from models.geometry import FEATURES, POSE_SIZE, Pose

_pose, _own_features, _pair_features = map(inline, (geometry.pose, geometry.own_features, geometry.pair_features))


@inline
def _pose_at(poses: np.ndarray, game: int, agent: int) -> Pose:
    p = poses[game, agent]
    return p[0], p[1], p[2], p[3], p[4], p[5], p[6]


@inline
def _feature_rows(count: int) -> np.ndarray:
    rows = np.empty((count + -count % ROW_STEP, FEATURES), np.float32)
    rows[count:] = 0
    return rows


@kernel
def _survey(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows [B, N, 6] -> the poses of the living [B, N, 7], their slots listed first [B, N], and their number [B]."""
    games, agents, _ = rows.shape
    poses = np.empty((games, agents, POSE_SIZE), np.float32)
    slots, counts = np.empty((games, agents), np.int64), np.zeros(games, np.int64)
    for game in range(games):
        for i in range(agents):
            row = rows[game, i]
            if row[0] != 0:
                values = _pose(row[1], row[2], math.cos(row[3]), math.sin(row[3]), row[4], row[5])
                for k in range(POSE_SIZE):
                    poses[game, i, k] = values[k]
                slots[game, counts[game]] = i
                counts[game] += 1
    return poses, slots, counts


@kernel
def _list_agents(
    games: np.ndarray, slots: np.ndarray, poses: np.ndarray, pairs: tuple, time_left: np.ndarray
) -> np.ndarray:
    """Own features [R, 16] of the agents at `games` [R] and `slots` [R]. Their `pairs` tell how many each sees."""
    seen = np.zeros((2, len(games)), np.float32)
    for side in range(2):
        for r in pairs[side][1]:
            seen[side, r] += 1
    features = _feature_rows(len(games))
    for r, game in enumerate(games):
        me = _pose_at(poses, game, slots[r])
        values = _own_features(me, time_left[game], seen[1, r], seen[0, r])
        for k in range(FEATURES):
            features[r, k] = values[k]
    return features


@kernel
def _list_pairs(
    games: np.ndarray, slots: np.ndarray, team: tuple, others: tuple, same_team: bool, sees: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each agent with each living other: the pair's features [P, 16], the agent's row [P] and the other's slot [P].

    `sees` (bool [B, N, others]) keeps pairs out, unless it is empty.
    """
    poses, (other_poses, other_slots, living) = team[0], others
    count = 0
    for game in games:
        count += living[game] - same_team
    features, owners, targets = _feature_rows(count), np.empty(count, np.uint32), np.empty(count, np.uint32)
    pair, limited = 0, sees.size > 0
    for r, game in enumerate(games):
        me = _pose_at(poses, game, slots[r])
        for n in range(living[game] - same_team):
            j = other_slots[game, n + (same_team and other_slots[game, n] >= slots[r])]  # stepping over myself
            if limited and not sees[game, slots[r], j]:
                continue
            values = _pair_features(me, _pose_at(other_poses, game, j))
            for k in range(FEATURES):
                features[pair, k] = values[k]
            owners[pair], targets[pair] = r, j
            pair += 1
    features = features[: pair + -pair % ROW_STEP]
    features[pair:] = 0
    return features, owners[:pair], targets[:pair]


@kernel
def list_living(
    own: np.ndarray, opponents: np.ndarray, time_left: np.ndarray, alive: np.ndarray, wanted: np.ndarray, sight: tuple
) -> tuple[np.ndarray, np.ndarray, tuple]:
    """For the living [B, N] in the `wanted` slots [N]: places in the flat grid [R], own features, and pair lists."""
    games, slots, count = np.empty(alive.size, np.int64), np.empty(alive.size, np.int64), 0
    for game in range(len(alive)):
        for slot in range(len(wanted)):
            if alive[game, slot] != (own[game, slot, 0] != 0):
                raise ValueError("alive must be true exactly where the first column of own is not zero")
            games[count], slots[count] = game, slot
            count += alive[game, slot] and wanted[slot]
    games, slots, team, rivals = games[:count], slots[:count], _survey(own), _survey(opponents)
    pairs = (
        _list_pairs(games, slots, team, rivals, False, sight[0]),
        _list_pairs(games, slots, team, team, True, sight[1]),
    )
    return games * len(wanted) + slots, _list_agents(games, slots, team[0], pairs, time_left), pairs
