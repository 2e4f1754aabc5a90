"""`PublishedNetwork` for acting on a CPU, as one kernel. Its frozen players are most of the cost of a sweep."""

import math

import numpy as np

from models.fused.dense import add_product
from models.fused.simd import LANES, kernel, load, maximum, splat, store, total, vectors

_ROWS_IN_CACHE = 64


@kernel
def _affine(inputs: np.ndarray, layer: tuple[np.ndarray, np.ndarray], relu: bool) -> np.ndarray:
    """Inputs [R, I], and a layer's matrix [I, O] and bias [O] -> [R, O]. The lanes are outputs, as R may be tiny."""
    matrix, bias = layer
    outputs = vectors(len(inputs), len(bias) // LANES).reshape((len(inputs), len(bias)))
    for row in range(len(inputs)):
        for column in range(0, len(bias), LANES):
            store(outputs, (row, column), load(bias, column))
    for column in range(0, len(bias), LANES):
        add_product(inputs, matrix, outputs, column)
    for row in range(len(inputs) * relu):
        for column in range(0, len(bias), LANES):
            store(outputs, (row, column), maximum(0, load(outputs, (row, column))))
    return outputs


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
    """Rows [B, N, 6] and [B, M, 6] -> outputs [LANES, B · N]. A layer is a matrix [I, O] and a bias [O]."""
    encode, encode_opponents, opponent_query, opponent_value, team_query, update, heads, outputs = layers
    (games, n, _), m = own.shape, opponents.shape[1]
    result, step = np.empty((LANES, games * n), np.float32), max(_ROWS_IN_CACHE // n, 1)
    for first in range(0, games, step):
        count = min(step, games - first)
        hidden = _affine(own[first : first + count].reshape(-1, 6), encode, True)
        rivals = _affine(opponents[first : first + count].reshape(-1, 6), encode_opponents, True)
        queries, values = _affine(hidden, opponent_query, False), _affine(rivals, opponent_value, False)
        hidden = _with_messages(hidden, queries, rivals, values, count, n, m, False)
        for _ in range(rounds):
            joined = _with_messages(hidden, _affine(hidden, team_query, False), hidden, hidden, count, n, n, True)
            hidden = _affine(joined, update, True)
        rows = _affine(_affine(hidden, heads, True), outputs, False)
        for row in range(count * n):
            for channel in range(LANES):
                result[channel, first * n + row] = rows[row, channel]
    return result
