"""`EntityNetwork` on one tile of agents, forwards and backwards.

`layers` holds a member's layers in the order of the constants below. One that it lacks has no outputs.
"""

from typing import NamedTuple

import numpy as np

from models.fused.attention import attend, attend_backward
from models.fused.dense import Gradients, add_gradients, clear, dense, dense_backward, through_relu
from models.fused.simd import inline, kernel, step, vectors
from models.fused.tiles import Tiles, rows_of
from models.layers.attention import KEY_WIDTH

# A query and a key for each side, and a last layer and a head for each branch, lie two apart.
ENCODER, QUERY, KEY, MIX, LAST, HEAD, NUM_LAYERS = 0, 1, 2, 5, 6, 7, 10


class Activations(NamedTuple):
    """Those of one tile, or their gradients. Each is an array of vectors."""

    joined: np.ndarray  # the encoder's outputs, and then each side's summary
    queries: np.ndarray  # [side, H · 16]
    keys: tuple[np.ndarray, np.ndarray]  # [K, H · 16] by side
    weights: tuple[np.ndarray, np.ndarray]  # [K, H] by side
    hidden: np.ndarray
    tops: np.ndarray  # [branch, width]
    outputs: np.ndarray  # the logits, and then the two values


@kernel
def new_activations(layers: tuple, tiles: Tiles) -> Activations:
    rows = tiles.targets.shape[2]
    (width, joined), keys = layers[MIX][0].shape, max(len(layers[KEY][1]), len(layers[KEY + 2][1]))
    return Activations(
        vectors(1, joined)[0],
        vectors(2, keys),
        (vectors(rows, keys), vectors(rows, keys)),
        (vectors(rows, keys // KEY_WIDTH), vectors(rows, keys // KEY_WIDTH)),
        vectors(1, width)[0],
        vectors(2, width),
        vectors(1, len(layers[HEAD][1]) + len(layers[HEAD + 2][1]))[0],
    )


@inline
def _span(layers: tuple, first: int, side: int, start: int) -> slice:
    """Where the outputs of the layer `first + 2 * side` lie, if those of the layer `first` lie from `start` on."""
    start += side * len(layers[first][1])
    return slice(start, start + len(layers[first + 2 * side][1]))


@step
def encode(layers: tuple, tiles: Tiles, tile: int, a: Activations) -> None:
    """From what the agents see to `a.hidden`."""
    own = a.joined[: len(layers[ENCODER][1])]
    dense(layers[ENCODER], tiles.own[tile], own, True)
    for side in range(2):
        summary, rows = a.joined[_span(layers, KEY, side, len(own))], rows_of(tiles, side, tile)
        queries, keys = a.queries[side, : len(summary)], a.keys[side][: len(rows)]
        dense(layers[QUERY + 2 * side], own, queries, False)
        for k in range(len(rows)):
            dense(layers[KEY + 2 * side], rows[k], keys[k], True)
        attend(queries, keys, tiles.seen[side, tile], a.weights[side], summary)
    dense(layers[MIX], a.joined, a.hidden, True)


@step
def encode_backward(layers: tuple, tiles: Tiles, tile: int, a: Activations, d: Activations, sums: Gradients) -> None:
    """From `d.hidden` to the layers' gradients."""
    own, d_own = a.joined[: len(layers[ENCODER][1])], d.joined[: len(layers[ENCODER][1])]
    through_relu(a.hidden, d.hidden)
    clear(d.joined)
    dense_backward(layers, MIX, a.joined, d.hidden, d.joined, sums)
    for side in range(2):
        span, rows = _span(layers, KEY, side, len(own)), rows_of(tiles, side, tile)
        summary, d_summary, keys = a.joined[span], d.joined[span], a.keys[side][: len(rows)]
        queries, d_queries = a.queries[side, : len(summary)], d.queries[side, : len(summary)]
        clear(d_queries)
        attend_backward(queries, keys, a.weights[side], summary, d_summary, d_queries, d.keys[side])
        for k in range(len(rows)):
            add_gradients(sums, KEY + 2 * side, rows[k], d.keys[side][k])
        dense_backward(layers, QUERY + 2 * side, own, d_queries, d_own, sums)
    through_relu(own, d_own)
    add_gradients(sums, ENCODER, tiles.own[tile], d_own)


@step
def predict(layers: tuple, a: Activations) -> None:
    """From `a.hidden` to `a.outputs`."""
    for branch in range(1 + (len(layers[HEAD + 2][1]) > 0)):
        dense(layers[LAST + 2 * branch], a.hidden, a.tops[branch], True)
        dense(layers[HEAD + 2 * branch], a.tops[branch], a.outputs[_span(layers, HEAD, branch, 0)], False)


@step
def predict_backward(layers: tuple, a: Activations, d: Activations, sums: Gradients) -> None:
    """From `d.outputs` to `d.hidden`, and to the gradients of the layers between."""
    clear(d.hidden)
    for branch in range(1 + (len(layers[HEAD + 2][1]) > 0)):
        top, d_top = a.tops[branch], d.tops[branch]
        clear(d_top)
        dense_backward(layers, HEAD + 2 * branch, top, d.outputs[_span(layers, HEAD, branch, 0)], d_top, sums)
        through_relu(top, d_top)
        dense_backward(layers, LAST + 2 * branch, a.hidden, d_top, d.hidden, sums)
