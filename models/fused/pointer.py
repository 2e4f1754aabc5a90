"""`RowAttention.point` on a tile of agents, forwards and backwards.

`a.outputs` holds the other logits, the query and the two values. In `scores`, the rows' logits replace the query.
"""

import numpy as np

from models.fused.dense import Gradients, add_gradients, clear
from models.fused.passes import KEY, Activations
from models.fused.simd import LANES, load, multiply_add, splat, step, store, where
from models.fused.tiles import Tiles, rows_of


@step
def _copy_the_rest(source: np.ndarray, out: np.ndarray, first: int) -> None:
    """The logits before `first`, and the values. All else in `out` becomes zero."""
    clear(out)
    for row in range(first):
        store(out, row, load(source, row))
    for row in range(1, 3):
        store(out, len(out) - row, load(source, len(source) - row))


@step
def point(tiles: Tiles, tile: int, side: int, a: Activations, scores: np.ndarray, spare: np.ndarray) -> None:
    keys = a.keys[side]
    first = len(a.outputs) - 2 - keys.shape[1]
    _copy_the_rest(a.outputs, scores, first)
    for k in range(len(rows_of(tiles, side, tile))):
        total = splat(0)
        for row in range(keys.shape[1]):
            total = multiply_add(load(a.outputs, first + row), load(keys, (k, row)), total)
        store(spare, 0, total)
        for lane in range(LANES):
            if k < tiles.seen[side, tile, lane]:
                scores[first + tiles.targets[tiles.order[tile, lane], side, k], lane] = spare[0, lane]


@step
def point_backward(
    tiles: Tiles,
    tile: int,
    side: int,
    a: Activations,
    d: Activations,
    d_scores: np.ndarray,
    spare: np.ndarray,
    sums: Gradients,
) -> None:
    """From `d_scores` to `d.outputs`, and to the gradients of the keys' layer."""
    keys, d_keys, rows = a.keys[side], d.keys[side], rows_of(tiles, side, tile)
    first = len(a.outputs) - 2 - keys.shape[1]
    _copy_the_rest(d_scores, d.outputs, first)
    for k in range(len(rows)):
        clear(spare)
        for lane in range(LANES):
            if k < tiles.seen[side, tile, lane]:
                spare[0, lane] = d_scores[first + tiles.targets[tiles.order[tile, lane], side, k], lane]
        d_score = load(spare, 0)
        for row in range(keys.shape[1]):
            key = load(keys, (k, row))
            store(d.outputs, first + row, multiply_add(d_score, key, load(d.outputs, first + row)))
            store(d_keys, (k, row), where(key, d_score * load(a.outputs, first + row), 0))
        add_gradients(sums, KEY + 2 * side, rows[k], d_keys[k])
