"""Pair features, scores, softmax and sum in one pass over the living, and the backward pass to match.

Shapes: B games, N agents, M others, R living agents, H heads, F pair features; keys are 16 wide.
Numba's cache watches this file alone: touch it after editing geometry.py or simd.py.
"""

import math

import numpy as np
from numba import njit

from models import geometry
from models.geometry import OWN_FEATURES, PAIR_FEATURES, POSE_SIZE, Pose
from models.simd import LANES, load, splat, store, total, where_positive

# All of fast math but its promise of finite numbers: a diverged network must still show as NaN.
_FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}
_kernel = njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
_inline = njit(inline="always", fastmath=_FAST, error_model="numpy")
_pose, _own_features, _pair_features = map(_inline, (geometry.pose, geometry.own_features, geometry.pair_features))


@_inline
def _pose_at(poses: np.ndarray, game: int, agent: int) -> Pose:
    p = poses[game, agent]
    return p[0], p[1], p[2], p[3], p[4], p[5], p[6]


@_kernel
def survey(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows [B, N, 6] -> the poses of the living [B, N, 7], their slots listed first [B, N], and their number [B]."""
    games, agents, _ = rows.shape
    poses = np.empty((games, agents, POSE_SIZE), np.float32)
    slots, counts = np.empty((games, agents), np.int64), np.zeros(games, np.int64)
    for game in range(games):
        for i in range(agents):
            row = rows[game, i]
            if row[0] != 0:
                features = _pose(row[1], row[2], math.cos(row[3]), math.sin(row[3]), row[4], row[5])
                for k in range(POSE_SIZE):
                    poses[game, i, k] = features[k]
                slots[game, counts[game]] = i
                counts[game] += 1
    return poses, slots, counts


@_kernel
def describe(who: np.ndarray, team: tuple, opponents: tuple, time_left: np.ndarray) -> np.ndarray:
    """Own features [R, 12] of the agents in `who` [R, 2] (game, slot), given each side's `survey`."""
    (poses, _, living), (_, _, opposing) = team, opponents
    out = np.empty((len(who), OWN_FEATURES), np.float32)
    for r in range(len(who)):
        game, me = who[r, 0], _pose_at(poses, who[r, 0], who[r, 1])
        features = _own_features(me, time_left[game], np.float32(living[game] - 1), np.float32(opposing[game]))
        for k in range(OWN_FEATURES):
            out[r, k] = features[k]
    return out


@_inline
def _key(features: tuple, projection: np.ndarray, head: int) -> object:
    """relu(features · projection + bias), summed in two chains that the processor can overlap."""
    even, odd = load(projection, (head, PAIR_FEATURES)), splat(features[0]) * load(projection, (head, 0))
    for k in range(1, PAIR_FEATURES, 2):
        even = even + splat(features[k]) * load(projection, (head, k))
        odd = odd + splat(features[k + 1]) * load(projection, (head, k + 1))
    return where_positive(even + odd, even + odd)


@_kernel
def attend(
    who: np.ndarray,  # [R, 2]
    poses: np.ndarray,  # [B, N, 7]
    others: tuple,  # their `survey`
    skip_self: bool,
    queries: np.ndarray,  # [R, H, 16]
    projection: np.ndarray,  # [H, F + 1, 16], the bias last
    messages: np.ndarray,  # [R, H, 16], written
    weights: np.ndarray,  # [R, H, M], written at the others who are attended to
) -> None:
    other_poses, slots, counts = others
    heads, most = weights.shape[1:]
    keys, seen = np.empty((heads, most, LANES), np.float32), np.empty(most, np.int64)
    for r in range(len(who)):
        game, i = who[r, 0], who[r, 1]
        me, count = _pose_at(poses, game, i), _list_others(seen, slots, counts, game, i if skip_self else -1)
        for n in range(count):
            features = _pair_features(me, _pose_at(other_poses, game, seen[n]))
            for head in range(heads):
                key = _key(features, projection, head)
                store(keys, (head, n), key)
                weights[r, head, seen[n]] = total(key * load(queries, (r, head)))
        for head in range(heads):
            best, mass, message = np.float32(-np.inf), np.float32(0), splat(0)
            for n in range(count):
                best = max(best, weights[r, head, seen[n]])
            for n in range(count):
                weight = math.exp(weights[r, head, seen[n]] - best)
                weights[r, head, seen[n]] = weight
                mass += weight
                message = message + splat(weight) * load(keys, (head, n))
            share = np.float32(1) / max(mass, np.float32(1))  # the mass is 1 or more, or 0 with nobody to attend to
            for n in range(count):
                weights[r, head, seen[n]] *= share
            store(messages, (r, head), message * splat(share))


@_kernel
def attend_backward(
    who: np.ndarray,
    poses: np.ndarray,
    others: tuple,
    skip_self: bool,
    queries: np.ndarray,
    projection: np.ndarray,
    messages: np.ndarray,
    weights: np.ndarray,
    d_messages: np.ndarray,  # [R, H, 16]
    d_queries: np.ndarray,  # [R, H, 16], zero on entry
    d_projection: np.ndarray,  # [H, F + 1, 16], zero on entry
) -> None:
    """Keys are computed again: that is cheaper than fetching them, and memory stays flat for large teams."""
    other_poses, slots, counts = others
    heads, most = weights.shape[1:]
    baseline, seen = np.empty(heads, np.float32), np.empty(most, np.int64)
    for r in range(len(who)):
        game, i = who[r, 0], who[r, 1]
        me, count = _pose_at(poses, game, i), _list_others(seen, slots, counts, game, i if skip_self else -1)
        for head in range(heads):
            baseline[head] = total(load(d_messages, (r, head)) * load(messages, (r, head)))
        for n in range(count):
            features = _pair_features(me, _pose_at(other_poses, game, seen[n]))
            for head in range(heads):
                key, d_message = _key(features, projection, head), load(d_messages, (r, head))
                weight = weights[r, head, seen[n]]
                d_score = splat(weight * (total(d_message * key) - baseline[head]))
                d_key = where_positive(key, splat(weight) * d_message + d_score * load(queries, (r, head)))
                store(d_queries, (r, head), load(d_queries, (r, head)) + d_score * key)
                for k in range(PAIR_FEATURES):
                    store(d_projection, (head, k), load(d_projection, (head, k)) + splat(features[k]) * d_key)
                store(d_projection, (head, PAIR_FEATURES), load(d_projection, (head, PAIR_FEATURES)) + d_key)


@_inline
def _list_others(seen: np.ndarray, slots: np.ndarray, counts: np.ndarray, game: int, excluded: int) -> int:
    count = 0
    for n in range(counts[game]):
        seen[count] = slots[game, n]
        count += slots[game, n] != excluded
    return count
