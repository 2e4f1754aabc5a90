"""Scores, softmax and sum over a flat list of P pairs, each owned by one of R rows, with H heads of 16 lanes.

Every loop runs over the whole list, because short loops of uneven length are mostly mispredicted branches.
Messages lie in a wider array, from column `first` on, where the next layer reads them without a copy.
"""

import numpy as np

from models.fused.simd import LANES, inline, kernel, load, splat, store, total, where_positive

_TAYLOR = (1 / np.cumprod([1, 1, 2, 3, 4, 5, 6, 7, 8, 9]))[::-1].astype(np.float32)


@inline
def _exp(x: np.float32) -> np.float32:
    """exp(x) to within 2e-6, for x ≤ 0, as exp(x / 16)¹⁶. Unlike the C library's, it vectorises."""
    small, y = max(x, np.float32(-16)) * np.float32(1 / 16), np.float32(0)
    for k in range(len(_TAYLOR)):
        y = y * small + _TAYLOR[k]
    return y**16


@kernel
def attend(queries: np.ndarray, keys: np.ndarray, owners: np.ndarray, messages: np.ndarray, first: int) -> np.ndarray:
    """Queries [R, H · 16] and keys [P, H · 16], which are the values too -> weights [H, P]. Adds to `messages`."""
    weights = np.empty((keys.shape[1] // LANES, len(owners)), np.float32)
    for head in range(len(weights)):
        column, weight = head * LANES, weights[head]
        best, mass = np.full(len(queries), -np.inf, np.float32), np.zeros(len(queries), np.float32)
        for p, r in enumerate(owners):
            weight[p] = total(load(keys, (p, column)) * load(queries, (r, column)))
            best[r] = weight[p] if weight[p] > best[r] else best[r]
        for p, r in enumerate(owners):
            weight[p] -= best[r]
        for p in range(len(weight)):
            weight[p] = _exp(weight[p])
        for p, r in enumerate(owners):
            mass[r] += weight[p]
        for p, r in enumerate(owners):
            weight[p] /= mass[r]
            at = r, first + column
            store(messages, at, load(messages, at) + splat(weight[p]) * load(keys, (p, column)))
    return weights


@kernel
def attend_backward(
    queries: np.ndarray,
    keys: np.ndarray,
    owners: np.ndarray,
    messages: np.ndarray,
    first: int,
    weights: np.ndarray,
    d_messages: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of the queries, and of the keys before their ReLU."""
    d_queries, d_keys = np.zeros_like(queries), np.empty_like(keys)
    d_keys[len(owners) :] = 0
    for p, r in enumerate(owners):
        for head in range(len(weights)):
            column, weight = head * LANES, splat(weights[head, p])
            key, d_message = load(keys, (p, column)), load(d_messages, (r, first + column))
            d_score = weight * splat(total(d_message * (key - load(messages, (r, first + column)))))
            store(d_queries, (r, column), load(d_queries, (r, column)) + d_score * key)
            store(d_keys, (p, column), where_positive(key, weight * d_message + d_score * load(queries, (r, column))))
    return d_queries, d_keys
