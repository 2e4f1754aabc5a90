"""`RowAttention` on a tile of agents, with H heads and K rows. An agent sees the first `seen` of those rows."""

from typing import Any

import numpy as np

from models.fused.simd import exp, inline, load, maximum, multiply_add, splat, step, store, where, with_item, zeros
from models.layers.attention import KEY_WIDTH

HIDDEN = -1e30
_AT_ONCE = 4  # sums that grow side by side, so that none waits for its last addition


@inline
def _dot(left: np.ndarray, right: np.ndarray, head: int) -> Any:
    totals = zeros(_AT_ONCE)
    for row in range(0, KEY_WIDTH, _AT_ONCE):
        for n in range(_AT_ONCE):
            at = head * KEY_WIDTH + row + n
            totals = with_item(totals, n, multiply_add(load(left, at), load(right, at), totals[n]))
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


@step
def attend(queries: np.ndarray, keys: np.ndarray, seen: np.ndarray, weights: np.ndarray, summary: np.ndarray) -> None:
    """Queries [H · 16] and keys [K, H · 16], which are the values too -> weights [K, H] and a summary [H · 16]"""
    for head in range(len(queries) // KEY_WIDTH):
        best, mass = splat(HIDDEN / 2), splat(0)
        for k in range(len(keys)):
            score = where(load(seen, 0) - k, _dot(queries, keys[k], head), HIDDEN)
            store(weights, (k, head), score)
            best = maximum(best, score)
        for k in range(len(keys)):
            store(weights, (k, head), exp(load(weights, (k, head)) - best))
            mass += load(weights, (k, head))
        share = 1 / maximum(1, mass)  # the best row has a mass of 1, if there is any row
        for k in range(len(keys)):
            store(weights, (k, head), load(weights, (k, head)) * share)
        for row in range(head * KEY_WIDTH, (head + 1) * KEY_WIDTH, _AT_ONCE):
            totals = zeros(_AT_ONCE)
            for k in range(len(keys)):
                weight = load(weights, (k, head))
                for n in range(_AT_ONCE):
                    totals = with_item(totals, n, multiply_add(weight, load(keys, (k, row + n)), totals[n]))
            for n in range(_AT_ONCE):
                store(summary, row + n, totals[n])


@step
def attend_backward(
    queries: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    summary: np.ndarray,
    d_summary: np.ndarray,
    d_queries: np.ndarray,
    d_keys: np.ndarray,
    adds: bool,
) -> None:
    """Add to `d_queries`, and write the gradient of the keys before their ReLU. If it `adds`, they have one already."""
    for head in range(len(queries) // KEY_WIDTH):
        mean = _dot(d_summary, summary, head)
        for k in range(len(keys)):
            weight = load(weights, (k, head))
            d_score = weight * (_dot(d_summary, keys[k], head) - mean)
            for n in range(KEY_WIDTH):
                row = head * KEY_WIDTH + n
                key = load(keys, (k, row))
                store(d_queries, row, multiply_add(d_score, key, load(d_queries, row)))
                d_key = multiply_add(d_score, load(queries, row), weight * load(d_summary, row))
                store(d_keys, (k, row), where(key, d_key + load(d_keys, (k, row)) if adds else d_key, 0))
