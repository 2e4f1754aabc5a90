"""The two halves of `EntityNetwork` and their backward passes, each one call, so that threads seldom trade the GIL.

A layer is its weight [O, I] and bias [O]; a backward pass gives their gradients in the layers' order. The gradient of
a ReLU's output may be zeroed where that output is zero, as nothing flows on from there.
"""

import numpy as np

from models.fused.attention import attend, attend_backward
from models.fused.dense import dense, input_gradient, weight_gradients
from models.fused.simd import LANES, inline, kernel, load, store, where_positive


@kernel
def look(features: np.ndarray, pairs: tuple, layers: tuple) -> tuple[np.ndarray, tuple]:
    """From own features [R, size], and the pairs with opponents and with teammates, to hidden states [R, width].

    Layers: the encoder; query and key for opponents; the same for teammates; the mixing layer.
    """
    own = dense(features, layers[0], True)
    joined = np.zeros((len(own), layers[5][0].shape[1]), np.float32)
    for row in range(len(own)):
        for column in range(0, own.shape[1], LANES):
            store(joined, (row, column), load(own, (row, column)))
    on_rivals = _attend(own, pairs[0], layers[1], layers[2], joined, own.shape[1])
    on_team = _attend(own, pairs[1], layers[3], layers[4], joined, own.shape[1] + len(layers[2][1]))
    hidden = dense(joined, layers[5], True)
    return hidden, (own, joined, hidden, (on_rivals, on_team))


@inline
def _attend(own: np.ndarray, pairs: tuple, query: tuple, key: tuple, joined: np.ndarray, first: int) -> tuple:
    queries, keys = dense(own, query, False), dense(pairs[0], key, True)
    return attend(queries, keys, pairs[1], joined, first), queries, keys, first


@kernel
def look_backward(features: np.ndarray, pairs: tuple, layers: tuple, saved: tuple, d_hidden: np.ndarray) -> list:
    own, joined, hidden, attended = saved
    d_mix, d_own = np.empty_like(hidden), np.empty_like(own)
    for row in range(len(hidden)):
        for column in range(0, hidden.shape[1], LANES):
            store(d_mix, (row, column), where_positive(load(hidden, (row, column)), load(d_hidden, (row, column))))
    d_joined = input_gradient(joined, layers[5][0], d_mix)
    gradients = []
    for side in range(2):
        (pair_features, owners, _), (weights, queries, keys, first) = pairs[side], attended[side]
        d_queries, d_keys = attend_backward(queries, keys, owners, joined, first, weights, d_joined)
        gradients += [weight_gradients(own, d_queries), weight_gradients(pair_features, d_keys)]
        through_queries, so_far = input_gradient(own, layers[1 + 2 * side][0], d_queries), d_own if side else d_joined
        for row in range(len(own)):
            for column in range(0, own.shape[1], LANES):
                store(d_own, (row, column), load(so_far, (row, column)) + load(through_queries, (row, column)))
    gradients.insert(0, weight_gradients(features, d_own))
    gradients.append(weight_gradients(joined, d_mix))
    return gradients


@kernel
def decide(hidden: np.ndarray, layers: tuple, index: np.ndarray, places: int) -> tuple[np.ndarray, tuple]:
    """From hidden states [R, width] to outputs [C, places], with row r at `index[r]` and zeros elsewhere.

    Layers: the last hidden one, and the head, which has C outputs.
    """
    last, (weight, bias) = layers
    channels = len(bias) + -len(bias) % LANES
    head = np.zeros((channels, weight.shape[1]), np.float32), np.zeros(channels, np.float32)
    for channel in range(len(bias)):
        head[1][channel] = bias[channel]
        for column in range(0, weight.shape[1], LANES):
            store(head[0], (channel, column), load(weight, (channel, column)))
    top = dense(hidden, last, True)
    rows, grid = dense(top, head, False), np.zeros((len(bias), places), np.float32)
    for row, place in enumerate(index):
        for channel in range(len(grid)):
            grid[channel, place] = rows[row, channel]
    return grid, (hidden, top, last[0], head[0], index)


@kernel
def decide_backward(saved: tuple, d_grid: np.ndarray) -> tuple:
    """The gradient of the hidden states, and the layers'. The head's is padded to whole vectors."""
    hidden, top, last_weight, head_weight, index = saved
    d_rows = np.zeros((len(top), len(head_weight)), np.float32)
    for row, place in enumerate(index):
        for channel in range(len(d_grid)):
            d_rows[row, channel] = d_grid[channel, place]
    d_top = input_gradient(top, head_weight, d_rows)
    return input_gradient(hidden, last_weight, d_top), weight_gradients(hidden, d_top), weight_gradients(top, d_rows)
