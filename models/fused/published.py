"""`PublishedNetwork` for acting on a CPU, as one kernel. Its frozen players are most of the cost of a sweep."""

import math

import numpy as np

from models.fused.dense import ROW_STEP, affine
from models.fused.simd import LANES, inline, kernel, load, splat, store, total

_ROWS_IN_CACHE = 160


@inline
def _listed(rows: np.ndarray) -> np.ndarray:
    """[B, N, 6] -> [B · N, 6], padded with zeros to suit `affine`."""
    count = rows.shape[0] * rows.shape[1]
    listed = np.zeros((count + -count % ROW_STEP, rows.shape[2]), np.float32)
    for row in range(count):
        for column in range(rows.shape[2]):
            listed[row, column] = rows[row // rows.shape[1], row % rows.shape[1], column]
    return listed


@kernel
def _with_messages(
    own: np.ndarray,
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    games: int,
    n: int,
    m: int,
    skip_self: bool,
) -> np.ndarray:
    """`own` [B · n, W], with the weighted sum of `values` [B · m, W] beside it: [B · n, 2 W]."""
    width = own.shape[1]
    joined, weights = np.zeros((len(own), 2 * width), np.float32), np.empty(m, np.float32)
    for row in range(games * n):
        first = row // n * m
        for column in range(0, width, LANES):
            store(joined, (row, column), load(own, (row, column)))
        if m == skip_self:
            continue
        for j in range(m):
            score = splat(0)
            for column in range(0, width, LANES):
                score = score + load(queries, (row, column)) * load(keys, (first + j, column))
            weights[j] = -np.inf if skip_self and first + j == row else total(score)
        best, mass = weights.max(), np.float32(0)
        for j in range(m):
            weights[j] = math.exp(max(weights[j] - best, np.float32(-50)))  # any less would be slow denormals
            mass += weights[j]
        for column in range(0, width, LANES):
            message = splat(0)
            for j in range(m):
                message = message + splat(weights[j] / mass) * load(values, (first + j, column))
            store(joined, (row, width + column), message)
    return joined


@kernel
def act(own: np.ndarray, opponents: np.ndarray, layers: tuple, rounds: int) -> np.ndarray:
    """Rows [B, N, 6] and [B, M, 6] -> outputs [16, B · N]. `layers` holds pairs of a matrix [I, O] and a bias [O]."""
    encode, encode_opponents, opponent_query, opponent_value, team_query, update, heads, outputs = layers
    (games, n, _), m = own.shape, opponents.shape[1]
    result, step = np.empty((LANES, games * n), np.float32), max(_ROWS_IN_CACHE // n, 1)
    for first in range(0, games, step):
        count = min(step, games - first)
        hidden = affine(_listed(own[first : first + count]), encode, True)
        rivals = affine(_listed(opponents[first : first + count]), encode_opponents, True)
        queries, values = affine(hidden, opponent_query, False), affine(rivals, opponent_value, False)
        hidden = _with_messages(hidden, queries, rivals, values, count, n, m, False)
        for _ in range(rounds):
            joined = _with_messages(hidden, affine(hidden, team_query, False), hidden, hidden, count, n, n, True)
            hidden = affine(joined, update, True)
        rows = affine(affine(hidden, heads, True), outputs, False)
        for row in range(count * n):
            for channel in range(LANES):
                result[channel, first * n + row] = rows[row, channel]
    return result
